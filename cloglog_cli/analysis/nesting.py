"""Whether one model is a special case of another, decided by the span of their columns."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Ints, Mask
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.fitting.rows.collinearity import collinearity
from cloglog_cli.formula.design import Design, Slot, build, evaluate_variables, undefined_rows
from cloglog_cli.formula.encoding import label_column
from cloglog_cli.links.adjustments import ADJUSTMENTS, ESTIMATE
from cloglog_cli.model.fitted import Fitted

_BOUNDS = {"floor": 0.0, "ceiling": 1.0}


class TrialRows(NamedTuple):
    data: Dataset
    group: Ints


def freed_bounds(smaller: Fitted, larger: Fitted) -> int | None:
    """How many asymptotes only the larger model lets off their bounds; None if the links differ."""
    if smaller.spec.link != larger.spec.link or smaller.spec.firth or larger.spec.firth:
        return None
    freed = 0
    for name in ADJUSTMENTS:
        neutral = _BOUNDS.get(name, 1.0)
        inner, outer = (model.spec.adjustments.get(name, neutral) for model in (smaller, larger))
        if inner != outer and (outer != ESTIMATE or isinstance(inner, str)):
            return None
        freed += inner != outer and inner == neutral
    return freed


def spans_within(smaller: Fitted, larger: Fitted, rows: TrialRows | None) -> Mask:
    """For each group. Saved models have no rows, so they are tried on generic, made-up ones."""
    inner, outer, groups = smaller.encoding.terms, larger.encoding.terms, larger.estimates.groups
    if (
        set(map(frozenset, inner.terms)) <= set(map(frozenset, outer.terms))
        and set(inner.offsets) == set(outer.offsets)
        and inner.intercept <= outer.intercept
    ):
        return np.ones(groups, bool)
    data, group = rows or _generic_rows(smaller, larger)
    usable, designs = np.ones(data.size, bool), []
    for model in (larger, smaller):
        values = evaluate_variables(model.encoding, data, group, strict=False)
        designs.append(build(model.encoding, values, data))
        for undefined in undefined_rows(model.encoding, values).values():
            usable &= ~undefined
    outer_limit, inner_limit = (design.at_limit() for design in designs)
    disagree = np.bincount(group[usable & outer_limit & ~inner_limit], minlength=groups) > 0
    kept = np.flatnonzero(usable & ~outer_limit)
    if not kept.size:
        return np.zeros(groups, bool)
    union = (
        _side_by_side(*designs) if len(kept) == data.size else _side_by_side(*designs).take(kept)
    )
    within = collinearity(union, group[kept], groups).aliased[:, designs[0].width :].all(axis=1)
    within &= np.bincount(group[kept], minlength=groups) > 0
    return within & ~disagree


def _side_by_side(outer: Design, inner: Design) -> Design:
    """The larger design, then all that it must span: the smaller one, the gap between their
    offsets, and a column that sends the smaller one's controls to their limit."""
    controls = inner.at_limit()
    offsets = [0.0 if design.offset is None else design.offset for design in (inner, outer)]
    gap = np.where(controls, 0.0, offsets[0] - offsets[1])
    if controls.any():
        inner = inner.with_values(lambda values: values * ~controls)
    shifted = [slot._replace(columns=slot.columns + outer.width) for slot in inner.slots]
    width = outer.width + inner.width
    extra = [
        Slot(np.array([at]), None, column) for at, column in enumerate((gap, controls * 1.0), width)
    ]
    return Design([*outer.slots, *shifted, *extra], outer.size, width + 2, None)


def _generic_rows(*models: Fitted) -> TrialRows:
    groups = models[0].estimates.groups
    each = 40 + 12 * sum(model.width for model in models)
    group, random = np.repeat(np.arange(groups), each), np.random.default_rng(0)
    columns: dict[str, Column] = {}
    for model in models:
        for name, extremes in model.ranges.items():
            share = random.random((groups, each))
            share[:, 0], share[:, 1] = 0.0, 1.0
            columns[name] = (extremes[:, :1] * (1 - share) + extremes[:, 1:] * share).ravel()
    for model in models:
        for variable in model.encoding.terms.variables():
            levels, column = model.encoding.levels.get(str(variable)), label_column(variable)
            if levels and column:
                choice = random.random(len(group)) * (levels.table >= 0).sum(axis=1)[group]
                columns[column] = Labels(levels.table[group, choice.astype(np.intp)], levels.labels)
    return TrialRows(Dataset(columns, np.arange(len(group)) + 1), group)
