"""Where a plot goes."""

import os

from cloglog_cli.core.errors import InputError
from cloglog_cli.core.notes import Note
from cloglog_cli.output.files import write_whole
from cloglog_cli.report.figures import Figure


def plot_kind(path: str) -> str:
    kind = os.path.splitext(path)[1].lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(
            f"--plot {path}: use a name that ends in .png, .svg or .pdf, or - for the terminal."
        )
    return kind


def _texts(part: object) -> list[str]:
    if isinstance(part, tuple | list):
        return [text for each in part for text in _texts(each)]
    return [part] if isinstance(part, str) else []


def save_plot(figure: Figure, path: str, notes: list[Note]) -> None:
    from cloglog_cli.output.plot_look import own_look

    with own_look(_texts(figure), notes):
        from cloglog_cli.output.plot_files import draw

        write_whole(path, [draw(figure, plot_kind(path))])
