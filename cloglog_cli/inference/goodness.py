"""How well the fit matches the data's own rows: deviances and Pearson's statistic."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, dot
from cloglog_cli.fitting.collapse import collapse
from cloglog_cli.fitting.likelihood import Likelihood, Shape
from cloglog_cli.fitting.matrix import Parts, Tile
from cloglog_cli.fitting.maximum import find_peaks
from cloglog_cli.fitting.stack import Stack


class Goodness(NamedTuple):
    value: Floats
    saturated: Floats
    pearson: Floats
    grouped: Mask
    idle_controls: Ints  # rows whose outcome is certain whatever the parameters
    information: Floats  # expected; it shares this pass over the rows


def goodness(likelihood: Likelihood, points: Floats, own_offset: Floats | None) -> Goodness:
    """`own_offset` is infinite for control rows, but not for separated ones."""
    family = likelihood.shape.family

    def work(tile: Tile) -> Parts:
        rows = likelihood.rows(tile, points)
        several = (rows.events > family.counts) & (rows.events != rows.trials)
        mixed = np.asarray(several.any(axis=1))
        saturated = (
            family.saturated(rows.events, rows.trials).sum(axis=1)
            if family.counts or mixed.any()
            else np.zeros(len(mixed))
        )
        residuals = family.pearson_residuals(rows.events, rows.trials, rows.tails)
        idle = np.zeros(len(mixed), np.intp)
        if own_offset is not None and not likelihood.shape.estimated:
            certain = np.isinf(rows.tails.event.log + rows.tails.non_event.log)
            idle = (certain & np.isinf(tile.take(own_offset)) & (rows.trials > 0)).sum(axis=1)
        return (
            rows.summed("log").sum(axis=1),
            saturated,
            dot(residuals, residuals),
            mixed,
            idle,
            likelihood.expected(tile, rows),
        )

    return Goodness(*likelihood.matrix.total(work))


def null_value(stack: Stack, shape: Shape, intercept: bool) -> Floats:
    """The maximum with no terms. The offset and the adjustments stay."""
    dense = {0: np.broadcast_to(1.0, stack.events.shape)} if intercept else {}
    null = collapse(stack._replace(width=len(dense), dense=dense, coded=[], side=None))[0]
    if intercept and null.rows == 1:  # one rate: an estimated asymptote could add nothing
        shape = shape._replace(estimated=())
    return find_peaks(null, shape, firth=False)[1].value[:, 0]
