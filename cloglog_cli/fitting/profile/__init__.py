"""Profile-likelihood limits, as exact roots."""
