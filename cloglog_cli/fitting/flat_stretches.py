"""Maxima that are a whole face of the feasible region.

Under the log link, a row in which all responded adds a term that is linear in its predictor, as
does a count of zero under the identity link. Along a direction that moves only such rows, and moves
them by amounts that cancel, the likelihood is flat until a row reaches the edge.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Mask, norm
from cloglog_cli.fitting.likelihood.response import Terms
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.rows.basis import orthonormal_basis
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts
from cloglog_cli.fitting.separation.cones import strictly_satisfiable
from cloglog_cli.fitting.separation.directions import conditioning, null_spaces, unmoved_by

_MAY_BE_SINGULAR = (
    1e9  # a condition number; rounding makes a singular matrix seem better than it is
)
_NO_CURVATURE = 1e-9  # beside a row's score
_NO_GRADIENT = 1e-7  # per unit of the scores that cancel in it; convergence leaves less
_NO_MOVE = 1e-9


def flat_stretches(maximum: Maximum) -> dict[int, Floats]:
    """For each group that has one, (width, dimensions) working directions that span it."""
    limit = maximum.limit
    if not limit.response.link.bounded:
        return {}
    width = limit.width
    trace, condition = conditioning(maximum.local.curvature[:, :width, :width])
    singular = (condition > _MAY_BE_SINGULAR) | (
        trace * limit.rows.totals.trials > _MAY_BE_SINGULAR
    )
    groups = np.flatnonzero(singular & maximum.reached)
    if not groups.size:
        return {}
    likelihood = limit.of_groups(groups)
    points = maximum.points[groups]

    def is_linear(terms: Terms) -> Mask:
        return np.abs(terms.observed_information().predictor) < _NO_CURVATURE * np.abs(
            terms.score()
        )

    def curved(block: Block) -> dict[str, Floats]:
        return {"trials": block.trials * ~is_linear(likelihood.terms(block, points))}

    def linear_scores(block: Block) -> Parts:
        terms = likelihood.terms(block, points)
        return (np.where(is_linear(terms) & block.free, np.abs(terms.score()), 0.0).sum(axis=1),)

    (cancelling,) = likelihood.rows.total(linear_scores)
    rest = orthonormal_basis(likelihood.rows.updated(curved), lambda block: block.free)[1]
    spans = null_spaces(likelihood, rest.dependencies, rest.aliased & ~likelihood.basis.aliased)
    gradient = likelihood.evaluate(points, np.arange(len(groups)), with_curvature=False).gradient
    normals = likelihood.constraints.active_normals(points)
    stretches = {}
    for member, span in spans.items():
        group = int(groups[member])
        if separation := maximum.separations.get(group):
            span = span @ unmoved_by(separation.span.T @ span)
        slope = gradient[member, :width] @ span
        slope *= norm(slope) > _NO_GRADIENT * cancelling[member]
        # A direction must take no row across its edge, and must not go downhill.
        conditions = np.vstack([-normals[member] @ span, slope])
        conditions = conditions[norm(conditions) > _NO_MOVE]
        if len(conditions):
            conditions /= norm(conditions)[:, None]
            strict = strictly_satisfiable(conditions, conditions.sum(axis=0))
            span = span @ unmoved_by(conditions[~strict])
        if span.size:
            stretches[group] = span
    return stretches
