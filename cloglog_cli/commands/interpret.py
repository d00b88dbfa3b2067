"""Say what a model means: ratios, risks, slopes and effective doses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cloglog_cli.commands.answering import answer
from cloglog_cli.commands.common import Delivery, Result
from cloglog_cli.commands.models import EQUATION_OPTIONS, equation_option, model_of
from cloglog_cli.commands.question import Question
from cloglog_cli.core.options import argument, option_group
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.frame.spec import Spec, level_option
from cloglog_cli.inference.limits import WaldLimits
from cloglog_cli.report.description import model_facts
from cloglog_cli.report.effect_notes import repeated_notes
from cloglog_cli.report.prediction_tables import no_limits_notes
from cloglog_cli.report.tables import Report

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
    question: Question = option_group(Question)
    level: float = level_option()
    equation: str | None = equation_option()
    spec: Spec = option_group(Spec, only=EQUATION_OPTIONS)
    reading: ReadOptions = option_group(ReadOptions)
    delivery: Delivery = option_group(Delivery, without=("save",))

    def inputs(self) -> Sequence[object]:
        return [self.model, self.question.over]


def run(request: Request) -> Result:
    request.question.check()
    model = model_of(request.model, request.equation, request.spec).model
    limits = WaldLimits(model, request.level)
    found = answer(limits, request.question, request.reading, request.spec.where)
    notes = [*no_limits_notes(model), *found.notes, *repeated_notes(model, found.groups)]
    report = Report(
        {"effects": found.effects.tables()},
        list(dict.fromkeys(notes)),
        [*model_facts(model, with_references=False), *found.effects.facts()],
        found.sentences,
    )
    if not request.delivery.plot:
        return Result(report)
    from cloglog_cli.report.forest_figure import forest_figure

    return Result(report, forest_figure(found.effects))
