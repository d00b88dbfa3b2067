"""How `report` sets its tables and documents, and what it says when a figure cannot be had."""

import base64
import io
import re
import subprocess
import sys
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from driving import ENVIRONMENT, assert_refused, rows_of, write

import cloglog_cli
from cloglog_cli.inference.intervals import Interval, Method
from cloglog_cli.report.published.numbers import interval_cells, p_values

BIRTHS = "report birthwt.csv 'low ~ factor(race) + smoke + age' --link logit"
STRAINS = (
    "report strains.csv 'dead/n ~ log10(dose)' --link probit --floor estimate --by strain "
    "--dose dose --probability 0.5,0.9 --versus strain=lab"
)
POOLS = "report mosquitoes.csv 'positive ~ 1' --pool-size pool_size --by week --out-of 1000"
DILUTION = "report dilution.csv 'positive/wells ~ offset(log(cells))'"
AWKWARD = ["<b>x</b>", "=1+1", "a|b & c_d", "50% \\emph{$}"]


def shown(outcome):
    assert outcome.status == 0, outcome.err
    return re.sub(r"\s+", " ", outcome.out)


@pytest.mark.parametrize(
    ("three", "is_ratio", "text"),
    [
        ((2.2871, 1.4612, 3.6534), True, "2.29 (1.46–3.65)"),
        ((0.9613, 0.9012, 1.0234), True, "0.96 (0.90–1.02)"),
        ((1.0031, 1.0012, 1.0049), True, "1.003 (1.001–1.005)"),
        ((0.0, 0.0, 0.0312), True, "0 (0–0.031)"),
        ((np.inf, 2.512, np.inf), True, "∞ (2.51–∞)"),
        ((18.154, 15.492, 21.509), False, "18.2 (15.5–21.5)"),
        ((12345.6, 9876.5, 23456.7), False, "12,346 (9,876–23,457)"),
        ((-0.123, -0.456, 0.21), False, "−0.123 (−0.456 to 0.210)"),
        ((2.5e-7, 1.25e-7, 5e-7), False, "2.50 × 10⁻⁷ (1.25 × 10⁻⁷ to 5.00 × 10⁻⁷)"),
        ((np.nan, 3.2, np.nan), False, "NE (≥3.20)"),
    ],
)
def test_an_estimate_and_its_limits_are_one_cell(three, is_ratio, text):
    interval = Interval.of(*np.array(three)[:, None], Method.WALD)
    with np.errstate(all="ignore"):
        assert str(interval_cells(interval, 3, is_ratio)[0]) == text


def test_p_values_are_as_journals_ask():
    values = np.array([2e-7, 0.0012, 0.0496, 0.1507, 0.999, np.nan])
    assert p_values(values) == ["<0.001", "0.001", "0.050", "0.15", ">0.99", ""]


def test_a_regression_table_has_references_labels_and_digits(cloglog):
    labels = "--label race=Race --label race:1=White --label 'age=Age (years)' --per age=5"
    text = shown(cloglog(f"{BIRTHS} --crude {labels}"))
    assert "Race White 23/96 1 (reference) 1 (reference) 2 11/26 2.33 (0.93–5.77)" in text
    assert "smoke 30/74 vs 29/115" in text
    assert "Age (years), per 5" in text
    assert "2.328 (0.926–5.775)" in shown(cloglog(f"{BIRTHS} --crude --digits 4"))
    assert rows_of(cloglog(f"{BIRTHS} {labels} --format csv"))[0]["variable"] == "race"


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (f"{BIRTHS} --label agee=Age", "Did you mean 'age'?"),
        (f"{BIRTHS} --out-of 100", "--out-of goes with"),
        (f"{BIRTHS} --versus race=1", "--reference"),
        (f"{BIRTHS} --probability 0.9", "--dose"),
        (f"{BIRTHS} --x age", "--plot"),
        (f"{STRAINS} --crude", "regression terms"),
        (STRAINS.replace("=lab", "=lba"), "Did you mean 'lab'?"),
        (f"{POOLS} --firth", "without --firth"),
        (f"{DILUTION} --link logit", "cloglog link"),
    ],
)
def test_what_does_not_suit_the_table_is_refused(cloglog, line, phrase):
    assert_refused(cloglog(line), phrase)


