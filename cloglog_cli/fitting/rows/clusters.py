"""Sums within clusters, whose rows may lie in any blocks."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, first_appearance
from cloglog_cli.fitting.rows.stack import Stack
from cloglog_cli.formula.design import Design, Slot


def cluster_sums(stack: Stack, weights: Floats, *extras: Floats) -> tuple[Floats, Ints]:
    """The sums of (weight·x, *extras) as (groups, clusters, width + extras), padded with zeros,
    and each group's count of clusters. The weights and extras are (groups, rows)."""
    groups = stack.shape[0]
    clusters = _numbered_within_groups(stack)
    counts = clusters.max(axis=1) + 1
    most = int(counts.max())
    cell = (clusters + most * np.arange(groups)[:, None]).ravel()
    flat = stack.predictor.mapped(np.ravel)
    slots = [Slot(np.array([column]), None, values) for column, values in flat.dense.items()]
    design = Design(slots + flat.coded, len(cell), flat.width, None)
    sums = [design.sums(weights.ravel(), cell, most * groups)]
    sums += [np.bincount(cell, extra.ravel(), most * groups) for extra in extras]
    return np.column_stack(sums).reshape(groups, most, flat.width + len(extras)), counts


def _numbered_within_groups(stack: Stack) -> Ints:
    assert stack.response.clusters is not None
    codes = stack.response.clusters.astype(np.intp)
    keys = codes + (codes.max() + 1) * np.arange(len(codes))[:, None]
    numbered = first_appearance(keys.ravel())[0].reshape(codes.shape)
    return numbered - numbered[:, :1]
