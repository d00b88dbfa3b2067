"""Find a text file's delimiter and header from its first lines."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from cloglog_cli.core.errors import InputError
from cloglog_cli.data.layout import HEAD_LINES, SAMPLE_ROWS, find_header, is_blank, is_units_row
from cloglog_cli.data.numbers import is_number
from cloglog_cli.data.source import ReadOptions

_DETECTED = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_SPELT_OUT = _DETECTED | {"\\t": "\t", "pipe": "|"}
_NO_DELIMITER = "\x1f"  # for one column, where a semicolon would suggest decimal commas
_SPACED_CELL = r'"[^"]*"|\S+'
csv.field_size_limit(2**31 - 1)  # a long comment in an unused column is no fault


class TextLayout(NamedTuple):
    delimiter: str
    header: list[str]
    header_line: int
    lines_above_rows: int  # the header, and any rule of dashes or row of units beneath it
    sample: list[list[str]]  # the first rows
    found: int  # how many of the wanted names the header holds
    units_line: int | None
    heading_spans: Sequence[tuple[int, int]] = ()  # in aligned text, where each heading stands

    @property
    def is_regular(self) -> bool:
        full = sum(len(row) == len(self.header) for row in self.sample)
        return 2 * full >= len(self.sample)

    def merit(self) -> tuple[int, bool, bool, bool, int]:
        width = len(self.header)
        return self.found, width > 1, self.is_regular, self.delimiter != " ", width


def records(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Each record, with the number of the line on which it ends."""
    if delimiter == " ":  # a space at the end of a line would count as one more cell
        text = re.sub(r"(?m)(?<! ) ++(?=\r?$)", "", text.replace("\t", " "))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, record) for record in reader]


def first_lines(text: bytes, count: int) -> list[bytes]:
    """Lines as the csv module counts them: a bare carriage return ends one too."""
    return b"".join(islice(io.BytesIO(text), count)).splitlines(keepends=True)[:count]


def detect(head: bytes, wanted: Sequence[str], options: ReadOptions, name: str) -> TextLayout:
    delimiter = options.delimiter
    if b"\0" in head[:4096] or head.startswith((b"PK\x03\x04", b"\x1f\x8b", b"PAR1")):
        raise InputError(
            f"{name} is not UTF-8 text. For UTF-16, pass --encoding utf-16. A workbook or any "
            "other format needs a file with its extension, such as .xlsx, .parquet or .gz."
        )
    lines = [line.decode(errors="surrogateescape") for line in first_lines(head, HEAD_LINES)]
    text = "".join(lines)
    present = [mark for mark in _DETECTED.values() if mark in text or mark == ";"]
    layouts = [
        layout
        for mark in ([_given_delimiter(delimiter)] if delimiter else present)
        if (layout := _layout_under(mark, lines, wanted, options.na))
        and (delimiter or mark != " " or _is_plainly_spaced(layout, lines))
    ]
    if not layouts:
        raise InputError(f"{name} is empty. It needs a header line and rows of data.")
    best = max(layouts, key=TextLayout.merit)
    if len(best.header) == 1 and best.delimiter == ";" and ";" not in text:
        return best._replace(delimiter=_NO_DELIMITER)
    if best.delimiter == " ":
        return best._replace(heading_spans=_heading_spans(lines, best))
    return best


def _is_plainly_spaced(layout: TextLayout, lines: list[str]) -> bool:
    """Spaces are in most files, so they divide cells only where that plainly works."""
    return layout.found > 0 and layout.is_regular and "\t" not in lines[layout.header_line - 1]


def _given_delimiter(given: str) -> str:
    delimiter = _SPELT_OUT.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"--delimiter is '{given}'. Give one character, or 'tab' or 'space'.")
    return delimiter


def _layout_under(
    delimiter: str, lines: list[str], wanted: Sequence[str], na: Sequence[str]
) -> TextLayout | None:
    rows = [(line, row) for line, row in records("".join(lines), delimiter) if not is_blank(row)]
    if not rows:
        return None
    at, found = find_header([row for _, row in rows], wanted)
    header = [cell.strip() for cell in rows[at][1]]
    has_rule = at + 1 < len(rows) and all(map(_is_rule, rows[at + 1][1]))
    last_above = at + has_rule
    units_line = None
    if last_above + 2 < len(rows) and is_units_row(rows[last_above + 1][1], na):
        last_above += 1
        units_line = rows[last_above][0]
    below = rows[last_above + 1 :][:SAMPLE_ROWS]
    sample = [[cell.strip() for cell in row] for _, row in below]
    header_text = lines[rows[at][0] - 1]
    if below and _has_row_names(header, sample, header_text, lines[below[0][0] - 1], delimiter):
        header = ["", *header]
    return TextLayout(
        delimiter=delimiter,
        header=header,
        header_line=rows[at][0],
        lines_above_rows=rows[last_above][0],
        sample=sample,
        found=found,
        units_line=units_line,
    )


def _is_rule(cell: str) -> bool:
    return bool(re.fullmatch(r"(?:[-=+:| ]*[-=]{3}[-=+:| ]*+)?", cell[:200]))


def _has_row_names(
    header: list[str], sample: list[list[str]], header_text: str, row_text: str, delimiter: str
) -> bool:
    """R starts each row with a name that has no heading: quoted, or else a row's number."""
    named = [row for row in sample if len(row) == len(header) + 1]
    # In spaced text a blank cell leaves a row short, and that row is refused later.
    fewest = len(sample) // 2 + 1 if delimiter == " " else len(sample)
    if len(named) < fewest or not any(row[-1] for row in named):
        return False
    if row_text.startswith('"'):
        return True
    names = [row[0] for row in sample]
    if delimiter != " " or not all(map(str.isdecimal, names)):
        return False
    if not header_text[: row_text.index(names[0]) + len(names[0])].strip():  # as printed
        return True
    # A label of two words in every row would look the same, but such files are aligned.
    return "  " not in header_text + row_text and names == [str(at + 1) for at in range(len(names))]


def _heading_spans(lines: list[str], layout: TextLayout) -> list[tuple[int, int]]:
    """Empty unless most rows have something beneath every heading."""
    headings = re.finditer(_SPACED_CELL, lines[layout.header_line - 1].expandtabs())
    spans = [heading.span() for heading in headings]
    rows = [line.expandtabs() for line in lines[layout.lines_above_rows :] if line.strip()]
    full = sum(all(row[start:end].strip() for start, end in spans) for row in rows)
    return spans if 2 * full > len(rows) and any("  " in row for row in rows) else []


def hides_blank_cell(line: str, heading_spans: Sequence[tuple[int, int]]) -> bool:
    """Whether a row of aligned text has enough cells only because a label is two words."""
    line = line.expandtabs()
    if all(line[start:end].strip() for start, end in heading_spans):
        return False
    pairs = re.findall(r"(?<!\S)(?=(\S+) (\S+))", re.sub(r'"[^"]*"', "0", line))
    return any(not (is_number(left) and is_number(right)) for left, right in pairs)
