"""What a model says, in numbers and in sentences."""

from typing import NamedTuple

from cloglog_cli.analysis.interpret.coefficients import coefficient_effects
from cloglog_cli.analysis.interpret.doses import dose_effects
from cloglog_cli.analysis.interpret.profiles import Profiles
from cloglog_cli.analysis.interpret.risks import risk_effects
from cloglog_cli.analysis.predictor import no_limits_notes
from cloglog_cli.core.columns import Columns
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import Settings
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import model_facts
from cloglog_cli.report.tables import Report, Table


class Question(NamedTuple):
    per: Settings = None
    at: Settings = None
    versus: Settings = None
    slope: str | None = None
    over: Data | None = None
    dose: str | None = None
    probability: object = None
    level: float = 0.95


def _check(question: Question) -> None:
    per, at, versus, slope, over, dose, probability, _ = question
    has_rows = over is not None
    conflicts = {
        "--per scales coefficients. With profiles, put the step in --at and --versus.": (
            per and (at or versus or slope or has_rows or dose)
        ),
        "--versus needs --at, the profile to compare with it.": versus and not at,
        "--slope takes --at or --over, but not --versus or --dose.": slope and (versus or dose),
        "--dose takes --at and --versus, but not --over.": dose and has_rows,
        "--probability goes with --dose COLUMN.": probability is not None and not dose,
    }
    for message, applies in conflicts.items():
        if applies:
            raise InputError(message)


def _for_people(effects: Columns) -> tuple[Table, list[tuple[str, str]]]:
    """Where a profile has many columns, those that never change are said once, above the table."""
    keys = list(effects)[: list(effects).index("measure")]
    fixed = [
        name
        for name in keys
        if len(keys) > 2 and len(set(effects[name])) == 1 and name not in ("term", "probability")
    ]
    at = ", ".join(
        f"{name} = {str(effects[name][0]).removesuffix('.0')}" for name in fixed if name != "versus"
    )
    facts = [("At", at), ("Versus", effects["versus"][0] if "versus" in fixed else "")]
    return Table(effects, shown=[name for name in effects if name not in fixed]), [
        fact for fact in facts if fact[1]
    ]


def interpret(model: Fitted, question: Question, options: ReadOptions) -> Report:
    _check(question)
    per, at, versus, slope, over, dose, probability, level = question
    observed = not (versus or slope or dose or over is not None)
    profiles = Profiles(model, at, versus, level, observed)
    if dose:
        effects = dose_effects(profiles, dose, probability)
    elif at or not observed or not (per or model.encoding.terms.columns()):
        effects = risk_effects(profiles, slope, over, options)
    else:
        effects = coefficient_effects(model, per, level)
    notes = [*no_limits_notes(model), *profiles.notes, *effects.notes]
    facts = [fact for fact in model_facts(model) if fact[0] != "Reference"]
    table, common = _for_people(effects.table)
    return Report({"effects": [table]}, notes, [*facts, *common], effects.sentences, level)
