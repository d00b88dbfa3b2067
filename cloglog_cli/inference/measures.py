"""Every measure that `interpret` gives for a scenario. A new one is one entry in this list."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.errors import unknown
from cloglog_cli.inference.risks import Risk
from cloglog_cli.inference.taylor import Taylor
from cloglog_cli.model.fitted import Fitted


class Shape(Enum):
    LEVEL = auto()  # of one scenario
    DIFFERENCE = auto()  # no effect is 0
    RATIO = auto()  # no effect is 1; its limits are found for its log


class Situation(NamedTuple):
    """What decides which measures make sense."""

    counts: bool
    link_measure: str
    over_time: bool = False  # a --duration model
    has_period: bool = False  # and the scenario says up to which
    has_exposure: bool = False  # a Poisson mean is then a count over it, and no longer a rate
    changes_exposure: bool = False
    has_observed: bool = False  # the scenario sets the adjustments' columns

    @property
    def binomial(self) -> bool:
        return not self.counts


class Measure(NamedTuple):
    name: str
    shape: Shape
    # The level itself, or what a comparison takes the difference of. None is the predictor.
    of_risk: Callable[[Risk], Taylor] | None = None
    applies: Callable[[Situation], bool] = lambda situation: True
    by_default: bool = True
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of `of_risk`
    observed: bool = False  # after the adjustments, and not before them
    is_probability: bool = False  # a figure can then show it in percent or on the link's scale
    cumulative: bool = False  # under --duration it is over periods 1 to K, and not of period K

    @property
    def no_effect(self) -> float | None:
        return {Shape.RATIO: 1.0, Shape.DIFFERENCE: 0.0}.get(self.shape)


def _p(risk: Risk) -> Taylor:
    return risk.log_p.exp()


def _log_p(risk: Risk) -> Taylor:
    return risk.log_p


def _cumhaz(risk: Risk) -> Taylor:
    return -risk.log_q


def _log_cumhaz(risk: Risk) -> Taylor:
    return _cumhaz(risk).log()


def _binomial(situation: Situation) -> bool:
    return situation.binomial


PREDICTOR = Measure("predictor", Shape.LEVEL)
PROBABILITY = Measure("probability", Shape.LEVEL, _p, _binomial, is_probability=True)
MEAN = Measure("mean", Shape.LEVEL, _p, lambda situation: situation.counts)
RISK = Measure("risk", Shape.LEVEL, _p, lambda s: s.over_time, is_probability=True, cumulative=True)
SURVIVAL = Measure(
    "survival",
    Shape.LEVEL,
    lambda risk: risk.log_q.exp(),
    lambda s: s.over_time,
    is_probability=True,
    cumulative=True,
)
ONE_IN = Measure(
    "one_in", Shape.LEVEL, lambda risk: (-_log_cumhaz(risk)).exp(), _binomial, cumulative=True
)
OBSERVED_PROBABILITY = Measure(
    "observed_probability",
    Shape.LEVEL,
    _p,
    lambda s: s.has_observed,
    observed=True,
    is_probability=True,
)
PREDICTOR_DIFFERENCE = Measure("predictor_difference", Shape.DIFFERENCE)
RISK_RATIO = Measure("risk_ratio", Shape.RATIO, _log_p, _binomial, cumulative=True)
RISK_DIFFERENCE = Measure(
    "risk_difference", Shape.DIFFERENCE, _p, _binomial, bounds=(0.0, 1.0), cumulative=True
)
CUMHAZ_RATIO = Measure("cumhaz_ratio", Shape.RATIO, _log_cumhaz, _binomial, cumulative=True)
HAZARD_RATIO = Measure(
    "hazard_ratio",
    Shape.RATIO,
    _log_cumhaz,
    lambda s: s.over_time and s.link_measure == CUMHAZ_RATIO.name,
)
RATE_RATIO = Measure(
    "rate_ratio", Shape.RATIO, _log_p, lambda s: s.counts and not s.changes_exposure
)
MEAN_RATIO = Measure("mean_ratio", Shape.RATIO, _log_p, lambda s: s.counts and s.changes_exposure)
RATE_DIFFERENCE = Measure(
    "rate_difference", Shape.DIFFERENCE, _p, lambda s: s.counts and not s.has_exposure
)
MEAN_DIFFERENCE = Measure(
    "mean_difference", Shape.DIFFERENCE, _p, lambda s: s.counts and s.has_exposure
)

_MEASURES = (
    PREDICTOR,
    Measure("cumhaz", Shape.LEVEL, _cumhaz, _binomial, cumulative=True),
    PROBABILITY,
    RISK,
    SURVIVAL,
    MEAN,
    ONE_IN,
    OBSERVED_PROBABILITY,
    PREDICTOR_DIFFERENCE,
    CUMHAZ_RATIO,
    Measure(
        "odds_ratio", Shape.RATIO, lambda risk: risk.log_p - risk.log_q, _binomial, cumulative=True
    ),
    Measure(
        "neg_log_p_ratio",
        Shape.RATIO,
        lambda risk: (-risk.log_p).log(),
        _binomial,
        by_default=False,
        cumulative=True,
    ),
    RISK_RATIO,
    RATE_RATIO,
    MEAN_RATIO,
    RISK_DIFFERENCE,
    RATE_DIFFERENCE,
    MEAN_DIFFERENCE,
    HAZARD_RATIO,
)
MEASURES = {measure.name: measure for measure in _MEASURES}

# These are asked for by options of their own, and are not functions of one risk.
SLOPE = Measure("slope", Shape.DIFFERENCE)
COMBINATION = Measure("combination", Shape.DIFFERENCE)
EFFECTIVE_DOSE = Measure("effective_dose", Shape.LEVEL)
EVENT_TIME = Measure("event_time", Shape.LEVEL)
DOSE_RATIO = Measure("dose_ratio", Shape.RATIO)


def own_measure(model: Fitted) -> Measure:
    """What a coefficient is, or with the link's sign the log of."""
    link = model.spec.base_link
    if model.spec.duration and link.measure == CUMHAZ_RATIO.name:
        return HAZARD_RATIO
    shape = Shape.RATIO if link.ratio_sign else Shape.DIFFERENCE
    return MEASURES.get(link.measure, Measure(link.measure, shape))


def offered(situation: Situation, comparing: bool) -> list[Measure]:
    fitting = (each for each in MEASURES.values() if (each.shape is not Shape.LEVEL) == comparing)
    return [each for each in fitting if each.applies(situation)]


def needs_period(measure: Measure, situation: Situation) -> bool:
    """Whether one is lacking. Without one, the link's own measure is that of any one period."""
    is_own = measure.name == situation.link_measure
    return situation.over_time and not situation.has_period and measure.cumulative and not is_own


def chosen(names: Sequence[str], available: Sequence[Measure]) -> list[Measure]:
    """The named measures, or else those that are given by default."""
    by_name = {each.name: each for each in available}
    spelt = [name.lower().replace("-", "_").replace(" ", "_") for name in names]
    for name in spelt:
        if name not in by_name:
            raise unknown("measure", name, list(by_name), " for this question")
    return [by_name[name] for name in spelt] or [each for each in available if each.by_default]
