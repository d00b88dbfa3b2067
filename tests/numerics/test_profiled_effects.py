"""Profile limits and likelihood-ratio p-values of derived quantities, against brute force."""

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, SMOOTH, Binomial, close, delta_limits, design, sample
from profile_oracles import ARM_SCALES, DROP, least_fall, two_arm_limits, two_arm_p
from scipy import stats

from cloglog_cli import InputError, compare, fit, interpret, load

TABLES = [
    ((first, n), (second, m))
    for n, m in [(5, 8), (200, 12)]
    for first in (0, 1, n // 2, n)
    for second in (0, m // 3, m - 1, m)
]
ARMS = pd.DataFrame(
    [
        (number, arm, *cell)
        for number, table in enumerate(TABLES)
        for arm, cell in zip("ab", table, strict=True)
    ],
    columns=["table", "arm", "y", "n"],
)
BUDWORM = sample("budworm")
FORMULA = "dead/n ~ sex + log(dose)"


def check_arms(effects):
    checked = 0
    for row in effects[effects.measure.isin(ARM_SCALES) & effects.estimate.notna()].itertuples():
        table = TABLES[int(row.table)]
        limits = two_arm_limits(*table, ARM_SCALES[row.measure])
        limits = limits if row.measure == "risk_difference" else np.exp(limits)
        close([row.low, row.high], limits, 2e-5, 1e-7, f"{row.measure} of {table}")
        close(row.p_value, two_arm_p(*table), 1e-3, 1e-15, f"{row.measure} of {table}")
        checked += 1
    assert checked > 3 * len(TABLES)


@pytest.mark.parametrize("link", [name for name in INVERSE if name != "cauchit"])
def test_two_arms_have_the_same_limits_under_any_link(link):
    check_arms(interpret(ARMS, "y/n ~ arm", by="table", link=link, at="arm=a", versus="arm=b"))


def test_where_a_path_is_lost_in_cauchits_tails_the_limits_enclose_the_true_ones():
    data = pd.DataFrame({"arm": ["a", "b"], "y": [0, 30], "n": 30})
    row = only(
        interpret(data, "y/n ~ arm", link="cauchit", at="arm=a", versus="arm=b"), "risk_ratio"
    )
    high = np.exp(two_arm_limits((0, 30), (30, 30), np.log)[1])
    assert row.low == 0 and high * (1 - 1e-6) <= row.high < 1.1 * high


def test_two_arms_that_were_fitted_apart():
    check_arms(interpret(ARMS, "y/n ~ 1", by="table,arm", at="arm=a", versus="arm=b"))


def budworm(link="cloglog", **options):
    x = design(BUDWORM.sex == "M", np.log(BUDWORM.dose))
    return Binomial(x, BUDWORM.dead, BUDWORM.n, link, **options)


def check(row, reference, peak, function, drop=DROP, null=None):
    """The row's limits are where the likelihood has fallen by `drop`, and its p-value agrees."""
    peak = np.asarray(peak, float)
    assert row.interval == "profile"
    close(row.estimate, function(peak))
    assert row.low < row.estimate < row.high
    falls = [least_fall(reference, peak, function, limit) for limit in (row.low, row.high)]
    close(falls, drop, 2e-5)
    if null is not None:
        close(row.p_value, stats.chi2.sf(2 * least_fall(reference, peak, function, null), 1), 1e-3)


def only(effects, measure):
    (row,) = effects[effects.measure == measure].itertuples()
    return row


def risk(link, theta, male, dose):
    return INVERSE[link](theta[0] + theta[1] * male + theta[2] * np.log(dose))


@pytest.mark.parametrize("link", SMOOTH)
def test_scenarios_under_every_smooth_link(link):
    model = fit(BUDWORM, FORMULA, link=link, intervals="none")
    given = budworm(link).log_likelihood, model.coefficients.estimate
    one = model.interpret(at={"sex": "M", "dose": 3})
    check(only(one, "probability"), *given, lambda theta: risk(link, theta, 1, 3))
    two = model.interpret(at={"sex": "M", "dose": 3}, versus={"sex": "F"})
    check(
        only(two, "risk_difference"),
        *given,
        lambda theta: risk(link, theta, 1, 3) - risk(link, theta, 0, 3),
        null=0,
    )
    check(
        only(two, "risk_ratio"),
        *given,
        lambda theta: risk(link, theta, 1, 3) / risk(link, theta, 0, 3),
        null=1,
    )


def test_a_slope_a_standardised_difference_and_a_combination():
    model = fit(BUDWORM, FORMULA, link="logit", intervals="none")
    given = budworm("logit").log_likelihood, model.coefficients.estimate

    def slope(theta):
        p = risk("logit", theta, 0, 6)
        return p * (1 - p) * theta[2] / 6

    def standardised(theta):
        return np.mean(
            risk("logit", theta, 1, BUDWORM.dose) - risk("logit", theta, 0, BUDWORM.dose)
        )

    check(only(model.interpret(at={"sex": "F", "dose": 6}, slope="dose"), "slope"), *given, slope)
    averaged = model.interpret(over=BUDWORM, at={"sex": "M"}, versus={"sex": "F"})
    check(only(averaged, "risk_difference"), *given, standardised, null=0)
    combined = only(model.interpret(contrast="sexM - 0.5*log(dose)"), "combination")
    check(combined, *given, lambda theta: theta[1] - theta[2] / 2, null=0)


def median_dose(theta):
    return np.exp(-(theta[0] + theta[1]) / theta[2])


def test_under_firths_penalty():
    model = fit(BUDWORM, FORMULA, link="logit", firth=True, intervals="none")
    given = budworm("logit", firth=True).log_likelihood, model.coefficients.estimate
    check(only(model.interpret(dose="dose", at="sex=M"), "effective_dose"), *given, median_dose)
    ratio = only(model.interpret().query("term == 'sexM'"), "odds_ratio")
    check(ratio, *given, lambda theta: np.exp(theta[1]), null=1)


def test_a_quasi_fit_scales_the_drop():
    model = fit(BUDWORM, FORMULA, link="logit", family="quasibinomial", intervals="none")
    drop = model.summary.dispersion[0] * stats.f.ppf(0.9, 1, 9) / 2
    row = only(model.interpret(dose="dose", at="sex=M", level=0.9), "effective_dose")
    check(row, budworm("logit").log_likelihood, model.coefficients.estimate, median_dose, drop)


def test_a_ratio_of_doses_whose_curves_share_a_floor():
    data = BUDWORM.assign(dead=[4, 6, 10, 14, 18, 20, 3, 4, 7, 11, 13, 17])
    model = fit(data, "dead/n ~ sex * log(dose)", link="logit", floor="estimate", intervals="none")
    male, x = data.sex == "M", np.log(data.dose)
    reference = Binomial(design(male, x, male * x), data.dead, 20, "logit", {"floor": "estimate"})

    def ratio(theta):
        return np.exp(theta[0] / theta[2] - (theta[0] + theta[1]) / (theta[2] + theta[3]))

    row = only(model.interpret(dose="dose", at="sex=M", versus="sex=F"), "dose_ratio")
    check(row, reference.log_likelihood, model.coefficients.estimate, ratio, null=1)


def test_doses_and_their_ratio_on_a_curve_that_bends():
    model = fit(BUDWORM, "dead/n ~ sex + log(dose) + I(log(dose)^2)", link="logit")
    x = np.log(BUDWORM.dose)
    reference = Binomial(design(BUDWORM.sex == "M", x, x**2), BUDWORM.dead, 20, "logit")
    given = reference.log_likelihood, model.coefficients.estimate

    def dose(theta, male):
        root = np.emath.sqrt(theta[2] ** 2 - 4 * theta[3] * (theta[0] + male * theta[1]))
        return np.exp(-2 * (theta[0] + male * theta[1]) / (theta[2] + root))

    row = only(model.interpret(dose="dose", at="sex=M"), "effective_dose")
    check(row, *given, lambda theta: dose(theta, 1).real)
    row = only(model.interpret(dose="dose", at="sex=M", versus="sex=F"), "dose_ratio")
    theta = model.coefficients.estimate.to_numpy()
    delta = delta_limits(
        lambda theta: dose(theta, 1) / dose(theta, 0), theta, reference.covariance(theta), log=True
    )
    close([row.estimate, row.low, row.high], delta)
    wald = model.interpret(dose="dose", at="sex=M", intervals="wald").iloc[0]
    band = model.predict(pd.DataFrame({"sex": "M", "dose": [wald.low, wald.high]}))
    close([band.probability_high[0], band.probability_low[1]], 0.5)
    beyond = model.interpret(dose="dose", at="sex=F", probability=0.999).iloc[0]
    assert np.isnan(beyond.estimate)


def test_a_curve_that_turns_has_no_effective_dose():
    data = pd.DataFrame({"x": range(5), "y": [1, 6, 9, 5, 2], "n": 10})
    with pytest.raises(InputError, match="not monotone"):
        interpret(data, "y/n ~ ns(x, 2)", dose="x")


def test_pairs_are_adjusted_by_holm():
    data = sample("birthwt")
    pairs = interpret(data, "low ~ factor(race) + smoke", link="logit", pairs="race")
    assert list(zip(pairs.race, pairs.versus, strict=True)) == [("2", "1"), ("3", "1"), ("3", "2")]
    model = fit(data, "low ~ factor(race) + smoke", link="logit", intervals="none")
    reference = Binomial(design(data.race == 2, data.race == 3, data.smoke), data.low, 1, "logit")
    given = reference.log_likelihood, model.coefficients.estimate
    check(pairs.iloc[2], *given, lambda theta: np.exp(theta[2] - theta[1]), null=1)
    ordered = pairs.sort_values("p_value")
    holm = np.maximum.accumulate(ordered.p_value * [3, 2, 1])
    close(ordered.p_adjusted, np.minimum(holm, 1))


def test_a_saved_model_takes_back_its_own_rows_only(tmp_path):
    model = fit(BUDWORM, FORMULA)
    model.save(tmp_path / "model.json")
    question = {"dose": "dose", "at": "sex=M"}
    assert load(tmp_path / "model.json").interpret(**question).interval[0] == "fieller"
    again = load(tmp_path / "model.json", data=BUDWORM[::-1]).interpret(**question)
    close(again[["low", "high"]], model.interpret(**question)[["low", "high"]])
    with pytest.raises(InputError, match="rows"):
        load(tmp_path / "model.json", data=BUDWORM.assign(dose=BUDWORM.dose[::-1].values))


def test_a_penalised_test_keeps_the_larger_models_penalty():
    tests = compare(BUDWORM, FORMULA, link="logit", firth=True, drop=True, table="tests")
    reference = budworm("logit", firth=True)
    peak = fit(BUDWORM, FORMULA, link="logit", firth=True).coefficients.estimate.to_numpy()
    fall = least_fall(reference.log_likelihood, peak, lambda theta: theta[1], 0.0)
    assert set(tests.test) == {"penalised_likelihood_ratio"}
    close(tests.statistic.min(), 2 * fall, 1e-5)
