"""Every link. A new entry here is picked up by each command, the help and the property tests."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.links import distribution_functions as cdf
from cloglog_cli.links.tails import Tails


class Link(NamedTuple):
    name: str
    formula: str
    tails: Callable[[Floats], Tails]
    quantile: Callable[[Floats, Floats], Floats]  # η from log p and log(1 - p)
    measure: str = "predictor_difference"  # what a coefficient, or exp() of it, is
    quantity: str = "the predictor"  # what that measure compares, in words
    caution: str = ""  # how the measure is commonly misread
    ratio_sign: int = 0  # the measure is exp(ratio_sign * coefficient); 0 for a difference
    domain: tuple[float, float] = (-math.inf, math.inf)
    concave: bool = True  # whether log p and log(1 - p) both are
    rises: bool = True

    @property
    def bounded(self) -> bool:
        return self.domain != (-math.inf, math.inf)


_LINKS = (
    Link(
        "cloglog",
        "p = 1 - exp(-exp(η))",
        cdf.extreme_value,
        cdf.extreme_value_quantile,
        measure="cumhaz_ratio",
        quantity="the cumulative hazard H = -log(1 - p)",
        caution="This is not an odds ratio, a risk ratio or a change in probability, "
        "and by itself it says nothing of event times.",
        ratio_sign=1,
    ),
    Link(
        "loglog",
        "p = exp(-exp(-η))",
        lambda eta: cdf.extreme_value(-eta).mirrored().swapped(),
        lambda log_p, log_q: -cdf.extreme_value_quantile(log_q, log_p),
        measure="neg_log_p_ratio",
        quantity="-log(p)",
        caution="A ratio below 1 means a higher probability.",
        ratio_sign=-1,
    ),
    Link(
        "loglog-reversed",
        "p = exp(-exp(η))",
        lambda eta: cdf.extreme_value(eta).swapped(),
        lambda log_p, log_q: cdf.extreme_value_quantile(log_q, log_p),
        measure="neg_log_p_ratio",
        quantity="-log(p)",
        caution="A ratio below 1 means a higher probability.",
        ratio_sign=1,
        rises=False,
    ),
    Link(
        "logit",
        "p = 1 / (1 + exp(-η))",
        cdf.logistic,
        lambda log_p, log_q: log_p - log_q,
        measure="odds_ratio",
        quantity="the odds p / (1 - p)",
        caution="An odds ratio is not a risk ratio, unless the event is rare.",
        ratio_sign=1,
    ),
    Link("probit", "p = Φ(η)", cdf.normal, cdf.normal_inverse),
    Link("cauchit", "p = 1/2 + atan(η) / π", cdf.cauchy, cdf.cauchy_quantile, concave=False),
    Link(
        "log",
        "p = exp(η), for η ≤ 0",
        cdf.exponential,
        lambda log_p, _: log_p,
        measure="risk_ratio",
        quantity="the risk p",
        ratio_sign=1,
        domain=(-math.inf, 0.0),
    ),
    Link(
        "identity",
        "p = η, for 0 ≤ η ≤ 1",
        cdf.uniform,
        lambda log_p, _: np.exp(log_p),
        measure="risk_difference",
        quantity="the risk p",
        domain=(0.0, 1.0),
    ),
)
LINKS = {link.name: link for link in _LINKS}
COUNT_LINKS = {
    "log": LINKS["log"]._replace(
        tails=cdf.exponential_mean,
        measure="rate_ratio",
        quantity="the mean count",
        domain=(-math.inf, math.inf),
    ),
    "identity": LINKS["identity"]._replace(
        tails=cdf.linear_mean,
        measure="rate_difference",
        quantity="the mean count",
        domain=(0.0, math.inf),
    ),
}

# R's trtools names for adjusted logits, with the adjustments that their arguments set.
SHORTHANDS = {
    "logitnr": ("floor",),
    "logitnnr": ("ceiling",),
    "logitexp": ("survival_exposure",),
    "logitcomp": ("pool_size",),
    "logiterr": ("sensitivity", "specificity"),
}
