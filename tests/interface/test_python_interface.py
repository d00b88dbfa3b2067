"""The Python interface takes frames as pandas makes them, and agrees with the commands."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from driving import BEETLES, BEETLES_ESTIMATES, ENVIRONMENT

import cloglog_cli

FORMULA = "dead/n ~ sex + log(dose)"


@pytest.fixture
def frame(workdir):
    return pd.read_csv("budworm.csv")


def by_term(data, formula=FORMULA, **options):
    table = cloglog_cli.fit(data, formula, intervals="none", **options).coefficients
    return dict(zip(table.term, table.estimate, strict=True))


CALLS = {
    f"fit budworm.csv '{FORMULA}' --link probit --floor 0.01 --level 0.9": lambda frame, _: (
        cloglog_cli.fit(frame, FORMULA, link="probit", floor=0.01, level=0.9).coefficients
    ),
    "fit budworm.csv 'dead/n ~ dose' --by sex": lambda frame, _: (
        cloglog_cli.fit(frame, "dead/n ~ dose", by="sex").coefficients
    ),
    "predict model.json budworm.csv --residuals": lambda frame, model: model.predict(
        frame, residuals=True
    ),
    "predict model.json --at sex=M,F --at dose=1:3:3": lambda _, model: model.predict(
        at={"sex": ["M", "F"], "dose": np.array([1.0, 2.0, 3.0])}
    ),
    "predict --equation '1 - dose' --link logit budworm.csv": lambda frame, _: cloglog_cli.equation(
        "1 - dose", link="logit"
    ).predict(frame),
    "interpret model.json --data budworm.csv --dose dose --at sex=M": lambda _, model: (
        model.interpret(dose="dose", at={"sex": "M"}, probability=[0.5])
    ),
    "interpret model.json --over budworm.csv --slope dose": lambda frame, model: model.interpret(
        over=frame, slope="dose", intervals="wald"
    ),
    f"compare budworm.csv '{FORMULA}'": lambda frame, _: cloglog_cli.compare(frame, FORMULA),
    "compare model.json model.json": lambda _, model: cloglog_cli.compare(model, "model.json"),
    "convert --inverse -1 0.4": lambda *_: cloglog_cli.convert([-1, 0.4], inverse=True),
    "convert --column dose --from cumhaz budworm.csv": lambda frame, _: cloglog_cli.convert(
        frame, column="dose", from_="cumhaz"
    ),
}


@pytest.mark.parametrize("line", CALLS)
def test_the_same_table_as_the_command(cloglog, model, frame, line):
    printed = next(iter(cloglog(f"{line} --format json").json().values()))
    returned = CALLS[line](frame, cloglog_cli.fit(frame, FORMULA))
    expected = pd.DataFrame(printed).astype(returned.dtypes)  # JSON passes cells through as text
    pd.testing.assert_frame_equal(returned, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "types",
    [
        {"sex": object},
        {"sex": "string"},
        {"sex": "category"},
        {"dead": "Int64", "n": "UInt8", "dose": "Float32"},
        {"dead": "int8", "n": "int8", "dose": "float16"},
        {"dead": object, "dose": object},
        {"dose": str},
        {"sex": "string[pyarrow]", "dead": "int32[pyarrow]", "dose": "double[pyarrow]"},
    ],
    ids=str,
)
def test_column_types(frame, types):
    typed = frame.astype(types)
    untouched = typed.copy()
    assert by_term(typed) == pytest.approx(by_term("budworm.csv"))
    pd.testing.assert_frame_equal(typed, untouched)


def test_a_categorical_keeps_its_order_and_sheds_unused_levels(frame):
    frame["sex"] = pd.Categorical(frame.sex, ["unknown", "M", "F"])
    assert by_term(frame) == pytest.approx(by_term("budworm.csv", reference={"sex": "M"}))


def test_a_categorical_of_numbers_is_a_factor(frame):
    found = by_term(frame.astype({"dose": "category"}), "dead/n ~ dose")
    assert list(found) == ["(Intercept)", "dose2", "dose4", "dose8", "dose16", "dose32"]


@pytest.mark.parametrize("kind", [bool, "boolean", object, "category", "bool[pyarrow]"])
def test_booleans_as_response_and_covariate(kind):
    data = pd.DataFrame({"y": [1, 0, 0, 0, 1, 1, 1, 0], "x": [0] * 4 + [1] * 4})
    found = by_term(data.astype(bool).astype(kind), "y ~ x", link="identity")
    assert found == pytest.approx({"(Intercept)": 0.25, "xTRUE": 0.5})


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("dose", "Float64"),
        ("dose", "Int64"),
        ("dose", object),
        ("sex", "string"),
        ("sex", "category"),
    ],
)
def test_a_missing_value_drops_its_row_and_blanks_its_prediction(frame, name, kind):
    frame[name] = frame[name].astype(kind).mask(frame.index == 3)
    assert by_term(frame) == pytest.approx(by_term(frame.drop(3)))
    predicted = cloglog_cli.fit(frame, FORMULA).predict(frame)
    assert predicted.index[predicted.probability.isna()].tolist() == [3]
    assert "missing" in predicted.attrs["notes"][0]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(range(12, 0, -1)),
        pd.Index(["same"] * 12),
        pd.date_range("2024-01-01", periods=12),
        pd.MultiIndex.from_product([["a", "b"], range(6)]),
    ],
    ids=["reversed", "repeated", "dates", "levels"],
)
def test_any_index_comes_back(frame, index):
    model = cloglog_cli.fit(frame.set_axis(index), FORMULA)
    expected = cloglog_cli.fit(frame, FORMULA).predict(frame).set_axis(index)
    pd.testing.assert_frame_equal(model.predict(frame.set_axis(index)), expected)
    converted = cloglog_cli.convert(expected.probability)
    pd.testing.assert_series_equal(converted.predictor, expected.predictor)


def test_an_added_column_never_replaces_one(frame):
    model = cloglog_cli.fit(frame, FORMULA)
    predicted = model.predict(frame.assign(probability="mine"))
    assert predicted.columns.is_unique
    assert set(predicted.probability) == {"mine"}


def test_no_rows_give_no_predictions(frame):
    model = cloglog_cli.fit(frame, FORMULA)
    assert model.predict(frame[:0]).shape == (0, model.predict(frame).shape[1])


def test_convert_takes_one_number():
    assert cloglog_cli.convert(0.4).predictor.item() == pytest.approx(math.log(-math.log(0.6)))


def test_a_path_object_and_a_printed_model(workdir, capsys):
    model = cloglog_cli.fit(workdir / "beetles.csv", "dead/exposed ~ concentration")
    assert model.coefficients.estimate.tolist() == pytest.approx(BEETLES_ESTIMATES)
    assert "-9.755" in repr(model)
    assert capsys.readouterr() == ("", "")
    with pytest.raises(cloglog_cli.InputError, match="an input"):
        model.save("beetles.csv")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.assign(dose=np.inf), {}, "index 0 .*'dose'.*infinite"),
        (lambda frame: frame.assign(dead=frame.dead + 5), {}, "index 4 "),
        (lambda frame: frame.assign(sex=pd.date_range("2024-01-01", periods=12)), {}, "dates"),
        (lambda frame: frame.assign(sex=pd.to_timedelta(frame.dose, "D")), {}, "'sex'"),
        (lambda frame: frame.assign(sex=[[1]] * 12), {}, "'sex'"),
        (lambda frame: frame.rename(columns={"n": "dose"}), {}, "no column 'n'|Rename"),
        (lambda frame: frame[:0], {}, "no rows"),
        (lambda frame: frame.to_numpy(), {}, "path or a DataFrame"),
        (lambda frame: frame, {"link": "logt"}, "Did you mean"),
        (lambda frame: frame, {"level": 95}, "level"),
    ],
)
def test_bad_input_raises_the_one_error(frame, change, options, message):
    with pytest.raises(cloglog_cli.InputError, match=message):
        cloglog_cli.fit(change(frame), FORMULA, **options)


@pytest.mark.parametrize("option", ["weights", "pool_size"])
def test_a_series_in_place_of_a_column_name_is_explained(frame, option):
    with pytest.raises(cloglog_cli.InputError, match="name"):
        cloglog_cli.fit(frame, FORMULA, **{option: frame.n})


def test_a_misspelt_keyword_is_not_ignored(frame):
    model = cloglog_cli.fit(frame, FORMULA)
    for call in (
        lambda: cloglog_cli.fit(frame, FORMULA, flor=0.1),
        lambda: cloglog_cli.compare(frame, FORMULA, flor=0.1),
        lambda: cloglog_cli.convert(0.4, flor=0.1),
        lambda: cloglog_cli.equation("x", flor=0.1),
        lambda: model.predict(frame, flor=0.1),
        lambda: model.interpret(flor=0.1),
    ):
        with pytest.raises((TypeError, cloglog_cli.InputError), match="flor"):
            call()


def loaded_by(code):
    listing = f"{code}\nimport sys\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, env=ENVIRONMENT, check=True
    )
    return set(done.stderr.split())


def test_importing_the_package_loads_no_library():
    assert loaded_by("import cloglog_cli") & {"cloglog_cli", "numpy", "pandas"} == {"cloglog_cli"}


@pytest.mark.parametrize("line", ["convert 0.4", f"fit {BEETLES}", f"fit {BEETLES} --link probit"])
def test_a_small_job_loads_no_heavy_library(workdir, line):
    code = (
        f"import shlex\nfrom cloglog_cli.cli.app import run\nassert not run(shlex.split({line!r}))"
    )
    assert loaded_by(code) & {"pandas", "scipy", "pyarrow", "matplotlib"} == set()
