"""The observed life table, to set beside a --duration model's survival curves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import text_column
from cloglog_cli.inference.life_table import life_table
from cloglog_cli.report.figures.inputs import Inputs
from cloglog_cli.report.figures.parts import Layer, Shape
from cloglog_cli.report.figures.splitting import MODEL, Keyed, Split

_SOURCE = " source"


class WithLifeTable(NamedTuple):
    tables: list[Keyed]
    split: Split
    caption: str
    columns: int | None = None  # so that the panels come in pairs


def _label_codes(inputs: Inputs, name: str, labels: Sequence[str]) -> Array:
    if name in inputs.levels:
        return inputs.codes(name, labels)
    assert inputs.frame is not None
    place = {label: at for at, label in enumerate(labels)}
    of_groups = [place.get(label, -1) for label in inputs.model.groups.labels[name]]
    return np.array(of_groups)[inputs.frame.group]


def _steps(inputs: Inputs, keys: Mapping[str, Array], last: float, from_zero: bool) -> Keyed:
    """A life table for each combination of these labels that some subject has."""
    frame = inputs.frame
    assert frame is not None
    labels = {name: list(dict.fromkeys(each.tolist())) for name, each in keys.items()}
    codes = [_label_codes(inputs, name, each) for name, each in labels.items()]
    codes = codes or [np.zeros(frame.data.size, np.intp)]
    shape = [len(each) for each in labels.values()] or [1]
    is_drawn = np.min(codes, axis=0) >= 0
    cells, among = np.unique(
        np.ravel_multi_index([each[is_drawn] for each in codes], shape), return_inverse=True
    )
    stratum = np.full(len(is_drawn), -1)
    stratum[is_drawn] = among
    survival = life_table(frame, stratum, len(cells))[:, : int(last) + 1]
    if not from_zero:
        survival[:, 0] = np.nan
    cell, period = np.nonzero(~np.isnan(survival))
    places = np.unravel_index(cells[cell], shape)
    own = {name: text_column(labels[name])[at] for name, at in zip(labels, places, strict=False)}
    return Keyed(own, Layer(Shape.STEPS, period.astype(float), survival[cell, period]))


def with_life_table(
    tables: Sequence[Keyed],
    split: Split,
    inputs: Inputs,
    from_zero: bool,
    constant: Mapping[str, Array] = {},
) -> WithLifeTable:
    """A life table is not adjusted, so it shares a panel only with curves that are not either.

    `constant` has the labels that every curve shares.
    """
    curves = tables[0]
    size = len(curves.layer.x)
    constant = {name: np.repeat(each[:1], size) for name, each in constant.items()}
    factors = [*inputs.model.groups.columns, *inputs.levels]
    keys = {name: each for name, each in {**constant, **curves.keys}.items() if name in factors}
    steps = _steps(inputs, keys, np.nanmax(curves.layer.x), from_zero)
    if set(inputs.names) <= set(keys):
        return WithLifeTable([*tables, steps], split, "Steps: observed (Kaplan–Meier).")

    def from_source(table: Keyed, source: str) -> Keyed:
        size = len(table.layer.x)
        blanks = {name: text_column([""] * size) for name in split.panel}
        return table._replace(keys={**blanks, **table.keys, _SOURCE: text_column([source] * size)})

    beside = [*(from_source(each, "Model") for each in tables), from_source(steps, "Observed")]
    caption = "Observed: Kaplan–Meier estimates, which are not adjusted for the other variables."
    is_paired = set(split.panel) <= set(keys) and MODEL not in split.panel
    pairs = len(set(zip(*(curves.keys[name] for name in split.panel), strict=True)))
    columns = (2 if pairs <= 3 else 4 if pairs <= 12 else 6) if is_paired else None
    return WithLifeTable(beside, split._replace(panel=[*split.panel, _SOURCE]), caption, columns)
