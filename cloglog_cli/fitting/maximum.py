"""From a stack of rows to each group's maximum, finite or not."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, diagonal, dot, times
from cloglog_cli.core.linear import holding, transposed
from cloglog_cli.fitting.basis import Basis, whiten
from cloglog_cli.fitting.controls import search_sides
from cloglog_cli.fitting.likelihood import Likelihood, Shape
from cloglog_cli.fitting.matrix import Parts, Tile
from cloglog_cli.fitting.search import TOLERANCE, Peaks, climb
from cloglog_cli.fitting.separation.runaways import (
    Runaway,
    conditioning,
    find_runaways,
    surely_finite,
)
from cloglog_cli.fitting.stack import Stack
from cloglog_cli.fitting.walls import Walls
from cloglog_cli.links.families import information

# How near its limit a row must be to be tried there. Heavy tails need the second.
_SATURATIONS = (1e-7, 1e-2, 1e-2)


class Maximum(NamedTuple):
    likelihood: Likelihood
    limit: Likelihood  # the same, with separated rows pinned at infinity
    peaks: Peaks
    runaways: dict[int, Runaway]
    at_bound: Mask  # per parameter: an asymptote on its bound
    ridge: Mask  # per parameter: an asymptote that the data cannot tell apart from the curve
    on_edge: Mask  # a row on the edge of the link
    level: Mask  # the slope that places the control rows has fallen to zero

    @property
    def points(self) -> Floats:
        return self.peaks.points[:, 0]

    @property
    def value(self) -> Floats:
        return self.peaks.value[:, 0]

    @property
    def reached(self) -> Mask:
        slack = 1e-7 * self.likelihood.unit + 1e-13 * np.abs(self.value)
        return np.asarray(np.isfinite(self.value) & (self.peaks.decrement[:, 0] < slack))


def find_peaks(stack: Stack, shape: Shape, firth: bool) -> tuple[Likelihood, Peaks]:
    rows = stack.free_rows() if stack.side is None else stack.free_rows() & (stack.side == 0)
    stack, basis = whiten(stack, rows)
    return search_sides(stack, shape, basis, firth)


def find_maximum(stack: Stack, shape: Shape, firth: bool) -> Maximum:
    likelihood, peaks = find_peaks(stack, shape, firth)
    runaways: dict[int, Runaway] = {}
    plain = np.isfinite(peaks.value[:, 0])
    for attempts_left in (2, 1, 0):
        runaways |= {} if firth else _follow_runaways(likelihood, peaks, plain)
        limit = limit_of(likelihood, runaways)
        on_edge, level = limit.walls.touched(peaks.points[:, 0], limit.flat)
        plain = ~on_edge & np.isfinite(peaks.value[:, 0])
        plain[list(runaways)] = False
        if not attempts_left or (rebased := _rebased(likelihood, peaks, plain, firth)) is None:
            break
        likelihood = rebased
    ridge = _ridges(limit, peaks.points[:, 0]) & ~(on_edge | level)[:, None]
    _give_way(limit, peaks, ridge)
    at_bound = _at_bound(likelihood, peaks.points[:, 0]) & ~ridge
    return Maximum(likelihood, limit, peaks, runaways, at_bound, ridge, on_edge, level)


def _at_bound(likelihood: Likelihood, points: Floats) -> Mask:
    width = likelihood.stack.width
    points[:, width:] = Walls.on_bounds(points[:, width:])
    at_bound = np.zeros(points.shape, bool)
    for at, name in enumerate(likelihood.shape.estimated, width):
        at_bound[:, at] = points[:, at] == (name == "ceiling")
    return at_bound


def limit_of(
    likelihood: Likelihood, runaways: dict[int, Runaway], places: Ints | None = None
) -> Likelihood:
    """`places` maps this likelihood's rows to the collapsed ones that the runaways speak of."""
    if not runaways:
        return likelihood
    stack = likelihood.stack
    pins, flat = (
        np.zeros(stack.events.shape),
        np.zeros((stack.groups, likelihood.size, likelihood.size)),
    )
    for group, runaway in runaways.items():
        pins[group] = runaway.pins if places is None else runaway.pins[places]
        flat[group, : stack.width, : stack.width] = runaway.span @ runaway.span.T
    return likelihood.with_pins(pins, flat)


