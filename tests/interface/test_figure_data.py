"""What a plot shows is what the data and the model say: read back from the drawn axes."""

import numpy as np
import pandas as pd
import pytest
from drawn_axes import curves, legend_of, of_kind, points_of, texts_of
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit, ndtri

import cloglog_cli
from cloglog_cli.links.registry import LINKS

BEETLES = "dead/exposed ~ concentration"


def test_points_are_the_observed_proportions(drawn):
    data = pd.read_csv("beetles.csv")
    cloglog_cli.fit(data, BEETLES, plot="plot.svg")
    (points,) = of_kind(drawn[0], PathCollection)
    assert_allclose(points.get_offsets(), np.c_[data.concentration, data.dead / data.exposed])
    assert_allclose(points.get_sizes() / points.get_sizes().max(), data.exposed / 63)


def test_binned_points_keep_the_events(drawn):
    data = pd.read_csv("birthwt.csv")
    cloglog_cli.fit(data, "low ~ lwt", plot="plot.svg")
    (points,) = of_kind(drawn[0], PathCollection)
    means = np.average(points.get_offsets(), axis=0, weights=points.get_sizes())
    assert_allclose(means, [data.lwt.mean(), data.low.mean()])


def test_the_curve_and_its_band_are_the_predictions(drawn):
    model = cloglog_cli.fit("beetles.csv", BEETLES, plot="plot.svg")
    ((x, y),) = curves(drawn[0])
    intercept, slope = model.coefficients.estimate
    assert_allclose(y, -np.expm1(-np.exp(intercept + slope * x)))
    (band,) = of_kind(drawn[0], PolyCollection)
    outline = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1]
    predicted = model.predict(at={"concentration": x})
    assert_allclose(outline.min(), predicted.probability_low)
    assert_allclose(outline.max(), predicted.probability_high)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("dead/n ~ sex * log(dose)", {}), ("dead/n ~ log(dose)", {"by": "sex"})],
    ids=["levels", "groups"],
)
def test_each_level_gets_its_own_curve_and_points(drawn, formula, options):
    data = pd.read_csv("budworm.csv")
    model = cloglog_cli.fit(data, formula, plot="plot.svg", **options)
    labels = legend_of(drawn[0])
    assert sorted(labels) == ["F", "M"]
    every_series = zip(labels, curves(drawn[0]), of_kind(drawn[0], PathCollection), strict=True)
    for label, (x, y), points in every_series:
        own = data[data.sex == label]
        assert_allclose(points.get_offsets(), np.c_[own.dose, own.dead / own.n])
        assert_allclose(y, model.predict(at={"sex": label, "dose": x}).probability)


def test_a_comparison_draws_each_link(drawn):
    cloglog_cli.compare("beetles.csv", BEETLES, link=["logit", "cauchit"], plot="plot.svg")
    labels = legend_of(drawn[0])
    for link, (x, y) in zip(labels, curves(drawn[0]), strict=True):
        model = cloglog_cli.fit("beetles.csv", BEETLES, link=link)
        assert_allclose(y, model.predict(at={"concentration": x}).probability)


def test_a_forest_plot_draws_the_table(drawn):
    model = cloglog_cli.fit("birthwt.csv", "low ~ smoke + factor(race)", link="logit")
    effects = model.interpret(plot="plot.svg")
    (axes,) = drawn
    assert [label.get_text() for label in axes.get_yticklabels()] == list(effects.term)
    (bars,) = of_kind(axes, LineCollection)
    assert_allclose(np.array(bars.get_segments())[..., 0], effects[["low", "high"]])
    (marks,) = (line for line in axes.lines if line.get_marker() == "s")
    assert_allclose(marks.get_xdata(), effects.estimate)
    assert axes.get_xscale() == "log"


def test_points_are_adjusted_to_the_covariates_that_the_curve_is_drawn_at(drawn):
    """Age confounds x, so the crude proportions lie far from the curve."""
    random = np.random.default_rng(1)
    x = random.integers(0, 5, 2000)
    age = 10 * x + random.normal(0, 10, 2000)
    data = pd.DataFrame({"x": x, "age": age, "y": random.random(2000) < expit(0.1 * age - 2)})
    model = cloglog_cli.fit(data, "y ~ age + x", link="logit", plot="plot.svg", x="x")
    _, per_year, _ = model.coefficients.estimate
    held = round(age.mean(), 1)
    expected = []
    for _, own in data.groupby("x"):
        shift = brentq(lambda by, own=own: (expit(per_year * own.age + by) - own.y).sum(), -9, 9)
        expected.append(expit(per_year * held + shift))
    assert_allclose(points_of(drawn[0])[0], [range(5), expected], atol=1e-8)
    assert abs(data.groupby("x").y.mean() - expected).max() > 0.25
    assert "adjusted to the covariates drawn" in texts_of(drawn[0])
    assert f"age = {held}" in texts_of(drawn[0])


