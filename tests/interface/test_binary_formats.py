"""Workbooks and Parquet files hold typed numbers, and users' text as text."""

import csv
import datetime
import json
import math

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from driving import BEETLES, assert_refused, column, finish, write
from pyarrow import BufferReader, parquet
from python_calamine import CalamineWorkbook

import cloglog_cli
from cloglog_cli.output import parquet as parquet_output
from cloglog_cli.output import workbook

COMMANDS = [
    f"fit {BEETLES}",
    "fit budworm.csv 'dead/n ~ log(dose)' --by sex",
    f"compare {BEETLES} 'dead/exposed ~ 1'",
    "predict model.json --at sex=M,F --at dose=1,2",
    "interpret model.json",
    "convert 0.1 0.4",
]
LABELS = [
    "=1+1",
    "{=SUM(A1)}",
    "https://example.org",
    "007",
    "1e3",
    "TRUE",
    "<r><t>a</t></r>",
    "a\x1b[31m\x07b",
    "_x0041_",
    "two\nlines",
    "対照",
]


def sheet_cells(path, name):
    book = CalamineWorkbook.from_path(path)
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python()


def sheet_rows(path, name):
    header, *rows = sheet_cells(path, name)
    return [
        dict(zip(header, [None if cell == "" else cell for cell in row], strict=True))
        for row in rows
    ]


def to_16_digits(row):
    return {name: float(f"{x:.16g}") if isinstance(x, float) else x for name, x in row.items()}


def read_back(path, name):
    return sheet_rows(path, name) if path.endswith("xlsx") else parquet.read_table(path).to_pylist()


@pytest.mark.parametrize("command", COMMANDS)
def test_they_hold_what_the_json_does(cloglog, model, command):
    whole = cloglog(f"{command} --format json").json()
    assert cloglog(f"{command} -o out.xlsx").status == 0
    for name in set(whole) - {"notes", "model", "checksum", "format_version"}:
        assert sheet_rows("out.xlsx", name) == list(map(to_16_digits, whole[name]))
        assert cloglog(f"{command} --table {name} -o out.parquet").status == 0
        assert read_back("out.parquet", name) == whole[name]


