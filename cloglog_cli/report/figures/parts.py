"""The two kinds of figure, and their parts."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints


class Shape(Enum):
    CURVE = auto()  # a line, in a band from low to high
    EXTRAPOLATION = auto()  # a dotted line
    STEPS = auto()  # each y holds until the next x
    POINTS = auto()
    INTERVALS = auto()  # estimates, each with a bar from low to high
    SPIKES = auto()  # a line from zero to each y
    MARKS = auto()  # places along x, such as effective doses: low and high are limits of x


class Layer(NamedTuple):
    """Arrays are (marks,). NaN is not drawn, and what is infinite is shown at the edge."""

    shape: Shape
    x: Floats
    y: Floats
    low: Floats | None = None
    high: Floats | None = None
    series: str = ""  # its colour and its entry in the legend; "" has neither
    sizes: Floats | None = None  # the areas of points are in proportion to these
    texts: Sequence[str] = ()  # written beside the marks; "" for none

    def take(self, rows: Ints) -> "Layer":
        parts: dict[str, Any] = {
            name: part[rows]
            for name, part in self._asdict().items()
            if isinstance(part, np.ndarray)
        }
        return self._replace(**parts, texts=[self.texts[row] for row in rows] if self.texts else ())


class Reference(NamedTuple):
    """A dotted line across a panel: at this y, at this x, or with neither the line y = x."""

    y: float | None = None
    x: float | None = None


class Axis(NamedTuple):
    label: str = ""
    is_log: bool = False
    categories: Sequence[str] = ()  # the names of the places 0, 1, 2 and so on
    ticks: Mapping[float, str] = {}  # in place of round numbers; the most wanted come first
    includes: Sequence[float] = ()  # shown even if no mark is there
    bounds: tuple[float, float] | None = None  # all that is possible; shown whole if mostly used
    within: tuple[float, float] = (-np.inf, np.inf)  # curves are not followed beyond this


class Panel(NamedTuple):
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    references: Sequence[Reference] = ()
    title: str = ""


class PanelFigure(NamedTuple):
    """Points, lines and bands, in one panel or many. On a log axis, x = 0 is drawn past a break."""

    panels: Sequence[Panel]
    title: str = ""
    caption: str = ""
    legend_title: str = ""
    series_order: Sequence[str] = ()  # by default, as they first appear
    shares_x: bool = False  # every panel has the same range
    shares_y: bool = False
    columns: int | None = None
    size: tuple[float, float] | None = None  # in mm

    def series(self) -> list[str]:
        drawn = (layer.series for panel in self.panels for layer in panel.layers)
        return list(filter(None, dict.fromkeys([*self.series_order, *drawn])))


class RowLabel(NamedTuple):
    text: str
    is_heading: bool = False
    is_indented: bool = False


class ForestSeries(NamedTuple):
    """Arrays are (rows,), with NaN where a row has nothing."""

    name: str
    estimate: Floats
    low: Floats
    high: Floats
    texts: Sequence[str]  # the same in figures, or a word such as "Reference"


class ForestPanel(NamedTuple):
    x: Axis
    series: Sequence[ForestSeries]
    no_effect: float | None = None
    reference_rows: Sequence[int] = ()  # marked at `no_effect`
    title: str = ""


class ForestFigure(NamedTuple):
    """Labelled intervals, one below another. Every panel has the same rows."""

    rows: Sequence[RowLabel]
    panels: Sequence[ForestPanel]
    title: str = ""
    caption: str = ""
    legend_title: str = ""
    rows_title: str = ""
    size: tuple[float, float] | None = None  # in mm

    def series(self) -> list[str]:
        drawn = (each.name for panel in self.panels for each in panel.series)
        return list(filter(None, dict.fromkeys(drawn)))


Figure: TypeAlias = PanelFigure | ForestFigure
