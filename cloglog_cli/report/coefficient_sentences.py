"""What each coefficient means, in a sentence that would hold of the model's predictions."""

from collections.abc import Mapping

import numpy as np

from cloglog_cli.core.errors import listing
from cloglog_cli.formula.encoding import Part
from cloglog_cli.formula.expressions import bind, kind_of, log_base
from cloglog_cli.formula.functions import Kind
from cloglog_cli.formula.syntax import Node
from cloglog_cli.formula.variables import Factor, Variable
from cloglog_cli.inference.coefficient_effects import CoefficientEffects, Effect
from cloglog_cli.inference.measures import CUMHAZ_RATIO, HAZARD_RATIO, RATE_RATIO, own_measure
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import meaning_of_probability
from cloglog_cli.report.number_formats import brief, p_values
from cloglog_cli.report.sentences import interval_in_words, percent_change, sentence_from, worded


def _is_change(part: Part) -> bool:
    """Whether the coefficient measures a change in it. The other parts only say where."""
    return part.is_contrast or not isinstance(part.variable, Factor)


def _standardises(node: Node) -> bool:
    return node.kind == "call" and bind(node).function.standardises


def _level(factor: Factor, choice: int, group: int) -> str:
    return f"{factor.column or factor.node} = {factor.levels.label(choice, group)}"


def _compare_values(name: str) -> str:
    return f"Compare two values with --at {name}=A --versus {name}=B."


class _Wording:
    def __init__(self, model: Fitted, steps: Mapping[Node, float], group: int) -> None:
        self._model, self._encoding, self._steps, self._group = model, model.encoding, steps, group

    def _subject(self, variable: Variable, choice: int) -> str:
        node = variable.node
        if isinstance(variable, Factor):
            reference = variable.levels.label(0, self._group)
            return f"having {_level(variable, choice, self._group)} rather than {reference}"
        step = self._steps.get(node, 1.0)
        inner = node.args[0] if node.args else node
        if kind_of(node) is Kind.TRUTH and step == 1:
            return f"having {inner if node.is_call('I') else node} rather than not"
        if base := log_base(node):
            factor = np.power(base, step)
            return f"doubling {inner}" if factor == 2 else f"multiplying {inner} by {brief(factor)}"
        direction = "an increase" if step > 0 else "a decrease"
        if _standardises(node):
            size = abs(step) * self._encoding.learned[node][self._group, 1]
            return f"{direction} of {brief(size)} in {inner} ({abs(step):g} in {node})"
        return f"{direction} of {abs(step):g} in {node}"

    def _at_zero(self, variable: Variable) -> str:
        """Where a variable adds nothing to an interaction."""
        node = variable.node
        if isinstance(variable, Factor):
            return _level(variable, 0, self._group)
        if log_base(node):
            return f"{node.args[0]} = 1"
        if _standardises(node):
            return f"{node.args[0]} = {brief(self._encoding.learned[node][self._group, 0])}"
        if kind_of(node) is Kind.BASIS:
            return f"the interaction with {node} is set aside"
        return f"{node} = 0"

    def _conditions(self, effect: Effect) -> list[str]:
        parts = list(zip(effect.block.parts, effect.choices, strict=True))
        found = [
            _level(part.variable, choice, self._group)
            for part, choice in parts
            if isinstance(part.variable, Factor) and not part.is_contrast
        ]
        moved = {part.variable.node for part, _ in parts if _is_change(part)}
        for term in self._encoding.terms.terms:
            for node in term if moved <= set(term) else ():
                if node not in effect.block.term:
                    found.append(self._at_zero(self._encoding.variables[node]))
        return list(dict.fromkeys(found))

    def _shared_column(self, effect: Effect) -> str | None:
        """A data column that also moves some other variable, which so cannot be held fixed."""
        for part in filter(_is_change, effect.block.parts):
            own = part.variable.node
            others = (node for node in self._encoding.variables if node != own)
            used = {name for node in others for name in node.columns()}
            if shared := [name for name in own.columns() if name in used]:
                return shared[0]
        return None

    def sentence(self, name: str, found: CoefficientEffects, row: int, level: float) -> str:
        effect, interval = found.effects[found.effect[row]], found.interval
        if effect.is_joint:
            curved = max(
                effect.block.parts, key=lambda part: kind_of(part.variable.node) is Kind.BASIS
            )
            (p,) = p_values(interval.p_value[[row]], 0)
            return (
                f"{name} is a curve, whose coefficients have no meaning alone"
                f"{p and f'; together they have p = {p}'}. "
                f"{_compare_values(curved.variable.node.columns()[0])}"
            ).replace("= <", "< ")
        if np.isnan(interval.estimate[row]):
            return f"{name} cannot be estimated from these data."
        if shared := self._shared_column(effect):
            return (
                f"{name} is one of several terms in {shared}, which move together, so it has no "
                f"meaning alone. {_compare_values(shared)}"
            )
        subjects = [
            self._subject(part.variable, choice)
            for part, choice in zip(effect.block.parts, effect.choices, strict=True)
            if _is_change(part)
        ]
        is_ratio = bool(self._model.spec.base_link.ratio_sign)
        value = interval_in_words(interval, row, level)
        percentage = percent_change(interval, row) if is_ratio else ""
        claim = _claim(subjects, _quantity(self._model), value, percentage, is_ratio)
        conditions = self._conditions(effect)
        return sentence_from(f"where {listing(conditions)}" if conditions else "", claim)


def _claim(subjects: list[str], quantity: str, value: str, percentage: str, is_ratio: bool) -> str:
    first, *rest = subjects
    kind = "ratio" if is_ratio else "difference"
    changed = f"the {kind} for {first}" if rest else quantity
    verb = f"multiplies {changed} by {value}" if is_ratio else f"adds {value} to {changed}"
    if not rest:
        return f"{first} {verb}{percentage}"
    if len(rest) > 1:
        verb = f"interacts with {listing([first, *rest[1:]])}, by {value}"
    return f"{rest[0]} {verb}{percentage}: a {kind} of {kind}s"


def _quantity(model: Fitted) -> str:
    return "the hazard" if own_measure(model) is HAZARD_RATIO else model.spec.base_link.quantity


def _caution(model: Fitted) -> str:
    """How the measure is commonly misread."""
    measure = own_measure(model)
    if measure is HAZARD_RATIO:
        return "It is a ratio of hazards at the same period, not of risks over the follow-up."
    if model.spec.cumulative and measure is CUMHAZ_RATIO:
        return "For a term that does not involve the time, it is also a ratio of hazards."
    if measure is RATE_RATIO and not model.is_equation and not model.estimates.grouped.any():
        needs = "" if model.spec.covariance == "robust" else ", and needs --covariance robust"
        return f"For a 0/1 response this is a risk ratio{needs}."
    return model.spec.base_link.caution


def coefficient_sentences(
    model: Fitted, found: CoefficientEffects, names: np.ndarray, level: float
) -> list[str]:
    sentences = []
    for row in worded(len(names)):
        group = found.group[row]
        text = _Wording(model, found.steps, group).sentence(names[row], found, row, level)
        where = ", ".join(f"{name} = {each[group]}" for name, each in model.groups.labels.items())
        sentences.append(f"{where}: {text}" if where else text)
    held = ["Each effect holds the other terms fixed."] * (len(model.encoding.terms.terms) > 1)
    closing = " ".join([*held, *meaning_of_probability(model), _caution(model)]).strip()
    return [*sentences, closing] if closing and len(names) else sentences
