"""Where an axis has its ticks, and what they say. For files and the terminal alike."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from cloglog_cli.report.figures.extents import Extent
from cloglog_cli.report.figures.parts import Axis

_STEPS = (1, 2, 5, 10)
_IN_DECADE = ((1, 2, 5), (1, 3), (1,))
_NARROW_LOG = 4  # a log axis with a smaller ratio of its ends takes evenly spaced numbers
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _is_extreme(value: float) -> bool:
    return value != 0 and not 1e-4 <= abs(value) < 1e6


def _spelt(value: float, as_power: bool = False) -> str:
    if _is_extreme(value) or (as_power and value != 1):
        mantissa, exponent = f"{value:.9e}".split("e")
        power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
        return power if float(mantissa) == 1 else f"{float(mantissa):.10g}×{power}"
    return f"{value:z.10g}"


def _even(low: float, high: float, most: int, least_step: float = 0) -> dict[float, str]:
    rough = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(
        next(unit * each for each in _STEPS if unit * each >= rough * (1 - 1e-9)), least_step
    )
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    is_plain = decimals <= 5 and max(abs(low), abs(high)) < 1e6
    return {x: f"{x:z.{decimals}f}" if is_plain else _spelt(x) for x in values.tolist()}


def _logarithmic(low: float, high: float, most: int) -> dict[float, str]:
    if high < _NARROW_LOG * low:
        return _even(low, high, most)
    decades = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    choices = [np.outer(10.0**decades, each).ravel() for each in _IN_DECADE]
    stride = max(math.ceil(math.log10(high / low) / most), 1)
    choices.append(10.0 ** decades[decades % stride == 0])
    inside = [each[(each >= low) & (each <= high)] for each in choices]
    values = next((each for each in inside if 1 < len(each) <= most + 1), inside[-1])
    if len(values) < 2:
        values = next((each for each in inside[::-1] if len(each) > 1), inside[0])
    as_powers = any(map(_is_extreme, values)) and high > 1e3 * low
    return {value: _spelt(value, as_powers) for value in values.tolist()}


def _spaced(wanted: Mapping[float, str], low: float, high: float, most: int) -> dict[float, str]:
    kept: dict[float, str] = {}
    for place, text in wanted.items():
        if low <= place <= high and all(
            abs(place - each) > (high - low) / (2 * most) for each in kept
        ):
            kept[place] = text
    return dict(sorted(kept.items())) if len(kept) > 1 else {}


def are_whole(places: Iterable[np.ndarray]) -> bool:
    return all((each[np.isfinite(each)] % 1 == 0).all() for each in places)


def ticks(axis: Axis, extent: Extent, most: int, is_whole: bool = False) -> dict[float, str]:
    """About `most` ticks, or one for each category. With `is_whole`, none is a fraction."""
    low, high, control = extent
    most = max(most, 3)
    if axis.categories:
        return {float(at): label for at, label in enumerate(axis.categories)}
    if axis.is_log and control is not None:
        found = {control: "0"} | _logarithmic(extent.after_break(), high, most - 1)
    elif axis.is_log:
        found = _logarithmic(low, high, most)
    else:
        found = _spaced(axis.ticks, low, high, most) or _even(low, high, most, int(is_whole))
    return {place: text.replace("-", "\N{MINUS SIGN}") for place, text in found.items()}
