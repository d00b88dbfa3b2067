"""The Python interface: the commands' own analyses, taking paths or DataFrames.

Keywords have the options' names. Bad input raises InputError. Notes are in `Model.notes`, and
in each returned DataFrame's `attrs["notes"]`.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

import numpy as np
from threadpoolctl import threadpool_limits

from cloglog_cli.analysis import compare as comparing
from cloglog_cli.analysis.convert import Converter, Values
from cloglog_cli.analysis.convert_column import convert_column
from cloglog_cli.analysis.curve_figure import curve_figure
from cloglog_cli.analysis.fit import fit as fit_model
from cloglog_cli.analysis.fit_report import fit_report
from cloglog_cli.analysis.forest_figure import forest_figure
from cloglog_cli.analysis.interpret import Question, interpret
from cloglog_cli.analysis.predict import predict
from cloglog_cli.core.columns import joined
from cloglog_cli.core.errors import InputError, choose
from cloglog_cli.core.options import Settings
from cloglog_cli.core.threads import computing
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.frame.spec import make_spec
from cloglog_cli.model import file
from cloglog_cli.model.fitted import Fitted, from_equation
from cloglog_cli.output.files import check_destinations, write_whole
from cloglog_cli.output.formats import render
from cloglog_cli.output.plots import save_plot
from cloglog_cli.report.figures import Figure
from cloglog_cli.report.tables import Report, Table

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

__all__ = ["InputError", "Model", "compare", "convert", "equation", "fit", "load"]
Path = str | os.PathLike[str]


class RunOptions(TypedDict, total=False):
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    na: str | float | Sequence[str | float] | None
    threads: int | None


class AdjustmentOptions(RunOptions, total=False):
    survival_exposure: float | str | None
    pool_size: float | str | None
    floor: float | str | None
    ceiling: float | str | None
    sensitivity: float | str | None
    specificity: float | str | None


class ModelOptions(AdjustmentOptions, total=False):
    family: str
    event: object
    weights: str | None
    reference: Settings
    duration: str | None
    by: str | Sequence[str] | None


class FitOptions(ModelOptions, total=False):
    link: str | None
    firth: bool
    heterogeneity: float | None
    covariance: str | None
    cluster: str | None
    intervals: str
    level: float


@contextmanager
def _running(
    options: Mapping[str, Any], takes_others: bool = False
) -> Iterator[tuple[ReadOptions, dict[str, Any]]]:
    """The reading options, and all that are not about reading or running."""
    others = {
        name: value for name, value in options.items() if name not in RunOptions.__annotations__
    }
    if others and not takes_others:
        raise TypeError(f"unexpected keyword argument '{min(others)}'")
    for name, value in others.items():
        if np.ndim(value) and name not in ("by", "reference"):
            raise InputError(
                f"{name} takes one value or a column's name. Put these values in the data, and "
                "name that column."
            )
    na = options.get("na")
    codes = () if na is None else tuple(map(str, np.ravel(np.array(na, object))))
    read = ReadOptions(
        delimiter=options.get("delimiter"),
        decimal=options.get("decimal"),
        encoding=options.get("encoding"),
        na=codes,
    )
    with computing(options.get("threads")), threadpool_limits(1, "blas"):
        yield read, others


def _paths(*inputs: object) -> list[str]:
    return [os.path.abspath(each) for each in inputs if isinstance(each, str | os.PathLike)]


def _frame(report: Report, table: str, beside: object = None) -> "pd.DataFrame":
    """A table of the report. A DataFrame given as `beside` keeps its index and its columns."""
    import pandas as pd

    frame = pd.DataFrame(
        joined(piece.flattened(typed=True) for piece in report.tables[table]), copy=False
    )
    if isinstance(beside, pd.DataFrame):
        frame = pd.concat([beside, frame.set_axis(beside.index)], axis=1)
    frame.attrs = {"notes": list(report.notes), "sentences": list(report.sentences)}
    return frame


def _plot(figure: Figure, path: Path, inputs: Sequence[str]) -> None:
    check_destinations([os.fspath(path)], inputs)
    save_plot(figure, os.fspath(path))


class Model:
    """A fitted model, from `fit`, `load` or `equation`. Printing it shows the command's tables."""

    def __init__(self, fitted: Fitted, inputs: Sequence[str] = ()) -> None:
        self._fitted, self._inputs = fitted, inputs

    def _report(self, as_file: bool = False) -> Report:
        with computing():
            return fit_report(self._fitted, as_file)

    @property
    def coefficients(self) -> "pd.DataFrame":
        return _frame(self._report(), "coefficients")

    @property
    def summary(self) -> "pd.DataFrame":
        return _frame(self._report(), "summary")

    @property
    def notes(self) -> list[str]:
        return list(self._fitted.notes)

    def predict(
        self,
        data: Data | None = None,
        *,
        at: Settings = None,
        level: float = 0.95,
        residuals: bool = False,
        **options: Unpack[RunOptions],
    ) -> "pd.DataFrame":
        """The rows of `data`, or of the grid `at={"x": [1, 2]}`, with predictions added."""
        with _running(options) as (read, _):
            return _frame(
                predict(self._fitted, data, at, level, residuals, read), "predictions", data
            )

    def interpret(
        self,
        *,
        per: Settings = None,
        at: Settings = None,
        versus: Settings = None,
        slope: str | None = None,
        over: Data | None = None,
        dose: str | None = None,
        probability: float | Sequence[float] | str | None = None,
        level: float = 0.95,
        plot: Path | None = None,
        **options: Unpack[RunOptions],
    ) -> "pd.DataFrame":
        """The effects table. Its sentences are in `attrs["sentences"]`."""
        with _running(options) as (read, _):
            report = interpret(
                self._fitted, Question(per, at, versus, slope, over, dose, probability, level), read
            )
            if plot is not None:
                _plot(forest_figure(report, level), plot, [*self._inputs, *_paths(over)])
            return _frame(report, "effects")

    def save(self, path: Path) -> None:
        if self._fitted.response is None:
            raise InputError(
                "An equation is not a fit, so there is nothing to save. Keep its text."
            )
        check_destinations([os.fspath(path)], self._inputs)
        write_whole(os.fspath(path), render(self._report(as_file=True), "json"))

    def __repr__(self) -> str:
        tables = b"".join(
            render(self._report(), "table", None if self._fitted.response else "coefficients")
        ).decode()
        return "\n".join([tables.rstrip(), *(f"Note: {note}" for note in self.notes)])


