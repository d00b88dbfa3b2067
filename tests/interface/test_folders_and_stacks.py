"""Several files as one table, and replicate columns as rows."""

import os

import pandas as pd
import pytest
from driving import assert_refused, column, estimates, floats, rows_of, write

import cloglog_cli

MODEL = "'dead/n ~ sex + log(dose)' --intervals none --format json"
WIDE = "dose,d1,d2,n1,n2\n1,1,3,20,20\n2,5,8,20,19\n4,14,10,20,20\n8,18,,20,\n"
STACK = "--stack dead=d1,d2 --stack n=n1,n2"


@pytest.fixture
def expected(cloglog):
    return pytest.approx(estimates(cloglog(f"fit budworm.csv {MODEL}")))


@pytest.fixture(params=["csv", "csv.gz", "parquet"])
def parts(request, workdir):
    """Writes trial/sex=F/part-2.csv and so on. Returns a function that rewrites the last part."""

    def save(rows, path):
        getattr(rows, f"to_{request.param.split('.')[0]}")(path, index=False)
        return path

    for sex, rows in pd.read_csv("budworm.csv").groupby("sex"):
        os.makedirs(f"trial/sex={sex}")
        rows = rows.drop(columns="sex")
        save(rows[:3], f"trial/sex={sex}/part-2.{request.param}")
        last = save(rows[3:], f"trial/sex={sex}/part-10.{request.param}")
    for name in ("_SUCCESS", ".DS_Store", "README.txt", "sex=F/.part-2.csv", "sex=F/~$a.csv"):
        write(f"trial/{name}", "not data")
    write(f"trial/sex=F/part-3.{request.param}", "")
    return lambda change=lambda rows: rows: save(change(rows[3:]), last)


@pytest.mark.parametrize(
    "name", ["trial", "trial/", "'trial/*/part*'", "'trial/**/p*'", "'trial/s*'"]
)
def test_parts_are_one_table(cloglog, parts, expected, name):
    assert estimates(cloglog(f"fit {name} {MODEL}")) == expected


def test_parts_pass_through_in_order_whatever_the_order_of_their_columns(cloglog, parts):
    parts(lambda rows: rows[["n", "dose", "dead"]])
    rows = rows_of(cloglog("predict --equation dose trial"))
    assert floats(rows, "dose") == floats(rows, "predictor") == [1, 2, 4, 8, 16, 32] * 2
    assert column(rows, "sex") == ["F"] * 6 + ["M"] * 6


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda rows: rows.drop(columns="dead"), "lacks 'dead'"),
        (lambda rows: rows.assign(temp=25), "has 'temp'"),
        (lambda rows: rows.assign(dose=["8", "lost", "32"]), "'lost'"),
        (lambda rows: rows.assign(dead=21), "more events"),
    ],
)
def test_a_part_that_disagrees_is_named(cloglog, parts, change, phrase):
    path = parts(change)
    assert_refused(cloglog(f"fit trial {MODEL}"), path, phrase)


@pytest.mark.parametrize("name", ["trial", "'trial/*/*'"])
def test_no_part_is_overwritten(cloglog, parts, workdir, name):
    path = parts()
    before = (workdir / path).read_bytes()
    os.link(path, "same.json")
    for output in ("--save same.json", f"-o {path}"):
        assert_refused(cloglog(f"fit {name} {MODEL} {output}"), output.split()[1])
    assert (workdir / path).read_bytes() == before


