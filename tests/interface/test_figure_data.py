"""What a plot shows is what the data and the model say: read back from the drawn axes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import cloglog_cli

BEETLES = "dead/exposed ~ concentration"


@pytest.fixture
def drawn(workdir, monkeypatch):
    """The axes of every figure that is saved."""
    axes, save = [], Figure.savefig

    def keep(figure, *arguments, **options):
        axes.extend(figure.axes)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return axes


def of_kind(axes, kind):
    return [each for each in axes.collections if isinstance(each, kind)]


def curves(axes):
    return [line.get_xydata().T for line in axes.lines if len(line.get_xdata()) > 50]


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
    labels = [text.get_text() for text in drawn[0].get_legend().get_texts()]
    assert sorted(labels) == ["sex = F", "sex = M"]
    every_series = zip(labels, curves(drawn[0]), of_kind(drawn[0], PathCollection), strict=True)
    for label, (x, y), points in every_series:
        own = data[data.sex == label[-1]]
        assert_allclose(points.get_offsets(), np.c_[own.dose, own.dead / own.n])
        assert_allclose(y, model.predict(at={"sex": label[-1], "dose": x}).probability)


def test_a_comparison_draws_each_link(drawn):
    cloglog_cli.compare("beetles.csv", BEETLES, link=["logit", "cauchit"], plot="plot.svg")
    labels = [text.get_text() for text in drawn[0].get_legend().get_texts()]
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
