"""The covariance of the estimates, as a factor R with covariance R·Rᵀ.

A factor keeps standard errors of predictions accurate where the covariance itself would cancel.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.core.linear import inverse_root, square_root, transposed
from cloglog_cli.fitting.likelihood import Likelihood, bordered
from cloglog_cli.fitting.matrix import Parts, Tile
from cloglog_cli.formula.design import Design, Slot


def model_root(likelihood: Likelihood, information: Floats) -> Floats:
    """In working coordinates, with nothing along directions that are not estimated."""
    root = inverse_root(information)
    if likelihood.flat is not None:
        root = root - likelihood.flat @ root
    return np.asarray(root * ~likelihood.held[:, :, None])


def sandwich_root(
    likelihood: Likelihood, points: Floats, root: Floats, clusters: Ints | None
) -> Floats:
    """HC0, or with clusters HC0 times G / (G - 1). The likelihood has the data's own rows."""
    meat = (
        _row_meat(likelihood, points)
        if clusters is None
        else _cluster_meat(likelihood, points, clusters)
    )
    inner = transposed(root) @ meat @ root
    return np.where(np.isfinite(inner), root @ square_root(inner), np.nan)


def _scores(likelihood: Likelihood, tile: Tile, points: Floats) -> Parts:
    rows = likelihood.rows(tile, points)
    return rows.summed("slope"), *rows.asymptote_scores(likelihood.shape.estimated)


def _row_meat(likelihood: Likelihood, points: Floats) -> Floats:
    def work(tile: Tile) -> Parts:
        score, *extras = _scores(likelihood, tile, points)
        corner = [[one * other for other in extras] for one in extras]
        return (bordered(tile, score**2, [score * extra for extra in extras], corner),)

    return likelihood.matrix.total(work)[0]


def _cluster_meat(likelihood: Likelihood, points: Floats, clusters: Ints) -> Floats:
    """`clusters` numbers each group's clusters from zero."""
    stack = likelihood.stack
    counts = clusters.max(axis=1) + 1
    most = int(counts.max())
    owner = (clusters + most * np.arange(stack.groups)[:, None]).ravel()
    flat = stack.mapped(np.ravel)
    slots = [Slot(np.array([column]), None, values) for column, values in flat.dense.items()]
    design = Design(slots + flat.coded, len(owner), stack.width, None)
    score, *extras = likelihood.matrix.per_row(lambda tile: _scores(likelihood, tile, points))
    raw = design.sums(score.ravel(), owner, most * stack.groups).reshape(stack.groups, most, -1)
    sums = [raw @ likelihood.basis.transform]
    sums += [
        np.bincount(owner, extra.ravel(), most * stack.groups).reshape(-1, most, 1)
        for extra in extras
    ]
    totals = np.concatenate(sums, axis=2)
    correction = np.where(counts > 1, counts / (counts - 1), np.nan)
    return np.asarray(transposed(totals) @ totals * correction[:, None, None])
