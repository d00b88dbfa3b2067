"""Workbooks as people lay them out give the model of the plain table."""

import csv
import datetime
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
from driving import ROOT, assert_refused, column, estimates, floats, rows_of, write

SAVED = Path(__file__).parent / "workbooks"
MODEL = "'dead/n ~ sex + log2(dose)' --link logit --intervals none --format json"
FIT = f"fit book.xlsx {MODEL}"
# R's glm
EXPECTED = pytest.approx({"(Intercept)": -3.4731553, "sexM": 1.1007434, "log2(dose)": 1.0642140})
HEADER, *TYPED = csv.reader((ROOT / "sample_data/budworm.csv").read_text().splitlines())
ROWS = [[sex, *map(int, numbers)] for sex, *numbers in TYPED]


def save(rows=(HEADER, *ROWS), top=0, left=0, change=None, others=()):
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, table in (*others, ("assay", rows)):
            sheet = book.add_worksheet(name)
            for at, row in enumerate(table):
                sheet.write_row(top + at, left, row)
        if change:
            change(book, sheet)


def with_cell(row, name, value):
    rows = [list(each) for each in ROWS]
    rows[row][HEADER.index(name)] = value
    return [HEADER, *rows]


def merge_sexes(_, sheet):
    sheet.merge_range(1, 0, 6, 0, ROWS[0][0])
    sheet.merge_range(7, 0, 12, 0, ROWS[6][0])


def merge_headings(_, sheet):
    sheet.merge_range(0, 0, 1, 0, "sex")
    sheet.merge_range(0, 1, 1, 1, "dose")
    sheet.merge_range(0, 2, 0, 3, "moths")


