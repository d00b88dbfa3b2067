"""Where a plot goes."""

import os

from cloglog_cli.core.errors import InputError
from cloglog_cli.output.files import write_whole
from cloglog_cli.report.figures import Figure


def plot_kind(path: str) -> str:
    kind = os.path.splitext(path)[1].lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(
            f"--plot {path}: use a name that ends in .png, .svg or .pdf, or - for the terminal."
        )
    return kind


def save_plot(figure: Figure, path: str) -> None:
    kind = plot_kind(path)
    from cloglog_cli.output.plot_files import draw

    write_whole(path, [draw(figure, kind)])
