"""What a fit knew is carried by the model, and is not guessed again from rows or names."""

import numpy as np
import pandas as pd
import pytest
from oracles import REFERENCE, close, sample

from cloglog_cli import InputError, compare, fit, load

FRAME = pd.read_csv(REFERENCE / "frame.csv")
BUDWORM, BIRTHS = sample("budworm"), sample("birthwt")


@pytest.fixture
def saved(tmp_path):
    def fit_and_load(data, formula, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        fit(data, formula, save=path, intervals="wald", **options)
        return load(path)

    return fit_and_load


@pytest.mark.parametrize(
    "term", ['I(sex == "M")', "I(n > 10 & n < 30)", "sex", "offset(n / 100)", "sex:I(n == 20)"]
)
@pytest.mark.parametrize(
    "question",
    [{"dose": "dose"}, {"at": "dose=4"}, {"slope": "dose", "at": "dose=4"}],
    ids=str,
)
def test_an_answer_needs_every_variable_that_it_depends_on(saved, term, question):
    with pytest.raises(InputError, match=r"depends on (sex|n)"):
        saved(BUDWORM, f"dead/n ~ log(dose) + {term}").interpret(**question)


def test_what_cancels_need_not_be_set(saved):
    model = saved(BIRTHS, "low ~ smoke + age * ht + log(lwt)", link="logit")
    everything = {"age": 30, "ht": 1}
    for question in (
        {"measure": "odds_ratio", "at": {"smoke": 1}, "extra": {"lwt": 99}},
        {"dose": "lwt", "at": {"smoke": 1}, "extra": {}},
    ):
        whole = {**question["at"], **everything, **question.pop("extra")}
        short, full = (
            model.interpret(**{**question, "at": at}, versus={"smoke": 0})
            for at in (question["at"], whole)
        )
        close(short[["estimate", "low", "high"]], full[["estimate", "low", "high"]], 1e-9)
    with pytest.raises(InputError, match="depends on age,"):
        model.interpret(at="ht=1", versus="ht=0", measure="odds_ratio")
    with pytest.raises(InputError, match="depends on"):
        saved(BIRTHS, "low ~ smoke + age + lwt").interpret(
            dose="lwt", at="smoke=1", versus="smoke=0"
        )


SIDES = [
    *("1", "x", "x + z", "0 + x", "I(2 * x - z)", "I(x + z) + I(x - z)", "x * z", "I((x + z)^2)"),
    *("poly(x, 2)", "poly(x, 2) * z", "x + I(x^2) + I(x^3)", "0 + scale(x)", "log(z)", "z"),
    *("log2(z) + offset(x)", "offset(log10(z))", "f", "0 + f", "f * x", "f:x", "f + g", "f:g"),
    *('I(f == "a")', 'I(f != "c") + x', 'I(f == "a") + I(g == "u")', "I(x > 0)", "I(x > 1) + z"),
    *("factor(k)", "k", "I(k == 2)", "factor(k) * x", "k:x", "cut(x, c(-9, 0, 9)) * z"),
    *("cut(x, c(-9, 0, 9))", "ns(x, 3)", "ns(x, 3) * f"),
]
# True of the rows, but only through the functions' own definitions, or through what a file
# does not record: which values a numeric column took.
UNSEEN = ("cut(", "ns(", "I(k == 2)")


@pytest.mark.parametrize("by", [None, "h"])
def test_saved_models_are_tested_just_when_their_rows_show_them_nested(saved, by):
    data = FRAME.assign(g=np.where(FRAME.g == FRAME.g[0], "u", "v"))
    formulas = [f"cbind(y, 6 - y) ~ {side}" for side in SIDES]
    tables = (
        compare(data, formulas, table="tests", by=by),
        compare([saved(data, each, by=by) for each in formulas], table="tests"),
    )
    keys = [*filter(None, [by]), "smaller", "larger"]
    by_rows, by_formulas = (table.set_index(keys).statistic for table in tables)
    assert len(by_formulas) > 100
    close(by_formulas, by_rows[by_formulas.index], atol=1e-6)
    missed = by_rows.index.difference(by_formulas.index)
    assert [pair for pair in missed if not any(word in str(pair) for word in UNSEEN)] == []


@pytest.mark.parametrize("options", [{}, {"by": "race"}, {"weights": "race"}], ids=str)
def test_saved_models_know_their_rows_in_any_order(saved, options):
    shuffled = BIRTHS.sample(frac=1, random_state=1)
    small = saved(BIRTHS, "low ~ age + lwt", **options)
    expected = compare(small, saved(BIRTHS, "low ~ age + lwt + smoke", **options), table="tests")
    found = compare(small, saved(shuffled, "low ~ smoke + lwt + age", **options), table="tests")
    close(found.statistic, expected.statistic)


@pytest.mark.parametrize("within", [[], ["low"]], ids=["freely", "keeping the response"])
def test_a_scrambled_column_is_other_data(saved, within):
    rows = BIRTHS.groupby(within or np.zeros(len(BIRTHS))).age
    scrambled = BIRTHS.assign(age=rows.transform(lambda age: np.roll(age, 1)))
    with pytest.raises(InputError, match="different rows"):
        compare(saved(BIRTHS, "low ~ age + lwt"), saved(scrambled, "low ~ age + lwt + smoke"))


def test_a_residual_does_not_depend_on_the_other_rows(saved):
    data = BUDWORM.assign(w=[20, 20] + [3] * 10, total=20)
    for weights in ("w", "total"):
        model = saved(data, "dead/n ~ log(dose)", weights=weights)
        whole = model.predict(data, residuals=True)
        pd.testing.assert_frame_equal(model.predict(data[:2], residuals=True), whole[:2])
        close((whole.pearson_residual**2).sum(), model.summary.pearson)
        close(whole.leverage.sum(), 2)


def test_trials_under_another_name_count_once_in_an_average(saved):
    data = pd.DataFrame({"x": [0, 1, 2], "y": [1, 20, 4], "n": [10, 50, 5]}).eval("total = n")
    twice, once = (saved(data, "y/n ~ x", weights=weights) for weights in ("total", None))
    close(*(model.interpret(over=data, slope="x").estimate for model in (twice, once)))


@pytest.mark.parametrize(
    "name", ["bp_high", "bp_low", "p_value", "measure", "slope", "term", "aic"]
)
def test_a_column_s_name_changes_nothing(cloglog, name):
    data = BUDWORM.rename(columns={"sex": name}).replace({"M": "raised", "F": "normal"})
    data.to_csv("named.csv", index=False)
    for line in (
        f"fit named.csv 'dead/n ~ dose' --by {name} --save model.json",
        "interpret model.json --dose dose",
        "predict model.json named.csv --format table",
        f"compare named.csv 'dead/n ~ dose' --by {name}",
    ):
        rows = [row for row in cloglog(line).out.splitlines() if row.startswith("raised")]
        assert rows, line


def test_a_free_baseline_predicts_its_own_rows(saved):
    rossi = sample("rossi")
    model = saved(rossi, "arrest ~ factor(period)", duration="week")
    at_risk = np.array([(rossi.week >= week).sum() for week in range(1, 53)])
    events = np.bincount(rossi.week, rossi.arrest)[1:]
    close(model.predict(rossi).survival, np.cumprod(1 - events / at_risk)[rossi.week - 1])


SITES = pd.DataFrame(
    {"site": list("AAABB"), "dose": ["low", "mid", "top", "mid", "top"], "y": [2, 4, 9, 3, 8]}
).assign(n=10)


def test_a_chosen_reference_is_never_replaced():
    model = fit(SITES, "y/n ~ dose", by="site", reference="dose=low", link="logit")
    for table in (model.coefficients, model.interpret()):
        assert table.query("site == 'B'").estimate.isna().all()
        assert table.query("site == 'A'").estimate.notna().all()
    assert "site = B" in model.notes[0]
    assert "dose = low" in model.notes[0]
    close(model.predict(SITES).probability, SITES.y / 10)


def test_terms_that_do_not_involve_the_missing_reference_stand():
    data = FRAME[(FRAME.f != "a") | (FRAME.h == FRAME.h[0])]
    formula = "cbind(y, 6 - y) ~ f + x"
    chosen, default = (
        fit(data, formula, by="h", reference=reference).coefficients.query("term == 'x'")
        for reference in ("f=a", None)
    )
    figures = ["estimate", "std_error", "profile_low", "profile_high"]
    close(chosen[figures], default[figures])


def test_rows_name_their_reference_where_the_groups_differ():
    model = fit(SITES, "y/n ~ dose", by="site")
    for table in (model.coefficients, model.interpret()):
        assert dict(table.query("term == 'dosetop'")[["site", "reference"]].values) == {
            "A": "low",
            "B": "mid",
        }


def test_a_control_is_not_a_tested_dose():
    data = pd.DataFrame({"dose": [0, 8, 16, 32], "y": [0, 12, 16, 19], "n": 20})
    notes = fit(data, "y/n ~ log(dose)").interpret(dose="dose", probability=0.1).attrs["notes"]
    assert "(8 to 32), so it is an extrapolation" in notes[0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [("low ~ .", {}), ("low ~ id", {}), ("low ~ id", {"duration": "race"})],
)
def test_an_identifier_is_refused(formula, options):
    data = BIRTHS.assign(id=[f"s{at}" for at in range(len(BIRTHS))])
    with pytest.raises(InputError, match="id has one level for each row"):
        fit(data, formula, **options)


def test_a_saturated_table_is_no_identifier():
    data = pd.DataFrame({"cell": [f"c{at}" for at in range(30)], "y": 3, "n": 9})
    assert len(fit(data, "y/n ~ cell", intervals="none").coefficients) == 30


def test_no_positive_pool_gets_its_bound_and_not_firth():
    pools = pd.DataFrame({"positive": [0, 0], "pools": [10, 4], "size": [25, 50]})
    (note,) = fit(pools, "positive/pools ~ 1", pool_size="size").notes
    assert "no positive pools" in note
    assert f"below {1 - 0.05 ** (1 / 450):.4g}" in note
    with pytest.raises(InputError, match="cloglog report"):
        fit(pools, "positive/pools ~ 1", pool_size="size", firth=True)


@pytest.mark.parametrize(
    ("formula", "options", "advice"),
    [
        ("percent ~ dose", {}, r"I\(percent/100\)"),
        ("percent ~ dose", {"weights": "n"}, r"I\(percent/100\) with --weights n"),
        ("percent/n ~ dose", {}, r"I\(percent/100\) and add --weights n"),
        ("share/n ~ dose", {}, "holds proportions"),
        ("share ~ dose + share", {"weights": "n"}, "is the response"),
    ],
)
def test_a_response_in_the_wrong_form_gets_the_right_advice(formula, options, advice):
    with pytest.raises(InputError, match=advice):
        fit(BUDWORM.eval("percent = 100 * dead / n\nshare = dead / n"), formula, **options)


def test_positive_and_negative_need_no_event():
    data = pd.DataFrame({"result": ["Positive", "negative", "NEGATIVE", "neg"]})
    close(fit(data, "result ~ 1", link="identity").coefficients.estimate, 0.25)


def test_numpy_scalars_are_options_too():
    model = fit(
        BUDWORM, "dead/n ~ dose", level=np.float32(0.5), floor=np.float64(0), threads=np.int8(1)
    )
    table = model.interpret(dose="dose", probability=np.float32(0.25), level=np.array(0.9))
    assert table.probability.item() == 0.25
    close(model.predict(at={"dose": np.int64(3)}).dose, 3)
