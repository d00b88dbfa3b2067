"""The pieces that sentences about effects are made of."""

import numpy as np

from cloglog_cli.inference.intervals import Interval, Method
from cloglog_cli.report.number_formats import brief, with_limits, without_noise

MOST_SENTENCES = 24
_IN_WORDS = {"": "undetermined", "Inf": "infinity", "-Inf": "minus infinity"}


def worded(rows: int) -> range:
    """The rows that get a sentence: all, or none if they are too many to read."""
    return range(rows if rows <= MOST_SENTENCES else 0)


def interval_in_words(interval: Interval, row: int, level: float, unit: str = "") -> str:
    figures = with_limits(*(part[row] for part in interval[:3]))
    estimate, low, high = (_IN_WORDS.get(text, text) for text in figures)
    if not all(figures[1:]):
        return estimate + unit
    if interval.method[row] is Method.EXACT:
        bound = f"at most {high}" if estimate == low else f"at least {low}"
        return f"{estimate}{unit} ({bound}, one-sided, with {100 * level:g}% confidence)"
    return f"{estimate}{unit} ({100 * level:g}% CI {low} to {high})"


def percent_change(interval: Interval, row: int) -> str:
    """', a rise of 16.8%', or nothing where a percentage would not help."""
    ratio = float(without_noise(*(np.asarray(part[row]) for part in interval[:3])))
    if not 1e-5 < ratio < 1e4 or abs(ratio - 1) < 1e-13:
        return ""
    percent = abs(ratio - 1) * 100
    digits = 6 if 99.9 < percent < 100 else 3 + (percent >= 100)
    return f", a {'rise' if ratio > 1 else 'fall'} of {brief(percent, digits)}%"


def sentence_from(*clauses: str) -> str:
    text = ", ".join(filter(None, clauses))
    return f"{text[0].upper()}{text[1:]}."
