"""Columns by name, the form in which every table travels."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from cloglog_cli.core.arrays import Array

# Floats (NaN is undefined), integers, or objects that are text or None.
Columns: TypeAlias = dict[str, Array]


class Cells(Protocol):
    """Input rows that pass through to the output as they were typed."""

    @property
    def header(self) -> Sequence[str]: ...

    def columns(self) -> list[Array]: ...

    @property
    def plain_csv(self) -> bytes | None:
        """The rows' own bytes, where those are already CSV with a line for each."""


@runtime_checkable
class TypedCells(Protocol):
    """Cells of a format that stores types."""

    def typed_columns(self) -> list[Any]: ...


def typed_columns(cells: Cells) -> list[Any]:
    """For each column, the NumPy or Arrow array that its format stored, or else None."""
    return cells.typed_columns() if isinstance(cells, TypedCells) else [None] * len(cells.header)


def text_column(values: Iterable[str | None]) -> Array:
    return np.array(list(values), dtype=object)


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or `name_2` and so on, so that an added column never replaces one."""
    used = set(taken)
    candidate, copy = name, 1
    while candidate in used:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate


def beside(taken: Iterable[str], added: Columns) -> Columns:
    """`added` under names that differ from the taken ones."""
    used = list(taken)
    renamed: Columns = {}
    for name, column in added.items():
        renamed[free_name(name, [*used, *renamed])] = column
    return renamed


def joined(pieces: Iterable[Columns]) -> Columns:
    parts = list(pieces)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
