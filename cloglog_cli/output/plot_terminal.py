"""Figures as text."""

import math
from typing import Any

import numpy as np
import plotext

from cloglog_cli.core.arrays import Floats
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.figures import CurveFigure, Figure, ForestPanel

_COLOURS = ("blue+", "red+", "green+", "magenta+", "orange+", "cyan+")
_POINTS, _LINES = "●▲■◆▼○△□◇▽", "*+x#~=^%@o"


def draw(figure: Figure, style: Style) -> str:
    width = min(style.width or 80, 110)
    plotext.terminal.limit(False, False)
    if isinstance(figure, CurveFigure):
        plots = [_curves(figure, width, style)]
    else:
        plots = [_forest(panel, width, style) for panel in figure.panels]
    return "\n".join([*plots, *style._replace(width=width).wrapped(printable(figure.caption)), ""])


def _start(width: int, height: int) -> Any:
    plot = plotext.figure.clear()
    plot.theme("colorless")
    plot.plot_size(width, height)
    return plot


def _add(plot: Any, x: Floats, y: Floats, symbol: str, colour: str, joined: bool = False) -> None:
    shown = np.isfinite(x) & np.isfinite(y)
    if shown.any():
        marker = plotext.marker(symbol, plotext.pixel(colour))
        plot.draw(plot.signal(x[shown].tolist(), y[shown].tolist(), marker=marker).lines(joined))


def _finish(plot: Any, style: Style) -> str:
    return "\n".join(
        line.rstrip() for line in plot.build().string(colorless=not style.colour).splitlines()
    )


def _ticks(plot: Any, low: float, high: float, log_x: bool, control: float | None = None) -> None:
    """Round values between these two places on the axis."""
    span = 10**high - 10**low if log_x else high - low
    if not span > 0:
        return
    if log_x and high - low > 0.6:
        decades = range(math.floor(low), math.ceil(high) + 1, int((high - low) // 7) + 1)
        values = np.outer(10.0 ** np.array(decades), (1, 2, 5) if high - low < 2.5 else 1).ravel()
    else:
        step = 10.0 ** math.floor(math.log10(span / 7)) * np.array([1, 2, 5, 10])
        step = step[step >= span / 7][0]
        values = step * (math.ceil((10**low if log_x else low) / step) + np.arange(9.0)) + 0.0
    places = np.log10(values) if log_x else values
    inside = (places >= low - 1e-9) & (places <= high + 1e-9)
    ticks, labels = places[inside].tolist(), [f"{value:.10g}" for value in values[inside]]
    if control is not None:
        ticks, labels = [math.log10(control), *ticks], ["0", *labels]
    plot.ruler("x").ticks(ticks, labels)


def _curves(figure: CurveFigure, width: int, style: Style) -> str:
    plot = _start(width, 22)
    labels = list(dict.fromkeys(line.label for line in figure.lines))
    by_series = all(points.label in labels for points in figure.points)

    def placed(x: Floats) -> Floats:
        return np.log10(np.where(x == 0, figure.control_x or np.nan, x)) if figure.log_x else x

    key = {}
    for line in figure.lines:
        index = labels.index(line.label)
        colour = _COLOURS[index % len(_COLOURS)]
        symbol = "braille" if by_series and not figure.categories else _LINES[index % len(_LINES)]
        for edge in (line.low, line.high):
            every = 1 if figure.categories else 5
            _add(
                plot,
                placed(line.x)[::every],
                edge[::every],
                "-" if figure.categories else "·",
                colour,
            )
        _add(plot, placed(line.x), line.y, symbol, colour, joined=not figure.categories)
        key[line.label] = symbol
    for index, points in enumerate(figure.points):
        key[points.label] = _POINTS[index % len(_POINTS)]
        _add(
            plot,
            placed(points.x),
            points.y,
            key[points.label],
            _COLOURS[index % len(_COLOURS)] if by_series else "default",
        )
    for asymptote in figure.asymptotes:
        plot.line(asymptote.height)
    everywhere = placed(np.concatenate([line.x for line in figure.lines]))
    if figure.categories:
        plot.ruler("x").lim(-0.5, len(figure.categories) - 0.5).ticks(
            list(range(len(figure.categories))), list(map(printable, figure.categories))
        )
    else:
        _ticks(plot, everywhere.min(), everywhere.max(), figure.log_x, figure.control_x)
    if figure.is_probability and max(np.nanmax(line.y, initial=0) for line in figure.lines) > 0.5:
        plot.ruler("y").lim(0, 1)
    plot.label(printable(figure.x_label), "x")
    entries = [f"{symbol} {printable(label)}" for label, symbol in key.items() if label]
    legend = ("   " if len("   ".join(entries)) <= width else "\n").join(entries)
    return "\n".join(filter(None, [printable(figure.y_label), _finish(plot, style), legend]))


def _forest(panel: ForestPanel, width: int, style: Style) -> str:
    count = len(panel.labels)
    plot = _start(width, count + 4)
    place = np.log10 if panel.log_x else np.asarray
    left, right = place(panel.extent()).tolist()
    if panel.no_effect is not None:
        _add(
            plot, np.full(count, place(panel.no_effect)), np.arange(count, 0.0, -1), "┊", "default"
        )
    for row, (estimate, low, high) in enumerate(
        place(np.array([panel.estimate, panel.low, panel.high])).T
    ):
        height, ends = np.full(2, float(count - row)), np.clip([low, high], left, right)
        _add(plot, ends, height, "─", _COLOURS[0], joined=True)
        for at, (end, arrow) in enumerate(((low, "<"), (high, ">"))):
            _add(
                plot,
                ends[at : at + np.isinf(end)],
                height[: int(np.isinf(end))],
                arrow,
                _COLOURS[0],
            )
        _add(plot, np.array([estimate]), height[:1], "■", _COLOURS[0])
    plot.ruler("x").lim(left, right)
    _ticks(plot, left, right, panel.log_x)
    plot.ruler("y").lim(*((1, count) if count > 1 else (0, 2))).ticks(
        list(range(count, 0, -1)), [printable(label)[: width // 2] for label in panel.labels]
    )
    plot.label(panel.x_label, "x")
    return _finish(plot, style)
