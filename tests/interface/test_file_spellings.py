"""One table, saved in many ways, gives one result, whether the file is small or large."""

import bz2
import gzip
import lzma
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from driving import assert_refused, column, estimates, finish, floats, rows_of, write

import cloglog_cli

FORMULA = "dead/n ~ dose + site"
FIT = f"'{FORMULA}' --intervals none --format json"
HEADER = ["dose", "site", "dead", "n"]
# The larger is above 128 KiB, where another parser takes over.
both_sizes = pytest.mark.parametrize("size", [60, 7500], ids=["small", "large"])


@cache
def table(size):
    random = np.random.default_rng(size)
    dose = random.integers(1, 300_000, size) / 100
    site = random.choice(["north", "south", "west"], size)
    return pd.DataFrame(
        {"dose": dose, "site": site, "dead": random.binomial(20, 0.2 + dose / 5000), "n": 20}
    )


@cache
def expected(size):
    fitted = cloglog_cli.fit(table(size), FORMULA, intervals="none").coefficients
    return pytest.approx(dict(zip(fitted.term, fitted.estimate, strict=True)), rel=1e-9)


def saved(size, delimiter=",", dose="{:.2f}".format, cell=str, row=list, header=HEADER, end="\n"):
    lines = [[dose(x), *map(str, rest)] for x, *rest in table(size).to_numpy().tolist()]
    return "".join(delimiter.join(map(cell, line)) + end for line in [header, *map(row, lines)])


def comma(value):
    return f"{value:.2f}".replace(".", ",")


def grouped(separator, mark="."):
    return lambda value: f"{value:,.2f}".translate({ord(","): separator, ord("."): mark})


def extra(text):
    return {"header": [*HEADER, "remark"], "row": lambda cells: [*cells, text]}


quoted = '"{}"'.format
SPELLINGS = {
    "plain": saved,
    "semicolon": lambda size: saved(size, ";"),
    "tab": lambda size: saved(size, "\t"),
    "space": lambda size: saved(size, " "),
    "aligned right": lambda size: saved(size, " ", cell="{:>9}".format),
    "aligned left": lambda size: saved(size, " ", cell="{:<9}".format, end="\r\n"),
    "write.table with spaces": lambda size: saved(size, " ", row=lambda r: ['"1"', *r]),
    "a rule of dashes": lambda size: saved(size, "|").replace("\n", "\n---|---|---|---\n", 1),
    "footnotes": lambda size: saved(size) + "\nSource: lab book 3, page 2\n* estimated\n",
    "a padded footnote": lambda size: saved(size) + "Source: lab book 3,,,\n",
    "a footnote to aligned text": lambda size: saved(size, "  ") + "Source: lab book 3\n",
    "a title above aligned text": lambda size: (
        "Moths dead of n, by dose and site\n" + saved(size, "  ")
    ),
    "as pandas prints it": lambda size: table(size).to_string(),
    "a row of units": lambda size: saved(size).replace("\n", "\nmg/L,,(adults),-\n", 1),
    "a Markdown fence": lambda size: f"```csv\n{saved(size)}```\n",
    "full-width digits": lambda size: saved(
        size, dose=lambda x: "".join(chr(ord(digit) + 0xFEE0) for digit in f"{x:.2f}")
    ),
    "bar": lambda size: saved(size, "|"),
    "decimal comma": lambda size: saved(size, ";", comma),
    "decimal comma with tabs": lambda size: saved(size, "\t", comma),
    "decimal comma in quotes": lambda size: saved(size, ",", comma, quoted),
    "thousands commas": lambda size: saved(size, ",", grouped(","), quoted),
    "thousands points": lambda size: saved(size, ";", grouped(".", ",")),
    "thousands spaces": lambda size: saved(size, ";", grouped("\u202f", ",")),
    "thousands apostrophes": lambda size: saved(size, ";", grouped("'")),
    "percentages": lambda size: saved(size, dose=lambda value: f"{100 * value:.0f}%"),
    "exponents": lambda size: saved(size, dose="{:+.8E}".format),
    "byte-order mark": lambda size: "\ufeff" + saved(size),
    "byte-order mark and quotes": lambda size: "\ufeff" + saved(size, cell=quoted),
    "crlf": lambda size: saved(size, end="\r\n"),
    "doubled cr": lambda size: saved(size, end="\r\r\n"),
    "cr": lambda size: saved(size, end="\r"),
    "cr and a last lf": lambda size: saved(size, end="\r").rstrip() + "\n",
    "cr in a heading": lambda size: saved(size, **extra("a")).replace("remark", '"re\rmark"'),
    "no last line break": lambda size: saved(size).rstrip(),
    "spaces": lambda size: saved(size, cell=" {} ".format),
    "spaces before quotes": lambda size: saved(size, ", ", cell=quoted),
    "blank lines": lambda size: saved(size, end="\n\n"),
    "rows of delimiters": lambda size: saved(size, end="\n,,,\n"),
    "trailing delimiters": lambda size: saved(size, end=",,\n"),
    "title": lambda size: "Trial 7, spring; by site\n\n" + saved(size),
    "padded title": lambda size: "Trial 7,,,\n,,,\n" + saved(size),
    "sep line": lambda size: "sep=;\n" + saved(size, ";"),
    "write.csv": lambda size: saved(size, header=['""', *HEADER], row=lambda r: ['"1"', *r]),
    "write.table": lambda size: saved(size, row=lambda r: ['"1"', *r]),
    "upper-case header": lambda size: saved(size, header=[name.upper() for name in HEADER]),
    "quoted commas": lambda size: saved(size, **extra('"wet, ""cold""; late"')),
    "quoted line breaks": lambda size: saved(size, **extra('"wet\n1,west,3,20"')),
    "spaces around quoted line breaks": lambda size: saved(size, **extra(' "wet\ncold" ')),
    "inch marks": lambda size: saved(size, **extra('5" pot')),
    "unused dates": lambda size: saved(size, **extra("01/02/2024")),
    "unused cp1252": lambda size: saved(size, **extra("été")).encode("cp1252"),
    "unused doubled name": lambda size: saved(
        size, header=[*HEADER, "a", "a"], row=lambda r: [*r, "1", "x"]
    ),
}


