"""A start for running totals, which no flat curve can give: it must rise within each cohort."""

from typing import Any

import numpy as np

from cloglog_cli.core.arrays import Floats, dot, norm, times
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.rows.block import Block, preceding
from cloglog_cli.fitting.rows.reduction import Parts

_LENGTHS = (2.0, 0.5, 0.1, 1e-2, 1e-4)  # in root mean squares of η; the short ones suit an edge
_UNMOVED = 1e-9  # a row of the working design, of about unit length, that changes by less
_RANK = 1e-12


def _requirements(likelihood: Likelihood, block: Block) -> Floats:
    """(problems, width, rows) unit vectors, or zeros, that a start must have positive products
    with: the change since the inspection before, or the direction of a control row."""
    assert block.follows is not None
    x = block.design.dense
    is_pair = block.follows & block.free & preceding(block.free)
    vectors = (
        (x - preceding(x)) * is_pair[:, None] * (1.0 if likelihood.response.link.rises else -1.0)
    )
    if (side := block.control_side) is not None:
        vectors = vectors + x * side[:, None]
    lengths = norm(vectors.swapaxes(1, 2))[:, None]
    return np.where(lengths > _UNMOVED, vectors / lengths, 0.0)


def _rising_direction(likelihood: Likelihood) -> Floats:
    """(groups, width): by least squares or, where that leaves a row falling, a linear programme."""

    def products(block: Block) -> Parts:
        vectors = _requirements(likelihood, block)
        return vectors @ vectors.swapaxes(1, 2), vectors.sum(axis=2)

    gram, sums = likelihood.rows.total(products)
    direction = times(np.linalg.pinv(gram, _RANK, hermitian=True), sums)

    def falls(block: Block) -> Parts:
        vectors = _requirements(likelihood, block)
        rises = (direction[block.problems, None] @ vectors)[:, 0]
        return (np.asarray(((rises < _UNMOVED) & vectors.any(axis=1)).any(axis=1)),)

    groups = np.flatnonzero(likelihood.rows.total(falls)[0])
    if groups.size:
        found = likelihood.rows.collect(
            lambda block: list(_requirements(likelihood, block).swapaxes(1, 2)), groups
        )
        direction[groups] = [_widest_margins(own[own.any(axis=1)]) for own in found]
    return direction


def _widest_margins(vectors: Floats) -> Floats:
    """With no product negative, and as many as can be of them positive."""
    from scipy import sparse
    from scipy.optimize import linprog

    vectors = np.unique(vectors, axis=0)
    count, width = vectors.shape
    margins: Any = sparse.hstack([sparse.csr_array(-vectors), sparse.identity(count)])
    result = linprog(
        np.append(np.zeros(width), -np.ones(count)),
        margins,
        np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    return np.zeros(width) if result.x is None else np.asarray(result.x[:width])


def rising_start(likelihood: Likelihood, flat: Floats, constant: Floats) -> Floats:
    """(groups, size): the best of a few tilts of the flat start. `constant` gives η = 1."""
    direction = _rising_direction(likelihood)
    centring = dot(direction, constant) / np.maximum(dot(constant, constant), _UNMOVED)
    has_constant = np.abs(norm(constant) - 1) < _UNMOVED
    direction -= (centring * has_constant)[:, None] * constant
    direction /= np.maximum(norm(direction), _UNMOVED)[:, None]
    trials = np.repeat(flat[:, None], len(_LENGTHS), axis=1)
    trials[..., : likelihood.width] += np.array(_LENGTHS)[:, None] * direction[:, None]
    everyone = np.arange(likelihood.groups)
    owners = np.repeat(everyone, len(_LENGTHS))
    at = likelihood.evaluate(trials.reshape(len(owners), -1), owners, with_curvature=False)
    return trials[everyone, at.value.reshape(likelihood.groups, -1).argmax(axis=1)]
