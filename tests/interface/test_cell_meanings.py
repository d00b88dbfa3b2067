"""No silent misread: a cell has its right value, or the error names its line."""

import math

import pytest
from driving import assert_refused, column, estimates, floats, rows_of, write

FIT = "fit data.csv 'y/n ~ x' --intervals none --format json"
READ = "predict --equation x data.csv"


@pytest.fixture(params=[40, 20_000], ids=["small", "large"])
def size(request):
    return request.param


@pytest.fixture
def ending_with(workdir, size):
    """Write tidy rows and then the given text. Returns how to name that text's first line."""

    def save(tail, header="x,y,n"):
        write("data.csv", "".join([header, "\n", *(f"{i}.5,3,10\n" for i in range(size)), tail]))
        return f"line {size + 2} of data.csv"

    return save


@pytest.fixture
def cycling(workdir, size):
    """Write a column x that cycles through the cells, the k-th with k + 1 events in 10."""

    def save(*cells, delimiter=","):
        lines = [delimiter.join([cell, str(at + 1), "10"]) for at, cell in enumerate(cells)]
        write("data.csv", "\n".join([delimiter.join("xyn"), *lines * (size // len(cells))]))

    return save


@pytest.mark.parametrize("word", ["oops", "1.2.3", "<0.5", "inf", "1e999", "0x10", "1_000", "5 mg"])
def test_a_stray_word_is_an_error_and_not_a_factor(cloglog, ending_with, word):
    place = ending_with(f"{word},3,10\n")
    assert_refused(cloglog(FIT), place, "'x'", f"'{word}'", "--na")


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ("7,3\n8,3,10\n", "2 cells"),
        ("7,5,3,10\n8,3,10\n", "4 cells"),
        ('"7,3,10\n8,3,10\n', "quote"),
        ('7,3,"10\n', "quote"),
        ("7,11,10\n", "11"),
        ("50%,3,10\n", None),
    ],
)
def test_a_bad_row_is_named(cloglog, ending_with, tail, cause):
    place = ending_with(tail)
    assert_refused(cloglog(FIT), *([place, cause] if cause else ["% sign"]))


def test_lines_are_counted_as_an_editor_does(cloglog, ending_with, size):
    ending_with('\n,,\n"1\n",3,10\noops,3,10\n', header="Title\n\nx,y,n")
    assert_refused(cloglog(FIT), f"line {size + 8} of")


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        *((cell, "") for cell in ["", " ", "NA", "n/a", "#N/A", "NaN", ".", '""']),
        ("-999", "--na -999"),
        ("-999.0", "--na -999"),
        ("lost", "--na lost"),
    ],
)
def test_a_missing_cell_drops_one_row(cloglog, ending_with, size, cell, options):
    place = ending_with(f"{cell},9,10\n")
    outcome = cloglog(f"{FIT} {options}")
    (summary,) = outcome.json()["summary"]
    assert (summary["rows"], summary["rows_dropped"]) == (size, 1)
    assert estimates(outcome)["(Intercept)"] == pytest.approx(math.log(-math.log(0.7)))
    assert place in outcome.err


def test_a_row_with_a_blank_keeps_its_place_in_predictions(cloglog, ending_with):
    ending_with(",3,10\n-2,3,10\n")
    assert column(rows_of(cloglog(READ)), "predictor")[-2:] == ["", "-2.0"]


def test_a_doubled_header_name_is_named(cloglog, ending_with):
    ending_with("", header="x,y,x")
    assert_refused(cloglog("fit data.csv 'y ~ x' --family poisson"), "'x'", "1", "3", "Rename")


@pytest.mark.parametrize(
    ("cells", "delimiter", "with_point", "with_comma"),
    [
        (['"1,234"', '"2,500"'], ",", [1234, 2500], [1.234, 2.5]),
        (["1.234", "2.500"], ";", [1.234, 2.5], [1234, 2500]),
    ],
)
def test_an_ambiguous_mark_is_not_guessed(
    cloglog, cycling, cells, delimiter, with_point, with_comma
):
    cycling(*cells, delimiter=delimiter)
    assert_refused(cloglog(FIT), "line 2", "--decimal")
    assert floats(rows_of(cloglog(f"{READ} --decimal ."))[:2], "predictor") == with_point
    assert floats(rows_of(cloglog(f"{READ} --decimal ,"))[:2], "predictor") == with_comma


