"""The adjustments that a user asks for: their names, their ranges and the link shorthands."""

import re
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Floats, Mask
from cloglog_cli.core.errors import InputError, unknown
from cloglog_cli.links.registry import LINKS, SHORTHANDS

ESTIMATE = "estimate"
ASYMPTOTES = ("floor", "ceiling")
POWERS = frozenset({"survival_exposure", "pool_size"})  # these leave the range 0 to 1 whole

Adjustments: TypeAlias = Mapping[str, float | str]  # a number, a column's name or ESTIMATE
AdjustmentValues: TypeAlias = Mapping[str, Floats | float]

_RANGES: dict[str, tuple[str, Callable[[Floats], Mask]]] = {
    "survival_exposure": ("above 0", lambda value: (value > 0) & (value < np.inf)),
    "pool_size": ("above 0", lambda value: (value > 0) & (value < np.inf)),
    "floor": ("at least 0 and below 1", lambda value: (value >= 0) & (value < 1)),
    "ceiling": ("above 0 and at most 1", lambda value: (value > 0) & (value <= 1)),
    "sensitivity": ("above 0 and at most 1", lambda value: (value > 0) & (value <= 1)),
    "specificity": ("above 0 and at most 1", lambda value: (value > 0) & (value <= 1)),
}
NAMES = tuple(_RANGES)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def estimated(adjustments: Adjustments) -> tuple[str, ...]:
    return tuple(name for name in ASYMPTOTES if adjustments.get(name) == ESTIMATE)


def columns(adjustments: Adjustments) -> dict[str, str]:
    """The adjustments that come from a column, with its name."""
    return {
        name: value
        for name, value in adjustments.items()
        if isinstance(value, str) and value != ESTIMATE
    }


def numbers(adjustments: Adjustments) -> dict[str, float]:
    return {name: value for name, value in adjustments.items() if not isinstance(value, str)}


def on_rows(
    adjustments: Adjustments, column: Callable[[str], Floats], place: Callable[[int], str]
) -> dict[str, Floats | float]:
    """The checked values of all that are not estimated."""
    values: dict[str, Floats | float] = {**numbers(adjustments)}
    values |= {name: column(source) for name, source in columns(adjustments).items()}
    check(values, place)
    return values


def resolve(link: str, given: Mapping[str, float | str | None]) -> tuple[str, Adjustments]:
    """The base link's name and the checked adjustments, with any shorthand spelt out."""
    if (exposure := given.get("exposure")) is not None:
        raise InputError(
            f"--exposure could mean two different models. For a rate, add offset(log({exposure})) "
            f"to the formula. For survival over that time, use --survival-exposure {exposure}."
        )
    if strangers := given.keys() - {*NAMES, "exposure"}:
        raise TypeError(f"unexpected keyword argument '{min(strangers)}'")
    found = {name: _value(name, value) for name, value in given.items() if value is not None}
    call = re.fullmatch(r"\s*([^()]*?)\s*(?:\((.*)\))?\s*", link)
    base = call[1].lower() if call else link
    if call and base in SHORTHANDS:
        for name, value in _shorthand(base, call[2] or "").items():
            if name in found:
                raise InputError(f"--link {link} already sets {flag(name)}. Give it once.")
            found[name] = value
        base = "logit"
    elif base not in LINKS or (call and call[2] is not None):
        raise unknown("link", link, [*LINKS, *SHORTHANDS])
    check(numbers(found))
    return base, {name: found[name] for name in NAMES if name in found}


def _value(name: str, given: float | str) -> float | str:
    text = str(given).strip()
    if text.lower() == ESTIMATE:
        if name not in ASYMPTOTES:
            raise InputError(f"{flag(name)} cannot be estimated. Give a number or a column.")
        return ESTIMATE
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?%?", text):
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not isinstance(given, str):
        raise InputError(f"{flag(name)} is {given}; it must be {_RANGES[name][0]}.")
    return text


def _shorthand(name: str, arguments: str) -> dict[str, float | str]:
    targets, parts = SHORTHANDS[name], arguments.split(",")
    if len(parts) != len(targets) or not all(part.strip() for part in parts):
        raise InputError(
            f"--link {name} needs {len(targets)} in brackets: '{name}({','.join(targets)})'."
            if name != "logitnnr"
            else "--link logitnnr needs the share that never responds, as in 'logitnnr(0.02)'."
        )
    found = {target: _value(target, part) for target, part in zip(targets, parts, strict=True)}
    if name == "logitnnr" and found["ceiling"] != ESTIMATE:
        if isinstance(found["ceiling"], str):
            raise InputError("logitnnr() takes a number. For a column, use --ceiling COLUMN.")
        found["ceiling"] = 1 - found["ceiling"]
    return found


def check(values: AdjustmentValues, place: Callable[[int], str] = lambda _: "") -> None:
    """Refuse values that make no model. `place` says where a row of a column is."""

    def require(what: str, value: Floats | float, rule: str, holds: Mask | bool) -> None:
        faults = np.flatnonzero(~np.asarray(holds) & ~np.isnan(value))
        if faults.size:
            where = f" at {place(faults[0])}" if np.ndim(value) else ""
            raise InputError(f"{what} is {np.ravel(value)[faults[0]]:g}{where}; it must be {rule}.")

    for name, value in values.items():
        rule, holds = _RANGES[name]
        require(flag(name), value, rule, holds(np.asarray(value)))
    gap = values.get("ceiling", 1.0) - values.get("floor", 0.0)
    require("--ceiling minus --floor", gap, "above 0", gap > 0)
    total = values.get("sensitivity", 1.0) + values.get("specificity", 1.0)
    require("--sensitivity plus --specificity", total, "above 1, or chance does as well", total > 1)
