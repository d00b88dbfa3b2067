"""Sources whose columns already have types: Parquet files and pandas DataFrames."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.data.layout import decimal_mark, find_column
from cloglog_cli.data.numbers import Spelling, number_label, without_missing_codes
from cloglog_cli.data.source import ReadOptions, reading

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")
_BATCH_ROWS = 1 << 16


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return number_label(value) if isinstance(value, float) else str(value).strip()


def _dataset(
    columns: dict[str, Column], rows: slice, origin: Callable[[int], str], options: ReadOptions
) -> Dataset:
    spelling = Spelling(decimal_mark(options.decimal), na=options.na)
    batch = Dataset(columns, np.arange(rows.start, rows.stop) + 1, origin, spelling)
    for name, column in columns.items():
        if not isinstance(column, Labels):
            columns[name] = without_missing_codes(column, spelling)
            if (infinite := np.isinf(column)).any():
                raise InputError(
                    f"At {batch.place(int(infinite.argmax()))}, column '{name}' is infinite. "
                    "Correct it, or leave it blank."
                )
    return batch


class Frame:
    name = "the DataFrame"

    def __init__(self, frame: "pd.DataFrame", options: ReadOptions) -> None:
        self._frame, self._options = frame, options
        self.header = [str(name) for name in frame.columns]

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        columns = {
            name: self._column(find_column(self.header, name, self.name), name in as_text)
            for name in names
        }
        yield work(_dataset(columns, slice(0, len(self._frame)), self._origin, self._options))

    def _origin(self, row: int) -> str:
        return f"index {self._frame.index[row - 1]} of the DataFrame"

    def _column(self, position: int, as_text: bool) -> Column:
        import pandas as pd

        series = self._frame.iloc[:, position]
        if isinstance(series.dtype, pd.CategoricalDtype):
            names = [_text(level) for level in series.cat.categories]
            return Labels(series.cat.codes.to_numpy(np.int32), names, declared=True).renamed(names)
        if series.dtype == np.float32 and as_text:  # so that the level 0.2 stays 0.2
            return series.to_numpy().astype(str).astype(float)
        if series.dtype.kind == "f" or (series.dtype.kind in "iu" and not as_text):
            return series.to_numpy(float, na_value=np.nan)
        fault = (
            f"Column '{series.name}' holds {series.dtype} values that are not numbers or labels."
        )
        if series.dtype.kind in "mc":
            raise InputError(f"{fault} Convert it, as a duration is with .dt.days.")
        try:
            codes, distinct = pd.factorize(series)
        except TypeError as error:
            raise InputError(f"{fault} Give one value in each cell.") from error
        names = [_text(value) for value in distinct.tolist()]
        return Labels(codes, names).renamed(names)


class ArrowRows(NamedTuple):
    header: Sequence[str]
    batch: Any

    def columns(self) -> list[Array]:
        return [self._cells(column.to_pylist()) for column in self.batch.columns]

    @staticmethod
    def _cells(values: list[object]) -> Array:
        return text_column(None if value is None else str(value) for value in values)

    @property
    def plain_csv(self) -> None:
        return None


class ParquetFile:
    def __init__(self, path: str, options: ReadOptions, every_column: bool) -> None:
        from pyarrow import parquet

        self.name, self._options, self._every_column = path, options, every_column
        with reading(path):
            self._file = parquet.ParquetFile(path)
        self.header: list[str] = self._file.schema_arrow.names

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        import pyarrow as pa

        stored = {name: self.header[find_column(self.header, name, self.name)] for name in names}

        def numbered() -> Iterator[tuple[slice, Any]]:
            selected = None if self._every_column else sorted(set(stored.values()))
            start = 0
            with reading(self.name):
                for batch in self._file.iter_batches(
                    _BATCH_ROWS, columns=selected, use_threads=False
                ):
                    yield slice(start, start := start + batch.num_rows), batch
            if start == 0:
                yield slice(0, 0), pa.RecordBatch.from_pylist([], self._file.schema_arrow)

        def read(item: tuple[slice, Any]) -> Result:
            rows, batch = item
            with reading(self.name):
                columns = {
                    name: self._column(name, batch[stored[name]], name in as_text) for name in names
                }
            dataset = _dataset(
                columns, rows, lambda row: f"row {row} of {self.name}", self._options
            )
            dataset.cells = ArrowRows(self.header, batch)
            return work(dataset)

        return ordered_map(read, numbered())

    @staticmethod
    def _column(name: str, array: Any, as_text: bool) -> Column:
        import pyarrow as pa

        from cloglog_cli.data.arrow import to_column

        kind = array.type
        if pa.types.is_duration(kind) or pa.types.is_nested(kind):
            raise InputError(f"Column '{name}' holds {kind} values. Store it as numbers or labels.")
        if pa.types.is_float32(kind):  # through its shortest decimal, so that 0.2 stays 0.2
            array = array.cast(pa.string())
        is_fraction = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        if is_fraction or (pa.types.is_integer(kind) and not as_text):
            return to_column(array.cast(pa.float64(), safe=False))
        is_categorical = pa.types.is_dictionary(kind)
        coded = array if is_categorical else array.cast(pa.string()).dictionary_encode()
        column = to_column(coded.cast(pa.dictionary(pa.int32(), pa.string())))
        assert isinstance(column, Labels)
        if pa.types.is_boolean(kind):
            return column.renamed([label.upper() for label in column.labels])
        return column._replace(declared=is_categorical)
