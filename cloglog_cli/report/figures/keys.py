"""Columns that say which row is which, as labels or as an axis."""

import re
from collections.abc import Iterable

import numpy as np

from cloglog_cli.core.arrays import Array, Floats
from cloglog_cli.core.columns import text_column
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.numbers import read_number
from cloglog_cli.report.figures.options import PlotOptions
from cloglog_cli.report.figures.parts import Axis

MOST_CATEGORIES = 1_000
_SPARSEST_COUNTING = 3  # labels such as weeks count along an axis if 1 in this many is there
_FEWEST_COUNTING = 5
_MANY_NUMBERS = 30
_DILUTION_RANGE = 10  # a narrower series of doses reads as well on a linear axis


def as_labels(values: Array) -> Array:
    if values.dtype == object:
        return text_column("missing" if each is None else str(each) for each in values.tolist())
    return text_column("missing" if each != each else f"{each:.10g}" for each in values.tolist())


def _numbers(labels: Iterable[str]) -> Floats | None:
    found = [read_number(label) for label in labels]
    return None if None in found else np.array(found, float)


def distinct(labels: Array) -> list[str]:
    """Numbers and ISO dates in their own order, and other labels as they first appear."""
    found = list(dict.fromkeys(labels.tolist()))
    if (numbers := _numbers(found)) is not None:
        return [found[at] for at in np.argsort(numbers, kind="stable")]
    return sorted(found) if all(re.match(r"\d{4}-W?\d\d", each) for each in found) else found


def is_counting(labels: Array) -> bool:
    """Whether labels are better read as numbers along an axis, as weeks and years are."""
    names = distinct(labels)
    numbers = _numbers(names)
    if numbers is None or len(set(numbers.tolist())) < max(len(names), _FEWEST_COUNTING):
        return False
    is_dense = (numbers % 1 == 0).all() and np.ptp(numbers) < _SPARSEST_COUNTING * len(numbers)
    return bool(is_dense or len(numbers) > _MANY_NUMBERS)


def is_dilution_series(values: Floats) -> bool:
    """Whether a few values, zero aside, are more evenly spaced on a log axis than a linear one."""
    doses = np.unique(values[(values != 0) & ~np.isnan(values)])
    if not (3 < len(doses) <= _MANY_NUMBERS and doses[-1] >= _DILUTION_RANGE * doses[0] > 0):
        return False
    linear, logged = (np.diff(each).max() / np.ptp(each) for each in (doses, np.log(doses)))
    return bool(logged < linear)


def wants_log(name: str, values: Floats, is_logged: bool, options: PlotOptions) -> bool:
    """`is_logged` says that the model takes the log of this column."""
    is_possible = not (values < 0).any() and (values > 0).any()
    if options.x_scale == "log" and not is_possible:
        raise InputError(f"--x-scale log needs values above zero, and '{name}' has others.")
    if options.x_scale is not None:
        return options.x_scale == "log"
    return bool(is_possible and (is_logged or is_dilution_series(values)))


class KeyAxis:
    """The axis for a column of numbers or of labels."""

    def __init__(self, name: str, values: Array, options: PlotOptions, is_logged: bool = False):
        self._places: dict[str, float] | None = None
        if values.dtype != object:
            self.axis = Axis(name, wants_log(name, values, is_logged, options))
            return
        names = distinct(as_labels(values))
        numbers = _numbers(names)
        if numbers is not None and (options.x_scale or is_counting(text_column(names))):
            self._places = dict(zip(names, numbers.tolist(), strict=True))
            self.axis = Axis(name, wants_log(name, numbers, False, options))
            return
        if options.x_scale == "log":
            raise InputError(f"--x-scale log needs numbers, and '{name}' holds labels.")
        if len(names) > MOST_CATEGORIES:
            raise InputError(
                f"'{name}' has {len(names):,} values, and a plot's axis takes at most "
                f"{MOST_CATEGORIES:,} labels. Choose another --x, or fewer rows with --where."
            )
        self._places = {label: float(at) for at, label in enumerate(names)}
        self.axis = Axis(name, categories=names)

    def places(self, values: Array) -> Floats:
        if self._places is None:
            return values.astype(float)
        return np.array([self._places[label] for label in as_labels(values).tolist()], float)
