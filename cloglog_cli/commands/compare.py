"""Compare links and formulas on the same rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cloglog_cli.commands.common import Delivery, Result
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import argument, changed_flags, option, option_group, texts
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.frame.spec import Spec
from cloglog_cli.links.registry import LINKS

HELP = """\b
Examples:
  cloglog compare beetles.csv 'dead/exposed ~ concentration'
  cloglog compare budworm.csv 'dead/n ~ sex + log2(dose)' 'dead/n ~ sex * log2(dose)'
  cloglog compare birthwt.csv 'low ~ age + factor(race) + smoke' --link logit --drop
  cloglog compare plain.json with_floor.json

Compare links and formulas on the same rows. The tables are 'models', best first, and
'tests', for the pairs that are nested.
"""


@dataclass(frozen=True, kw_only=True)
class Request:
    items: Sequence[Any] = argument(
        "DATA FORMULA... | MODEL...",
        "A data file and one or more formulas, or saved models.",
        variadic=True,
    )
    link: tuple[str, ...] = option(
        "LINK",
        "Repeatable. Default: cloglog, loglog, logit, probit and cauchit for one formula; cloglog "
        "for several.",
        texts,
        default=(),
        repeatable=True,
        choices=LINKS,
    )
    drop: bool = option(None, "Test each term by dropping it.")
    spec: Spec = option_group(Spec, without=("link",))
    reading: ReadOptions = option_group(ReadOptions)
    delivery: Delivery = option_group(Delivery, without=("save",))

    def names(self) -> list[str]:
        return [
            os.fspath(item) if isinstance(item, str | os.PathLike) else f"input {at + 1}"
            for at, item in enumerate(self.items)
        ]

    def has_models(self) -> bool:
        """As opposed to data followed by formulas."""
        from cloglog_cli.model.fitted import Fitted

        first, *others = self.names()
        return (
            any(isinstance(item, Fitted) for item in self.items)
            or first.lower().endswith(".json")
            or (bool(others) and all(os.path.exists(path) or path == "-" for path in others))
        )

    def inputs(self) -> Sequence[object]:
        return self.items if self.has_models() else self.items[:1]


def run(request: Request) -> Result:
    from cloglog_cli.analysis import compare as analysis
    from cloglog_cli.commands.models import model_of

    if request.has_models():
        if flags := ["--link"] * bool(request.link) + changed_flags(request.spec):
            raise InputError(f"{flags[0]} goes with DATA and a formula. A saved model has its own.")
        models = [model_of(item, None, Spec()) for item in request.items]
        comparison = analysis.of_saved(models, request.names())
    else:
        data, *formulas = request.items
        comparison = analysis.fit_all(data, formulas, request.link, request.reading, request.spec)
    report, figure = analysis.compare(comparison, request.drop), None
    if request.delivery.plot:
        from cloglog_cli.analysis.curve_figure import curve_figure

        figure = curve_figure(comparison.models, comparison.names(), comparison.sample)
    return Result(report, figure)
