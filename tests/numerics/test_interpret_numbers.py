"""Predictions and effects, against the delta method and Fieller's theorem worked directly."""

import re

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, SMOOTH, Binomial, Z, close, delta_limits, design, from_r, sample
from scipy import optimize, stats

from cloglog_cli import equation, fit

LIMITS = ["estimate", "low", "high"]
BUDWORM = sample("budworm")
FORMULA = "dead/n ~ sex * log2(dose)"
every_link = pytest.mark.parametrize("link", SMOOTH)


def row(male, dose):
    return np.array([1, male, np.log2(dose), male * np.log2(dose)])


def budworm(link, **options):
    """The model, its estimates and an independent covariance."""
    model = fit(BUDWORM, FORMULA, link=link, intervals="wald", **options)
    theta = model.coefficients.estimate.to_numpy()
    x = np.array([row(each.sex == "M", each.dose) for each in BUDWORM.itertuples()])
    return model, theta, Binomial(x, BUDWORM.dead, BUDWORM.n, link, options).covariance(theta)


def measures(table):
    return table.set_index("measure")[LIMITS].T


def mapped(function, limits):
    estimate, *ends = function(limits)
    return [estimate, *sorted(ends)]


@every_link
@pytest.mark.parametrize("options", [{}, {"floor": 0.01, "pool_size": 2}], ids=str)
def test_a_profile_maps_the_limits_of_the_predictor(link, options):
    model, theta, covariance = budworm(link, **options)
    eta = delta_limits(lambda b: row(1, 5) @ b, theta, covariance)
    base = np.array(mapped(INVERSE[link], eta))
    found = measures(model.interpret(intervals="wald", at={"sex": "M", "dose": 5}))
    close(found.predictor, eta)
    close(found.probability, base)
    close(found.cumhaz, -np.log1p(-base))
    close(found.one_in, mapped(lambda p: -1 / np.log1p(-p), base))
    predicted = model.predict(at={"sex": "M", "dose": 5}).iloc[0]
    observed = 0.01 + 0.99 * (1 - (1 - base) ** 2) if options else base
    close(predicted[["probability", "probability_low", "probability_high"]], observed)


@every_link
def test_contrasts(link):
    model, theta, covariance = budworm(link)
    found = measures(
        model.interpret(
            intervals="wald", at={"sex": "M", "dose": 6}, versus={"sex": "F", "dose": 3}
        )
    )
    for name, scale in {
        "cumhaz_ratio": lambda p: -np.log(1 - p),
        "odds_ratio": lambda p: p / (1 - p),
        "risk_ratio": lambda p: p,
    }.items():

        def ratio(b, scale=scale):
            return scale(INVERSE[link](row(1, 6) @ b)) / scale(INVERSE[link](row(0, 3) @ b))

        close(found[name], delta_limits(ratio, theta, covariance, log=True), what=name)
    for name, scale in {"risk_difference": INVERSE[link], "predictor_difference": np.array}.items():

        def difference(b, scale=scale):
            return scale(row(1, 6) @ b) - scale(row(0, 3) @ b)

        close(found[name], delta_limits(difference, theta, covariance), what=name)


@every_link
def test_slope_through_a_transform_and_an_interaction(link):
    model, theta, covariance = budworm(link)

    def slope(b):
        above, below = (INVERSE[link](row(1, 5 + step) @ b) for step in (1e-4, -1e-4))
        return (above - below) / 2e-4

    found = model.interpret(intervals="wald", slope="dose", at={"sex": "M", "dose": 5})
    close(measures(found).slope, delta_limits(slope, theta, covariance))


@pytest.mark.parametrize("link", ["cloglog", "probit", "loglog-reversed", "log"])
def test_averages_over_rows(link):
    data = sample("birthwt")
    model = fit(data, "low ~ smoke * age", link=link, intervals="wald")
    theta = model.coefficients.estimate.to_numpy()

    def x(smoke, shift=0):
        smoke = np.broadcast_to(smoke, len(data))
        return design(smoke, data.age + shift, smoke * (data.age + shift))

    def risk(b, smoke, shift=0):
        return INVERSE[link](x(smoke, shift) @ b).mean()

    def limits(function, log=False):
        covariance = Binomial(x(data.smoke), data.low, 1, link).covariance(theta)
        return delta_limits(function, theta, covariance, log)

    found = measures(
        model.interpret(intervals="wald", over=data, at={"smoke": 1}, versus={"smoke": 0})
    )
    close(found.risk_difference, limits(lambda b: risk(b, 1) - risk(b, 0)))
    close(found.risk_ratio, limits(lambda b: risk(b, 1) / risk(b, 0), log=True))
    slope = limits(lambda b: (risk(b, data.smoke, 1e-3) - risk(b, data.smoke, -1e-3)) / 2e-3)
    close(measures(model.interpret(intervals="wald", over=data, slope="age")).slope, slope)


