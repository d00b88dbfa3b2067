"""The rows that --at and --versus describe, for each group of the model."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cloglog_cli.analysis.interpret.effects import Interval
from cloglog_cli.analysis.predictor import Predictor, absent, for_every_group, usable_columns
from cloglog_cli.core.arrays import Array, Floats, Mask
from cloglog_cli.core.columns import Columns, free_name, text_column
from cloglog_cli.core.errors import InputError, listing, unknown
from cloglog_cli.core.options import Settings
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.grid import Grid, parse_grid, typed_rows
from cloglog_cli.data.labels import Labels
from cloglog_cli.data.layout import folded
from cloglog_cli.formula.encoding import label_column
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.distributions import critical_value
from cloglog_cli.model.fitted import Fitted

MOST_PROFILE_CELLS = 20_000_000
Measures = dict[str, Interval]
_VERSUS = "\0"  # keeps the second profile's columns apart in the joint grid


class Profiles:
    def __init__(
        self, model: Fitted, at: Settings, versus: Settings, level: float, observed: bool
    ) -> None:
        """Unless the `observed` probability is wanted, an adjustment's column plays no part."""
        self.model, self.level = model, level
        first = self._spelt_as_model(parse_grid(at, "--at", model.labels()))
        second = self._spelt_as_model(parse_grid(versus, "--versus", model.labels()))
        self.notes: list[str] = []
        first, every_group = for_every_group(
            model, first if observed else self._on_base_scale(first, second)
        )
        if across := [name for name in second.header if name in model.groups]:
            raise InputError(
                f"The model was fitted separately for each {across[0]}, so --versus cannot compare "
                f"across it. Put {across[0]} in the formula in place of --by."
            )
        if lacking := absent(list(model.groups), first.header):
            raise InputError(f"To pick a group, --at also needs {listing(lacking)}.")
        marked = [{_VERSUS + name: column for name, column in axis.items()} for axis in second.axes]
        self._grid = Grid([*first.axes, *marked], "--at")
        if self._grid.size * (model.width + 1) > MOST_PROFILE_CELLS:
            raise InputError(
                f"{self._grid.size:,} profiles are too many to interpret. Give fewer, or use "
                "predict."
            )
        self.predictor, self.contrasting = Predictor(model, every_group), bool(second.header)
        self.stated = bool(at)
        self.repeat(1)

    def _on_base_scale(self, first: Grid, second: Grid) -> Grid:
        used = [*self.model.groups, *self.model.encoding.terms.columns(), PERIOD]
        cause = "This measure is on the base probability, before any adjustment"
        if idle := absent(second.header, used):
            raise InputError(
                f"{cause}, so --versus {idle[0]} changes nothing. Use predict --at {idle[0]}=A,B."
            )
        if idle := absent(first.header, used):
            self.notes.append(f"{cause}, so it does not use {listing(idle)}.")
        return Grid([axis for axis in first.axes if axis.keys().isdisjoint(idle)], first.name)

    def _spelt_as_model(self, grid: Grid) -> Grid:
        known = usable_columns(self.model)
        axes = [
            {self.column(name, grid.name, known): cells for name, cells in axis.items()}
            for axis in grid.axes
        ]
        return Grid(axes, grid.name)

    def column(self, name: str, option: str, known: Sequence[str] | None = None) -> str:
        known = self.model.encoding.terms.columns() if known is None else known
        name = name.strip("` ")
        matches = (
            [name] if name in known else [each for each in known if folded(each) == folded(name)]
        )
        if not matches:
            raise unknown("variable", name, known, f" in the model, for {option}")
        return matches[0]

    def repeat(self, times: int) -> None:
        """Set out each profile this many times in a row."""
        rows = np.repeat(np.arange(self._grid.size), times)
        cells = self._grid.cells(rows)
        self.first = {name: column for name, column in cells.items() if name[0] != _VERSUS}
        self.versus = {name[1:]: column for name, column in cells.items() if name[0] == _VERSUS}
        self.second, self.size, self._rows = self.first | self.versus, len(rows), rows
        self.group = self.predictor.groups_of(self.dataset(self.first))
        if (self.group < 0).any():
            raise InputError("A group's label in --at is empty. Give one of the model's groups.")
        self.critical = critical_value(self.level, self.model.test_df())[self.group]

    def about(self, rows: Mask, text: str) -> list[str]:
        """One note for the fitted groups that have any of these profiles."""
        estimates = self.model.estimates
        affected = np.bincount(self.group[rows], minlength=estimates.groups) > 0
        return self.model.about(affected & ~estimates.failed, text)

    def dataset(self, columns: Mapping[str, Column]) -> Dataset:
        return typed_rows(columns, self._rows, "--at")

    def keys(self) -> Columns:
        numeric, data = self.model.encoding.numeric_columns(), self.dataset(self.first)
        keys = {
            name: data.numbers(name) if name in numeric else _cells(column)
            for name, column in self.first.items()
        }
        keys |= {name: labels[self.group] for name, labels in self.model.groups.items()}
        if self.contrasting:
            keys[free_name("versus", keys)] = _settings(self.versus, self.size)
        return {name: keys[name] for name in dict.fromkeys([*self.model.groups, *keys])}

    def in_words(self, row: int) -> tuple[str, str]:
        first, second = (
            {name: cells._replace(codes=cells.codes[[row]]) for name, cells in side.items()}
            for side in (self.first, self.versus)
        )
        return _settings(first, 1)[0], _settings(second, 1)[0]

    def answer(
        self, compute: Callable[[Dataset, Dataset], Measures], supplied: Sequence[str] = ()
    ) -> Measures:
        """The measures, provided that they do not depend on what the profiles leave out."""
        columns = [name for name in self.model.encoding.terms.columns() if name not in supplied]
        left_out = absent(columns, list(self.first))

        def attempt(varied: Sequence[str]) -> Measures:
            fill = {name: self._stand_in(name, name in varied) for name in left_out}
            return compute(self.dataset(fill | self.first), self.dataset(fill | self.second))

        measures = attempt([])
        if left_out and not _same(measures, attempt(left_out)):
            matter = [name for name in left_out if not _same(measures, attempt([name]))] or left_out
            raise InputError(
                f"The answer depends on {listing(matter)}, which the profile leaves out. Add "
                f"--at {matter[0]}=VALUE" + ("." if supplied else ", or average with --over DATA.")
            )
        return measures

    def _stand_in(self, name: str, other: bool) -> Column:
        encoding = self.model.encoding
        for variable in encoding.terms.variables():
            if label_column(variable) == name and (levels := encoding.levels.get(str(variable))):
                table = levels.table[self.group]
                return Labels(table.max(axis=1) if other else table[:, 0], levels.labels)
        low, high = self.tested(name)
        return np.asarray(
            high if other else np.where(low == high, high + 1, np.where(low == 0, high / 1e3, low))
        )

    def tested(self, name: str) -> Floats:
        """A column's fitted range for each profile. An equation has none, so any will do."""
        return self.model.ranges.get(name, np.array([[0.5, 1e3]]))[self.group].T


def _cells(column: Labels) -> Array:
    return text_column(column.labels)[column.codes]


def _settings(columns: Mapping[str, Labels], size: int) -> Array:
    parts = [f"{name} = " + _cells(column) for name, column in columns.items()]
    return text_column(map(", ".join, zip(*parts, strict=True)) if parts else [""] * size)


def _same(one: Measures, other: Measures) -> bool:
    figures = np.array(list(one.values())), np.array(list(other.values()))
    return (
        bool(np.allclose(*figures, rtol=1e-9, atol=0, equal_nan=True))
        and not np.isnan(figures[0]).all()
    )
