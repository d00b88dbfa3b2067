"""The profile path on objectives whose limits are known."""

import numpy as np
import pytest
from oracles import close
from scipy.optimize import brentq
from toy_objectives import Toy, quadratic, random_quadratic

from cloglog_cli.fitting.profile.functions import LinearFunctions, Targets
from cloglog_cli.fitting.profile.methods import FixedCurvature, FullNewton
from cloglog_cli.fitting.profile.path import follow_profiles

DROP = 1.92


def limits(method, functions, origin, top=0.0, scale=1.0, bound=np.inf, concave=False):
    if isinstance(functions, list | np.ndarray):
        count, functions = len(functions), LinearFunctions(np.array(functions, float))
    else:
        count = 1
    method = FullNewton(method) if isinstance(method, Toy) else method
    owners, points = np.zeros(count, int), np.tile(np.array(origin, float), (count, 1))
    targets = Targets(owners, functions, *(np.full(count, x) for x in (top, DROP, scale, bound)))
    with np.errstate(all="ignore"):
        at = method.objective.evaluate(points, owners)
        return follow_profiles(method, targets, points, at, concave)


@pytest.mark.parametrize("scale", [1e-3, 1, 100])
@pytest.mark.parametrize("concave", [False, True])
def test_a_quadratic_has_walds_limits_whatever_the_first_guess(scale, concave):
    centre, precision = random_quadratic(np.random.default_rng(1), 4)
    directions = np.vstack([np.eye(4), -np.eye(4)])
    errors = np.tile(np.sqrt(np.diag(np.linalg.inv(precision))), 2)
    objective = Toy([quadratic(centre, precision)])
    found = limits(objective, directions, centre, scale=scale, concave=concave)
    close(found, directions @ centre + np.sqrt(2 * DROP) * errors, 1e-8)


def poisson(count):
    """A count's log mean x, and a nuisance y that follows sin(x) at no cost to the profile."""

    def function(point):
        x, y = point
        gap, slope = y - np.sin(x), np.cos(x)
        value = count * (x - np.exp(x) + 1) - gap**2 / 2
        bend = -count * np.exp(x) - slope**2 - gap * np.sin(x)
        return value, [count * (1 - np.exp(x)) + gap * slope, -gap], [[bend, slope], [slope, -1]]

    return function


def poisson_limits(count):
    def excess(x):
        return count * (x - np.exp(x) + 1) + DROP

    return [brentq(excess, 0, 9, xtol=1e-14), -brentq(excess, -99, 0, xtol=1e-14)]


@pytest.mark.parametrize("count", [0.2, 1, 50])
def test_a_skewed_profile_along_a_curved_path(count):
    close(limits(Toy([poisson(count)]), [[1, 0], [-1, 0]], [0, 0]), poisson_limits(count), 1e-7)


def test_a_fixed_curvature_gives_the_same_limits():
    objective = Toy([poisson(1e4)])
    covariance = np.linalg.inv(-np.array(poisson(1e4)([0, 0])[2]))
    method = FixedCurvature(objective, covariance)
    found = limits(method, [[1, 0], [-1, 0]], [0, 0], scale=0.0196, concave=True)
    close(found, poisson_limits(1e4), 1e-6)


@pytest.mark.parametrize("depth", [1.5, 1.9, 1.95, 5])
def test_a_profile_that_levels_off_has_a_limit_only_if_it_falls_far_enough(depth):
    def bell(x):
        height = depth * np.exp(-(x[0] ** 2))
        return height - depth, [-2 * x[0] * height], [[(4 * x[0] ** 2 - 2) * height]]

    expected = np.sqrt(-np.log(1 - DROP / depth)) if depth > DROP else np.inf
    close(limits(Toy([bell]), [[1], [-1]], [0]), [expected] * 2, 1e-6)


def test_a_supremum_at_infinity_bounds_one_side():
    def no_events(x):
        return -np.exp(x[0]), [-np.exp(x[0])], [[-np.exp(x[0])]]

    close(limits(Toy([no_events]), [[1], [-1]], [-3]), [np.log(DROP), np.inf], 1e-7)


@pytest.mark.parametrize("bound", [0.5, np.inf])
def test_a_limit_on_a_constraint_whether_or_not_it_is_announced(bound):
    objective = Toy([quadratic(np.zeros(2), np.eye(2))], [[1, 0]], [0.5])
    close(limits(objective, [[1, 0]], [0, 0], bound=bound), [0.5], 1e-8)


def test_a_path_that_meets_a_constraint_goes_on_along_it():
    """With y ≤ 0.3, the fall is x²/2 + (x - 0.3)²/2."""
    precision = np.array([[2, -1.0], [-1, 1]])
    objective = Toy([quadratic(np.zeros(2), precision)], [[0, 1]], [0.3])
    found = limits(objective, [[1, 0], [-1, 0]], [0, 0], concave=True)
    close(found, [0.15 + np.sqrt(DROP - 0.0225), np.sqrt(2 * DROP)], 1e-8)


class Ratio:
    def __init__(self, with_curvature):
        self.with_curvature = with_curvature

    def take(self, problems):
        return self

    def value(self, points):
        return points[:, 0] / points[:, 1]

    def gradient(self, points):
        return np.column_stack([1 / points[:, 1], -points[:, 0] / points[:, 1] ** 2])

    def curvature(self, points):
        x, y = points.T
        hessian = np.array([[0 * x, -(y**-2)], [-(y**-2), 2 * x / y**3]])
        return -hessian.transpose(2, 0, 1) if self.with_curvature else None


@pytest.mark.parametrize("with_curvature", [False, True])
def test_a_ratio_of_normal_means_has_fiellers_limit(with_curvature):
    objective = Toy([quadratic(np.array([2.0, 3.0]), np.eye(2))])
    fieller = np.roots([9 - 2 * DROP, -12, 4 - 2 * DROP]).max()
    close(limits(objective, Ratio(with_curvature), [2, 3]), [fieller], 1e-6)
