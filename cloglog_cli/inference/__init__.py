"""Estimands, intervals, covariances and tests: numbers, and no prose."""
