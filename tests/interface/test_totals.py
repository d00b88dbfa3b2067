"""A total is refused by its line, in any language, and honest rows are not."""

import numpy as np
import pandas as pd
import pytest
from driving import assert_refused, estimates, write

import cloglog_cli
from benchmarks import totals as study

ROWS = ["A,1,2,20", "B,2,6,20", "C,4,11,20", "D,8,17,20"]
TOTAL = "Yhdessä,15,36,80"  # a word that the program does not know
BINOMIAL = "'dead/n ~ dose'"
MALES = ["M,1,2,20", "M,2,6,20", "M,4,11,20"]
FEMALES = ["F,1,1,20", "F,2,4,20", "F,4,9,20"]


@pytest.fixture
def fit(cloglog):
    def run(rows, model=BINOMIAL, header="jar,dose,dead,n"):
        write("data.csv", "\n".join([header, *rows]) + "\n")
        return cloglog(f"fit data.csv {model} --intervals none --format json")

    return run


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*ROWS, TOTAL], 6),
        ([TOTAL, *ROWS], 2),
        ([*ROWS, TOTAL, "Source: lab book 3,,,"], 6),
        ([*ROWS, TOTAL, "Keskiarvo,3.75,9,20"], 6),
        ([*ROWS, "Keskiarvo,3.75,9,20", TOTAL], 7),
        ([*ROWS, "E,16,,", "Yhdessä,31,36,80"], 7),
        ([*MALES, "M+,7,19,60", *FEMALES, "F+,7,14,60", "+,14,33,120"], 5),
        (["M+,7,19,60", *MALES, "F+,7,14,60", *FEMALES], 2),
        (["K,0.5,1,20", *MALES, "M+,7,19,60", *FEMALES, "F+,7,14,60"], 6),
        ([*MALES, "M+,,19,60", *FEMALES, "F+,,14,60", "+,14,33,120"], 10),
    ],
    ids=[
        *("below", "above", "footnote", "mean after", "mean before", "a lost jar"),
        *("subtotals", "subtotals above", "a control first", "only the grand total has a dose"),
    ],
)
@pytest.mark.parametrize(
    "model",
    [BINOMIAL, "'cbind(dead, n - dead) ~ dose'", "'dead ~ dose + offset(log(n))' --family poisson"],
)
def test_a_total_is_named(fit, rows, line, model):
    assert_refused(fit(rows, model), f"line {line} of data.csv", "total")


def test_a_total_of_counts_alone(fit):
    assert_refused(fit([*ROWS, TOTAL], "'dead ~ dose' --family poisson"), "line 6 ", "total")


def test_a_word_supports_arithmetic_that_would_not_be_enough(fit):
    assert_refused(fit([*ROWS, "合計,,36,"], "'dead ~ 1' --family poisson"), "line 6 ", "total")
    assert fit([*ROWS, "E,16,36,20"], "'dead ~ 1' --family poisson").status == 0
    assert fit([*ROWS, "Total,16,19,20"]).status == 0


@pytest.mark.parametrize("share", ["0.457", "0.45", "45%", "0.4525"])
def test_a_total_of_proportions(fit, share):
    shares = ["10%", "30%", "55%", "86%"] if "%" in share else ["0.1", "0.3", "0.55", "0.86"]
    rows = [
        f"{2**at},{p},{n}" for at, (p, n) in enumerate(zip(shares, [20, 20, 20, 21], strict=True))
    ]
    outcome = fit([*rows, f"15,{share},81"], "'p ~ dose' --weights n", "dose,p,n")
    assert_refused(outcome, "line 6 ", "total")


def test_a_word_in_place_of_the_dose_is_called_a_total(fit):
    assert_refused(fit([*ROWS, ",Yhdessä,36,80"]), "line 6 ", "the total of 4 rows above")


