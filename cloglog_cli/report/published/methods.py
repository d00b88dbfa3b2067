"""The methods paragraph: the model, the rows, the intervals and the version."""

from collections.abc import Sequence

import numpy as np

from cloglog_cli.core.errors import counted, listing
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import (
    adjustments_in_words,
    covariance_in_words,
    event_in_words,
)
from cloglog_cli.report.published.numbers import counts

_LINKS = {"cloglog": "complementary log-log", "loglog": "log-log"}


def _model(model: Fitted) -> list[str]:
    spec = model.spec
    family = spec.family.replace("quasi", "quasi-").replace("poisson", "Poisson")
    kind = "discrete-time survival" if spec.duration else family
    method = "Firth's penalised likelihood" if spec.firth else "maximum likelihood"
    if spec.is_survey:
        method = "maximum pseudo-likelihood"
    groups = f", separately for each {listing(spec.by)} ({counted(model.groups.size, 'group')})"
    sentences = [
        f"A {kind} model with the {_LINKS.get(spec.link, spec.link)} link, {model.formula}, was "
        f"fitted by {method}{groups * bool(spec.by)}."
    ]
    if not spec.distribution.counts:
        sentences.append(f"The event was {event_in_words(model.schema.response)}.")
    if spec.duration:
        sentences.append(f"Each subject was at risk up to the period in '{spec.duration}'.")
    if spec.adjustments:
        sentences.append(f"The curve was adjusted: {adjustments_in_words(spec)}.")
    return sentences


def _rows(model: Fitted) -> list[str]:
    spec, estimates = model.spec, model.estimates
    events, total = counts(np.array([estimates.events.sum(), estimates.total.sum()]))
    unit = "subject-period" if spec.duration else "row"
    used = f"The analysis used {counted(int(estimates.rows.sum()), unit)}"
    if spec.where:
        used += f" where {spec.where}"
    if "pool_size" in spec.adjustments:
        used += f", with {events} of {total} pools positive"
    else:
        among = " subjects" * bool(spec.duration)
        used += f", with {events} events" + f" among {total}{among}" * (
            not spec.distribution.counts
        )
    sentences = [f"{used}."]
    if dropped := int(estimates.rows_dropped.sum()):
        sentences.append(
            f"It left out {counted(dropped, 'row')} with a missing value or no trials."
        )
    weights = {
        "prior weights": spec.weights,
        "frequencies": spec.frequency,
        "sampling weights": spec.sampling_weights,
    }
    if given := [f"the {kind} in '{name}'" for kind, name in weights.items() if name]:
        sentences.append(f"Rows had {listing(given)}.")
    return sentences


def _errors(model: Fitted) -> list[str]:
    spec = model.spec
    if spec.covariance == "robust":
        return [f"Standard errors were {covariance_in_words(model)}."]
    sentences = [f"Standard errors are from the {spec.covariance} information."]
    scaled = "variances were multiplied by χ²/df and limits used Student's t"
    if spec.distribution.quasi:
        sentences.append(f"For overdispersion, {scaled}.")
    elif spec.heterogeneity and model.estimates.grouped.any():
        count = int(model.estimates.quasi.sum())
        outcome = f"in {count:,} of {counted(model.groups.size, 'fit')}" if count else "nowhere"
        if not spec.by:
            outcome = "here" if count else "nowhere"
        sentences.append(
            f"Where Pearson's test of fit had p < {spec.heterogeneity:g}, {scaled}; that applied "
            f"{outcome}."
        )
    return sentences


def methods_paragraph(model: Fitted, of_tables: Sequence[str], version: str) -> str:
    closing = f"The analysis was done with cloglog {version}."
    return " ".join([*_model(model), *_rows(model), *_errors(model), *of_tables, closing])
