"""Data with several equal maxima: only what they agree on is reported."""

import numpy as np
import pandas as pd
import pytest
from oracles import Binomial, Z, close, design, summary

from cloglog_cli import fit
from cloglog_cli.core.threads import computing
from cloglog_cli.formula.design import Design
from cloglog_cli.frame.response import Response
from cloglog_cli.frame.spec import Spec
from cloglog_cli.inference.estimation import Problem, fit_groups

FIGURES = ["estimate", "std_error", "profile_low", "profile_high"]
NAN, INF = np.nan, np.inf


def assay(events, trials, x=None):
    return pd.DataFrame({"x": x or range(1, len(events) + 1), "y": events, "n": trials})


def test_a_rising_and_a_falling_step():
    model = fit(assay([10, 3, 2, 3, 10], 10), "y/n ~ x", link="logit", floor="estimate")
    close(model.coefficients.estimate, [NAN, NAN, 18 / 40])
    close(model.coefficients.profile_low[:2], -INF)
    close(model.coefficients.profile_high[:2], INF)
    assert summary(model).status == "separated"
    assert model.predict(pd.DataFrame({"x": [1, 5]})).probability.isna().all()


def test_two_rising_steps_agree_on_the_signs_and_on_the_ends():
    data = assay([1, 9, 1, 9], 10)
    model = fit(data, "y/n ~ x", link="logit", floor=0.4, ceiling=0.6)
    close(model.coefficients.estimate, [-INF, INF])
    close(model.predict(data).probability, [0.4, NAN, NAN, 0.6])


def test_steps_that_disagree_on_an_asymptote():
    model = fit(assay([1, 9, 1, 9], 10), "y/n ~ x", floor="estimate", ceiling="estimate")
    close(model.coefficients.estimate, [-INF, INF, NAN, NAN])


def test_finite_maxima_that_mirror_each_other():
    data = assay([20, 1, 0, 0, 0, 1, 20], [21, 20, 90, 90, 90, 20, 21], [-3, -2, -1, 0, 1, 2, 3])
    data.loc[[0, 6], ["y", "n"]] = [[15, 20], [15, 20]]
    model = fit(data, "y/n ~ x", link="logit", floor="estimate")
    reference = Binomial(design(data.x), data.y, data.n, "logit", {"floor": "estimate"})
    top, best = reference.highest([[-8, 3, 0.05]])
    close(summary(model).log_likelihood, top, 0, 1e-6)
    table = model.coefficients
    assert np.isnan(table.estimate[1]) and table.std_error.isna().all()
    close(table.estimate[2], best[2], 1e-4)
    close(table.profile_low[1], -table.profile_high[1])


def test_a_flat_stretch_under_the_log_link():
    """The outer rows add 4(a - b) + 4(a + b), so the slope matters only through the edge."""
    data = assay([4, 2, 4], [4, 10, 4], [-1, 0, 1])
    model = fit(data, "y/n ~ x", link="log")
    close(model.coefficients.estimate, [np.log(10 / 18), NAN])
    close(model.predict(data).probability, [NAN, 10 / 18, NAN])
    assert summary(model).status == "boundary"
    assert np.isnan(summary(model).pearson)
    slope = model.coefficients.profile_high[1]
    fall = 10 * np.log(10 / 18) + 8 * np.log(8 / 18) + 10 * slope - 8 * np.log1p(-np.exp(-slope))
    close([2 * fall, model.coefficients.profile_low[1]], [Z**2, -slope])


def test_an_unbalanced_design_has_one_maximum_on_the_edge():
    model = fit(assay([4, 2, 5], [4, 10, 5], [-1, 0, 1]), "y/n ~ x", link="log")
    close(model.coefficients.estimate, [np.log(10 / 18), -np.log(10 / 18)])


def test_a_flat_stretch_of_counts_under_the_identity_link():
    model = fit(assay([0, 6, 0], 1, [1, 2, 3]), "y ~ x", family="poisson", link="identity")
    close(model.coefficients.estimate, [NAN, NAN])
    close(model.predict(pd.DataFrame({"x": [1, 2]}))["mean"], [NAN, 2])


def test_a_flat_stretch_beside_a_separated_level():
    data = assay([4, 2, 4, 0], [4, 10, 4, 9], [-1, 0, 1, 0]).assign(f=list("aaab"))
    model = fit(data, "y/n ~ x + f", link="log")
    close(model.coefficients.estimate, [np.log(10 / 18), NAN, -INF])
    close(model.predict(data).probability, [NAN, 10 / 18, NAN, 0])


def test_only_the_tied_group_is_marked():
    x, events = np.tile([-1.0, 0, 1], 2), np.array([4.0, 2, 4, 1, 2, 3])
    response = Response(events, np.tile([4.0, 10, 4], 2), np.zeros(6))
    rows = Design.of_rows(design(x)), response, {}, np.repeat([0, 1], 3)
    with computing():
        found = fit_groups(Problem(*rows, np.zeros((2, 2), bool), True, None), Spec(link="log"))
    assert found.estimates.tied.tolist() == [True, False]


MODELS = [
    {"link": "log"},
    {"link": "cauchit"},
    {"floor": "estimate"},
    {"link": "logit", "floor": "estimate", "ceiling": "estimate"},
    {"sensitivity": 0.8, "specificity": 0.7},
]


def mirrored_assays(count, seed):
    rng = np.random.default_rng(seed)
    parts = []
    for group in range(count):
        half = rng.choice([0, 1, 2, 3, 4, 4], rng.integers(2, 5)).tolist()
        events = half + half[-2::-1]
        parts.append(assay(events, 4, list(range(1 - len(half), len(half)))).assign(g=group))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_mirrored_data_have_no_slope_whether_fitted_together_or_alone(options):
    data = mirrored_assays(12, seed=1)
    together = fit(data, "y/n ~ x", by="g", **options)
    slopes = together.coefficients.query("term == 'x'")
    close(slopes.estimate.fillna(0), 0, 0, 1e-6)
    close(slopes.profile_low, -slopes.profile_high, 1e-5)
    for group, rows in data.groupby("g"):
        alone = fit(rows[::-1], "y/n ~ x", **options)
        own = together.coefficients[together.coefficients.g.astype(int) == group]
        close(own[FIGURES], alone.coefficients[FIGURES], 1e-5, 1e-6)
        assert together.summary.status[group] == summary(alone).status
