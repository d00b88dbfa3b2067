"""B-splines as piecewise polynomials. SciPy's take longer to load than most fits take to run."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats


class Pieces(NamedTuple):
    """Several functions, each a polynomial between two breaks. The end pieces go on for ever.

    Each piece has its own variable, which runs from -1 to 1, so high degrees keep their digits.
    """

    breaks: Floats  # (pieces + 1,)
    coefficients: Floats  # (powers, pieces, functions), from the constant up

    def at(self, x: Floats) -> Floats:
        """(functions, rows). An imaginary part of x is carried along."""
        piece = np.searchsorted(self.breaks[1:-1], x.real, side="right")
        half = np.diff(self.breaks) / 2
        local = (x - (self.breaks[:-1] + half)[piece]) / half[piece]
        values = np.zeros((self.coefficients.shape[2], len(x)), x.dtype)
        for coefficient in self.coefficients[::-1]:
            values *= local
            values += coefficient.T.take(piece, axis=1)
        return values

    def derivative(self) -> "Pieces":
        half = np.diff(self.breaks)[:, None] / 2
        powers = np.arange(1, len(self.coefficients))[:, None, None]
        return self._replace(coefficients=self.coefficients[1:] * powers / half)

    def combined(self, weights: Floats) -> "Pieces":
        """With a new function for each column of `weights`."""
        return self._replace(coefficients=self.coefficients @ weights)


def b_splines(knots: Floats, degree: int) -> Pieces:
    """By the recurrence of Cox and de Boor, on sorted knots that include the repeated ends."""
    breaks = np.unique(knots[degree : len(knots) - degree])
    half = np.diff(breaks)[:, None] / 2
    middle = breaks[:-1, None] + half
    splines = np.zeros((degree + 1, len(middle), len(knots) - 1))
    splines[0] = (knots[:-1] < middle) & (middle < knots[1:])
    for order in range(1, degree + 1):
        starts, support = knots[:-order], knots[order:] - knots[:-order]
        # Each spline is multiplied by a line that rises from 0 to 1 over its support.
        rising = (middle - starts) * splines
        rising[1:] += half * splines[:-1]
        rising /= np.where(support > 0, support, np.inf)
        splines = rising[..., :-1] + (splines - rising)[..., 1:]
    return Pieces(breaks, splines)
