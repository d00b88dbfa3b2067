"""The profile of a difference between two groups that were fitted separately.

Their likelihood-ratio statistics add up. So a limit of the difference is the best way to share the
critical value between them, and its test is of the common value that suits them best. Each is a
search over one number, on top of the groups' own profiles.
"""

from collections.abc import Callable

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.inference.distributions import critical_value, two_sided_p
from cloglog_cli.inference.profiles import Profiles

_GRID = np.linspace(0, 1, 5)
_PLACE_TOLERANCE = 1e-3  # the value at a minimum is then good to about the square of this
_LEAST_SHARE = 1e-7  # of the critical value: with none, a profile would have no limit to find


def _least(function: Callable[[Floats, Ints], Floats], count: int) -> Floats:
    """The minimum over 0 to 1 of each of `count` functions that have only one."""
    from scipy.optimize import elementwise

    problems = np.arange(count)
    on_grid = function(np.tile(_GRID, count), np.repeat(problems, len(_GRID))).reshape(count, -1)
    least = np.where(np.isneginf(on_grid).any(axis=1), -np.inf, on_grid.min(axis=1))
    problems = np.flatnonzero(np.isfinite(least))
    known: dict[tuple[float, int], float] = {}
    for problem, values in zip(problems.tolist(), on_grid[problems].tolist(), strict=True):
        known |= {(place, problem): value for place, value in zip(_GRID, values, strict=True)}

    def mirrored(places: Floats, which: Floats) -> Floats:
        """Reflected at both ends, so that a minimum on one is bracketed like any other."""
        places = 1 - np.abs(1 - np.abs(places))
        keys = zip(places.tolist(), which.astype(np.intp).tolist(), strict=True)
        values = np.array([known.get(key, np.nan) for key in keys])
        new = np.flatnonzero(np.isnan(values))
        values[new] = function(places[new], which[new].astype(np.intp))
        return values

    if problems.size:
        best, step = _GRID[on_grid[problems].argmin(axis=1)], _GRID[1]
        found = elementwise.find_minimum(
            mirrored,
            (best - step, best, best + step),
            args=(problems,),
            tolerances={"xatol": _PLACE_TOLERANCE, "xrtol": 0.0},
        )
        least[problems] = np.fmin(least[problems], found.f_x)
    return least


def _dispersions(*sides: Profiles) -> list[Floats]:
    return [each.model.estimates.dispersion[each.estimand.group] for each in sides]


def limits(first: Profiles, second: Profiles, df: Floats, level: float) -> tuple[Floats, Floats]:
    """Each statistic is scaled by its group's own dispersion, and their sum referred to `df`."""
    scales = _dispersions(first, second)
    whole_drop = critical_value(level, df) ** 2 / 2

    def minus_limit(place: Floats, problems: Ints) -> Floats:
        ids, sign = problems // 2, problems % 2 * 2.0 - 1
        share = np.clip(np.sin(place * np.pi / 2) ** 2, _LEAST_SHARE, 1 - _LEAST_SHARE)
        one = first.upper(ids, sign, share * (whole_drop * scales[0])[ids])
        other = second.upper(ids, -sign, (1 - share) * (whole_drop * scales[1])[ids])
        return -(one + other)

    found = _least(minus_limit, 2 * len(df))
    return found[::2], 0.0 - found[1::2]


def p_values(first: Profiles, second: Profiles, df: Floats) -> Floats:
    count, scales = len(df), _dispersions(first, second)
    ids, sign = np.arange(count), np.sign(first.estimate - second.estimate)
    ends = []  # of the common value. An estimate at the end of its range is as likely just inside.
    for profiles, towards, scale in ((first, -sign, scales[0]), (second, sign, scales[1])):
        is_at_end = np.isin(profiles.estimate, profiles.estimand.bounds) & (np.abs(sign) == 1)
        near = towards * profiles.upper(
            ids, towards, np.where(is_at_end, _LEAST_SHARE * scale, np.nan)
        )
        ends.append(np.where(is_at_end, near, profiles.estimate))
    is_equal = first.estimate == second.estimate
    tested = np.flatnonzero(np.isfinite(ends[0] + ends[1]) & ~is_equal)

    def fall(place: Floats, problems: Ints) -> Floats:
        own = tested[problems]
        value = ends[0][own] + place * (ends[1] - ends[0])[own]
        falls = (each.take(own).falls(value) for each in (first, second))
        return np.asarray(sum(one / scale[own] for one, scale in zip(falls, scales, strict=True)))

    statistic = np.where(is_equal, 0.0, np.nan)
    if tested.size:
        statistic[tested] = np.sqrt(2 * _least(fall, len(tested)))
    return two_sided_p(statistic, df)
