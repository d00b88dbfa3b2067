"""Where an infinitely steep curve crosses: the effective dose of a step-like assay."""

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.fitting.separation.cones import Cone

_ROUNDING = 1e-9  # of a unit facet times a unit direction


def _edges(facets: Floats) -> Floats:
    """The directions that bound a cone in a line or a plane."""
    candidates = np.ones((1, 1)) if facets.shape[1] == 1 else facets[:, ::-1] * [1, -1]
    candidates = np.vstack([candidates, -candidates])
    return candidates[(candidates @ facets.T > -_ROUNDING).all(axis=1)]


def step_position(cone: Cone, numerator: Floats, denominator: Floats, sign: float) -> float:
    """The middle of the values that a ratio takes along the directions of separation.

    The arguments say how each part moves along those, and which sign the denominator has. With a
    partial response there is one value, that dose; without, they span the doses around the step.
    NaN if they are unbounded.
    """
    top, bottom, facets = sign * numerator, sign * denominator, cone.facets
    if facets.shape[1] <= 2:
        edges = _edges(facets)
        is_bounded = len(edges) and (edges @ bottom > _ROUNDING * np.abs(bottom).max()).all()
        ends = (edges @ top) / (edges @ bottom) if is_bounded else np.array([np.nan])
        return float(ends.min() + ends.max()) / 2
    from scipy.optimize import linprog

    size = np.abs(bottom).max()
    solutions = [
        linprog(
            side * top / size, -facets, np.zeros(len(facets)), [bottom / size], [1.0], (None, None)
        )
        for side in (1, -1)
    ]
    least, minus_most = (np.nan if each.status else float(each.fun or 0) for each in solutions)
    return float(least - minus_most) / 2