def test_a_group_that_fails_or_has_no_reference_keeps_its_row(cloglog):
    moths = pd.read_csv("budworm.csv")
    bad = moths.query("sex == 'F'").assign(sex="bad", dose=lambda rows: rows.dose - 1, dead=5)
    lone = moths.query("sex == 'F'").assign(site="b")
    pd.concat([moths.assign(site="a"), bad.assign(site="a"), lone]).to_csv("sites.csv", index=False)
    line = "report sites.csv 'dead/n ~ log(dose)' --by site,sex --dose dose --versus sex=M"
    outcome = cloglog(f"{line} --format csv")
    assert outcome.status == 3
    table = pd.read_csv(io.StringIO(outcome.out)).set_index(["site", "sex"])
    assert "The fit failed" in table.note["a", "bad"]
    assert table.tested["a", "bad"] == 100
    assert "no reference group" in table.note["b", "F"]
    assert table.dose_50["b", "F"] == pytest.approx(table.dose_50["a", "F"])
    text = cloglog(line).out
    mark = re.search(r"bad(\S)", text)[1]
    assert f"\n{mark} The fit failed" in text
    assert "Left out, for lack of an estimate: a/bad" in " ".join(text.split())


def test_separation_is_a_footnote(cloglog):
    write("few.csv", "g,y,n\na,4,10\nb,0,10\n")
    text = shown(cloglog("report few.csv 'y/n ~ g' --link logit"))
    assert re.search(r"bᵃᵇ 0/10 0 \(0–0.\d+\)", text)
    assert "ᵃ No events at this level." in text


def test_heterogeneity_is_on_by_default_and_can_be_turned_off(cloglog):
    write("wide.csv", "dose,dead,n\n1,2,50\n2,25,50\n4,15,50\n8,45,50\n16,40,50\n")
    line = "report wide.csv 'dead/n ~ log(dose)' --dose dose"
    (row,) = cloglog(f"{line} --format json").json()["report"]
    assert row["heterogeneity"] == pytest.approx(row["pearson"] / 3)
    assert "allow for heterogeneity" in shown(cloglog(line))
    (row,) = cloglog(f"{line} --heterogeneity 0 --format json").json()["report"]
    assert row["heterogeneity"] == 1


def test_each_field_has_its_own_words(cloglog):
    assert "ᵃ No positive pools." in shown(cloglog(POOLS))
    assert "1 in 115" in shown(cloglog(DILUTION))
    tubes = "mpn.csv 'pos/n ~ offset(log(grams))'"
    assert "Rate per gram" in shown(cloglog(f"report {tubes}"))
    for grams in (1, 0.1):
        assert "42.73 per gram" in shown(cloglog(f"interpret {tubes} --at grams={grams}"))
    for newborn in (0, 3):
        write("sera.csv", f"age,pos,n\n0,{newborn},20\n2,4,20\n5,9,20\n10,15,20\n")
        for side in ("offset(log(age))", "log(age)"):
            outcome = cloglog(f"fit sera.csv 'pos/n ~ {side}'")
            assert outcome.err
            assert "control" not in outcome.err


@pytest.fixture
def awkward(workdir):
    rows = pd.DataFrame({"g": AWKWARD, "y": [3, 5, 7, 9], "n": 20})
    rows.to_csv("awkward.csv", index=False)
    return "report awkward.csv 'y/n ~ g' --label 'g=<i>&'"


def test_labels_stay_text_in_every_format(cloglog, awkward):
    for name in ("a.html", "a.md", "a.tex", "a.docx", "a.xlsx"):
        assert cloglog(f"{awkward} -o {name}").status == 0
    for name in ("a.html", "a.md"):
        text = Path(name).read_text("utf-8")
        assert "&lt;b&gt;x" in text
        assert not re.search("<b>x|<i>", text)
    assert "a\\|b" in Path("a.md").read_text("utf-8")
    assert "50\\% \\textbackslash{}emph\\{\\$\\}" in Path("a.tex").read_text("utf-8")
    assert {cell.text for cell in docx.Document("a.docx").tables[0].columns[0].cells} >= {*AWKWARD}
    book = openpyxl.load_workbook("a.xlsx")
    assert {cell.value for cell in book["formatted"]["A"] if cell.data_type == "s"} >= {*AWKWARD}
    assert (book.sheetnames[:2], book.active.title) == (["report", "tests"], "formatted")


