"""Separation: a likelihood whose supremum is at infinity (Albert and Anderson, Biometrika 71,
1984)."""