def fieller(top, bottom, theta, covariance, constant=0.0, critical=Z):
    """(constant + top·θ) / (bottom·θ), and where the Wald test of a value of it just rejects."""
    a, b, k = constant + top @ theta, bottom @ theta, critical**2
    quadratic = [
        b * b - k * bottom @ covariance @ bottom,
        -2 * (a * b - k * top @ covariance @ bottom),
        a * a - k * top @ covariance @ top,
    ]
    return np.array([a / b, *np.sort(np.roots(quadratic))])


@every_link
@pytest.mark.parametrize("probability", [0.1, 0.5, 0.99])
def test_effective_dose_inside_an_interaction(link, probability):
    model, theta, covariance = budworm(link)
    target = optimize.brentq(lambda eta: INVERSE[link](eta) - probability, -50, 50, xtol=1e-14)
    expected = fieller(-row(1, 1), row(1, 2) - row(1, 1), theta, covariance, target)
    found = model.interpret(intervals="wald", dose="dose", at={"sex": "M"}, probability=probability)
    close(measures(found).effective_dose, 2**expected)


@pytest.mark.parametrize(
    ("term", "forward", "back"),
    [
        ("dose", np.array, np.array),
        ("sqrt(dose)", np.sqrt, np.square),
        ("log(dose + 1)", np.log1p, np.expm1),
        ("I(1/dose)", np.reciprocal, np.reciprocal),
        ("scale(log10(dose))", np.log, np.exp),
        ("poly(dose, 1)", np.array, np.array),
    ],
)
def test_effective_dose_through_a_transform_uses_t_under_quasi(term, forward, back):
    data = sample("beetles").set_axis(["dose", "r", "n"], axis=1)
    model = fit(data, f"r/n ~ {term}", link="logit", family="quasibinomial")
    reference = Binomial(design(forward(data.dose)), data.r, data.n, "logit")
    theta = reference.scored([0, 0])
    covariance = reference.covariance(theta) * model.summary.dispersion[0]
    ends = fieller(*np.diag([-1, 1]), theta, covariance, np.log(3), stats.t.ppf(0.975, 6))
    found = model.interpret(intervals="wald", dose="dose", probability=0.75)
    close(measures(found).effective_dose, mapped(back, ends))


@pytest.mark.parametrize("unit", [1, 1e-9, 1e6])
def test_relative_potency_has_no_unit(unit):
    x = design(BUDWORM.sex == "M", np.log(BUDWORM.dose))
    reference = Binomial(x, BUDWORM.dead, BUDWORM.n, "probit")
    theta = reference.scored(np.zeros(3))
    expected = np.exp(delta_limits(lambda b: b[1] / b[2], theta, reference.covariance(theta)))
    question = {"dose": "dose", "at": {"sex": "F"}, "versus": {"sex": "M"}}

    def ratio(side, unit):
        model = fit(BUDWORM.assign(dose=BUDWORM.dose * unit), f"dead/n ~ {side}", link="probit")
        return measures(model.interpret(intervals="wald", **question)).dose_ratio

    close(ratio("sex + log10(dose)", unit), expected)
    for side in ("sex * log(dose)", "sex + dose"):
        close(ratio(side, unit * 7), ratio(side, 1))


def test_a_flat_curve_has_unbounded_doses():
    data = pd.DataFrame({"dose": [1, 2, 4, 8], "y": [9, 11, 10, 11], "n": 20})
    table = fit(data, "y/n ~ log(dose)").interpret(intervals="wald", dose="dose")
    assert list(table.loc[0, ["low", "high"]]) == [0, np.inf]
    assert "unbounded" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize("case", from_r("elda"), ids=lambda case: str(case["positive"]))
def test_one_in_agrees_with_elda(case):
    data = pd.DataFrame({"cells": case["cells"], "positive": case["positive"], "wells": 12})
    model = fit(data, "positive/wells ~ offset(log(cells))")
    found = measures(model.interpret(intervals="wald", at={"cells": 1})).one_in
    if not any(case["positive"]):
        close(found, [np.inf, case["low"], np.inf])
    elif min(case["positive"]) == 12:
        close(found.high, case["high"], 1e-5)
    else:
        close(found, [case[name] for name in LIMITS], 1e-4)  # elda stops at glm's default epsilon


