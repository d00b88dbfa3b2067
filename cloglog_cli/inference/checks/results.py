"""A check's figures and its verdict, for each group."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Mask


class Name(StrEnum):
    AUC = "auc"
    BRIER = "brier"
    LOG_LOSS = "log_loss"
    CALIBRATION_INTERCEPT = "calibration_intercept"
    CALIBRATION_SLOPE = "calibration_slope"
    LINK_TEST = "link_test"
    DISPERSION = "dispersion"
    PROPORTIONAL_HAZARDS = "proportional_hazards"


class Verdict(Enum):
    DESCRIBED = auto()  # a figure with no test
    PASSED = auto()
    FAILED = auto()
    BORDERLINE = auto()  # a p-value that is small, but not small enough for so few events
    ALLOWED_FOR = auto()  # the test finds a fault, but the standard errors do not assume it away
    NO_FIT = auto()
    NO_ROWS = auto()  # that have a prediction
    ONE_OUTCOME = auto()
    BY_CONSTRUCTION = auto()  # the fitted rows cannot show it
    UNTESTABLE = auto()  # the data leave nothing to test it with


class Check(NamedTuple):
    """Arrays are (groups,). NaN is a figure that is not given."""

    name: Name
    estimate: Floats
    low: Floats
    high: Floats
    p_value: Floats
    verdict: Array
    term: str | None = None  # for a check of one term
    baseline: Floats | None = None  # a score's value if every row were given the overall risk
    is_sparse: Mask | None = None  # counts or folds were too small for the usual method

    @classmethod
    def of(
        cls,
        name: Name,
        estimate: Floats,
        low: Floats | None = None,
        high: Floats | None = None,
        p_value: Floats | None = None,
        level: float = 0.95,
    ) -> "Check":
        """With a `p_value` it is a test, which fails below 1 - level."""
        blank = np.full(len(estimate), np.nan)
        verdict = np.full(len(estimate), Verdict.UNTESTABLE, object)
        if p_value is None:
            verdict[~np.isnan(estimate)] = Verdict.DESCRIBED
        else:
            verdict[p_value >= 1 - level] = Verdict.PASSED
            verdict[p_value < 1 - level] = Verdict.FAILED
        low, high, p_value = (blank if each is None else each for each in (low, high, p_value))
        return cls(name, estimate, low, high, p_value, verdict)

    @property
    def failed(self) -> Mask:
        return np.asarray(self.verdict == Verdict.FAILED)

    def withheld(self, groups: Mask, reason: Verdict) -> "Check":
        """With no figures for these groups."""
        figures = [self.estimate, self.low, self.high, self.p_value]
        estimate, low, high, p_value = np.where(groups, np.nan, figures)
        verdict = self.verdict.copy()
        verdict[groups] = reason
        return self._replace(
            estimate=estimate, low=low, high=high, p_value=p_value, verdict=verdict
        )