@pytest.mark.parametrize("path", ["out.xlsx", "out.parquet"])
def test_labels_stay_text(cloglog, path):
    with open("data.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["=g", "y", "n"], *([label, 3, 10] for label in LABELS)])
    for line, name in [
        ("fit data.csv 'y/n ~ 1' --by =g", "coefficients"),
        ("predict --equation y data.csv", "predictions"),
    ]:
        assert cloglog(f"{line} -o {path}").status == 0
        assert column(read_back(path, name), "=g") == LABELS
        if path.endswith("xlsx"):
            cells = openpyxl.load_workbook(path)[name]["A"]
            assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_passing_column_is_numbers_in_a_workbook_only_if_nothing_is_lost(cloglog):
    write("data.csv", "x,n,code,long,plot\n1,12,007,12345678901234567,1.1\n2,1.50,8,1,1.10\n")
    cloglog("predict --equation x data.csv -o out.xlsx")
    rows = sheet_rows("out.xlsx", "predictions")
    assert column(rows, "n") == [12, 1.5]
    assert column(rows, "code") == ["007", "8"]
    assert column(rows, "long") == ["12345678901234567", "1"]
    assert column(rows, "plot") == ["1.1", "1.10"]


def test_a_workbook_shows_the_digits_of_the_table_for_people(cloglog):
    cloglog(f"fit {BEETLES} -o out.xlsx")
    shown = [cell.number_format for cell in openpyxl.load_workbook("out.xlsx")["coefficients"][2]]
    assert shown[1:5] == ["0.000", "0.000", "0.00", "0.0E+00"]


def test_notes_and_infinite_figures(workdir):
    cloglog_cli.fit("endometrial.csv", "HG ~ NV", output="out.xlsx")
    model = cloglog_cli.fit("endometrial.csv", "HG ~ NV", output=workdir / "out.parquet")
    for path, infinity in [("out.xlsx", "Inf"), ("out.parquet", math.inf)]:
        row = read_back(path, "coefficients")[1]
        assert (row["estimate"], row["std_error"]) == (infinity, None)
    lines = sheet_cells("out.xlsx", "notes")
    assert [text for kind, text in lines if kind == "Note"] == model.notes != []
    metadata = parquet.read_metadata("out.parquet").metadata
    assert json.loads(metadata[b"cloglog.notes"]) == model.notes


def test_what_excel_cannot_hold_is_refused(cloglog, workdir, monkeypatch):
    write("data.csv", f"x,remark\n1,short\n2,{'😀' * 16_384}\n")
    assert_refused(cloglog("predict --equation x data.csv -o out.xlsx"), "Row 2 of 'remark'")
    assert_refused(cloglog("predict --equation x --at x=0:1:1048576 -o out.xlsx"), "1,048,576")
    assert not (workdir / "out.xlsx").exists()
    monkeypatch.setattr(workbook, "MOST_SHEET_ROWS", 4)
    assert cloglog("predict --equation x --at x=1,2,3 -o out.xlsx").status == 0


def test_parquet_is_written_a_group_of_rows_at_a_time(cloglog, monkeypatch):
    monkeypatch.setattr(parquet_output, "_GROUP_BYTES", 1)
    write("data.csv", "x,id,pad\n" + f"1,,{'p' * 500}\n" * 10_000 + "2,007,p\n")
    assert cloglog("predict --equation x data.csv -o out.parquet").status == 0
    assert parquet.read_metadata("out.parquet").num_row_groups > 1
    found = parquet.read_table("out.parquet").to_pydict()
    assert (found["id"], found["x"]) == ([None] * 10_000 + ["007"], [1] * 10_000 + [2])


@pytest.mark.parametrize("source", ["parts/a.parquet", "parts"])
def test_columns_that_pass_from_parquet_to_parquet_keep_their_types(cloglog, workdir, source):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
    given = pa.table({"x": [1, 2, 3], "id": [2**60, None, 7], "day": days, "code": ["007"] * 3})
    (workdir / "parts").mkdir()
    parquet.write_table(given, "parts/a.parquet")
    assert cloglog(f"predict --equation x {source} --where 'x < 3' -o out.parquet").status == 0
    assert parquet.read_table("out.parquet", columns=given.column_names) == given[:2]


def test_parts_of_different_types_are_refused(cloglog, workdir):
    (workdir / "parts").mkdir()
    for name, value in [("a", 1), ("b", 1.5)]:
        parquet.write_table(pa.table({"x": [1], "z": [value]}), f"parts/{name}.parquet")
    assert_refused(cloglog("predict --equation x parts -o out.parquet"), "'z' is int64")


@pytest.mark.parametrize("path", ["out.xlsx", "out.parquet"])
def test_a_dataframes_columns_are_written_too(workdir, path):
    rows = pd.DataFrame({"x": [0.0], "count": [3], "code": ["007"], "kind": pd.Categorical(["a"])})
    cloglog_cli.equation("x", link="logit").predict(rows, output=path)
    (row,) = read_back(path, "predictions")
    assert [row[name] for name in [*rows, "probability"]] == [0, 3, "007", "a", 0.5]


def test_parquet_can_be_piped():
    done = finish("convert", "0.5", "--link", "logit", "--format", "parquet")
    assert parquet.read_table(BufferReader(done.stdout))["predictor"].to_pylist() == [0]


@pytest.mark.parametrize("options", ["-o out.xlsx --format csv", "--save out.parquet"])
def test_text_is_not_written_under_a_binary_name(cloglog, options):
    assert_refused(cloglog(f"fit {BEETLES} {options}"), "no program would open it")
