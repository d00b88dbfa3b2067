"""How a question's intervals are found. Each kind of limits answers the same few requests."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.inference.distributions import critical_value
from cloglog_cli.inference.estimands import Estimand, Ratio
from cloglog_cli.inference.intervals import (
    Interval,
    Method,
    cell_bounds,
    fieller,
    standard_errors,
    symmetric,
    wald,
    with_bounds,
    with_errors,
)
from cloglog_cli.inference.parameters import Parameters
from cloglog_cli.inference.risks import NewRows
from cloglog_cli.inference.taylor import Taylor
from cloglog_cli.inference.tests import Test, wald_test
from cloglog_cli.model.fitted import Fitted


def pooled_df(errors: list[Floats], dfs: list[Floats]) -> Floats:
    """Of a difference between two fits, by Welch and Satterthwaite; else the smaller one."""
    welch = sum(error**2 for error in errors) ** 2 / sum(
        error**4 / df for error, df in zip(errors, dfs, strict=True)
    )
    return np.where(np.isnan(welch), np.minimum(*dfs), welch)


class WaldLimits:
    """Wald, delta and Fieller limits, which a saved model can give by itself."""

    def __init__(self, model: Fitted, level: float) -> None:
        self.model = model
        self.level = level

    def of(self, estimand: Estimand, tested: bool = False) -> Interval:
        """If `tested`, with the p-value for zero."""
        return wald(self.model, estimand, self.level, tested)

    def of_predictor(self, rows: NewRows) -> tuple[Interval, Floats]:
        """Within the link's range, and with its standard error.

        An infinite predictor takes its cell's one-sided bound.
        """
        eta = rows.predictor(Parameters.estimated(self.model, rows.group))
        error = np.where(np.isfinite(eta.value), eta.error, np.nan)
        found = self._of_linear(rows, eta)
        if self.model.estimates.undetermined:
            found = with_bounds(found, self._cell_bounds(rows, eta.value))
        link = self.model.spec.base_link
        if link.bounded:
            low, high = (np.clip(end, *link.domain) for end in (found.low, found.high))
            found = found._replace(low=low, high=high)
        return found, error

    def _of_linear(self, rows: NewRows, eta: Taylor) -> Interval:
        margin = critical_value(self.level, self.model.test_df())[rows.group] * eta.error
        return Interval.of(eta.value, eta.value - margin, eta.value + margin, Method.WALD)

    def _cell_bounds(self, rows: NewRows, eta: Floats) -> Floats:
        if self.level != self.model.spec.level:
            return np.full(len(eta), np.nan)
        return cell_bounds(self.model, rows, eta)

    def of_ratio(self, ratio: Ratio) -> Interval:
        return fieller(self.model, ratio, self.level)

    def of_difference(self, first: Estimand, second: Estimand) -> Interval:
        """With its p-value. The two sides may be of different groups, which are independent."""
        is_within = first.group == second.group
        if is_within.all():
            return self.of(first.minus(second), tested=True)
        found = Interval.empty(first.size)
        across, within = np.flatnonzero(~is_within), np.flatnonzero(is_within)
        found.put(across, self._across_groups(first.take(across), second.take(across)))
        if within.size:
            found.put(within, self.of_difference(first.take(within), second.take(within)))
        return found

    def _across_groups(self, first: Estimand, second: Estimand) -> Interval:
        (one, other), errors = zip(
            *(with_errors(self.model, each) for each in (first, second)), strict=True
        )
        df = pooled_df(list(errors), [self.model.test_df()[each.group] for each in (first, second)])
        method = Method.DELTA if first.rows is None else Method.WALD
        return symmetric(one - other, np.hypot(*errors), df, self.level, method, tested=True)

    def of_parameters(self, group: Ints, column: Ints) -> Interval:
        """Of these coefficients. Those that have no Wald limits take any stored profile limits."""
        model, estimates = self.model, self.model.estimates
        estimate = estimates.estimate[group, column]
        error = standard_errors(estimates)[group, column]
        found = symmetric(estimate, error, model.test_df()[group], self.level, Method.WALD, True)
        if self.level == model.spec.level:
            rows = np.flatnonzero(np.isnan(found.low))
            stored = estimates.profile_low, estimates.profile_high
            low, high = (end[group[rows], column[rows]] for end in stored)
            found.put(rows, Interval.of(estimate[rows], low, high, Method.PROFILE))
        return found

    def joint_test(self, columns: range) -> Test:
        """That these coefficients are all zero."""
        restrictions = np.eye(self.model.width)[None, columns]
        return wald_test(self.model, restrictions)
