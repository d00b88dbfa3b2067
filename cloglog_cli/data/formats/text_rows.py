"""Split a chunk of text into rows with the csv module. This route defines what a file means."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import InputError, counted
from cloglog_cli.data.formats.chunks import Chunk
from cloglog_cli.data.formats.text_layout import TextLayout, hides_blank_cell, records
from cloglog_cli.data.layout import FOOT_LINES, SAMPLE_ROWS, count_footnotes, is_blank
from cloglog_cli.data.numbers import is_number

_END = "\0end"  # put after the text: an open quote swallows it


class Rows(NamedTuple):
    lines: list[int]
    cells: list[list[str]]  # each as wide as the header
    footnote_lines: list[int]


class TextRows(NamedTuple):
    """A chunk's cells, for passing through."""

    header: Sequence[str]
    rows: Callable[[], list[list[str]]]
    as_csv: Callable[[], bytes | None] = lambda: None

    def columns(self) -> list[Array]:
        rows = self.rows()
        return [text_column(row[at] or None for row in rows) for at in range(len(self.header))]

    @property
    def plain_csv(self) -> bytes | None:
        return self.as_csv()


def split_rows(chunk: Chunk, layout: TextLayout, name: str) -> Rows:
    text = chunk.text.decode(errors="surrogateescape").replace("\r\r\n", "\n")
    *found, (_, last) = records(text + _END, layout.delimiter)
    width = len(layout.header)
    physical: list[str] = []
    if layout.heading_spans or len(found) != chunk.line_count or "\r" in text:
        physical = io.StringIO(text, newline="").readlines()
    lines = []
    cells = []
    start = 0
    for end, row in found:
        if end > start + 1 and not _are_quotes_closed(physical[start:end], layout.delimiter):
            raise _open_quote(chunk.first_line + start, name)
        # In a file of one column, "" is how a missing value is written.
        if not is_blank(row) or (width == 1 and row == [""]):
            lines.append(chunk.first_line + start)
            cells.append(row)
        start = end
    if last != [_END]:
        raise _open_quote(chunk.first_line + start, name)
    size = len(cells) - (_count_footnotes(cells, layout) if chunk.is_last else 0)
    rows = Rows(lines[:size], cells[:size], footnote_lines=lines[size:])
    for at, row in enumerate(rows.cells):
        if len(row) != width:
            rows.cells[at] = _squared(row, layout, f"line {lines[at]} of {name}")
    for line in rows.lines if layout.heading_spans else ():
        if hides_blank_cell(physical[line - chunk.first_line], layout.heading_spans):
            raise InputError(
                f"The row at line {line} of {name} does not line up with the header. Write NA "
                "in a blank cell, and put quotes around a label that has a space."
            )
    return rows


def _count_footnotes(cells: list[list[str]], layout: TextLayout) -> int:
    rows = cells[-FOOT_LINES - SAMPLE_ROWS :]
    if layout.delimiter == " ":  # a sentence is split into as many cells as it has words
        numeric = [row for row in rows if any(map(is_number, row))]
        rows = [
            [" ".join(row)] if numeric and _is_sentence(row, len(layout.header)) else row
            for row in rows
        ]
    return count_footnotes(rows, layout.header)


def _is_sentence(row: list[str], width: int) -> bool:
    is_marked = row[0].endswith(":") or row[0].startswith(("*", "†", "#"))
    return is_marked or (len(row) != width and not any(map(is_number, row)))


def may_end_otherwise(chunk: Chunk, layout: TextLayout) -> bool:
    """Whether the last line may be a footnote or leave a quote open. Arrow would let both pass."""
    if not (chunk.is_last or b'"' in chunk.text):
        return False
    line = chunk.text[chunk.text.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
    *found, (_, last) = records(line + _END, layout.delimiter)
    if last != [_END]:
        return True
    row = found[-1][1]
    return (
        chunk.is_last and not is_blank(row) and _count_footnotes([*layout.sample, row], layout) > 0
    )


def _are_quotes_closed(lines: list[str], delimiter: str) -> bool:
    """Two quotes that were each left open would swallow the rows between them."""
    padding = rf'" +(?={re.escape(delimiter)}|\r?$)'
    lines = [re.sub(padding, '"', line) for line in lines]
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _open_quote(line: int, name: str) -> InputError:
    return InputError(f"A quote at line {line} of {name} is never closed. Close it.")


def _squared(row: list[str], layout: TextLayout, place: str) -> list[str]:
    """A row at the header's width, if only trailing delimiters differ."""
    width = len(layout.header)
    if is_blank(row[width:]) and is_blank(layout.header[len(row) :]):
        return (row + [""] * width)[:width]
    named = max((at + 1 for at, name in enumerate(layout.header) if name), default=0)
    if len(row) > named:
        fix = "Put quotes around cells that hold the delimiter, or check --delimiter."
    elif layout.delimiter == " ":
        fix = "Write NA in each blank cell, or remove the row."
    else:
        fix = "Fill in the missing cells, or remove the row."
    raise InputError(
        f"The row at {place} has {counted(len(row), 'cell')}, but the header "
        f"(line {layout.header_line}) has {named}. {fix}"
    )
