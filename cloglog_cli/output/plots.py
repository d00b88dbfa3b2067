"""Any figure as a PNG, an SVG or a PDF."""

import io
import os

from cloglog_cli.core.errors import InputError
from cloglog_cli.core.notes import Note
from cloglog_cli.output.drawing.look import own_look
from cloglog_cli.report.figures.parts import Figure, PanelFigure

# What each kind would otherwise be stamped with. Without a date, the same figure is the same file.
_KINDS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_DOTS_AN_INCH = 300


def plot_kind(path: str) -> str:
    kind = os.path.splitext(path)[1].lower().lstrip(".")
    if kind not in _KINDS:
        raise InputError(
            f"--plot {path}: use a name that ends in .png, .svg or .pdf, or - for the terminal."
        )
    return kind


def _texts(part: object) -> list[str]:
    if isinstance(part, tuple | list):
        return [text for each in part for text in _texts(each)]
    return [part] if isinstance(part, str) else []


def figure_bytes(figure: Figure, kind: str, notes: list[Note], dpi: int = _DOTS_AN_INCH) -> bytes:
    """`kind` is png, svg or pdf. A note is added if no font has some of the letters."""
    stream = io.BytesIO()
    with own_look(_texts(figure), notes):
        from cloglog_cli.output.drawing.forest import draw_forest
        from cloglog_cli.output.drawing.panels import draw_panels

        canvas = draw_panels(figure) if isinstance(figure, PanelFigure) else draw_forest(figure)
        canvas.savefig(stream, format=kind, dpi=dpi, metadata=_KINDS[kind])
    return stream.getvalue()
