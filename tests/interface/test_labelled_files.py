"""Value labels and declared missing values of Stata and SPSS files."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from driving import assert_refused, column, estimates, floats, rows_of, write

RACES = {1: "white", 2: "black", 3: "other"}
OPTIONS = "--intervals none --format json"
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav}


@pytest.fixture
def births(workdir):
    return pd.read_csv("birthwt.csv")


@pytest.fixture(params=WRITERS)
def saved(request, births):
    def save(frame=births, **labels):
        WRITERS[request.param](frame, f"births.{request.param}", variable_value_labels=labels)
        return f"births.{request.param}"

    return save


@pytest.fixture
def fitted(cloglog):
    return lambda name, rest: estimates(cloglog(f"fit {name} {rest} {OPTIONS}"))


def values(found):
    return pytest.approx(list(found.values()))


def test_labels_make_a_factor_in_the_order_of_their_codes(saved, fitted):
    found = fitted(saved(race=RACES | {9: "unused"}), "'low ~ race'")
    assert list(found) == ["(Intercept)", "raceblack", "raceother"]
    assert list(found.values()) == values(fitted("birthwt.csv", "'low ~ factor(race)'"))


@pytest.mark.parametrize("labels", [{0: "normal", 1: "low"}, {0: "yes", 1: "no"}])
def test_a_labelled_0_1_response_stays_0_1(saved, fitted, labels):
    expected = values(fitted("birthwt.csv", "'low ~ age'"))
    name = saved(low=labels)
    for rest in ("", f"--event {labels[1]}", "--event 1"):
        assert list(fitted(name, f"'low ~ age' {rest}").values()) == expected


def test_a_response_coded_1_and_2_is_read_by_its_labels(saved, fitted, births):
    name = saved(births.assign(low=2 - births.low), low={1: "Yes", 2: "No"})
    assert fitted(name, "'low ~ age'") == pytest.approx(fitted("birthwt.csv", "'low ~ age'"))


@pytest.mark.parametrize(
    ("labelled", "plain"),
    [
        ("I(race == 2)", "I(race == 2)"),
        ('I(race == "black")', "I(race == 2)"),
        ("I(race)", "race"),
        ('log(race) + I(race == "other")', "log(race) + I(race == 3)"),
    ],
)
def test_arithmetic_takes_the_codes_and_text_takes_the_labels(saved, fitted, labelled, plain):
    found = fitted(saved(race=RACES), f"'low ~ {labelled}'")
    assert list(found.values()) == values(fitted("birthwt.csv", f"'low ~ {plain}'"))


@pytest.mark.parametrize("na", ["99", "refused"])
def test_a_column_with_a_few_labels_is_numbers_and_says_so(cloglog, saved, fitted, births, na):
    births.drop(index=[0, 1]).to_csv("known.csv")
    births.loc[[0, 1], "age"] = 99
    name = saved(age={99: "refused"})
    assert "99 ('refused')" in cloglog(f"fit {name} 'low ~ age'").err
    found = fitted(name, f"'low ~ age' --na {na}")
    assert found == pytest.approx(fitted("known.csv", "'low ~ age'"))


def test_codes_that_share_a_label_stay_apart(saved, fitted):
    found = fitted(saved(race=RACES | {2: "other"}), "'low ~ race'")
    assert list(found) == ["(Intercept)", "raceother (2)", "raceother (3)"]


def test_declared_missing_values(fitted, births):
    births.drop(index=[0, 1]).to_csv("known.csv")
    expected = values(fitted("known.csv", "'low ~ factor(race)'"))
    births.loc[[0, 1], "race"] = [8, 9]
    labels = {"variable_value_labels": {"race": RACES | {9: "refused"}}}
    pyreadstat.write_sav(births, "b.sav", missing_ranges={"race": [{"lo": 8, "hi": 9}]}, **labels)
    tagged = births.assign(race=births.race.astype(object).replace({8: "a", 9: "b"}))
    labels = {"variable_value_labels": {"race": RACES | {"a": "refused"}}}
    pyreadstat.write_dta(tagged, "b.dta", missing_user_values={"race": ["a", "b"]}, **labels)
    for name in ("b.sav", "b.dta"):
        assert list(fitted(name, "'low ~ race'").values()) == expected


@pytest.mark.parametrize("source", ["labels", "codes"])
def test_predictions_pass_the_labels_through(cloglog, saved, births, source):
    name = saved(race=RACES)
    cloglog(
        f"fit {name if source == 'labels' else 'birthwt.csv'} 'low ~ factor(race)' --save m.json"
    )
    rows = rows_of(cloglog(f"predict m.json {name} --residuals"))
    assert column(rows, "race") == births.race.map(RACES).tolist()
    shares = births.groupby("race").low.transform("mean")
    assert floats(rows, "probability") == pytest.approx(shares.tolist())


def test_stata_floats_are_their_shortest_decimals(cloglog):
    pd.DataFrame({"x": np.float32([0.1, 0.7])}).to_stata("x.dta", write_index=False)
    rows = rows_of(cloglog("predict --equation x x.dta"))
    assert (column(rows, "x"), floats(rows, "predictor")) == (["0.1", "0.7"], [0.1, 0.7])


@pytest.mark.parametrize("kind", ["dta", "sav", "xpt", "sas7bdat"])
@pytest.mark.parametrize("kept", [0.01, 0.703])
def test_a_cut_file_is_refused(cloglog, workdir, births, kind, kept):
    name = f"births.{kind}"
    getattr(pyreadstat, f"write_{kind.replace('xpt', 'xport')}")(births, name)
    whole = (workdir / name).read_bytes()
    write(name, whole[: int(kept * len(whole))])
    assert_refused(cloglog(f"fit {name} 'low ~ age'"), f"Cannot read {name}", "cut short")


def test_options_take_a_code_or_its_label(saved, fitted):
    name = saved(race=RACES)
    expected = fitted("birthwt.csv", "'low ~ age' --where 'race == 1'")
    for condition in ("race == 1", 'race == "white"', "race %in% c(1, 7)"):
        assert fitted(name, f"'low ~ age' --where '{condition}'") == pytest.approx(expected)
    for level in ("2", "black"):
        assert "racewhite" in fitted(name, f"'low ~ race' --reference race={level}")
