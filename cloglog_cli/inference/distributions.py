"""The distributions that test statistics are referred to."""

import math

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.links.special_functions import elementwise, normal_quantile


def critical_value(level: float, df: Floats) -> Floats:
    """The two-sided quantile: Student's t, or normal where df is infinite."""
    tail = (1 - level) / 2
    if np.isinf(df).all():
        return np.full(df.shape, -normal_quantile(np.log([tail]))[0])
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(df, tail))


def two_sided_p(statistic: Floats, df: Floats) -> Floats:
    if np.isinf(df).all():
        return elementwise(math.erfc, np.abs(statistic) * math.sqrt(0.5))
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -np.abs(statistic)))


def chi_square_p(statistic: Floats, df: Floats) -> Floats:
    from scipy.special import chdtrc

    return np.where(df > 0, chdtrc(df, np.maximum(statistic, 0)), np.nan)


def f_p(statistic: Floats, df: Floats, df_residual: Floats) -> Floats:
    from scipy.special import fdtrc

    return np.asarray(fdtrc(df, df_residual, np.maximum(statistic, 0)))
