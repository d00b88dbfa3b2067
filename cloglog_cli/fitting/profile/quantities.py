"""Limits for non-linear quantities, and falls for any, from the maxima of one stack."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, dot, norm, times
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.profile.functions import LinearFunctions
from cloglog_cli.fitting.profile.limits import back_from_infinity, profile_falls, profile_limits
from cloglog_cli.fitting.profile.nonlinear import NonlinearFunctions

_UNMOVED = 1e-9  # of a unit gradient, along the directions of separation


def _at_origins(
    maximum: Maximum, owners: Ints, functions: NonlinearFunctions, drop: Floats
) -> tuple[Floats, Floats, Mask]:
    """Each function's value and the length of its gradient near the maximum, and whether it
    stays as it is along the directions of separation."""
    points = maximum.points[owners]
    separated = np.flatnonzero(np.isin(owners, list(maximum.separations)))
    if separated.size:
        groups, first, places = np.unique(owners[separated], return_index=True, return_inverse=True)
        points[separated] = back_from_infinity(maximum, groups, drop[separated[first]])[places]
    gradient = functions.gradient(points)
    lengths = norm(gradient)
    finite = np.ones(len(owners), bool)
    if maximum.limit.separating is not None:
        along = times(maximum.limit.separating[owners[separated]], gradient[separated])
        finite[separated] = norm(along) < _UNMOVED * lengths[separated]
    return functions.value(points), lengths, finite


def nonlinear_upper_limits(
    maximum: Maximum, owners: Ints, functions: NonlinearFunctions, drop: Floats, bound: Floats
) -> Floats:
    """A function that no parameter moves is its own limit."""
    value, lengths, finite = _at_origins(maximum, owners, functions, drop)
    limits = np.where(lengths == 0, value, np.nan)
    sought = np.flatnonzero((lengths > 0) & np.isfinite(value))
    lengths = lengths[sought]
    limits[sought] = lengths * profile_limits(
        maximum,
        owners[sought],
        functions.take(sought).scaled(1 / lengths),
        drop=drop[sought],
        bound=bound[sought] / lengths,
        finite=finite[sought],
    )
    return np.minimum(limits, bound)


def nonlinear_falls(
    maximum: Maximum, owners: Ints, functions: NonlinearFunctions, values: Floats, drop: Floats
) -> Floats:
    """How far the objective must fall for each function to have its value. `drop` is that of a
    limit, and only sets the scale of the search."""
    here, lengths, finite = _at_origins(maximum, owners, functions, drop)
    falls = np.full(len(owners), np.nan)
    sought = np.flatnonzero((lengths > 0) & np.isfinite(here))
    upwards = np.where(values < here, -1.0, 1.0)[sought] / lengths[sought]
    falls[sought] = profile_falls(
        maximum,
        owners[sought],
        functions.take(sought).scaled(upwards),
        drop=drop[sought],
        values=values[sought] * upwards,
        finite=finite[sought],
    )
    return falls


def linear_falls(
    maximum: Maximum, owners: Ints, functions: Floats, values: Floats, drop: Floats
) -> Floats:
    """The same for linear functions of a point, (problems, size)."""
    divergence = maximum.divergence(owners, functions)
    lengths = norm(functions)
    falls = np.where(np.isnan(divergence), 0.0, np.nan)  # it can have any value at the supremum
    sought = np.flatnonzero(~np.isnan(divergence) & (lengths > 0))
    here = np.where(divergence == 0, dot(functions, maximum.points[owners]), divergence * np.inf)
    upwards = np.where(values < here, -1.0, 1.0)[sought] / lengths[sought]
    falls[sought] = profile_falls(
        maximum,
        owners[sought],
        LinearFunctions(functions[sought] * upwards[:, None]),
        drop=drop[sought],
        values=values[sought] * upwards,
        finite=divergence[sought] == 0,
    )
    return falls
