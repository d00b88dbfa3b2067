"""The columns that predict adds to a batch of rows."""

from collections import Counter

import numpy as np

from cloglog_cli.analysis.predictor import Prediction, Predictor
from cloglog_cli.core.arrays import Floats, Ints, Mask, dot, norm, spans, vanishing_product
from cloglog_cli.core.columns import Columns, joined
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.formula.syntax import Node
from cloglog_cli.frame.periods import periods_at_risk
from cloglog_cli.frame.response import ResponseReader
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.distributions import critical_value
from cloglog_cli.links.curve import Curve
from cloglog_cli.links.families import combine
from cloglog_cli.links.tails import Tails

_CELLS_AT_ONCE = 1 << 21


class RowPredictor:
    def __init__(
        self,
        predictor: Predictor,
        level: float,
        survival: bool = False,
        response: Node | None = None,
    ) -> None:
        self._predictor, self._model, self._level = predictor, predictor.model, level
        self._survival, self._response = survival, response
        self._critical = critical_value(level, self._model.test_df())

    def predict(self, data: Dataset) -> tuple[Columns, Counter[str]]:
        """The columns, and how many rows have empty cells for each cause."""
        step = _CELLS_AT_ONCE // (self._model.width + 1)
        parts = (
            [data]
            if data.size <= step
            else (data.take(np.arange(span.start, span.stop)) for span in spans(data.size, step))
        )
        results = [self._predict(part) for part in parts]
        columns = results[0][0] if len(results) == 1 else joined(columns for columns, _ in results)
        return columns, sum((gaps for _, gaps in results), Counter())

    def _predict(self, data: Dataset) -> tuple[Columns, Counter[str]]:
        predictor, spec = self._predictor, self._model.spec
        prediction = predictor.on_rows(data, predictor.groups_of(data))
        curve, eta = predictor.curve(data, prediction.group), prediction.eta
        inside = predictor.within_link(eta.value)
        ends = predictor.eta_limits(prediction, self._level, self._critical)
        if spec.base_link.bounded:
            ends = (
                np.where(np.isnan(inside), np.nan, ends[0]),
                np.where(np.isnan(inside), np.nan, ends[1]),
            )
        base = curve.link.tails(inside)
        tails = curve.tails(inside) if spec.adjustments else base
        name = "mean" if spec.distribution.counts else "probability"
        columns = {
            "predictor": eta.value,
            "predictor_se": np.where(np.isinf(eta.value), np.nan, eta.error),
            "cumhaz": 0.0 - base.non_event.log,
        }
        columns |= mapped(name, curve, tails, ends)
        if spec.estimated:
            spread = norm(self._gradients(prediction, curve, inside, self._model.estimates.root)[2])
            margin = self._critical[prediction.group] * spread
            columns["probability_low"] = np.maximum(columns[name] - margin, 0)
            columns["probability_high"] = np.minimum(columns[name] + margin, 1)
        if spec.adjustments:
            columns |= mapped("base_probability", Curve(curve.link, {}), base, ends)
        if self._survival:
            columns |= self._survival_columns(data, prediction.group, ~prediction.missing)
        if self._response is not None:
            columns |= self._residuals(data, self._response, prediction, curve, inside)
        return columns, self._gaps(prediction, inside, columns[name])

    def _gaps(self, prediction: Prediction, inside: Floats, result: Floats) -> Counter[str]:
        eta, fitted = prediction.eta, ~self._model.estimates.failed[prediction.group]
        link = self._model.spec.link
        causes = {
            "an input is missing, or outside a function's range, so the cells are empty.": (
                prediction.missing | np.isnan(result) & ~np.isnan(inside)
            ),
            f"the {link} link gives a value outside its range there, so it is left empty.": (
                np.isnan(inside) & ~np.isnan(eta.value)
            ),
            "separation, collinearity or an empty cell leaves the prediction undetermined.": (
                np.isnan(eta.value) & ~prediction.missing & fitted
            ),
            "the predictor is infinite (separation). Limits are one-sided bounds, or empty.": (
                np.isinf(eta.value)
                & np.isnan(eta.loading).any(axis=1)
                & ~self._model.estimates.on_edge[prediction.group]
                & (self._model.response is not None)
                if self._model.estimates.undetermined
                else np.False_
            ),
        }
        return Counter({cause: int(rows.sum()) for cause, rows in causes.items()})

    def _gradients(
        self, prediction: Prediction, curve: Curve, eta: Floats, root: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The loadings of log p, of -log(1 - p) and of p, on a factor of some covariance."""
        model, group = self._model, prediction.group
        before = curve.before_asymptotes(eta)
        event, non_event = curve.observed(before)
        along = prediction.design.times(root[:, : model.width], group)
        movable = np.isfinite(eta)
        up, down = (
            np.where(movable, slope, 0.0)[:, None] * along
            for slope in (event.slope, -non_event.slope)
        )
        change = vanishing_product(np.exp(event.log)[:, None], up)
        for at, name in enumerate(model.spec.estimated, model.width):
            effect, own = curve.asymptote_effect(name, before).log[:, None], root[group, at]
            up = up + vanishing_product(own, np.exp(effect - event.log[:, None]))
            down = down + vanishing_product(own, np.exp(effect - non_event.log[:, None]))
            change = change + own * np.exp(effect)
        return up, down, change

    def _residuals(
        self, data: Dataset, node: Node, prediction: Prediction, curve: Curve, eta: Floats
    ) -> Columns:
        spec, estimates, group = self._model.spec, self._model.estimates, prediction.group
        family, tails = spec.distribution, curve.tails(eta)
        events, trials, _ = ResponseReader(
            node, data, spec.event, spec.weights, family.counts, whole=False
        ).read()
        fitted = combine(
            events, tails.event.log, family.others(events, trials), tails.non_event.log
        )
        pearson = family.pearson_residuals(events, trials, tails)
        unknown = np.where(np.isnan(events) | np.isnan(eta), np.nan, 0.0)
        up, down, _ = self._gradients(prediction, curve, eta, estimates.leverage_root)
        leverage = trials * dot(vanishing_product(up, down), np.ones(up.shape[1])) + unknown
        scale = (estimates.dispersion * estimates.parameters)[group]
        return {
            "deviance_residual": np.sign(pearson)
            * np.sqrt(np.maximum(2 * (family.saturated(events, trials) - fitted), 0))
            + unknown,
            "pearson_residual": pearson + unknown,
            "leverage": leverage,
            "cooks_distance": np.where(
                leverage < 1 - 1e-9, pearson**2 * leverage / (1 - leverage) ** 2 / scale, np.nan
            ),
        }

    def _survival_columns(self, data: Dataset, group: Ints, complete: Mask) -> Columns:
        """Limits are by the delta method on log(-log S), so they stay between 0 and 1."""
        rows = np.flatnonzero(complete & ~np.isnan(data.numbers(PERIOD)))
        cumhaz, spread = np.full((2, data.size), np.nan)
        work = np.cumsum(data.numbers(PERIOD)[rows]) * (self._model.width + 1) // _CELLS_AT_ONCE
        for some in np.split(rows, np.flatnonzero(np.diff(work)) + 1) if rows.size else ():
            source, period, last = periods_at_risk(data.take(some), PERIOD)
            expanded = data.take(some[source]).with_columns({PERIOD: period})
            prediction = self._predictor.on_rows(expanded, group[some[source]])
            curve = self._predictor.curve(expanded, prediction.group)
            eta = self._predictor.within_link(prediction.eta.value)
            firsts = np.append(0, last[:-1] + 1)
            cumhaz[some] = np.add.reduceat(0.0 - curve.tails(eta).non_event.log, firsts)
            spread[some] = norm(
                np.add.reduceat(
                    self._gradients(prediction, curve, eta, self._model.estimates.root)[1], firsts
                )
            )
        factor = np.exp(self._critical[group] * spread / cumhaz)
        factor[np.isinf(cumhaz)] = np.nan
        return {
            "survival": np.exp(-cumhaz),
            "survival_low": np.exp(-cumhaz * factor),
            "survival_high": np.exp(-cumhaz / factor),
        }


def mapped(name: str, curve: Curve, tails: Tails, ends: tuple[Floats, Floats]) -> Columns:
    """A probability, with limits on the predictor carried through the curve."""
    low, high = (
        np.exp(curve.tails(end).event.log) for end in ends[:: 1 if curve.link.rises else -1]
    )
    return {name: np.exp(tails.event.log), f"{name}_low": low, f"{name}_high": high}
