"""Say what a model means: ratios, risks, slopes and effective doses."""

from typing import Annotated

from cloglog_cli.cli import options
from cloglog_cli.cli.options import option
from cloglog_cli.cli.runner import Given, session
from cloglog_cli.cli.shared import EQUATION, with_options


@with_options(EQUATION)
def interpret(
    given: Given,
    model: options.ModelFile = None,
    per: Annotated[
        list[str] | None,
        option(
            "--per",
            metavar="TERM=STEP",
            help="Give a coefficient's effect for this step. Repeatable.",
        ),
    ] = None,
    at: options.At = None,
    versus: Annotated[
        list[str] | None,
        option(
            "--versus",
            metavar="NAME=VALUES",
            help="The profile to compare with. It takes what it leaves out from --at.",
        ),
    ] = None,
    slope: Annotated[
        str | None, option("--slope", metavar="COLUMN", help="The slope dp/dx in this column.")
    ] = None,
    over: Annotated[
        str | None,
        option(
            "--over",
            metavar="DATA",
            help="Average over these rows: standardised risks, average marginal effects.",
        ),
    ] = None,
    dose: Annotated[
        str | None,
        option(
            "--dose",
            metavar="COLUMN",
            help="The effective dose in this column; with --versus, the ratio of two.",
        ),
    ] = None,
    probability: Annotated[
        str | None,
        option("--probability", metavar="P[,P]", help="The responses for --dose (default 0.5)."),
    ] = None,
    level: options.Level = 0.95,
    plot: options.Plot = None,
) -> None:
    """\b
    Examples:
      cloglog interpret model.json
      cloglog interpret model.json --dose concentration --probability 0.5,0.9
      cloglog interpret model.json --at concentration=60 --versus concentration=55
      cloglog interpret model.json --over birthwt.csv --at smoke=1 --versus smoke=0
      cloglog interpret --equation '-0.3*x' --per x=2

    Say what a model means, in numbers and in sentences. With no options, each coefficient is
    given as the ratio or difference that its link makes it.
    """
    from cloglog_cli.analysis import interpret as analysis
    from cloglog_cli.cli.models import model_of

    with session(given, [model, over]) as run:
        question = analysis.Question(**run.values(*analysis.Question._fields))
        report, figure = analysis.interpret(model_of(model, run), question, run.read_options), None
        if plot:
            from cloglog_cli.analysis.forest_figure import forest_figure

            figure = forest_figure(report, level)
        run.deliver(report, figure=figure)
