"""A finished table as plain text."""

from collections.abc import Callable, Iterable, Iterator

from cloglog_cli.output.panels import text_width
from cloglog_cli.output.published.layout import (
    INDENT,
    heading_lines,
    measure_of,
    parts,
    tables_of,
    widths,
)
from cloglog_cli.output.style import Style
from cloglog_cli.report.published.parts import Line, Printed
from cloglog_cli.report.tables import Report

_GAP = 2
_UNLIMITED_NOTES = 100  # the width of footnotes where no terminal sets one
_RAISED = str.maketrans("abcdefghijklmnoprstuvwxyz", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", ",")


def raised(marks: str) -> str:
    return marks.translate(_RAISED)


def _cells(table: Printed, at: int) -> list[str]:
    """Estimates end in one place, and their limits start in one."""
    column = table.columns[at]
    texts = [cell.text for cell in column.cells]
    if at == table.label_column:
        texts = [
            " " * INDENT * (line is Line.INDENTED) + text + raised(mark)
            for text, line, mark in zip(texts, table.lines, table.marks, strict=True)
        ]
    if column.is_key:
        return texts
    left, right = max(map(len, texts)), max(len(cell.aside) for cell in column.cells)
    return [
        text.rjust(left) + f" {cell.aside:<{right}}" * bool(right)
        for text, cell in zip(texts, column.cells, strict=True)
    ]


def _lines(table: Printed, style: Style) -> list[str]:
    cells = [_cells(table, at) for at in range(len(table.columns))]
    sizes = [
        max(size, *map(measure_of(column), own))
        for size, column, own in zip(widths(table), table.columns, cells, strict=True)
    ]
    headings = list(map(heading_lines, table.columns, sizes))

    def padded(texts: list[str], at: int, width: Callable[[str], int]) -> list[str]:
        if table.columns[at].is_key:
            return [text + " " * (sizes[at] - width(text)) for text in texts]
        return [" " * (sizes[at] - width(text)) + text for text in texts]

    def joined(columns: Iterable[list[str]]) -> list[str]:
        return [(" " * _GAP).join(row).rstrip() for row in zip(*columns, strict=True)]

    lines = [style.paint(line, "bold") for line in style.wrapped(table.title)]
    for count, part in enumerate(parts(table, sizes, style.width or float("inf"), _GAP)):
        rule = style.paint("─" * (sum(sizes[at] + _GAP for at in part) - _GAP), "dim")
        depth = max(len(headings[at]) for at in part)
        above = (
            padded([""] * (depth - len(headings[at])) + headings[at], at, text_width) for at in part
        )
        lines += [""] * bool(count) + [rule]
        lines += [style.paint(line, "bold") for line in joined(above)]
        lines += [
            rule,
            *joined(padded(cells[at], at, measure_of(table.columns[at])) for at in part),
            rule,
        ]
    prose = style._replace(width=style.width or _UNLIMITED_NOTES)
    for mark, text in table.footnotes:
        lines += prose.wrapped(text, f"{raised(mark)} " if mark else "", "  " if mark else "")
    return lines


def text(report: Report, style: Style) -> Iterator[bytes]:
    for count, table in enumerate(tables_of(report)):
        yield "\n".join([*[""] * bool(count), *_lines(table, style), ""]).encode()
