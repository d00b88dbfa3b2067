"""An infinite figure keeps its sign in the machine formats."""

import pytest
from driving import column, estimates, rows_of, write

FIT = "fit arms.csv 'y/n ~ 0 + arm' --intervals wald --format"


@pytest.fixture(autouse=True)
def arms(workdir):
    write("arms.csv", "arm,y,n\nA,0,5\nB,5,5\n")


@pytest.mark.parametrize(("name", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_in_delimited_text(cloglog, name, delimiter):
    assert column(rows_of(cloglog(f"{FIT} {name}"), delimiter), "estimate") == ["-Inf", "Inf"]


def test_in_json(cloglog):
    assert estimates(cloglog(f"{FIT} json")) == {"armA": "-Inf", "armB": "Inf"}
