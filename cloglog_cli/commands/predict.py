"""Predict for new rows, with limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cloglog_cli.commands.common import STANDARD_STREAM, Delivery, Result, guard_files
from cloglog_cli.commands.models import EQUATION_OPTIONS, at_option, equation_option, model_of
from cloglog_cli.core.options import argument, option, option_group
from cloglog_cli.data.source import ReadOptions, has_piped_input
from cloglog_cli.frame.spec import Spec, level_option

HELP = """\b
Examples:
  cloglog predict model.json --at concentration=40:80:5
  cloglog predict model.json new.csv -o predictions.csv
  cloglog predict model.json beetles.csv --residuals
  cloglog predict --equation '-1 + 0.7*x' --at x=0,1,2

Predict for new rows, with limits. Each row comes back as typed, with columns added. A
terminal gets a table and a pipe gets CSV.
"""


@dataclass(frozen=True, kw_only=True)
class Request:
    model: Any = argument(
        "MODEL",
        "A model from 'fit --save', or - for standard input. Not with --equation.",
        required=False,
    )
    rows: Any = argument("DATA", "The new rows, or - for standard input.", required=False)
    at: Mapping[str, object] = at_option()
    level: float = level_option()
    residuals: bool = option(
        None, "Add residuals, leverage and Cook's distance. The rows need the response."
    )
    equation: str | None = equation_option()
    spec: Spec = option_group(Spec, only=EQUATION_OPTIONS)
    reading: ReadOptions = option_group(ReadOptions)
    delivery: Delivery = option_group(Delivery, without=("save", "plot"))

    def inputs(self) -> Sequence[object]:
        return [self.model, self.rows]


def run(request: Request) -> Result:
    from cloglog_cli.analysis.predict import predict
    from cloglog_cli.analysis.predictor import needed_columns

    given, rows = request.model, request.rows
    if request.equation is not None and rows is None:
        given, rows = None, given
    model = model_of(given, request.equation, request.spec)
    may_be_piped = isinstance(given, str | None) and given != STANDARD_STREAM
    lacks_rows = rows is None and not request.at and needed_columns(model._replace(groups={}))
    if lacks_rows and may_be_piped and has_piped_input():
        rows = STANDARD_STREAM
        guard_files(request.delivery, [rows])
    report = predict(model, rows, request.at, request.level, request.residuals, request.reading)
    return Result(report, piped_format="csv")
