"""The one way in: open any source, then take it in batches or whole."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar, Union

from cloglog_cli.core.errors import InputError
from cloglog_cli.data.batches import ConvertedSource
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.formats.base import Opening, Reader
from cloglog_cli.data.formats.registry import open_file
from cloglog_cli.data.joining import joined
from cloglog_cli.data.source import ReadOptions, has_parts

if TYPE_CHECKING:
    import pandas as pd


class ArrowStream(Protocol):
    """A polars DataFrame or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Result = TypeVar("Result")
Data: TypeAlias = Union[str, os.PathLike[str], "pd.DataFrame", ArrowStream]


class Source(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def header(self) -> list[str]: ...

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        """`work` of each batch, in order. Columns in `as_text` keep their spelling."""


def open_source(
    data: Data, wanted: Sequence[str], options: ReadOptions, every_column: bool = False
) -> Source:
    """`wanted` are the names by which the header is recognised.

    With `every_column`, each batch has the `cells` that pass through to the output.
    """
    if not options.stack:
        return ConvertedSource(_open_reader(data, Opening(wanted, options, every_column)), options)
    from cloglog_cli.data.stacking import StackedSource, names_to_seek

    opening = Opening(names_to_seek(wanted, options.stack), options, every_column)
    source = ConvertedSource(_open_reader(data, opening), options)
    return StackedSource(source, options.stack, wanted, every_column)


def _open_reader(data: Data, opening: Opening) -> Reader:
    if not isinstance(data, str | os.PathLike):
        from cloglog_cli.data.formats.tables import open_table

        return open_table(data, opening)
    path = os.fspath(data)
    if has_parts(path):
        from cloglog_cli.data.formats.parts import Parts

        return Parts(path, opening)
    return open_file(path, opening)


def input_files(path: str) -> list[str]:
    """The files that an input stands for, none of which an output may replace."""
    if not has_parts(path):
        return [path]
    from cloglog_cli.data.formats.parts import list_parts

    return [part.path for part in list_parts(path)] or [path]


def read_whole(source: Source, names: Sequence[str], as_text: Collection[str]) -> Dataset:
    data = joined(source.batches(names, as_text, lambda batch: batch))
    if not data.size:
        raise InputError(f"There are no rows of data in {source.name}, only a header.")
    return data
