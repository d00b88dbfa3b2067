"""Each stated limit is refused by name, before the memory is spent."""

import tracemalloc

import pytest
from driving import assert_refused, estimates, write

NAMES = [f"x{at}" for at in range(30)]
MANY = " + ".join(NAMES)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("fit ids.csv 'y ~ id'", ["id", "20,000 levels", "2,000", "--cluster"]),
        ("fit ids.csv 'y ~ factor(a) * factor(b)'", ["factor(a):factor(b)", "2,000"]),
        ("fit ids.csv 'y ~ poly(a, 1000000)'", ["degree", "20"]),
        ("fit ids.csv 'y ~ 1' --duration days", ["'days'", "5,000,000,000"]),
        ("fit ids.csv 'y ~ I(a * period)' --duration days --where 'a < 2'", ["50,000,000"]),
        (f"fit wide.csv 'y ~ ({MANY})^30'", ["2,000 terms"]),
        (f"fit wide.csv 'y ~ {'*'.join(NAMES)}'", ["2,000 terms"]),
        (f"fit wide.csv 'y ~ {'(' * 5000}x1{')' * 5000}'", ["30 deep"]),
        (f"fit wide.csv 'y ~ I({'-' * 5000}x1)'", ["30 deep"]),
        (f"fit wide.csv 'y ~ I({'x1^' * 5000}1)'", ["30 deep"]),
        ("predict --equation x --at x=0:1:1e12", ["--at", "10,000,000"]),
        ("predict --equation x+z --at x=0:1:5000 --at z=0:1:5000", ["25,000,000", "10,000,000"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_limit_is_refused_in_little_memory(cloglog, line, phrases):
    rows = (f"{at % 2},s{at},{at % 199},{at % 211},1000000\n" for at in range(20_000))
    write("ids.csv", "y,id,a,b,days\n" + "".join(rows))
    write("wide.csv", ",".join(["y", *NAMES]) + "\n" + ",".join("1" * 31))
    tracemalloc.start()
    try:
        outcome = cloglog(line)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_refused(outcome, *phrases)
    assert peak < 100e6


@pytest.mark.parametrize(
    "terms",
    [" + ".join(["dose"] * 3000), "(" * 25 + "dose" + ")" * 25],
    ids=["long", "nested"],
)
def test_a_long_way_to_write_one_term(cloglog, terms):
    long, short = (
        estimates(cloglog(f"fit budworm.csv 'dead/n ~ {right}' --format json"))
        for right in (terms, "dose")
    )
    assert long == short
