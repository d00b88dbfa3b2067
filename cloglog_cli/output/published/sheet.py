"""A workbook's sheet that holds the finished tables, beside the sheets of numbers."""

from typing import Any

from cloglog_cli.output.panels import text_width
from cloglog_cli.output.published.layout import heading_lines, tables_of, widths
from cloglog_cli.output.published.terminal import raised
from cloglog_cli.report.published.parts import Line, Printed
from cloglog_cli.report.tables import Report

_LINE_HEIGHT = 15  # points
_MARGIN = 3  # characters


class _Sheet:
    def __init__(self, book: Any, sizes: list[int]) -> None:
        self._book = book
        self._sizes = sizes
        self._styles: dict[tuple[tuple[str, object], ...], Any] = {}
        self._row = 0
        self.sheet = book.add_worksheet("formatted")
        for at, size in enumerate(sizes):
            self.sheet.set_column(at, at, size)

    def _style(self, **properties: object) -> Any:
        key = tuple(properties.items())
        if key not in self._styles:
            self._styles[key] = self._book.add_format(properties)
        return self._styles[key]

    def paragraph(self, text: str, bold: bool = False) -> None:
        """A merged cell does not grow with its text, so its height is set here."""
        style = self._style(bold=bold, text_wrap=True, valign="top")
        lines = text_width(text) // sum(self._sizes) + 1 if text else 1
        self.sheet.set_row(self._row, _LINE_HEIGHT * lines)
        self.sheet.merge_range(self._row, 0, self._row, len(self._sizes) - 1, "", style)
        self.sheet.write_string(self._row, 0, text, style)
        self._row += 1

    def table(self, table: Printed) -> None:
        self.paragraph(table.title, bold=True)
        sides = ["left" if each.is_key else "center" for each in table.columns]
        headings = list(map(heading_lines, table.columns, widths(table)))
        self.sheet.set_row(self._row, _LINE_HEIGHT * max(map(len, headings)) + 2)
        for at, (lines, side) in enumerate(zip(headings, sides, strict=True)):
            style = self._style(bold=True, top=1, bottom=1, text_wrap=True, align=side)
            self.sheet.write_string(self._row, at, "\n".join(lines), style)
        for place, (line, mark) in enumerate(zip(table.lines, table.marks, strict=True)):
            self._row += 1
            for at, (column, side) in enumerate(zip(table.columns, sides, strict=True)):
                is_label = at == table.label_column
                style = self._style(
                    align=side,
                    indent=int(is_label and line is Line.INDENTED),
                    bottom=int(place == len(table.lines) - 1),
                )
                text = str(column.cells[place]) + raised(mark) * is_label
                self.sheet.write_string(self._row, at, text, style)
        self._row += 1
        for mark, text in table.footnotes:
            self.paragraph(f"{raised(mark)} {text}".strip())
        self._row += 1


def add_formatted_sheet(book: Any, report: Report) -> None:
    """The workbook opens at it, but a program that reads the first sheet still gets numbers."""
    if not (tables := tables_of(report)):
        return
    every = [widths(each) for each in tables]
    sizes = [
        max(own[at] for own in every if at < len(own)) + _MARGIN
        for at in range(max(map(len, every)))
    ]
    writer = _Sheet(book, sizes)
    for table in tables:
        writer.table(table)
    sheet = writer.sheet
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.activate()
