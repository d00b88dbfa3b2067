"""Probabilities, contrasts and slopes, at stated profiles or averaged over rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.analysis.interpret.averaging import Population
from cloglog_cli.analysis.interpret.coefficients import effect_link
from cloglog_cli.analysis.interpret.effects import (
    Effects,
    Interval,
    long_table,
    meaning_of_p,
    worded,
)
from cloglog_cli.analysis.interpret.profiles import Measures, Profiles
from cloglog_cli.analysis.interpret.risk_words import gap_notes, sentence
from cloglog_cli.analysis.prediction_columns import RowPredictor
from cloglog_cli.analysis.predictor import Linear, Prediction, Predictor, absent
from cloglog_cli.core.arrays import Floats, Ints, vanishing_product
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.design import Design, assemble, evaluate_variables
from cloglog_cli.formula.encoding import label_column
from cloglog_cli.inference.distributions import critical_value
from cloglog_cli.links import adjustments
from cloglog_cli.links.tails import Tail

COMPLEX_STEP = 1e-60


class Risk(NamedTuple):
    eta: Linear
    log_p: Linear
    log_q: Linear

    @property
    def p(self) -> Linear:
        return _exp(self.log_p)


def _chained(value: Floats, derivative: Floats, inner: Linear) -> Linear:
    loading = vanishing_product(derivative[:, None], inner.loading)
    return Linear(value, np.where(np.isnan(inner.loading), np.nan, loading))


def _exp(log: Linear) -> Linear:
    return _chained(np.exp(log.value), np.exp(log.value), log)


def _log(quantity: Linear) -> Linear:
    return _chained(np.log(np.abs(quantity.value)), 1 / quantity.value, quantity)


def _minus(one: Linear, other: Linear) -> Linear:
    return Linear(one.value - other.value, one.loading - other.loading)


def _risk(predictor: Predictor, eta: Linear, averaging: bool = False) -> Risk:
    """In an average, a row at a limit adds no error. Alone, its lack of error would mislead."""
    at_limit = np.isinf(eta.value)

    def of(tail: Tail) -> Linear:
        log = _chained(tail.log, np.where(at_limit, 0.0, tail.slope), eta)
        if averaging:
            log.loading[at_limit] = 0.0
        return log

    return Risk(
        eta, *map(of, predictor.model.spec.base_link.tails(predictor.within_link(eta.value)))
    )


def difference(predictor: Predictor, one: Prediction, other: Prediction) -> Linear:
    """Taken in the design, so that it is finite wherever the infinite parts cancel."""
    first, second = one.design.offset, other.design.offset
    offset = (
        None if first is None or second is None else np.where(first == second, 0, first - second)
    )
    found = predictor.linear(
        Design.of_rows(one.design.dense() - other.design.dense(), offset), one.group
    )
    direct = one.missing | other.missing
    for controls in (one.design.controls, other.design.controls):
        direct = direct if controls is None else direct | controls
    found.value[direct], found.loading[direct] = (one.eta.value - other.eta.value)[direct], np.nan
    return found


def _slopes(predictor: Predictor, name: str, data: Dataset, group: Ints, averaging: bool) -> Linear:
    """dp/dx = F'(η)·dη/dx. A complex step gives dη/dx through any transform, to full precision."""
    encoding, eta = predictor.model.encoding, predictor.on_rows(data, group).eta
    nudged = data.with_columns({name: data.numbers(name) + 1j * COMPLEX_STEP})
    stepped = assemble(
        encoding, evaluate_variables(encoding, nudged, group, strict=False), data.size
    )
    offset = None if stepped.offset is None else stepped.offset.imag / COMPLEX_STEP
    rate = predictor.linear(
        stepped.with_values(lambda values: values.imag / COMPLEX_STEP)._replace(offset=offset),
        group,
    )
    event = predictor.model.spec.base_link.tails(predictor.within_link(eta.value)).event
    p = np.exp(event.log)
    density, bend = (
        vanishing_product(p, event.slope),
        vanishing_product(p, event.second_derivative + event.slope**2),
    )
    loading = bend[:, None] * rate.value[:, None] * eta.loading + density[:, None] * rate.loading
    flat = np.isinf(eta.value) & np.isfinite(rate.value) & (np.abs(rate.value) < 1e50)
    loading[flat] = 0.0 if averaging else np.nan
    return Linear(np.where(np.isinf(eta.value) & ~flat, np.nan, density * rate.value), loading)


