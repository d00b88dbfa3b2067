"""The numbers that `convert` takes: typed as arguments, piped a line each, or in a column."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import orjson

from cloglog_cli.core.errors import InputError
from cloglog_cli.data.numbers import Spelling, decimal_mark, read_numbers
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.links.conversion import ScaleValues

if TYPE_CHECKING:
    from cloglog_cli.data.dataset import Dataset

_LONGEST_LINE = 1 << 20


def read_values(
    cells: Sequence[str], place: Callable[[int], str], options: ReadOptions
) -> ScaleValues:
    """Numbers as people type them. Infinite ones are allowed, as they are the scales' limits."""
    spelling = Spelling(decimal_mark(options.decimal), na=options.na)
    advice = (
        "Give one number for each argument or line. For a file with a header, use --column NAME "
        "FILE."
    )
    return ScaleValues(read_numbers(cells, place, spelling, advice), place, lambda: cells)


def line_values(blocks: Iterable[bytes], options: ReadOptions) -> Iterator[ScaleValues]:
    """One value for each line, as soon as the line is complete."""
    rest, first_line = b"", 1
    for block in blocks:
        lines, newline, rest = (rest + block).rpartition(b"\n")
        if len(rest) > _LONGEST_LINE:
            raise InputError(
                f"Line {first_line} of standard input never ends. Give one number for each line."
            )
        if newline:
            yield (values := _of_lines(lines, first_line, options))
            first_line += len(values.numbers)
    if rest.strip():
        yield _of_lines(rest, first_line, options)


def _of_lines(lines: bytes, first_line: int, options: ReadOptions) -> ScaleValues:
    def place(row: int) -> str:
        return f" at line {first_line + row}"

    # Most input is plain enough to be JSON, whose parser is far faster than float().
    could_mislead = any(mark in lines for mark in (b",", b"t", b"f")) or not lines.strip()
    if not (options.decimal or options.na or could_mislead):
        with suppress(orjson.JSONDecodeError, struct.error):
            numbers = orjson.loads(b"[%b]" % lines.replace(b"\n", b","))
            packed = struct.pack(f"{len(numbers)}d", *numbers)
            return ScaleValues(np.frombuffer(packed), place, lambda: lines.split(b"\n"))
    return read_values(lines.decode(errors="replace").split("\n"), place, options)


def column_values(batch: "Dataset", name: str) -> ScaleValues:
    def place(row: int) -> str:
        return f" at {batch.place(row, name)}, column '{name}',"

    # The limits of a scale are infinite, which no other column of numbers may be.
    numbers = batch.numbers(name, may_be_infinite=True)
    return ScaleValues(numbers, place, lambda: batch.typed_cells(name))


def array_values(values: object) -> ScaleValues:
    """From Python: a number, a sequence or a Series."""
    import pandas as pd

    try:
        series = pd.Series([values] if np.isscalar(values) else values)
        numbers = series.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"convert takes numbers, or data with column=NAME: {error}") from error
    return ScaleValues(numbers, lambda row: f" at position {row}")
