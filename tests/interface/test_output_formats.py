"""Every format carries the right numbers, and users' labels stay text in each."""

import csv
import gzip
import io
import json
import math
import re
from xml.etree import ElementTree

import pytest
from driving import BEETLES, BEETLES_ESTIMATES, column, floats, rows_of, write
from markdown_it import MarkdownIt

EXTENSIONS = {
    "table": "txt",
    "csv": "csv",
    "tsv": "tsv",
    "json": "json",
    "markdown": "md",
    "html": "html",
    "latex": "tex",
}
COMMANDS = {
    f"fit {BEETLES}": ("coefficients", "estimate"),
    f"compare {BEETLES}": ("models", "aic"),
    "predict model.json budworm.csv": ("predictions", "probability"),
    "interpret model.json": ("effects", "estimate"),
    "convert 0.1 0.4": ("conversions", "predictor"),
    "convert --column concentration --from cumhaz beetles.csv": ("conversions", "predictor"),
}


def from_html(text):
    rows = list(ElementTree.fromstring(text).iter("tr"))
    assert not [element for row in rows for cell in row for element in cell], "markup in a cell"
    return [[cell.text or "" for cell in row] for row in rows]


def from_latex(text):
    lines = [line.removesuffix(r" \\") for line in text.splitlines() if line.endswith(r" \\")]
    return [[cell.strip("$").replace(r"\_", "_") for cell in line.split(" & ")] for line in lines]


READERS = {
    "csv": lambda text: list(csv.reader(io.StringIO(text, newline=""))),
    "tsv": lambda text: list(csv.reader(io.StringIO(text, newline=""), delimiter="\t")),
    "html": from_html,
    "markdown": lambda text: from_html(
        MarkdownIt().enable(["table", "strikethrough"]).render(text)
    ),
    "latex": from_latex,
}


def cells(outcome, format_name, name):
    assert outcome.status == 0, outcome.err
    header, *rows = READERS[format_name](outcome.out)
    assert {len(row) for row in rows} == {len(header)}
    return [row[header.index(name)] for row in rows]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_carries_the_numbers_of_the_json(cloglog, model, command):
    table, name = COMMANDS[command]
    true = column(cloglog(f"{command} --format json").json()[table], name)
    for format_name in READERS:
        found = cells(cloglog(f"{command} --format {format_name}"), format_name, name)
        tolerance = 0 if format_name in ("csv", "tsv") else 5e-3
        assert list(map(float, found)) == pytest.approx(true, rel=tolerance, abs=0), format_name


@pytest.mark.parametrize("format_name", EXTENSIONS)
def test_the_extension_picks_the_format(cloglog, workdir, format_name):
    name = f"out.{EXTENSIONS[format_name]}"
    assert cloglog(f"fit {BEETLES} -o {name}") == (0, "", "")
    assert (workdir / name).read_text() == cloglog(f"fit {BEETLES} --format {format_name}").out
    assert "-9.755" in (workdir / name).read_text()


def test_format_overrides_the_extension(cloglog, workdir):
    cloglog(f"fit {BEETLES} -o out.csv --format json")
    rows = json.loads((workdir / "out.csv").read_text())["coefficients"]
    assert column(rows, "estimate") == pytest.approx(BEETLES_ESTIMATES)


def test_output_can_be_compressed(cloglog, workdir):
    cloglog(f"fit {BEETLES} -o out.tsv.gz")
    assert gzip.decompress((workdir / "out.tsv.gz").read_bytes()).startswith(b"term\testimate\t")


def test_table_picks_the_table(cloglog):
    rows = rows_of(cloglog(f"fit {BEETLES} --format csv --table summary"))
    assert floats(rows, "aic") == pytest.approx([33.930237])
    nested = f"compare {BEETLES} 'dead/exposed ~ 1' --format csv --table tests"
    assert floats(rows_of(cloglog(nested)), "statistic") == pytest.approx([284.20245 - 3.732198])


@pytest.mark.parametrize("format_name", READERS)
def test_a_table_with_no_rows_keeps_its_header(cloglog, format_name):
    outcome = cloglog(f"compare {BEETLES} --format {format_name} --table tests")
    assert READERS[format_name](outcome.out) == [
        ["smaller", "larger", "df", "statistic", "p_value", "test"]
    ]


def test_quiet_silences_notes_and_nothing_else(cloglog):
    line = "fit endometrial.csv 'HG ~ NV' --format json"
    loud, quiet = cloglog(line), cloglog(f"{line} -q")
    assert "--firth" in loud.err
    assert quiet == (0, loud.out, "")
    assert "no column 'age'" in cloglog("fit endometrial.csv 'HG ~ age' -q").err


def test_infinite_and_undefined_figures(cloglog):
    line = "fit endometrial.csv 'HG ~ NV' --format"
    row = json.loads(cloglog(f"{line} json").out, parse_constant=pytest.fail)["coefficients"][1]
    assert (row["estimate"], row["std_error"], row["profile_high"]) == ("Inf", None, "Inf")
    row = rows_of(cloglog(f"{line} csv"))[1]
    assert (row["estimate"], row["std_error"], row["profile_high"]) == ("Inf", "", "Inf")


