"""For a model's curves: which column runs along the axis, which split it, and which are held."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.core.notes import Note
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.grid import typed_rows
from cloglog_cli.data.labels import Labels, from_cells
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.life_table import last_period
from cloglog_cli.links import adjustments
from cloglog_cli.report.figures.inputs import Inputs
from cloglog_cli.report.figures.keys import KeyAxis, as_labels, is_counting
from cloglog_cli.report.figures.options import LINK, PlotOptions
from cloglog_cli.report.figures.splitting import (
    MODEL,
    MOST_COLOURS,
    MOST_PANELS,
    Chosen,
    check_panels,
    choose_split,
    chosen_columns,
)

_QUANTILES = np.array([0.1, 0.5, 0.9])  # at which a column of many numbers is drawn
_UNKNOWN_PERIODS = 10  # for a saved model that does not depend on the period


class Settings(NamedTuple):
    """Places in a figure. Each array is (places,)."""

    group: Ints
    codes: Mapping[str, Ints]  # into the plan's `choices`
    x: Floats | None = None  # where the axis is continuous

    def take(self, rows: Ints) -> "Settings":
        codes = {name: each[rows] for name, each in self.codes.items()}
        return Settings(self.group[rows], codes, None if self.x is None else self.x[rows])


class CurvePlan:
    def __init__(
        self,
        inputs: Inputs,
        options: PlotOptions,
        notes: list[Note],
        *,
        model_count: int = 1,
        dose: str | None = None,
        stated: Mapping[str, Array] = {},
    ) -> None:
        """`stated` has the values at which to draw some columns, in place of the usual ones."""
        self.inputs = inputs
        self.model = model = inputs.model
        over_time = [PERIOD, model.spec.duration] if model.spec.duration else []
        chosen = chosen_columns(options, [*inputs.names, *model.groups.columns, *over_time])
        if {chosen.colour, chosen.panel} & {*over_time}:
            raise InputError("For curves at chosen periods, use predict --at period=A,B --plot.")
        if dose is not None and dose in (chosen.colour, chosen.panel):
            raise InputError(
                f"'{dose}' is the dose, which runs along the axis. Choose another column."
            )
        self.x = PERIOD if chosen.x in over_time else chosen.x or dose or self._usual_x(chosen)
        self.is_over_time = bool(over_time) and self.x == PERIOD
        self.is_continuous = self.is_over_time or (
            self.x in inputs.names and self.x not in inputs.levels
        )
        # The values of each column that is drawn at several, apart from the groups.
        self.choices = {
            name: self._in_order(name, each) for name, each in stated.items() if each[1:].size
        }
        for name in [self.x, *self._splitting(chosen, stated)]:
            is_along = name == self.x and self.is_continuous
            if name in inputs.names and name not in self.choices and not is_along:
                self.choices[name] = stated[name] if name in stated else self._values(name)
        self.held = {
            name: stated[name][0] if name in stated else inputs.typical(name)
            for name in inputs.names
            if name != self.x and name not in self.choices
        }
        if over_time and not self.is_over_time:
            self.held[PERIOD] = float(self.last_period())
        self.is_base = self._is_base(options)
        self._set_split(chosen, model_count, notes)
        self.along = self._axis(options)

    def _usual_x(self, chosen: Chosen) -> str:
        inputs, groups = self.inputs, self.model.groups.labels
        if self.model.spec.duration:
            return PERIOD

        def rank(name: str) -> tuple[int, int]:
            if name in groups:
                return (
                    (3, -len(set(groups[name])))
                    if is_counting(groups[name])
                    else (4, -len(set(groups[name])))
                )
            if name not in inputs.in_formula:  # such as a pool's size, which is of no interest
                return 5, 0
            if name not in inputs.in_terms:  # an offset
                return 2, 0
            if name in inputs.levels:
                return 1, not is_counting(text_column(inputs.levels[name]))
            return 0, name not in inputs.logged

        free = [name for name in [*inputs.names, *groups] if name not in chosen]
        return min(free, key=rank, default="")

    def _splitting(self, chosen: Chosen, stated: Mapping[str, Array]) -> list[str]:
        """What the user chose and, for a colour if none was, the first factor that fits."""
        names = list(filter(None, [chosen.colour, chosen.panel]))
        room = MOST_PANELS if self.model.groups.size == 1 else MOST_COLOURS
        factors = [
            name
            for name in self.inputs.names
            if name not in (self.x, *names, *stated)
            and 1 < len(self.inputs.levels.get(name, ())) <= (MOST_COLOURS if names else room)
        ]
        return names if chosen.colour else names + factors[:1]

    def _in_order(self, name: str, values: Array) -> Array:
        """So that a level has the same colour in every figure."""
        if values.dtype != object:
            return values
        return values[np.argsort(self.inputs.places(name, values.tolist()))]

    def _values(self, name: str) -> Array:
        if name in self.inputs.levels:
            return text_column(self.inputs.levels[name])
        values = self.inputs.values(name)
        if len(few := np.unique(values)) <= MOST_COLOURS:
            return few
        return self.inputs.percentiles(name, _QUANTILES)

    def _is_base(self, options: PlotOptions) -> bool:
        """Whether to draw the probability before adjustments: of one member, and not of a pool."""
        given = self.model.spec.adjustments
        columns = set(adjustments.columns(given).values()) - self.inputs.in_formula
        if not given or self.model.spec.duration or columns & {self.x, *self.choices}:
            return False
        return options.y_scale == LINK or not adjustments.POWERS.isdisjoint(given)

    def _set_split(self, chosen: Chosen, model_count: int, notes: list[Note]) -> None:
        groups = {name: each for name, each in self.model.groups.labels.items() if name != self.x}
        counts = {name: len(set(labels)) for name, labels in groups.items()}
        counts |= {name: len(each) for name, each in self.choices.items() if name != self.x}
        if model_count > 1:
            counts[MODEL] = model_count
            if chosen.colour is None and model_count <= MOST_COLOURS:
                chosen = chosen._replace(colour=MODEL)
        self.split = choose_split(counts, chosen, notes)
        panel = self.split.panel
        of_groups = set(zip(*(groups[name] for name in panel if name in groups), strict=True))
        others = math.prod(counts[name] for name in panel if name not in groups)
        check_panels(max(len(of_groups), 1) * others, panel)

    def _axis(self, options: PlotOptions) -> KeyAxis:
        if self.is_over_time:
            periods = np.array([1.0, self.last_period()])
            return KeyAxis(
                self.model.spec.duration or "", periods, options, options.y_scale == LINK
            )
        if self.is_continuous:
            return KeyAxis(
                self.x, self.inputs.values(self.x), options, self.x in self.inputs.logged
            )
        return KeyAxis(self.x, self._labels(self.cells())[self.x], options)

    def last_period(self) -> int:
        inputs = self.inputs
        if inputs.frame is not None:
            return last_period(inputs.frame)
        if PERIOD in inputs.levels:
            return int(max(map(float, inputs.levels[PERIOD])))
        return int(np.nanmax(inputs.ranges.get(PERIOD, _UNKNOWN_PERIODS)))

    def _shape(self) -> list[int]:
        return [self.model.groups.size, *map(len, self.choices.values())]

    def cells(self) -> Settings:
        """Every group, at every combination of the choices."""
        shape = self._shape()
        group, *codes = np.unravel_index(np.arange(math.prod(shape)), shape)
        return Settings(group, dict(zip(self.choices, codes, strict=True)))

    def cell_of(self, group: Ints, codes: Sequence[Ints]) -> Ints:
        """Places in `cells`; -1 where a code is."""
        cell = np.ravel_multi_index([group, *codes], self._shape(), mode="clip")
        return np.where(np.min([group, *codes], axis=0) < 0, -1, cell)

    def cell_of_rows(self) -> Ints:
        """Each fitted row's cell. A number goes to the nearest of those that are drawn."""
        frame = self.inputs.frame
        assert frame is not None
        codes = []
        for name, values in self.choices.items():
            if values.dtype == object:
                codes.append(self.inputs.codes(name, values.tolist()))
            else:
                codes.append(
                    np.searchsorted((values[1:] + values[:-1]) / 2, frame.data.numbers(name))
                )
        return self.cell_of(frame.group, codes)

    def _labels(self, at: Settings) -> dict[str, Array]:
        labels = {"": text_column(["all rows"] * len(at.group))} if not self.x else {}
        labels |= {name: each[at.group] for name, each in self.model.groups.labels.items()}
        return labels | {name: as_labels(self.choices[name])[at.codes[name]] for name in at.codes}

    def keys(self, at: Settings) -> dict[str, Array]:
        return {name: each for name, each in self._labels(at).items() if name != self.x}

    def places(self, at: Settings) -> Floats:
        """Along the axis."""
        return self.along.places(self._labels(at)[self.x]) if at.x is None else at.x

    def dataset(self, at: Settings) -> Dataset:
        """Rows to predict for."""

        def column(values: Array, codes: Ints) -> Column:
            if values.dtype != object:
                return values[codes]
            labels = from_cells(values.tolist())
            return Labels(labels.codes[codes], labels.labels)

        first = np.zeros(len(at.group), np.intp)
        columns = {
            name: column(np.array([value], object if isinstance(value, str) else float), first)
            for name, value in self.held.items()
        }
        columns |= {name: column(each, at.group) for name, each in self.model.groups.labels.items()}
        columns |= {name: column(self.choices[name], codes) for name, codes in at.codes.items()}
        if at.x is not None:
            columns[self.x] = at.x
        return typed_rows(columns, np.arange(len(at.group)), "the plot")

    def held_in_words(self) -> str:
        stated = [
            f"{name} = {value if isinstance(value, str) else f'{value:.10g}'}"
            for name, value in self.held.items()
            if not self.is_base or name in self.inputs.in_formula
        ]
        return f"Drawn at {listing(stated, 30)}." if stated else ""
