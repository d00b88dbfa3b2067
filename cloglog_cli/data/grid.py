"""Rows typed as options: --at x=1,2,3 and --at x=FROM:TO:COUNT, in every combination."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from cloglog_cli.core.arrays import Array, Ints, spans
from cloglog_cli.core.columns import Cells, text_column
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import Settings, assignments
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels, from_cells
from cloglog_cli.data.layout import find_column
from cloglog_cli.data.numbers import Spelling, number_label, read_number

Result = TypeVar("Result")
MOST_GRID_ROWS = 10_000_000


def _cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _values(name: str, given: object, option: str, labels: Sequence[str]) -> list[str]:
    if not isinstance(given, str):
        return [_cell(value) for value in (given if isinstance(given, Iterable) else [given])]
    parts = [read_number(part.strip()) for part in given.split(":")]
    if len(parts) == 3 and None not in parts:
        start, stop, count = (part or 0.0 for part in parts)
        if not (1 <= count <= MOST_GRID_ROWS and count.is_integer()):
            raise InputError(
                f"In {option} {name}={given}, the last number is how many points (FROM:TO:COUNT), "
                f"so it must be whole and between 1 and {MOST_GRID_ROWS:,}."
            )
        return [number_label(value) for value in np.linspace(start, stop, int(count)).tolist()]
    if awkward := [label for label in labels if "," in label and label in given]:  # (0, 65]
        whole = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
        given = re.sub(rf"(^|,) *({whole})(?= *(?:,|$))", r'\1"\2"', given)
    cells = next(csv.reader([given.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
    return [cell.strip() for cell in cells]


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
    cells: Sequence[Labels]

    def columns(self) -> list[Array]:
        return [text_column(column.labels)[column.codes] for column in self.cells]

    @property
    def plain_csv(self) -> None:
        return None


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
        cells = list(self.cells(rows).values())
        columns: dict[str, Column] = {
            name: cells[find_column(self.header, name, self.name)] for name in names
        }
        return typed_rows(columns, rows, self.name, GridRows(self.header, cells))

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        for span in spans(self.size, 1 << 16):
            yield work(self.rows(np.arange(span.start, span.stop), names))


def parse_grid(given: Settings, option: str, labels: Sequence[str]) -> Grid:
    """`labels` are kept whole, even if they hold commas."""
    settings = assignments(given, option).items()
    return Grid(
        [{name: from_cells(_values(name, value, option, labels))} for name, value in settings],
        option,
    )
