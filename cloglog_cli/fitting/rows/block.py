"""What a kernel sees of the rows: one block of them, for some of the problems."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints, Mask
from cloglog_cli.fitting.rows.products import BlockDesign
from cloglog_cli.fitting.rows.stack import Stack
from cloglog_cli.frame.units import Units
from cloglog_cli.links.adjustments import AdjustmentValues


def preceding(values: Array) -> Array:
    """Each row's gets that of the row before, along the last axis. The first keeps its own."""
    return np.concatenate([values[..., :1], values[..., :-1]], axis=-1)


def following(values: Array) -> Array:
    """Each row's gets that of the row after. The last gets zero."""
    return np.concatenate([values[..., 1:], np.zeros_like(values[..., :1])], axis=-1)


class Block(NamedTuple):
    """Each array is (problems, rows), or (1, rows) where all the problems share one group."""

    problems: slice  # which of the reduction's problems these are
    owners: Ints | slice  # picks their groups from an array that starts with the groups
    span: slice  # the place of these rows among their group's
    design: BlockDesign
    storage: Stack  # not for kernels

    def _part(self, array: Array) -> Array:
        return array[self.owners, self.span]

    def _optional(self, array: Array | None) -> Array | None:
        return None if array is None else self._part(array)

    @property
    def events(self) -> Floats:
        return self._part(self.storage.response.events)

    @property
    def trials(self) -> Floats:
        return self._part(self.storage.response.trials)

    @property
    def adjustments(self) -> AdjustmentValues:
        return {
            name: self._part(value) if isinstance(value, np.ndarray) else value
            for name, value in self.storage.response.adjustments.items()
        }

    @property
    def frequency(self) -> Floats | None:
        """How many of the data's rows each stands for. Collapsed rows have no true one."""
        return self._optional(self.storage.response.frequency)

    @property
    def follows(self) -> Mask | None:
        """For running totals: the row before is the same cohort's previous inspection."""
        follows = self._optional(self.storage.response.follows)
        return None if follows is None else follows & (self.trials > 0) & preceding(self.trials > 0)

    @property
    def units(self) -> Units:
        return self.storage.response.units.mapped(self._part)

    @property
    def offset(self) -> Floats | None:
        """Infinite for a row that lies at a limit of the curve."""
        return self._optional(self.storage.predictor.offset)

    @property
    def control_side(self) -> Floats | None:
        """±1 for a control row at ±infinity, else 0. Its x is the direction in which it lies."""
        return self._optional(self.storage.predictor.control_side)

    @property
    def separated_side(self) -> Floats | None:
        """±1 for a row that separation has taken to ±infinity, else 0."""
        return self._optional(self.storage.predictor.separated_side)

    @property
    def separated(self) -> Mask:
        side = self.separated_side
        return np.zeros(self.trials.shape, bool) if side is None else side != 0

    @property
    def free(self) -> Mask:
        """Rows that count, and whose predictor the coefficients move."""
        counted = self.trials > 0
        offset = self.offset
        return counted if offset is None else counted & np.isfinite(offset)

    def with_offset(self, linear: Floats) -> Floats:
        """The predictor η, from Xβ."""
        offset = self.offset
        return linear if offset is None else linear + offset

    def offset_at_limits(self, side: Floats) -> Floats:
        """The offset that puts each row with a side of ±1 at ±infinity."""
        offset = self.offset
        return np.where(side == 0, 0.0 if offset is None else offset, side * np.inf)
