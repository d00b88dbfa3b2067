"""Any smooth functions of the reported parameters, as functions of a point that can be profiled."""

from collections.abc import Callable
from copy import copy
from typing import TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, times
from cloglog_cli.core.linear import transposed

# From (n, parameters) values, the problem of each, and whether Hessians are wanted: the n values,
# their (n, parameters) gradients and their (n, parameters, parameters) Hessians, or None.
Quantities: TypeAlias = Callable[[Floats, Ints, bool], tuple[Floats, Floats, Floats | None]]


class _Memory:
    """What was last found for each problem. A path asks about one point several times, and an
    average over a population takes a pass over its rows each time."""

    def __init__(self, count: int, size: int) -> None:
        self.points = np.full((count, size), np.nan)
        self.value = np.zeros(count)
        self.gradient = np.zeros((count, size))
        self.curvature: Floats | None = None  # once one is asked for, all are found with the rest


class NonlinearFunctions:
    def __init__(
        self, quantities: Quantities, problems: Ints, transform: Floats, owners: Ints
    ) -> None:
        """`problems` are the numbers that `quantities` knows them by. `transform`, (groups, size,
        size), carries a point of each owner to the reported parameters."""
        self._quantities = quantities
        self._problems = problems
        self._transform = transform
        self._owners = owners
        self._factor = np.ones(len(problems))
        self._memory = _Memory(len(problems), transform.shape[1])
        self._chosen = np.arange(len(problems))

    def take(self, problems: Ints | Mask | slice) -> "NonlinearFunctions":
        taken = copy(self)
        taken._chosen = self._chosen[problems]
        taken._factor = self._factor[problems]
        return taken

    def scaled(self, factors: Floats) -> "NonlinearFunctions":
        scaled = copy(self)
        scaled._factor = self._factor * factors
        return scaled

    def _found(self, points: Floats, curved: bool) -> tuple[Floats, Floats, Floats | None]:
        memory, chosen = self._memory, self._chosen
        if curved and memory.curvature is None:
            memory.curvature = np.zeros((*memory.points.shape, points.shape[1]))
            memory.points[:] = np.nan
        value, gradient = memory.value[chosen], memory.gradient[chosen]
        curvature = memory.curvature[chosen] if curved and memory.curvature is not None else None
        fresh = np.flatnonzero((memory.points[chosen] != points).any(axis=1))
        if fresh.size:
            own = chosen[fresh]
            transform = self._transform
            transform = transform if len(transform) == 1 else transform[self._owners[own]]
            values, slopes, hessian = self._quantities(
                times(transform, points[fresh]), self._problems[own], memory.curvature is not None
            )
            memory.points[own] = points[fresh]
            value[fresh] = memory.value[own] = values
            gradient[fresh] = memory.gradient[own] = times(transposed(transform), slopes)
            if memory.curvature is not None and hessian is not None:
                memory.curvature[own] = working = -transposed(transform) @ hessian @ transform
                if curvature is not None:
                    curvature[fresh] = working
        return value, gradient, curvature

    def value(self, points: Floats) -> Floats:
        """NaN where it, or its gradient, is not finite: no search can go on from there."""
        value, gradient, _ = self._found(points, False)
        return np.where(np.isfinite(value + gradient.sum(axis=1)), self._factor * value, np.nan)

    def gradient(self, points: Floats) -> Floats:
        return self._factor[:, None] * self._found(points, False)[1]

    def curvature(self, points: Floats) -> Floats | None:
        found = self._found(points, True)[2]
        assert found is not None
        return self._factor[:, None, None] * np.where(np.isfinite(found), found, 0.0)
