"""CSV, TSV and JSON."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import orjson

from cloglog_cli.output.cells import cells, number_text, valid_text, woven
from cloglog_cli.report.tables import Report, Table

# What a spreadsheet would run. Labels such as +/+ and -control are not formulas, and stay.
_FORMULA = r"[=@]|[-+].*[(|!]"


def csv(report: Report) -> Iterator[bytes]:
    return _delimited(report.only_table(), b",")


def tsv(report: Report) -> Iterator[bytes]:
    return _delimited(report.only_table(), b"\t")


def _delimited(pieces: Iterable[Table], delimiter: bytes) -> Iterator[bytes]:
    awkward = re.compile(b'[%b"\r\n]' % delimiter)

    def as_typed(text: str) -> bytes:
        raw = text.encode(errors="surrogateescape")
        return b'"%b"' % raw.replace(b'"', b'""') if awkward.search(raw) else raw

    def as_label(text: str) -> bytes:
        return as_typed("'" + text if re.match(_FORMULA, text) else text)

    for count, table in enumerate(pieces):
        columns = table.columns
        if count == 0:
            header = [
                *map(as_typed, table.cells.header if table.cells else ()),
                *map(as_label, columns),
            ]
            yield delimiter.join(header) + b"\n"
        if not table.size:
            continue
        parts: list[list[bytes]] = []
        own = table.cells.plain_csv if table.cells and delimiter == b"," else None
        if table.cells is not None and own is None:
            parts += [cells(column, as_typed, b"") for column in table.cells.columns()]
        for are_floats, run in groupby(columns.values(), lambda column: column.dtype.kind == "f"):
            if are_floats:
                text = number_text(np.column_stack(list(run)), b"")
                text = text if delimiter == b"," else text.replace(b",", delimiter)
                parts.append(text.split(b"]%b[" % delimiter))
            else:
                parts += [cells(column, as_label, b"") for column in run]
        if own is not None:  # the input as a template, which saves taking it apart
            (added,) = parts
            own = own.replace(b"\r\n", b"\n") if b"\r" in own else own
            yield own.replace(b"%", b"%%").replace(b"\n", b",%b\n") % tuple(added)
            continue
        divided = [item for part in parts for item in (delimiter, part)]
        yield woven([*divided[1:], b"\n"], table.size)


def _json_text(text: str) -> bytes:
    return orjson.dumps(valid_text(text))


def _json_rows(table: Table) -> bytes:
    """Each row on a line of its own, with a comma before it."""
    columns = table.flattened(typed=True)
    parts: list[list[bytes] | bytes] = []
    for name, column in columns.items():
        parts.append((b", " if parts else b",\n    {") + _json_text(name) + b": ")
        parts.append(cells(column, _json_text, b"null", b'"'))
    return woven([*parts, b"}"], table.size)


def json_object(report: Report) -> Iterator[bytes]:
    opening = b"{\n"
    for name, pieces in report.tables.items():
        opening += b'  "%b": [' % name.encode()
        for table in pieces:
            if rows := _json_rows(table):
                yield opening + rows[1:] if opening else rows
                opening = b""
        opening += b"\n  ],\n"
    members = [b'  "notes": [%b]' % b", ".join(_json_text(str(note)) for note in report.notes)]
    members += [
        b'  "%b": %b' % (name.encode(), orjson.dumps(value)) for name, value in report.extra.items()
    ]
    yield opening + b",\n".join(members) + b"\n}\n"


def bare_numbers(report: Report) -> Iterator[bytes]:
    for table in report.only_table():
        (column,) = table.columns.values()
        yield number_text(column, b"").replace(b",", b"\n") + b"\n"
