"""Read delimited text. Arrow parses regular chunks; small or untidy ones go row by row."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import InputError, counted
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.data import layout, numbers, source
from cloglog_cli.data.chunks import Chunk, chunks
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels, from_cells

Result = TypeVar("Result")

_WORTH_ARROW = 1 << 17  # bytes; below this, loading Arrow takes longer than the csv module
_MANY_VALUES = 30  # more distinct numbers than this, and a column is parsed straight to floats
_END = "\0end"


class TypedRows(NamedTuple):
    """A chunk's cells, for passing through."""

    header: Sequence[str]
    rows: Callable[[], list[list[str]]]
    plain_csv: bytes | None

    def columns(self) -> list[Array]:
        rows = self.rows()
        return [text_column(row[at] or None for row in rows) for at in range(len(self.header))]


def _has_bare_return(text: bytes) -> bool:
    if b"\r" not in text:
        return False
    letters = np.frombuffer(text, np.uint8)
    return bool((letters[np.flatnonzero(letters == ord("\r")) + 1] != ord("\n")).any())


class DelimitedFile:
    def __init__(self, path: str, wanted: Sequence[str], options: source.ReadOptions) -> None:
        self.name = source.display_name(path)
        blocks = source.blocks(path, options.encoding)
        head = next(blocks, b"").removeprefix(b"\xef\xbb\xbf")
        if b"\r" in head[:65536] and b"\n" not in head[:65536]:  # Excel's "CSV (Macintosh)"
            head = head.replace(b"\r", b"\n")
            blocks = (block.replace(b"\r", b"\n") for block in blocks)
        head = head.replace(b"\r\r\n", b"\r\n")
        self._layout = layout.detect(head, wanted, options, self.name)
        self.header = self._layout.header
        self._delimiter = self._layout.spelling.delimiter
        above = b"".join(layout.first_lines(head, self._layout.header_lines))
        self._blocks = chain([head[len(above) :]], blocks)
        self._is_small = len(head) < _WORTH_ARROW
        self._marks: dict[str, str] = {}

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        places = {name: layout.find_column(self.header, name, self.name) for name in names}
        may_be_floats = set(places.values()) - {places[name] for name in as_text}
        width = len(self.header)
        sample = [row for row in self._layout.sample if len(row) == width]
        floats = {
            at
            for at in (() if self._is_small else may_be_floats)
            if self._are_many_numbers(list({row[at] for row in sample}))
        }

        def read(chunk: Chunk) -> Result:
            batch = self._by_arrow(chunk, places, floats) or self._row_by_row(chunk, places)
            for name, at in places.items():
                column = batch.columns[name]
                labels = column.labels if isinstance(column, Labels) else []
                if len(labels) > 2000 and at in may_be_floats and self._are_many_numbers(labels):
                    floats.add(at)
            if not (batch.spelling.given or batch.spelling.seen):
                self._check_decimal_marks(batch, [name for name in names if name not in as_text])
            return work(batch)

        first_line = self._layout.header_lines + 1
        return ordered_map(read, chunks(self._blocks, first_line, self._delimiter, self.name))

    def _check_decimal_marks(self, batch: Dataset, names: Sequence[str]) -> None:
        """Where the first rows do not show the mark, each batch finds it, and all must agree."""
        for name in () if self._is_small else names:
            column = batch.columns[name]
            if isinstance(column, Labels):
                marks = numbers.marks_in_use(column.labels)
                dotted = any("." in label and numbers.read_number(label) for label in column.labels)
                mark = "," if "," in marks else "." if dotted and self._delimiter != ";" else ""
            else:
                mark = "." if (column % 1 > 0).any() else ""
            if mark and self._marks.setdefault(name, mark) != mark:
                raise InputError(
                    f"Column '{name}' of {self.name} has numbers with points and numbers with "
                    "commas. Say which is the decimal mark with --decimal."
                )

    def _decimal_mark(self) -> str | None:
        spelling = self._layout.spelling
        return spelling.given or spelling.seen or (None if self._delimiter == ";" else ".")

    def _are_many_numbers(self, labels: list[str]) -> bool:
        if self._is_small or len(labels) <= _MANY_VALUES or self._decimal_mark() is None:
            return False
        return not numbers.parse(labels[:200], self._layout.spelling).words.any()

    def _batch(self, columns: dict[str, Column], lines: Array, cells: TypedRows) -> Dataset:
        return Dataset(
            columns, lines, lambda line: f"line {line} of {self.name}", self._layout.spelling, cells
        )

    def _by_arrow(
        self, chunk: Chunk, places: Mapping[str, int], floats: set[int]
    ) -> Dataset | None:
        """None if the chunk has a ragged or empty row, a line break in a cell or an odd number."""
        if self._is_small or self._layout.padded_quotes or _has_bare_return(chunk.text):
            return None
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        from cloglog_cli.data.arrow import to_column

        spelling = self._layout.spelling
        text = pa.dictionary(pa.int32(), pa.string())
        kinds = {str(at): pa.float64() if at in floats else text for at in places.values()}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(chunk.text),
                arrow_csv.ReadOptions(
                    column_names=[str(at) for at in range(len(self.header))],
                    use_threads=False,
                    block_size=len(chunk.text) + 1,
                ),
                arrow_csv.ParseOptions(delimiter=self._delimiter),
                arrow_csv.ConvertOptions(
                    column_types=kinds,
                    include_columns=list(kinds) or ["0"],
                    null_values=["", *numbers.MISSING_LABELS, *spelling.na],
                    decimal_point=self._decimal_mark() or ".",
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != chunk.line_count or (b'"' in chunk.text and self._is_cut(chunk)):
            return None
        columns: dict[str, Column] = {}
        blank = np.ones(table.num_rows, bool)
        for name, at in places.items():
            column = columns[name] = to_column(table[str(at)].chunk(0))
            if isinstance(column, Labels):
                blank &= "" in column.labels and column.codes == column.labels.index("")
            elif np.isfinite(column.sum()):
                blank[:] = False
            elif np.isinf(column).any():
                return None
            else:
                blank &= np.isnan(column)
            if not isinstance(column, Labels):
                columns[name] = numbers.without_missing_codes(column, spelling)
        if blank.any():
            filler = f'{self._delimiter}" \t'.encode()
            lines = chunk.text.splitlines()
            if any(not lines[row].strip(filler) for row in np.flatnonzero(blank)):
                return None
        plain = chunk.text if self._delimiter == "," else None
        cells = TypedRows(self.header, lambda: self._rows(chunk)[1], plain)
        return self._batch(columns, chunk.first_line + np.arange(table.num_rows), cells)

    def _is_cut(self, chunk: Chunk) -> bool:
        """Whether the last line leaves a quote open, which Arrow would let pass."""
        last = chunk.text[chunk.text.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
        return layout.records(last + _END, self._delimiter)[-1][1] != [_END]

    def _rows(self, chunk: Chunk) -> tuple[list[int], list[list[str]]]:
        text = chunk.text.decode(errors="surrogateescape").replace("\r\r\n", "\n")
        *records, (_, last) = layout.records(text + _END, self._delimiter)
        width = len(self.header)
        named = max((at + 1 for at, name in enumerate(self.header) if name), default=0)
        lines, rows, line = [], [], chunk.first_line
        physical: list[str] = []
        for end, row in records:
            if chunk.first_line + end > line + 1:
                physical = physical or io.StringIO(text, newline="").readlines()
                self._check_quotes(physical[line - chunk.first_line : end], line)
            # In a file of one column, "" is how a missing value is written.
            if not layout.is_blank(row) or (width == 1 and row == [""]):
                if len(row) != width:
                    if len(row) < named or not layout.is_blank(row[width:]):
                        raise self._ragged(line, len(row), named)
                    row = (row + [""] * width)[:width]  # only trailing delimiters differ
                lines.append(line)
                rows.append(row)
            line = chunk.first_line + end
        if last != [_END]:
            raise self._open_quote(line)
        return lines, rows

    def _check_quotes(self, lines: list[str], first_line: int) -> None:
        """Two quotes that were each left open would swallow the rows between them."""
        padding = rf'" +(?={re.escape(self._delimiter)}|\r?$)'
        lines = [re.sub(padding, '"', line) for line in lines]
        try:
            list(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise self._open_quote(first_line) from None

    def _open_quote(self, line: int) -> InputError:
        return InputError(f"A quote at line {line} of {self.name} is never closed. Close it.")

    def _ragged(self, line: int, cells: int, expected: int) -> InputError:
        fix = (
            "Fill in the missing cells, or remove the row."
            if cells < expected
            else "Put quotes around cells that hold the delimiter, or check --delimiter."
        )
        return InputError(
            f"The row at line {line} of {self.name} has {counted(cells, 'cell')}, but the header "
            f"(line {self._layout.header_lines}) has {expected}. {fix}"
        )

    def _row_by_row(self, chunk: Chunk, places: Mapping[str, int]) -> Dataset:
        lines, rows = self._rows(chunk)
        columns: dict[str, Column] = {
            name: from_cells(row[at].strip() for row in rows) for name, at in places.items()
        }
        cells = TypedRows(self.header, lambda: rows, None)
        return self._batch(columns, np.array(lines, np.intp), cells)
