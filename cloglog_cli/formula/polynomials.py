"""scale() and poly(): what each group teaches them, and its replay on any rows.

Orthogonal polynomials follow the three-term recurrence of Kennedy and Gentle (1980, Statistical
Computing, pp. 343-344), as R's do.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.formula.calls import Call, Sample

_ONLY_ROUNDING = 1e-18  # a column whose squares are this share of its ingredients' is empty
_CONSTANT = 1e-8  # the same for the first degree, whose ingredient is x before it is centred


def learn_polynomials(sample: Sample, degree: int) -> Floats:
    """(groups, 2·degree + 1): `degree` centres, then `degree + 1` sums of squares."""
    x = sample.x
    centres = []
    squares = [sample.sums(np.ones_like(x))]
    before = np.zeros_like(x)
    current = np.ones_like(x)
    for order in range(degree):
        centres.append(np.nan_to_num(sample.sums(x * current**2) / squares[-1]))
        ratio = np.nan_to_num(squares[-1] / squares[-2])[sample.group] if order else 0.0
        raised = (x - centres[-1][sample.group]) * current
        before, current = current, raised - ratio * before
        square = sample.sums(current**2)
        ingredients = sample.sums(raised**2 if order else x**2 * _CONSTANT)
        is_real = (square > _ONLY_ROUNDING * ingredients) & (squares[-1] > 0)
        squares.append(np.where(is_real, square, 0.0))
    return np.stack(centres + squares, axis=1)


def polynomials(call: Call) -> list[Floats]:
    (x,) = call.operands
    degree = call.settings["degree"]
    if call.settings["raw"]:
        return [x**power for power in range(1, degree + 1)]
    centres = call.learned[:, :degree].T
    squares = call.learned[:, degree:].T
    columns = []
    before: Floats | float = 0.0
    current: Floats | float = 1.0
    for order in range(degree):
        ratio = np.nan_to_num(squares[order] / squares[order - 1])[call.group] if order else 0.0
        before, current = current, (x - centres[order][call.group]) * current - before * ratio
        unit = np.where(squares[order + 1], squares[order + 1] ** -0.5, 0)
        columns.append(current * unit[call.group])
    return columns


def learn_scale(sample: Sample, centred: bool, scaled: bool) -> Floats:
    """(groups, 2): the centre and the standard deviation. A constant column is only centred."""
    mean, count, square = learn_polynomials(sample, 1).T
    if not centred:
        square = square + count * mean**2
        mean = np.zeros_like(mean)
    deviation = np.where(scaled & (square > 0) & (count > 1), np.sqrt(square / (count - 1)), 1.0)
    return np.stack([mean, deviation], axis=1)


def standardised(call: Call) -> Floats:
    centre, deviation = call.learned.T
    return (call.operands[0] - centre[call.group]) / deviation[call.group]