@pytest.mark.parametrize(("dose", "options"), [("", ""), ("-", ""), ("all", "--na all")])
def test_a_total_that_is_dropped_does_no_harm(fit, dose, options):
    expected = estimates(fit(ROWS))
    outcome = fit([*ROWS, f"Total,{dose},36,80"], f"{BINOMIAL} {options} --na -")
    assert estimates(outcome) == expected
    assert "line 6 " in outcome.err


def test_a_mean_is_named_even_if_its_total_is_dropped(fit):
    rows = [*ROWS[:3], "D,8,18,20"]
    assert_refused(fit([*rows, "x,3.75,9.25,20"]), "line 6 ", "mean")
    assert_refused(fit([*rows, "Total,,37,80", "x,3.75,9.25,20"]), "line 7 ", "mean")


def test_totals_of_groups_that_are_mixed_together(fit):
    mixed = [row for pair in zip(MALES, FEMALES, strict=True) for row in pair]
    rows = [*mixed, "M,7,19,60", "F,7,14,60"]
    assert_refused(fit(rows, f"{BINOMIAL} --by jar"), "line 8 ", "total")
    assert_refused(fit(rows, "'dead/n ~ dose + jar'"), "line 8 ", "total")


def test_a_total_of_replicate_columns(fit):
    rows = ["1,1,3,20", "2,5,8,20", "4,14,10,20", "7,20,21,60"]
    outcome = fit(rows, f"{BINOMIAL} --stack dead=a,b", "dose,a,b,n")
    assert_refused(outcome, "line 5 ", "total")


@pytest.mark.parametrize("run", [5, 150, 700, 20_000])
def test_subtotals_in_a_long_table(run):
    random = np.random.default_rng(run)
    trials = random.integers(5, 30, (20_000 // run, run))
    events = random.binomial(trials, 0.3)
    honest = pd.DataFrame({"dead": events.ravel(), "n": trials.ravel()})
    cloglog_cli.fit(honest, "dead/n ~ 1", intervals="none")
    totalled = {
        name: np.column_stack([values, values.sum(axis=1)]).ravel()
        for name, values in (("dead", events), ("n", trials))
    }
    with pytest.raises(cloglog_cli.InputError, match=f"total of {run:,} rows above"):
        cloglog_cli.fit(pd.DataFrame(totalled), "dead/n ~ 1")


def test_totals_of_mixed_groups_in_a_long_table():
    random = np.random.default_rng(3)
    rows = pd.DataFrame(
        {"g": np.arange(3000) % 500, "dead": random.binomial(20, 0.3, 3000), "n": 20}
    )
    totalled = pd.concat([rows, rows.groupby("g", as_index=False).sum()], ignore_index=True)
    with pytest.raises(cloglog_cli.InputError, match=r"index 3000 .* total of 6 rows"):
        cloglog_cli.fit(totalled, "dead/n ~ 1", by="g")


@pytest.mark.parametrize(
    "counts", [[1, 1, 2, 4, 8], [8, 4, 2, 1, 1], [1, 2, 3, 5, 8, 13, 21, 34, 55], [1, 2, 3] * 9]
)
def test_a_series_is_no_total(fit, counts):
    rows = [f"{at},{count}" for at, count in enumerate(counts)]
    assert fit(rows, "'y ~ x' --family poisson", "x,y").status == 0


@pytest.mark.parametrize("kind", study.HONEST)
def test_honest_tables_are_seldom_refused(kind):
    assert study.refusals(study.HONEST[kind], 150) <= 1


@pytest.mark.parametrize("kind", study.TOTALLED)
def test_totals_are_seldom_missed(kind):
    assert study.refusals(study.TOTALLED[kind], 100) >= 95


def test_where_may_remove_a_total_but_does_not_hide_one(fit):
    rows = [*ROWS, TOTAL]
    assert estimates(fit(rows, f"{BINOMIAL} --where 'n < 80'")) == estimates(fit(ROWS))
    assert_refused(fit(rows, f"{BINOMIAL} --where 'dose > 1'"), "line 6 ", "total")