LAYOUTS = {
    "plain": {},
    "margins": {"top": 3, "left": 2},
    "a title in the margin": {"top": 3, "left": 2, "change": lambda _, s: s.write(0, 0, "Trial 7")},
    "a merged title": {"top": 2, "change": lambda _, s: s.merge_range(0, 0, 0, 3, "dose")},
    "side notes": {"change": lambda _, s: s.write_column(3, 6, ["checked"] * 20)},
    "blank rows": {"rows": [HEADER, [], *ROWS[:6], [" "], [], *ROWS[6:]]},
    "footnotes": {"rows": [HEADER, *ROWS, [], ["Source: lab book 3"], ["* estimated"]]},
    "a footnote under numbers": {"rows": [HEADER, *ROWS, [None, "Notes"], [None, "in micrograms"]]},
    "a row of units": {"rows": [HEADER, [None, "µg", "-", "-"], *ROWS]},
    "numbers as text": {"rows": [HEADER, *TYPED]},
    "some numbers as text": {"rows": [HEADER, *TYPED[:3], *ROWS[3:]]},
    "a decimal comma as text": {"rows": with_cell(1, "dose", " 2,0")},
    "merged labels": {"change": merge_sexes},
    "merged headings": {"rows": [[], [None, None, *HEADER[2:]], *ROWS], "change": merge_headings},
    "other sheets": {"others": [("empty", []), ("notes", [["dose", "unit"], [1, "µg"]])]},
    "a hidden copy": {
        "others": [("notes", [["read me"]]), ("old", [HEADER, *ROWS[:5]])],
        "change": lambda book, _: book.get_worksheet_by_name("old").hide(),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(cloglog, layout):
    save(**LAYOUTS[layout])
    outcome = cloglog(f"{FIT} --save model.json")
    assert estimates(outcome) == EXPECTED
    assert outcome.json()["summary"][0]["rows_dropped"] == 0
    rows = rows_of(cloglog("predict model.json book.xlsx"))
    assert column(rows, "sex") == [row[0] for row in ROWS]
    assert column(rows, "dead") == [str(row[2]) for row in ROWS]


@pytest.mark.parametrize("name", ["budworm.xls", "budworm.ods"])
def test_other_kinds_of_workbook(cloglog, name):
    assert estimates(cloglog(f"fit {SAVED / name} {MODEL}")) == EXPECTED


def test_text_that_an_instrument_named_xls(cloglog, workdir):
    write("run.xls", (workdir / "budworm.csv").read_text().replace(",", "\t"))
    assert estimates(cloglog(f"fit run.xls {MODEL}")) == EXPECTED


def test_the_sheet_is_chosen_by_name_or_number(cloglog):
    save(others=[("pilot", [HEADER, *ROWS[:4]]), ("1", [["notes"]])])
    assert_refused(cloglog(FIT), "'pilot' and 'assay'", "--sheet")
    for sheet in ("assay", "ASSAY", "3"):
        assert estimates(cloglog(f"{FIT} --sheet {sheet}")) == EXPECTED
    assert_refused(cloglog(f"{FIT} --sheet 1"), "no column", "sheet '1'")
    assert_refused(cloglog(f"{FIT} --sheet asay"), "Did you mean 'assay'")


def test_a_fault_is_placed_by_sheet_and_cell(cloglog):
    save(with_cell(4, "dose", "lost"), top=2, left=26)
    assert_refused(cloglog(FIT), "cell AB8 of sheet 'assay' of book.xlsx", "'lost'")
    assert cloglog(f"{FIT} --na lost").json()["summary"][0]["rows_dropped"] == 1


def test_a_total_is_placed_by_row(cloglog):
    save([HEADER, *ROWS, ["Σ", 126, 111, 240], ["Source: lab book 3"]], top=1)
    assert_refused(cloglog(FIT), "row 15 of sheet 'assay'", "total")


@pytest.mark.parametrize("at", [0, 1], ids=["label", "number"])
def test_a_failed_formula_is_neither_missing_nor_a_level(cloglog, at):
    save(change=lambda _, sheet: sheet.write_formula(3, at, "=1/0", None, "#DIV/0!"))
    assert_refused(cloglog(FIT), f"cell {'AB'[at]}4 ", "#DIV/0!", "--na")
    assert cloglog(f"{FIT} --na '#DIV/0!'").json()["summary"][0]["rows_dropped"] == 1
    save(change=lambda _, sheet: sheet.write_formula(3, at, "=NA()", None, "#N/A"))
    assert cloglog(FIT).json()["summary"][0]["rows_dropped"] == 1


def test_formats_dates_and_truths_pass_through(cloglog):
    day = datetime.date(2024, 3, 1)
    save(
        [["p", "day", "alive", "id"], [None, day, True, "007"], [0.5, day, False, 12]],
        change=lambda book, sheet: sheet.write(1, 0, 0.125, book.add_format({"num_format": "0%"})),
    )
    rows = rows_of(cloglog("convert --column p --link identity book.xlsx"))
    assert floats(rows, "predictor") == pytest.approx([0.125, 0.5])
    assert [list(row.values())[:4] for row in rows] == [
        ["0.125", "2024-03-01", "TRUE", "007"],
        ["0.5", "2024-03-01", "FALSE", "12"],
    ]
    assert_refused(cloglog("fit book.xlsx 'alive ~ day'"), "dates", "cell B2")


def test_a_stored_number_does_not_depend_on_the_decimal_mark(cloglog):
    save([["x", "y"], [1.234, 1], ["2,5", 1], ["1.000", 1]])
    rows = rows_of(cloglog("predict --equation x book.xlsx"))
    assert floats(rows, "predictor") == [1.234, 2.5, 1000]


def test_a_damaged_empty_or_encrypted_workbook(cloglog, workdir):
    save()
    write("book.xlsx", (workdir / "book.xlsx").read_bytes()[:-500])
    assert_refused(cloglog(FIT), "book.xlsx", "damaged")
    save([])
    assert_refused(cloglog(FIT), "book.xlsx", "empty")
    save([HEADER])
    assert_refused(cloglog(FIT), "book.xlsx", "only a header")
    assert_refused(cloglog(f"fit {SAVED / 'encrypted.xlsx'} {MODEL}"), "is encrypted", "password")


def test_the_limit_on_unpacked_size(cloglog, monkeypatch):
    monkeypatch.setattr("cloglog_cli.data.formats.workbook.MOST_WORKBOOK_BYTES", 1_000_000)
    save()
    with zipfile.ZipFile("book.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(1_000_000))
    assert_refused(cloglog(FIT), "book.xlsx", "1,000,000", "CSV")


def test_a_stray_cell_far_from_the_table(cloglog):
    save(change=lambda _, sheet: sheet.write(1_000_000, 16_000, 1))
    assert_refused(cloglog(FIT), "'assay'", "20,000,000", "stray")
