"""What a figure knows of a model's columns: their levels, ranges and typical values."""

from collections.abc import Sequence

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.data.grid import typed_rows
from cloglog_cli.data.labels import from_cells
from cloglog_cli.formula.expressions import log_base, parts_of
from cloglog_cli.formula.splines import quantiles
from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.life_table import subject_rows
from cloglog_cli.model.fitted import Fitted

_UNKNOWN_RANGE = np.ones(2)  # of an adjustment's column, which a saved model does not keep


class Inputs:
    """Of one model, or of several that were fitted to the same rows."""

    def __init__(self, models: Sequence[Fitted], frame: ModelFrame | None) -> None:
        self.model = models[0]
        self.frame = frame
        known = {name: each for model in models for name, each in model.schema.inputs.items()}
        needed = dict.fromkeys(name for model in models for name in model.needed_columns())
        apart = [*self.model.groups.columns, *[PERIOD] * bool(self.model.spec.duration)]
        self.names = [name for name in needed if name not in apart]
        self.in_formula = set(known)
        self.in_terms = {
            name for model in models for block in model.encoding.blocks for name in block.inputs()
        }
        self.logged = {
            name
            for model in models
            for variable in model.encoding.variables
            for part in parts_of(variable)
            if log_base(part)
            for name in part.columns()
        }
        self.ranges = {name: each.range for name, each in known.items() if each.range is not None}
        self.levels = {name: list(each.labels) for name, each in known.items() if each.labels}
        for name in self.names if frame is not None else ():
            if name not in self.levels and (levels := self._own_levels(name)):
                self.levels[name] = levels

    def _own_levels(self, name: str) -> list[str] | None:
        """Numbers that are only ever 0 or 1 are drawn as two levels."""
        assert self.frame is not None
        data = self.frame.data
        if not data.holds_numbers(name):
            return data.labels(name).labels
        values = data.numbers(name)
        return ["0", "1"] if ((values == 0) | (values == 1)).all() and np.ptp(values) else None

    def _counted(self, name: str) -> tuple[Floats, Floats]:
        """A value for each subject, and its frequency. Without rows, the ends of the ranges."""
        frame = self.frame
        if frame is None:
            values = self.ranges.get(name, _UNKNOWN_RANGE).ravel()
            copies = np.ones(len(values))
        else:
            rows = subject_rows(frame) if self.model.spec.duration else slice(None)
            values = frame.data.numbers(name)[rows]
            copies = np.ones(len(values)) if frame.frequency is None else frame.frequency[rows]
        return values[~np.isnan(values)], copies[~np.isnan(values)]

    def values(self, name: str) -> Floats:
        return self._counted(name)[0]

    def percentiles(self, name: str, shares: Floats) -> Floats:
        values, copies = self._counted(name)
        return np.unique([_rounded(each, values) for each in quantiles(values, copies, shares)])

    def typical(self, name: str) -> str | float:
        """A factor's reference level, or a mean: a geometric one, if the model takes the log."""
        if name in self.levels:
            return self.levels[name][0]
        values, copies = self._counted(name)
        if not values.size or not np.ptp(values):
            return float(values[0]) if values.size else np.nan
        if name in self.logged and (values >= 0).all():
            logs = np.log(values[values > 0])
            return _rounded(np.exp(np.average(logs, weights=copies[values > 0])), values)
        return _rounded(float(np.average(values, weights=copies)), values)

    def places(self, name: str, labels: Sequence[str]) -> Ints:
        """Where labels, as they were typed, stand among a factor's levels."""
        typed = typed_rows({name: from_cells(list(labels))}, np.arange(len(labels)), "--at")
        return typed.recode(name, self.levels[name])

    def codes(self, name: str, labels: Sequence[str]) -> Ints:
        """Each fitted row's place among these of a factor's levels, or -1."""
        assert self.frame is not None
        place = np.full(len(self.levels[name]) + 1, -1)
        place[self.places(name, labels)] = np.arange(len(labels))
        return place[self.frame.data.recode(name, self.levels[name])]


def _rounded(value: float, among: Floats) -> float:
    """To three digits of itself or of the range, so that a caption states exactly what is drawn."""
    size = np.clip(abs(value), np.ptp(among) / 1000, np.ptp(among))
    return round(float(value), 2 - int(np.floor(np.log10(size)))) + 0.0
