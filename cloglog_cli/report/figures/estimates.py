"""Estimates with their limits, along a column of numbers or of labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import counted
from cloglog_cli.core.notes import Note
from cloglog_cli.report.figures.finishing import (
    can_share_x,
    finished,
    limits_in_words,
    sentences,
    without_crowded_bands,
)
from cloglog_cli.report.figures.keys import KeyAxis, as_labels, is_counting
from cloglog_cli.report.figures.options import PlotOptions
from cloglog_cli.report.figures.parts import Axis, Layer, PanelFigure, Reference, Shape
from cloglog_cli.report.figures.quantities import Quantity, on_scale
from cloglog_cli.report.figures.splitting import (
    Chosen,
    Keyed,
    Split,
    arranged,
    choose_split,
    chosen_columns,
    series_of,
)

FEWEST_JOINED = 5  # straight lines between fewer values would misdraw a curve


class Estimates(NamedTuple):
    """Each array is (rows,). A key holds floats, or labels as objects."""

    keys: Mapping[str, Array]
    estimate: Floats
    low: Floats
    high: Floats

    def count(self, name: str) -> int:
        values = self.keys[name]
        return len(set(values.tolist()) if values.dtype == object else np.unique(values))

    def varying(self) -> list[str]:
        return [name for name in self.keys if self.count(name) > 1]

    def constants_in_words(self, shown: Sequence[str | None] = ()) -> str:
        names = [name for name in self.keys if self.count(name) == 1 and name not in shown]
        stated = [f"{name} = {as_labels(self.keys[name][:1])[0]}" for name in names]
        return f"At {', '.join(stated)}." if stated else ""


def usual_x(estimates: Estimates, chosen: Chosen) -> str | None:
    """Numbers before labels, and then the column with the most values."""

    def rank(name: str) -> tuple[bool, int]:
        values, count = estimates.keys[name], estimates.count(name)
        is_number = values.dtype != object or is_counting(as_labels(values))
        return is_number and count > 2, count

    free = [name for name in estimates.keys if name not in (chosen.colour, chosen.panel)]
    return chosen.x or max(free, key=rank, default=None)


class Laid(NamedTuple):
    """Estimates along their axis, and how they are to be shared out."""

    table: Keyed
    split: Split
    x: Axis


def laid_out(
    estimates: Estimates,
    chosen: Chosen,
    options: PlotOptions,
    notes: list[Note],
    *,
    shape: Shape,
    is_logged: bool = False,
) -> Laid:
    """Every key that varies, apart from x, sets a colour or a panel."""
    values = (
        estimates.keys[chosen.x]
        if chosen.x
        else text_column(["all rows"] * len(estimates.estimate))
    )
    along = KeyAxis(chosen.x or "", values, options, is_logged)
    shown = {*estimates.varying(), *chosen}
    names = [name for name in estimates.keys if name in shown]
    keys = {name: as_labels(estimates.keys[name]) for name in names if name != chosen.x}
    split = choose_split({name: estimates.count(name) for name in keys}, chosen, notes)
    layer = Layer(shape, along.places(values), estimates.estimate, estimates.low, estimates.high)
    if shape is Shape.CURVE:
        order = np.argsort(layer.x, kind="stable")
        keys = {name: each[order] for name, each in keys.items()}
        layer = layer.take(order)
    return Laid(Keyed(keys, layer), split, along.axis)


def figure_of(
    tables: Sequence[Keyed],
    split: Split,
    x: Axis,
    quantity: Quantity,
    options: PlotOptions,
    notes: list[Note],
    level: float,
    references: Sequence[Reference] = (),
) -> PanelFigure:
    """Its caption says only what the limits are, and it is not yet `finished`."""
    panels = arranged(tables, split, x, quantity.axis(), [*quantity.references(), *references])
    if tables[0].layer.low is not None:
        panels = without_crowded_bands(panels, split.colour, notes)
    panels = [on_scale(panel, quantity, options.y_scale) for panel in panels]
    return PanelFigure(
        panels,
        caption=limits_in_words(panels, level, quantity.off_scale_in_words(options.y_scale)),
        legend_title=split.colour or "",
        series_order=series_of(tables, split),
        shares_x=can_share_x(panels),
        shares_y=True,
    )


def gaps_in_words(estimates: Estimates) -> str:
    empty = np.isnan([estimates.estimate, estimates.low, estimates.high]).all(axis=0)
    return f"No estimate for {counted(int(empty.sum()), 'row')}." if empty.any() else ""


def estimates_figure(
    estimates: Estimates,
    quantity: Quantity,
    options: PlotOptions,
    notes: list[Note],
    *,
    level: float,
    title: str = "",
    caption: str = "",
) -> PanelFigure:
    """A point and a bar for each row, such as the infection rate of each week at each site."""
    chosen = chosen_columns(options, estimates.keys, "the table")
    chosen = chosen._replace(x=usual_x(estimates, chosen))
    table, split, x = laid_out(estimates, chosen, options, notes, shape=Shape.INTERVALS)
    figure = figure_of([table], split, x, quantity, options, notes, level)
    words = estimates.constants_in_words(chosen), gaps_in_words(estimates), caption
    return finished(
        figure._replace(title=title, caption=sentences(figure.caption, *words)), options
    )
