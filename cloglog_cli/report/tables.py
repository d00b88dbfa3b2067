"""What an analysis returns: named tables and notes, with no layout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import Cells, Columns, free_name


class Table(NamedTuple):
    columns: Columns
    cells: Cells | None = None  # these come first
    numeric_cells: Mapping[str, Array] = {}  # the values of those that were read as numbers
    headings: Mapping[str, str] = {}  # for people, where the column's name will not do
    shown: Sequence[str] = ()  # for people, if not every column in its order

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def flattened(self, typed: bool = False) -> Columns:
        """Every column. With `typed`, input columns that were read as numbers are numbers."""
        if self.cells is None:
            return self.columns
        flat: Columns = {}
        for name, column in zip(self.cells.header, self.cells.columns(), strict=True):
            flat[free_name(name, flat)] = self.numeric_cells.get(name, column) if typed else column
        return flat | self.columns


class Report(NamedTuple):
    """Each table comes in pieces, which may be lazy: notes are complete once they are read."""

    tables: Mapping[str, Iterable[Table]]
    notes: list[str]
    facts: Sequence[tuple[str, str]] = ()  # for people: what was fitted, and how
    sentences: Sequence[str] = ()  # for people: what the numbers mean
    level: float | None = None
    extra: Mapping[str, Any] = {}  # further members of the JSON object
    failed: bool = False
    digits: int = 4  # significant digits, on a terminal
