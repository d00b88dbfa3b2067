"""Profiles of derived quantities by brute force, sharing no code with the package."""

import numpy as np
from oracles import INVERSE
from scipy import optimize, special, stats

DROP = stats.chi2.ppf(0.95, 1) / 2
ARM_SCALES = {
    "risk_difference": lambda p: p,
    "risk_ratio": np.log,
    "odds_ratio": special.logit,
    "cumhaz_ratio": lambda p: np.log(-np.log1p(-p)),
}


def kernel(y, n, p):
    return special.xlogy(y, p) + special.xlog1py(n - y, -p)


def arm_limit(y, n, drop, side):
    """Where one arm's likelihood has fallen by `drop`, below (-1) or above (1) its estimate."""
    if y == (n if side > 0 else 0):
        return y / n
    top = kernel(y, n, y / n)
    far = 1 - 1e-15 if side > 0 else 1e-300
    return optimize.brentq(lambda p: top - kernel(y, n, p) - drop, y / n, far, xtol=1e-16)


def two_arm_limits(first, second, scale):
    """The best way to share the drop between the arms, each given as (events, trials)."""
    limits = []
    for side in (-1, 1):

        def loss(share, side=side):
            one = arm_limit(*first, share * DROP, side)
            other = arm_limit(*second, (1 - share) * DROP, -side)
            with np.errstate(all="ignore"):
                return -side * (scale(np.float64(one)) - scale(np.float64(other)))

        best = loss(0.5)
        if np.isfinite(best):
            found = optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-10})
            best = min(found.fun, loss(1e-14), loss(1 - 1e-14))
        limits.append(-side * best)
    return limits


def two_arm_p(first, second):
    pooled = (first[0] + second[0]) / (first[1] + second[1])
    fall = sum(kernel(y, n, y / n) - kernel(y, n, pooled) for y, n in (first, second))
    return stats.chi2.sf(2 * fall, 1)


def dose_profile(x, y, n, link, target, at, floor=False):
    """The best log-likelihood kernel of the curves that reach `target` where the term is `at`.

    A control has x = -inf, and then only rising curves are tried.
    """
    sizes = np.geomspace(1e-4, 1e4, 161)
    slopes = sizes if np.isinf(x).any() else np.concatenate([-sizes[::-1], sizes])

    def value(slope, natural):
        with np.errstate(all="ignore"):
            base = INVERSE[link](target + np.multiply.outer(slope, x - at))
            p = natural + (1 - natural) * base
            return np.nan_to_num(kernel(y, n, p).sum(axis=-1), nan=-1e9, neginf=-1e9)

    floors = np.linspace(0, 0.98, 50) if floor else np.zeros(1)
    grid = np.array([value(slopes, each) for each in floors])
    best = grid.max()
    profile = grid.max(axis=0)
    peaks = np.flatnonzero(
        (profile >= np.roll(profile, 1)) & (profile > np.roll(profile, -1) + 1e-9)
    )
    for column in {profile.argmax(), *peaks[profile[peaks] > best - 1]}:
        sign = np.sign(slopes[column])
        start = [np.log(abs(slopes[column])), *[floors[grid[:, column].argmax()] + 0.004] * floor]
        found = optimize.minimize(
            lambda free, sign=sign: -value(sign * np.exp(free[0]), np.abs(free[1:]).sum()),
            start,
            method="Nelder-Mead",
            options={"xatol": 1e-7, "fatol": 1e-10},
        )
        best = max(best, -found.fun)
    return best


def least_fall(log_likelihood, peak, function, value):
    """How far the log-likelihood falls from its peak when function(θ) is held at this value."""
    found = optimize.minimize(
        lambda theta: -log_likelihood(theta),
        peak,
        method="SLSQP",
        jac="3-point",
        constraints={"type": "eq", "fun": lambda theta: function(theta) - value},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert abs(function(found.x) - value) < 1e-7 * max(abs(value), 1), found
    return log_likelihood(peak) + found.fun
