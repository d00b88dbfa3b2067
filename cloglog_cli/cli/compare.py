"""Compare links and formulas on the same rows."""

from typing import Annotated

import typer

from cloglog_cli.cli import options
from cloglog_cli.cli.options import option
from cloglog_cli.cli.runner import Given, session
from cloglog_cli.cli.shared import MODEL, with_options
from cloglog_cli.core.errors import InputError
from cloglog_cli.links.adjustments import flag
from cloglog_cli.links.registry import LINKS


@with_options(MODEL)
def compare(
    given: Given,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA FORMULA... | MODEL...",
            help="A data file and one or more formulas, or saved models.",
        ),
    ],
    link: Annotated[
        list[str] | None,
        option(
            "--link",
            metavar="LINK",
            choices=LINKS,
            help="Repeatable. Default: cloglog, loglog, logit, probit and cauchit for one "
            "formula; cloglog for several.",
        ),
    ] = None,
    drop: Annotated[bool, option("--drop", help="Test each term by dropping it.")] = False,
    plot: options.Plot = None,
) -> None:
    """\b
    Examples:
      cloglog compare beetles.csv 'dead/exposed ~ concentration'
      cloglog compare budworm.csv 'dead/n ~ sex + log2(dose)' 'dead/n ~ sex * log2(dose)'
      cloglog compare birthwt.csv 'low ~ age + factor(race) + smoke' --link logit --drop
      cloglog compare plain.json with_floor.json

    Compare links and formulas on the same rows. The tables are 'models', best first, and
    'tests', for the pairs that are nested.
    """
    from cloglog_cli.analysis import compare as analysis

    are_saved = analysis.are_saved_models(inputs)
    with session(given, inputs if are_saved else inputs[:1]) as run:
        if are_saved:
            from cloglog_cli.model.file import load

            for name, (_, default) in {**MODEL, "link": (None, None)}.items():
                if given[name] != default:
                    raise InputError(
                        f"{flag(name)} goes with DATA and a formula. A saved model has its own."
                    )
            comparison = analysis.of_saved([load(path) for path in inputs], inputs)
        else:
            comparison = analysis.fit_all(
                inputs[0], inputs[1:], link or [], run.read_options, **run.values(*MODEL)
            )
        report, figure = analysis.compare(comparison, drop), None
        if plot:
            from cloglog_cli.analysis.curve_figure import curve_figure

            figure = curve_figure(comparison.models, comparison.names(), comparison.sample)
        run.deliver(report, figure=figure)
