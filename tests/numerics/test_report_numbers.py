"""The figures of `report`: against R, against brute force, and against the other commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from cloglog_cli import compare, fit, interpret, report
from cloglog_cli.frame import periods
from cloglog_cli.links.registry import LINKS

SAMPLES = Path(__file__).parents[2] / "sample_data"
FROM_R = json.loads((Path(__file__).with_name("reference") / "report.json").read_text())
THREE = ["estimate", "low", "high"]
ASSAY = "dead/n ~ log10(dose)"


def sample(name):
    return pd.read_csv(SAMPLES / f"{name}.csv")


def named(name):
    return [name, f"{name}_low", f"{name}_high"]


def test_a_regression_table_is_that_of_r():
    formula = "low ~ factor(race) + smoke + ns(age, 3)"
    table, wanted = (
        report(sample("birthwt"), formula, link="logit", crude=True),
        FROM_R["regression"],
    )
    assert list(table.variable) == ["race", "race", "race", "smoke", "ns(age, 3)"]
    assert (list(table.events[:3]), list(table.total[:3])) == (wanted["events"], wanted["total"])
    assert (table.estimate[0], table.crude[0]) == (1, 1)
    assert_allclose(table[[*THREE, "p_value"]][1:4], wanted["adjusted"], rtol=1e-5)
    assert_allclose(table[named("crude")][1:4], np.array(wanted["crude"])[:, :3], rtol=1e-5)
    assert list(table.tests.test) == ["race", "ns(age, 3)"]
    assert_allclose(table.tests.statistic, wanted["tests"], rtol=1e-6)


def test_crude_effects_use_the_same_rows_offsets_and_steps():
    data = sample("birthwt").assign(time=lambda rows: 1 + rows.age % 3)
    data.loc[:20, "lwt"] = np.nan
    table = report(data, "low ~ age + lwt + offset(log(time))", crude=True, per={"age": 10})
    alone = interpret(data.dropna(), "low ~ age + offset(log(time))", per={"age": 10})
    assert_allclose(table[named("crude")][:1], alone[THREE], rtol=1e-7)
    assert table.total[0] == 168


def test_a_survival_table_counts_subjects_and_keeps_the_baseline_in_crude_fits():
    data = sample("rossi")
    table = report(data, "arrest ~ log(period) + fin + age", duration="week", crude=True)
    counts = data.groupby("fin").arrest.agg(["sum", "size"])
    assert table[["events", "total"]][:2].to_numpy().tolist() == counts.to_numpy().tolist()
    alone = interpret(data, "arrest ~ log(period) + fin", duration="week")
    assert_allclose(table[named("crude")][1:2], alone[THREE][1:], rtol=1e-7)


def test_levels_are_counted_within_each_group_that_has_them():
    data = sample("birthwt").query("not (smoke == 1 and race == 1)")
    table = report(data, "low ~ factor(race)", by="smoke")
    counts = data.groupby(["smoke", "race"]).low.agg(["sum", "size"]).reset_index()
    shown = table[["smoke", "level", "events", "total"]].astype(int)
    assert shown.to_numpy().tolist() == counts.to_numpy().tolist()


@pytest.mark.parametrize("intervals", ["profile", "wald"])
def test_doses_and_ratios_are_those_of_interpret(intervals):
    options = {"link": "probit", "floor": "estimate", "by": "strain", "dose": "dose"}
    options |= {"probability": [0.5, 0.9], "intervals": intervals}
    data, versus = sample("strains"), {"strain": "lab"}
    table = report(data, ASSAY, versus=versus, **options)
    doses, ratios = (interpret(data, ASSAY, versus=each, **options) for each in (None, versus))
    assert_allclose(
        table[named("dose_50") + named("dose_90")].to_numpy().reshape(4, 3), doses[THREE]
    )
    assert_allclose(
        table[named("ratio_50") + named("ratio_90")][1:].to_numpy().reshape(2, 3), ratios[THREE]
    )
    assert (list(table.tested), list(table.controls)) == ([500, 500], [100, 100])
    assert table.ratio_50[0] == 1


def test_a_factor_of_the_formula_gives_the_same_lines_as_groups():
    data = sample("budworm")
    apart = report(data, ASSAY, by="sex", dose="dose", versus={"sex": "M"}).set_index("sex")
    joint = report(data, "dead/n ~ sex * log10(dose)", dose="dose", versus={"sex": "M"})
    columns = ["tested", "slope", "slope_se", *named("dose_50"), *named("ratio_50")]
    assert_allclose(joint[columns], apart.loc[joint.sex, columns], rtol=1e-4)


def test_each_assay_keeps_its_own_floor_in_the_tests():
    table = report(
        sample("strains"), ASSAY, link="probit", floor="estimate", by="strain", dose="dose"
    )
    assert_allclose(table.tests.statistic, FROM_R["floors"], rtol=1e-6)


def test_overdispersed_assays_get_f_tests():
    options = {"link": "logit", "family": "quasibinomial", "by": "sex", "dose": "dose"}
    tests = report(sample("budworm"), ASSAY, **options).tests
    assert_allclose(tests[["statistic", "p_value"]].T, FROM_R["quasi"], rtol=1e-6)


def assays(seed, groups=3, floor=0.0):
    random = np.random.default_rng(seed)
    group, dose = (each.ravel() for each in np.meshgrid(range(groups), [0, 1, 2, 4, 8, 16]))
    middle, slope = random.uniform(0.3, 0.9, groups), random.uniform(0.8, 3, groups)
    curve = stats.norm.cdf(slope[group] * (np.log10(np.maximum(dose, 1e-99)) - middle[group]))
    natural = floor * random.uniform(0, 1, groups)[group]
    dead = random.binomial(30, natural + (1 - natural) * curve)
    return pd.DataFrame({"g": [f"g{at}" for at in group], "dose": dose, "dead": dead, "n": 30})


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize("link", [name for name, link in LINKS.items() if not link.bounded])
def test_tests_across_groups_are_those_of_one_model_of_them_all(link, firth):
    data = assays(1).query("dose > 0")
    tests = report(data, ASSAY, link=link, by="g", dose="dose", firth=firth, heterogeneity=0).tests
    sides = ["log10(dose)", "g + log10(dose)", "g * log10(dose)"]
    joint = compare(
        data, [f"dead/n ~ {side}" for side in sides], link=link, firth=firth, table="tests"
    )
    joint = joint[joint.larger.str.contains("*", regex=False)].sort_values("df", ascending=False)
    assert list(tests.df) == list(joint.df) == [4, 2]
    assert_allclose(tests.p_value, joint.p_value, rtol=1e-5)


def least_deviance(data, shares_intercept):
    group, groups = pd.factorize(data.g)[0], data.g.nunique()
    term = np.log10(np.maximum(data.dose.to_numpy(), 1e-99))
    dead, n = data.dead.to_numpy(), data.n.to_numpy()

    def deviance(theta):
        eta = theta[1 + group * (not shares_intercept)] + theta[0] * term
        floor = theta[1 + groups + group]
        alive = np.log1p(-floor) + stats.norm.logcdf(-eta)
        return -2 * (dead * np.log(-np.expm1(alive)) + (n - dead) * alive).sum()

    bounds = [(0.1, 10), *[(-9, 9)] * groups, *[(1e-12, 0.9)] * groups]
    start = [2.0, *[-1.0] * groups, *[0.1] * groups]
    best = optimize.minimize(deviance, start, bounds=bounds, method="SLSQP", tol=1e-12)
    return best.fun - 2 * stats.binom.logpmf(dead, n, 0.5).sum() + 2 * n.sum() * np.log(0.5)


@pytest.mark.parametrize("seed", range(6))
def test_floors_on_and_off_their_bound_agree_with_direct_maximisation(seed):
    data, options = assays(seed, floor=0.15), {"link": "probit", "floor": "estimate", "by": "g"}
    apart = -2 * fit(data, ASSAY, **options).summary.log_likelihood.sum()
    tests = report(data, ASSAY, dose="dose", heterogeneity=0, **options).tests
    wanted = [least_deviance(data, shares) - apart for shares in (True, False)]
    assert_allclose(tests.statistic, wanted, atol=2e-4)


def test_a_step_and_a_curve_that_falls_still_enter_the_tests():
    data = assays(2, floor=0.1)
    data.loc[data.g == "g0", "dead"] = [0, 0, 0, 30, 30, 30]
    data.loc[data.g == "g1", "dead"] = [6, 6, 5, 4, 3, 3]
    options = {"link": "probit", "floor": "estimate", "by": "g"}
    apart = -2 * fit(data, ASSAY, **options).summary.log_likelihood.sum()
    tests = report(data, ASSAY, dose="dose", heterogeneity=0, **options).tests
    assert_allclose(tests.statistic[0], least_deviance(data, True) - apart, atol=2e-4)
    assert list(tests.df) == [4, 2]


def test_ratios_and_tests_stay_within_the_other_columns():
    parts = {name: assays(seed) for seed, name in enumerate("xy")}
    data = pd.concat(parts, names=["poison", None]).reset_index("poison")
    options = {"dose": "dose", "versus": {"g": "g1"}}
    table = report(data, ASSAY, by=["poison", "g"], **options)
    alone = report(parts["y"], ASSAY, by="g", **options)
    assert_allclose(table[named("ratio_50")][3:], alone[named("ratio_50")], rtol=1e-6)
    assert_allclose(table.tests.query("poison == 'y'").p_value, alone.tests.p_value, rtol=1e-6)


def test_robust_tests_across_groups_are_wald_tests():
    options = {"by": "sex", "covariance": "robust", "sandwich": "plain"}
    model = fit(sample("budworm"), ASSAY, **options)
    gap = np.diff(model.coefficients.estimate.to_numpy().reshape(2, 2), axis=0)[0]
    variance = model.covariance.to_numpy().reshape(2, 2, 2).sum(axis=0)
    tests = report(sample("budworm"), ASSAY, dose="dose", **options).tests
    assert_allclose(
        tests.statistic, [gap @ np.linalg.solve(variance, gap) / 2, gap[1] ** 2 / variance[1, 1]]
    )


def test_dilutions_are_those_of_elda():
    wanted = FROM_R["dilution"]
    data, formula = pd.DataFrame(wanted["data"]), "positive/n ~ offset(log(cells))"
    table = report(data, formula, by="group", intervals="wald", versus={"group": "a"})
    assert_allclose(table[named("one_in")], wanted["one_in"], rtol=1e-6)
    assert_allclose(table.ratio, table.rate / table.rate[0])
    assert list(table.tests.test) == ["equality", "single_hit"]
    assert_allclose(table.tests.statistic, [wanted["equality"], wanted["single_hit"]], rtol=1e-5)


def test_no_positive_well_has_the_exact_bound():
    data = pd.DataFrame({"cells": [10, 100], "positive": 0, "n": 6})
    (row,) = report(data, "positive/n ~ offset(log(cells))").itertuples()
    assert (row.rate, row.low, row.one_in) == (0, 0, np.inf)
    assert row.high == pytest.approx(-np.log(0.05) / 660)
    assert "one-sided" in row.note


def test_a_poisson_rate_is_events_over_exposure():
    data = pd.DataFrame({"cases": [3, 9], "years": [120.5, 300]})
    for formula in ("cases ~ offset(log(years))", "cases/years ~ 1"):
        (row,) = report(data, formula, family="poisson", out_of=1000).itertuples()
        assert_allclose([row.total, row.rate], [420.5, 12000 / 420.5])


def test_pooled_rates_are_those_of_the_definition():
    table = report(
        sample("mosquitoes"), "positive ~ 1", pool_size="pool_size", by="week", out_of=1000
    )
    assert_allclose(table[[*THREE, "mle"]][1:], 1000 * np.array(FROM_R["pooled"]), rtol=1e-7)
    assert_allclose(table.mir, 1000 * table.positive / table.individuals)
    square = stats.norm.ppf(0.975) ** 2
    assert_allclose(table[THREE][:1], [[0, 0, 1000 * square / (table.individuals[0] + square)]])


@pytest.mark.parametrize("pools", [1, 10, 1000, 10**6])
def test_with_every_pool_positive_there_is_only_a_lower_limit(pools):
    (row,) = report(pd.DataFrame({"y": [pools], "n": pools}), "y/n ~ 1", pool_size=20).itertuples()
    chance, z = 1 - (1 - row.low) ** 20, stats.norm.ppf(0.975)
    spread = np.sqrt(pools * chance * (1 - chance))
    assert (pools * (1 - chance) - (1 - 2 * chance) * (z * z - 1) / 6) / spread == pytest.approx(z)
    assert pools * (1 - chance) > 0.7  # the first root, and not the one near a prevalence of 1
    assert np.isnan([row.estimate, row.high]).all()


def test_pools_of_one_give_the_plain_proportion():
    table = report(pd.DataFrame({"y": [7], "n": 20}), "y/n ~ 1", pool_size=1)
    assert_allclose(table[["estimate", "mle", "mir"]], 0.35)


def test_an_imperfect_test_of_pools_gives_the_likelihood_estimate():
    options = {"pool_size": "pool_size", "by": "week", "sensitivity": 0.9, "specificity": 0.99}
    table = report(sample("mosquitoes"), "positive ~ 1", **options)
    assert_allclose(table[THREE], interpret(sample("mosquitoes"), "positive ~ 1", **options)[THREE])


def test_frequencies_give_the_table_of_the_expanded_rows():
    data = sample("mosquitoes")
    counted = data.value_counts(sort=False).reset_index()
    options = {"pool_size": "pool_size", "by": "week"}
    short = report(counted.iloc[::-1], "positive ~ 1", frequency="count", **options)
    pd.testing.assert_frame_equal(
        pd.DataFrame(short), pd.DataFrame(report(data, "positive ~ 1", **options))
    )


@pytest.mark.parametrize(
    "side", ["log(period) + fin + age", "fin * I(period > 26)", "I(period > 26)"]
)
def test_rows_that_span_periods_give_the_same_table(side, monkeypatch):
    def table():
        found = report(rossi, f"arrest ~ {side}", duration="week", crude=True, by="g")
        return pd.DataFrame(found)

    rossi = sample("rossi").assign(g=lambda rows: 1 - rows.index % 2)
    each_period = table()
    monkeypatch.setattr(periods, "FEW_PERIODS", 0)
    pd.testing.assert_frame_equal(table(), each_period, rtol=1e-5)


def test_running_totals_count_each_subject_once_and_are_tested_across_groups():
    data = pd.DataFrame({"hours": [1, 2, 4, 8] * 2, "dead": [3, 11, 30, 44, 1, 4, 15, 33]})
    data = data.assign(n=50, g=np.repeat(["a", "b"], 4))
    table = report(
        data, "dead/n ~ log(hours)", cumulative="hours", by="g", dose="hours", heterogeneity=0
    )
    sides = ["dead/n ~ g + log(hours)", "dead/n ~ g * log(hours)"]
    joint = compare(data, sides, cumulative="hours", table="tests")
    assert list(table.tested) == [50, 50]
    assert_allclose(table.tests.p_value[1], joint.p_value[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("dead", "statistics"),
    [
        ([[0, 0, 0, 0, 0, 4], [0, 14, 15, 17, 18, 22], [5, 9, 4, 12, 25, 30]], [116.168, 38.026]),
        ([[2, 6, 6, 8, 2, 12], [4, 15, 19, 27, 25, 28], [0, 0, 1, 1, 0, 6]], [57.015, 5.655]),
        ([[2, 5, 2, 28, 30, 30], [2, 3, 3, 8, 15, 20]], [82.753, 22.062]),
        ([[7, 10, 8, 11, 8, 8], [10, 28, 30, 30, 30, 30]], [74.003, 0.560]),
    ],
)
def test_a_shared_curve_may_be_a_step_above_high_floors(dead, statistics):
    """Each has a lesser maximum too, or its best at a slope of zero.

    The figures are from SLSQP, with many random starts.
    """
    data = pd.DataFrame({"dose": [0, 1, 2, 4, 8, 16] * len(dead), "dead": np.ravel(dead), "n": 30})
    options = {"link": "probit", "floor": "estimate", "heterogeneity": 0, "intervals": "wald"}
    tests = report(data.assign(g=data.index // 6), ASSAY, by="g", dose="dose", **options).tests
    assert_allclose(tests.statistic, statistics, atol=1e-3)
