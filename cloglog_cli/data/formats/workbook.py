"""Excel and OpenDocument workbooks, read by python-calamine: one sheet's table."""

import gc
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import python_calamine as calamine

from cloglog_cli.core.arrays import Ints
from cloglog_cli.core.errors import InputError, listing, unknown
from cloglog_cli.data import layout
from cloglog_cli.data.converter import Stored, cell_text
from cloglog_cli.data.formats.base import Opening, WholeTable
from cloglog_cli.data.formats.merged_cells import Merge, open_document_merges
from cloglog_cli.data.source import reading

MOST_WORKBOOK_BYTES = 500_000_000  # unpacked
MOST_SHEET_CELLS = 20_000_000  # from the first used cell to the last; each takes about 80 bytes


class _Sheet(NamedTuple):
    name: str
    cells: Any  # calamine's sheet
    header_row: int  # counted from the first row in use
    found: int  # how many of the wanted names that row holds


class Workbook(WholeTable):
    def __init__(self, path: str, opening: Opening) -> None:
        with reading(path), _without_garbage_collection():
            sheet = _chosen_sheet(path, opening)
            self._rows = sheet.cells.to_python(preserve_errors=True, empty_as_none=True)
            self._top, self._left = sheet.cells.start
            merges = [merge.moved(-self._top, -self._left) for merge in _merges(path, sheet)]
        self.name = f"sheet '{sheet.name}' of {path}"
        self.passes_through = opening.every_column
        headings, first_row = self._headings(sheet.header_row, merges)
        self._fill_down([merge for merge in merges if merge.top >= first_row])
        self._rows = self._rows[first_row:]
        self._offsets = [  # margins are no columns
            at
            for at, heading in enumerate(headings)
            if heading or any(row[at] is not None for row in self._rows)
        ]
        self.header = [headings[at] for at in self._offsets]
        self._lines = self._top + first_row + 1 + np.arange(len(self._rows))
        self._drop_blank_rows()
        self._drop_footnotes()
        self.size = len(self._rows)

    def _headings(self, header_row: int, merges: Sequence[Merge]) -> tuple[list[str], int]:
        """The headings, and the row below them. Merged headings may make the header taller."""
        crossing = [merge for merge in merges if merge.top <= header_row <= merge.bottom]
        top = min((merge.top for merge in crossing), default=header_row)
        bottom = max((merge.bottom for merge in crossing), default=header_row)
        tiers = [_texts(row) for row in self._rows[top : bottom + 1]]
        lowest = [next(filter(None, reversed(tier)), "") for tier in zip(*tiers, strict=True)]
        return lowest, bottom + 1

    def _fill_down(self, merges: Sequence[Merge]) -> None:
        """A cell that is merged over several rows belongs to each of them."""
        for merge in merges:
            rows = self._rows[merge.top : merge.bottom + 1]
            if rows and 0 <= merge.left < len(rows[0]):
                for row in rows[1:]:
                    row[merge.left] = rows[0][merge.left]

    def _drop_blank_rows(self) -> None:
        """A note in a column that has no heading does not make a row."""
        blank: Sequence[int] = range(len(self._rows))
        rows = self._rows
        for offset, heading in zip(self._offsets, self.header, strict=True):
            if heading:
                blank = [
                    at
                    for at in blank
                    if (cell := rows[at][offset]) is None
                    or (type(cell) is str and not cell.strip())
                ]
        if blank:
            kept = np.delete(np.arange(len(rows)), blank)
            self._rows = [rows[at] for at in kept.tolist()]
            self._lines = self._lines[kept]

    def _drop_footnotes(self) -> None:
        last_rows = self._rows[-layout.FOOT_LINES - layout.SAMPLE_ROWS :]
        texts = [_texts([row[at] for at in self._offsets]) for row in last_rows]
        if count := layout.count_footnotes(texts, self.header):
            self.notes = [layout.footnote_note(count, self.place(int(self._lines[-count])))]
            del self._rows[-count:]

    def column(self, position: int, rows: slice) -> Stored:
        return list(map(itemgetter(self._offsets[position]), self._rows[rows]))

    def lines(self, rows: slice) -> Ints:
        return self._lines[rows]

    def place(self, line: int, position: int | None = None) -> str:
        if position is None:
            return super().place(line)
        return f"cell {_letters(self._left + self._offsets[position])}{line} of {self.name}"


def _letters(column: int) -> str:
    """A for 0, Z for 25, AA for 26."""
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)


def _texts(row: Sequence[object]) -> list[str]:
    return [cell_text(cell).strip() for cell in row]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would search a sheet's rows for cycles again and again as they are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_open_document(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "content.xml" in archive.namelist()


def _merges(path: str, sheet: _Sheet) -> list[Merge]:
    if _is_open_document(path):
        return open_document_merges(path, sheet.name)
    return [Merge(top, left, bottom) for (top, left), (bottom, _) in sheet.cells.merged_cell_ranges]


def _open(path: str) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes; the limit is {MOST_WORKBOOK_BYTES:,}. Save "
                "the sheet as CSV."
            )
    try:
        return calamine.CalamineWorkbook.from_path(path)
    except calamine.PasswordError:
        raise InputError(f"{path} is encrypted. Save a copy without its password.") from None


def _chosen_sheet(path: str, opening: Opening) -> _Sheet:
    """The sheet that --sheet names, or else the one that has the wanted columns."""
    book = _open(path)
    if opening.options.sheet is not None:
        names = [_sheet_name(book.sheet_names, opening.options.sheet, path)]
    else:
        tables = [
            each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        shown = [each for each in tables if each.visible == calamine.SheetVisibleEnum.Visible]
        names = [each.name for each in shown]
    best = None
    fitting = []
    for name in names:
        if (sheet := _loaded(book, name, path, opening.wanted)) is None:
            continue
        if sheet.found == len(set(map(layout.folded, opening.wanted))):
            fitting.append(f"'{name}'")
        if best is None or sheet.found > best.found:
            best = sheet
    if len(fitting) > 1:
        raise InputError(
            f"Sheets {listing(fitting, most=14)} of {path} each have the columns. Name one with "
            "--sheet."
        )
    if best is None:
        what = f"Sheet '{names[0]}' of {path}" if len(names) == 1 else path
        raise InputError(f"{what} is empty. It needs a header and rows of data.")
    return best


def _sheet_name(names: Sequence[str], given: str, path: str) -> str:
    for name in (*(name for name in names if name == given), *names):
        if layout.folded(name) == layout.folded(given):
            return name
    if given.isdecimal() and len(given) < 9 and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    raise unknown("sheet", given, names, f" in {path}")


def _loaded(book: Any, name: str, path: str, wanted: Sequence[str]) -> _Sheet | None:
    """None if the sheet is empty."""
    too_large = InputError(
        f"Sheet '{name}' of {path} spans more cells than the limit of {MOST_SHEET_CELLS:,}. Delete "
        "any stray cell far from the table, or save the sheet as CSV."
    )
    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=not _is_open_document(path))
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):  # calamine's own, which is higher
            raise too_large from None
        raise
    if cells.height * cells.width > MOST_SHEET_CELLS:
        raise too_large
    head = cells.to_python(nrows=layout.HEAD_LINES, preserve_errors=True)
    rows = {at: row for at, row in enumerate(map(_texts, head)) if any(row)}
    if not rows:
        return None
    header = layout.find_header(list(rows.values()), wanted)
    return _Sheet(name, cells, next(islice(rows, header.at, None)), header.found)
