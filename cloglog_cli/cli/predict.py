"""Predict for new rows, with limits."""

from typing import Annotated

import typer

from cloglog_cli.cli import options
from cloglog_cli.cli.options import option
from cloglog_cli.cli.runner import Given, session
from cloglog_cli.cli.shared import EQUATION, with_options
from cloglog_cli.data.source import has_piped_input


@with_options(EQUATION)
def predict(
    given: Given,
    model: options.ModelFile = None,
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="The new rows, or - for standard input.")
    ] = None,
    at: options.At = None,
    level: options.Level = 0.95,
    residuals: Annotated[
        bool,
        option(
            "--residuals",
            help="Add residuals, leverage and Cook's distance. The rows need the response.",
        ),
    ] = False,
) -> None:
    """\b
    Examples:
      cloglog predict model.json --at concentration=40:80:5
      cloglog predict model.json new.csv -o predictions.csv
      cloglog predict model.json beetles.csv --residuals
      cloglog predict --equation '-1 + 0.7*x' --at x=0,1,2

    Predict for new rows, with limits. Each row comes back as typed, with columns added. A
    terminal gets a table and a pipe gets CSV.
    """
    from cloglog_cli.analysis import predict as analysis
    from cloglog_cli.analysis.predictor import needed_columns
    from cloglog_cli.cli.models import model_of

    if given["equation"] is not None and data is None:
        model, data = None, model
    with session(given, [model, data]) as run:
        fitted = model_of(model, run)
        if (
            data is None
            and not at
            and model != "-"
            and needed_columns(fitted._replace(groups={}))
            and has_piped_input()
        ):
            data = "-"
            run.guard(data)
        report = analysis.predict(fitted, data, at, level, residuals, run.read_options)
        run.deliver(report, "table" if run.on_terminal else "csv")
