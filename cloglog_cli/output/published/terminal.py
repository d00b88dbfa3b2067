"""A finished table as plain text."""

from collections.abc import Iterator

from cloglog_cli.output.panels import text_width
from cloglog_cli.output.published.layout import INDENT, heading_lines, parts, tables_of, widths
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
        max(size, *map(text_width, own)) for size, own in zip(widths(table), cells, strict=True)
    ]
    headings = list(map(heading_lines, table.columns, sizes))

    def padded(text: str, at: int) -> str:
        space = " " * (sizes[at] - text_width(text))
        return text + space if table.columns[at].is_key else space + text

    def joined(texts: list[str], part: list[int]) -> str:
        return (" " * _GAP).join(map(padded, texts, part)).rstrip()

    lines = [style.paint(line, "bold") for line in style.wrapped(table.title)]
    for count, part in enumerate(parts(table, sizes, style.width or float("inf"), _GAP)):
        rule = style.paint("─" * (sum(sizes[at] + _GAP for at in part) - _GAP), "dim")
        depth = max(len(headings[at]) for at in part)
        above = [[""] * (depth - len(headings[at])) + headings[at] for at in part]
        lines += [""] * bool(count) + [rule]
        lines += [style.paint(joined(list(row), part), "bold") for row in zip(*above, strict=True)]
        lines.append(rule)
        lines += [joined(list(row), part) for row in zip(*(cells[at] for at in part), strict=True)]
        lines.append(rule)
    prose = style._replace(width=style.width or _UNLIMITED_NOTES)
    for mark, text in table.footnotes:
        lines += prose.wrapped(text, f"{raised(mark)} " if mark else "", "  " if mark else "")
    return lines


def text(report: Report, style: Style) -> Iterator[bytes]:
    for count, table in enumerate(tables_of(report)):
        yield "\n".join([*[""] * bool(count), *_lines(table, style), ""]).encode()