def test_an_estimated_floor_enters_the_limits_of_a_prediction():
    data, options = sample("germination"), {"floor": "estimate", "ceiling": "estimate"}
    model = fit(data, "germinated/sown ~ hours", link="logit", **options)
    theta = model.coefficients.estimate.to_numpy()
    reference = Binomial(design(data.hours), data.germinated, data.sown, "logit", options)
    covariance = reference.covariance(theta, observed=True)
    found = model.predict(data).iloc[6]
    # The delta method may be applied on any scale; mid-curve, all give nearly one width.
    expected = delta_limits(lambda b: reference.probability(b)[6], theta, covariance)
    close(found.probability, expected[0])
    close(found.probability_high - found.probability_low, expected[2] - expected[1], 0.01)


def test_new_rows_bring_their_own_exposures_and_offsets():
    model = fit(sample("nests"), "y ~ x + offset(x/2)", link="logit", survival_exposure="days")
    a, b = model.coefficients.estimate
    new = pd.DataFrame({"x": [0.5, 2.0], "days": [1, 28]})
    close(model.predict(new).probability, INVERSE["logit"](a + (b + 0.5) * new.x) ** new.days)


@pytest.mark.parametrize("link", ["cloglog", "logit"])
def test_survival_curves(link):
    model = fit(sample("rossi"), "arrest ~ log(period) + fin", duration="week", link=link)
    a, b, c = model.coefficients.estimate
    new = pd.DataFrame({"period": [52, 1, 10, 10], "fin": ["yes", "no", "no", "yes"]})
    expected = [
        np.prod(1 - INVERSE[link](a + b * np.log(np.arange(period) + 1) + c * (fin == "yes")))
        for period, fin in new.to_numpy()
    ]
    close(model.predict(new).survival, expected, 1e-10)


def test_predictions_from_a_separated_fit():
    data = pd.DataFrame({"f": list("abc"), "y": [0, 3, 10], "n": 10})
    table = fit(data, "y/n ~ f", link="logit").predict(data)
    close(table.probability, [0, 0.3, 1])
    close(table.predictor_se[1], np.sqrt(1 / 3 + 1 / 7))


@pytest.mark.parametrize(
    ("link", "measure", "quantity"),
    [
        ("cloglog", "cumhaz_ratio", lambda p: -np.log1p(-p)),
        ("loglog", "neg_log_p_ratio", lambda p: -np.log(p)),
        ("loglog-reversed", "neg_log_p_ratio", lambda p: -np.log(p)),
        ("logit", "odds_ratio", lambda p: p / (1 - p)),
        ("log", "risk_ratio", lambda p: p),
    ],
)
def test_a_coefficient_is_the_ratio_that_it_is_called(link, measure, quantity):
    table = equation("-2 + 0.3*x", link=link).interpret(per={"x": 2})
    before, after = quantity(INVERSE[link](np.array([-2, -1.4])))
    close(measures(table[table.term == "x"])[measure].estimate, after / before, 1e-12)


@pytest.mark.parametrize(
    ("columns", "side"),
    [
        ({"x": [0, 1, 2, 4, 8], "y": [1, 12, 10, 9, 7], "n": 20}, "log(x)"),
        (
            {
                "x": [0, 16, 4, 2, 1, 4, 2, 16, 4, 16],
                "y": [2, 0, 0, 2, 0, 0, 2, 0, 1, 0],
                "n": 3,
                "f": list("aacbaaabca"),
            },
            "f + log(x)",
        ),
    ],
    ids=["flat", "flat and separated"],
)
def test_a_control_is_predicted_where_the_fit_put_it(columns, side):
    data = pd.DataFrame(columns)
    model = fit(data, f"y/n ~ {side}", link="logit", floor="estimate", intervals="none")
    terms = stats.binom.logpmf(data.y, data.n, model.predict(data).probability)
    close(terms.sum(), model.summary.log_likelihood[0])


@pytest.mark.parametrize(
    ("side", "words", "after", "before"),
    [
        ("sex * dose", "Where dose = 0, having sex = M rather than F", ("M", 0), ("F", 0)),
        ("sex * dose", "Where sex = F, an increase of 1 in dose", ("F", 4), ("F", 3)),
        ("sex / log10(dose)", "Where sex = M, multiplying dose by 10", ("M", 30), ("M", 3)),
        ("scale(dose)", "An increase of 11.31 in dose", ("F", BUDWORM.dose.std()), ("F", 0)),
    ],
)
def test_a_sentence_holds_of_the_predictions(side, words, after, before):
    model = fit(BUDWORM, f"dead/n ~ {side}", intervals="wald")
    hazards = model.predict(pd.DataFrame([after, before], columns=["sex", "dose"])).cumhaz
    (sentence,) = (each for each in model.interpret().attrs["sentences"] if words in each)
    stated = re.search(r"multiplies the cumulative hazard .*? by ([\d.]+)", sentence)[1]
    close(stated, hazards[0] / hazards[1], 1e-3)
