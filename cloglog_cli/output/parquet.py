"""One table as Parquet, a row group at a time, with the notes in the file's metadata."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from cloglog_cli.core.arrays import Array
from cloglog_cli.output.cells import valid_text
from cloglog_cli.report.tables import Report, Table

NOTES_KEY = "cloglog.notes"
_GROUP_BYTES = 1 << 25  # large enough to read quickly, and small enough to wait in memory


class _Sink(io.RawIOBase):
    """Holds what Arrow has written until it is passed on."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._waiting.append(bytes(data))
        return len(data)

    def drained(self) -> bytes:
        written = b"".join(self._waiting)
        self._waiting.clear()
        return written


def _arrow_column(values: Array) -> Any:
    """What is undefined is null."""
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    first = next((value for value in values if value is not None), "")
    if not isinstance(first, str):
        return pa.array(values, pa.int64())
    try:
        return pa.array(values, pa.string())
    except UnicodeError:
        return pa.array([value and valid_text(value) for value in values], pa.string())


def _row_groups(pieces: Iterable[Table]) -> Iterator[Any]:
    waiting = []
    size = 0
    schema = None
    for table in pieces:
        columns = table.flattened(typed=True)
        arrays = list(map(_arrow_column, columns.values()))
        piece = pa.table(arrays, names=list(map(valid_text, columns)))
        schema = piece.schema if schema is None else schema
        waiting.append(piece.cast(schema))
        size += piece.nbytes
        if size >= _GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting = []
            size = 0
    if waiting or schema is None:
        yield pa.concat_tables(waiting) if waiting else pa.table({})


def parquet(report: Report) -> Iterator[bytes]:
    groups = _row_groups(report.only_table())
    group = next(groups)
    sink = _Sink()
    texts = [field.name for field in group.schema if not pa.types.is_floating(field.type)]
    with ParquetWriter(sink, group.schema, use_dictionary=texts) as writer:
        while group is not None:
            writer.write_table(group)
            yield sink.drained()
            group = next(groups, None)
        notes = [valid_text(str(note)) for note in report.notes]
        writer.add_key_value_metadata({NOTES_KEY: orjson.dumps(notes).decode()})
    yield sink.drained()
