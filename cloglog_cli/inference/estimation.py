"""Fit every group of rows, and gather the estimates."""

import math
from typing import NamedTuple

import numpy as np

from cloglog_cli.core import progress
from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.fitting.collapse import collapse
from cloglog_cli.fitting.controls import contradictions
from cloglog_cli.fitting.likelihood import Likelihood, Shape
from cloglog_cli.fitting.maximum import Maximum, find_maximum, limit_of
from cloglog_cli.fitting.stack import Batch, Stack, batches, whole
from cloglog_cli.formula.design import Design
from cloglog_cli.frame.response import Response
from cloglog_cli.frame.spec import Spec
from cloglog_cli.inference import parameter_limits as limits
from cloglog_cli.inference.covariance import model_root, sandwich_root
from cloglog_cli.inference.distributions import chi_square_p, critical_value
from cloglog_cli.inference.goodness import goodness, null_value
from cloglog_cli.links.adjustments import AdjustmentValues
from cloglog_cli.model import estimates as status
from cloglog_cli.model.estimates import Estimates, Failure, blank_estimates


class Problem(NamedTuple):
    design: Design
    response: Response
    adjustments: AdjustmentValues
    group: Ints
    hidden: Mask  # (groups, columns): levels that a group lacks
    intercept: bool
    clusters: Ints | None


class Estimation(NamedTuple):
    estimates: Estimates
    impossible_control: Ints  # (groups,) the first row at fault, or -1


def fit_groups(problem: Problem, spec: Spec, with_null: bool = True) -> Estimation:
    groups, response = len(problem.hidden), problem.response
    everything = whole(problem.design, response.events, response.trials, problem.adjustments)
    result = blank_estimates(groups, problem.design.width + len(spec.estimated))
    result.failure[:] = Failure.NO_ROWS
    impossible_control = np.full(groups, -1)
    undetermined: dict[int, status.Undetermined] = {}

    def fit_batch(item: tuple[Batch, Stack]) -> tuple[Ints, Estimates]:
        fit = _StackFit(problem, spec, *item)
        impossible_control[item[0].groups] = fit.impossible_control
        return item[0].groups, fit.estimates(with_null)

    progress.report("Fitting")
    done = 0
    for members, estimates in ordered_map(fit_batch, batches(everything, problem.group, groups)):
        for name, array in estimates.arrays().items():
            getattr(result, name)[members] = array
        undetermined |= {int(members[at]): value for at, value in estimates.undetermined.items()}
        progress.report("Fitting", done := done + len(members), groups)
    if response.constant.strides[0]:
        result.log_likelihood[:] += np.bincount(problem.group, response.constant, groups)
    return Estimation(result._replace(undetermined=undetermined), impossible_control)


