"""Profiling any linear function from a kept fit, and the test of collinearity."""

import numpy as np
import pytest
from oracles import Z, close
from scipy.optimize import brentq

from cloglog_cli.core.threads import computing
from cloglog_cli.fitting.rows.collinearity import collinearity
from cloglog_cli.formula.design import Design, Slot
from cloglog_cli.frame.response import Response
from cloglog_cli.frame.spec import Spec
from cloglog_cli.inference.estimation import Problem, fit_groups

DROP = Z**2 / 2
# Events in 10 trials for each row of two arms. The lengths put the groups in different stacks.
ARMS = [([3], [6]), ([2] * 9, [5] * 9), ([4], [0]), ([], []), ([0], [0])]


def two_arms(keep_maxima=True):
    rows = [(g, x, y) for g, arms in enumerate(ARMS) for x in (0, 1) for y in arms[x]]
    group, x, events = np.array(rows).T
    design = Design.of_rows(np.column_stack([np.ones(len(x)), x]))
    response = Response(events * 1.0, np.full(len(x), 10.0), np.zeros(len(x)))
    problem = Problem(design, response, {}, group, np.zeros((len(ARMS), 2), bool), True)
    return fit_groups(problem, Spec(link="logit"), keep_maxima=keep_maxima)


def upper_logit(events, trials):
    """The profile limit for one proportion."""

    def value(eta):
        return events * eta - trials * np.logaddexp(0, eta)

    if events == trials:
        return np.inf
    best = np.log(events / (trials - events)) if events else -50
    return brentq(lambda eta: value(eta) - value(best) + DROP, best, 50, xtol=1e-13)


def test_limits_for_an_arm_of_any_group_in_any_order():
    owners = np.array([4, 1, 0, 3, 2, 1, 2, 4])
    signs = np.array([1, 1, 1, 1, 1, -1, -1, -1])
    with computing():
        found = two_arms().maxima.upper_limits(owners, np.outer(signs, [1.0, 1]), np.full(8, DROP))
    expected = []
    for owner, sign in zip(owners, signs, strict=True):
        events, trials = sum(ARMS[owner][1]), 10 * len(ARMS[owner][1])
        own = events if sign > 0 else trials - events
        expected.append(upper_logit(own, trials) if trials else np.nan)
    close(found, expected, 1e-6)


def test_what_separation_leaves_finite_is_worked_out():
    functions = np.array([[3.0, 0], [0, 1], [0, 0], [1, 0]])
    with computing():
        drop = np.array([DROP, DROP, DROP, np.nan])
        found = two_arms().maxima.upper_limits(np.array([2, 4, 0, 0]), functions, drop)
    close(found, [3 * upper_logit(4, 10), np.inf, 0, np.nan], 1e-6)


def test_maxima_are_kept_only_on_request():
    with computing():
        assert two_arms(keep_maxima=False).maxima is None


def test_collinear_columns_and_their_combinations_in_each_group():
    rng = np.random.default_rng(0)
    group, (a, b, c) = np.repeat([0, 2], 20), rng.normal(size=(3, 40))
    columns = [np.ones(40), 1e6 * a, np.where(group == 0, 5 - 2 * a, b), c, 3 * c + a]
    with computing():
        found = collinearity(Design.of_rows(np.column_stack(columns)), group, 3)
    assert found.aliased.astype(int).tolist() == [[0, 0, 1, 0, 1], [1] * 5, [0, 0, 0, 0, 1]]
    expected = np.zeros((3, 5, 5))
    expected[0, :2, 2] = 5, -2e-6
    expected[[0, 2], :, 4] = 0, 1e-6, 0, 3, 0
    close(found.combinations, expected, 1e-9, 1e-12)


@pytest.mark.parametrize("rows", [60, 60_000])
def test_a_column_that_a_factor_spans(rows):
    codes = np.arange(rows) % 6
    slots = [Slot(np.arange(6), codes, None), Slot(np.array([6]), None, codes**2 + 0.5)]
    with computing():
        found = collinearity(Design(slots, rows, 7, None), np.zeros(rows, int), 1)
    assert np.flatnonzero(found.aliased).tolist() == [6]
    close(found.combinations[0, :6, 6], np.arange(6) ** 2 + 0.5, 1e-9)
