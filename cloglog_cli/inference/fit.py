"""A live fit: a model together with the rows that it was fitted to."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cloglog_cli.core.arrays import Ints, Mask
from cloglog_cli.formula.design import Design
from cloglog_cli.formula.encoding import Encoding
from cloglog_cli.frame.counts import mean_sampling_weights, observed_counts
from cloglog_cli.frame.digests import digests_of
from cloglog_cli.frame.encoding import design_of
from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.schema import learn_schema
from cloglog_cli.frame.spec import Spec
from cloglog_cli.frame.units import Units, groups_share_clusters, units_of
from cloglog_cli.links import adjustments
from cloglog_cli.model.estimates import Estimates
from cloglog_cli.model.fitted import Fitted

if TYPE_CHECKING:  # a saved model needs none of the fitter
    from cloglog_cli.fitting.maxima import Maxima
    from cloglog_cli.inference.estimation import Problem

_UNMOVED = 1e-9  # relative to the coefficient that a direction moves most


@dataclass(frozen=True, eq=False, repr=False)
class FittedRows:
    """What a fit holds beyond its model."""

    frame: ModelFrame
    problem: "Problem"
    maxima: "Maxima | None"  # if they were kept, so that anything can be profiled
    controls: Mask  # (rows,) at the curve's limit, as a dose of zero is under log(dose)
    impossible_control: Ints  # (groups,) the first whose outcome cannot happen there, or -1


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model, with its rows if they are at hand."""

    model: Fitted
    rows: FittedRows | None = None  # absent for a saved model or an equation

    @property
    def frame(self) -> ModelFrame | None:
        return None if self.rows is None else self.rows.frame

    def shared_frame(self, other: "Fit") -> ModelFrame | None:
        """The frame, if both were fitted to the very same one, so that it has all their columns."""
        has_all_rows = self.frame is not None and self.frame.entry is None
        return self.frame if self.frame is other.frame and has_all_rows else None

    def with_digests(self) -> Fitted:
        """The model as it is saved. They take a pass over the rows, so they wait till needed."""
        model = self.model
        if self.rows is None or model.digests:
            return model
        return replace(
            model, digests=digests_of(self.rows.frame, model.encoding.uses, model.spec.by)
        )


def fit_frame(
    frame: ModelFrame,
    formula: str,
    encoding: Encoding,
    design: Design,
    spec: Spec,
    *,
    complete: bool,
    keep_maxima: bool = False,
) -> Fit:
    """Unless `complete`, it skips what only a table of the fit needs."""
    from cloglog_cli.inference.estimation import Problem, fit_groups

    periods = None
    if frame.entry is not None:
        from cloglog_cli.frame.period_design import period_design

        periods = period_design(frame, encoding)
        if periods is None:
            frame = frame.by_period()
            design = design_of(frame, encoding)
    data, groups = frame.data, frame.groups.size
    spec = spec.for_weights(frame.has_fractional_weights)
    response = frame.response
    mean_weight = np.full(groups, np.nan)
    if spec.is_survey:  # with a mean of 1, as in svyglm, so that their scale can change nothing
        mean_weight = mean_sampling_weights(frame)
        response = response.times(1 / mean_weight[frame.group])
    problem = Problem(
        design=design,
        response=response,
        adjustments=adjustments.on_rows(spec.adjustments, data.numbers, data.place),
        group=frame.group,
        hidden=~encoding.names(groups).astype(bool),
        intercept=encoding.terms.intercept,
        frequency=frame.frequency,
        units=units_of(frame, spec) if spec.covariance == "robust" else Units(),
        follows=~frame.starts_subject() if frame.has_cohorts else None,
        periods=periods,
    )
    estimation = fit_groups(problem, spec, with_null=complete, keep_maxima=keep_maxima)
    estimates = estimation.estimates
    estimates.rows_dropped[:] = frame.dropped
    estimates.mean_weight[:] = mean_weight
    estimates.events[:], estimates.total[:] = observed_counts(frame)
    _blank_without_reference(estimates, encoding)
    if spec.is_survey or (frame.has_fractional_weights and spec.covariance == "robust"):
        for found in estimates.undetermined.values():  # exact bounds would take weights for trials
            found.bounds[:] = np.nan
    controls = design.at_limit()
    model = Fitted(
        spec=spec,
        formula=formula.strip(),
        encoding=encoding,
        schema=learn_schema(frame, encoding, controls),
        groups=frame.groups,
        estimates=estimates,
        groups_share_clusters=groups_share_clusters(problem.units, frame),
    )
    return Fit(
        model,
        FittedRows(frame, problem, estimation.maxima, controls, estimation.impossible_control),
    )


def _blank_without_reference(estimates: Estimates, encoding: Encoding) -> None:
    """Where a group has no row at the chosen reference, nothing can be measured from it.

    The fit has made one level give way, and measured from that. Its predictions stand, but every
    coefficient that depends on which level it was is left empty.
    """
    lacking = [factor.levels.lacks_reference for factor in encoding.contrasted_factors()]
    for group in np.flatnonzero(np.logical_or.reduce(lacking)).tolist() if lacking else ():
        if (free := estimates.undetermined.get(group)) is not None:
            flat = np.abs(free.directions[:, ~free.cone.facets.any(axis=0)])
            columns = np.flatnonzero((flat > _UNMOVED * flat.max(axis=0, initial=0)).any(axis=1))
            estimates.collinear[group, columns] = True
            limits = estimates.profile_low, estimates.profile_high
            for figures in (estimates.estimate, *limits, estimates.fall_at_zero):
                figures[group, columns] = np.nan