@pytest.mark.parametrize("link", LINKS)
def test_under_any_link_adjusted_points_of_an_exact_model_lie_on_its_curve(drawn, link):
    x, z = np.mgrid[1:5, 0:3].reshape(2, -1)
    low, high = LINKS[link].quantile(np.log([0.2, 0.7]), np.log([0.8, 0.3]))
    p = np.exp(LINKS[link].tails(low + (high - low) * (x + z) / 6).event.log)
    data = pd.DataFrame({"x": x, "z": z, "p": p, "n": 100})
    model = cloglog_cli.fit(data, "p ~ x + z", weights="n", link=link, plot="plot.svg")
    ((across, up),) = points_of(drawn[0])
    assert_allclose(up, model.predict(at={"x": across, "z": 1}).probability, rtol=1e-6)


def test_the_link_scale_straightens_an_assay_and_corrects_its_points(drawn):
    data = pd.read_csv("controls.csv").query("dose > 0")
    options = {"link": "probit", "floor": 0.1, "plot": "plot.svg", "y_scale": "link"}
    model = cloglog_cli.fit("controls.csv", "dead/n ~ log10(dose)", **options)
    ((x, y),) = curves(drawn[0])
    assert_allclose(y, np.polyval(model.coefficients.estimate[::-1], np.log10(x)), atol=1e-9)
    abbott = (data.dead / data.n - 0.1) / 0.9
    assert_allclose(points_of(drawn[0])[0], [data.dose, ndtri(abbott)], atol=1e-7)
    ticks = {tick.get_text(): tick.get_position()[1] for tick in drawn[0].get_yticklabels()}
    assert ticks["0.9"] == pytest.approx(ndtri(0.9))


def test_percent(drawn):
    data = pd.read_csv("beetles.csv")
    cloglog_cli.fit(data, BEETLES, plot="plot.svg", y_scale="percent")
    assert_allclose(points_of(drawn[0])[0][1], 100 * data.dead / data.exposed)
    assert drawn[0].get_ylabel().endswith("%")


@pytest.mark.parametrize(
    ("formula", "options", "scale"),
    [
        ("dead/n ~ log(dose)", {}, "log"),
        ("dead/n ~ dose", {}, "log"),
        ("dead/n ~ log(dose)", {"x_scale": "linear"}, "linear"),
    ],
)
def test_doses_are_on_a_log_axis_with_their_control(drawn, formula, options, scale):
    cloglog_cli.fit("controls.csv", formula, floor="estimate", plot="plot.svg", **options)
    (axes,) = drawn
    ticks = {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert axes.get_xscale() == scale
    assert_allclose(points_of(axes)[0][:, 0], [ticks["0"], 0.1])
    assert axes.get_xlim()[0] < ticks["0"]


def test_an_assay_marks_its_effective_doses(drawn):
    question = {"dose": "dose", "probability": [0.5, 0.9], "plot": "plot.svg"}
    effects = cloglog_cli.interpret("controls.csv", "dead/n ~ log(dose)", floor=0.1, **question)
    (marks,) = (line for line in drawn[0].lines if line.get_marker() == "D")
    assert_allclose(marks.get_xydata(), np.c_[effects.estimate, [0.55, 0.91]])
    _, bars = of_kind(drawn[0], LineCollection)
    assert_allclose(np.array(bars.get_segments())[..., 0], effects[["low", "high"]])


def test_each_levels_dose_is_on_its_own_curve(drawn):
    question = {"dose": "dose", "at": {"sex": ["M", "F"]}, "panel": "sex", "plot": "plot.svg"}
    effects = cloglog_cli.interpret("budworm.csv", "dead/n ~ sex + log(dose)", **question)
    for axes in drawn:
        (mark,) = (line.get_xydata()[0] for line in axes.lines if line.get_marker() == "D")
        assert mark[0] == effects.set_index("sex").estimate[axes.get_title()[-1]]
        assert np.interp(mark[0], *curves(axes)[0]) == pytest.approx(0.5, abs=1e-4)


def test_saved_effective_doses_are_a_forest_on_a_log_axis(drawn):
    cloglog_cli.fit("budworm.csv", "dead/n ~ log(dose)", by="sex", save="model.json")
    cloglog_cli.load("model.json").interpret(dose="dose", plot="plot.svg")
    assert [label.get_text() for label in drawn[0].get_yticklabels()] == ["sex = M", "sex = F"]
    assert drawn[0].get_xscale() == "log"


def weekly_pools():
    """Thirty weeks, with a peak in which every pool is positive."""
    positive = [min(8, max(0, 9 - abs(week - 35))) for week in range(20, 50)]
    return pd.DataFrame({"week": range(20, 50), "size": 25, "pools": 8, "positive": positive})


@pytest.mark.parametrize(
    ("side", "options"), [("1", {"by": "week"}), ("factor(week)", {}), ("poly(week, 2)", {})]
)
def test_a_weekly_pooled_plot_runs_along_the_weeks_and_drops_none(drawn, side, options):
    data = weekly_pools()
    cloglog_cli.fit(data, f"positive/pools ~ {side}", pool_size="size", plot="plot.svg", **options)
    (axes,) = drawn
    marks = {line.get_marker(): line.get_xydata().T for line in axes.lines}
    x, y = points_of(axes)[0] if "poly" in side else marks["o"][:, ~np.isnan(marks["o"][1])]
    some = data.query("positive < pools")
    assert axes.get_xlabel() == "week"
    assert_allclose([x, y], [some.week, 1 - (1 - some.positive / 8) ** (1 / 25)], atol=1e-7)
    assert list(marks["^"][0]) == [34, 35, 36]
    assert axes.get_ylim()[1] < 0.5


def test_an_effect_along_a_number_is_a_curve_with_a_band(drawn):
    model = cloglog_cli.fit("birthwt.csv", "low ~ poly(age, 2)", link="logit")
    question = {"at": {"age": "15:45:61"}, "versus": {"age": 25}, "measure": "odds_ratio"}
    effects = model.interpret(**question, intervals="wald", plot="plot.svg")
    (axes,) = drawn
    assert_allclose(curves(axes), [[effects.age, effects.estimate]])
    (band,) = of_kind(axes, PolyCollection)
    assert_allclose(pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1].max(), effects.high)
    assert axes.get_yscale() == "log"


