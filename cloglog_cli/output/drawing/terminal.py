"""Figures as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotext

from cloglog_cli.core.arrays import Floats
from cloglog_cli.output.drawing.ticks import are_whole, ticks
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.figures.extents import Extent, forest_extent, panel_extents
from cloglog_cli.report.figures.parts import (
    Axis,
    Figure,
    ForestFigure,
    ForestPanel,
    Layer,
    Panel,
    PanelFigure,
    Shape,
)

_COLOURS = ("blue+", "red+", "green+", "magenta+", "orange+", "cyan+")
_POINTS = "●▲■★▼○△□☆▽"
_LINES = "*+x#~=^%@o"
_WIDEST = 110
_BAND_DOTS = 40


class _Plot:
    """plotext's one figure, with marks placed on our axes and kept inside them."""

    def __init__(self, width: int, height: int, axes: Sequence[Axis], extents: Sequence[Extent]):
        self._plot: Any = plotext.figure.clear()
        self._plot.theme("colorless")
        self._plot.plot_size(width, height)
        self._axes = axes
        self._extents = extents

    def _scaled(self, values: Sequence[float] | Floats, side: int) -> Floats:
        extent = self._extents[side]
        inside = extent.clipped(extent.placed(np.asarray(values, float)))
        return np.log10(inside) if self._axes[side].is_log else inside

    def add(
        self, x: Any, y: Any, symbol: str, colour: str = "default", joined: bool = False
    ) -> None:
        x, y = np.broadcast_arrays(self._scaled(x, 0), self._scaled(y, 1))
        shown = np.flatnonzero(~np.isnan(x + y))
        marker = plotext.marker(symbol, plotext.pixel(colour))
        for run in np.split(shown, np.flatnonzero(np.diff(shown) > 1) + 1) if joined else [shown]:
            if run.size:
                signal = self._plot.signal(x[run].tolist(), y[run].tolist(), marker=marker)
                self._plot.draw(signal.lines(joined))

    def text(self, x_ticks: dict[float, str], y_ticks: dict[float, str], style: Style) -> str:
        for side, (name, found) in enumerate(zip("xy", (x_ticks, y_ticks), strict=True)):
            found = {place: text for place, text in found.items() if text.strip()}
            ruler = self._plot.ruler(name).lim(
                *self._scaled(self._extents[side][:2], side).tolist()
            )
            ruler.ticks(
                self._scaled(list(found), side).tolist(), list(map(printable, found.values()))
            )
        self._plot.label(printable(self._axes[0].label), "x")
        drawn = self._plot.build().string(colorless=not style.colour)
        return "\n".join(line.rstrip() for line in drawn.splitlines())


