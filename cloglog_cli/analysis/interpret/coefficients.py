"""Each coefficient as the ratio or difference that its link makes it."""

import math

import numpy as np

from cloglog_cli.analysis.interpret.effects import (
    Effects,
    Interval,
    change,
    figure,
    meaning_of_p,
    worded,
)
from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.errors import InputError, listing, unknown
from cloglog_cli.core.options import Settings, assignments
from cloglog_cli.data.layout import folded
from cloglog_cli.data.numbers import read_number
from cloglog_cli.formula.encoding import label_column
from cloglog_cli.formula.expressions import is_logical, settings
from cloglog_cli.formula.syntax import Node
from cloglog_cli.inference.distributions import critical_value
from cloglog_cli.links.registry import Link
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.fit_tables import standard_errors

Column = list[tuple[Node, int]]
_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}


def effect_link(model: Fitted) -> Link:
    link = model.spec.base_link
    if model.spec.duration and link.measure == "cumhaz_ratio":
        caution = "It is a ratio of hazards at the same period, not of risks over the follow-up."
        return link._replace(measure="hazard_ratio", quantity="the hazard", caution=caution)
    if link.measure == "rate_ratio" and model.response and not model.estimates.grouped.any():
        needs = "" if model.spec.covariance == "robust" else ", and needs --covariance robust"
        return link._replace(caution=f"For a 0/1 response this is a risk ratio{needs}.")
    return link


def _steps(model: Fitted, per: Settings) -> dict[Node, float]:
    numeric = [
        v
        for term in model.encoding.terms.terms
        for v in term
        if str(v) not in model.encoding.levels
    ]
    by_name = {folded(str(v)).replace(" ", "").replace("`", ""): v for v in numeric}
    steps = {}
    for name, given in assignments(per, "--per").items():
        step, variable = read_number(str(given)), by_name.get(folded(name).replace(" ", ""))
        if not step or math.isinf(step):
            raise InputError(f"--per {name}={given}: the step must be a number other than zero.")
        if variable is None:
            if within := [v for v in numeric if folded(name) in map(folded, v.columns())]:
                raise InputError(
                    f"'{name}' enters as {within[0]}, whose coefficient is not per unit of it. Use "
                    f"--per '{within[0]}=STEP', or --at {name}=A --versus {name}=B."
                )
            raise unknown(
                "numeric term", name, list(dict.fromkeys(map(str, numeric))), " for --per"
            )
        steps[variable] = step
    return steps


class _Wording:
    def __init__(self, model: Fitted, steps: dict[Node, float]) -> None:
        self._model, self._encoding, self._steps = model, model.encoding, steps
        self._link = effect_link(model)
        self._contrasts = {
            (frozenset(part.variable for part in parts), variable): choices.start > 0
            for parts in model.encoding.layout()
            for variable, choices in parts
        }

    def changing(self, column: Column) -> Column:
        """The variables whose change the coefficient measures. The others only say where."""
        term = frozenset(variable for variable, _ in column)
        return [
            (v, choice)
            for v, choice in column
            if str(v) not in self._encoding.levels or self._contrasts[term, v]
        ]

    def _level(self, variable: Node, choice: int, group: int) -> str:
        level = self._encoding.level(variable, choice, group)
        return f"{label_column(variable) or variable} = {level}"

    def _subject(self, variable: Node, choice: int, group: int) -> str:
        if str(variable) in self._encoding.levels:
            reference = self._encoding.level(variable, 0, group)
            return f"having {self._level(variable, choice, group)} rather than {reference}"
        step, inner = (
            self._steps.get(variable, 1.0),
            variable.args[0] if variable.args else variable,
        )
        if is_logical(variable) and step == 1:
            return f"having {inner} rather than not"
        if variable.is_call(*_LOG_BASES):
            factor = np.power(settings(variable).get("base", _LOG_BASES[variable.text]), step)
            return (
                f"doubling {inner}" if factor == 2 else f"multiplying {inner} by {figure(factor)}"
            )
        direction = "an increase" if step > 0 else "a decrease"
        if variable.is_call("scale"):
            size = abs(step) * self._encoding.learned[str(variable)][group, 1]
            return f"{direction} of {figure(size)} in {inner} ({abs(step):g} in {variable})"
        return f"{direction} of {abs(step):g} in {variable}"

    def _conditions(self, column: Column, group: int) -> list[str]:
        changing = self.changing(column)
        found = [
            self._level(v, choice, group) for v, choice in column if (v, choice) not in changing
        ]
        moved, own = {v for v, _ in changing}, {v for v, _ in column}
        for term in self._encoding.terms.terms:
            for variable in term if moved <= set(term) else ():
                if variable not in own:
                    found.append(self._at_zero(variable, group))
        return list(dict.fromkeys(found))

    def _at_zero(self, variable: Node, group: int) -> str:
        """Where a variable adds nothing to an interaction."""
        if str(variable) in self._encoding.levels:
            return self._level(variable, 0, group)
        if variable.is_call(*_LOG_BASES):
            return f"{variable.args[0]} = 1"
        if variable.is_call("scale"):
            return f"{variable.args[0]} = {figure(self._encoding.learned[str(variable)][group, 0])}"
        return (
            f"the interaction with {variable} is set aside"
            if variable.is_call("poly")
            else f"{variable} = 0"
        )

    def _shared_column(self, column: Column) -> str | None:
        """A data column that also moves some other term, which therefore cannot be held fixed."""
        for variable, _ in self.changing(column):
            others = {
                name
                for other in self._encoding.terms.variables()
                if other != variable
                for name in other.columns()
            }
            for name in variable.columns():
                if name in others or (
                    variable.is_call("poly") and settings(variable).get("degree", 1) > 1
                ):
                    return name
        return None

    def sentence(self, name: str, column: Column, group: int, value: str, estimate: float) -> str:
        link = self._link
        if np.isnan(estimate):
            return f"{name} cannot be estimated from these data."
        if shared := self._shared_column(column):
            return (
                f"{name} is one of several terms in {shared}, which move together, so it has no "
                f"meaning alone. Compare two values with --at {shared}=A --versus {shared}=B."
            )
        first, *rest = (self._subject(v, choice, group) for v, choice in self.changing(column))
        effect = (
            f"multiplies {link.quantity} by {value}{change(estimate)}"
            if link.ratio_sign
            else f"adds {value} to {link.quantity}"
        )
        if rest:
            kind = "ratio" if link.ratio_sign else "difference"
            verb = (
                f"multiplies the {kind} for {first} by {value}"
                if link.ratio_sign
                else f"adds {value} to the {kind} for {first}"
            )
            if len(rest) > 1:
                verb = f"interacts with {listing([first, *rest[1:]])}, by {value}"
            percentage = change(estimate) if link.ratio_sign else ""
            first, effect = rest[0], f"{verb}{percentage}: a {kind} of {kind}s"
        where = (
            f"where {listing(conditions)}, "
            if (conditions := self._conditions(column, group))
            else ""
        )
        text = f"{where}{first} {effect}."
        return text[0].upper() + text[1:]


