"""One table means the same by every route: to the reader, to a fit and to the output."""

import bz2
import datetime
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from driving import assert_refused, column, estimates, floats, rows_of, write
from pyarrow import parquet

import cloglog_cli
from cloglog_cli.core.errors import InputError
from cloglog_cli.data import source
from cloglog_cli.data.converter import to_column
from cloglog_cli.data.formats import chunks, text
from cloglog_cli.data.labels import level_order
from cloglog_cli.data.numbers import Spelling
from cloglog_cli.data.reader import open_source, read_whole
from cloglog_cli.data.source import ReadOptions

SIZE = 120


def meaning(data, names, as_text, na=()):
    """Each column's numbers, or its labels and their order, and the cells that pass through."""
    options = ReadOptions(na=na)
    whole = read_whole(open_source(data, names, options), names, as_text)
    found = {}
    for name in names:
        if name not in as_text and whole.holds_numbers(name):
            found[name] = [None if x != x else x for x in whole.numbers(name).tolist()]
        else:
            labels = whole.labels(name)
            typed = whole.as_typed(name)
            found[name] = (
                [[*labels.labels, None][code] for code in labels.codes],
                [[*typed.labels, None][code] for code in typed.codes],
                [labels.labels[at] for at in level_order(labels) if labels.counts()[at]],
            )
    return found


def passed_through(cloglog, name):
    return rows_of(cloglog(f"predict --equation key {name}"))


@pytest.fixture
def as_if_large(monkeypatch):
    """Within it, a short text file takes the route of a long one: Arrow, on many chunks."""

    def read(reader):
        with monkeypatch.context() as patch:
            patch.setattr(text, "_WORTH_ARROW", 0)
            patch.setattr(chunks, "_SHORT_BLOCK", 0)
            patch.setattr(source, "BLOCK_BYTES", 1500)
            return reader()

    return read


def random_table(random):
    """Typed columns, each with the text that a CSV file has for its values."""
    cents = random.integers(-500, 500, SIZE).tolist()
    few = random.choice([1, 7, 70, -999], SIZE).tolist()
    days = [
        datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in random.integers(0, 70, SIZE)
    ]
    columns = {
        "float": ([c / 100 for c in cents], pa.float64(), "{:g}"),
        "float32": ([c / 10 for c in few], pa.float32(), "{:g}"),
        "decimal": ([Decimal(c) / 10 for c in few], pa.decimal128(7, 3), "{:g}"),
        "whole": (few, pa.int16(), "{}"),
        "label": (random.choice(["b", "A", "é", "<5", "a, b", "NA"], SIZE).tolist(), None, "{}"),
        "digits": (random.choice(["007", "7", "1.50", "-999"], SIZE).tolist(), None, "{}"),
        "truth": ([c > 0 for c in cents], None, "{}"),
        "date": (days, None, "{}"),
        "moment": ([datetime.datetime(d.year, d.month, d.day) for d in days], None, "{:%Y-%m-%d}"),
    }
    arrays = {"key": pa.array(range(SIZE))}
    texts = {"key": list(map(str, range(SIZE)))}
    for name, (values, kind, form) in columns.items():
        values = [None if random.random() < 0.1 else value for value in values]
        arrays[name] = pa.array(values, kind)
        texts[name] = [None if value is None else form.format(value) for value in values]
    texts["truth"] = [cell and cell.upper() for cell in texts["truth"]]
    return pa.table(arrays), pd.DataFrame(texts)


def save_workbook(table, name):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        for at, (heading, values) in enumerate(table.to_pydict().items()):
            if heading == "float32":
                values = [value and round(value, 4) for value in values]
            sheet.write_column(0, at, [heading, *values])


