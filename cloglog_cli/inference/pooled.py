"""The prevalence that CDC's PooledInfRate gives for pools tested with a perfect test.

The estimate has Firth's correction of the bias (Hepworth and Biggerstaff, 2017), and the limits are
score limits corrected for skewness. Each is a root in the cumulative hazard h = -log(1 - p).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance
from cloglog_cli.inference.distributions import critical_value

_LEAST_EXPECTED = 1e-6  # positive individuals in all; a lower limit below this is zero
_MOST_HAZARD = 36.0  # of the smallest pool, which is then positive to within rounding
_STRIDE = 1.15  # with every pool positive, the score dips below z over no shorter a stretch
_BISECTIONS = 50


class Pools(NamedTuple):
    """Each is (cells,): the pools of one size in one group."""

    group: Ints
    size: Floats
    positive: Floats
    tested: Floats
    groups: int

    @classmethod
    def of_rows(
        cls, group: Ints, size: Floats, positive: Floats, tested: Floats, groups: int
    ) -> "Pools":
        sizes, code = np.unique(size, return_inverse=True)
        cell, first = first_appearance(group * len(sizes) + code)
        counts = (np.bincount(cell, each) for each in (positive, tested))
        return cls(group[first], size[first], next(counts), next(counts), groups)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.group, values, self.groups)

    @property
    def individuals(self) -> Floats:
        return self.sums(self.tested * self.size)


class _Score(NamedTuple):
    """Each is (groups,), for the parameter h. Their ratios below are the same as for p."""

    value: Floats
    information: Floats
    skewness: Floats
    bias_term: Floats


def _score(pools: Pools, hazard: Floats) -> _Score:
    size = pools.size
    negative = np.exp(-size * hazard[pools.group])
    positive = -np.expm1(-size * hazard[pools.group])
    variance = pools.tested * size**2 * negative / positive
    information = pools.sums(variance)
    third_moment = pools.sums(variance * size * (negative - positive) / positive)
    # x / P - n, in a form that does not cancel where every pool is positive.
    residual = pools.positive * negative / positive - (pools.tested - pools.positive)
    return _Score(
        value=pools.sums(size * residual),
        information=information,
        skewness=third_moment / information**1.5,
        bias_term=pools.sums(variance * (size - 1)) / (2 * information),
    )


def _first_root(
    function: Callable[[Floats], Floats], start: Floats, end: Floats, wanted: Mask
) -> Floats:
    """The first h from `start` at which each function is negative: 0 if at once, inf if never."""
    low = start.copy()
    at_once = function(low) < 0
    rising = wanted & ~at_once
    while rising.any():
        rising &= (function(low * _STRIDE) >= 0) & (low < end)
        low[rising] *= _STRIDE
    never = low >= end
    high = low * _STRIDE
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_before = function(middle) >= 0
        low = np.where(is_before, middle, low)
        high = np.where(is_before, high, middle)
    return np.where(wanted, np.where(at_once, 0.0, np.where(never, np.inf, low)), np.nan)


def corrected_prevalence(pools: Pools, level: float) -> tuple[Floats, Floats, Floats]:
    """The estimates and their limits. If every pool is positive, there is only a lower limit."""
    z = float(critical_value(level, np.array([np.inf]))[0])
    individuals = pools.individuals
    has_positive = pools.sums(pools.positive) > 0
    is_mixed = has_positive & (pools.sums(pools.tested - pools.positive) > 0)
    smallest = np.full(pools.groups, np.inf)
    np.minimum.at(smallest, pools.group, pools.size)
    start, end = _LEAST_EXPECTED / individuals, _MOST_HAZARD / smallest

    def corrected_score(hazard: Floats) -> Floats:
        score = _score(pools, hazard)
        return score.value - score.bias_term

    def deviate(hazard: Floats) -> Floats:
        score = _score(pools, hazard)
        return score.value / np.sqrt(score.information) - score.skewness * (z**2 - 1) / 6

    estimate = _first_root(corrected_score, start, end, is_mixed)
    low = _first_root(lambda hazard: deviate(hazard) - z, start, end, has_positive)
    high = _first_root(lambda hazard: deviate(hazard) + z, estimate, end, is_mixed)
    estimate, low, high = (-np.expm1(-hazard) for hazard in (estimate, low, high))
    none_positive = ~has_positive & (individuals > 0)
    estimate[none_positive] = low[none_positive] = 0.0
    high[none_positive] = (z**2 / (individuals + z**2))[none_positive]
    return estimate, low, high