def _intervals(model: Fitted, level: float, size: Floats, link: Link) -> Interval:
    estimates, width = model.estimates, model.width
    estimate, margin = (
        estimates.estimate,
        standard_errors(model) * critical_value(level, model.test_df())[:, None],
    )
    low, high = estimate - margin, estimate + margin
    if level == model.spec.level:
        low, high = (
            np.where(np.isnan(margin), estimates.profile_low, low),
            np.where(np.isnan(margin), estimates.profile_high, high),
        )
    scaled = Interval.between(
        *(part[:, :width] * size * (link.ratio_sign or 1) for part in (estimate, low, high))
    )
    return scaled.exp() if link.ratio_sign else scaled


def coefficient_effects(model: Fitted, per: Settings, level: float) -> Effects:
    steps, link, columns = _steps(model, per), effect_link(model), model.encoding.columns()
    wording, names = _Wording(model, steps), model.terms()[:, : model.width]
    size = np.array(
        [math.prod(steps.get(variable, 1.0) for variable, _ in column) for column in columns]
    )
    is_effect = np.array([bool(wording.changing(column)) for column in columns], bool)
    group, at = np.nonzero(names.astype(bool) & is_effect)
    interval = Interval(*(part[group, at] for part in _intervals(model, level, size, link)))
    table = {
        "term": names[group, at],
        "measure": np.full(len(at), link.measure, object),
        **interval._asdict(),
    }
    if link.ratio_sign:
        table["percent_change"] = 100 * (interval.estimate - 1)
    if steps:
        table["per"] = size[at]
    sentences = []
    for row in worded(len(at)):
        sentence = wording.sentence(
            names[group[row], at[row]],
            columns[at[row]],
            group[row],
            interval.words(row, level),
            interval.estimate[row],
        )
        sentences.append(
            f"{model.group_name(group[row])}: {sentence}" if model.groups else sentence
        )
    held = ["Each effect holds the other terms fixed."] * (len(model.encoding.terms.terms) > 1)
    closing = " ".join([*held, *meaning_of_p(model), link.caution]).strip()
    if closing and len(at):
        sentences.append(closing)
    notes = []
    if sum(~is_effect) > model.encoding.terms.intercept or not is_effect.any():
        example = next(iter(model.encoding.terms.columns()), "COLUMN")
        notes.append(
            "Coefficients that set a baseline are not effects, so they are left out. For the "
            f"probability there, use --at {example}=VALUE."
        )
    if model.response is not None:
        no_wald = (
            np.isnan(standard_errors(model)[:, : model.width])
            & is_effect
            & ~model.estimates.collinear[:, : model.width]
        ).any(axis=1)
        no_wald &= ~model.estimates.failed
        stored = level == model.spec.level and model.spec.wants_profile
        remedy = (
            "their limits are the fit's profile limits."
            if stored
            else f"for limits, fit again with profile intervals at --level {level:g}."
        )
        notes += model.about(
            no_wald,
            f"Some terms are separated or on a constraint, and have no Wald limits: {remedy}",
        )
    return Effects(model.keyed(group, table), sentences, notes)