def grouped_by(cloglog, labels, format_name):
    text = io.StringIO()
    csv.writer(text).writerows([["g", "y", "n"], *([label, 3, 10] for label in labels)])
    write("data.csv", text.getvalue())
    return cloglog(f"fit data.csv 'y/n ~ 1' --by g --format {format_name}")


MARKED_UP = [
    "[bold red]a[/]",
    "[/oops]",
    ":smile:",
    "<b>a</b> &amp; <!--",
    "a|b\\|c",
    "*a* _b_ `c` ~~d~~",
    "[a](b) ![c](d)",
    'a,"b"',
    r"\input{a} 5% $x^2$ #1",
    "対照 é",
]


@pytest.mark.parametrize("format_name", ["csv", "tsv", "html", "markdown"])
def test_labels_read_back_as_typed(cloglog, format_name):
    assert cells(grouped_by(cloglog, MARKED_UP, format_name), format_name, "g") == MARKED_UP


def test_labels_in_json_and_for_people(cloglog):
    assert column(grouped_by(cloglog, MARKED_UP, "json").json()["summary"], "g") == MARKED_UP
    printed = grouped_by(cloglog, MARKED_UP, "table").out
    assert [label for label in MARKED_UP if label not in printed] == []


def test_labels_in_latex(cloglog):
    printed = grouped_by(cloglog, [r"\input{a}", "[1] 5% & $x^2$ #a_b~"], "latex").out
    assert r"\textbackslash{}input\{a\} &" in printed
    assert r"{[}1] 5\% \& \$x\textasciicircum{}2\$ \#a\_b\textasciitilde{} &" in printed


CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
ESCAPES = "red\x1b[31m\x07\x9b2J\u202e\r\nend"


@pytest.mark.parametrize("format_name", ["table", "markdown", "html", "latex"])
@pytest.mark.parametrize(
    "line",
    [
        "fit data.csv 'y/n ~ 1' --by g",
        "fit data.csv 'y/n ~ g' --plot -",
        "fit data.csv 'y/n ~ g' --reference g=a",
        "fit data.csv 'y/n ~ g' --reference g=neither",
        "predict --equation n data.csv",
    ],
)
def test_terminal_escapes_in_labels_are_disarmed(cloglog, line, format_name):
    write("data.csv", f'g,y,n\n"{ESCAPES}",0,10\na,3,10\n')
    _, out, err = cloglog(f"{line} --format {format_name}")
    assert "red" in out + err
    assert CONTROLS.findall(out + err) == []


FORMULAS = ["=1+1", "@SUM(A1)", "+SUM(A1)", "-2+SUM(A1)"]


@pytest.mark.parametrize("format_name", ["csv", "tsv"])
def test_a_spreadsheet_will_not_run_a_result_label(cloglog, format_name):
    found = cells(grouped_by(cloglog, [*FORMULAS, "+/+", "-5"], format_name), format_name, "g")
    assert found == [*(f"'{label}" for label in FORMULAS), "+/+", "-5"]


@pytest.mark.parametrize("copies", [1, 3000], ids=["small", "large"])
@pytest.mark.parametrize("command", ["predict --equation x", "convert --column x"])
def test_cells_pass_through_as_typed(cloglog, command, copies):
    typed = [*FORMULAS, "007", "1.50", "NA", "1e3", "", "TRUE", "a b"] * copies
    write("data.csv", "x,=a\n" + "".join(f"0.50,{cell}\n" for cell in typed))
    for format_name in ("csv", "tsv"):
        outcome = cloglog(f"{command} data.csv --format {format_name}")
        assert cells(outcome, format_name, "=a") == typed
        assert set(cells(outcome, format_name, "x")) == {"0.50"}


def test_json_keeps_codes_as_text(cloglog):
    write("data.csv", "x,id\n1,007\n2,12345678901234567890\n")
    rows = cloglog("predict --equation x data.csv --format json").json()["predictions"]
    assert column(rows, "id") == ["007", "12345678901234567890"]


@pytest.mark.parametrize("format_name", ["csv", "json", "html"])
def test_columns_that_share_a_name_all_pass_through(cloglog, format_name):
    write("data.csv", "x,a,a,,\n1,one,two,three,four\n")
    printed = cloglog(f"predict --equation x data.csv --format {format_name}").out
    assert re.findall("one|two|three|four", printed) == ["one", "two", "three", "four"]


@pytest.mark.parametrize("command", ["predict --equation x", "convert --column x"])
def test_an_added_column_never_replaces_one(cloglog, command):
    write("data.csv", "x,predictor\n0.5,mine\n")
    (row,) = rows_of(cloglog(f"{command} data.csv --link logit"))
    assert row["predictor"] == "mine"
    assert float(row["predictor_2"]) == (0.5 if "--equation" in command else 0)


@pytest.mark.parametrize("name", ["term", "status", "estimate"])
def test_a_group_column_and_a_result_column_do_not_collide(cloglog, name):
    write("data.csv", f"{name},y,n\nspring,3,10\n")
    (row,) = cloglog(f"fit data.csv 'y/n ~ 1' --by {name} --format json").json()["coefficients"]
    assert (row[f"{name}_2"], row["term"], row["status"]) == ("spring", "(Intercept)", "converged")
    assert row["estimate"] == pytest.approx(math.log(-math.log(0.7)))
