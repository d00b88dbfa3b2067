"""An estimate with its limits, and how it is put in words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cloglog_cli.analysis.predictor import Linear
from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.core.columns import Columns, beside, text_column
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import rate_unit

MOST_SENTENCES = 24


class Effects(NamedTuple):
    table: Columns
    sentences: list[str]
    notes: list[str]


class Interval(NamedTuple):
    estimate: Floats
    low: Floats
    high: Floats

    @classmethod
    def wald(cls, quantity: Linear, critical: Floats) -> "Interval":
        margin = np.where(np.isfinite(quantity.value), critical * quantity.error, np.nan)
        return cls(quantity.value, quantity.value - margin, quantity.value + margin)

    @classmethod
    def between(cls, estimate: Floats, one: Floats, other: Floats) -> "Interval":
        return cls(estimate, np.minimum(one, other), np.maximum(one, other))

    def exp(self) -> "Interval":
        return Interval(*map(np.exp, self))

    def words(self, row: int, level: float) -> str:
        estimate, low, high = (part[row] for part in self)
        if np.isnan(low) or np.isnan(high):
            return figure(estimate)
        if estimate in (low, high) and low != high:
            bound = f"at most {figure(high)}" if estimate == low else f"at least {figure(low)}"
            return f"{figure(estimate)} ({bound}, with {100 * level:g}% confidence)"
        digits = 4
        while (
            digits < 12
            and low < high
            and len({figure(part, digits) for part in (estimate, low, high, 1.0)}) < 4
        ):
            digits += 1
        estimate, low, high = (figure(part, digits) for part in (estimate, low, high))
        return f"{estimate} ({100 * level:g}% CI {low} to {high})"


def figure(value: float, digits: int = 4) -> str:
    if np.isnan(value):
        return "undetermined"
    if np.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
    return (
        f"{value:,.0f}"
        if 10**digits <= abs(value) < 10 ** (digits + 2)
        else f"{value + 0.0:.{digits}g}"
    )


def worded(rows: int) -> range:
    """The rows that get a sentence: all, or none if they are too many to read."""
    return range(rows if rows <= MOST_SENTENCES else 0)


def sentence_from(*clauses: str) -> str:
    text = ", ".join(filter(None, clauses))
    return f"{text[0].upper()}{text[1:]}."


def change(ratio: float) -> str:
    """', a rise of 16.8%', or nothing where a percentage would not help."""
    if not 1e-5 < ratio < 1e4 or ratio == 1:
        return ""
    percent = abs(ratio - 1) * 100
    digits = figure(percent, 6 if 99.9 < percent < 100 else 3 + (percent >= 100))
    return f", a {'rise' if ratio > 1 else 'fall'} of {digits}%"


def meaning_of_p(model: Fitted) -> list[str]:
    """Measures are on the base probability, which adjustments set apart from the observed one."""
    spec = model.spec
    if unit := rate_unit(model):
        return [unit]
    present = spec.adjustments.keys()
    meanings = {
        "the chance of the event in one period, for a subject still at risk": spec.duration,
        "that of surviving one unit of exposure time": "survival_exposure" in present,
        "the chance that one member of a pool is positive": "pool_size" in present,
        "that of a response beyond the natural one (the floor)": "floor" in present,
        "that among those able to respond (the ceiling)": "ceiling" in present,
        "that of the true state, not of the test's result": present
        & {"sensitivity", "specificity"},
    }
    said = [meaning for meaning, applies in meanings.items() if applies]
    return [f"The probability here is {'; and '.join(said)}."] if said else []


def long_table(keys: Columns, measures: Mapping[str, Interval], rows: Ints) -> Columns:
    """One row for each measure of each of these rows."""
    figures = np.array([list(interval) for interval in measures.values()])[:, :, rows]
    estimate, low, high = figures.transpose(1, 2, 0).reshape(3, -1)
    fixed = {
        "measure": np.tile(text_column(measures), len(rows)),
        "estimate": estimate,
        "low": low,
        "high": high,
    }
    repeated = np.repeat(rows, len(measures))
    return beside(fixed, {name: column[repeated] for name, column in keys.items()}) | fixed
