"""Say what a model means: ratios, risks, slopes and effective doses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cloglog_cli.commands.common import Delivery, Result
from cloglog_cli.commands.models import EQUATION_OPTIONS, at_option, equation_option, model_of
from cloglog_cli.core.options import argument, as_given, assignments, option, option_group
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.frame.spec import Spec, level_option

HELP = """\b
Examples:
  cloglog interpret model.json
  cloglog interpret model.json --dose concentration --probability 0.5,0.9
  cloglog interpret model.json --at concentration=60 --versus concentration=55
  cloglog interpret model.json --over birthwt.csv --at smoke=1 --versus smoke=0
  cloglog interpret --equation '-0.3*x' --per x=2

Say what a model means, in numbers and in sentences. With no options, each coefficient is
given as the ratio or difference that its link makes it.
"""


@dataclass(frozen=True, kw_only=True)
class Request:
    model: Any = argument(
        "MODEL",
        "A model from 'fit --save', or - for standard input. Not with --equation.",
        required=False,
    )
    per: Mapping[str, object] = option(
        "TERM=STEP",
        "Give a coefficient's effect for this step. Repeatable.",
        assignments,
        default={},
        repeatable=True,
    )
    at: Mapping[str, object] = at_option()
    versus: Mapping[str, object] = option(
        "NAME=VALUES",
        "The profile to compare with. It takes what it leaves out from --at.",
        assignments,
        default={},
        repeatable=True,
    )
    slope: str | None = option("COLUMN", "The slope dp/dx in this column.")
    over: Any = option(
        "DATA", "Average over these rows: standardised risks, average marginal effects.", as_given
    )
    dose: str | None = option(
        "COLUMN", "The effective dose in this column; with --versus, the ratio of two."
    )
    probability: object = option("P[,P]", "The responses for --dose (default 0.5).", as_given)
    level: float = level_option()
    equation: str | None = equation_option()
    spec: Spec = option_group(Spec, only=EQUATION_OPTIONS)
    reading: ReadOptions = option_group(ReadOptions)
    delivery: Delivery = option_group(Delivery, without=("save",))

    def inputs(self) -> Sequence[object]:
        return [self.model, self.over]


def run(request: Request) -> Result:
    from cloglog_cli.analysis.interpret import Question, interpret

    model = model_of(request.model, request.equation, request.spec)
    question = Question(*(getattr(request, name) for name in Question._fields))
    report, figure = interpret(model, question, request.reading), None
    if request.delivery.plot:
        from cloglog_cli.analysis.forest_figure import forest_figure

        figure = forest_figure(report, request.level)
    return Result(report, figure)
