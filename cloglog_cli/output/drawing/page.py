"""A figure's page. The title, caption and legend each get a margin, so none lies on the data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine

from cloglog_cli.core.errors import InputError
from cloglog_cli.output.style import printable

# Lengths are in points, as the sizes of text are.
MM = 72 / 25.4
SMALL = 7
USUAL = 8
LARGE = 9
LINE = 1.25  # of a text's size
_EDGE = 3
_GAP = 4
_SIDE_LEGEND = 0.27  # of the page's width, at most
_LEGEND_HANDLE = 32
_SMALLEST_AXES = 4 * MM


class Page:
    def __init__(self, width: float) -> None:
        self.width = width
        self.canvas = Canvas((width / 72, width / 72), dpi=72)
        self._renderer = FigureCanvasAgg(self.canvas).get_renderer()  # type: ignore[no-untyped-call]
        self._margins = dict.fromkeys(("top", "bottom", "left", "right"), 2.0)
        self._above: list[tuple[Any, float]] = []  # each with its distance from the top
        self._below: list[tuple[Any, float, bool]] = []  # and whether it is centred on the axes
        self._beside: Any = None
        self._y_label: Any = None

    def text_width(self, text: str, size: float = USUAL, bold: bool = False) -> float:
        font = FontProperties(size=size, weight="bold" if bold else "normal")
        measure = self._renderer.get_text_width_height_descent
        return max(measure(line, font, False)[0] for line in text.split("\n"))

    def wrapped(self, text: str, width: float, size: float = USUAL, bold: bool = False) -> str:
        """Broken at spaces, or else after punctuation, or else anywhere."""

        def fits(line: str) -> bool:
            return self.text_width(line.rstrip(), size, bold) <= width

        text = printable(text)
        if fits(text):
            return text
        pieces = [text]
        for boundary in (r"(?<=[^=] )(?!=)", r"(?<=[ _:/,.+-])", r"(?<=.)"):
            pieces = [
                part
                for each in pieces
                for part in ([each] if fits(each) else re.split(boundary, each))
            ]
        lines = [""]
        for piece in pieces:
            if lines[-1] and not fits(lines[-1] + piece):
                lines.append("")
            lines[-1] += piece
        return "\n".join(line.rstrip() for line in lines)

    def _text(
        self, text: str, side: str, length: float, size: float, **style: Any
    ) -> tuple[Any, float]:
        text = self.wrapped(text, length - 2 * _EDGE, size)
        distance = self._margins[side] + _EDGE
        self._margins[side] = distance + size * LINE * (text.count("\n") + 1)
        return self.canvas.text(0, 0, text, fontsize=size, **style), distance

    def add_title(self, text: str) -> None:
        if text:
            self._above.append(self._text(text, "top", self.width, LARGE, ha="center", va="top"))

    def add_caption(self, text: str) -> None:
        if text:
            placed = self._text(text, "bottom", self.width, SMALL, va="bottom", color="0.3")
            self._below.append((*placed, False))
            self._margins["bottom"] += _GAP / 2

    def add_x_label(self, text: str) -> None:
        """One that all the panels share. It comes after the caption and the legend."""
        if text:
            placed = self._text(text, "bottom", 0.8 * self.width, LARGE, ha="center", va="bottom")
            self._below.append((*placed, True))

    def add_y_label(self, text: str, length: float) -> None:
        if text:
            self._y_label, _ = self._text(
                text, "left", length, LARGE, rotation=90, ha="left", va="center", ma="center"
            )

    def add_legend(self, title: str, handles: Mapping[str, Artist], side_height: float = 0) -> None:
        """At the right if it is narrow and fits within `side_height`, and otherwise above."""
        if not handles:
            return
        title = printable(title)

        def legend(labels: list[str], **style: Any) -> Any:
            entries = list(handles.values())
            return self.canvas.legend(
                entries, labels, title=title or None, borderaxespad=0, **style
            )

        labels = list(map(printable, handles))
        side = legend(labels, loc="upper right", alignment="left")
        box = side.get_window_extent(self._renderer)
        if box.width <= _SIDE_LEGEND * self.width and box.height <= side_height:
            self._beside = side
            self._margins["right"] = box.width + _EDGE
            return
        side.remove()
        room = self.width - 2 * _EDGE - _GAP
        labels = [self.wrapped(label, room - _LEGEND_HANDLE) for label in handles]
        widest = max(map(self.text_width, labels)) + _LEGEND_HANDLE
        rows = -(-len(labels) // max(int(room // widest), 1))
        above = legend(labels, loc="upper center", ncols=-(-len(labels) // rows), columnspacing=1)
        self._above.append((above, self._margins["top"]))
        self._margins["top"] += above.get_window_extent(self._renderer).height + _GAP / 2

    def free_width(self) -> float:
        return self.width - self._margins["left"] - self._margins["right"]

    def margins_height(self) -> float:
        return self._margins["top"] + self._margins["bottom"]

    def fit_axes(self, height: float) -> Canvas:
        """Finish the page, with matplotlib to share the room between the margins among the axes."""
        canvas, width = self.canvas, self.width
        canvas.set_size_inches(width / 72, height / 72)
        free = self.free_width() / width, 1 - self.margins_height() / height
        corner = self._margins["left"] / width, self._margins["bottom"] / height
        unplaced = [axes.get_position().bounds for axes in canvas.axes]
        if min(free) > 0:
            engine = ConstrainedLayoutEngine(rect=(*corner, *free), wspace=0.03, hspace=0.04)
            engine.execute(canvas)
        # matplotlib leaves the axes where they were if they cannot be fitted in.
        if [axes.get_position().bounds for axes in canvas.axes] == unplaced:
            raise self.too_small(height)
        return self._finished(height)

    def place_axes(
        self, height: float, boxes: Sequence[tuple[float, float, float, float]]
    ) -> Canvas:
        """Finish the page. Each box is left, top, width and height, from the margins' corner."""
        self.canvas.set_size_inches(self.width / 72, height / 72)
        for axes, (left, top, across, down) in zip(self.canvas.axes, boxes, strict=True):
            x = (self._margins["left"] + left) / self.width
            y = 1 - (self._margins["top"] + top + down) / height
            axes.set_position((x, y, across / self.width, down / height))
        return self._finished(height)

    def too_small(self, height: float) -> InputError:
        return InputError(
            f"The plot does not fit in {self.width / MM:.0f}x{height / MM:.0f} mm. Give a larger "
            "--size, or make room with --title '' and --caption ''."
        )

    def _finished(self, height: float) -> Canvas:
        canvas, width = self.canvas, self.width
        boxes = [axes.get_position() for axes in canvas.axes]
        if min(min(box.width * width, box.height * height) for box in boxes) < _SMALLEST_AXES:
            raise self.too_small(height)
        left, bottom = min(box.x0 for box in boxes), min(box.y0 for box in boxes)
        right, top = max(box.x1 for box in boxes), max(box.y1 for box in boxes)
        for artist, distance in self._above:
            place = getattr(artist, "set_bbox_to_anchor", None) or artist.set_position
            place((0.5, 1 - distance / height))
        for text, distance, is_centred in self._below:
            text.set_position(
                ((left + right) / 2 if is_centred else _EDGE / width, distance / height)
            )
        if self._y_label is not None:
            self._y_label.set_position((2 * _EDGE / width, (bottom + top) / 2))
        if self._beside is not None:
            self._beside.set_bbox_to_anchor((1 - _EDGE / width, top))
        return canvas
