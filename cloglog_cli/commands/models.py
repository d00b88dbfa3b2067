"""The model that a command works on: saved, typed as an equation, or passed from Python."""

from typing import TYPE_CHECKING, Any

from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import assignments, changed_flags, option
from cloglog_cli.frame.spec import Spec
from cloglog_cli.links import adjustments

if TYPE_CHECKING:
    from cloglog_cli.model.fitted import Fitted

EQUATION_OPTIONS = ("link", "family", *adjustments.OPTIONS)


def equation_option() -> Any:
    return option(
        "TEXT",
        "A predictor from a paper, such as '-1 + 0.7*x', in place of MODEL. It takes --link and "
        "the adjustments.",
    )


def at_option() -> Any:
    return option(
        "NAME=VALUES",
        "x=1,2,3 or x=FROM:TO:COUNT. Repeat it for every combination.",
        assignments,
        default={},
        repeatable=True,
    )


def model_of(given: Any, equation: str | None, spec: Spec) -> "Fitted":
    from cloglog_cli.model.file import load
    from cloglog_cli.model.fitted import Fitted, from_equation

    if (equation is None) == (given is None):
        raise InputError("Give either a model file, from 'cloglog fit --save', or --equation.")
    if equation is not None:
        return from_equation(equation, spec.resolved())
    if flags := changed_flags(spec):
        raise InputError(
            f"{flags[0]} goes with --equation; a saved model has its own. "
            "To set a column that the model uses, write --at COLUMN=VALUE."
        )
    return given if isinstance(given, Fitted) else load(given)
