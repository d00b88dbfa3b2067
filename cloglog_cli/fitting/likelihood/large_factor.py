"""A likelihood whose curvature is kept as an arrowhead: a factor's levels share no rows."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts
from cloglog_cli.fitting.solver.objective import Evaluation, Objective

_LEAST_LEVELS = 40  # with fewer, a dense solve costs less than a pass over the rows
_LEAST_SHARE = 2 / 3  # of the columns; with a wider border, elimination saves too little


class ArrowheadLikelihood:
    """Its curvature is in the form of solver/arrowhead.py. Directions that are not estimated have
    none, and no gradient either."""

    def __init__(self, likelihood: Likelihood, factor: int) -> None:
        self._likelihood = likelihood
        self._factor = factor
        self.border = np.delete(np.arange(likelihood.size), likelihood.rows.coded_columns[factor])
        self.constrained = likelihood.constrained
        self.first_constraint = likelihood.first_constraint

    def evaluate(self, points: Floats, owners: Ints, with_curvature: bool = True) -> Evaluation:
        likelihood = self._likelihood
        if not with_curvature:
            return likelihood.evaluate(points, owners, with_curvature)

        def kernel(block: Block) -> Parts:
            terms, value, score = likelihood.first_order(block, points)
            weights = terms.observed_information().predictor
            curvature = block.design.arrowhead(weights, self._factor, self.border)
            return value, block.design.sums(score), curvature

        return Evaluation(*likelihood.rows.total(kernel, owners)).where_finite()


def as_arrowhead(objective: Objective) -> ArrowheadLikelihood | None:
    """If the objective is a plain likelihood, most of whose columns are one factor's."""
    if not isinstance(objective, Likelihood) or objective.response.extras.count:
        return None
    levels = [len(columns) for columns in objective.rows.coded_columns]
    if max(levels, default=0) < max(_LEAST_LEVELS, _LEAST_SHARE * objective.size):
        return None
    return ArrowheadLikelihood(objective, int(np.argmax(levels)))
