"""How well the fit matches the data's own rows: deviances and Pearson's statistic."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, dot
from cloglog_cli.fitting.likelihood.likelihood import Likelihood, over_parameters
from cloglog_cli.fitting.likelihood.penalties import NO_PENALTY
from cloglog_cli.fitting.likelihood.response import ResponseModel, RowTerms
from cloglog_cli.fitting.maximum import find_local_maxima
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts, Rows


class Goodness(NamedTuple):
    """Each is (groups,), but for the information."""

    value: Floats  # the log-likelihood, without its constant
    saturated: Floats
    pearson: Floats
    grouped: Mask
    idle_controls: Ints  # rows whose outcome is certain whatever the parameters
    information: Floats  # (groups, size, size) the expected one; it shares this pass over the rows


def goodness(likelihood: Likelihood, points: Floats) -> Goodness:
    family = likelihood.response.family

    def kernel(block: Block) -> Parts:
        terms = likelihood.terms(block, points)
        residuals = family.pearson_residuals(terms.events, terms.trials, terms.tails)
        copies = block.frequency
        one_copy = (terms.events, terms.trials)
        if copies is not None:
            one_copy = (terms.events / copies, terms.trials / copies)
        return Goodness(
            value=terms.log_likelihood().sum(axis=1),
            saturated=family.saturated_total(terms.events, terms.trials),
            pearson=dot(residuals, residuals),
            grouped=np.asarray(family.grouped(*one_copy).any(axis=1)),
            idle_controls=_idle_controls(block, terms),
            information=over_parameters(block, terms.expected_information()),
        )

    return Goodness(*likelihood.rows.total(kernel))


def _idle_controls(block: Block, terms: RowTerms) -> Ints:
    offset = block.offset
    if offset is None or terms.sensitivities:  # controls inform an extra parameter
        return np.zeros(len(terms.trials), np.intp)
    controls = np.isinf(offset) & (terms.trials > 0) & ~block.separated
    certain = np.isinf(terms.tails.event.log + terms.tails.non_event.log)
    return _counted(block, controls & certain)


def _counted(block: Block, chosen: Mask) -> Ints:
    copies = block.frequency
    return np.asarray((chosen if copies is None else chosen * copies).sum(axis=1), np.intp)


def counted_rows(rows: Rows) -> Ints:
    """(groups,) the data's rows, each as often as its frequency says."""
    if not rows.has_frequencies:
        return rows.totals.rows
    return rows.with_columns([]).total(lambda block: (_counted(block, block.trials > 0),))[0]


def null_value(rows: Rows, response: ResponseModel, intercept: bool) -> Floats:
    """The maximum with no terms. The offset and the adjustments stay."""
    null = rows.without_terms(intercept).collapsed()
    if intercept and null.length == 1:  # one rate: an extra parameter could add nothing
        response = response.without_extras()
    return find_local_maxima(null, response, NO_PENALTY)[0].local.value[:, 0]
