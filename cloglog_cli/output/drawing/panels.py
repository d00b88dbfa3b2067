"""A figure of one or many panels, on its page."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from cloglog_cli.output.drawing.axes import set_x, set_y
from cloglog_cli.output.drawing.layers import Painter
from cloglog_cli.output.drawing.page import LARGE, LINE, MM, SMALL, USUAL, Page
from cloglog_cli.output.drawing.palette import Pen, pens
from cloglog_cli.output.drawing.ticks import are_whole
from cloglog_cli.report.figures.extents import panel_extents
from cloglog_cli.report.figures.parts import PanelFigure, Shape

_FULL_WIDTH = 170 * MM  # of a journal's page
_SINGLE_WIDTH = 130 * MM
_NARROWEST_PANEL = 33 * MM
_Y_AXIS_ROOM = 34  # points, for an axis's ticks and label
_X_AXIS_ROOM = 28
_CATEGORY_ROOM = USUAL * LINE + 1
_LABELLED_CATEGORIES = 60  # up to this many, the page widens so that each has its label
_FULL_SIZE_MARKS = 200  # points of a panel's width
_DOTS = (Shape.POINTS, Shape.INTERVALS)


def _columns(figure: PanelFigure) -> int:
    count = len(figure.panels)
    most_categories = max(len(panel.x.categories) for panel in figure.panels)
    if figure.columns or count <= 3:
        return figure.columns or (count if most_categories <= 12 else 1)
    usual = 2 if count == 4 else 3 if count <= 9 else 4 if count <= 20 else 5
    return min(
        max(usual, math.ceil(math.sqrt(count / 1.6))),
        max(48 // max(most_categories, 1), 1 + count // 10),
    )


def _usual_width(figure: PanelFigure, columns: int) -> float:
    categories = min(max(len(panel.x.categories) for panel in figure.panels), _LABELLED_CATEGORIES)
    least = _SINGLE_WIDTH if len(figure.panels) == 1 and not figure.series() else _FULL_WIDTH
    labelled = columns * categories * _CATEGORY_ROOM + 3 * _Y_AXIS_ROOM
    return max(least, columns * _NARROWEST_PANEL, labelled if columns == 1 else 0)


def _handles(figure: PanelFigure, by_series: dict[str, Pen]) -> dict[str, Artist]:
    handles: dict[str, Artist] = {}
    for name in figure.series():
        shapes = {
            each.shape for panel in figure.panels for each in panel.layers if each.series == name
        }
        pen = by_series[name]
        handles[name] = Line2D(
            [],
            [],
            color=pen.colour,
            linewidth=1.4,
            linestyle=pen.dashes if shapes - {*_DOTS} else "",
            marker=pen.marker if shapes & {*_DOTS} else "",
            markersize=4.5,
        )
    return handles


def draw_panels(figure: PanelFigure) -> Canvas:
    panels = figure.panels
    layers = [layer for panel in panels for layer in panel.layers]
    columns = _columns(figure)
    rows = math.ceil(len(panels) / columns)
    page = Page(figure.size[0] * MM if figure.size else _usual_width(figure, columns))
    page.add_title(figure.title)
    page.add_caption(figure.caption)
    across = min(page.width, _FULL_WIDTH) / columns if columns == 1 else page.width / columns
    body = rows * (
        min(0.68 * across, 100 * MM / rows**0.5)
        if columns == 1
        else max(0.8 * across + 8, 55 * MM / rows)
    ) + _X_AXIS_ROOM * (columns > 1)
    if figure.size:
        body = figure.size[1] * MM - page.margins_height()
    is_told_apart = any(each.series and each.shape in (*_DOTS, Shape.STEPS) for each in layers)
    by_series = pens(figure.series(), with_dashes=not is_told_apart)
    page.add_legend(figure.legend_title, _handles(figure, by_series), body * (columns == 1))

    one_x_label = columns > 1 and len({panel.x.label for panel in panels}) == 1
    one_y_label = rows > 1 and len({panel.y.label for panel in panels}) == 1
    page.add_x_label(panels[0].x.label * one_x_label)
    page.add_y_label(panels[0].y.label * one_y_label, body)
    if figure.size:
        body = figure.size[1] * MM - page.margins_height()
    y_axes = 1 if figure.shares_y else columns
    width = max((page.free_width() - _Y_AXIS_ROOM * y_axes) / columns - 6, 20)
    height = max((body - _X_AXIS_ROOM) / rows - USUAL * 2 * (rows > 1), 20)

    sizes = np.concatenate([[0], *(each.sizes for each in layers if each.sizes is not None)])
    largest = sizes.max() * (1.6 if len(set(sizes.tolist())) == 2 else 1)  # equal ones are modest
    title_size = USUAL if columns < 5 else SMALL
    grid = page.canvas.add_gridspec(rows, columns)
    turned = 0.0
    for at, (panel, extents) in enumerate(zip(panels, panel_extents(figure), strict=True)):
        axes: Any = page.canvas.add_subplot(grid[divmod(at, columns)])
        is_whole = are_whole(each.x for each in (layers if figure.shares_x else panel.layers))
        set_x(page, axes, panel.x, extents[0], width, is_whole)
        set_y(axes, panel.y, extents[1], height)
        Painter(
            axes, panel, extents, by_series, largest, min(width / _FULL_SIZE_MARKS + 0.15, 1)
        ).paint()
        axes.set_title(page.wrapped(panel.title, width, title_size), fontsize=title_size, pad=3)
        has_x_ticks = at + columns >= len(panels) or not figure.shares_x
        has_y_ticks = at % columns == 0 or not figure.shares_y
        axes.tick_params(labelbottom=has_x_ticks, labelleft=has_y_ticks)
        if has_x_ticks and not one_x_label:
            axes.set_xlabel(page.wrapped(panel.x.label, width, LARGE))
        if has_y_ticks and not one_y_label:
            axes.set_ylabel(page.wrapped(panel.y.label, height + _X_AXIS_ROOM / 2, LARGE))
        labels = [each.get_text() for each in axes.get_xticklabels() if each.get_rotation()]
        turned = max([turned, *map(page.text_width, labels)])
    titles = sum(
        max(axes.get_title().count("\n") for axes in page.canvas.axes[at : at + columns])
        for at in range(0, len(panels), columns)
    )
    usual_height = body + page.margins_height() + turned + titles * title_size * LINE
    return page.fit_axes(figure.size[1] * MM if figure.size else usual_height)
