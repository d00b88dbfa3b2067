"""A forest plot on its page."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from cloglog_cli.output.drawing.axes import set_x
from cloglog_cli.output.drawing.page import LARGE, LINE, MM, SMALL, USUAL, Page
from cloglog_cli.output.drawing.palette import FAINT, INK, Pen, pens
from cloglog_cli.report.figures.extents import Extent, forest_extent
from cloglog_cli.report.figures.parts import ForestFigure, ForestPanel

_WIDTH = 170 * MM
_LABEL_SHARE = 0.36  # of the page's width, at most
_NARROWEST_AXES = 22 * MM  # the figures are written out only if this much is left
_FEW_ROWS = 8
_TICKS_ROOM = 20  # points
_PAD = 6
_INDENT = "    "
_REFERENCE = "Reference"


def _write(axes: Axes, text: str, y: float, colour: str, size: float) -> None:
    axes.annotate(
        text,
        (1, y),
        (_PAD, 0),
        ("axes fraction", "data"),
        "offset points",
        va="center",
        fontsize=size,
        color=colour,
    )


def _intervals(
    axes: Axes, panel: ForestPanel, extent: Extent, by_series: Mapping[str, Pen], text_size: float
) -> None:
    """A `text_size` of zero leaves the figures unwritten."""
    count = len(panel.series)
    for at, series in enumerate(panel.series):
        pen = by_series[series.name]
        y = np.arange(len(series.estimate)) + (at - (count - 1) / 2) * 0.8 / count
        axes.hlines(
            y, extent.clipped(series.low), extent.clipped(series.high), pen.colour, linewidth=1.2
        )
        is_shown = extent.clipped(series.estimate) == series.estimate
        marker = pen.marker if count > 1 else "s"
        axes.plot(
            np.where(is_shown, series.estimate, np.nan), y, marker, color=pen.colour, markersize=4
        )
        lowest, highest = (
            np.fmin(series.low, series.estimate),
            np.fmax(series.high, series.estimate),
        )
        for edge, is_beyond, arrow in (
            (extent.low, lowest < extent.low, "<"),
            (extent.high, highest > extent.high, ">"),
        ):
            x = np.full(is_beyond.sum(), edge)
            if x.size:
                axes.plot(x, y[is_beyond], arrow, color=pen.colour, markersize=4, clip_on=False)
        for height, text in zip(y.tolist(), series.texts, strict=True):
            if text and text_size:
                _write(axes, text, height, pen.colour if count > 1 else "black", text_size)
    if panel.no_effect is not None:
        axes.axvline(panel.no_effect, color=FAINT, linewidth=0.8, linestyle=":", zorder=1)
    for row in panel.reference_rows:
        if panel.no_effect is not None:
            axes.plot(panel.no_effect, row, "o", color=INK, markerfacecolor="white", markersize=4)
        if text_size:
            _write(axes, _REFERENCE, row, "black", text_size)


def _label_rows(axes: Axes, figure: ForestFigure, labels: Sequence[str], width: float) -> None:
    axes.set_yticks(range(len(labels)), labels, ha="left")
    axes.tick_params(axis="y", length=0, pad=width + _PAD)
    for label, row in zip(axes.get_yticklabels(), figure.rows, strict=True):
        label.set_fontweight("bold" if row.is_heading else "normal")


def _row_labels(page: Page, figure: ForestFigure) -> tuple[list[str], float]:
    """Wrapped and indented, with the width of the widest."""
    labels = []
    width = 0.0
    for row in figure.rows:
        lines = page.wrapped(row.text, _LABEL_SHARE * page.width, bold=row.is_heading).split("\n")
        labels.append("\n".join(_INDENT * row.is_indented + line for line in lines))
        width = max(width, page.text_width(labels[-1], bold=row.is_heading))
    return labels, width


def _with_legend(page: Page, figure: ForestFigure) -> dict[str, Pen]:
    by_series = pens(figure.series())
    handles = {
        name: Line2D([], [], color=pen.colour, marker=pen.marker, markersize=4, linewidth=1.2)
        for name, pen in by_series.items()
        if name
    }
    page.add_legend(figure.legend_title, handles)
    return by_series


def _depth(texts: Sequence[str], size: float) -> float:
    """The height of the tallest."""
    return max((text.count("\n") + 1 for text in texts if text), default=0) * size * LINE


def draw_forest(figure: ForestFigure) -> Canvas:
    panels, count = figure.panels, len(figure.rows)
    rows = math.ceil(len(panels) / (2 if count <= _FEW_ROWS and len(panels) != 3 else 4))
    columns = math.ceil(len(panels) / rows)
    page = Page(figure.size[0] * MM if figure.size else _WIDTH)
    page.add_title(figure.title)
    page.add_caption(figure.caption)
    by_series = _with_legend(page, figure)
    labels, label_width = _row_labels(page, figure)
    series = max(len(panel.series) for panel in panels)
    text_size = USUAL if series == columns == 1 else SMALL
    least_row = max(series * text_size * LINE, _depth(labels, USUAL))
    height = max(count * (least_row + 4), 22)
    page.add_y_label(figure.rows_title, rows * (height + _TICKS_ROOM))

    left = label_width + 2 * _PAD
    across = (page.free_width() - left) / columns
    titles = [page.wrapped(panel.title, across - 2 * _PAD) for panel in panels]
    x_labels = [page.wrapped(panel.x.label, across - 2 * _PAD, LARGE) for panel in panels]
    above = _depth(titles, USUAL) + _PAD
    below = _depth(x_labels, LARGE) + _TICKS_ROOM
    page_height = page.margins_height() + rows * (above + height + below)
    if figure.size:
        page_height = figure.size[1] * MM
        height = (page_height - page.margins_height()) / rows - above - below
        if height < count * _depth(labels, USUAL) / LINE or across < 4 * _PAD:
            raise page.too_small(page_height)
    texts = [text for panel in panels for each in panel.series for text in each.texts]
    width = across - page.text_width("\n".join([_REFERENCE, *texts]), text_size) - 3 * _PAD
    if width < _NARROWEST_AXES or height < count * series * text_size:
        width = across - 3 * _PAD
        text_size = 0

    boxes = []
    for at, panel in enumerate(panels):
        row, column = divmod(at, columns)
        boxes.append(
            (left + column * across, above + row * (above + height + below), width, height)
        )
        axes = page.canvas.add_axes((0, 0, 1, 1))
        extent = forest_extent(panel)
        set_x(page, axes, panel.x, extent, width)
        _intervals(axes, panel, extent, by_series, text_size)
        axes.set_ylim(count - 0.4, -0.6)
        # A label that is wider than its axis runs on below the figures.
        is_wide = page.text_width(x_labels[at], LARGE) > width
        axes.set_xlabel(x_labels[at], loc="left" if is_wide else "center")
        axes.set_title(titles[at], fontsize=USUAL, pad=3)
        axes.spines["left"].set_visible(False)
        axes.set_yticks([])
        if column == 0:
            _label_rows(axes, figure, labels, label_width)
        for shaded in range(1, count, 2) if count > _FEW_ROWS or series > 1 else ():
            axes.axhspan(shaded - 0.5, shaded + 0.5, color="0.96", linewidth=0, zorder=0)
    return page.place_axes(page_height, boxes)
