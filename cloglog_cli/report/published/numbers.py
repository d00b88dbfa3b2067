"""Numbers as journals print them: 2.29 (1.46–3.65), 1,250 and <0.001."""

import math

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.inference.intervals import Interval
from cloglog_cli.report.number_formats import decimals_for, without_noise
from cloglog_cli.report.published.parts import Cell

DIGITS = 3
NOT_ESTIMATED = "NE"
_PLAIN_RANGE = (1e-5, 1e9)  # beyond it, a power of ten is easier to read than the zeros
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MINUS = "\N{MINUS SIGN}"


def _spell(value: float, decimals: float) -> str:
    if not math.isfinite(value):
        return NOT_ESTIMATED if math.isnan(value) else "∞" if value > 0 else f"{_MINUS}∞"
    if value == 0:
        return "0"
    if _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        return f"{value:z,.{max(int(decimals), 0)}f}".replace("-", _MINUS)
    places = max(int(decimals) + math.floor(math.log10(abs(value))), 0)
    mantissa, _, power = f"{value:.{places}e}".partition("e")
    return f"{mantissa.replace('-', _MINUS)} × 10{str(int(power)).translate(_RAISED)}"


def _spelt(values: Floats, decimals: Floats | int) -> list[str]:
    places = np.broadcast_to(decimals, values.shape)
    return list(map(_spell, values.tolist(), places.tolist()))


def figures(values: Floats, digits: int) -> list[str]:
    return _spelt(values, decimals_for(values, digits))


def with_errors(values: Floats, errors: Floats, digits: int) -> list[str]:
    """2.19 ± 0.57: both have the same decimals, which show at least a digit of the error."""
    decimals = np.fmax(decimals_for(values, digits), decimals_for(errors, 1))
    pairs = zip(_spelt(values, decimals), _spelt(errors, decimals), strict=True)
    return [value if error == NOT_ESTIMATED else f"{value} ± {error}" for value, error in pairs]


def with_decimals(values: Floats, decimals: int) -> list[str]:
    return [
        text if value else f"{0:.{decimals}f}"
        for text, value in zip(_spelt(values, decimals), values.round(9), strict=True)
    ]


def counts(values: Floats) -> list[str]:
    """Exposures and weighted counts need not be whole."""
    is_whole = np.abs(values - np.round(values)) < 1e-6
    return _spelt(values, np.where(is_whole, 0, np.maximum(decimals_for(values, 3), 0)))


def p_values(values: Floats) -> list[str]:
    """With a third decimal wherever two could hide which side of 0.05 it is on."""

    def spell(p: float) -> str:
        if math.isnan(p):
            return ""
        if p < 0.001 or p > 0.99:
            return "<0.001" if p < 0.001 else ">0.99"
        return f"{p:.3f}" if p < 0.0995 else f"{p:.2f}"

    return list(map(spell, values.tolist()))


def _interval_decimals(three: Floats, digits: int, is_ratio: bool) -> Floats:
    """(3, rows). Limits take their estimate's decimals, unless they are of quite another size."""
    own = decimals_for(three, digits)
    shared = np.where(np.isnan(own[0]), own, own[0])
    if is_ratio:  # 0.82 and 1.35, not 0.824 and 1.35
        shared = np.minimum(shared, digits - 1)
    decimals = np.clip(shared, own - (digits > 1), own + 1 if is_ratio else own)
    # A limit of a difference that is near zero gains nothing from more decimals.
    decimals = np.where(
        (three[1] < 0) & np.isfinite(own[0]), np.fmin(decimals, shared + 1), decimals
    )
    return np.fmax(decimals, decimals_for((three[2] - three[1]) / 2, 1))


def interval_cells(interval: Interval, digits: int, is_ratio: bool = False) -> list[Cell]:
    three = np.array([without_noise(*interval[:3]), interval.low, interval.high])
    estimates, lows, highs = map(_spelt, three, _interval_decimals(three, digits, is_ratio))
    # A dash between the limits could be misread beside a minus sign or a power of ten.
    between = " to " if (three < 0).any() or any("×" in each for each in lows + highs) else "–"

    def limits(low: str, high: str) -> str:
        if high == NOT_ESTIMATED:
            return "" if low == NOT_ESTIMATED else f"(≥{low})"
        return f"(≤{high})" if low == NOT_ESTIMATED else f"({low}{between}{high})"

    return list(map(Cell, estimates, map(limits, lows, highs)))


def plain_cells(texts: list[str]) -> list[Cell]:
    return list(map(Cell, texts))
