"""Periods that are never stored give what stored ones do, in memory that does not grow."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import close, same_table

import cloglog_cli
from cloglog_cli import fit
from cloglog_cli.fitting.rows import period_rows
from cloglog_cli.frame import periods
from cloglog_cli.inference.life_table import life_table


def subjects(size=500, longest=9, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=size)
    site = random.choice(list("abcdef"), size)
    time = np.ceil(longest * random.exponential(size=size) / np.exp(0.5 * x))
    last = np.minimum(time, random.integers(1, 2 * longest, size).clip(max=longest))
    return pd.DataFrame(
        {
            "y": (time == last) * 1,
            "t": last,
            "late": random.integers(0, last) * (random.random(size) < 0.4),
            "x": x,
            "year": 2020 + random.random(size),
            "site": site,
            "arm": random.choice(["p", "q"], size),
            "w": random.integers(1, 4, size),
            "dose": random.choice([0, 1, 2], size) + (time == last),
            "n": 5,
        }
    )


DATA = subjects()
QUIET = DATA.assign(y=DATA.y * (DATA.t != 4))  # a period without an event
CASES = {
    "free baseline": ("y ~ factor(period) + x + site", {}),
    "late entry": ("y ~ factor(period) + x + arm", {"entry": "late", "weights": "w"}),
    "learning": ("y ~ ns(period, 3) + scale(x)", {"entry": "late", "frequency": "w"}),
    "offsets": ("y ~ offset(log(period)) + offset(x) + arm", {}),
    "no intercept": ("y ~ 0 + factor(period) + x", {}),
    "badly scaled": ("y ~ period + year + I(year^2)", {"intervals": "wald"}),
    "collinear": ("y ~ factor(period) + period + x + I(2 * x)", {}),
    "grouped": ("y/n ~ log(period) + x", {"family": "quasibinomial"}),
    "interactions": ("y ~ factor(period) * arm + x:period", {"intervals": "wald"}),
    "logit": ("y ~ log(period) + x + site", {"link": "logit", "covariance": "observed"}),
    "log link": ("y ~ period + x", {"link": "log"}),
    "summed": ("y ~ factor(period) + arm", {"link": "probit", "entry": "late"}),
    "constant": ("y ~ 1", {}),
    "adjusted": ("y ~ period + x", {"pool_size": "w", "floor": 0.01}),
    "ceiling": ("y ~ period + x", {"ceiling": "estimate", "intervals": "wald"}),
    "firth": ("y ~ period + x", {"firth": True}),
    "subjects": ("y ~ factor(period) + x", {"covariance": "robust"}),
    "clusters": ("y ~ period + arm", {"cluster": "site"}),
    "survey": ("y ~ period + x", {"sampling_weights": "w", "strata": "arm"}),
    "groups": ("y ~ factor(period) + scale(x)", {"by": "arm", "entry": "late"}),
    "controls": ("y ~ period + log(dose)", {}),
    "mixed": ("y ~ I(x * period)", {}),
    "separated": ("y ~ factor(period) + x", {"data": QUIET}),
    "separated and summed": ("y ~ factor(period) + arm", {"data": QUIET, "covariance": "robust"}),
}


@pytest.fixture
def unstored(monkeypatch):
    def switch(few=0):
        monkeypatch.setattr(periods, "FEW_PERIODS", few)
        monkeypatch.setattr(period_rows, "_PIECE_ROWS", 800)

    return switch


@pytest.mark.parametrize("case", CASES)
def test_they_agree_with_stored_periods(case, unstored):
    formula, options = CASES[case]
    options = {"data": DATA, "formula": formula, "duration": "t", **options}
    stored = fit(**options)
    unstored()
    found = fit(**options)
    assert (found._fit.frame.entry is None) == (case in ("controls", "mixed"))
    same_table(found.coefficients, stored.coefficients, 1e-5, 1e-7)
    same_table(*(each.summary.drop(columns="iterations") for each in (found, stored)))
    assert found.notes == stored.notes
    assert found._fit.with_digests().digests == stored._fit.with_digests().digests


@pytest.mark.parametrize("few", [0, 1000])
def test_large_and_small_groups(unstored, few):
    data = subjects(4000).assign(part=lambda rows: np.maximum(rows.index // 100, 34))
    options = {"duration": "t", "by": "part", "entry": "late", "intervals": "wald"}
    stored = fit(data, "y ~ factor(period) + x", **options)
    unstored(few)
    same_table(
        fit(data, "y ~ factor(period) + x", **options).coefficients, stored.coefficients, 1e-5
    )


def test_questions_and_comparisons(unstored, tmp_path):
    def answers():
        options = {"duration": "t", "entry": "late"}
        model = fit(DATA, "y ~ factor(period) + ns(x, 2) + arm", **options)
        model.save(tmp_path / "model.json")
        again = cloglog_cli.load(tmp_path / "model.json", data=DATA)
        frame = model._fit.frame
        return [
            again.interpret(),
            model.interpret(over=DATA, at={"period": 6, "arm": "q"}, versus={"arm": "p"}),
            cloglog_cli.compare(DATA, "y ~ period", "y ~ factor(period) + x", **options),
            pd.DataFrame(life_table(frame, np.zeros(frame.data.size, int), 1)),
        ]

    stored = answers()
    unstored()
    for found, expected in zip(answers(), stored, strict=True):
        same_table(found, expected, 1e-5)


@pytest.mark.parametrize("link", ["cloglog", "logit"])
def test_memory_does_not_grow_with_the_periods(link, monkeypatch):
    monkeypatch.setattr(period_rows, "_KEPT_CELLS", 1 << 20)
    peaks = []
    for longest in (40, 160):
        data = subjects(15_000, longest)
        tracemalloc.start()
        model = fit(data, "y ~ log(period) + x", duration="t", link=link, intervals="wald")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        close(model.coefficients.estimate[2], 0.5, atol=0.05)
    assert peaks[1] < 1.5 * peaks[0]
