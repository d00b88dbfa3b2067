"""The maximum under several linear restrictions at once, for an objective without constraints.

A test under a penalty needs this: refitting the smaller model would change the penalty too.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, times
from cloglog_cli.core.linear import square_root
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.solver.newton import maximise
from cloglog_cli.fitting.solver.objective import Evaluation, Objective

_TOLERANCE = 1e-13
_REACHED = 1e-7
_EVALUATIONS = 500
_DEPENDENT = 1e-10


class _Restricted:
    """The objective within a subspace. Across it the curvature is 1, so no step leaves it."""

    def __init__(self, objective: Objective, owners: Ints, across: Floats) -> None:
        self._objective = objective
        self._owners = owners
        self._across = across  # (problems, size, size) the projector on the restrictions
        self.constrained = objective.constrained

    def evaluate(self, points: Floats, owners: Ints, with_curvature: bool = True) -> Evaluation:
        at = self._objective.evaluate(points, self._owners[owners])
        across = self._across[owners]
        within = np.eye(points.shape[1]) - across
        return Evaluation(
            at.value, times(within, at.gradient), within @ at.curvature @ within + across
        )

    def first_constraint(
        self, points: Floats, steps: Floats, owners: Ints
    ) -> tuple[Floats, Floats]:
        share, normal = self._objective.first_constraint(points, steps, self._owners[owners])
        return share, normal - times(self._across[owners], normal)


def restricted_falls(maximum: Maximum, owners: Ints, normals: Floats, values: Floats) -> Floats:
    """How far the objective must fall for normals·point = values: (problems, r, size) and
    (problems, r). Two starts are tried: the nearest allowed points to the maximum, in the metric
    of its curvature, and to zero."""
    points = maximum.points[owners]
    inverse = np.linalg.pinv(normals, rcond=_DEPENDENT)
    root = square_root(maximum.local.curvature[owners], -0.5)
    shift = times(np.linalg.pinv(normals @ root, rcond=_DEPENDENT), values - times(normals, points))
    near = points + times(root, shift)
    near += times(inverse, values - times(normals, near))
    restricted = _Restricted(maximum.likelihood.objective, owners, inverse @ normals)
    problems = np.tile(np.arange(len(owners)), 2)
    starts = np.vstack([near, times(inverse, values)])
    solution = maximise(restricted, starts, problems, _TOLERANCE, _EVALUATIONS)
    reached = np.where(solution.decrement < _REACHED, solution.value, np.nan).reshape(2, -1)
    return np.maximum(maximum.value[owners] - np.fmax(*reached), 0)
