"""R's glm, sandwich and brglm2 on the sample data, and R's columns for many formulas."""

import numpy as np
import pandas as pd
import pytest
from oracles import REFERENCE, SAMPLES, close, from_r, sample, summary

from cloglog_cli import fit, load

every_glm = pytest.mark.parametrize(
    "case", from_r("glm"), ids=lambda case: " ".join([case["formula"], *case["options"].values()])
)
every_formula = pytest.mark.parametrize(
    "case", from_r("formulas"), ids=lambda case: case["formula"].partition("~ ")[2]
)
FRAME = pd.read_csv(REFERENCE / "frame.csv")


def fit_case(case, **options):
    return fit(SAMPLES / f"{case['data']}.csv", case["formula"], **case["options"], **options)


@every_glm
def test_coefficients_and_summary(case):
    model = fit_case(case)
    table, found, expected = model.coefficients, summary(model), dict(case["coefficients"])
    assert found.status == "converged"
    assert list(table.term) == expected.pop("term")
    close(table.p_value, expected.pop("p_value"), 1e-4, 0)  # a tail magnifies z's error by z²
    for name, values in expected.items():
        close(table[name], values, what=name)
    for name, value in case["summary"].items():
        close(found[name], value, 1e-7, what=name)


@every_glm
@pytest.mark.parametrize("covariance", ["observed", "robust"])
def test_other_covariances(case, covariance):
    sandwich = "plain" if covariance == "robust" else None
    model = fit_case(case, covariance=covariance, sandwich=sandwich, intervals="wald")
    close(model.coefficients.std_error, case[covariance])


@every_glm
def test_predictions_and_residuals(case):
    table = fit_case(case, intervals="none").predict(sample(case["data"]), residuals=True)
    for name, values in case["predictions"].items():
        close(table[name].iloc[case["rows"]], values, atol=1e-7, what=name)


@pytest.mark.parametrize("case", from_r("cluster"), ids=lambda case: case["link"])
def test_clusters(case):
    formula, data = "y ~ trt + I(week > 2)", sample("bacteria")
    options = {"event": "y", "link": case["link"], "cluster": "ID", "sandwich": "plain"}
    table = fit(data, formula, **options).coefficients
    close(table.estimate, case["estimate"])
    close(table.std_error, case["std_error"])
    assert table.profile_low.isna().all()


@pytest.mark.parametrize("case", from_r("firth"), ids=lambda case: case["link"])
def test_firth(case):
    model = fit(sample("endometrial"), "HG ~ NV + PI + EH", link=case["link"], firth=True)
    close(model.coefficients.estimate, case["estimate"])
    close(model.coefficients.std_error, case["std_error"])


@every_formula
def test_formula_has_the_columns_of_r(case):
    model = fit(REFERENCE / "frame.csv", case["formula"], link="logit", intervals="none")
    table, found = model.coefficients, summary(model)
    assert list(table.term) == case["term"]
    close(table.estimate, case["estimate"], atol=1e-7)
    for name in ("deviance", "null_deviance", "df_residual"):
        close(found[name], case[name], 1e-9, what=name)


@every_formula
def test_saved_formula_predicts_a_row_alone_as_it_was_fitted(case, tmp_path):
    fit(FRAME, case["formula"], link="logit", intervals="none", save=tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    batch = model.predict(FRAME, residuals=True)
    close(np.nansum(batch.deviance_residual**2), case["deviance"], 1e-9)
    row = FRAME.dropna().index[-1:]
    figures = ["predictor", "predictor_se", "probability_low"]
    close(model.predict(FRAME.loc[row])[figures], batch.loc[row, figures], 1e-11)