@pytest.mark.parametrize(
    "line", [BIRTHS, STRAINS, POOLS, DILUTION], ids=lambda line: line.split()[1]
)
def test_a_web_page_is_one_file_with_its_figure_and_methods(cloglog, line):
    assert cloglog(f"{line} -o page.html").status == 0
    page = Path("page.html").read_text("ascii")
    (image,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert b"<text" in base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))
    assert page.count("</table>") == 2
    assert f"cloglog {cloglog_cli.__version__}." in page
    assert "<html" not in cloglog(f"{line} --format html --table report").out


def test_a_word_document_has_its_tables_figure_and_methods(cloglog):
    assert cloglog(f"{STRAINS} --label effective_dose=LC --y-scale link -o lc50.docx").status == 0
    document = docx.Document("lc50.docx")
    cells = [" ".join(cell.text.split()) for row in document.tables[0].rows for cell in row.cells]
    assert {"LC50 (95% CI)", "18.2 (15.5–21.5)", "5.85 (4.61–7.43)"} <= set(cells)
    assert len(document.inline_shapes) == 1
    methods = document.paragraphs[-1].text
    for phrase in ("probit link", "12 rows", "profile-likelihood", "(floor) was estimated"):
        assert phrase in methods


def test_other_commands_write_word_tables_too(cloglog):
    assert cloglog("fit beetles.csv 'dead/exposed ~ concentration' -o fit.docx").status == 0
    assert docx.Document("fit.docx").tables[0].cell(1, 1).text == "-9.755"


def test_a_document_of_very_many_rows_says_why_it_has_no_figure(cloglog):
    pd.DataFrame({"g": [f"g{at}" for at in range(120)], "y": 5, "n": 9}).to_csv(
        "many.csv", index=False
    )
    outcome = cloglog("report many.csv 'y/n ~ g' --intervals wald -o many.html")
    assert outcome.status == 0
    assert "no figure" in outcome.err


def test_the_plot_has_the_words_and_figures_of_the_table(cloglog):
    assert cloglog(f"{BIRTHS} --crude --label race:2=Black --plot forest.svg").status == 0
    drawn = Path("forest.svg").read_text("utf-8")
    assert all(text in drawn for text in ("Black", "2.33 (0.93–5.77)", "Odds ratio"))


def test_python_gives_tidy_columns_that_show_as_the_table(workdir):
    table = cloglog_cli.report("birthwt.csv", "low ~ factor(race)", link="logit")
    assert isinstance(table, pd.DataFrame)
    assert "2.33 (0.93–5.77)" in repr(table)
    assert "<caption>Odds ratios for low" in table._repr_html_()
    assert list(table.tests.df) == [2]
    assert "logit link" in table.attrs["methods"]
    assert type(table[["estimate"]]) is pd.DataFrame
    table["estimate"] = 0.0
    assert "2.33" not in repr(table) + table._repr_html_()
    tests = cloglog_cli.report("birthwt.csv", "low ~ factor(race)", table="tests")
    assert list(tests.test) == ["race"]


@pytest.mark.parametrize("first", ["pass", "from cloglog_cli.report.tables import Table"])
def test_report_names_the_function_whatever_is_imported_first(first):
    code = f"{first}; from cloglog_cli import report; import cloglog_cli as c; c.fit"
    code += "; assert callable(report) and c.report is report"
    subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, check=True)


def test_a_document_says_which_checks_failed(cloglog):
    for link, verdict in (("cloglog", "No check failed"), ("loglog", "Link test")):
        line = f"report beetles.csv 'dead/exposed ~ concentration' --link {link} -o page.html"
        assert cloglog(line).status == 0
        assert f"<h2>Checks</h2>\n<p>{verdict}" in Path("page.html").read_text("ascii")


def test_groups_that_share_clusters_are_not_tested(cloglog):
    line = "report bacteria.csv 'y ~ 1' --event y --by week --cluster ID --format json"
    found = cloglog(line).json()
    assert found["tests"] == []
    assert any("share clusters" in note for note in found["notes"])


def test_bands_and_f_tests_are_in_words(cloglog):
    line = "report birthwt.csv 'low ~ cut(age, c(-Inf, 20, 30, Inf))' --covariance robust"
    text = shown(cloglog(line))
    assert re.search(r"age ≤20 23/69 .* >20 to 30 .* >30 ", text)
    assert " 2, 188 " in text


def test_blank_samples_do_not_hide_that_all_were_positive(cloglog):
    write("all.csv", "cells,pos,n\n0,0,6\n10,6,6\n100,6,6\n")
    assert "All were positive" in shown(cloglog("report all.csv 'pos/n ~ offset(log(cells))'"))
