"""Tables of one rate for each group: from pools, from dilutions, or as a plain proportion."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.notes import Code
from cloglog_cli.inference.assays import Comparisons
from cloglog_cli.inference.intervals import Interval, Method
from cloglog_cli.inference.pooled import Pools
from cloglog_cli.links.adjustments import POWERS
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import (
    RARE_RATE,
    event_in_words,
    exposure_unit,
    meaning_of_probability,
)
from cloglog_cli.report.fit_tables import group_keys
from cloglog_cli.report.published.assay import comparison_remarks, reference_in_words
from cloglog_cli.report.published.draft import (
    Draft,
    Look,
    Remark,
    by_in_words,
    capitalised,
    count_field,
    fit_remarks,
    interval_field,
    interval_legend,
    limits_in_words,
    lost_limits,
)
from cloglog_cli.report.published.numbers import figures
from cloglog_cli.report.published.parts import Cell
from cloglog_cli.report.tables import Field, figure


class Rates(NamedTuple):
    """Each is (groups,). The interval is per one individual, or per unit of exposure."""

    interval: Interval
    events: Floats
    total: Floats
    out_of: float
    comparisons: Comparisons | None = None
    ratio: Interval | None = None

    @property
    def scaled(self) -> Interval:
        return self.interval.mapped(lambda values: values * self.out_of)


def per_in_words(out_of: float) -> str:
    return "" if out_of == 1 else ", %" if out_of == 100 else f" per {out_of:,.10g}"


def rate_in_words(model: Fitted, out_of: float) -> str:
    """Such as 'Rate per gram'."""
    return f"Rate per {exposure_unit(model, out_of)}"


def _remarks(model: Fitted, rates: Rates, nothing: str, everything: str) -> list[Remark]:
    group = np.arange(model.groups.size)
    interval, is_fitted = rates.interval, ~model.estimates.failed
    is_one_sided = interval.method == Method.EXACT
    none = (rates.events == 0) & is_fitted
    every = (rates.events == rates.total) & is_fitted & (not model.spec.distribution.counts)
    if not model.spec.adjustments.keys() - POWERS:  # rows with no exposure are never positive
        every = np.isinf(model.estimates.estimate[:, 0]) & ~none
    return [
        *fit_remarks(model, group),
        Remark(Code.SEPARATION, none & is_one_sided, f"{nothing}; the upper limit is one-sided."),
        Remark(Code.SEPARATION, none & ~is_one_sided, f"{nothing}."),
        Remark(Code.SEPARATION, every, f"{everything}, so there is only a lower limit."),
        Remark(
            Code.SEPARATION,
            np.isinf(model.estimates.estimate[:, 0]) & ~none & ~every,
            "The share that is positive is beyond the range that the adjustments allow, so the "
            "estimate is at its bound.",
        ),
        lost_limits(interval, unless=every),
    ]


def _limits_sentence(subject: str, look: Look, interval: Interval) -> list[str]:
    kind = limits_in_words(interval)
    return [f"{subject} has {100 * look.level:g}% {kind} confidence limits."] * bool(kind)


def pooled_draft(
    model: Fitted, rates: Rates, pools: Pools, likeliest: Floats, look: Look, *, is_corrected: bool
) -> Draft:
    group = np.arange(model.groups.size)
    keys, scaled, per = group_keys(model, group), rates.scaled, per_in_words(rates.out_of)
    mle, mir = rates.out_of * likeliest, rates.out_of * rates.events / pools.individuals
    kind = limits_in_words(scaled)
    estimator = "bias-corrected maximum likelihood" if is_corrected else "maximum likelihood"
    columns = [
        *look.key_columns(keys),
        look.count_column("pools", "Pools", rates.total),
        look.count_column("positive", "Positive pools", rates.events),
        look.count_column("individuals", "Individuals", pools.individuals),
        look.interval_column("estimate", f"Infection rate{per}", scaled),
        *[look.column("mle", "MLE", figures(mle, look.digits))] * is_corrected,
        look.column("mir", "MIR", figures(mir, look.digits)),
    ]
    legend = [
        f"The infection rate is the {estimator} estimate.",
        *(meaning_of_probability(model) if model.spec.adjustments.keys() - POWERS else []),
        *interval_legend(scaled),
        *["MLE, uncorrected maximum likelihood estimate."] * is_corrected,
        "MIR, minimum infection rate: positive pools over individuals.",
    ]
    source = " of Hepworth and Biggerstaff (2017), as in CDC's PooledInfRate" * is_corrected
    limits = f", with {100 * look.level:g}% {kind} confidence limits" * bool(kind)
    outcome = look.captions.of_outcome(model) or "Infection rate"
    return Draft(
        title=f"{outcome} from pooled tests{by_in_words(keys, look.captions)}",
        group=group,
        keys=keys,
        fields=[
            count_field("pools", rates.total),
            count_field("positive", rates.events),
            count_field("individuals", pools.individuals),
            interval_field("estimate", scaled, prefix=""),
            figure("mle", mle),
            figure("mir", mir),
        ],
        columns=columns,
        legend=legend,
        remarks=_remarks(model, rates, "No positive pools", "Every pool was positive"),
        methods=[f"The infection rate is the {estimator} estimate{source}{limits}."],
    )


def dilution_draft(model: Fitted, rates: Rates, look: Look) -> Draft:
    """Also for Poisson counts over an exposure, which have no frequency of 1 in N."""
    group, captions = np.arange(model.groups.size), look.captions
    keys, scaled = group_keys(model, group), rates.scaled
    are_counts = model.spec.distribution.counts
    one_in = rates.interval.mapped(lambda rate: 1 / rate)
    rate = rate_in_words(model, rates.out_of)
    fields: list[Field] = [
        count_field("events", rates.events),
        count_field("total", rates.total),
        interval_field("rate", scaled, prefix=""),
        interval_field("one_in", one_in),
    ]
    columns = [
        *look.key_columns(keys),
        look.share_column(
            "Events/exposure" if are_counts else "Positive/tested", rates.events, rates.total
        ),
        look.interval_column("rate", rate, scaled),
    ]
    estimates = rates.interval.estimate
    finite = np.where(np.isinf(estimates), rates.interval.low, estimates)[~np.isnan(estimates)]
    if not are_counts and (finite < RARE_RATE).all():
        frequency = look.interval_column("one_in", "Frequency", one_in)
        cells = [
            Cell(f"1 in {cell.text}", cell.aside) if not np.isnan(value) else cell
            for cell, value in zip(frequency.cells, estimates, strict=True)
        ]
        if rates.out_of == 1 and (finite < RARE_RATE**2).all():  # the rates would be mostly zeros
            columns.pop()
            rate = f"Frequency per {exposure_unit(model)}"
        columns.append(frequency._replace(cells=cells))
    words = ("No events", "") if are_counts else ("None was positive", "All were positive")
    remarks = _remarks(model, rates, *words)
    legend = interval_legend(scaled)
    if rates.comparisons is not None and rates.ratio is not None:
        references = rates.comparisons.is_reference
        fields.append(interval_field("ratio", rates.ratio))
        columns.append(
            look.interval_column("ratio", "Rate ratio", rates.ratio, references, is_ratio=True)
        )
        remarks += comparison_remarks(rates.comparisons, [rates.ratio], ~np.isnan(estimates))
        legend.append(f"Ratios are to {reference_in_words(rates.comparisons, look)}.")
    if not are_counts:
        legend.insert(0, "Single-hit model: one event is enough to make a sample positive.")
    outcome = captions.of_outcome(model)
    title = f"{outcome}: {rate[0].lower()}{rate[1:]}" if outcome else rate
    return Draft(
        title=title + by_in_words(keys, captions),
        group=group,
        keys=keys,
        fields=fields,
        columns=columns,
        legend=legend,
        remarks=remarks,
        methods=_limits_sentence("The rate is the exponential of the intercept, and", look, scaled),
    )


def proportion_in_words(model: Fitted, out_of: float) -> str:
    subject = "Probability" if model.spec.adjustments or model.spec.duration else "Proportion"
    return subject + per_in_words(out_of)


def proportion_draft(model: Fitted, rates: Rates, look: Look) -> Draft:
    group = np.arange(model.groups.size)
    keys, scaled = group_keys(model, group), rates.scaled
    outcome = look.captions.of_outcome(model) or event_in_words(model.schema.response, briefly=True)
    subject = proportion_in_words(model, 1)
    return Draft(
        title=capitalised(f"{subject} of {outcome}{by_in_words(keys, look.captions)}"),
        group=group,
        keys=keys,
        fields=[
            count_field("events", rates.events),
            count_field("total", rates.total),
            interval_field("estimate", scaled, prefix=""),
        ],
        columns=[
            *look.key_columns(keys),
            look.share_column("Events/total", rates.events, rates.total),
            look.interval_column("estimate", proportion_in_words(model, rates.out_of), scaled),
        ],
        legend=[*meaning_of_probability(model), *interval_legend(scaled)],
        remarks=_remarks(model, rates, "No events", "All had the event"),
        methods=_limits_sentence(f"The {subject.lower()}", look, scaled),
    )
