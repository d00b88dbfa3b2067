"""The design matrix of some rows. Factors stay integer codes, and plain columns are not copied."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask


class Slot(NamedTuple):
    """Design columns of which each row fills at most one."""

    columns: Ints
    codes: Ints | None  # which one; len(columns) for none. Absent for a single, full column.
    values: Floats | None  # absent for ones


class Design(NamedTuple):
    slots: list[Slot]
    size: int
    width: int
    offset: Floats | None
    # Rows where a term is infinite, as log(0) is. They hold the direction in which they lie.
    controls: Mask | None = None

    def times(self, coefficients: Floats, group: Ints) -> Floats:
        """Each row times its group's matrix: (groups, width, m) to (size, m)."""
        total = np.zeros((self.size, coefficients.shape[2]))
        shared = len(coefficients) == 1
        dense = [slot for slot in self.slots if shared and slot.codes is None]
        if dense:
            block = np.stack([self._values(slot) for slot in dense])
            total = block.T @ coefficients[0, [slot.columns[0] for slot in dense]]
        for slot in self.slots:
            if slot.codes is not None or not shared:
                table = np.pad(coefficients[:, slot.columns], ((0, 0), (0, 1), (0, 0)))
                picked = table[0 if shared else group, 0 if slot.codes is None else slot.codes]
                total += picked if slot.values is None else picked * slot.values[:, None]
        return total

    def sums(self, weights: Floats, owner: Ints, owners: int) -> Floats:
        """The weighted rows, summed for each owner: (owners, width)."""
        total = np.zeros((owners, self.width))
        for slot in self.slots:
            cells = len(slot.columns) + 1
            cell = owner * cells + (0 if slot.codes is None else slot.codes)
            weighted = weights if slot.values is None else weights * slot.values
            sums = np.bincount(cell, weighted, owners * cells).reshape(owners, cells)
            total[:, slot.columns] = sums[:, :-1]
        return total

    def at_limit(self) -> Mask:
        """Rows whose predictor is infinite, through a term or through the offset."""
        rows = np.zeros(self.size, bool) if self.controls is None else self.controls
        return rows if self.offset is None else rows | np.isinf(self.offset)

    def take(self, rows: Ints) -> "Design":
        def taken(array: Floats | None) -> Floats | None:
            return None if array is None else array[rows]

        slots = [Slot(slot.columns, taken(slot.codes), taken(slot.values)) for slot in self.slots]
        return Design(slots, len(rows), self.width, taken(self.offset), taken(self.controls))

    def without(self, columns: range) -> "Design":
        """Less the columns of one whole term."""
        slots = [
            slot._replace(columns=slot.columns - len(columns) * (slot.columns >= columns.stop))
            for slot in self.slots
            if slot.columns[0] not in columns
        ]
        return self._replace(slots=slots, width=self.width - len(columns))

    def dense(self) -> Floats:
        """(size, width), with each column in one piece of memory."""
        columns = np.zeros((self.width + 1, self.size))  # the last takes rows that fill none
        for slot in self.slots:
            if slot.codes is None:
                columns[slot.columns[0]] = self._values(slot)
            else:
                filled = np.append(slot.columns, self.width)[slot.codes]
                columns[filled, np.arange(self.size)] = self._values(slot)
        return columns[:-1].T

    @classmethod
    def of_rows(cls, rows: Floats, offset: Floats | None = None) -> "Design":
        slots = [Slot(np.array([at]), None, column) for at, column in enumerate(rows.T)]
        return cls(slots, len(rows), rows.shape[1], offset)

    def with_values(self, change: Callable[[Floats], Floats]) -> "Design":
        slots = [slot._replace(values=change(self._values(slot))) for slot in self.slots]
        return self._replace(slots=slots)

    def _values(self, slot: Slot) -> Floats:
        return np.broadcast_to(1.0, self.size) if slot.values is None else slot.values
