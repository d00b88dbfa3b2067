"""Rows typed as options: --at x=1,2,3 and --at x=FROM:TO:COUNT, in every combination."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints, spans
from cloglog_cli.core.columns import Cells, text_column
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import Settings, assignments
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.data.converter import cell_text
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels, from_cells
from cloglog_cli.data.layout import find_column
from cloglog_cli.data.numbers import Spelling, number_label, read_number, rounded

Result = TypeVar("Result")
MOST_GRID_ROWS = 10_000_000
_BATCH_ROWS = 1 << 16


class _Points(Sequence[str]):
    """FROM:TO:COUNT as labels. They are written on demand, because millions would fill memory."""

    def __init__(self, start: float, stop: float, count: int) -> None:
        self._start = start
        self._stop = stop
        self._count = count

    def __len__(self) -> int:
        return self._count

    def values(self, places: Ints) -> Floats:
        step = (self._stop - self._start) / max(self._count - 1, 1)
        is_last = (places == self._count - 1) & (places > 0)
        return rounded(np.where(is_last, self._stop, places * step + self._start), 15) + 0.0

    def __getitem__(self, at: Any) -> Any:
        places = range(self._count)[at]
        labels = list(map(number_label, self.values(np.array(places, ndmin=1)).tolist()))
        return labels if isinstance(at, slice) else labels[0]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self[span] for span in spans(self._count, _BATCH_ROWS))


def _axis(name: str, given: object, option: str, labels: Sequence[str]) -> Labels:
    if not isinstance(given, str):
        values = given if isinstance(given, Iterable) else [given]
        return from_cells(cell_text(value).strip() for value in values)
    parts = [read_number(part.strip()) for part in given.split(":")]
    if len(parts) == 3 and None not in parts:
        start, stop, count = (part or 0.0 for part in parts)
        if not (1 <= count <= MOST_GRID_ROWS and count.is_integer()):
            raise InputError(
                f"In {option} {name}={given}, the last number is how many points (FROM:TO:COUNT), "
                f"so it must be whole and between 1 and {MOST_GRID_ROWS:,}."
            )
        if not math.isfinite(stop - start):
            raise InputError(f"In {option} {name}={given}, FROM and TO must be finite.")
        points = cast(list[str], _Points(start, stop, int(count)))
        return Labels(np.arange(int(count), dtype=np.int32), points)
    if awkward := [label for label in labels if "," in label and label in given]:  # (0, 65]
        whole = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
        given = re.sub(rf"(^|,) *({whole})(?= *(?:,|$))", r'\1"\2"', given)
    cells = next(csv.reader([given.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
    return from_cells(cell.strip() for cell in cells)


def typed_rows(
    columns: Mapping[str, Column], rows: Ints, option: str, cells: Cells | None = None
) -> Dataset:
    """Rows that came from an option, not from a file."""
    data = Dataset(
        dict(columns), rows + 1, lambda row: f"row {row} of {option}", Spelling("."), cells
    )
    data.remedy = "Give numbers, as in x=1,2,3 or x=FROM:TO:COUNT."
    return data


class GridRows(NamedTuple):
    header: Sequence[str]
    cells: Sequence[Column]

    def columns(self) -> list[Array]:
        return [
            text_column(column.labels)[column.codes]
            if isinstance(column, Labels)
            else text_column(_written(column).decode().split(","))
            for column in self.cells
        ]

    @property
    def plain_csv(self) -> bytes | None:
        columns = []
        for column in self.cells:
            if not isinstance(column, Labels):
                columns.append(_written(column).split(b","))
            elif re.search(r'[,"\r\n\udc80-\udcff]', "".join(column.labels)):
                return None
            else:
                written = np.array([label.encode() for label in column.labels], object)
                columns.append(written[column.codes].tolist())
        return b"\n".join(map(b",".join, zip(*columns, strict=True))) + b"\n" if columns else None


def _written(values: Floats) -> bytes:
    """With commas between them."""
    import orjson

    listed = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    return (listed + b",").replace(b".0,", b",")[:-1]


def _for_batch(column: Labels) -> Column:
    """Without the labels of other batches, which each batch would otherwise read again."""
    if isinstance(column.labels, _Points):
        return column.labels.values(column.codes)
    if len(column.labels) <= len(column.codes):
        return column
    used, codes = np.unique(column.codes, return_inverse=True)
    return Labels(codes, [column.labels[at] for at in used.tolist()])


class Grid:
    """Every combination of its axes, the last changing fastest. An axis may set several columns."""

    def __init__(self, axes: Sequence[Mapping[str, Labels]], name: str) -> None:
        self.name, self.axes = name, axes
        self.header = [column for axis in axes for column in axis]
        self._shape = [len(next(iter(axis.values())).codes) for axis in axes]
        self.size = math.prod(self._shape)
        if not 0 < self.size <= MOST_GRID_ROWS:
            raise InputError(
                f"{name} gives {self.size:,} combinations. Give between 1 and {MOST_GRID_ROWS:,}."
            )

    def cells(self, rows: Ints) -> dict[str, Labels]:
        positions = np.unravel_index(rows, self._shape) if self._shape else ()
        return {
            name: column._replace(codes=column.codes[at])
            for axis, at in zip(self.axes, positions, strict=True)
            for name, column in axis.items()
        }

    def rows(self, rows: Ints, names: Iterable[str]) -> Dataset:
        cells = list(map(_for_batch, self.cells(rows).values()))
        columns: dict[str, Column] = {
            name: cells[find_column(self.header, name, self.name)] for name in names
        }
        return typed_rows(columns, rows, self.name, GridRows(self.header, cells))

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        def read(span: slice) -> Result:
            return work(self.rows(np.arange(span.start, span.stop), names))

        return ordered_map(read, spans(self.size, _BATCH_ROWS))


def parse_grid(given: Settings, option: str, labels: Sequence[str]) -> Grid:
    """`labels` are kept whole, even if they hold commas."""
    settings = assignments(given, option).items()
    return Grid(
        [{name: _axis(name, value, option, labels)} for name, value in settings],
        option,
    )
