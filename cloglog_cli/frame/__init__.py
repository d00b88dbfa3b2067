"""The rows of one fit: their response, weights, periods and groups. Knows nothing of solvers."""