@pytest.mark.parametrize("seed", range(8))
def test_typed_and_text_routes_agree(cloglog, as_if_large, seed):
    random = np.random.default_rng(seed)
    table, texts = random_table(random)
    texts.to_csv("t.csv", index=False, sep=random.choice([",", ";", "\t"]))
    parquet.write_table(table, "t.parquet", row_group_size=50)
    save_workbook(table, "t.xlsx")
    shuffled = table.to_pandas().set_axis(random.permutation(SIZE))
    shuffled.to_parquet("pandas.parquet")
    files = ["t.parquet", "pandas.parquet", "t.xlsx"]
    tables = [
        shuffled,
        table.to_pandas(types_mapper=pd.ArrowDtype),
        texts,
        table,
        pl.from_arrow(table),
    ]
    names = table.column_names
    as_text = {"date", "moment", *(name for name in names if random.random() < 0.4)}
    na = [(), ("-999",), ("-99.9", "2024-01-05", "b")][seed % 3]
    expected = meaning("t.csv", names, as_text, na)
    assert as_if_large(lambda: meaning("t.csv", names, as_text, na)) == expected
    for route in (*files, *tables):
        assert open_source(route, [], ReadOptions()).header == names
        assert meaning(route, names, as_text, na) == expected, route
    cells = passed_through(cloglog, "t.csv")
    assert as_if_large(lambda: passed_through(cloglog, "t.csv")) == cells
    for name in files:
        assert passed_through(cloglog, name) == cells, name


ODD_NUMBERS = ["-nan", "NAN", "+nan", "nan(1)", " 5", "5 ", ' "5"', '" 5"', "NULL", " NA", "1e3"]
ODD_NUMBERS += ["+5", "inf", "5.", "−5", "1 000", "", " ", "0x1", "1d3", "1e999", "-999.0"]
ODD_LABELS = [
    ' "a"',
    " a",
    "a ",
    '"a" ',
    '" a"',
    '"a,b"',
    ' "a,b"',
    '"a, b"',
    '5" pot',
    "\ta",
    '""',
]


@pytest.mark.parametrize("seed", range(60))
def test_the_two_parsers_of_text_agree(cloglog, as_if_large, seed):
    random = np.random.default_rng(seed)
    rows = [[str(at), f"{random.normal():.3f}", random.choice(["a", "b"])] for at in range(400)]
    rows[random.integers(200, 400)][1] = ODD_NUMBERS[seed % len(ODD_NUMBERS)]
    rows[random.integers(200, 400)][2] = random.choice(ODD_LABELS)
    rows.insert(random.integers(400), random.choice(["", ",,", " , , ", " "]).split(","))
    write("t.csv", "\n".join(map(",".join, [["key", "x", "g"], *rows])))

    def outcome():
        try:
            found = meaning("t.csv", ["x", "g"], (), ("-999",) * (seed % 2))
        except InputError as error:
            found = str(error)
        return found, passed_through(cloglog, "t.csv")

    assert as_if_large(outcome) == outcome()


