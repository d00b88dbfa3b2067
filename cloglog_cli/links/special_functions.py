"""Special functions. Small jobs use the standard library: SciPy takes longer to load than they."""

import math
from collections.abc import Callable

import numpy as np

from cloglog_cli.core.arrays import Floats

_WORTH_SCIPY = 20_000
_LAST_STEP = 1e-9  # the next would be about its square
_ROUNDING = 3e-16  # what is left of the median


def elementwise(function: Callable[[float], float], values: Floats) -> Floats:
    results = np.fromiter(map(function, values.ravel().tolist()), float, values.size)
    return results.reshape(values.shape)


def normal_tail(distance: Floats) -> Floats:
    """P(Z > distance)."""
    if distance.size < _WORTH_SCIPY:
        return 0.5 * elementwise(math.erfc, distance * math.sqrt(0.5))
    from scipy.special import ndtr

    return np.asarray(ndtr(-distance))


def _one_normal_quantile(log_probability: float) -> float:
    """Newton's method starts below the root and rises to it, because log P(Z < z) is concave."""
    z, step = -math.sqrt(-2 * log_probability), 1.0
    while step > _LAST_STEP:
        tail = 0.5 * math.erfc(-z * math.sqrt(0.5))
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        step = (log_probability - math.log(tail)) * tail / density
        z += step
    return z if abs(z) > _ROUNDING else 0.0


def normal_quantile(log_probability: Floats) -> Floats:
    """The z with log P(Z < z) as given. Accurate for probabilities up to a half."""
    if log_probability.size < _WORTH_SCIPY and np.all(
        (log_probability > -700) & (log_probability < 0)
    ):
        return elementwise(_one_normal_quantile, log_probability)
    from scipy.special import ndtri_exp

    return np.asarray(ndtri_exp(log_probability))


def log_factorial(counts: Floats) -> Floats:
    largest = counts.max(initial=0)
    if largest < counts.size and np.array_equal(whole := counts.astype(np.intp), counts):
        return elementwise(math.lgamma, np.arange(1.0, largest + 2))[whole]
    return elementwise(math.lgamma, counts + 1)
