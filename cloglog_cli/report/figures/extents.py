"""How far each axis runs, for a file and for the terminal alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.report.figures.parts import Axis, ForestPanel, Layer, Panel, PanelFigure, Shape

_MARGIN = 0.04
_MOSTLY = 0.6  # of an axis's bounds
# One huge limit must not squash the rest, so limits are followed only this many times as far as
# the estimates' own range, or as the median limit.
_REACH = 4
_MARK_REACH = 0.15  # of the range of the doses, which matter more than a wide limit
_CONTROL_GAP = 0.14  # of the range of the doses
_WIDEST_LOG = 300


class Extent(NamedTuple):
    low: float
    high: float
    control: float | None = None  # where zero is drawn on a log axis

    def placed(self, values: Floats) -> Floats:
        return values if self.control is None else np.where(values == 0, self.control, values)

    def after_break(self) -> float:
        """Where the scale proper starts."""
        if self.control is None:
            return self.low
        return self.control * (self.high / self.control) ** (_CONTROL_GAP / (1 + _CONTROL_GAP))

    def clipped(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)


def _flat(parts: Sequence[Floats | Sequence[float]]) -> Floats:
    return np.concatenate([np.zeros(0), *parts])


def _extent(
    axis: Axis, marks: Floats, estimates: Floats, limits: Floats, most: float | None = None
) -> Extent:
    """`marks` are always shown. `estimates` and `limits` run in parallel.

    With `most`, limits are followed for at most this share of the range.
    """
    if axis.categories:
        return Extent(-0.6, len(axis.categories) - 0.4)
    with np.errstate(all="ignore"):
        scaled = np.log10 if axis.is_log else np.asarray
        core = scaled(_flat([marks, axis.includes]))
        core = core[np.isfinite(core)]
        ends = scaled(limits)
        reaches = np.abs(ends - scaled(estimates))
    ends = ends[np.isfinite(ends)]
    if core.size and np.isfinite(reaches).any():
        reach = _REACH * max(np.ptp(core), np.median(reaches[np.isfinite(reaches)]))
        reach = reach if most is None else most * np.ptp(core)
        ends = np.clip(ends, core.min() - reach, core.max() + reach)
    shown = _flat([core, ends])
    low, high = np.clip([shown.min(), shown.max()] if shown.size else [0, 1], *axis.within)
    if axis.bounds is not None and high - low > _MOSTLY * (axis.bounds[1] - axis.bounds[0]):
        low = min(low, axis.bounds[0])
        high = max(high, axis.bounds[1])
    if low == high and axis.bounds is not None:
        low, high = axis.bounds
    margin = _MARGIN * (high - low) or (0.5 if axis.is_log else abs(low) / 10 or 0.5)
    ends = np.array([low - margin, high + margin])
    return Extent(
        *(10 ** np.clip(ends, -_WIDEST_LOG, _WIDEST_LOG) if axis.is_log else ends).tolist()
    )


def _limits(layers: Sequence[Layer], along_x: bool) -> tuple[Floats, Floats]:
    pairs = [
        (layer.x if along_x else layer.y, end)
        for layer in layers
        for end in (layer.low, layer.high)
        if end is not None and (layer.shape is Shape.MARKS) == along_x
    ]
    return _flat([centre for centre, _ in pairs]), _flat([end for _, end in pairs])


def _x_extent(panels: Sequence[Panel]) -> Extent:
    axis = panels[0].x
    layers = [layer for panel in panels for layer in panel.layers]
    lines = [each.x for panel in panels for each in panel.references if each.x is not None]
    values = _flat([*(layer.x for layer in layers), lines])
    found = _extent(axis, values, *_limits(layers, along_x=True), most=_MARK_REACH)
    if any(layer.shape is Shape.INTERVALS for layer in layers) and not axis.is_log:
        room = 0 if axis.categories else _MARGIN * (found.high - found.low) / 2
        return Extent(found.low - room, found.high + room)  # for series that stand side by side
    if not (axis.is_log and (values == 0).any()):
        return found
    ratio = found.high / found.low
    control = found.low / ratio**_CONTROL_GAP
    return Extent(control / ratio**_MARGIN, found.high, control)


def _y_extent(panels: Sequence[Panel]) -> Extent:
    layers = [layer for panel in panels for layer in panel.layers]
    lines = [each.y for panel in panels for each in panel.references if each.y is not None]
    lines += [0.0 for layer in layers if layer.shape is Shape.SPIKES]
    values = _flat([*(layer.y for layer in layers), lines])
    within = [panel.y.within for panel in panels]
    axis = panels[0].y._replace(within=(np.min(within), np.max(within)))
    return _extent(axis, values, *_limits(layers, along_x=False))


def panel_extents(figure: PanelFigure) -> list[tuple[Extent, Extent]]:
    """Of x and y, for each panel."""
    panels = figure.panels
    xs = [_x_extent(panels)] * len(panels) if figure.shares_x else [_x_extent([p]) for p in panels]
    ys = [_y_extent(panels)] * len(panels) if figure.shares_y else [_y_extent([p]) for p in panels]
    return list(zip(xs, ys, strict=True))


def forest_extent(panel: ForestPanel) -> Extent:
    estimates = _flat([each.estimate for each in panel.series])
    limits = _flat([*(each.low for each in panel.series), *(each.high for each in panel.series)])
    marks = _flat([estimates, [] if panel.no_effect is None else [panel.no_effect]])
    return _extent(panel.x, marks, np.tile(estimates, 2), limits)
