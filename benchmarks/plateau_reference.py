"""Maxima and profiles of a logistic curve between asymptotes, with any covariates, by brute force.

It shares no code with cloglog. Hundreds of random curves, of every steepness up to a step, each
ascend by damped Fisher scoring. A point is the coefficients, the floor and the ceiling.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaln, xlogy

Floats = NDArray[Any]
_DRAWN = 3000
_STAGES = ((400, 12), (80, 30), (24, 250))  # so many of the best curves get so many more steps


class Experiment(NamedTuple):
    design: Floats  # (rows, coefficients); the first column is the intercept
    events: Floats
    trials: Floats
    free_ceiling: bool

    def constant(self) -> float:
        n, y = self.trials, self.events
        return float((gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)).sum())

    def curve(self, points: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The shares of the way up and still to go, p and 1 - p: each (points, rows)."""
        eta = points[:, :-2] @ self.design.T
        floor, ceiling = points[:, -2:-1], points[:, -1:]
        up, down = expit(eta), expit(-eta)
        return up, down, floor * down + ceiling * up, (1 - floor) * down + (1 - ceiling) * up

    def value(self, points: Floats) -> Floats:
        _, _, p, q = self.curve(points)
        return (xlogy(self.events, p) + xlogy(self.trials - self.events, q)).sum(axis=1)

    def score_and_information(self, points: Floats) -> tuple[Floats, Floats]:
        up, down, p, q = self.curve(points)
        slope = (points[:, -1:] - points[:, -2:-1]) * up * down
        jacobian = np.dstack([slope[..., None] * self.design, down, up])
        p, q = np.maximum(p, 1e-100), np.maximum(q, 1e-100)
        residual = self.events / p - (self.trials - self.events) / q
        # The larger of the expected and observed weights, but finite where a rate of 0 is exact.
        weight = np.maximum(self.trials / np.maximum(p * q, 1e-3), 0)
        weight = np.maximum(weight, self.events / p**2 + (self.trials - self.events) / q**2)
        weighted = jacobian * weight[..., None]
        information = weighted.transpose(0, 2, 1) @ jacobian
        width = self.design.shape[1]
        tails = np.abs(residual * slope * (down - up))  # what curves a saturated row's likelihood
        information[:, :width, :width] += (self.design.T * tails[:, None]) @ self.design
        return (residual[:, None] @ jacobian)[:, 0], information


def _random_points(experiment: Experiment, held: int | None, at: float, drawn: int) -> Floats:
    """Curves through random rows at random heights, so that a step may fall on or between rows."""
    random, design = np.random.default_rng(0), experiment.design
    rows, width = design.shape
    free = [column for column in range(width) if column != held]
    fixed = design[:, held] * at if held is not None and held < width else np.zeros(rows)
    chosen = random.integers(rows, size=(drawn, len(free)))
    sizes = [1, 1, 3, 10, 40, 30 * (abs(at) + 10)]
    heights = random.normal(size=chosen.shape) * random.choice(sizes, chosen.shape)
    points = np.zeros((drawn, width + 2))
    solved = np.linalg.pinv(design[:, free][chosen]) @ (heights - fixed[chosen])[..., None]
    points[:, free] = solved[..., 0]
    if held is not None:
        points[:, held] = at
    up = expit(points[:, :-2] @ design.T)
    for column, share in ((-2, 1 - up), (-1, up)):
        rate = ((share**3) @ experiment.events + 0.02) / ((share**3) @ experiment.trials + 0.04)
        points[:, column] = np.where(random.random(drawn) < 0.75, rate, 0.01 + 0.98 * (column + 2))
    return points


def _allowed(experiment: Experiment, points: Floats, held: int | None, at: float) -> Floats:
    points[:, -2:] = np.clip(points[:, -2:], 0, 1)
    if not experiment.free_ceiling:
        points[:, -1] = 1
    if held is not None:
        points[:, held] = at
    if held == points.shape[1] - 2:
        points[:, -1] = np.maximum(points[:, -1], at)
    points[:, -2] = np.minimum(points[:, -2], points[:, -1])
    return points


def search(
    experiment: Experiment,
    held: int | None = None,
    at: float = 0.0,
    enough: float = np.inf,
    effort: int = 1,
) -> tuple[Floats, Floats]:
    """The values and points of the best ascents, the highest first, with one parameter held.
    It stops early at a value that is `enough`."""
    points = _allowed(experiment, _random_points(experiment, held, at, effort * _DRAWN), held, at)
    size = points.shape[1]
    values, damping = experiment.value(points), np.ones(len(points))
    fixed = np.arange(size) == held
    fixed[-1] |= not experiment.free_ceiling
    for count, steps in _STAGES:
        best = np.argsort(-values)[: effort * count]
        points, values, damping = points[best], values[best], damping[best]
        earlier = values.copy()
        for step in range(steps):
            if values.max() > enough:
                break
            score, information = experiment.score_and_information(points)
            moving = np.tile(~fixed, (len(points), 1))
            moving[:, -2] &= (points[:, -2] > 0) | (score[:, -2] > 0)
            moving[:, -1] &= (points[:, -1] < 1) | (score[:, -1] < 0)
            information *= moving[:, None] & moving[:, :, None]
            ridge = damping[:, None] + 1e-12 * np.diagonal(information, 0, 1, 2) + ~moving
            system = information + ridge[:, None] * np.eye(size)
            move = np.linalg.solve(system, (score * moving)[..., None])[..., 0]
            move *= (1, 2, 1, 8)[step % 4]  # scoring's steps are short along ridges
            trial = _allowed(experiment, points + move, held, at)
            reached = experiment.value(trial)
            better = reached > values
            points[better], values[better] = trial[better], reached[better]
            change = np.where(better, 0.1, 10.0 if step % 2 == 0 else 1.0)
            damping = np.clip(damping * change, 1e-13, 1e6)
            if step % 12 == 11:  # go on while any curve is gaining, and could become the best
                gain = values - earlier
                if not np.any((gain > 1e-11) & (values + 100 * gain > values.max())):
                    break
                earlier = values.copy()
    best = np.argsort(-values)
    return values[best], points[best]
