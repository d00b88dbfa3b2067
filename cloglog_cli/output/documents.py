"""Markdown, HTML and LaTeX: one table, rounded as for people, with every label escaped."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from cloglog_cli.output.latex_text import latex_notes, latex_text
from cloglog_cli.output.panels import are_numbers
from cloglog_cli.output.style import printable
from cloglog_cli.report.tables import Report, Table


def markdown_text(text: str) -> str:
    # An underscore inside a word is plain, and column names are full of them.
    return re.sub(
        r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(text, quote=False)
    )


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("Inf", r"\infty")
    return f"${text}$" if text else ""


def _html_row(tag: str, cells: Sequence[str], numeric: Sequence[bool]) -> str:
    opening = (f'<{tag} style="text-align: {"right" if right else "left"}">' for right in numeric)
    return (
        "    <tr>"
        + "".join(f"{start}{cell}</{tag}>" for start, cell in zip(opening, cells, strict=True))
        + "</tr>\n"
    )


def _latex_row(cells: Sequence[str], _: Sequence[bool]) -> str:
    return " & ".join(cells) + " \\\\\n"


def _markdown_row(cells: Sequence[str], _: Sequence[bool]) -> str:
    return f"| {' | '.join(cells)} |\n"


class Markup(NamedTuple):
    text: Callable[[str], str]
    number: Callable[[str], str]
    opening: Callable[[Sequence[str], Sequence[bool]], str]
    row: Callable[[Sequence[str], Sequence[bool]], str]
    closing: str


MARKUPS = {
    "markdown": Markup(
        markdown_text,
        html.escape,
        lambda names, numeric: (
            _markdown_row(names, numeric)
            + _markdown_row(["---:" if right else ":---" for right in numeric], numeric)
        ),
        _markdown_row,
        "",
    ),
    "html": Markup(
        lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
        html.escape,
        lambda names, numeric: (
            f"<table>\n  <thead>\n{_html_row('th', names, numeric)}  </thead>\n  <tbody>\n"
        ),
        lambda cells, numeric: _html_row("td", cells, numeric),
        "  </tbody>\n</table>\n",
    ),
    "latex": Markup(
        latex_text,
        _latex_number,
        lambda names, numeric: (
            f"\\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}\n"
            f"\\hline\n{_latex_row(names, numeric)}\\hline\n"
        ),
        _latex_row,
        "\\hline\n\\end{tabular}\n",
    ),
}


def document(pieces: Iterable[Table], markup: Markup) -> Iterator[bytes]:
    for count, table in enumerate(pieces):
        columns = table.rounded()
        numeric = list(map(are_numbers, table.flattened().values(), columns.values()))
        if count == 0:
            names = [markup.text(printable(name)) for name in columns]
            yield markup.opening(names, numeric).encode()
        cells = [
            map(markup.number if is_numeric else markup.text, map(printable, text))
            for text, is_numeric in zip(columns.values(), numeric, strict=True)
        ]
        yield "".join(markup.row(row, numeric) for row in zip(*cells, strict=True)).encode()
    yield markup.closing.encode()


def markdown(report: Report) -> Iterator[bytes]:
    return document(report.only_table(), MARKUPS["markdown"])


def html_table(report: Report) -> Iterator[bytes]:
    return document(report.only_table(), MARKUPS["html"])


def latex(report: Report) -> Iterator[bytes]:
    written: set[str] = set()
    for piece in document(report.only_table(), MARKUPS["latex"]):
        if not piece.isascii():
            written.update(piece.decode())
        yield piece
    report.notes.extend(latex_notes(written))