def test_every_format_gives_the_same_model(cloglog):
    births = pd.read_csv("birthwt.csv")
    births = births.assign(race=births.race.map({1: "white", 2: "black", 3: "other"}))
    births = births.assign(lwt=(births.lwt / 10).mask(births.index % 40 == 0))
    births.to_csv("b.csv", index=False)
    births.to_parquet("b.parquet")
    births.to_parquet("folder", partition_cols=["race"])
    write("b.txt", births.to_string(index=False))
    save_workbook(pa.table(births), "b.xlsx")
    pyreadstat.write_dta(births, "b.dta")
    pyreadstat.write_sav(births, "b.sav")
    pyreadstat.write_sav(births, "b.zsav", compress=True)
    pyreadstat.write_xport(births, "b.xpt")
    pyreadstat.write_sas7bdat(births, "b.sas7bdat")
    formula = "low ~ race + log(lwt) + factor(smoke)"
    expected = cloglog_cli.fit(births, formula).coefficients
    files = [
        f"b.{kind}"
        for kind in ["csv", "parquet", "txt", "xlsx", "dta", "sav", "zsav", "xpt", "sas7bdat"]
    ]
    for data in (*files, "folder", pa.table(births), pl.from_pandas(births)):
        model = cloglog_cli.fit(data, formula)
        pd.testing.assert_frame_equal(model.coefficients, expected, rtol=1e-7)
        assert model.predict(data).probability.count() == births.lwt.count()


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
def test_a_table_keeps_its_types_beside_predictions(make):
    found = cloglog_cli.equation("x").predict(make({"x": [1.0, 2.0], "id": [7, 8]}))
    assert (found.id.tolist(), found.predictor.tolist()) == ([7, 8], [1, 2])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (pd.Categorical([10, 2, 30]), ["10", "30"]),
        (pd.Categorical(np.float32([0.7, 0.1, 0.3])), ["0.3", "0.7"]),
        (pd.Categorical(["lo", "hi", "mid"], ["lo", "mid", "hi"]), ["mid", "hi"]),
        (pd.Categorical([-999, 1, 2]), ["2"]),
        (pd.period_range("2024Q1", periods=3, freq="Q"), ["2024Q2", "2024Q3"]),
    ],
    ids=["whole", "float32", "text", "--na", "periods"],
)
def test_a_factor_of_pandas_is_one_in_parquet(workdir, values, levels):
    frame = pd.DataFrame({"x": values, "y": [1, 2, 3], "n": 5})
    frame.to_parquet("t.parquet")
    for data in (frame, "t.parquet", pa.table(frame)):
        terms = cloglog_cli.fit(data, "y/n ~ x", na="-999.0").coefficients.term
        assert terms.tolist()[1:] == [f"x{level}" for level in levels]


def test_polars_sorts_a_categorical_and_keeps_the_order_of_an_enum(workdir):
    for kind, first in ((pl.Categorical, "xb"), (pl.Enum(["b", "a"]), "xa")):
        frame = pl.DataFrame({"x": pl.Series(["b", "a"], dtype=kind), "y": [1, 2], "n": 5})
        frame.write_parquet("t.parquet")
        for data in (frame, "t.parquet"):
            assert cloglog_cli.fit(data, "y/n ~ x").coefficients.term[1] == first


def test_a_named_index_is_used_only_when_asked_for(workdir):
    frame = pd.read_csv("budworm.csv").set_index("sex")
    frame.to_parquet("t.parquet")
    for data in (frame, "t.parquet"):
        assert cloglog_cli.fit(data, "dead/n ~ .").coefficients.term.tolist()[1:] == ["dose"]
        assert cloglog_cli.fit(data, "dead/n ~ sex").coefficients.term.tolist()[1:] == ["sexM"]


def test_narrow_floats_are_their_shortest_decimals():
    random = np.random.default_rng(1)
    values = (random.normal(size=20_000) * 10.0 ** random.integers(-30, 30, 20_000)).astype("f4")
    assert np.array_equal(to_column(values, Spelling()), values.astype(str).astype(float))


@pytest.mark.parametrize("unused", ["1.1", "1,2"])
def test_an_unused_column_does_not_show_the_decimal_mark(cloglog, unused):
    write("t.csv", f"plot;x;y\n{unused};500;1\n{unused};1.000;1\n")
    assert_refused(cloglog("predict --equation x t.csv"), "line 3", "--decimal")
    assert_refused(cloglog("fit t.csv 'y ~ x' --by plot"), "line 3", "--decimal")
    rows = rows_of(cloglog("predict --equation 'x + 0 * plot' t.csv"))
    assert floats(rows, "predictor") == [500, 1 if "." in unused else 1000]


def test_a_column_of_labels_does_not_show_the_decimal_mark(cloglog):
    write("t.csv", "wells;x;y\n1,2;500;1\nA1;1.000;0\nB1;2.000;0\n")
    assert_refused(cloglog("fit t.csv 'y ~ x + wells'"), "line 3", "--decimal")


