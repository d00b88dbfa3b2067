"""Survey designs, weights that are not counts, and the summary's own figures."""

from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from cloglog_cli import InputError, fit, load
from cloglog_cli.inference.distributions import chi_square_p

SAMPLES = Path(__file__).parents[2] / "sample_data"
DESIGN = {"sampling_weights": "w", "strata": "stratum", "cluster": "psu"}


@pytest.fixture
def people():
    return pd.read_csv(SAMPLES / "survey.csv")


@pytest.mark.parametrize("options", [{}, {"firth": True}, {"family": "poisson"}, {"floor": 0.05}])
@pytest.mark.parametrize("scale", [1e-12, 1e6])
def test_the_scale_of_sampling_weights_changes_nothing(people, options, scale):
    def results(data):
        model = fit(data, "y ~ x", **DESIGN, **options)
        residuals = model.predict(data, residuals=True).drop(columns="w")
        return model.coefficients, model.summary, residuals, model.interpret(over=data, slope="x")

    for one, other in zip(results(people), results(people.assign(w=people.w * scale)), strict=True):
        assert_frame_equal(one, other, rtol=1e-8)


def test_a_subpopulation_keeps_the_whole_design_however_it_is_picked(people):
    people["inside"] = ((people.psu != 1) | (people.stratum > 4)).astype(int)
    expected = fit(people, "y ~ x", where="inside == 1", **DESIGN).coefficients
    grouped = fit(people, "y ~ x", by="inside", **DESIGN).coefficients
    own = grouped[grouped["inside"].astype(int) == 1].reset_index()
    assert_frame_equal(own[expected.columns], expected, rtol=1e-8)
    for column, blank in (("x", np.nan), ("y", np.nan), ("w", 0)):
        gaps = people.assign(**{column: people[column].where(people.inside == 1, blank)})
        assert_frame_equal(fit(gaps, "y ~ x", **DESIGN).coefficients, expected, rtol=1e-8)
    alone = fit(people[people.inside == 1], "y ~ x", **DESIGN).coefficients
    assert not np.allclose(alone["std_error"], expected["std_error"], rtol=1e-3)


def test_where_keeps_the_design_of_a_file_that_is_read_in_batches(people, tmp_path):
    long = pd.concat([people.assign(psu=people.psu + 10 * copy) for copy in range(400)])
    long.assign(psu="unit " + long.psu.astype(str)).to_csv(tmp_path / "long.csv", index=False)
    picked = fit(tmp_path / "long.csv", "y ~ 1", where="x > 2", **DESIGN)
    dropped = fit(long.assign(y=long.y.where(long.x > 2)), "y ~ 1", **DESIGN)
    assert_frame_equal(picked.coefficients, dropped.coefficients, rtol=1e-8)


def test_an_average_is_weighted_by_the_sampling_weights(people):
    model = fit(people, "y ~ x", link="logit", **DESIGN)
    average = model.interpret(over=people, measure="probability")["estimate"][0]
    assert average == pytest.approx(np.average(people.y, weights=people.w), rel=1e-9)


def test_a_survey_counts_its_sample_and_has_no_likelihood(people):
    cells = people.groupby(["stratum", "psu"]).agg(y=("y", "sum"), n=("y", "size"), w=("w", "sum"))
    model = fit(cells.reset_index(), "y/n ~ 1", **DESIGN)
    summary = model.summary.iloc[0]
    assert (summary["events"], summary["total"]) == (people.y.sum(), len(people))
    assert summary[["log_likelihood", "aic", "bic", "lack_of_fit_p"]].isna().all()
    assert model.notes == []


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows[(rows.stratum != 3) | (rows.psu == 1)], {}, "stratum = 3 has only one"),
        (lambda rows: rows.assign(w=rows.w.mask(rows.index == 4, -2)), {}, "index 4 .* w is -2"),
        (lambda rows: rows.assign(psu=1), {"strata": None}, "only one cluster"),
        (lambda rows: rows, {"sandwich": "plain"}, "its own, linearised errors"),
        (lambda rows: rows, {"weights": "w"}, "would count twice"),
        (lambda rows: rows, {"intervals": "profile"}, "no profile limits"),
    ],
)
def test_a_design_without_errors_is_refused(people, change, options, message):
    with pytest.raises(InputError, match=message):
        fit(change(people), "y ~ x", **{**DESIGN, **options})


