"""A model in words, for the top of a table."""

from cloglog_cli.core.errors import listing
from cloglog_cli.frame.spec import Spec
from cloglog_cli.links.adjustments import ESTIMATE
from cloglog_cli.model.fitted import Fitted


def adjustments_in_words(spec: Spec) -> str:
    def words(name: str, value: float | str) -> str:
        name = name.replace("_", " ")
        if not isinstance(value, str):
            return f"{name} {value:g}"
        return f"{name} estimated" if value == ESTIMATE else f"{name} from '{value}'"

    return ", ".join(words(name, value) for name, value in spec.adjustments.items())


def link_facts(spec: Spec) -> list[tuple[str, str]]:
    formula = spec.base_link.formula
    if spec.distribution.counts:
        formula = "mean" + formula.removeprefix("p").partition(",")[0]
    adjusted = [("Adjusted", adjustments_in_words(spec))] if spec.adjustments else []
    return [("Link", f"{spec.link}: {formula}"), *adjusted]


def rate_unit(model: Fitted) -> str:
    """A Poisson response such as cases/years is a rate, which its predictions must say."""
    _, per, unit = model.event.partition(", per unit of ")
    return f"The mean is a rate, per unit of {unit}." if per else ""


def _references(model: Fitted) -> list[str]:
    found = {}
    for parts in model.encoding.layout():
        for variable, choices in parts:
            if choices.start:
                levels = model.encoding.levels[str(variable)]
                firsts = sorted(set(levels.table[:, 0].tolist()) - {-1})
                fallback = " (or a group's first level)" if len(firsts) > 1 else ""
                found[variable] = f"{variable} = {levels.labels[firsts[0]]}{fallback}"
    return list(found.values())


def model_facts(model: Fitted) -> list[tuple[str, str]]:
    spec = model.spec
    if model.response is None:
        return [("Equation", model.formula), *link_facts(spec)]
    errors = f"{spec.covariance} information"
    if spec.covariance == "robust":
        errors = f"robust, clustered by '{spec.cluster}'" if spec.cluster else "robust (HC0)"
    elif model.estimates.quasi.any():
        errors += ", scaled by Pearson χ² / df" + (
            "" if model.estimates.quasi.all() else " where noted"
        )
    facts = {
        "Count" if spec.distribution.counts else "Event": model.event,
        "Weights": spec.weights,
        "Periods": spec.duration and f"one row for each period up to '{spec.duration}'",
        "Reference": "; ".join(_references(model)),
        "Groups": spec.by and f"{model.estimates.groups:,}, by {listing(spec.by)}",
        "Penalty": spec.firth and "Firth (Jeffreys prior)",
        "Covariance": errors,
    }
    stated = [(name, str(text)) for name, text in facts.items() if text]
    return [("Formula", model.formula), *link_facts(spec), *stated]
