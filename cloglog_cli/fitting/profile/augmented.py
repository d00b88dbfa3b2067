"""The objective with an augmented-Lagrangian term that draws a function towards a value.

See Nocedal and Wright, Numerical Optimization (2006), section 17.3. The constraint is never met
exactly, and need not be: a maximum of the augmented objective is exactly a point of the profile at
whatever value the function has there, and the multiplier there is minus the profile's slope.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.fitting.profile.functions import Targets
from cloglog_cli.fitting.solver.objective import Evaluation, Objective


class Augmented:
    """The objective plus multiplier·m - weight·m²/2, where m is the function less its `centre`.
    Its owners number the targets."""

    def __init__(
        self,
        objective: Objective,
        targets: Targets,
        *,
        centre: Floats,
        multiplier: Floats,
        weight: Floats,
    ) -> None:
        self._objective = objective
        self.targets = targets
        self._centre = centre
        self._multiplier = multiplier
        self.weight = weight
        self.constrained = objective.constrained

    def term(self, values: Floats, problems: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """The added term at these values of the functions, and its derivative in them."""
        move = values - self._centre[problems]
        derivative = self._multiplier[problems] - self.weight[problems] * move
        return 0.5 * (self._multiplier[problems] + derivative) * move, derivative

    def added(
        self, at: Evaluation, points: Floats, problems: Ints, sign: float = 1.0
    ) -> Evaluation:
        """An evaluation of the objective with the term added, or with a sign of -1 taken off again.
        A curvature that is not a full matrix is left to its step rule."""
        functions = self.targets.functions.take(problems)
        gradient = functions.gradient(points)
        term, derivative = self.term(functions.value(points), problems)
        curvature = at.curvature
        if curvature.shape[1] == points.shape[1]:
            weighted = sign * self.weight[problems, None] * gradient
            curvature = curvature + weighted[:, :, None] * gradient[:, None]
            if (own := functions.curvature(points)) is not None:
                curvature += sign * derivative[:, None, None] * own
        value = at.value + sign * term
        return Evaluation(
            np.where(np.isnan(value), -np.inf, value),  # outside the function's domain
            at.gradient + sign * derivative[:, None] * gradient,
            curvature,
        )

    def evaluate(self, points: Floats, owners: Ints, with_curvature: bool = True) -> Evaluation:
        at = self._objective.evaluate(points, self.targets.owners[owners], with_curvature)
        return self.added(at, points, owners)

    def first_constraint(
        self, points: Floats, steps: Floats, owners: Ints
    ) -> tuple[Floats, Floats]:
        return self._objective.first_constraint(points, steps, self.targets.owners[owners])