def _follow_runaways(
    likelihood: Likelihood, peaks: Peaks, groups_to_try: Mask
) -> dict[int, Runaway]:
    """Refit each separated group in its limit, and keep that where it is at least as good."""
    runaways: dict[int, Runaway] = {}
    suspect = groups_to_try.copy()
    for attempt, saturation in enumerate(_SATURATIONS):
        curvature = holding(peaks.curvature, _at_bound(likelihood, peaks.points[:, 0]))
        suspect &= ~surely_finite(likelihood, curvature, peaks.decrement[:, 0])
        hurried = np.flatnonzero(
            suspect & (peaks.decrement[:, 0] > TOLERANCE) & (peaks.decrement[:, 0] < 1e-7)
        )
        if hurried.size and not attempt:
            peaks.replace_best(
                hurried, climb(likelihood, peaks.points[hurried, 0], hurried, thorough=True)
            )
            suspect &= ~surely_finite(likelihood, peaks.curvature, peaks.decrement[:, 0])
        if not suspect.any():
            break
        found = find_runaways(
            likelihood, peaks.points[suspect, 0], np.flatnonzero(suspect), saturation
        )
        found = {
            group: runaway
            for group, runaway in found.items()
            if group not in runaways or runaway.span.size > runaways[group].span.size
        }
        groups = np.array(list(found), np.intp)
        if found:
            solution = climb(
                limit_of(likelihood, found), peaks.points[groups, 0], groups, thorough=True
            )
            before = peaks.value[groups, 0]
            better = solution.value >= before - 1e-10 * likelihood.unit[groups] - 1e-13 * np.abs(
                before
            )
            groups = groups[better]
            peaks.replace_best(groups, solution, better)
            runaways.update({group: found[group] for group in groups.tolist()})
        if attempt:
            suspect &= np.isin(np.arange(len(suspect)), groups)
    return runaways


def _rebased(
    likelihood: Likelihood, peaks: Peaks, eligible: Mask, firth: bool
) -> Likelihood | None:
    """Refit in coordinates that suit the rows which carry the information, if these do not.

    One dose a billion times the others sets the scale of its column, and then has no weight.
    """
    stack, basis, width = likelihood.stack, likelihood.basis, likelihood.stack.width
    groups = np.flatnonzero(eligible & (conditioning(peaks.curvature[:, :width, :width])[1] > 1e9))
    if not groups.size:
        return None

    def work(tile: Tile) -> Parts:
        rows = likelihood.rows(tile, peaks.points[groups, 0])
        return (information(rows.trials, rows.tails),)

    weights = np.nan_to_num(likelihood.matrix.per_row(work, groups)[0], posinf=0)
    subset, fresh = whiten(stack.of_groups(groups), weights)
    same_rank = (fresh.aliased == basis.aliased[groups]).all(axis=1)
    if not same_rank.any():
        return None
    parts = [part.copy() for part in basis]
    groups = groups[same_rank]
    for part, replacement in zip(parts, fresh, strict=True):
        part[groups] = replacement[same_rank]
    new = Basis(*parts)
    change = transposed(new.working(basis.transform[groups], groups))
    peaks.points[groups, :, :width] = peaks.points[groups, :, :width] @ change
    rebased = Likelihood(subset if stack.groups == 1 else stack, likelihood.shape, new)
    peaks.replace_best(groups, climb(rebased, peaks.points[groups, 0], groups, firth))
    return rebased


def _ridges(limit: Likelihood, points: Floats) -> Mask:
    """Asymptotes whose effect on every row the other parameters can mimic."""
    found = np.zeros(points.shape, bool)
    if not limit.shape.estimated:
        return found
    expected = limit.information(points, np.arange(len(points)), "expected")
    finite = np.where(np.isfinite(expected), expected, 0.0)
    for column in range(limit.stack.width, limit.size):
        unused = found | (np.arange(limit.size) >= column) | np.isinf(diagonal(expected))
        shared, own = finite[:, column] * ~unused, expected[:, column, column]
        mimicked = dot(
            shared, times(np.linalg.pinv(holding(finite, unused), hermitian=True), shared)
        )
        found[:, column] = np.isfinite(own) & (own - mimicked <= 1e-11 * own)
    return found


def _give_way(limit: Likelihood, peaks: Peaks, ridge: Mask) -> None:
    """Like a collinear column, such an asymptote is left out: it goes to its bound."""
    groups = np.flatnonzero(ridge.any(axis=1))
    if groups.size:
        bounds = [0] * limit.stack.width + [name == "ceiling" for name in limit.shape.estimated]
        start = np.where(ridge[groups], bounds, peaks.points[groups, 0])
        solution = climb(limit.with_held(ridge), start, groups)
        as_good = solution.value > peaks.value[groups, 0] - 1e-8
        peaks.replace_best(groups[as_good], solution, as_good)