@pytest.mark.parametrize(
    "options", [{}, {"family": "quasibinomial"}, {"family": "poisson"}, {"heterogeneity": 0.1}]
)
def test_weights_that_are_not_whole_make_the_errors_robust(people, options, tmp_path):
    model = fit(people, "y ~ x", weights="w", **options)
    family = options.get("family")
    robust = fit(people, "y ~ x", weights="w", covariance="robust", family=family)
    assert_frame_equal(model.coefficients, robust.coefficients)
    assert any("not whole numbers" in note and "robust" in note for note in model.notes)
    model.save(tmp_path / "model.json")
    assert_frame_equal(load(tmp_path / "model.json", people).interpret(), robust.interpret())


def test_weights_stay_trials_if_they_are_whole_or_said_to_be(people):
    for data, formula, options in [
        (people, "y ~ x", {"covariance": "expected"}),
        (people.assign(w=people.w.round()), "y ~ x", {}),
        (people.assign(n=3), "y/n ~ x", {}),
    ]:
        table = fit(data, formula, weights="w", **options).coefficients
        assert (table["std_error"] < 0.01).all()
        assert table["profile_low"].notna().all()
    with pytest.raises(InputError, match="--covariance expected"):
        fit(people, "y ~ x", weights="w", intervals="profile")


def test_robust_errors_of_version_1_stay_plain_even_with_their_rows():
    path = Path(__file__).parents[1] / "interface" / "saved_models" / "v1_groups.json"
    formula = "low ~ poly(age, 2) + scale(lwt) + factor(race)"
    plain = fit(SAMPLES / "birthwt.csv", formula, by="smoke", sandwich="plain")
    for model in (load(path), load(path, SAMPLES / "birthwt.csv")):
        assert_frame_equal(model.coefficients, plain.coefficients, rtol=1e-6)
        assert "robust (plain)" in repr(model)
        assert model.summary[["events", "total"]].isna().all(axis=None)


def test_the_summary_has_its_counts_and_its_test_of_fit():
    summary = fit(SAMPLES / "budworm.csv", "dead/n ~ log(dose)", by="sex").summary
    assert summary[["events", "total"]].to_numpy().tolist() == [[65, 120], [46, 120]]
    half = summary["pearson"] / 2
    assert_allclose(summary["lack_of_fit_p"], (1 + half) * np.exp(-half))  # on 4 df
    assert fit(SAMPLES / "birthwt.csv", "low ~ age").summary["lack_of_fit_p"].isna().all()


@pytest.mark.parametrize("df", [1, 2, 3, 4, 7, 30, 101, 2000, 49_999, 50_001, 2.5])
def test_the_chi_square_tail_is_accurate_far_out(df):
    near = df + np.sqrt(2 * df) * np.array([-0.7, 0, 3, 25])
    statistics = np.array([0, 1e-12, df / 2, *near, df + 1200])
    expected = [float(mpmath.gammainc(df / 2, each / 2, regularized=True)) for each in statistics]
    with np.errstate(all="ignore"):
        found = chi_square_p(np.append(statistics, [np.inf, np.nan]), np.array(df))
    assert_allclose(found, [*expected, 0, np.nan], rtol=1e-13 * max(df / 20, 10))


@pytest.mark.parametrize("options", [DESIGN, {"weights": "w"}])
def test_weights_that_are_no_trials_give_an_empty_cell_no_exact_bound(people, options):
    people["g"] = np.where((people.y == 0) & (people.x > 1.5), "none", "some")
    row = fit(people, "y ~ g", **options).predict(at={"g": "none"}).iloc[0]
    assert row["probability"] == 0
    assert np.isnan(row["probability_high"])
