"""Predictions for new rows: one row out for each row in, a batch at a time."""

from collections import Counter
from collections.abc import Iterator

from cloglog_cli.analysis.prediction_columns import RowPredictor
from cloglog_cli.analysis.predictor import (
    Predictor,
    absent,
    for_every_group,
    needed_columns,
    no_limits_notes,
    usable_columns,
)
from cloglog_cli.core.columns import beside
from cloglog_cli.core.errors import InputError, counted, listing
from cloglog_cli.core.options import Settings
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.grid import parse_grid
from cloglog_cli.data.reader import Data, Source, open_source
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.syntax import Node, parse_expression
from cloglog_cli.frame.model_frame import text_columns
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.links import adjustments
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import model_facts, rate_unit
from cloglog_cli.report.tables import Report, Table


def predict(
    model: Fitted,
    data: Data | None,
    at: Settings,
    level: float,
    residuals: bool,
    options: ReadOptions,
) -> Report:
    needed, notes = needed_columns(model), []
    response = _response(model) if residuals else None
    if response is not None:
        needed = list(
            dict.fromkeys([*needed, *response.columns(), *filter(None, [model.spec.weights])])
        )
    source: Source
    every_group = False
    if data is None:
        source, every_group = for_every_group(model, parse_grid(at, "--at", model.labels()))
        if unused := absent(source.header, [*needed, *usable_columns(model)]):
            notes.append(f"The model does not use {listing(unused)}.")
        if lacking := absent(needed, source.header):
            raise InputError(
                f"The model needs a value for {listing(lacking)}. Add --at {lacking[0]}=VALUE, or "
                "give a data file."
            )
    elif at is not None and len(at):
        raise InputError("Give either a data file or --at, not both.")
    else:
        source = open_source(
            data, [name for name in needed if name != PERIOD], options, every_column=True
        )
    period = _period_column(model, source)
    names = [*(name for name in needed if name != PERIOD), period] if period else needed
    numeric = {
        *model.encoding.numeric_columns(),
        *adjustments.columns(model.spec.adjustments).values(),
        period,
    }
    as_text = {
        *model.groups,
        *text_columns(model.encoding.terms.variables()),
        *(set(names) - numeric),
    }
    if response is not None and not model.spec.event:
        as_text -= {*response.columns(), model.spec.weights} - {
            *model.groups,
            *model.encoding.terms.columns(),
        }
    rows = RowPredictor(Predictor(model, every_group), level, bool(period), response)

    def work(batch: Dataset) -> tuple[Table, Counter[str]]:
        typed = {name: batch.numbers(name) for name in names if name in numeric}
        batch.columns |= {name: values for name, values in typed.items() if name not in as_text}
        if period:
            batch.columns[PERIOD] = batch.columns[period]
        columns, gaps = rows.predict(batch)
        return Table(beside(source.header, columns), batch.cells, typed), gaps

    batches = source.batches(list(dict.fromkeys(names)), as_text, work)

    def tables() -> Iterator[Table]:
        total: Counter[str] = Counter()
        for table, gaps in batches:
            total += gaps
            yield table
        notes.extend(f"{counted(count, 'row')}: {cause}" for cause, count in total.items())

    notes += [*no_limits_notes(model), *filter(None, [rate_unit(model)])]
    return Report({"predictions": tables()}, notes, model_facts(model), level=level)


def _response(model: Fitted) -> Node:
    if model.response is None:
        raise InputError("--residuals needs a fitted model. An equation has no response.")
    if model.spec.duration:
        raise InputError(
            "--residuals is not defined for a --duration model, whose rows are subjects. "
            "Fit a file with one row for each period instead."
        )
    return parse_expression(model.response)


def _period_column(model: Fitted, source: Source) -> str:
    """Survival runs to `period` or, in a file like the fitted one, to its follow-up time."""
    duration = model.spec.duration
    if not duration:
        return ""
    for name in (PERIOD, duration):
        if not absent([name], source.header):
            return name
    return PERIOD if PERIOD in model.encoding.terms.columns() else ""
