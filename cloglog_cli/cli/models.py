"""The model that predict and interpret work on: a file, or an equation."""

from cloglog_cli.cli.runner import Session
from cloglog_cli.cli.shared import EQUATION
from cloglog_cli.core.errors import InputError
from cloglog_cli.frame.spec import make_spec
from cloglog_cli.links.adjustments import flag
from cloglog_cli.model.file import load
from cloglog_cli.model.fitted import Fitted, from_equation


def model_of(path: str | None, run: Session) -> Fitted:
    given = run.values(*EQUATION)
    equation = given.pop("equation")
    if (equation is None) == (path is None):
        raise InputError("Give either a model file, from 'cloglog fit --save', or --equation.")
    if path is None:
        return from_equation(equation, make_spec(**given))
    for name, value in given.items():
        if value != EQUATION[name][1]:
            raise InputError(
                f"{flag(name)} goes with --equation; a saved model has its own. "
                "To set a column that the model uses, write --at COLUMN=VALUE."
            )
    return load(path)