class _Measurer:
    def __init__(self, profiles: Profiles) -> None:
        self._profiles, self._predictor, self._critical = (
            profiles,
            profiles.predictor,
            profiles.critical,
        )
        self._link, self._counts = (
            effect_link(profiles.model),
            profiles.model.spec.distribution.counts,
        )

    def levels(self, eta: Interval, log_p: Interval, log_q: Interval) -> Measures:
        if self._counts:
            return {"predictor": eta, "mean": log_p.exp()}
        cumhaz = Interval.between(*(0.0 - part for part in log_q))
        one_in = Interval.between(*(1 / part for part in cumhaz))
        return {"predictor": eta, "cumhaz": cumhaz, "probability": log_p.exp(), "one_in": one_in}

    def at(self, data: Dataset, _: Dataset) -> Measures:
        profiles, predictor = self._profiles, self._predictor
        prediction = predictor.on_rows(data, profiles.group)
        ends = predictor.eta_limits(
            prediction, profiles.level, critical_value(profiles.level, profiles.model.test_df())
        )
        inside = predictor.within_link(prediction.eta.value)
        tails = [
            self._link.tails(np.where(np.isnan(inside), np.nan, eta)) for eta in (inside, *ends)
        ]
        log_p, log_q = (Interval.between(*(each[side].log for each in tails)) for side in (0, 1))
        measures = self.levels(Interval(prediction.eta.value, *ends), log_p, log_q)
        from_columns = list(adjustments.columns(profiles.model.spec.adjustments).values())
        if from_columns and not absent(from_columns, list(data.columns)):
            columns = RowPredictor(predictor, profiles.level).predict(data)[0]
            measures["observed_probability"] = Interval(
                *(columns["probability" + end] for end in ("", "_low", "_high"))
            )
        return measures

    def averaged_levels(self, risk: Risk) -> Measures:
        p = Interval.wald(risk.p, self._critical)
        p = Interval(*np.clip(p, 0, np.inf if self._counts else 1))
        log_q = Interval.between(risk.log_q.value, np.log1p(-p.low), np.log1p(-p.high))
        return self.levels(Interval.wald(risk.eta, self._critical), Interval(*np.log(p)), log_q)

    def contrasts(self, one: Risk, other: Risk, shift: Linear, conditional: bool) -> Measures:
        def ratio(log: Callable[[Risk], Linear]) -> Interval:
            return Interval.wald(_minus(log(one), log(other)), self._critical).exp()

        noun = "rate" if self._counts else "risk"
        measures = {"predictor_difference": Interval.wald(shift, self._critical)}
        if not self._counts:
            measures["cumhaz_ratio"] = ratio(lambda risk: _log(risk.log_q))
            measures["odds_ratio"] = ratio(lambda risk: _minus(risk.log_p, risk.log_q))
        # With an offset, a Poisson mean is a count over the stated exposure, and no longer a rate.
        offsets = self._profiles.model.encoding.terms.offsets if self._counts else ()
        exposures = [name for offset in offsets for name in offset.columns()]
        is_rescaled = not self._profiles.versus.keys().isdisjoint(exposures)
        measures[f"{'mean' if is_rescaled else noun}_ratio"] = ratio(lambda risk: risk.log_p)
        gap = Interval.wald(_minus(one.p, other.p), self._critical)
        measures[f"{'mean' if exposures else noun}_difference"] = gap
        own = self._profiles.model.spec.base_link.measure
        if conditional and own in measures and self._link.ratio_sign:
            # The link's own ratio needs only the shift, which is known even at the limits.
            measures[own] = measures[self._link.measure] = measures["predictor_difference"].exp()
        return measures

    def versus(self, first: Dataset, second: Dataset) -> Measures:
        one, other = (
            self._predictor.on_rows(data, self._profiles.group) for data in (first, second)
        )
        risks = [_risk(self._predictor, prediction.eta) for prediction in (one, other)]
        shift = difference(self._predictor, one, other)
        return self.contrasts(risks[0], risks[1], shift, conditional=True)

    def over(self, population: Population) -> Measures:
        def per_row(sides: list[Dataset], group: Ints) -> list[Linear]:
            predictions = [self._predictor.on_rows(data, group) for data in sides]
            risks = [_risk(self._predictor, each.eta, averaging=True) for each in predictions]
            eta = (
                predictions[0].eta if len(sides) == 1 else difference(self._predictor, *predictions)
            )
            return [eta, *(part for risk in risks for part in (risk.p, _exp(risk.log_q)))]

        eta, *means = population.average(per_row)
        risks = [Risk(eta, _log(p), _log(q)) for p, q in zip(means[::2], means[1::2], strict=True)]
        if len(risks) == 1:
            return self.averaged_levels(risks[0])
        return self.contrasts(risks[0], risks[1], eta, conditional=False)


def _slope_column(profiles: Profiles, slope: str) -> str:
    name, encoding = profiles.column(slope, "--slope"), profiles.model.encoding
    factors = [
        v for v in encoding.terms.variables() if str(v) in encoding.levels and name in v.columns()
    ]
    if name not in encoding.numeric_columns() or any(
        v.is_call("factor") or label_column(v) for v in factors
    ):
        raise InputError(
            f"'{name}' is a factor, so it has no slope. Compare levels with --at and --versus."
        )
    return name


def risk_effects(
    profiles: Profiles, slope: str | None, over: Data | None, options: ReadOptions
) -> Effects:
    measurer, predictor, model = _Measurer(profiles), profiles.predictor, profiles.model
    population = None if over is None else Population(profiles, over, options)
    name = _slope_column(profiles, slope) if slope else ""

    def slope_at(data: Dataset, _: Dataset) -> Measures:
        return {
            "slope": Interval.wald(
                _slopes(predictor, name, data, profiles.group, False), profiles.critical
            )
        }

    if population is None:
        measures = profiles.answer(
            slope_at if name else measurer.versus if profiles.contrasting else measurer.at
        )
    elif name:
        (average,) = population.average(
            lambda sides, group: [_slopes(predictor, name, sides[0], group, True)]
        )
        measures = {"slope": Interval.wald(average, profiles.critical)}
    else:
        measures = measurer.over(population)
    rows = np.arange(profiles.size)
    sentences = [
        sentence(profiles, measures, row, name, population is not None)
        for row in worded(profiles.size)
    ]
    if "observed_probability" not in measures:
        sentences += meaning_of_p(model)
    if (
        population is not None
        and profiles.contrasting
        and not model.spec.base_link.bounded
        and not model.spec.distribution.counts
    ):
        sentences.append(
            "The ratios compare the two averaged risks, so they differ from the model's own, "
            "which compare like rows. The predictor difference is that of like rows, averaged."
        )
    notes = [] if population is None else population.notes
    notes += gap_notes(profiles, measures)
    if population is None and not model.encoding.terms.columns() and not profiles.stated:
        measures = {name: measures[name] for name in ("probability", "mean") if name in measures}
    return Effects(
        long_table(profiles.keys(), measures, rows),
        sentences,
        notes,
    )