class _StackFit:
    def __init__(self, problem: Problem, spec: Spec, batch: Batch, stack: Stack) -> None:
        self._problem, self._spec, self._batch = problem, spec, batch
        self._shape = Shape(spec.distribution, spec.base_link, spec.estimated)
        self._result = blank_estimates(stack.groups, stack.width + len(spec.estimated))
        self._result.rows[:] = np.count_nonzero(stack.trials, axis=1)
        self._stack = self._without_contradictions(stack)

    def _without_contradictions(self, stack: Stack) -> Stack:
        """A group with an impossible control row fails. Its neighbours in the stack go on."""
        faulty = contradictions(stack, self._shape)
        first = faulty.argmax(axis=1)
        if self._batch.rows is not None:
            first = self._batch.rows[np.arange(stack.groups), first]
        self.impossible_control = np.where(faulty.any(axis=1), first, -1)
        self._result.failure[faulty.any(axis=1)] = Failure.IMPOSSIBLE_CONTROL
        if not faulty.any():
            return stack
        return stack._replace(events=stack.events * ~faulty, trials=stack.trials * ~faulty)

    def estimates(self, with_null: bool) -> Estimates:
        result, spec = self._result, self._spec
        summed, places = collapse(self._stack)
        maximum = find_maximum(summed, self._shape, spec.firth)
        own_rows = self._on_own_rows(maximum, places)
        hidden = self._problem.hidden[self._batch.groups]
        result.estimate[:], result.point[:], undetermined = limits.coefficients(maximum, hidden)
        ridge = maximum.ridge
        result.estimate[ridge] = np.nan
        result.collinear[:] = maximum.likelihood.held | ridge
        result.at_bound[:], result.on_edge[:] = (
            maximum.at_bound,
            maximum.on_edge | maximum.level,
        )
        result.parameters[:] = (~result.collinear).sum(axis=1)
        information = self._measure_fit(maximum, own_rows, places, summed if with_null else None)
        self._find_covariance(maximum, own_rows, information)
        failed = self._classify(maximum)
        scale = np.where(failed, np.nan, result.dispersion)
        if spec.wants_profile:
            df = np.where(result.quasi, result.df_residual, np.inf)
            drop = scale * critical_value(spec.level, df) ** 2 / 2
            drop[~(drop > 1e-9 * maximum.likelihood.unit)] = np.nan  # a perfect quasi fit
            result.profile_low[:], result.profile_high[:] = limits.profile_limits(
                maximum, result.estimate, drop, spec.firth
            )
        if spec.intervals != "none":
            # Where nothing responded, this is the exact bound: the chance of that is 1 - level.
            limits.bound_cells(
                maximum,
                undetermined,
                np.where(result.quasi | failed, np.nan, -math.log1p(-spec.level)),
            )
        blank = blank_estimates(1, result.point.shape[1])
        for name, array in result.arrays().items():
            if name not in ("failure", "rows"):
                array[failed] = getattr(blank, name)
        return result._replace(
            undetermined={at: value for at, value in undetermined.items() if not failed[at]}
        )

    def _on_own_rows(self, maximum: Maximum, places: Ints | None) -> Likelihood:
        """The fitted likelihood on the data's rows, where the fit used their totals."""
        if places is None:
            return maximum.limit
        summed = maximum.likelihood.stack
        stack = self._stack if summed.coded else self._stack.densified()
        if summed.side is not None and summed.offset is not None:
            stack = stack._replace(side=summed.side[:, places], offset=summed.offset[:, places])
        return limit_of(
            Likelihood(stack, self._shape, maximum.likelihood.basis), maximum.runaways, places
        )

    def _measure_fit(
        self, maximum: Maximum, own_rows: Likelihood, places: Ints | None, summed: Stack | None
    ) -> Floats:
        result, spec, offset = self._result, self._spec, maximum.likelihood.stack.offset
        fit = goodness(
            own_rows,
            maximum.points,
            offset if offset is None or places is None else offset[:, places],
        )
        result.log_likelihood[:], result.pearson[:], result.grouped[:] = (
            fit.value,
            fit.pearson,
            fit.grouped,
        )
        result.deviance[:] = np.maximum(2 * (fit.saturated - fit.value), 0)
        if summed is not None:
            null = null_value(summed, self._shape, self._problem.intercept)
            result.null_deviance[:] = np.maximum(2 * (fit.saturated - null), 0)
        result.df_residual[:] = np.maximum(result.rows - fit.idle_controls - result.parameters, 0)
        result.iterations[:] = maximum.peaks.steps[:, 0]
        result.quasi[:] = spec.distribution.quasi
        if spec.heterogeneity:
            lack_of_fit = chi_square_p(result.pearson, result.df_residual)
            result.quasi[:] = result.grouped & (lack_of_fit < spec.heterogeneity)
        estimated = np.where(result.df_residual > 0, result.pearson / result.df_residual, np.nan)
        result.dispersion[:] = np.where(result.quasi, estimated, 1.0)
        return fit.information

    def _find_covariance(self, maximum: Maximum, own_rows: Likelihood, information: Floats) -> None:
        result, spec, points = self._result, self._spec, maximum.points
        likelihood, everyone = (
            maximum.limit.with_held(maximum.at_bound | maximum.ridge),
            np.arange(len(points)),
        )
        root = expected = model_root(likelihood, likelihood.completed(information, everyone))
        if spec.covariance == "observed" or (spec.covariance == "robust" and spec.estimated):
            root = model_root(likelihood, likelihood.information(points, everyone, "observed"))
        if spec.covariance == "robust":
            root = sandwich_root(own_rows, points, root, self._clusters())
        else:
            root = root * np.sqrt(result.dispersion)[:, None, None]
        transform = np.where(result.on_edge[:, None, None], np.nan, limits.full_transform(maximum))
        result.root[:], result.leverage_root[:] = transform @ root, transform @ expected

    def _clusters(self) -> Ints | None:
        """Each row's cluster, numbered from zero within its group."""
        if self._problem.clusters is None:
            return None
        codes = self._batch.take(self._problem.clusters[None]).astype(np.intp)
        keys = codes + (codes.max() + 1) * np.arange(len(codes))[:, None]
        numbered = first_appearance(keys.ravel())[0].reshape(codes.shape)
        return np.asarray(numbered - numbered[:, :1])

    def _classify(self, maximum: Maximum) -> Mask:
        result = self._result
        result.status[:] = np.where(
            result.on_edge | result.at_bound.any(axis=1), status.BOUNDARY, status.CONVERGED
        )
        result.status[list(maximum.runaways)] = status.SEPARATED
        faults = {
            Failure.INFEASIBLE: np.isinf(maximum.value),
            Failure.NO_MAXIMUM: ~maximum.reached,
            Failure.SLOPES_FROM_CONTROLS: maximum.level & (not self._shape.estimated),
        }
        for failure, applies in faults.items():
            result.failure[applies & (result.failure == Failure.NONE)] = failure
        return result.failure != Failure.NONE
