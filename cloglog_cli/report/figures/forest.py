"""Forest plots: labelled intervals, one below another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.errors import InputError
from cloglog_cli.report.figures.extents import forest_extent
from cloglog_cli.report.figures.finishing import finished, sentences
from cloglog_cli.report.figures.options import PERCENT, PlotOptions
from cloglog_cli.report.figures.parts import (
    Axis,
    ForestFigure,
    ForestPanel,
    ForestSeries,
    RowLabel,
)
from cloglog_cli.report.figures.quantities import Quantity
from cloglog_cli.report.number_formats import with_limits

MOST_FOREST_ROWS = 100
_DIGITS = 3

Figures = tuple[float, float, float]  # an estimate, and its lower and upper limits


class ForestRow(NamedTuple):
    label: str
    figures: Figures | None = None
    crude: Figures | None = None
    heading: str = ""  # rows that follow each other under one heading, such as a factor's levels
    is_reference: bool = False


def check_rows(count: int) -> None:
    if not 0 < count <= MOST_FOREST_ROWS:
        raise InputError(
            f"A forest plot takes 1 to {MOST_FOREST_ROWS} rows, and this would have {count:,}. "
            "Pick fewer with --at or --where, or put a column along the axis with --x."
        )


def _in_figures(figures: Sequence[float], digits: int) -> str:
    estimate, low, high = figures
    value, *ends = (text.replace("Inf", "∞") for text in with_limits(estimate, low, high, digits))
    value = value or "undetermined"
    text = f"{value} ({' to '.join(ends)})" if all(ends) else value
    return text.replace("-", "\N{MINUS SIGN}")


def forest_panel(
    series: Sequence[tuple[str, Sequence[Figures | None]]],
    quantity: Quantity,
    options: PlotOptions,
    digits: int = _DIGITS,
) -> ForestPanel:
    """From each series' name and its figures for every row."""
    quantity._replace(link=None).check(options.y_scale)
    factor = 100 if options.y_scale == PERCENT else 1
    drawn = []
    for name, rows in series:
        figures: Floats = factor * np.array([each or (np.nan,) * 3 for each in rows], float)
        texts = [
            "" if given is None else _in_figures(scaled, digits)
            for given, scaled in zip(rows, figures.tolist(), strict=True)
        ]
        estimate, low, high = figures.T
        drawn.append(ForestSeries(name, estimate, low, high, texts))
    is_log = quantity.is_log if options.x_scale is None else options.x_scale == "log"
    if is_log and (quantity.no_effect == 0 or any((each.estimate < 0).any() for each in drawn)):
        raise InputError(f"--x-scale log needs values above zero. This plot has: {quantity.label}.")
    label = quantity.percent_label() if options.y_scale == PERCENT else quantity.label
    return ForestPanel(Axis(label, is_log), drawn, quantity.no_effect)


def forest_caption(panels: Sequence[ForestPanel], level: float) -> str:
    def runs_off(panel: ForestPanel) -> bool:
        left, right, _ = forest_extent(panel)
        return any((each.low < left).any() or (each.high > right).any() for each in panel.series)

    has_limits = any(not np.isnan(each.low).all() for panel in panels for each in panel.series)
    return sentences(
        has_limits and f"Estimates with {100 * level:g}% limits.",
        any(map(runs_off, panels)) and "An arrow marks a limit beyond the axis.",
    )


def forest_figure(
    rows: Sequence[ForestRow],
    quantity: Quantity,
    options: PlotOptions,
    *,
    level: float,
    title: str = "",
    caption: str = "",
    digits: int = _DIGITS,
) -> ForestFigure:
    """If any row has crude figures, they are a second series."""
    check_rows(len(rows))
    labels = []
    lines = []
    for before, row in zip([None, *rows], rows, strict=False):
        if row.heading and (before is None or before.heading != row.heading):
            labels.append(RowLabel(row.heading, is_heading=True))
            lines.append(ForestRow(""))
        labels.append(RowLabel(row.label, is_indented=bool(row.heading)))
        lines.append(ForestRow("", is_reference=True) if row.is_reference else row)
    series = [("", [line.figures for line in lines])]
    if any(line.crude for line in lines):
        series = [("Adjusted", series[0][1]), ("Crude", [line.crude for line in lines])]
    panel = forest_panel(series, quantity, options, digits)._replace(
        reference_rows=[at for at, line in enumerate(lines) if line.is_reference]
    )
    caption = sentences(forest_caption([panel], level), caption)
    return finished(ForestFigure(labels, [panel], title, caption), options)