@pytest.mark.parametrize("options", ["", "--delimiter space"])
@pytest.mark.parametrize(
    "row",
    ["Oslo      2           20  25  ", "Oslo      2     6     20", "New York  2           20  25"],
)
def test_a_blank_in_aligned_text_shifts_nothing(cloglog, row, options):
    tidy = "Rome      1     2     20  25  \n"
    write("t.txt", f"site      dose  dead  n   temp\n{tidy}{row}\n{tidy * 2}")
    assert_refused(cloglog(f"fit t.txt 'dead/n ~ site' {options}"), "line 3 ", "NA")


def test_a_label_of_two_words_is_not_taken_for_row_names(cloglog):
    write("t.txt", "jar  x  site\n1    5  New York\n2    6  San Juan\n")
    assert_refused(cloglog("predict --equation x t.txt --delimiter space"), "line 2 ", "quotes")


@pytest.mark.parametrize(
    "rows", ["Rome,1,a\nNew York,,", "Rome,1,a\n,Undetermined,", "m,,g\nf,1,l", "-,-,-\nRome,1,a"]
)
def test_a_row_of_data_is_neither_a_footnote_nor_units(cloglog, rows):
    write("t.csv", f"city,x,g\n{rows}\n")
    assert len(rows_of(cloglog("predict --equation x t.csv --na - --na Undetermined"))) == 2


@pytest.mark.parametrize(("extension", "codec"), [("bz2", bz2), ("xz", lzma)])
def test_every_stream_of_a_compressed_file_is_read_or_refused(cloglog, extension, codec):
    first, second = codec.compress(b"x\n1\n"), codec.compress(b"2\n3\n")
    line = f"predict --equation x t.csv.{extension}"
    for padding in (b"", bytes(4), bytes(200_000)):
        write(f"t.csv.{extension}", first + padding + second + padding)
        assert floats(rows_of(cloglog(line)), "predictor") == [1, 2, 3]
    for damaged in (b"X" + second[1:], second[:20] + b"X" + second[21:], second[:-3]):
        write(f"t.csv.{extension}", first + damaged)
        assert_refused(cloglog(line), "damaged")


def test_a_cut_file_is_not_blamed_on_its_name(cloglog):
    write("t.csv.gz", b"\x1f\x8b\x08\x00")
    assert_refused(cloglog("fit t.csv.gz 'y ~ x'"), "cut short")
    assert_refused(cloglog("fit other.csv.gz 'y ~ x'"), "name")


def test_a_folder_zipped_on_a_mac(cloglog):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("beetles.csv", "trial/beetles.csv")
        for name in ("trial/.DS_Store", "__MACOSX/trial/._beetles.csv"):
            archive.writestr(name, b"\0")
    model = "'dead/exposed ~ concentration' --format json"
    assert estimates(cloglog(f"fit t.zip {model}")) == estimates(
        cloglog(f"fit beetles.csv {model}")
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
def test_filtered_rows_keep_their_index_and_types(make):
    found = cloglog_cli.equation("x").predict(
        make({"x": [1, 2, 3], "id": [7, 8, 9]}), where="x > 1"
    )
    assert found.id.to_dict() == {1: 8, 2: 9}


def test_a_footnote_that_is_not_passed_through_gets_a_note(cloglog):
    write("t.csv", "x,y\n0.1,1\nSource: lab book 3\n")
    for command in ("predict --equation x", "convert --column x"):
        outcome = cloglog(f"{command} t.csv")
        assert len(rows_of(outcome)) == 1
        assert "footnote" in outcome.err and "line 3 " in outcome.err


def test_a_grid_of_several_batches(cloglog):
    rows = rows_of(cloglog("predict --equation x --at x=0:7:70001 --at g=a"))
    assert floats(rows, "x") == floats(rows, "predictor") == [at / 10_000 for at in range(70_001)]
    assert column(rows, "x")[::35_000] == ["0", "3.5", "7"]
