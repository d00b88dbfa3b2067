"""Prove whether a likelihood peaks at infinity, and find the directions in which it does."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, diagonal, norm
from cloglog_cli.core.linear import inverse_root
from cloglog_cli.fitting.basis import whiten
from cloglog_cli.fitting.controls import possible_at
from cloglog_cli.fitting.likelihood import Likelihood
from cloglog_cli.fitting.matrix import Parts, Tile
from cloglog_cli.fitting.separation.cones import Cone, distinct_rows, strictly_satisfiable


class Runaway(NamedTuple):
    """The directions along which one group's likelihood never falls."""

    span: Floats  # orthonormal columns, in working coordinates
    cone: Cone  # within that span
    pins: Floats  # ±1 for each row that they carry to ±infinity


def conditioning(curvature: Floats) -> tuple[Floats, Floats]:
    """The trace of the inverse, and a bound on the condition number; inf if not definite."""
    spread = np.nan_to_num(
        (inverse_root(curvature) ** 2).sum(axis=(1, 2)), nan=np.inf, posinf=np.inf
    )
    return spread, np.where(
        np.isinf(spread), np.inf, spread * diagonal(curvature).max(axis=1, initial=0)
    )


def surely_finite(likelihood: Likelihood, curvature: Floats, decrement: Floats) -> Mask:
    """A proof of overlap that needs no further pass over the rows.

    The rows' scores all have the signs of their outcomes and nearly cancel. The last Newton step
    makes them cancel exactly, and if it moves no row's predictor by 1/1000 it changes no sign. By
    Stiemke's lemma no direction then separates. The product below bounds the squared moves.
    """
    spread, condition = conditioning(curvature)
    rows = likelihood.stack.rows * (len(likelihood.stack.coded) + 1)
    return np.asarray(
        ((decrement + 1e-15 * likelihood.unit) * spread * rows < 1e-6) & (condition < 1e11)
    )


def _saturated_sides(
    likelihood: Likelihood, points: Floats, groups: Ints, threshold: float
) -> Floats:
    """±1 for each row that is all but at a limit which its outcome allows."""

    def work(tile: Tile) -> Parts:
        rows = likelihood.rows(tile, points)
        least = np.log(threshold * np.minimum(likelihood.unit[tile.owners, None] / rows.trials, 1))
        low, high = (tail.log < least for tail in rows.before_asymptotes)
        return (high * 1.0 - low if likelihood.shape.link.rises else low * 1.0 - high,)

    (side,) = likelihood.matrix.per_row(work, groups)
    stack, shape = likelihood.stack.of_groups(groups), likelihood.shape
    allowed = np.where(
        side < 0, possible_at(stack, shape, -np.inf), possible_at(stack, shape, np.inf)
    )
    return np.asarray(side * (allowed & stack.free_rows()))


def find_runaways(
    likelihood: Likelihood, points: Floats, groups: Ints, threshold: float
) -> dict[int, Runaway]:
    """A direction must leave the other rows unmoved, and move saturated ones only outwards."""
    side = _saturated_sides(likelihood, points, groups, threshold)
    some = side.any(axis=1)
    groups, side, points = groups[some], side[some], points[some]
    if not groups.size:
        return {}
    stack, basis = likelihood.stack.of_groups(groups), likelihood.basis
    _, rest = whiten(stack, stack.free_rows() & (side == 0))
    loose = rest.aliased & ~basis.aliased[groups]
    found = {}
    for size in set(loose.sum(axis=1).tolist()) - {0}:
        members = np.flatnonzero(loose.sum(axis=1) == size)
        raw = (
            rest.dependencies[members]
            .swapaxes(1, 2)[loose[members]]
            .reshape(len(members), size, -1)
        )
        spans = np.linalg.qr(basis.working(raw.swapaxes(1, 2), groups[members]))[0]
        for member, span, moves in zip(
            members, spans, _moves(likelihood, spans, groups[members], side[members]), strict=True
        ):
            group = int(groups[member])
            noise = max(1e-10, 1e3 * basis.noise[group])
            runaway = _runaway(span, moves, side[member], points[member, : stack.width], noise)
            if runaway is not None:
                found[group] = runaway
    return found


def _moves(likelihood: Likelihood, spans: Floats, groups: Ints, side: Floats) -> list[Floats]:
    """For each group, how its saturated rows move along each direction: (those rows, size)."""
    count, width, size = spans.shape
    directions, owners = spans.swapaxes(1, 2).reshape(count * size, width), np.repeat(groups, size)
    if likelihood.stack.groups > 1:
        moves = likelihood.matrix.times(directions, owners).reshape(count, size, -1)
        return [each[:, rows != 0].T for each, rows in zip(moves, side, strict=True)]

    def work(tile: Tile) -> Parts:
        return (tile.predictor(directions[tile.problems])[:, side[0, tile.rows] != 0],)

    return [likelihood.matrix.per_row(work, owners)[0].T]


def _runaway(
    span: Floats, moves: Floats, side: Floats, point: Floats, noise: float
) -> Runaway | None:
    lengths = norm(moves)
    moving = lengths > noise
    if not moving.any():
        return None
    rows = np.flatnonzero(side)[moving]
    outward = moves[moving] * (side[rows] / lengths[moving])[:, None]
    escapes = strictly_satisfiable(outward, point @ span)
    if not escapes.any():
        return None
    if not escapes.all():  # rows that cannot escape pin down further directions
        _, sizes, turns = np.linalg.svd(np.linalg.qr(outward[~escapes], mode="r"))
        free = turns[np.count_nonzero(sizes > 1e-8 * sizes[0]) :].T
        span, outward = span @ free, outward[escapes] @ free
        if not span.size:
            return None
        outward /= norm(outward)[:, None]
    facets = outward[distinct_rows(outward)]
    pins = np.zeros(len(side))
    pins[rows[escapes]] = side[rows[escapes]]
    return Runaway(span, Cone(facets[np.argsort(facets @ (point @ span))]), pins)
