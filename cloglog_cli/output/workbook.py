"""An Excel workbook: a sheet for each table, and one for the notes."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import xlsxwriter

from cloglog_cli.core import progress
from cloglog_cli.core.arrays import Array
from cloglog_cli.core.errors import InputError
from cloglog_cli.output.cells import valid_text
from cloglog_cli.output.panels import text_width
from cloglog_cli.output.published.sheet import add_formatted_sheet
from cloglog_cli.report.tables import Report, Table

# Excel's own limits.
MOST_SHEET_ROWS = 1_048_576
MOST_SHEET_COLUMNS = 16_384
MOST_CELL_CHARACTERS = 32_767

_EXCEL_DIGITS = 15
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_MISSING = (None, "NA")
_WIDEST_COLUMN = 60
_NOTE_WIDTH = 110
_INSTEAD = "Write .csv or .parquet instead."


class _Sheet(NamedTuple):
    name: str
    pieces: list[Table]
    numeric: set[str]  # columns that pass through as text, but hold only numbers


def _check_length(text: object, place: str) -> None:
    if isinstance(text, str) and 2 * len(text) > MOST_CELL_CHARACTERS:
        length = len(valid_text(text).encode("utf-16-le")) // 2  # as Excel counts
        if length > MOST_CELL_CHARACTERS:
            raise InputError(
                f"{place} has {length:,} characters, and a cell of a workbook holds at most "
                f"{MOST_CELL_CHARACTERS:,}. {_INSTEAD}"
            )


def _are_plain_numbers(cells: set[str]) -> bool:
    """Whether nothing is lost if these become numbers: not 007, a long code, or 1.1 and 1.10."""

    def survives(cell: str) -> bool:
        is_short = len(cell.lstrip("-0.").replace(".", "")) <= _EXCEL_DIGITS
        return is_short or ("." in cell and repr(float(cell)) == cell)

    return (
        all(map(_PLAIN_NUMBER.fullmatch, cells))
        and all(map(survives, cells))
        and len(set(map(float, cells))) == len(cells)
    )


def _checked_sheet(name: str, pieces: Iterable[Table]) -> _Sheet:
    """Rows are counted first, so that a refusal comes before the slow work on cells."""
    kept = []
    rows = 1
    for table in pieces:
        kept.append(table)
        rows += table.size
        if rows > MOST_SHEET_ROWS:
            raise InputError(
                f"The table '{name}' does not fit a sheet of a workbook, which holds at most "
                f"{MOST_SHEET_ROWS:,} rows with the header. {_INSTEAD}"
            )
    distinct: dict[str, set[str]] = {}
    first_row = 1
    for table in kept:
        passing = table.passing(typed=True)
        columns = passing | table.columns
        if len(columns) > MOST_SHEET_COLUMNS:
            raise InputError(
                f"The table '{name}' has {len(columns):,} columns, and a sheet of a workbook holds "
                f"at most {MOST_SHEET_COLUMNS:,}. {_INSTEAD}"
            )
        for heading, values in columns.items():
            _check_length(heading, f"A column's name in the table '{name}'")
            if values.dtype != object:
                continue
            for row, cell in enumerate(values.tolist(), first_row):
                if isinstance(cell, str) and 2 * len(cell) > MOST_CELL_CHARACTERS:
                    _check_length(cell, f"Row {row:,} of '{heading}', in the table '{name}',")
            if heading in passing:
                distinct.setdefault(heading, set()).update(values.tolist())
        first_row += table.size
    numeric = {
        heading for heading, cells in distinct.items() if _are_plain_numbers(cells - {*_MISSING})
    }
    return _Sheet(name, kept, numeric)


def _number_format(shown: str) -> str:
    """Excel's code for the digits that a table for people shows."""
    mantissa, exponent, _ = shown.partition("e")
    decimals = len(mantissa.partition(".")[2])
    if decimals > _EXCEL_DIGITS:
        return "General"
    return "0" + ("." + "0" * decimals if decimals else "") + ("E+00" if exponent else "")


class _Writer:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._style = cache(lambda **properties: book.add_format(properties))

    def _text(self, sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
        sheet.write_string(row, column, valid_text(text), style)

    def _cell(self, sheet: Any, row: int, column: int, value: object, shown: str) -> None:
        if isinstance(value, str):
            self._text(sheet, row, column, value)
        elif shown.endswith("Inf"):  # Excel has no such number
            self._text(sheet, row, column, shown, self._style(align="right"))
        elif shown:
            sheet.write_number(row, column, value, self._style(num_format=_number_format(shown)))

    def table(self, content: _Sheet, digits: int) -> None:
        sheet = self._book.add_worksheet(content.name)
        total = sum(table.size for table in content.pieces)
        widths: dict[str, int] = {}
        row = 0
        for table in content.pieces:
            columns = table.flattened(typed=True)
            shown = table.rounded(digits, typed=True)
            if not widths:
                self._header(sheet, columns, content.numeric)
            for name, texts in shown.items():
                widths[name] = max(widths.get(name, 0), *map(text_width, {name, *texts}))
            values = [
                _as_numbers(cells) if name in content.numeric else cells.tolist()
                for name, cells in columns.items()
            ]
            for cells, texts_of_row in zip(
                zip(*values, strict=True), zip(*shown.values(), strict=True), strict=True
            ):
                row += 1
                for column, (value, text) in enumerate(zip(cells, texts_of_row, strict=True)):
                    self._cell(sheet, row, column, value, text)
            progress.report("Writing", row, total)
        for column, width in enumerate(widths.values()):
            sheet.set_column(column, column, min(width, _WIDEST_COLUMN) + 2)
        sheet.freeze_panes(1, 0)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

    def _header(self, sheet: Any, columns: dict[str, Array], numeric: set[str]) -> None:
        for column, (name, values) in enumerate(columns.items()):
            is_text = name not in numeric and any(isinstance(cell, str) for cell in values[:100])
            style = self._style(bold=True, bottom=1, align="left" if is_text else "right")
            self._text(sheet, 0, column, name, style)

    def notes(self, lines: Sequence[tuple[str, str]]) -> None:
        sheet = self._book.add_worksheet("notes")
        sheet.set_column(0, 0, max(len(kind) for kind, _ in lines) + 2)
        sheet.set_column(1, 1, _NOTE_WIDTH)
        for row, (kind, text) in enumerate(lines):
            self._text(sheet, row, 0, kind, self._style(bold=True, valign="top"))
            self._text(sheet, row, 1, text, self._style(text_wrap=True, valign="top"))


def _as_numbers(cells: Array) -> list[Any]:
    return [cell if cell in _MISSING else float(cell) for cell in cells.tolist()]


def workbook(report: Report) -> Iterator[bytes]:
    sheets = [_checked_sheet(name, pieces) for name, pieces in report.tables.items()]
    lines = [
        *report.facts,
        *([("Methods", report.publication.methods)] if report.publication else []),
        *(("Result", sentence) for sentence in report.sentences),
        *(("Note", str(note)) for note in report.notes),
    ]
    for _, text in lines:
        _check_length(text, "A note")
    stream = io.BytesIO()
    # Rows wait in files, since a full sheet would take gigabytes of memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(stream, options)
        writer = _Writer(book)
        for sheet in sheets:
            writer.table(sheet, report.digits)
        if report.publication is not None:
            add_formatted_sheet(book, report)
        if lines:
            writer.notes(lines)
        book.close()
    yield stream.getvalue()
