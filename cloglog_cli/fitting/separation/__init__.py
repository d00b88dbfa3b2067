"""Whether a likelihood peaks at infinity, and in which directions."""
