"""Control rows: a dose of zero under log(dose) sits at one of the curve's two limits.

Which one depends on the sign of the slope, so each placement that the outcomes allow is a separate,
constrained fit.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.likelihood.response import ResponseModel
from cloglog_cli.fitting.multistart.search import TIE, Accuracy, LocalMaxima, search
from cloglog_cli.fitting.multistart.starts import HOPELESS
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts, Rows


class _Placement(IntEnum):
    """Where the controls go whose outcome is possible at both limits."""

    LOW = -1
    HIGH = 1
    BY_SLOPE = 0  # with an interaction, one curve may rise while another falls


def without_contradictions(rows: Rows, response: ResponseModel) -> tuple[Rows, Ints]:
    """Rows at a limit whose outcome no limit allows become padding, so that the other groups can
    go on. Also gives the position of each group's first such row, or -1."""

    def contradicts(block: Block) -> Mask:
        side = block.control_side
        offset = block.offset
        found = np.zeros(block.trials.shape, bool)
        if side is None and (offset is None or np.isfinite(offset).all()):
            return found
        not_low = ~response.possible_at(block, -np.inf)
        not_high = ~response.possible_at(block, np.inf)
        if side is not None:
            found |= (side != 0) & not_low & not_high
        if offset is not None:
            found |= np.isneginf(offset) & not_low | np.isposinf(offset) & not_high
        return found & (block.trials > 0)

    def first(block: Block) -> Parts:
        found = contradicts(block)
        return (np.where(found.any(axis=1), block.span.start + found.argmax(axis=1), -1),)

    def emptied(block: Block) -> dict[str, Floats]:
        kept = ~contradicts(block)
        return {"events": block.events * kept, "trials": block.trials * kept}

    if not (rows.has_controls or rows.has_offset):
        return rows, np.full(rows.groups, -1)
    (position,) = rows.with_columns([]).reduce(first, lambda a, b: (np.where(a[0] < 0, *b, *a),))
    return rows.updated(emptied) if (position >= 0).any() else rows, position


class Placed(NamedTuple):
    """Some groups of a stack, with their controls placed, and their maxima."""

    groups: Ints
    likelihood: Likelihood
    local: LocalMaxima


def search_placements(unplaced: Likelihood) -> tuple[Placed, list[Placed]]:
    """Every group under its best placement, and the other placements that come near it."""
    everyone = np.arange(unplaced.groups)
    if not unplaced.rows.has_controls:
        return Placed(everyone, unplaced, search(unplaced)), []
    placements, slopes = _placements_to_try(unplaced)
    tried = {each: _placed(unplaced, np.full(unplaced.groups, each), slopes) for each in placements}
    found = {placement: search(likelihood) for placement, likelihood in tried.items()}
    chosen = np.full(unplaced.groups, _Placement.LOW)
    best = found[_Placement.LOW]
    if len(placements) == 1:
        return Placed(everyone, tried[_Placement.LOW], best), []
    for placement, maxima in found.items():
        better = maxima.value[:, 0] > best.value[:, 0] + TIE
        chosen[better] = placement
        best = best.replaced_where(better, maxima)
    others = []
    for placement, maxima in found.items():
        near = maxima.value[:, 0] > best.value[:, 0] - HOPELESS
        groups = np.flatnonzero(near & (chosen != placement) & placements[placement])
        if groups.size:
            others.append(
                Placed(groups, tried[placement].of_groups(groups), maxima.of_groups(groups))
            )
    return Placed(everyone, _placed(unplaced, chosen, slopes), best), others


def _controls(response: ResponseModel, block: Block) -> tuple[Mask, Mask, Mask]:
    """The control rows that count; those possible at the lower limit; those possible at both."""
    controls = (block.control_side != 0) & (block.trials > 0)
    low = controls & response.possible_at(block, -np.inf)
    return controls, low, low & response.possible_at(block, np.inf)


def _placements_to_try(unplaced: Likelihood) -> tuple[dict[_Placement, Mask], Floats]:
    """Each with the groups for which it is a choice; and the (groups, size) fit to the other rows,
    if that was needed to tell."""
    rows = unplaced.rows
    slopes = np.zeros((unplaced.groups, unplaced.size))

    def undecided(block: Block) -> Parts:
        either = _controls(unplaced.response, block)[2]
        along = block.design.times(slopes[block.problems])
        return tuple(
            np.asarray((either & where).any(axis=1)) for where in (True, along < 0, along > 0)
        )

    has_choice = rows.total(undecided)[0]
    if not has_choice.any():
        return {_Placement.LOW: has_choice}, slopes
    slopes[:] = search(unplaced.on_rows(rows.without_controls()), Accuracy.ROUGH).points[:, 0]
    _, low, high = rows.total(undecided)
    mixed = {_Placement.BY_SLOPE: low & high} if (low & high).any() else {}
    return {_Placement.LOW: has_choice, _Placement.HIGH: has_choice, **mixed}, slopes


def placed_by_slope(likelihood: Likelihood, points: Floats) -> Likelihood:
    """With each group's controls at the limit that its slope at these points sends them to."""
    if not likelihood.rows.has_controls:
        return likelihood
    return _placed(likelihood, np.full(likelihood.groups, _Placement.BY_SLOPE), points)


def _placed(unplaced: Likelihood, placement: Ints, slopes: Floats) -> Likelihood:
    def kernel(block: Block) -> dict[str, Floats]:
        controls, low, either = _controls(unplaced.response, block)
        own = placement[block.problems, None]
        by_slope = np.where(block.design.times(slopes[block.problems]) > 0, 1.0, -1.0)
        wished = np.where(own == _Placement.BY_SLOPE, by_slope, own)
        side = np.where(either, wished, np.where(low, -1.0, 1.0)) * controls
        # Padding that copies a control row goes to a limit too, but constrains nothing.
        padding = (block.control_side != 0) & ~controls
        return {"control_side": side, "offset": block.offset_at_limits(side - padding)}

    return unplaced.on_rows(unplaced.rows.updated(kernel))
