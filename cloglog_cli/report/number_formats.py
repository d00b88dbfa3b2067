"""Numbers for people: enough digits to be true, and few enough to be read.

Tables, sentences and plots all choose their digits here.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Array, Floats

DIGITS = 4
Format: TypeAlias = Callable[[Array, int], list[str]]  # from a column and its significant digits

_NOISE = 1e-7  # of the distance to a limit: a figure that near 0 or 1 is there but for rounding
_EXACTLY_ONE = 1e-13


def decimals_for(sizes: Floats, digits: int) -> Floats:
    """The decimals that show this many digits of each size; NaN where that means nothing."""
    usable = np.isfinite(sizes) & (sizes != 0)
    magnitude = np.floor(np.log10(np.abs(np.where(usable, sizes, 1))))
    return np.where(usable, digits - 1 - magnitude, np.nan)


def _spell(value: float, decimals: int, digits: int) -> str:
    if value != value:
        return ""
    if value in (0, np.inf, -np.inf):
        return "0" if value == 0 else "Inf" if value > 0 else "-Inf"
    if (abs(value) < 1e-4 and decimals > digits + 3) or (abs(value) >= 1e7 and decimals < 0):
        exponent = int(f"{value:e}".partition("e")[2])
        return f"{value:.{max(decimals + exponent, 0)}e}"
    return f"{value:z.{max(decimals, 0)}f}"


def _spelt(values: Floats, decimals: Floats | int, digits: int) -> list[str]:
    places = np.broadcast_to(np.nan_to_num(decimals), values.shape).astype(int).tolist()
    return [_spell(*each, digits) for each in zip(values.tolist(), places, strict=True)]


def without_noise(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """A ratio of 1 or a difference of 0 is computed as 1 + 1e-12 or 1e-16."""
    for exact in (0.0, 1.0):
        room = np.minimum(exact - low, high - exact)
        values = np.where((np.abs(values - exact) < _NOISE * room) & (room < np.inf), exact, values)
    return values


def significant(low: Floats | float = np.nan, high: Floats | float = np.nan) -> Format:
    """0.99997 does not print as 1.000, nor a figure the same as these limits."""

    def spell(values: Floats, digits: int) -> list[str]:
        with np.errstate(all="ignore"):
            values = without_noise(values, low, high)
            from_one = np.where(np.abs(values - 1) > _EXACTLY_ONE, values - 1, 0)
            decimals = np.fmax(
                decimals_for(values, digits), np.minimum(decimals_for(from_one, 2), 14)
            )
            resolving = np.minimum(
                decimals_for(np.asarray(high - low), 2), decimals_for(values, 14)
            )
        return _spelt(values, np.fmax(decimals, resolving), digits)

    return spell


def on_one_scale(row: list[Floats], error: Floats) -> Format:
    """For a coefficient, its error and its limits, which all get the same decimals."""

    def spell(values: Floats, digits: int) -> list[str]:
        largest = np.where(np.isfinite(row), np.abs(row), 0).max(axis=0)
        values = without_noise(values, -error, error)
        shared = np.fmax(decimals_for(largest, digits), decimals_for(error, 3))
        return _spelt(values, np.fmax(shared, decimals_for(values, 1)), digits)

    return spell


def fixed(decimals: int) -> Format:
    return lambda values, digits: _spelt(values, decimals, digits)


def deviances(values: Floats, digits: int) -> list[str]:
    return _spelt(np.round(values, 9), np.clip(decimals_for(values, digits), 2, 4), digits)


def p_values(values: Floats, digits: int) -> list[str]:
    def spell(p: float) -> str:
        if p != p:
            return ""
        if p < 1e-4:
            return "<1e-300" if p < 1e-300 else f"{p:.1e}"
        return f"{p:.4f}" if p < 0.1 else f"{p:.3f}"

    return list(map(spell, values.tolist()))


def as_stated(values: Array, digits: int) -> list[str]:
    """Labels, counts, and numbers that come back with the digits that the user gave."""
    if values.dtype.kind != "f":
        return ["" if value is None else str(value) for value in values.tolist()]
    return ["" if x != x else f"{x:.15g}".replace("inf", "Inf") for x in values.tolist()]


def with_limits(estimate: float, low: float, high: float, digits: int = DIGITS) -> list[str]:
    """One estimate and its limits, as a table would show them."""
    return significant(low, high)(np.array([estimate, low, high]), digits)


def brief(value: float, digits: int = DIGITS) -> str:
    """A lone number in a sentence or a label, where trailing zeros would say nothing."""
    (text,) = _spelt(np.array([value]), decimals_for(np.array([value]), digits), digits)
    mantissa, e, exponent = text.partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent
