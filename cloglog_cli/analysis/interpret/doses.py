"""Effective doses with Fieller's limits, and their ratios.

The predictor is A + B·t in the dose's term t, whatever else t is multiplied by. The answer is
found for t, and carried back to the dose's own units by inverting the term numerically.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cloglog_cli.analysis.interpret.effects import (
    Effects,
    Interval,
    long_table,
    meaning_of_p,
    sentence_from,
    worded,
)
from cloglog_cli.analysis.interpret.profiles import Measures, Profiles
from cloglog_cli.analysis.interpret.risks import COMPLEX_STEP, difference
from cloglog_cli.analysis.predictor import Linear
from cloglog_cli.core.arrays import Floats, Ints, Mask, dot
from cloglog_cli.core.columns import beside
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.numbers import read_number
from cloglog_cli.formula.expressions import Rows, degree
from cloglog_cli.formula.syntax import Node


class _Crossing(NamedTuple):
    term: Floats  # where the line meets the target
    at_crossing: Floats  # the predictor's loading there
    slope: Linear


def _probabilities(given: object) -> Floats:
    if isinstance(given, str):
        given = given.split(",")
    cells = [0.5] if given is None else list(given) if isinstance(given, Iterable) else [given]
    values = np.array([read_number(str(cell).strip()) for cell in cells], float)
    for cell, value in zip(cells or [""], values if cells else [np.nan], strict=True):
        if not 0 < value < 1:
            raise InputError(
                f"--probability is '{cell}'; it must be between 0 and 1, as in 0.5,0.9 or 50%,90%."
            )
    return values


def _dose_term(profiles: Profiles, name: str) -> Node:
    encoding = profiles.model.encoding
    terms = [variable for variable in encoding.terms.variables() if name in variable.columns()]
    if any(str(term) in encoding.levels for term in terms):
        raise InputError(
            f"'{name}' is a factor in this model. An effective dose needs it as a number, as in "
            f"log10({name})."
        )
    if len(terms) > 1 or (terms[0].is_call("poly") and degree(terms[0]) > 1):
        raise InputError(
            f"'{name}' enters through several terms ({listing(map(str, terms))}), so the curve "
            "need not be monotone. Fit one term in it, or read the dose from predict --at "
            f"{name}=FROM:TO:COUNT."
        )
    if name in profiles.second:
        raise InputError(f"--dose {name} is what is solved for. Leave it out of --at and --versus.")
    return terms[0]


def _ordered(values: Floats) -> Ints:
    """Floats as integers in the same order, so that bisection ends on the last digit."""
    bits = np.asarray(values, float).view(np.int64)
    return np.where(bits < 0, -(bits & np.int64(2**63 - 1)), bits)


def _unordered(keys: Ints) -> Floats:
    return np.asarray(np.abs(keys).view(float) * np.where(keys < 0, -1, 1))


class _DoseScale:
    """The dose's term as a monotone function of the dose, for each profile."""

    def __init__(self, profiles: Profiles, data: Dataset, name: str, term: Node) -> None:
        self._profiles, self._data, self._name, self._term = profiles, data, name, term
        low, high = np.nan_to_num(profiles.tested(name), nan=1.0)
        high = np.where(high > low, high, low + np.abs(low) + 1)
        self.anchor = (low + high) / 2
        inside = np.array(
            [self.term(low + share * (high - low)) for share in np.linspace(1e-6, 1, 17)]
        )
        self._sign = np.sign(np.nansum(np.diff(inside, axis=0), axis=0))
        if (np.diff(inside, axis=0) * self._sign < 0).any():
            raise InputError(
                f"{term} is not monotone over the doses tested, so an effective dose is not unique."
            )
        # 1/dose and dose^2 turn round at zero. Then only the tested side of zero counts.
        side = np.where(self.anchor < 0, -1.0, 1.0)
        beyond = np.array(
            [self.term(self.anchor * share) for share in (1e-9, -1e-9, -1e-3, -1.0, -1e3)]
        )
        turns = (np.diff(beyond, axis=0) * self._sign * side > 0).any(axis=0) & (low * high >= 0)
        self._ends = (
            np.where(turns & (side > 0), 0.0, -np.inf),
            np.where(turns & (side < 0), -5e-324, np.inf),
        )

    def term(self, doses: Floats) -> Floats:
        data, encoding = self._data.with_columns({self._name: doses}), self._profiles.model.encoding
        return Rows(data, self._profiles.group, encoding.learned).columns(self._term)[0]

    def dose(self, terms: Floats) -> Floats:
        """The dose at which the term has this value, or else the end of its range on that side."""
        ahead = np.sign(terms - self.term(self.anchor))
        near, far = (
            _ordered(self.anchor),
            _ordered(np.where(ahead * self._sign > 0, *self._ends[::-1])),
        )
        far = np.where(ahead == 0, near, far)
        near = np.where(self._not_past(far, terms, ahead), far, near)
        for _ in range(64):
            middle = (near >> 1) + (far >> 1) + (near & far & 1)
            not_past = self._not_past(middle, terms, ahead)
            near, far = np.where(not_past, middle, near), np.where(not_past, far, middle)
        return np.where(np.isnan(terms), np.nan, _unordered(near) + 0.0)

    def _not_past(self, keys: Ints, terms: Floats, ahead: Floats) -> Mask:
        return np.asarray(self.term(_unordered(keys)) * ahead <= terms * ahead)

    def exact_dose(self, terms: Floats) -> Floats:
        """NaN where no dose gives the term that value."""
        doses = self.dose(terms)
        slack = 1e-6 * (np.abs(terms) + np.abs(self.term(self.anchor)))
        return np.where(np.abs(self.term(doses) - terms) <= slack, doses, np.nan)


class _Doses:
    def __init__(self, profiles: Profiles, name: str, targets: Floats) -> None:
        self._profiles, self._name, self._targets = profiles, name, targets
        self._term = _dose_term(profiles, name)
        self.unbounded = np.zeros(profiles.size, bool)

    def _crossing(self, data: Dataset) -> _Crossing:
        profiles, predictor = self._profiles, self._profiles.predictor
        data = data.with_columns({self._name: np.ones(profiles.size)})
        values = predictor.variables(data, profiles.group)
        at_zero, at_one = (
            predictor.on_rows(
                data, profiles.group, {**values, self._term: [np.full(profiles.size, term)]}
            )
            for term in (0.0, 1.0)
        )
        slope = difference(predictor, at_one, at_zero)
        term = (self._targets - at_zero.eta.value) / slope.value
        term[~np.isfinite(term + slope.value)] = np.nan
        return _Crossing(term, at_zero.eta.loading + term[:, None] * slope.loading, slope)

    def effective(self, data: Dataset, _: Dataset) -> Measures:
        (term, at_crossing, slope), square = self._crossing(data), self._profiles.critical**2
        # (B·s)² = z²·var(η at term + s), a quadratic in s.
        lead = slope.value**2 - square * dot(slope.loading, slope.loading)
        shift = square * dot(at_crossing, slope.loading)
        half = np.sqrt(shift**2 + lead * square * dot(at_crossing, at_crossing))
        self.unbounded = (lead <= 0) & ~np.isnan(term)
        scale = _DoseScale(self._profiles, data, self._name, self._term)
        ends = (
            np.where(self.unbounded, sign * np.inf, term + (shift + sign * half) / lead)
            for sign in (-1, 1)
        )
        low, high = map(scale.dose, ends)
        low[low == high] = np.nan  # the whole interval lies beyond the end of the dose's range
        return {"effective_dose": Interval.between(scale.exact_dose(term), low, high)}

    def ratio(self, first: Dataset, second: Dataset) -> Measures:
        logs = []
        self.unbounded = np.zeros(self._profiles.size, bool)
        for data in (first, second):
            term, at_crossing, slope = self._crossing(data)
            scale = _DoseScale(self._profiles, data, self._name, self._term)
            dose = scale.exact_dose(term)
            per_log_dose = scale.term(dose * (1 + 1j * COMPLEX_STEP)).imag / COMPLEX_STEP
            logs.append(Linear(np.log(dose), -at_crossing / (slope.value * per_log_dose)[:, None]))
            self.unbounded |= np.abs(slope.value) <= self._profiles.critical * slope.error
        log_ratio = Linear(logs[0].value - logs[1].value, logs[0].loading - logs[1].loading)
        estimate, low, high = Interval.wald(log_ratio, self._profiles.critical).exp()
        return {
            "dose_ratio": Interval(
                estimate, np.where(self.unbounded, 0.0, low), np.where(self.unbounded, np.inf, high)
            )
        }


def dose_effects(profiles: Profiles, dose: str, probability: object) -> Effects:
    model, name, shares = (
        profiles.model,
        profiles.column(dose, "--dose"),
        _probabilities(probability),
    )
    if model.spec.distribution.counts:
        raise InputError("--dose finds the dose for a probability, so it needs a binomial family.")
    profiles.repeat(len(shares))
    shares = np.resize(shares, profiles.size)
    doses = _Doses(profiles, name, model.spec.base_link.quantile(np.log(shares), np.log1p(-shares)))
    measures = profiles.answer(
        doses.ratio if profiles.contrasting else doses.effective, supplied=[name]
    )
    (interval,) = measures.values()

    low, high = profiles.tested(name)
    outside = (interval.estimate < low) | (interval.estimate > high)
    outside &= name in model.ranges and not profiles.contrasting
    tested = "" if model.groups else f" ({low[0]:g} to {high[0]:g})"
    notes = [
        *profiles.about(
            doses.unbounded,
            f"The limits are unbounded: the slope in {name} does not differ from zero at this "
            "level.",
        ),
        *profiles.about(
            outside,
            f"An effective dose lies outside the doses tested{tested}, so it is an extrapolation.",
        ),
        *profiles.about(
            np.isnan(interval.estimate),
            "Where a row is empty, the curve is flat, does not cross that probability, or is "
            "infinitely steep (separated; --firth gives a finite slope).",
        ),
    ]
    sentences = []
    for row in worded(profiles.size):
        first, second = profiles.in_words(row)
        share, value = f"{100 * shares[row]:g}%", interval.words(row, profiles.level)
        if np.isnan(interval.estimate[row]):
            sentences.append(
                sentence_from(first and f"at {first}", f"the data determine no answer for {share}")
            )
        elif second:
            sentences.append(
                f"For a {share} response, {first} needs {value} times the {name} that {second} "
                "needs."
            )
        else:
            reaches = f"the response reaches {share} where {name} is {value}"
            sentences.append(sentence_from(first and f"at {first}", reaches))
    keys = beside(["probability"], profiles.keys()) | {"probability": shares}
    return Effects(
        long_table(keys, measures, np.arange(profiles.size)),
        [*sentences, *meaning_of_p(model)],
        notes,
    )