@both_sizes
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_numbers(cloglog, spelling, size):
    write("data.csv", SPELLINGS[spelling](size))
    assert estimates(cloglog(f"fit data.csv {FIT}")) == expected(size)
    # The streaming commands take another route, and pass each row through.
    rows = rows_of(cloglog("predict --equation dose data.csv"))
    assert floats(rows, "predictor") == pytest.approx(table(size).dose.tolist(), rel=1e-14)
    site = next(name for name in rows[0] if name.strip().lower() == "site")
    assert [cell.strip() for cell in column(rows, site)] == table(size).site.tolist()


def zipped(name, *members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(members):
            archive.writestr(f"folder/{number}.csv", content)


PACKERS = {
    "gz": lambda name, raw: write(name, gzip.compress(raw)),
    "bz2": lambda name, raw: write(name, bz2.compress(raw)),
    "xz": lambda name, raw: write(name, lzma.compress(raw, preset=0)),
    "zst": lambda name, raw: write(name, pa.compress(raw, "zstd", asbytes=True)),
    "zip": zipped,
}


@both_sizes
@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_files(cloglog, extension, size):
    PACKERS[extension](f"data.csv.{extension}", saved(size, ";", comma).encode())
    assert estimates(cloglog(f"fit data.csv.{extension} {FIT}")) == expected(size)


@pytest.mark.parametrize("extension", [*PACKERS, "parquet"])
def test_a_cut_archive_is_refused_and_not_read_in_part(cloglog, workdir, extension):
    name = f"data.{extension}"
    if extension == "parquet":
        table(7500).to_parquet(name)
    else:
        PACKERS[extension](name, saved(7500).encode())
    write(name, (workdir / name).read_bytes()[:-2000])
    assert_refused(cloglog(f"fit {name} {FIT}"), f"Cannot read {name}")


def test_an_archive_of_several_files_is_refused(cloglog):
    zipped("two.zip", saved(60), saved(60))
    assert_refused(cloglog(f"fit two.zip {FIT}"), "2 files")


@pytest.mark.parametrize("size", [60, 70_000], ids=["one batch", "two batches"])
@pytest.mark.parametrize("site", ["str", "category"])
def test_parquet(cloglog, size, site):
    table(size).astype({"site": site}).to_parquet("data.parquet", row_group_size=size // 3)
    assert estimates(cloglog(f"fit data.parquet {FIT}")) == expected(size)


def test_a_parquet_duration_is_not_read_in_some_unstated_unit(cloglog):
    table(60).assign(dose=pd.to_timedelta(table(60).dead, "D")).to_parquet("data.parquet")
    assert_refused(cloglog(f"fit data.parquet {FIT}"), "'dose'")


def test_parquet_rows_pass_through(cloglog):
    table(60).to_parquet("data.parquet")
    rows = rows_of(cloglog("predict --equation dose data.parquet"))
    assert floats(rows, "predictor") == floats(rows, "dose") == table(60).dose.tolist()
    assert column(rows, "site") == table(60).site.tolist()


@both_sizes
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_that_cannot_be_rewound(name, size):
    text = "Title\n" + saved(size, ";", comma)
    done = finish("fit", name, FORMULA, "--format", "csv", stdin=text.encode())
    assert done.returncode == 0, done.stderr
    cells = [line.split(",") for line in done.stdout.decode().splitlines()[1:]]
    assert {row[0]: float(row[1]) for row in cells} == expected(size)


@both_sizes
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(cloglog, encoding, size):
    write("data.csv", saved(size).replace("west", "wést").encode(encoding))
    assert_refused(cloglog(f"fit data.csv {FIT}"), "--encoding")
    found = estimates(cloglog(f"fit data.csv {FIT} --encoding {encoding}"))
    found["sitewest"] = found.pop("sitewést")
    assert found == expected(size)


@both_sizes
def test_an_unusual_delimiter_must_be_named(cloglog, size):
    write("data.csv", saved(size, ":"))
    assert_refused(cloglog(f"fit data.csv {FIT}"), "--delimiter")
    assert estimates(cloglog(f"fit data.csv {FIT} --delimiter :")) == expected(size)
