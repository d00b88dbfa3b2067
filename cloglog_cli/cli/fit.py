"""Fit a model, with Wald and profile intervals."""

from typing import Annotated

import typer

from cloglog_cli.cli import options
from cloglog_cli.cli.options import option
from cloglog_cli.cli.runner import Given, session
from cloglog_cli.cli.shared import MODEL, with_options
from cloglog_cli.core.errors import InputError
from cloglog_cli.frame.spec import COVARIANCES, INTERVALS, make_spec

_OWN = ("link", "firth", "heterogeneity", "covariance", "cluster", "intervals", "level")


@with_options(MODEL)
def fit(
    given: Given,
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A CSV, compressed or Parquet file, or - for standard input."
        ),
    ],
    formula: Annotated[
        str,
        typer.Argument(metavar="FORMULA", help="As in R, in quotes: 'events/trials ~ x + group'."),
    ],
    link: options.Link = None,
    intervals: Annotated[
        str,
        option(
            "--intervals",
            metavar="KIND",
            choices=INTERVALS,
            help="both (default), wald, profile or none.",
        ),
    ] = "both",
    level: options.Level = 0.95,
    covariance: Annotated[
        str | None,
        option(
            "--covariance",
            metavar="KIND",
            choices=COVARIANCES,
            help="expected (default), observed (default with an estimated asymptote) or robust.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        option(
            "--cluster",
            metavar="COLUMN",
            help="Robust errors for rows that are correlated within this column.",
        ),
    ] = None,
    firth: Annotated[
        bool,
        option("--firth", help="Firth's penalty, which keeps estimates finite under separation."),
    ] = False,
    heterogeneity: Annotated[
        float | None,
        option(
            "--heterogeneity",
            metavar="P",
            help="Scale the errors by Pearson/df if the lack-of-fit p-value is below P.",
        ),
    ] = None,
    save: Annotated[
        str | None,
        option("--save", metavar="FILE", help="Save the model as JSON, for the other commands."),
    ] = None,
    plot: options.Plot = None,
) -> None:
    """\b
    Examples:
      cloglog fit beetles.csv 'dead/exposed ~ concentration'
      cloglog fit budworm.csv 'dead/n ~ sex + log2(dose)' --link logit --save model.json
      cloglog fit controls.csv 'dead/n ~ log10(dose)' --link probit --floor estimate
      cloglog fit budworm.csv 'dead/n ~ log(dose)' --by sex -o fits.csv

    Fit a model, with Wald and profile intervals. The tables are 'coefficients' and 'summary'.
    """
    from cloglog_cli.analysis import fit as analysis
    from cloglog_cli.analysis.fit_report import fit_report

    with session(given, [data]) as run:
        if save == "-":
            raise InputError("--save needs a file's name. To print the model, use --format json.")
        model, sample = analysis.fit(
            data, formula, make_spec(**run.values(*MODEL, *_OWN)), run.read_options
        )
        report, figure = fit_report(model, as_file=bool(save) or run.format == "json"), None
        if plot:
            from cloglog_cli.analysis.curve_figure import curve_figure

            figure = curve_figure([model], [model.formula], sample)
        run.deliver(report, figure=figure)