def test_two_decimal_marks_in_a_column_are_refused(cloglog, ending_with):
    place = ending_with('"2,5",3,10\n')
    assert_refused(cloglog(FIT), place, "2,5")


@pytest.mark.parametrize(
    "levels",
    [
        ["High", "None", "null"],
        ["007", "07", "7"],
        ["2", "10", "100"],
        ["aa", "Aa", "AA"],
        ["apple", "Éclair", "Zebra"],
        ["😀x", "контроль", "対照"],
        ["<5", ">10", "5-10"],
        ["a b", "a_b", "a-b"],
        ["≥65", "18–64", "øre"],
        ["123456789012345678", "123456789012345679", "123456789012345680"],
    ],
    ids=lambda levels: ascii(levels[1]),
)
def test_labels_stay_as_typed_and_in_order(cloglog, cycling, levels):
    cycling(*reversed(levels))
    found = estimates(cloglog(FIT.replace("~ x", "~ 0 + factor(x)") + " --link identity"))
    assert list(found) == [f"factor(x){level}" for level in levels]
    assert list(found.values()) == pytest.approx([0.3, 0.2, 0.1])
    groups = cloglog("fit data.csv 'y/n ~ 1' --by x --format json").json()["coefficients"]
    assert [str(label) for label in column(groups, "x")] == levels[::-1]


def test_levels_that_differ_only_in_case_get_a_note(cloglog, cycling):
    cycling("Aa", "aa")
    (note,) = cloglog(FIT).json()["notes"]
    assert all(word in note for word in ("Aa", "aa", "case"))


@pytest.mark.parametrize(
    "pattern", ["2024-03-0{}", "0{}/03/2024", "{}.3.24", "{} Mar 2024", "2024-03-01T0{}:30:00"]
)
def test_dates_do_not_quietly_become_a_factor(cloglog, cycling, pattern):
    cycling(*map(pattern.format, (1, 2, 3)))
    assert_refused(cloglog(FIT), "dates", "factor(x)")
    assert len(estimates(cloglog(FIT.replace("~ x", "~ factor(x)")))) == 3


def test_headers_in_other_scripts(cloglog):
    write("data.csv", "Température (°C),死亡,n\n0,1,10\n1,4,10\n")
    line = "fit data.csv '死亡/n ~ `température (°c)`' --link identity --format json"
    assert estimates(cloglog(line)) == pytest.approx(
        {"(Intercept)": 0.1, "`température (°c)`": 0.3}
    )


def test_a_row_of_totals_gets_a_note(cloglog, workdir):
    write("data.csv", (workdir / "budworm.csv").read_text() + "Total,126,111,240\n")
    outcome = cloglog("fit data.csv 'dead/n ~ log(dose)'")
    assert "line 14" in outcome.err
    assert "total" in outcome.err.lower()


def test_a_carriage_return_in_a_cell_passes_through(cloglog, ending_with):
    ending_with('-1,"a\rb",10\n-2,c,10\n')
    rows = rows_of(cloglog(READ))[-2:]
    assert (column(rows, "y"), floats(rows, "predictor")) == (["a\rb", "c"], [-1, -2])


@pytest.mark.parametrize("cell", ["NA", "nan", "NULL"])
def test_what_fit_takes_as_missing_predict_does_too(cloglog, cell):
    write("data.csv", f"x,y,n\n1,1,10\n2,2,10\n{cell},4,10\n")
    fitted = cloglog("fit data.csv 'y/n ~ factor(x)' --save model.json --format json").json()
    assert fitted["summary"][0]["rows_dropped"] == 1
    rows = cloglog("predict model.json data.csv --format json").json()["predictions"]
    assert column(rows, "probability") == pytest.approx([0.1, 0.2, None])


@pytest.mark.parametrize("command", ["predict --equation x", "convert -i --column x"])
def test_a_blank_in_a_file_of_one_column_keeps_its_row(cloglog, command):
    write("data.csv", 'x\n0\n""\n0\n')  # as pandas writes a missing value
    rows = rows_of(cloglog(f"{command} data.csv --link logit"))
    assert column(rows, "probability") == ["0.5", "", "0.5"]
