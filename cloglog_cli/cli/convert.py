"""Convert between probability, predictor and cumulative hazard."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from cloglog_cli.analysis.convert import SCALES, Converter, Values, line_values, read_values
from cloglog_cli.cli import options
from cloglog_cli.cli.options import option
from cloglog_cli.cli.runner import Given, session
from cloglog_cli.cli.shared import ADJUSTMENTS, with_options
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.source import ReadOptions, arriving_blocks, blocks
from cloglog_cli.output.formats import BARE
from cloglog_cli.report.tables import Report, Table

_DIGITS = 10


def _values(arguments: list[str], read: ReadOptions) -> Iterable[Values]:
    if arguments and arguments != ["-"]:
        return [read_values(arguments, lambda _: "", read)]
    if sys.stdin.isatty():
        raise InputError("Give values, as in 'cloglog convert 0.4', or pipe them in.")
    return line_values(blocks("-", read.encoding) if read.encoding else arriving_blocks(), read)


@with_options(ADJUSTMENTS)
def convert(
    given: Given,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="VALUES",
            help="Numbers, or the file for --column (default: standard input).",
            show_default=False,
        ),
    ] = None,
    source: Annotated[
        str | None,
        option(
            "--from",
            metavar="SCALE",
            choices=SCALES,
            help="probability (default), predictor or cumhaz.",
        ),
    ] = None,
    target: Annotated[
        str | None,
        option(
            "--to",
            metavar="SCALE",
            choices=SCALES,
            help="predictor (default), probability or cumhaz.",
        ),
    ] = None,
    inverse: Annotated[
        bool, option("--inverse", "-i", help="From predictor to probability.")
    ] = False,
    column: Annotated[
        str | None,
        option(
            "--column", metavar="NAME", help="Convert this column of a file, and append the result."
        ),
    ] = None,
    link: options.Link = None,
) -> None:
    """\b
    Examples:
      cloglog convert 0.4
      cloglog convert --inverse -1 -0.3 0.4
      cloglog convert 0.4 --to cumhaz
      seq 0.1 0.1 0.9 | cloglog convert --link probit
      cloglog convert --column share shares.csv

    Convert between probability, predictor and cumulative hazard. A terminal shows all three
    and the slope dp/dη; a pipe gets one number for each line in.
    """
    arguments = values or []
    with session(given, (arguments or ["-"]) if column or not arguments else []) as run:
        converter = Converter(source, target, inverse, link or "cloglog", run.values(*ADJUSTMENTS))
        default = "table" if run.on_terminal else "csv" if column else BARE
        if column:
            from cloglog_cli.analysis.convert_column import convert_column

            if len(arguments) > 1:
                raise InputError("--column takes one file: cloglog convert --column NAME FILE.")
            tables = convert_column(next(iter(arguments), "-"), column, converter, run.read_options)
        elif (run.format or default) == BARE:
            tables = (
                Table({converter.target: converter.convert(some)})
                for some in _values(arguments, run.read_options)
            )
        else:
            tables = (
                Table(converter.all_scales(some)) for some in _values(arguments, run.read_options)
            )
        run.deliver(Report({"conversions": tables}, []), default, digits=_DIGITS)
