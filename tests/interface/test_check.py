"""`check` as users meet it: its two forms, its reasons and its plot."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from driving import BEETLES, assert_refused, column, rows_of, write

import cloglog_cli as c

BIRTHS = "birthwt.csv 'low ~ lwt + smoke'"


def test_a_failed_check_says_what_to_try_and_is_no_error(cloglog):
    outcome = cloglog(f"check {BEETLES} --link logit --format csv")
    checks = {row["check"]: row for row in rows_of(outcome)}
    assert checks["link_test"]["result"] == "failed"
    assert "Try another link" in checks["link_test"]["meaning"]
    assert checks["calibration_slope"]["result"] == "needs --folds"
    assert all(row["meaning"] for row in checks.values())
    assert (
        "passed"
        in cloglog(f"check {BEETLES} --link logit --level 0.99").out.split("link_test")[1][:70]
    )


@pytest.mark.parametrize("folds", ["", "--folds 5"])
def test_a_saved_model_knows_its_own_rows(cloglog, folds):
    cloglog(f"fit {BIRTHS} --save m.json")
    saved = cloglog(f"check m.json birthwt.csv {folds}")
    assert saved.out == cloglog(f"check {BIRTHS} {folds}").out
    assert cloglog(f"check - birthwt.csv {folds}", Path("m.json").read_bytes()).out == saved.out


def test_where_picks_the_new_rows(cloglog):
    cloglog(f"fit {BIRTHS} --where 'age < 23' --save m.json")
    assert "the fitted rows" in cloglog("check m.json birthwt.csv").out
    assert "new rows;" in cloglog("check m.json birthwt.csv --where 'age >= 23'").out
    assert_refused(cloglog("check m.json birthwt.csv --where 'age > 22' --folds 5"), "--folds")


def test_new_rows_may_be_too_few_to_teach_a_term(cloglog):
    cloglog("fit beetles.csv 'dead/exposed ~ poly(concentration, 3)' --save m.json")
    write("new.csv", "concentration,dead,exposed\n55,0,30\n60,0,30\n")
    rows = rows_of(cloglog("check m.json new.csv --format csv"))
    results = dict(zip(column(rows, "check"), column(rows, "result"), strict=True))
    assert (results["auc"], results["calibration_intercept"]) == ("one outcome", "failed")
    assert "too high" in rows[3]["meaning"]


def test_a_failed_group_keeps_its_rows_and_says_why(cloglog):
    good = "".join(f"a,{dose},{dead},20\n" for dose, dead in enumerate([0, 2, 7, 11, 16]))
    write("d.csv", f"g,dose,dead,n\n{good}b,0,3,20\nb,1,5,20\nb,2,15,20\nc,,1,20\n")
    outcome = cloglog("check d.csv 'dead/n ~ log(dose)' --by g --folds 3 --format csv --plot p.svg")
    assert outcome.status == 3
    rows = rows_of(outcome._replace(status=0))
    assert {row["result"] for row in rows if row["g"] != "a"} == {"no fit"}
    assert column(rows, "g") == [name for name in "abc" for _ in range(7)]
    assert "(g = b): The fit failed." in outcome.err


def test_a_level_that_the_other_folds_lack_is_left_out_and_counted(cloglog):
    data = pd.read_csv("budworm.csv")
    data.loc[3, "sex"] = "X"
    data.to_csv("d.csv", index=False)
    outcome = cloglog("check d.csv 'dead/n ~ sex + log(dose)' --folds 4")
    assert "leave out 1 row with no prediction" in outcome.err
    assert "line 5 of d.csv alone sets a coefficient" in outcome.out


def test_influence_names_the_line_within_its_file(cloglog):
    Path("parts").mkdir()
    shutil.copy("beetles.csv", "parts/a.csv")
    header = Path("beetles.csv").read_text().splitlines()[0]
    odd = {"concentration": "76", "dead": "30", "exposed": "60"}
    write("parts/b.csv", f"{header}\n\n{','.join(odd[name] for name in header.split(','))}\n")
    line = "check parts 'dead/exposed ~ concentration' --table influence --influential 1"
    (row,) = rows_of(cloglog(f"{line} --format csv"))
    assert row["line"] == "3"
    assert "b.csv" in row["place"]


def test_counts_have_no_scores_of_probabilities(cloglog):
    outcome = cloglog("check counts.csv 'z ~ x' --family poisson --folds 5 --format csv")
    expected = ["calibration_intercept", "calibration_slope", "link_test"]
    assert column(rows_of(outcome), "check")[:3] == expected


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (f"{BIRTHS} --folds 1", "from 2 to 1,000"),
        (f"{BIRTHS} --folds 1001", "from 2 to 1,000"),
        ("knockdown.csv 'dead/n ~ log(hours)' --cumulative hours --folds 2", "two or more"),
        (f"{BIRTHS} --plot p.png --x race", "race"),
        ("birthwt.csv beetles.csv", "model"),
        ("m.json absent.csv", "absent.csv"),
        ("m.json birthwt.csv --link logit", "a saved model has its own"),
        ("m.json birthwt.csv -o birthwt.csv", "birthwt.csv"),
    ],
)
def test_refusals(cloglog, line, phrase):
    cloglog(f"fit {BIRTHS} --save m.json")
    assert_refused(cloglog(f"check {line}"), phrase)


@pytest.mark.parametrize(
    ("line", "texts"),
    [
        (BIRTHS, ["Calibration", "Quantile residual", "Cook's distance", "ROC curve"]),
        (f"{BIRTHS} --x lwt --panel smoke --y-scale percent", ["smoke = 1: Influence", "risk (%)"]),
        ("budworm.csv 'dead/n ~ log(dose)' --by sex --y-scale link", ["cloglog scale", ">F<"]),
        ("rossi.csv 'arrest ~ fin' --duration week --x fin", ["one period", ">yes<"]),
        ("counts.csv 'z ~ x' --family poisson --title Mine", ["Observed mean", "Mine"]),
    ],
)
def test_the_plot(cloglog, line, texts):
    assert cloglog(f"check {line} --plot p.svg").status == 0
    drawn = Path("p.svg").read_text()
    assert [text for text in texts if text not in drawn] == []


def test_python_needs_rows_for_a_loaded_model(workdir):
    model = c.fit("beetles.csv", "dead/exposed ~ concentration", save="m.json")
    with pytest.raises(c.InputError, match="Give the rows"):
        c.load("m.json").check()
    pd.testing.assert_frame_equal(c.load("m.json").check("beetles.csv"), model.check())


def test_python_shows_the_checks_with_their_meaning(workdir):
    data = pd.read_csv("budworm.csv").replace({"M": "<b>"})
    table = c.check(data, "dead/n ~ dose", by="sex", link="cauchit", level=0.5)
    assert table.influence["sex"].tolist() == ["<b>"] * 5 + ["F"] * 5
    assert "Link test: adding η² improves" in repr(table)
    html = table._repr_html_()
    assert "<li>sex = F. Link test" in html
    assert "<b>" not in html
    assert type(table.head(2)) is pd.DataFrame
    table["mine"] = 1
    assert "mine" in repr(table)