def _layer(plot: _Plot, layer: Layer, symbol: str, colour: str) -> None:
    x, y = layer.x, layer.y
    ends = [end for end in (layer.low, layer.high) if end is not None]
    if layer.shape is Shape.MARKS:
        for height, *limits in zip(y, *ends, strict=True):
            plot.add(limits, [height] * len(limits), "─", colour, joined=True)
        plot.add(x, y, "◆", colour)
    elif layer.shape is Shape.CURVE:
        every = max(len(x) // _BAND_DOTS, 1)
        for end in ends:
            plot.add(x[::every], end[::every], "·", colour)
        plot.add(x, y, symbol, colour, joined=True)
    elif layer.shape is Shape.INTERVALS:
        for place, *limits in zip(x, *ends, strict=True):
            plot.add([place] * len(limits), limits, "│", colour, joined=True)
        plot.add(x, y, symbol, colour)
    else:
        plot.add(x, y, "·" if layer.shape is Shape.EXTRAPOLATION else symbol, colour)


def _panel(
    figure: PanelFigure, panel: Panel, extents: tuple[Extent, Extent], style: Style
) -> list[str]:
    width = style.width or 80
    height = 22 if len(figure.panels) == 1 else 16
    plot = _Plot(width, height, (panel.x, panel.y), extents)
    series = figure.series()
    lines = (Shape.CURVE, Shape.INTERVALS)
    with_points = {
        each.series for each in panel.layers if each.shape in (Shape.POINTS, Shape.STEPS)
    }
    key = {}
    for reference in panel.references:
        across, up = (list(extent[:2]) for extent in extents)
        if reference.x is not None or reference.y is not None:
            across = across if reference.x is None else [reference.x] * 2
            up = up if reference.y is None else [reference.y] * 2
        else:
            across = up = [max(across[0], up[0]), min(across[1], up[1])]
        plot.add(across, up, "┄" if reference.x is None else "┊", joined=True)
    for layer in panel.layers:
        at = series.index(layer.series) if layer.series else 0
        symbol = (_LINES if layer.shape in lines else _POINTS)[at % len(_POINTS)]
        if layer.shape is Shape.CURVE and (layer.series in with_points or not series):
            symbol = "braille"
        elif layer.series and layer.shape in (*lines, Shape.POINTS, Shape.STEPS):
            key[layer.series] = symbol
        if panel.x.categories and layer.series:
            layer = layer._replace(x=layer.x + (at - (len(series) - 1) / 2) * 0.6 / len(series))
        is_coloured = layer.series or layer.shape in lines
        _layer(plot, layer, symbol, _COLOURS[at % len(_COLOURS)] if is_coloured else "default")
    is_whole = are_whole(each.x for each in panel.layers)
    drawn = plot.text(
        ticks(panel.x, extents[0], width // 10, is_whole),
        ticks(panel.y, extents[1], height // 3),
        style,
    )
    named = f"{figure.legend_title} = " if figure.legend_title else ""
    entries = [printable(f"{symbol} {named}{name}") for name, symbol in key.items()]
    legend = ["   ".join(entries)] if style.fits(len("   ".join(entries))) else entries
    heading = ": ".join(filter(None, [panel.title, panel.y.label]))
    return [*style.wrapped(printable(heading)), drawn, *filter(None, legend)]


def _forest(figure: ForestFigure, panel: ForestPanel, style: Style) -> list[str]:
    """A line for each series of each row."""
    width = style.width or 80
    lines = [
        (at, each)
        for at in range(len(figure.rows))
        for each in [each for each in panel.series if each.texts[at]] or [panel.series[0]]
    ]
    count, extent = len(lines), forest_extent(panel)
    heights = Extent(*((1, count) if count > 1 else (0, 2)))
    plot = _Plot(width, count + 4, (panel.x, Axis()), (extent, heights))
    if panel.no_effect is not None:
        plot.add([panel.no_effect], np.arange(count) + 1, "┊")
    labels = {}
    for line, (at, each) in enumerate(lines):
        height, row = float(count - line), figure.rows[at]
        name = f" ({each.name})" if each.name and each.texts[at] else ""
        labels[height] = (
            printable("  " * row.is_indented + row.text)[: width // 2] + name[: width // 5]
        )
        low, high = each.low[at], each.high[at]
        plot.add([low, high], [height], "─", _COLOURS[0], joined=True)
        plot.add([each.estimate[at]], [height], "■", _COLOURS[0])
        for end, is_beyond, arrow in (
            (low, low < extent.low, "<"),
            (high, high > extent.high, ">"),
        ):
            if is_beyond:
                plot.add([end], [height], arrow, _COLOURS[0])
        if at in panel.reference_rows and panel.no_effect is not None:
            plot.add([panel.no_effect], [height], "○")
    room = width - max(map(len, labels.values()))
    drawn = plot.text(ticks(panel.x, extent, room // 10), labels, style)
    return [*filter(None, style.wrapped(printable(panel.title))), drawn]


def draw(figure: Figure, style: Style) -> str:
    style = style._replace(width=min(style.width or 80, _WIDEST))
    plotext.terminal.limit(False, False)
    if isinstance(figure, PanelFigure):
        extents = panel_extents(figure)
        parts = [_panel(figure, *each, style) for each in zip(figure.panels, extents, strict=True)]
    else:
        parts = [_forest(figure, panel, style) for panel in figure.panels]
    title, caption = (style.wrapped(printable(text)) for text in (figure.title, figure.caption))
    body = "\n\n".join("\n".join(lines) for lines in parts)
    return "\n".join(filter(None, [*title, body, *caption])) + "\n"
