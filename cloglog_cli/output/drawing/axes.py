"""The scale, range and ticks of one drawn axis."""

import math

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from cloglog_cli.output.drawing.page import LINE, USUAL, Page
from cloglog_cli.output.drawing.ticks import ticks
from cloglog_cli.output.style import printable
from cloglog_cli.report.figures.extents import Extent
from cloglog_cli.report.figures.parts import Axis

_X_TICK_ROOM = 36  # points
_Y_TICK_ROOM = 22
_MOST_TICKS = 8
_MINOR_DECADES = 6
_TURNED_LABEL = 90  # the longest, before it is wrapped
_BREAK = [(-0.4, -1), (0.4, 1)]


def _minor_ticks(extent: Extent) -> ticker.Locator:
    low = extent.after_break()
    decades = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(extent.high)))
    places = np.outer(10.0**decades, np.arange(1, 10)).ravel()
    is_clear = extent.high / low >= 10 and len(decades) <= _MINOR_DECADES
    return ticker.FixedLocator(places[(places >= low) & is_clear].tolist())


def _category_ticks(page: Page, axes: Axes, axis: Axis, length: float) -> None:
    """Level if whole words fit, and otherwise turned. Only a crowd, such as dates, is thinned."""
    names = list(map(printable, axis.categories))
    room = length / len(names) - 4
    level = [page.wrapped(name, room) for name in names] if room > USUAL else []
    if level and all(
        a.split() == b.split() and b.count("\n") < 6 for a, b in zip(names, level, strict=True)
    ):
        axes.set_xticks(range(len(names)), level)
        return
    lines = length / len(names) / (USUAL * LINE)
    places = range(0, len(names), math.ceil(1 / lines))
    longest = max(_TURNED_LABEL, max(map(page.text_width, names)) / max(int(lines) - 0.5, 1))
    turned = [page.wrapped(names[at], longest + 1) for at in places]
    axes.set_xticks(places, turned, rotation=90, ha="center", ma="right")


def set_x(
    page: Page, axes: Axes, axis: Axis, extent: Extent, length: float, is_whole: bool = False
) -> None:
    if axis.is_log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(_minor_ticks(extent))
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    if axis.categories:
        _category_ticks(page, axes, axis, length)
    else:
        most = min(int(length / _X_TICK_ROOM), _MOST_TICKS)
        found = ticks(axis, extent, most, is_whole)
        scaled = np.log if axis.is_log else np.asarray
        for stride in range(1, len(found)):  # long numbers in a narrow panel would run together
            kept = dict(list(found.items())[::stride])
            gap = np.diff(scaled(list(kept))).min() / np.ptp(scaled(extent[:2])) * length
            if gap > page.text_width("\n".join(kept.values())):
                found = kept
                break
        axes.set_xticks(list(found), list(found.values()))
    axes.set_xlim(extent.low, extent.high)
    if extent.control is not None:
        _draw_break(axes, math.sqrt(extent.control * extent.after_break()))


def _draw_break(axes: Axes, place: float) -> None:
    for colour, width in (("black", 3.4), ("white", 2.0)):
        axes.plot(
            [place],
            [0],
            marker=_BREAK,
            markersize=6,
            markeredgecolor=colour,
            markeredgewidth=width,
            transform=axes.get_xaxis_transform(),
            clip_on=False,
            zorder=5,
        )


def set_y(axes: Axes, axis: Axis, extent: Extent, length: float) -> None:
    if axis.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_minor_locator(ticker.NullLocator())
    found = ticks(axis, extent, min(int(length / _Y_TICK_ROOM), _MOST_TICKS))
    axes.set_yticks(list(found), list(map(printable, found.values())))
    axes.set_ylim(extent.low, extent.high)
    axes.grid(axis="y", color="0.93", linewidth=0.5)
    axes.set_axisbelow(True)
