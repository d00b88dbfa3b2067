"""A regression table's measure, terms and levels in words."""

import re
from typing import NamedTuple

from cloglog_cli.formula.encoding import Block
from cloglog_cli.formula.expressions import bind, kind_of, log_base
from cloglog_cli.formula.functions import Kind
from cloglog_cli.formula.variables import Factor, Variable
from cloglog_cli.inference.coefficient_effects import is_joint
from cloglog_cli.inference.measures import own_measure
from cloglog_cli.inference.term_rows import Entry, TermRows
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.number_formats import brief
from cloglog_cli.report.published.labels import Captions

_MEASURES = {
    "cumhaz_ratio": "cumulative hazard ratio",
    "neg_log_p_ratio": "\N{MINUS SIGN}log(p) ratio",
    "predictor_difference": "coefficient",
}


class RowName(NamedTuple):
    heading: str  # of a factor's levels; empty for a row that stands alone
    label: str


def measure_in_words(model: Fitted) -> str:
    name = own_measure(model).name
    if (
        name == "rate_ratio"
        and model.spec.covariance == "robust"
        and not model.estimates.grouped.any()
    ):
        return "risk ratio" if not model.encoding.terms.offsets else "rate ratio"
    return _MEASURES.get(name, name.replace("_", " "))


def _name(variable: Variable) -> str:
    node = variable.node
    if node.kind == "name":
        return node.text
    return (variable.column if isinstance(variable, Factor) else None) or str(node)


def term_name(block: Block) -> str:
    return ":".join(_name(part.variable) for part in block.parts)


def _is_one_column_call(variable: Variable) -> bool:
    node = variable.node
    return node.kind == "call" and bool(node.args) and node.args[0].kind == "name"


def _caption(
    variable: Variable, captions: Captions, step: float | None, model: Fitted, group: int
) -> str:
    """With a `step`, a number says what its effect is per."""
    node = variable.node
    usual = str(node.args[0]) if node.is_call("I") else _name(variable)
    unit = f", per {brief(step)}" if step not in (None, 1) else ""
    if _is_one_column_call(variable):
        column = captions.of(node.args[0].text)
        if isinstance(variable, Factor) or kind_of(node) is Kind.BASIS:
            usual = column
        elif step is not None and (base := log_base(node)) and (base % 1 == 0 or step != 1):
            usual = column
            fold = base**step
            unit = ", per doubling" if fold == 2 else f", per {brief(fold, 3)}-fold"
        elif step is not None and bind(node).function.standardises:
            usual = column
            unit = f", per {brief(step * model.encoding.learned[node][group, 1], 3)}"
    return captions.of(_name(variable), usual) + unit


def term_caption(block: Block, captions: Captions, model: Fitted) -> str:
    usual = " × ".join(_caption(part.variable, captions, None, model, 0) for part in block.parts)
    return captions.of(term_name(block), usual)


def levels_of(entry: Entry, group: int) -> list[tuple[Factor, str]]:
    if is_joint(entry.block):
        return []
    return [(each, each.levels.label(at, group) or "") for each, at in entry.factors()]


def row_names(model: Fitted, rows: TermRows, captions: Captions) -> list[RowName]:
    def name(entry: Entry, group: int, per: float) -> RowName:
        block = entry.block
        caption = term_caption(block, captions, model)
        levels = [
            captions.of(f"{_name(factor)}:{level}", _level_in_words(factor, level))
            for factor, level in levels_of(entry, group)
        ]
        if levels:
            return RowName(caption + f", per {brief(per)}" * (per != 1), " × ".join(levels))
        if is_joint(block) or len(block.parts) > 1:
            return RowName("", caption + f", per {brief(per)}" * (per != 1))
        return RowName("", _caption(block.parts[0].variable, captions, per, model, group))

    entries = (rows.entries[at] for at in rows.entry.tolist())
    return list(map(name, entries, rows.group.tolist(), rows.per.tolist()))


def _level_in_words(factor: Factor, level: str) -> str:
    if kind_of(factor.node) is Kind.TRUTH:
        return "Yes" if level == "TRUE" else "No"
    if factor.node.is_call("cut") and (band := re.fullmatch(r"([(\[])(.+),(.+)([)\]])", level)):
        opening, low, high, closing = band.groups()
        if low == "-Inf":
            return f"{'≤' if closing == ']' else '<'}{high}"
        if high == "Inf":
            return f"{'≥' if opening == '[' else '>'}{low}"
        return f"{'>' * (opening == '(')}{low} to {'<' * (closing == ')')}{high}"
    return level