def kaplan_meier(subjects):
    weeks = np.arange(53)
    events = np.array([subjects.arrest[subjects.week == week].sum() for week in weeks])
    return np.cumprod(1 - events / [(subjects.week >= week).sum() for week in weeks])


@pytest.mark.parametrize("side", ["log(period) + fin", "log(period) + fin + prio"])
def test_survival_curves_stand_beside_the_life_table(drawn, side):
    data = pd.read_csv("rossi.csv")
    model = cloglog_cli.fit(data, f"arrest ~ {side}", duration="week", plot="plot.svg")
    assert len(drawn) == 1 + ("prio" in side), "a life table is not laid over adjusted curves"
    steps = [line for line in drawn[-1].lines if line.get_drawstyle() == "steps-post"]
    for fin, (x, y), observed in zip(["no", "yes"], curves(drawn[0])[:2], steps, strict=True):
        predicted = model.predict(at={"period": x[1:], "fin": fin, "prio": 2.98})
        assert_allclose(y, [1, *predicted.survival])
        assert_allclose(observed.get_ydata(), kaplan_meier(data[data.fin == fin]))


def test_predicted_survival_has_the_life_table_of_the_same_level(drawn):
    data = pd.read_csv("rossi.csv")
    model = cloglog_cli.fit(data, "arrest ~ fin", duration="week")
    predicted = model.predict(at={"period": "1:52:52", "fin": "yes"}, plot="plot.svg")
    fitted, observed = curves(drawn[0])
    assert_allclose(fitted[1], predicted.survival)
    assert_allclose(observed[1], kaplan_meier(data[data.fin == "yes"]))


def test_a_grid_of_predictions_has_a_colour_and_a_panel(drawn):
    model = cloglog_cli.fit("birthwt.csv", "low ~ lwt + smoke + factor(race)")
    grid = {"race": [1, 2, 3], "lwt": "250:80:60", "smoke": [0, 1]}
    predicted = model.predict(at=grid, plot="plot.svg", color="race").sort_values("lwt")
    assert [axes.get_title() for axes in drawn] == ["smoke = 0", "smoke = 1"]
    for smoke, axes in enumerate(drawn):
        for race, (_, y) in zip(legend_of(axes), curves(axes), strict=True):
            own = predicted[(predicted.smoke == smoke) & (predicted.race == race)]
            assert_allclose(y, own.probability)


@pytest.mark.parametrize("as_frame", [False, True])
def test_rows_with_their_own_covariates_are_not_joined(drawn, as_frame):
    data = pd.read_csv("birthwt.csv")
    model = cloglog_cli.fit(data, "low ~ lwt + smoke")
    predicted = model.predict(data if as_frame else "birthwt.csv", plot="plot.svg", x="AGE")
    assert curves(drawn[0]) == []
    found = sorted(np.hstack(points_of(drawn[0])).T.tolist())
    assert_allclose(found, sorted(zip(data.age, predicted.probability, strict=True)))
