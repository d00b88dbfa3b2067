"""The covariance of the estimates, as a factor R with covariance R·Rᵀ.

A factor keeps standard errors of predictions accurate where the covariance itself would cancel.
Matrices are (groups, size, size), in working coordinates.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.linear import inverse_root, square_root, transposed
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.likelihood.response import RowTerms
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts


def model_root(likelihood: Likelihood, information: Floats) -> Floats:
    """Of the inverse information, with nothing along directions that are not estimated."""
    root = inverse_root(information)
    if likelihood.separating is not None:
        root = root - likelihood.separating @ root
    return root * ~likelihood.held[:, :, None]


def sandwich_root(likelihood: Likelihood, points: Floats, root: Floats) -> Floats:
    """HC0, or with clusters HC0 times G / (G - 1). The likelihood has the data's own rows."""
    if likelihood.rows.has_clusters:
        meat = _cluster_meat(likelihood, points)
    else:
        meat = likelihood.summed(RowTerms.squared_scores, points, np.arange(len(points)))
    inner = transposed(root) @ meat @ root
    return np.where(np.isfinite(inner), root @ square_root(inner), np.nan)


def _cluster_meat(likelihood: Likelihood, points: Floats) -> Floats:
    def scores(block: Block) -> Parts:
        terms = likelihood.terms(block, points)
        return terms.score(), *terms.extra_scores()

    totals, counts = likelihood.rows.cluster_sums(scores)
    correction = np.where(counts > 1, counts / (counts - 1), np.nan)
    return transposed(totals) @ totals * correction[:, None, None]
