"""Small details of the methods, each against a figure worked out by other means."""

import numpy as np
import pandas as pd
from oracles import Binomial, close, delta_limits, design, sample, summary
from profile_oracles import arm_limit
from scipy import optimize, stats

from cloglog_cli import fit
from cloglog_cli.inference.multiplicity import adjusted


def test_scale_without_centring_divides_by_the_root_mean_square():
    data = sample("beetles")
    x = data.concentration
    by_hand = data.assign(z=x / np.sqrt((x**2).sum() / (len(x) - 1)))
    found = fit(data, "dead/exposed ~ scale(concentration, center = FALSE)")
    close(found.coefficients.estimate, fit(by_hand, "dead/exposed ~ z").coefficients.estimate)


def test_a_steep_curve_that_beats_the_step_stays_finite():
    """The curve passes through the middle two rows, one of which is barely above the floor."""
    floor = 0.19999
    data = pd.DataFrame({"x": [0, 1, 2, 3], "y": [2, 2, 6, 10], "n": 10})
    model = fit(data, "y/n ~ x", floor=floor, intervals="wald")
    at_one, at_two = np.log(-np.log1p(-(np.array([0.2, 0.6]) - floor) / (1 - floor)))
    assert summary(model).status == "converged"
    close(model.coefficients.estimate, [2 * at_one - at_two, at_two - at_one], 1e-3)


def test_a_much_worse_fit_with_the_controls_at_the_other_end_widens_no_limit():
    data = pd.DataFrame({"x": [0, 1, 2, 4], "y": [3, 7, 4, 0], "n": 10})
    options = {"floor": "estimate", "ceiling": "estimate"}
    model = fit(data, "y/n ~ log(x)", link="logit", **options)
    high = model.coefficients.profile_high[1]
    assert high < 0
    falling = Binomial(
        design(np.log([1, 1, 2, 4])), data.y, 10, "logit", options, limit=[1, *[np.nan] * 3]
    )
    top = summary(model).log_likelihood
    fall = top - falling.highest([[2, high, 0.01, 0.55]], held=(1, high))[0]
    close(2 * fall, stats.chi2.ppf(0.95, 1), 1e-4)


def test_a_survey_has_as_many_degrees_of_freedom_as_clusters_less_strata():
    people = sample("survey")
    df = len(people.groupby(["stratum", "psu"])) - people.stratum.nunique()
    table = fit(people, "y ~ x", sampling_weights="w", strata="stratum", cluster="psu").coefficients
    close((table.wald_high - table.estimate) / table.std_error, stats.t.ppf(0.975, df))
    close(table.p_value, 2 * stats.t.sf(np.abs(table.estimate / table.std_error), df), atol=0)


def test_each_group_of_a_difference_keeps_its_own_dispersion():
    events = {"a": np.array([2, 15, 6, 13]), "b": np.array([4, 6, 5, 7])}
    data = pd.DataFrame({"g": np.repeat(list(events), 4), "y": np.hstack([*events.values()])})
    model = fit(data.assign(n=20), "y/n ~ 1", by="g", family="quasibinomial")
    found = model.interpret(at={"g": "a"}, versus={"g": "b"}, measure="risk_difference").iloc[0]

    scatter = np.array([y.var(ddof=1) for y in events.values()])
    risks = np.array([y.mean() / 20 for y in events.values()])
    one, other = scatter / (20 * risks * (1 - risks))
    welch = 3 * scatter.sum() ** 2 / (scatter**2).sum()
    drop = stats.t.ppf(0.975, welch) ** 2 / 2

    def minus_limit(share, side):
        first = arm_limit(36, 80, share * drop * one, side)
        return side * (arm_limit(22, 80, (1 - share) * drop * other, -side) - first)

    for side, limit in ((-1, found.low), (1, found.high)):
        best = optimize.minimize_scalar(minus_limit, bounds=(0, 1), args=(side,))
        close(limit, -side * best.fun, 1e-4)


def test_a_ratio_of_doses_on_bent_curves_has_the_delta_method_s_limits():
    data = sample("budworm")
    model = fit(data, "dead/n ~ sex + log(dose) + I(log(dose)^2)", link="logit", intervals="wald")
    found = model.interpret(dose="dose", at={"sex": "M"}, versus={"sex": "F"}).iloc[0]
    term = np.log(data.dose)
    reference = Binomial(design(data.sex == "M", term, term**2), data.dead, data.n, "logit")
    theta = reference.scored(np.zeros(4))

    def ratio(point):
        constant, male, slope, bend = point
        one, other = (np.sqrt(slope**2 - 4 * bend * each) for each in (constant + male, constant))
        return np.exp((one - other) / (2 * bend))

    expected = delta_limits(ratio, theta, reference.covariance(theta), log=True)
    close(found[["estimate", "low", "high"]], expected)


def test_an_average_predictor_includes_the_offset():
    data = sample("budworm")
    model = fit(data, "dead/n ~ sex + offset(log(dose))")
    female, male = model.coefficients.estimate
    averaged = model.interpret(over=data, at={"sex": "M"}, measure="predictor")
    close(averaged.estimate, [female + male + np.log(data.dose).mean()])
    compared = model.interpret(
        over=data, at={"dose": 6}, versus={"dose": 2}, measure="predictor_difference"
    )
    close(compared.estimate, [np.log(3)])


def test_a_ratio_of_tiny_average_hazards_is_not_lost_to_rounding():
    data = sample("budworm")
    model = fit(data, "dead/n ~ sex + log(dose)")
    found = model.interpret(
        over=data, at={"dose": 2e-20}, versus={"dose": 1e-20}, measure="cumhaz_ratio"
    ).iloc[0]
    slope = model.coefficients.iloc[2]
    expected = 2 ** slope[["estimate", "profile_low", "profile_high"]].astype(float)
    close(found[["estimate", "low", "high"]], expected, 1e-4)


def test_two_average_risks_of_zero_have_no_ratio():
    males = sample("budworm").query("sex == 'M'")
    model = fit(males, "dead > 9 ~ dose")
    question = {"at": {"dose": 2}, "versus": {"dose": 4}, "intervals": "wald"}
    assert model.interpret(over=males, measure="cumhaz_ratio", **question).estimate.isna().all()


def test_benjamini_hochberg_lowers_a_p_value_to_that_of_a_larger_one():
    """0.01, 0.03 and 0.04 scale to 0.03, 0.045 and 0.04."""
    found = adjusted(np.array([0.04, 0.01, 0.03]), np.zeros(3, np.intp), "bh")
    close(found, [0.04, 0.03, 0.04])


def test_each_group_s_sentence_gives_its_own_standard_deviation():
    data = sample("birthwt")
    text = str(fit(data, "low ~ scale(lwt)", by="smoke").interpret().attrs["sentences"])
    for smoke, deviation in data.groupby("smoke").lwt.std().items():
        assert f"{smoke}: An increase of {deviation:.4g} in lwt" in text