def fit(
    data: Data,
    formula: str,
    *,
    save: Path | None = None,
    plot: Path | None = None,
    **options: Unpack[FitOptions],
) -> Model:
    """Fit `formula`. A fit that fails does not raise: its `summary` has the status 'failed'."""
    with _running(options, takes_others=True) as (read, others):
        fitted, sample = fit_model(data, formula, make_spec(**others), read)
        if plot is not None:
            _plot(curve_figure([fitted], [formula], sample), plot, _paths(data))
    model = Model(fitted, _paths(data))
    if save is not None:
        model.save(save)
    return model


def load(path: Path) -> Model:
    """Open a model that `Model.save` or `cloglog fit --save` wrote."""
    with computing():
        return Model(file.load(os.fspath(path)))


def equation(
    text: str,
    *,
    link: str | None = None,
    family: str = "binomial",
    **options: Unpack[AdjustmentOptions],
) -> Model:
    """A model typed from a paper, such as '-1 + 0.7*x'. It has no intervals."""
    with _running(options, takes_others=True) as (_, others):
        return Model(from_equation(text, make_spec(link=link, family=family, **others)))


def compare(
    *inputs: "Data | Model | Sequence[str | Model]",
    link: str | Sequence[str] | None = None,
    drop: bool = False,
    table: str | None = None,
    plot: Path | None = None,
    **options: Unpack[ModelOptions],
) -> "pd.DataFrame":
    """compare(data, formula, ...) or compare(model, model, ...), with models fitted or saved.

    Returns the table 'models', or with `table="tests"` the tests.
    """
    items: list[Any] = [
        each for item in inputs for each in (item if isinstance(item, list | tuple) else [item])
    ]
    if not items:
        raise InputError("Give data and formulas, or models, to compare.")
    names = [
        os.fspath(item) if isinstance(item, str | os.PathLike) else f"input {at + 1}"
        for at, item in enumerate(items)
    ]
    with _running(options, takes_others=True) as (read, others):
        if any(isinstance(item, Model) for item in items) or comparing.are_saved_models(names):
            if link or others:
                raise InputError("Fitted models have their own links and options. Leave those out.")
            models = [item if isinstance(item, Model) else load(item) for item in items]
            comparison = comparing.of_saved([model._fitted for model in models], names)
        else:
            comparison = comparing.fit_all(
                items[0], items[1:], [link] if isinstance(link, str) else link or [], read, **others
            )
        report = comparing.compare(comparison, drop)
        if plot is not None:
            _plot(
                curve_figure(comparison.models, comparison.names(), comparison.sample),
                plot,
                _paths(*items),
            )
        return _frame(report, choose("table", table or "models", report.tables))


def convert(
    values: "ArrayLike | Data",
    *,
    from_: str | None = None,
    to: str | None = None,
    inverse: bool = False,
    column: str | None = None,
    link: str = "cloglog",
    **options: Unpack[AdjustmentOptions],
) -> "pd.DataFrame":
    """The values on all three scales, with the slope. With `column`, the data plus one column."""
    import pandas as pd

    with _running(options, takes_others=True) as (read, others):
        converter = Converter(from_, to, inverse, link, others)
        if column is not None:
            tables = convert_column(cast(Data, values), column, converter, read)
            return _frame(Report({"": tables}, []), "", values)
        try:
            series = pd.Series([values] if np.isscalar(values) else values)
            numbers = series.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"convert takes numbers, or data with column=NAME: {error}") from error
        scales = converter.all_scales(Values(numbers, lambda row: f" at position {row}"))
        return _frame(Report({"": [Table(scales)]}, []), "").set_axis(series.index)
