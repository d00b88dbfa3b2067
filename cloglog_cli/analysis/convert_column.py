"""convert --column: the input's rows, with the converted values appended."""

from collections.abc import Iterator

import numpy as np

from cloglog_cli.analysis.convert import Converter, Values
from cloglog_cli.core.columns import beside
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.data.reader import Data, open_source
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.report.tables import Table

_INFINITE = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


def convert_column(
    data: Data, name: str, converter: Converter, options: ReadOptions
) -> Iterator[Table]:
    source = open_source(data, [name], options, every_column=True)

    def work(batch: Dataset) -> Table:
        values = _values(batch, name)
        added = beside(source.header, {converter.target: converter.convert(values)})
        return Table(added, batch.cells, {name: values.numbers})

    return source.batches([name], (), work)


def _values(batch: Dataset, name: str) -> Values:
    def place(row: int) -> str:
        return f" at {batch.place(row)}, column '{name}',"

    column = batch.columns[name]
    if not isinstance(column, Labels):
        return Values(column, place, lambda: batch.typed_cells(name))
    # The limits of a scale are infinite, which no other column of numbers may be.
    limits = column.mapped([_INFINITE.get(label.lower(), np.nan) for label in column.labels])
    finite = column.renamed(
        [None if label.lower() in _INFINITE else label for label in column.labels]
    )
    numbers = batch.with_columns({name: finite}).numbers(name)
    return Values(
        np.where(np.isinf(limits), limits, numbers), place, lambda: batch.typed_cells(name)
    )
