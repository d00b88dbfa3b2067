"""Figures as PNG, SVG or PDF."""

import io
import textwrap

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from cloglog_cli.core.arrays import Floats
from cloglog_cli.output.style import printable
from cloglog_cli.report.figures import CurveFigure, Figure, ForestFigure, ForestPanel
from cloglog_cli.report.number_formats import with_limits

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#777777",
)
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))


def draw(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    canvas = _curves(figure) if isinstance(figure, CurveFigure) else _forest(figure)
    caption = figure.caption
    if isinstance(figure, CurveFigure) and figure.sizes:
        caption += f" Points are sized by {figure.sizes}."
    canvas.supxlabel(_wrapped(caption, int(canvas.get_figwidth() * 17)), fontsize=8, color="0.35")
    canvas.savefig(stream, format=kind, dpi=300, bbox_inches="tight")
    return stream.getvalue()


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


def _log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 4 * low:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4))
    else:
        axes.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=10)
        )
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())


def _curves(figure: CurveFigure) -> Canvas:
    canvas = Canvas((6.8, 4.6), layout="constrained")
    axes = canvas.add_subplot()
    labels = list(dict.fromkeys(line.label for line in figure.lines))
    by_series = all(points.label in labels for points in figure.points)
    handles: dict[str, Artist] = {}

    def placed(x: Floats, label: str) -> Floats:
        if figure.categories and label in labels:
            return x + (labels.index(label) - (len(labels) - 1) / 2) * 0.5 / max(len(labels), 3)
        return x if figure.control_x is None else np.where(x == 0, figure.control_x, x)

    for line in figure.lines:
        index, x = labels.index(line.label), placed(line.x, line.label)
        colour = _COLOURS[index % len(_COLOURS)]
        if figure.categories:
            axes.vlines(x, line.low, line.high, colour, linewidth=1.5)
            (handles[line.label],) = axes.plot(
                x, line.y, "_", color=colour, markersize=14, markeredgewidth=2
            )
        else:
            axes.fill_between(x, line.low, line.high, color=colour, alpha=0.16, linewidth=0)
            dashes = "-" if by_series else _DASHES[index % len(_DASHES)]
            (handles[line.label],) = axes.plot(
                x, line.y, color=colour, linewidth=1.6, linestyle=dashes
            )
    most = max((points.trials.max(initial=0) for points in figure.points), default=1)
    for index, points in enumerate(figure.points):
        colour = _COLOURS[index % len(_COLOURS)] if by_series else "0.25"
        marker = "o" if by_series else "os^Dv"[index % 5]
        dots = axes.scatter(
            placed(points.x, points.label),
            points.y,
            np.maximum(55 * points.trials / most, 5),
            colour,
            marker=marker,
            alpha=0.75,
            edgecolors="white",
            linewidths=0.5,
            zorder=3,
        )
        if not by_series and points.label:
            handles[points.label] = dots
    for name, value, is_floor in figure.asymptotes:
        axes.axhline(value, color="0.45", linestyle=":", linewidth=1)
        axes.annotate(
            name,
            (0.99 if is_floor else 0.01, value),
            (0, 3),
            ("axes fraction", "data"),
            "offset points",
            ha="right" if is_floor else "left",
            fontsize=8,
            color="0.35",
        )
    _frame(axes, figure)
    if len(handles) > 1:
        axes.legend(list(handles.values()), [printable(label) for label in handles], fontsize=9)
    return canvas


def _frame(axes: Axes, figure: CurveFigure) -> None:
    if figure.log_x:
        _log_axis(axes)
    if figure.control_x is not None:
        low, high = axes.get_xlim()
        ticks = [tick for tick in axes.get_xticks() if 2 * figure.control_x < tick <= high]
        axes.set_xticks([figure.control_x, *ticks], ["0", *(f"{tick:g}" for tick in ticks)])
        axes.xaxis.set_minor_locator(ticker.NullLocator())
        axes.text(
            figure.control_x * 1.6,
            0,
            "//",
            transform=axes.get_xaxis_transform(),
            ha="center",
            va="center",
            backgroundcolor="white",
        )
        axes.set_xlim(low, high)
    if figure.categories:
        axes.set_xticks(
            range(len(figure.categories)),
            map(printable, figure.categories),
            rotation=90 * (len("".join(figure.categories)) > 55),
        )
        axes.set_xlim(-0.5, len(figure.categories) - 0.5)
    top = 1.0 if figure.is_probability and axes.get_ylim()[1] > 0.6 else axes.get_ylim()[1]
    axes.set_ylim(-0.03 * top, 1.03 * top)
    axes.set(xlabel=printable(figure.x_label), ylabel=_wrapped(figure.y_label, 50))
    axes.set_title(_wrapped(figure.title, 75), fontsize=10)
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)


def _forest(figure: ForestFigure) -> Canvas:
    count, rows = len(figure.panels), len(figure.panels[0].labels)
    canvas = Canvas((max(6.8, 2.2 + 2.1 * count), 1.3 + 0.36 * max(rows, 2)), layout="constrained")
    for axes, panel in zip(
        canvas.subplots(1, count, sharey=True, squeeze=False)[0], figure.panels, strict=True
    ):
        _forest_panel(axes, panel, with_figures=count == 1)
    return canvas


def _forest_panel(axes: Axes, panel: ForestPanel, with_figures: bool) -> None:
    y, (left, right) = np.arange(len(panel.labels)), panel.extent()
    axes.set_xlim(left, right)
    if panel.log_x:
        _log_axis(axes)
    if panel.no_effect is not None:
        axes.axvline(panel.no_effect, color="0.5", linewidth=1, linestyle=":")
    axes.hlines(
        y,
        np.clip(panel.low, left, right),
        np.clip(panel.high, left, right),
        _COLOURS[0],
        linewidth=1.6,
    )
    axes.plot(
        np.where((panel.estimate >= left) & (panel.estimate <= right), panel.estimate, np.nan),
        y,
        "s",
        color=_COLOURS[0],
        markersize=5,
    )
    for edge, beyond, arrow in ((left, panel.low < left, "<"), (right, panel.high > right, ">")):
        axes.plot(np.full(beyond.sum(), edge), y[beyond], arrow, color=_COLOURS[0], clip_on=False)
    axes.set_yticks(y, [_wrapped(label, 40) for label in panel.labels])
    axes.set(ylim=(len(y) - 0.4, -0.6), xlabel=panel.x_label)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0, pad=8)
    for row, estimate, low, high in (
        zip(y.tolist(), panel.estimate, panel.low, panel.high, strict=True) if with_figures else ()
    ):
        value, *ends = with_limits(estimate, low, high)
        text = f"{value or 'undetermined'} ({', '.join(ends)})" if all(ends) else value
        axes.text(
            1.03,
            row,
            text,
            transform=axes.get_yaxis_transform(),
            va="center",
            fontsize=9,
        )
