"""Penalties. Each wraps a likelihood in another objective."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, diagonal
from cloglog_cli.core.linear import inverse_root, transposed
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts
from cloglog_cli.fitting.solver.objective import Evaluation, Objective
from cloglog_cli.links.families import information

if TYPE_CHECKING:
    from cloglog_cli.fitting.likelihood.likelihood import Likelihood


class Penalty(NamedTuple):
    wrap: Callable[["Likelihood"], Objective]
    concave: bool  # so that it keeps a concave likelihood concave
    prevents_separation: bool
    tolerance: float  # the Newton decrement at which a fit has converged
    tolerance_for_many_rows: float  # they make the objective all but quadratic, and passes dear


class JeffreysPenalised:
    """The log-likelihood plus half the log-determinant of the expected information (Firth,
    Biometrika 80, 1993). The response model has no extra parameters."""

    def __init__(self, likelihood: "Likelihood") -> None:
        self.likelihood = likelihood
        self.constrained = likelihood.constrained
        self.first_constraint = likelihood.first_constraint

    def _inverted(self, points: Floats, owners: Ints) -> tuple[Floats, Callable[[Block], Floats]]:
        """Half the log-determinant of the information I, and xᵀI⁻¹x for a block's rows."""
        root = inverse_root(self.likelihood.expected_information(points, owners))
        covariance = root @ transposed(root)
        penalty = -np.linalg.slogdet(np.nan_to_num(root))[1]
        return penalty, lambda block: block.design.quadratic(covariance[block.problems])

    def _curvature(self, block: Block, weights: Floats) -> Floats:
        return block.design.cross(weights)

    def _hold(self, curvature: Floats, owners: Ints) -> None:
        diagonal(curvature)[self.likelihood.held[owners]] = 1.0

    def evaluate(self, points: Floats, owners: Ints, with_curvature: bool = True) -> Evaluation:
        likelihood = self.likelihood
        penalty, variances = self._inverted(points, owners)

        def kernel(block: Block) -> Parts:
            terms, value, score = likelihood.first_order(block, points)
            event, non_event = terms.tails
            weights = information(terms.trials, terms.tails)
            half_leverage = 0.5 * weights * variances(block)

            def leveraged(per_row: Floats) -> Floats:
                return np.where(weights > 0, half_leverage * per_row, 0.0)

            log_weight_slope = (
                event.second_derivative / event.slope
                + non_event.second_derivative / non_event.slope
            )
            gradient = block.design.sums(score + leveraged(log_weight_slope))
            if not with_curvature:
                return value, gradient, np.empty((len(value), 0, 0))
            # The curvature of the data with half the leverage added to both outcomes. It only
            # steers: the exact one needs third derivatives and the cube of the coefficients.
            added = leveraged(event.second_derivative + non_event.second_derivative)
            curvature = terms.observed_information().predictor - added
            return value, gradient, self._curvature(block, curvature)

        value, gradient, curvature = likelihood.rows.total(kernel, owners)
        if with_curvature:
            self._hold(curvature, owners)
        return Evaluation(value + penalty, gradient, curvature).where_finite()


NO_PENALTY = Penalty(
    wrap=lambda likelihood: likelihood,
    concave=True,
    prevents_separation=False,
    tolerance=1e-12,  # the last step then leaves an error of this many standard errors
    tolerance_for_many_rows=2e-8,
)
JEFFREYS = Penalty(
    wrap=JeffreysPenalised,
    concave=False,
    prevents_separation=True,
    tolerance=1e-17,  # its steps converge linearly, so the last one gains less
    tolerance_for_many_rows=1e-14,
)