def test_keys_are_decoded_and_may_be_missing(cloglog):
    for key in ("a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        os.makedirs(f"trial/site={key}/year=2024")
        write(f"trial/site={key}/year=2024/0.csv", "x\n1\n")
    rows = rows_of(cloglog("predict --equation year+x trial"))
    assert (column(rows, "site"), floats(rows, "predictor")) == (["", "a/b"], [2025, 2025])


def test_a_column_that_is_empty_in_one_part(cloglog):
    os.mkdir("trial")
    pd.DataFrame({"y": 1, "n": 4, "g": [float("nan")]}).to_parquet("trial/1.parquet")
    pd.DataFrame({"y": [1, 2], "n": 4, "g": ["a", "b"]}).to_parquet("trial/2.parquet")
    found = estimates(cloglog("fit trial 'y/n ~ g' --link identity --format json"))
    assert found == pytest.approx({"(Intercept)": 0.25, "gb": 0.25})


@pytest.mark.parametrize(
    ("files", "phrase"),
    [
        ({"a.txt": "x"}, "no Parquet or CSV"),
        ({"a.csv": "x\n1", "b.parquet": "x"}, "holds both"),
        (
            {"a.csv": "x,y\n1.250,1", "b.csv": "x;y\n1.250;1"},
            "b.csv has another format or delimiter",
        ),
        ({"a.csv": "x\n1", "k=1/b.csv": "x\n1"}, "key=value"),
        ({"a.csv": "x\n5%", "b.csv": "x\n5"}, "% sign"),
        ({"a.parquet": "x", "_delta_log/0.json": "{}"}, "Delta"),
    ],
)
def test_a_folder_that_is_no_table(cloglog, files, phrase):
    for name, text in files.items():
        os.makedirs(os.path.dirname(f"trial/{name}"), exist_ok=True)
        write(f"trial/{name}", text)
    assert_refused(cloglog("predict --equation x trial -o out.csv"), phrase)


def test_a_name_with_brackets_is_a_file_before_it_is_a_pattern(cloglog, expected):
    os.rename("budworm.csv", "trial [1].csv")
    assert estimates(cloglog(f"fit 'trial [1].csv' {MODEL}")) == expected
    assert_refused(cloglog(f"fit 'trial [2].csv' {MODEL}"), "No file")


@pytest.mark.parametrize("right", ["log(dose)", ".", "dose + factor(replicate)"])
def test_stacked_columns_fit_as_the_long_table(cloglog, right):
    write("wide.csv", WIDE)
    long = pd.wide_to_long(pd.read_csv("wide.csv"), ["d", "n"], "dose", "replicate").reset_index()
    long.rename(columns={"d": "dead"}).to_csv("long.csv", index=False)
    found = estimates(cloglog(f"fit wide.csv 'dead/n ~ {right}' {STACK} --format json"))
    line = f"fit long.csv 'dead/n ~ {right.replace('.', 'dose')}' --format json"
    assert found == pytest.approx(estimates(cloglog(line)))


def test_stacked_rows_pass_through(cloglog):
    write("wide.csv", WIDE)
    rows = rows_of(cloglog(f"predict --equation dead wide.csv {STACK}"))
    assert list(rows[0])[:4] == ["dose", "replicate", "dead", "n"]
    assert [",".join(list(row.values())[:5]) for row in rows[2:4] + rows[-1:]] == [
        "2,1,5,20,5.0",
        "2,2,8,19,8.0",
        "8,2,,,",
    ]


def test_stacking_from_python_joins_numbers_and_text():
    wide = pd.DataFrame({"id": ["a", "b"], "p1": [0.1, 0.2], "p2": ["0.3", "NA"]})
    found = cloglog_cli.convert(wide, column="p", link="identity", stack={"p": ["p1", "p2"]})
    assert found.id.tolist() == ["a", "a", "b", "b"]
    assert found.predictor.tolist() == pytest.approx([0.1, 0.3, 0.2, float("nan")], nan_ok=True)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--stack dead=d1,d2 --stack n=n1", "as many"),
        ("--stack dead=d1,d3", "no column 'd3'"),
        ("--stack dose=d1,d2", "would replace"),
        ("--stack d1,d2", "NAME="),
    ],
)
def test_a_bad_stack(cloglog, options, phrase):
    write("wide.csv", WIDE)
    assert_refused(cloglog(f"fit wide.csv 'dead/n ~ dose' {options}"), phrase)
