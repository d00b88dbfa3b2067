"""Newton's method on objectives that are no model's."""

from itertools import combinations

import numpy as np
import pytest
from oracles import close
from toy_objectives import Toy, quadratic, random_quadratic

from cloglog_cli.fitting.solver.newton import maximise


def solved(objective, starts, owners=None, **options):
    starts = np.array(starts, float)
    owners = np.zeros(len(starts), int) if owners is None else np.array(owners)
    with np.errstate(all="ignore"):
        return maximise(objective, starts, owners, 1e-14, **options)


def rosenbrock(point):
    x, y = point
    gradient = [400 * x * (y - x**2) + 2 * (1 - x), -200 * (y - x**2)]
    hessian = [[400 * y - 1200 * x**2 - 2, 400 * x], [400 * x, -200]]
    return -100 * (y - x**2) ** 2 - (1 - x) ** 2, gradient, hessian


def two_hills(point):
    """Maxima at (±1, 0), and a saddle between them."""
    x, y = point
    return -((x**2 - 1) ** 2) - y**2, [4 * x * (1 - x**2), -2 * y], [[4 - 12 * x**2, 0], [0, -2]]


def test_a_quadratic_takes_one_step():
    precision = np.array([[2, 1.0], [1, 3]])
    solution = solved(Toy([quadratic(np.array([1, -2.0]), precision)]), [[0, 0]])
    close(solution.points, [[1, -2]], 1e-12)
    assert solution.iterations[0] == 1


def test_a_curved_valley():
    solution = solved(Toy([rosenbrock]), [[-1.2, 1], [0, 3], [40, -40]])
    close(solution.points, np.ones((3, 2)), 1e-9)


def test_indefinite_curvature_leads_away_from_a_saddle():
    solution = solved(Toy([two_hills]), [[0.01, 1], [-0.3, -2], [3**-0.5, 0]])
    close(solution.points, [[1, 0], [-1, 0], [1, 0]], 0, 1e-9)
    assert (solution.iterations < 20).all()


def test_the_line_search_tames_steps_that_would_diverge():
    def hyperbola(x):
        root = np.sqrt(1 + x[0] ** 2)
        return -root, [-x[0] / root], [[-(root**-3)]]

    close(solved(Toy([hyperbola]), [[1.0], [1.5], [-300]]).points, 0, 0, 1e-9)


def test_a_step_out_of_the_domain_is_shortened():
    def gamma(x):
        return np.log(x[0]) - x[0], [1 / x[0] - 1], [[-(x[0] ** -2)]]

    close(solved(Toy([gamma]), [[2.5], [50], [1e-6]]).points, 1, 1e-9)


def best_of_all_active_sets(centre, precision, normals, limits):
    size, feasible = len(centre), []
    for count in range(size + 1):
        for chosen in map(list, combinations(range(len(limits)), count)):
            own = normals[chosen]
            system = np.block([[precision, own.T], [own, np.zeros((count, count))]])
            point = np.linalg.solve(system, np.append(precision @ centre, limits[chosen]))[:size]
            if (normals @ point <= limits + 1e-9).all():
                feasible.append(point)
    return max(feasible, key=lambda point: quadratic(centre, precision)(point)[0])


@pytest.mark.parametrize("seed", range(8))
def test_constrained_maxima_agree_with_trying_every_active_set(seed):
    rng = np.random.default_rng(seed)
    normals, limits = rng.normal(size=(8, 3)), rng.uniform(0.1, 1, 8)
    problems = [random_quadratic(rng, 3) for _ in range(6)]
    objective = Toy([quadratic(*each) for each in problems], normals, limits)
    solution = solved(objective, np.zeros((6, 3)), range(6))
    expected = [best_of_all_active_sets(*each, normals, limits) for each in problems]
    close(solution.points, expected, 0, 1e-8)
    active = (np.abs(solution.points @ normals.T - limits) < 1e-8).sum(axis=1)
    assert active.any()
    assert list(solution.normals.any(axis=2).sum(axis=1)) == list(active)


def test_a_constraint_that_no_longer_binds_is_released():
    objective = Toy([quadratic(np.array([-1, 2.0]), np.eye(2))], [[1, 0]], [0])
    solution = solved(objective, [[0, 0]], normals=np.array([[[1.0, 0], [0, 0]]]))
    close(solution.points, [[-1, 2]])
    assert not solution.normals.any()


@pytest.mark.parametrize(
    "bad",
    [
        lambda x: (np.nan, [np.nan, 0], np.full((2, 2), np.nan)),
        lambda x: (-np.inf, [0, 0], np.zeros((2, 2))),
        lambda x: (x[0], [1, 0], np.zeros((2, 2))),
        lambda x: (x @ x, 2 * x, 2 * np.eye(2)),
        lambda x: (-(x @ x), 2 * x, -2 * np.eye(2)),
    ],
    ids=["undefined", "infeasible", "linear", "convex", "wrong gradient"],
)
def test_one_bad_member_does_not_disturb_its_stack(bad):
    objective, starts = Toy([rosenbrock, bad, two_hills]), [[-1.2, 1], [1, 1], [0.1, 1]]
    together = solved(objective, starts, [0, 1, 2], most_evaluations=60)
    assert together.decrement[1] > 0.1
    for member in (0, 2):
        alone = solved(objective, [starts[member]], [member])
        close(together.points[member], alone.points[0], 0, 1e-12)
        assert together.iterations[member] == alone.iterations[0]
