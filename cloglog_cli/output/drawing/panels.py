"""A figure of one or many panels, on its page."""

import math
from collections.abc import Sequence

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
from cloglog_cli.report.figures.parts import Layer, PanelFigure, Shape

# Lengths are in points.
_FULL_WIDTH = 170 * MM  # of a journal's page
_SINGLE_WIDTH = 130 * MM
_NARROWEST_PANEL = 33 * MM
_TALLEST_PANEL = 100 * MM
_SHORTEST_BODY = 55 * MM
_SINGLE_ASPECT = 0.68  # height over width
_GRID_ASPECT = 0.8
_Y_AXIS_ROOM = 34  # for an axis's ticks and label
_X_AXIS_ROOM = 28
_TITLE_ROOM = 2 * USUAL
_GUTTER = 6
_LEAST_LENGTH = 20  # of an axis, for choosing its ticks
_CATEGORY_ROOM = USUAL * LINE + 1
_LABELLED_CATEGORIES = 60  # up to this many, the page widens so that each has its label
_CATEGORIES_ACROSS = 40  # on one page, in panels side by side
_COLUMNS = {3: 3, 4: 2, 9: 3, 20: 4, 40: 5, 60: 6}  # for up to so many panels
_MOST_COLUMNS = 8
_FULL_SIZE_MARKS = 230  # in a narrower panel, marks shrink
_SMALLEST_SCALE = 0.45
_EQUAL_POINTS = 1.6  # points that are all one size are this much smaller than the largest can be
_DOTS = {Shape.POINTS, Shape.INTERVALS}


def _grid(figure: PanelFigure) -> tuple[int, int]:
    """Rows and columns."""
    count = len(figure.panels)
    categories = max(len(panel.x.categories) for panel in figure.panels)
    columns = next((each for most, each in _COLUMNS.items() if count <= most), _MOST_COLUMNS)
    if categories:
        columns = min(columns, max(_CATEGORIES_ACROSS // categories, 1 + count // 10))
    columns = min(figure.columns or columns, count)
    return math.ceil(count / columns), columns


def _usual_width(figure: PanelFigure, columns: int) -> float:
    if columns > 1:
        return max(_FULL_WIDTH, columns * _NARROWEST_PANEL)
    categories = min(max(len(panel.x.categories) for panel in figure.panels), _LABELLED_CATEGORIES)
    least = _SINGLE_WIDTH if len(figure.panels) == 1 and not figure.series() else _FULL_WIDTH
    return max(least, categories * _CATEGORY_ROOM + 3 * _Y_AXIS_ROOM)


def _body_height(figure: PanelFigure, page: Page, rows: int, columns: int) -> float:
    """The room for the panels, with their ticks and titles."""
    if figure.size:
        return figure.size[1] * MM - page.margins_height()
    if columns == 1:
        return rows * min(_SINGLE_ASPECT * page.width, _TALLEST_PANEL / math.sqrt(rows))
    panel = _GRID_ASPECT * page.width / columns + _TITLE_ROOM / 2
    return max(rows * panel, _SHORTEST_BODY) + _X_AXIS_ROOM


def _room_for_long_labels(page: Page, columns: int) -> float:
    """What turned ticks and titles of several lines add to the height."""
    every_axes = page.canvas.axes
    room = 0.0
    for start in range(0, len(every_axes), columns):
        row = every_axes[start : start + columns]
        ticks = (tick for axes in row for tick in axes.get_xticklabels() if tick.get_rotation())
        room += max((page.text_width(tick.get_text()) for tick in ticks), default=0)
        room += max(axes.get_title().count("\n") for axes in row) * USUAL * LINE
    return room


def _largest_size(layers: Sequence[Layer]) -> float:
    sizes = np.concatenate(
        [np.zeros(0), *(each.sizes for each in layers if each.sizes is not None)]
    )
    if not sizes.size:
        return 1.0
    return float(sizes.max() * (1 if np.ptp(sizes) else _EQUAL_POINTS))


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
            linestyle=pen.dashes if shapes - _DOTS else "",
            marker=pen.marker if shapes & _DOTS else "",
            markersize=4.5,
        )
    return handles


def draw_panels(figure: PanelFigure) -> Canvas:
    panels = figure.panels
    layers = [layer for panel in panels for layer in panel.layers]
    rows, columns = _grid(figure)
    page = Page(figure.size[0] * MM if figure.size else _usual_width(figure, columns))
    page.add_title(figure.title)
    page.add_caption(figure.caption)
    has_markers = any(each.series and each.shape in {*_DOTS, Shape.STEPS} for each in layers)
    by_series = pens(figure.series(), with_dashes=not has_markers)
    side_height = _body_height(figure, page, rows, columns) if columns == 1 else 0
    page.add_legend(figure.legend_title, _handles(figure, by_series), side_height)
    one_x_label = columns > 1 and len({panel.x.label for panel in panels}) == 1
    one_y_label = rows > 1 and len({panel.y.label for panel in panels}) == 1
    if one_x_label:
        page.add_x_label(panels[0].x.label)
    body = _body_height(figure, page, rows, columns)
    if one_y_label:
        page.add_y_label(panels[0].y.label, body)

    # The size of one panel, near enough to choose its ticks and to wrap its text.
    y_axes = 1 if figure.shares_y else columns
    width = max((page.free_width() - _Y_AXIS_ROOM * y_axes) / columns - _GUTTER, _LEAST_LENGTH)
    height = max((body - _X_AXIS_ROOM) / rows - _TITLE_ROOM * (rows > 1), _LEAST_LENGTH)
    scale = float(np.clip(width / _FULL_SIZE_MARKS, _SMALLEST_SCALE, 1))
    title_size = USUAL if scale > _SMALLEST_SCALE else SMALL
    largest = _largest_size(layers)
    all_whole = are_whole(each.x for each in layers)
    grid = page.canvas.add_gridspec(rows, columns)
    for at, (panel, extents) in enumerate(zip(panels, panel_extents(figure), strict=True)):
        axes = page.canvas.add_subplot(grid[divmod(at, columns)])
        is_whole = all_whole if figure.shares_x else are_whole(each.x for each in panel.layers)
        set_x(page, axes, panel.x, extents[0], width, is_whole)
        set_y(axes, panel.y, extents[1], height)
        Painter(axes, panel, extents, by_series, largest, scale).paint()
        axes.set_title(page.wrapped(panel.title, width, title_size), fontsize=title_size, pad=5)
        has_x_ticks = at + columns >= len(panels) or not figure.shares_x
        has_y_ticks = at % columns == 0 or not figure.shares_y
        axes.tick_params(labelbottom=has_x_ticks, labelleft=has_y_ticks)
        if has_x_ticks and not one_x_label:
            axes.set_xlabel(page.wrapped(panel.x.label, width, LARGE))
        if has_y_ticks and not one_y_label:
            axes.set_ylabel(page.wrapped(panel.y.label, height + _X_AXIS_ROOM / 2, LARGE))
    extra = 0 if figure.size else _room_for_long_labels(page, columns)
    return page.fit_axes(body + page.margins_height() + extra)
