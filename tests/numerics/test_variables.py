"""Splines, cut(), logic and --where: R's columns, names and treatment of missing values."""

import numpy as np
import pandas as pd
import pytest
from oracles import REFERENCE, close, from_r, same_table, sample, summary

from cloglog_cli import InputError, convert, fit, load

FRAME = pd.read_csv(REFERENCE / "frame.csv")


def fitted(side, data=FRAME, **options):
    return fit(data, f"cbind(y, 6 - y) ~ {side}", link="logit", intervals="wald", **options)


@pytest.mark.parametrize("case", from_r("variables"), ids=lambda case: case["side"])
def test_columns_are_those_of_r_also_beyond_the_data(case, tmp_path):
    model = fitted(case["side"], save=tmp_path / "model.json")
    assert list(model.coefficients.term) == case["terms"]
    assert summary(model).rows == case["rows"]
    close(model.coefficients.estimate, case["estimate"], 1e-10, 1e-10)
    new = FRAME[:8].assign(x=case["new_x"])
    close(load(tmp_path / "model.json").predict(new).predictor, case["predictor"], 1e-10, 1e-9)


@pytest.mark.parametrize("side", ["ns(x, 3)", "bs(x, 4)", "cut(x, c(-9, 0, 9))"])
def test_each_group_has_its_own_knots(side):
    together = fitted(side, by="f")
    for level, rows in FRAME.groupby("f"):
        alone = fitted(side, rows)
        close(together.coefficients.set_index("f").estimate[level], alone.coefficients.estimate)
        close(together.predict(rows).predictor, alone.predict(rows).predictor)


@pytest.mark.parametrize("side", ["ns(x, 3)", "bs(x, 5)", "pmin(x, 0.5)", "ifelse(x > 0, x^2, x)"])
@pytest.mark.parametrize("x", [-7.0, 0.3, 8.0])
def test_a_slope_is_the_derivative_of_the_prediction(side, x):
    model = fitted(side)
    below, above = model.predict(at={"x": [x - 1e-5, x + 1e-5]}).probability
    close(model.interpret(slope="x", at={"x": x}).estimate, (above - below) / 2e-5, 1e-6, 1e-10)


def test_quantiles_that_fall_on_a_boundary_still_give_every_column():
    data = FRAME.assign(x=np.maximum(FRAME.x, FRAME.x.quantile(0.4)))
    assert np.isfinite(fitted("ns(x, 4)", data).coefficients.std_error).all()


def test_a_column_called_t_is_still_a_column(tmp_path):
    for name in "Tt":
        model = fitted("offset(log(T)) + x", FRAME.rename(columns={"z": name}))
        same_table(model.coefficients, fitted("offset(log(z)) + x").coefficients)
    model.save(tmp_path / "model.json")
    assert "T" in load(tmp_path / "model.json").predict(at={"x": 1, "T": 2})
    truth = fitted("I((x > 0) == T)", FRAME.rename(columns={"z": "t"}))
    close(truth.coefficients.estimate, fitted("I(x > 0)").coefficients.estimate)


QPCR = pd.DataFrame({"Cq": [None, 38, None, 41, 35, 33, None, 30], "copies": [1, 2, 3, 4] * 2})


def test_a_non_detect_can_be_a_non_event():
    dropped = fit(QPCR, "Cq < 40 ~ 1")
    assert "'!is.na(Cq) & Cq < 40'" in dropped.notes[0]
    kept = fit(QPCR, "!is.na(Cq) & Cq < 40 ~ 1", link="identity")
    assert (summary(kept).rows, kept.notes) == (8, [])
    close(kept.coefficients.estimate, 0.5)
    with pytest.raises(InputError, match=r"Undetermined.*--na.*!is.na\(Cq\) & Cq < 40"):
        fit(QPCR.astype(object).fillna("Undetermined"), "Cq < 40 ~ 1")


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("x - offset(z)", "offset cannot be subtracted"),
        ("x - (z + offset(z))", "offset cannot be subtracted"),
        ("-offset(z)", "offset cannot be subtracted"),
        *((f"log(z, {base})", "base must be") for base in (0, 1, -2, "x")),
        ("cut(x, c(0, 1))", r"undefined at .*x is"),
        ("cut(x, 3)", "breaks must be"),
        ("cut(x)", "breaks are missing"),
        ('cut(x, c(0, 1, 2), labels = c("a"))', "2 different labels"),
        ("bs(x, 2)", "at least 3"),
        ("ns(x, 2, knots = c(0, 1))", "either df or knots"),
        ("ns(x, 3, wiggle = 1)", "takes one expression"),
        ("log(ns(x, 2))", "term of its own"),
        ("ifelse(x > 0, 1)", "three expressions"),
        ('ifelse(x > 0, "a", 1)', "no meaning"),
        ("I(x %in% z)", "takes a list"),
        ('I(f %in% c("a", "bb"))', "no label 'bb'"),
    ],
)
def test_a_formula_that_would_mislead_is_refused(side, message):
    with pytest.raises(InputError, match=message):
        fitted(side)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("x > 0", FRAME.x > 0),
        ('f != "a" & k %in% c(2, 33)', (FRAME.f != "a") & FRAME.k.isin([2, 33])),
        (["gap < 1", 'f == "b" | x < 0'], (FRAME.gap < 1) & ((FRAME.f == "b") | (FRAME.x < 0))),
        ("!is.na(gap)", FRAME.gap.notna()),
    ],
    ids=["numbers", "labels", "two", "missing"],
)
def test_where_comes_before_anything_is_learned(where, rows):
    side = "scale(z) + ns(x, 3) + f"
    model = fitted(side, where=where)
    same_table(model.coefficients, fitted(side, FRAME[rows]).coefficients, 1e-10)
    assert f"kept {rows.sum()} of the 240 rows" in model.notes[0]
    pd.testing.assert_frame_equal(model.predict(FRAME, where=where), model.predict(FRAME[rows]))
    close(
        model.interpret(over=FRAME, where=where, slope="z").estimate,
        model.interpret(over=FRAME[rows], slope="z").estimate,
    )
    assert len(convert(FRAME, column="z", from_="cumhaz", where=where)) == rows.sum()


def test_rows_that_where_leaves_out_are_not_checked():
    data = sample("budworm").astype({"dose": object})
    data.loc[data.sex == "M", "dose"] = "spilt"
    assert summary(fit(data, "dead/n ~ log(dose)", where='sex == "F"')).rows == 6


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ('f == "A"', "no label 'A'"),
        ("f == a", "put it in quotes"),
        ("k = 1", "write =="),
        ("x > 0 and z > 0", "single &"),
        ("x + 1", "not a condition"),
        ("x > 99", "No row"),
    ],
)
def test_a_bad_condition_is_explained(where, message):
    with pytest.raises(InputError, match=message):
        fitted("x", where=where)


def test_a_knot_outside_the_boundary_adds_nothing():
    fits = (
        fit(sample("birthwt"), f"low ~ ns(age, knots = c({knots}))") for knots in ("10, 25", "25")
    )
    close(*(model.predict(at={"age": [15, 30, 50]}).probability for model in fits))
