"""The rows of several fits, padded to one length so that they are computed together."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints, Mask, spans
from cloglog_cli.formula.design import Design, Slot
from cloglog_cli.links.adjustments import AdjustmentValues

SMALL_FIT_CELLS = 1 << 18  # a design up to this size is cheaper dense, and shares a stack
_SMALL_FIT_ROWS = 1 << 13
_STACK_CELLS = 1 << 21


class Stack(NamedTuple):
    """Each array is (groups, rows). Padding has no trials. Only a stack of one keeps codes."""

    width: int
    dense: Mapping[int, Floats]  # by column, in order
    coded: list[Slot]
    events: Floats
    trials: Floats
    offset: Floats | None  # infinite for a row that is pinned at the curve's limit
    side: Floats | None  # for control rows, the sign that their direction must keep
    adjustments: AdjustmentValues

    @property
    def groups(self) -> int:
        return self.events.shape[0]

    @property
    def rows(self) -> int:
        return self.events.shape[1]

    def mapped(self, change: Callable[[Array], Array]) -> "Stack":
        def apply(array: Array | None) -> Array | None:
            return None if array is None else change(array)

        return Stack(
            self.width,
            {column: change(values) for column, values in self.dense.items()},
            [Slot(slot.columns, apply(slot.codes), apply(slot.values)) for slot in self.coded],
            change(self.events),
            change(self.trials),
            apply(self.offset),
            apply(self.side),
            {
                name: change(value) if isinstance(value, np.ndarray) else value
                for name, value in self.adjustments.items()
            },
        )

    def of_groups(self, groups: Ints) -> "Stack":
        return self if len(groups) == self.groups else self.mapped(lambda array: array[groups])

    def free_rows(self) -> Mask:
        """Rows that count, and whose predictor the coefficients move."""
        return (
            self.trials > 0 if self.offset is None else (self.trials > 0) & np.isfinite(self.offset)
        )

    def densified(self, most_levels: float = np.inf) -> "Stack":
        dense = dict(self.dense)
        narrow = [len(slot.columns) <= most_levels for slot in self.coded]
        for slot in (slot for slot, chosen in zip(self.coded, narrow, strict=True) if chosen):
            for code, column in enumerate(slot.columns.tolist()):
                filled = np.asarray(slot.codes == code)
                dense[column] = filled if slot.values is None else np.where(filled, slot.values, 0)
        coded = [slot for slot, chosen in zip(self.coded, narrow, strict=True) if not chosen]
        return self._replace(dense=dict(sorted(dense.items())), coded=coded)

    def design_rows(self, group: int, rows: Ints) -> Floats:
        picked = self.mapped(lambda array: array[group, rows]).densified()
        return np.array(list(picked.dense.values()), float).reshape(self.width, len(rows)).T

    def thinned(self, stride: int) -> "Stack":
        """One row in `stride`, unevenly spaced so that no cycle in the data is in step with it."""
        count = np.arange(self.rows // stride)
        rows = count * stride + (count * 0.6180339887 % 1 * stride).astype(np.intp)
        return self.mapped(lambda array: array[:, rows])


def whole(design: Design, events: Floats, trials: Floats, adjustments: AdjustmentValues) -> Stack:
    """All rows as a stack of one, without copying them."""
    ones = np.broadcast_to(1.0, design.size)
    dense = {
        int(slot.columns[0]): ones if slot.values is None else slot.values
        for slot in design.slots
        if slot.codes is None
    }
    coded = [slot for slot in design.slots if slot.codes is not None]
    side = None if design.controls is None else design.controls.astype(float)
    flat = Stack(design.width, dense, coded, events, trials, design.offset, side, adjustments)
    return flat._replace(dense=dict(sorted(dense.items()))).mapped(lambda array: array[None])


class Batch(NamedTuple):
    groups: Ints
    rows: Ints | None  # (groups, rows) into the data; None when that is simply all of it

    def take(self, array: Array) -> Array:
        """From a (1, all rows) array."""
        return array if self.rows is None else array[0][self.rows]


def batches(everything: Stack, group: Ints, groups: int) -> Iterator[tuple[Batch, Stack]]:
    """Groups of similar size share a stack. Groups without rows are left out."""
    if groups == 1:
        yield Batch(np.zeros(1, np.intp), None), _compact(everything)
        return
    sizes = np.bincount(group, minlength=groups)
    order, starts = np.argsort(group, kind="stable"), np.cumsum(sizes) - sizes
    classes = np.where(sizes > 0, np.ceil(np.log2(np.maximum(sizes, 8))), -1)
    for size_class in sorted(set(classes[classes > 0].tolist())):
        members = np.flatnonzero(classes == size_class)
        longest, width = sizes[members].max(), everything.width + 2
        is_small = longest <= _SMALL_FIT_ROWS and longest * width <= SMALL_FIT_CELLS
        together = max(_STACK_CELLS // (max(longest, width) * width), 1) if is_small else 1
        for span in spans(len(members), min(together, 4096)):
            chosen = members[span]
            places = np.arange(sizes[chosen].max())
            real = places < sizes[chosen, None]
            batch = Batch(chosen, order[starts[chosen, None] + places * real])
            stack = everything.mapped(batch.take)
            yield (
                batch,
                _compact(stack._replace(events=stack.events * real, trials=stack.trials * real)),
            )


def _compact(stack: Stack) -> Stack:
    is_small = stack.groups > 1 or stack.rows * stack.width <= SMALL_FIT_CELLS
    return stack.densified(np.inf if is_small else 3)
