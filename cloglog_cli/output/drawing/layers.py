"""Each shape of layer, drawn in one panel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cloglog_cli.core.arrays import Floats
from cloglog_cli.output.drawing.page import SMALL
from cloglog_cli.output.drawing.palette import FAINT, INK, Pen
from cloglog_cli.output.style import printable
from cloglog_cli.report.figures.extents import Extent
from cloglog_cli.report.figures.parts import Layer, Panel, Reference, Shape

_LARGEST_POINT = 34  # square points
_SMALLEST_POINT = 4
_PLAIN_POINT = 14
_CROWD = 500  # so many points are drawn small and faint
_IMAGE_CROWD = 5_000  # and so many as an image, which keeps an SVG or a PDF small
_SIDE_BY_SIDE = 0.6  # of the distance between places, shared among series
_FAR = 1e3  # times the axis: a line to there leaves the panel as one to infinity would


class Painter:
    def __init__(
        self,
        axes: Axes,
        panel: Panel,
        extents: tuple[Extent, Extent],
        pens: Mapping[str, Pen],
        largest: float,
        scale: float,
    ) -> None:
        """`largest` is the greatest point's size. A small panel has a `scale` below 1."""
        self._axes = axes
        self._panel = panel
        self._x, self._y = extents
        self._pens = pens
        self._largest = largest
        self._scale = scale
        self._has_intervals = any(each.shape is Shape.INTERVALS for each in panel.layers)
        self._has_curves = any(each.shape is Shape.CURVE for each in panel.layers)
        self._shifts = self._side_by_side() if self._has_intervals or panel.x.categories else {}

    def _side_by_side(self) -> dict[str, float]:
        """How far each series is moved along x, so that bars do not cover each other."""
        layers = self._panel.layers
        present = {each.series for each in layers}
        names = [name for name in self._pens if name and name in present]
        x = np.concatenate([np.zeros(0), *(self._x.placed(each.x) for each in layers)])
        places = np.unique(np.log(x) if self._panel.x.is_log else x)
        gap = 1.0 if self._panel.x.categories or len(places) < 2 else np.nanmin(np.diff(places))
        step = gap * _SIDE_BY_SIDE / max(len(names), 3)
        return {name: step * (at - (len(names) - 1) / 2) for at, name in enumerate(names)}

    def _across(self, layer: Layer) -> Floats:
        x, shift = self._x.placed(layer.x), self._shifts.get(layer.series, 0.0)
        return x * np.exp(shift) if self._panel.x.is_log else x + shift

    def _finite(self, y: Floats) -> Floats:
        low, high, _ = self._y
        if self._panel.y.is_log:
            return np.clip(y, low / _FAR, high * _FAR)
        return np.clip(y, low - _FAR * (high - low), high + _FAR * (high - low))

    def paint(self) -> None:
        for reference in self._panel.references:
            self._reference(reference)
        for layer in self._panel.layers:
            getattr(self, f"_{layer.shape.name.lower()}")(layer, self._pens[layer.series])
            self._texts(layer)

    def _reference(self, reference: Reference) -> None:
        style: Any = {"color": FAINT, "linestyle": ":", "linewidth": 0.8}
        if reference.y is not None:
            self._axes.axhline(reference.y, **style)
        elif reference.x is not None:
            self._axes.axvline(reference.x, **style)
        else:
            ends = [max(self._x.low, self._y.low), min(self._x.high, self._y.high)]
            self._axes.plot(ends, ends, **style)

    def _curve(self, layer: Layer, pen: Pen) -> None:
        x = layer.x  # no line is drawn across the break to a control
        x = np.where(x > 0, x, np.nan) if self._panel.x.is_log else x
        if layer.low is not None and layer.high is not None:
            low, high = self._finite(layer.low), self._finite(layer.high)
            self._axes.fill_between(x, low, high, color=pen.colour, alpha=0.16, linewidth=0)
        width = 1.4 * self._scale**0.5
        self._axes.plot(
            x, self._finite(layer.y), color=pen.colour, linewidth=width, linestyle=pen.dashes
        )
        if self._x.control is not None and (at_zero := np.flatnonzero(layer.x == 0)).size:
            self._intervals(layer.take(at_zero), pen)

    def _extrapolation(self, layer: Layer, pen: Pen) -> None:
        self._axes.plot(
            layer.x, self._finite(layer.y), color=pen.colour, linewidth=1, linestyle=":"
        )

    def _steps(self, layer: Layer, pen: Pen) -> None:
        colour = INK if self._has_curves and not layer.series else pen.colour
        width = 0.7 if self._has_curves else 1.1
        y = np.where(np.isinf(layer.y), np.nan, layer.y)
        self._axes.step(layer.x, y, where="post", color=colour, linewidth=width)

    def _spikes(self, layer: Layer, pen: Pen) -> None:
        is_image = len(layer.x) > _IMAGE_CROWD
        self._axes.vlines(
            layer.x, 0, self._finite(layer.y), pen.colour, linewidth=0.7, rasterized=is_image
        )

    def _off_scale(self, x: Floats, y: Floats, colour: str, face: str = "white") -> None:
        for edge, is_beyond, marker in (
            (self._y.low, y < self._y.low, "v"),
            (self._y.high, y > self._y.high, "^"),
        ):
            if is_beyond.any():
                self._axes.plot(
                    x[is_beyond],
                    np.full(is_beyond.sum(), edge),
                    marker,
                    color=colour,
                    markerfacecolor=face,
                    markersize=(4.5 if face == "white" else 3) * self._scale**0.5,
                    markeredgewidth=0.7,
                    clip_on=False,
                    zorder=4,
                )

    def _points(self, layer: Layer, pen: Pen) -> None:
        x, count = self._across(layer), len(layer.x)
        areas = np.full(count, _PLAIN_POINT * min(1, (_CROWD / max(count, 1)) ** 0.5 / 2 + 0.1))
        if layer.sizes is not None:
            areas = np.maximum(_LARGEST_POINT * layer.sizes / self._largest, _SMALLEST_POINT)
        colour = pen.colour if layer.series or len(self._panel.layers) == 1 else INK
        style: Any = {"c": colour, "edgecolors": "white", "linewidths": 0.3 * (count < _CROWD)}
        if self._has_intervals:  # open, and so not to be taken for the estimates
            style = {"facecolors": "none", "edgecolors": colour, "linewidths": 0.6}
            areas = areas * 1.3
        is_shown = np.isfinite(layer.y)
        self._axes.scatter(
            x[is_shown],
            layer.y[is_shown],
            areas[is_shown] * self._scale,
            marker=pen.marker,
            alpha=0.85 if count < _CROWD else 0.4,
            zorder=3,
            rasterized=count > _IMAGE_CROWD,
            **style,
        )
        self._off_scale(x, layer.y, colour)

    def _intervals(self, layer: Layer, pen: Pen) -> None:
        x = self._across(layer)
        if layer.low is not None and layer.high is not None:
            # With only one limit, the bar runs from it to the estimate or else off the scale.
            low, high = (
                layer.low,
                np.where(np.isnan(layer.high) & ~np.isnan(layer.low), np.inf, layer.high),
            )
            self._axes.vlines(
                x, self._y.clipped(low), self._y.clipped(high), pen.colour, linewidth=1
            )
            for end in (low, high):
                self._off_scale(x, np.where(np.isinf(layer.y), np.nan, end), pen.colour, pen.colour)
        size = 4 * self._scale**0.5 * (1 if len(x) < 60 else 0.6)
        y = np.where(np.isfinite(layer.y), layer.y, np.nan)
        self._axes.plot(
            x, y, linestyle="", marker=pen.marker, color=pen.colour, markersize=size, zorder=4
        )
        self._off_scale(x, layer.y, pen.colour)

    def _marks(self, layer: Layer, pen: Pen) -> None:
        axes, colour = self._axes, pen.colour
        axes.vlines(layer.x, self._y.low, layer.y, colour, linewidth=0.5, linestyles=(0, (2, 2)))
        if layer.low is not None and layer.high is not None:
            left = self._x.after_break()
            low, high = (np.clip(end, left, self._x.high) for end in (layer.low, layer.high))
            axes.hlines(layer.y, low, high, colour, linewidth=1.1, zorder=4)
            for edge, is_beyond, arrow in (
                (left, layer.low < left, "<"),
                (self._x.high, layer.high > self._x.high, ">"),
            ):
                y = layer.y[is_beyond]
                if y.size:
                    axes.plot(
                        np.full(len(y), edge), y, arrow, color=colour, markersize=3, clip_on=False
                    )
        size = 4.8 * self._scale**0.6
        axes.plot(
            layer.x, layer.y, "D", color=colour, markerfacecolor="white", markersize=size, zorder=5
        )

    def _texts(self, layer: Layer) -> None:
        for x, y, text in zip(self._across(layer), layer.y, layer.texts, strict=False):
            if text and np.isfinite(x + y):
                place = (x, float(self._y.clipped(y)))
                self._axes.annotate(
                    printable(text), place, (3, 2), textcoords="offset points", fontsize=SMALL
                )
