"""Does each check hold its level, and find its fault? python -m benchmarks.checks [REPLICATES]

Every replicate is a group of one seeded data set, which is checked with `by`.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import cloglog_cli as c
from cloglog_cli.core.arrays import Floats

# From a generator, the number of replicates and whether to plant the fault.
Maker = Callable[[Generator, int, bool], pd.DataFrame]


def _risk(eta: Floats) -> Floats:
    return np.asarray(-np.expm1(-np.exp(eta)))


def _table(**columns: Any) -> pd.DataFrame:
    """From arrays that broadcast to (replicates, rows)."""
    arrays = np.broadcast_arrays(*columns.values())
    table = pd.DataFrame({name: each.ravel() for name, each in zip(columns, arrays, strict=True)})
    return table.assign(replicate=np.repeat(np.arange(len(arrays[0])), arrays[0].shape[1]))


def people(
    random: Generator,
    count: int,
    is_faulty: bool,
    rows: int,
    spread: float = 0.0,
    intercept: float = -1.0,
) -> pd.DataFrame:
    """The fault is a missing square. With a `spread`, each ten rows share their x and a frailty."""
    x, z = random.normal(size=(2, count, rows))
    cluster = np.arange(rows) // 10
    latent = random.normal(size=(count, rows))
    if spread:
        x = x[:, cluster]
        shared = random.normal(size=(count, rows))[:, cluster]
        latent = spread * shared + np.sqrt(1 - spread**2) * latent
    risk = _risk(intercept + 0.8 * x + 0.3 * z - 0.35 * is_faulty * x**2)
    return _table(x=x, z=z, cluster=cluster, y=(special.ndtr(latent) < risk) * 1)


def _scattered(random: Generator, risk: Floats, correlation: float) -> Floats:
    size = 1 / correlation - 1
    return random.beta(size * risk + 1e-12, size * (1 - risk) + 1e-12)


def assay(
    random: Generator,
    count: int,
    is_faulty: bool,
    trials: int,
    doses: int = 8,
    floor: float = 0.0,
    correlation: float = 0.0,
) -> pd.DataFrame:
    """For a logit fit. The fault is that the curve is cloglog."""
    x = np.tile(np.linspace(-3, 3, doses), (count, 1))
    if floor:
        x = np.column_stack([np.full(count, -np.inf), x])
    risk = floor + (1 - floor) * (_risk(0.9 * x - 0.4) if is_faulty else special.expit(x))
    risk = _scattered(random, risk, correlation) if correlation else risk
    return _table(dose=np.exp(x), n=trials, y=random.binomial(trials, risk))


def litters(
    random: Generator, count: int, is_faulty: bool, rows: int, trials: int, ends: tuple[int, int]
) -> pd.DataFrame:
    """For a logit fit. The fault is a correlation of 0.1 within each row."""
    x = np.tile(np.linspace(*ends, rows), (count, 1))
    risk = _scattered(random, special.expit(x), 0.1) if is_faulty else special.expit(x)
    return _table(dose=np.exp(x), n=trials, y=random.binomial(trials, risk))


def counts(random: Generator, count: int, is_faulty: bool) -> pd.DataFrame:
    """The fault is a gamma frailty with variance 0.5."""
    x = random.normal(size=(count, 100))
    frailty = random.gamma(2, 0.5, x.shape) if is_faulty else 1.0
    return _table(x=x, y=random.poisson(np.exp(x - 0.5) * frailty))


def subjects(random: Generator, count: int, is_faulty: bool) -> pd.DataFrame:
    """The baseline rises. The fault is an effect that fades."""
    x = random.integers(2, size=(count, 200))
    time = np.log(np.arange(1, 9))
    effect = 0.6 - 0.9 * is_faulty * (time - time.mean())
    happens = random.random((*x.shape, 8)) < _risk(-3 + 0.5 * time + effect * x[..., None])
    has_event = happens.any(axis=2)
    return _table(x=x, time=np.where(has_event, happens.argmax(axis=2) + 1, 8), y=has_event * 1)


def cohorts(random: Generator, count: int, is_faulty: bool) -> pd.DataFrame:
    """Four dishes of 50, inspected six times. The fault is that dishes differ."""
    days = np.arange(1.0, 7)
    frailty = random.normal(0, 0.5 * is_faulty, (count, 4, 1))
    shares = np.diff(_risk(2 * np.log(days / 4) + frailty), prepend=0, append=1)
    totals = random.multinomial(50, shares)[..., :-1].cumsum(axis=2).reshape(count, -1)
    return _table(dish=np.repeat(np.arange(4), 6), days=np.tile(days, 4), n=50, y=totals)


class Scenario(NamedTuple):
    check: str
    data: str
    maker: Maker
    formula: str
    options: dict[str, Any] = {}  # noqa: RUF012


_CURVE = "y/n ~ log(dose)"
_LOGIT = {"link": "logit"}
SCENARIOS = [
    Scenario("link_test", "100 rows of 0/1", partial(people, rows=100), "y ~ x + z"),
    Scenario("link_test", "500 rows of 0/1", partial(people, rows=500), "y ~ x + z"),
    Scenario(
        "link_test",
        "400 rows with 14 events",
        partial(people, rows=400, intercept=-3.7),
        "y ~ x + z",
    ),
    Scenario(
        "link_test", "100 rows, `--firth`", partial(people, rows=100), "y ~ x + z", {"firth": True}
    ),
    Scenario(
        "link_test",
        "50 clusters of 10",
        partial(people, rows=500, spread=0.6),
        "y ~ x + z",
        {"cluster": "cluster"},
    ),
    Scenario("link_test", "8 doses of 10", partial(assay, trials=10), _CURVE, _LOGIT),
    Scenario("link_test", "8 doses of 60", partial(assay, trials=60), _CURVE, _LOGIT),
    Scenario(
        "link_test",
        "8 doses of 60, estimated floor",
        partial(assay, trials=60, floor=0.1),
        _CURVE,
        {**_LOGIT, "floor": "estimate"},
    ),
    Scenario(
        "link_test",
        "24 overdispersed doses of 60, quasi",
        partial(assay, trials=60, doses=24, correlation=0.04),
        _CURVE,
        {**_LOGIT, "family": "quasibinomial"},
    ),
    Scenario(
        "dispersion",
        "8 rows of 100, risks 12–88%",
        partial(litters, rows=8, trials=100, ends=(-2, 2)),
        _CURVE,
        _LOGIT,
    ),
    Scenario(
        "dispersion",
        "6 rows of 20, risks 5–95%",
        partial(litters, rows=6, trials=20, ends=(-3, 3)),
        _CURVE,
        _LOGIT,
    ),
    Scenario(
        "dispersion",
        "12 rows of 20, risks 0.1–99.9%",
        partial(litters, rows=12, trials=20, ends=(-7, 7)),
        _CURVE,
        _LOGIT,
    ),
    Scenario(
        "dispersion",
        "200 rows of 3, risks 12–88%",
        partial(litters, rows=200, trials=3, ends=(-2, 2)),
        _CURVE,
        _LOGIT,
    ),
    Scenario(
        "dispersion",
        "200 rows of 10, risks 0.1–5%",
        partial(litters, rows=200, trials=10, ends=(-7, -3)),
        _CURVE,
        _LOGIT,
    ),
    Scenario("dispersion", "100 Poisson counts, mean 1", counts, "y ~ x", {"family": "poisson"}),
    Scenario(
        "dispersion",
        "running totals of 4 dishes",
        cohorts,
        "y/n ~ log(days)",
        {"cumulative": "days", "id": "dish"},
    ),
    Scenario(
        "proportional_hazards",
        "200 subjects, 8 periods",
        subjects,
        "y ~ x + log(period)",
        {"duration": "time"},
    ),
    Scenario(
        "proportional_hazards",
        "the same, wrongly with no baseline",
        subjects,
        "y ~ x",
        {"duration": "time"},
    ),
]


def _percent(happened: Any) -> str:
    return f"{100 * np.mean(happened):.1f}%"


def _rows_of(table: pd.DataFrame, check: str) -> pd.DataFrame:
    return table[table["check"] == check]


def failures(scenario: Scenario, count: int, is_faulty: bool) -> Any:
    data = scenario.maker(np.random.default_rng([1, is_faulty]), count, is_faulty)
    table = c.check(data, scenario.formula, by="replicate", **scenario.options)
    return _rows_of(table, scenario.check)["result"] == "failed"


def _pearson_failures(scenario: Scenario, count: int) -> Any:
    data = scenario.maker(np.random.default_rng([1, False]), count, False)
    model = c.fit(data, scenario.formula, by="replicate", intervals="none", **scenario.options)
    return model.summary["lack_of_fit_p"] < 0.05


def _assumption_rows(count: int) -> Iterator[list[str]]:
    for each in SCENARIOS:
        sound, faulty = (_percent(failures(each, count, fault)) for fault in (False, True))
        if each.check == "dispersion":
            sound += f" ({_percent(_pearson_failures(each, count))})"
        yield [f"`{each.check}`", each.data, sound, faulty]


_EFFECTS = np.array([0.6, 0.3, 0.0, 0.0, 0.0])
_INTERCEPT = -0.5
_PROGNOSIS = "y ~ x0 + x1 + x2 + x3 + x4"


def _patients(random: Generator, count: int, rows: int) -> pd.DataFrame:
    x = random.normal(size=(count, rows, len(_EFFECTS)))
    y = random.normal(size=(count, rows)) < _INTERCEPT + x @ _EFFECTS
    return _table(y=y * 1, **{f"x{at}": x[..., at] for at in range(len(_EFFECTS))})


def _true_performance(model: c.Model) -> dict[str, Floats]:
    """Of each fitted probit model in the population, where its predictor is normal."""
    estimates = model.coefficients["estimate"].to_numpy().reshape(-1, 1 + len(_EFFECTS))
    length = np.linalg.norm(estimates[:, 1:], axis=1)
    along = estimates[:, 1:] @ _EFFECTS / length
    noise = np.sqrt(1 + _EFFECTS @ _EFFECTS - along**2)
    z = special.ndtri((np.arange(4000) + 0.5) / 4000)
    risk = special.ndtr((_INTERCEPT + along[:, None] * z) / noise[:, None])
    predicted = special.ndtr(estimates[:, :1] + length[:, None] * z)
    below = np.cumsum(1 - risk, axis=1) - (1 - risk) / 2
    return {
        "auc": (risk * below).sum(axis=1) / (risk.sum(axis=1) * (1 - risk).sum(axis=1)),
        "brier": (risk * (1 - risk) + (risk - predicted) ** 2).mean(axis=1),
        "log_loss": -(risk * np.log(predicted) + (1 - risk) * np.log1p(-predicted)).mean(axis=1),
        "calibration_slope": along / length / noise,
    }


def _calibration_rows(model: c.Model, count: int) -> Iterator[list[str]]:
    """The outcomes are drawn from the model's own predictions, or from distorted ones."""
    random = np.random.default_rng(3)
    new = _patients(random, count, 200)
    eta = model.predict(new)["predictor"].to_numpy()

    def failed(true_eta: Floats, check: str) -> str:
        table = model.check(new.assign(y=(random.normal(size=len(eta)) < true_eta) * 1))
        return _percent(_rows_of(table, check)["result"] == "failed")

    for check, faulty in (("calibration_intercept", eta + 0.3), ("calibration_slope", 0.6 * eta)):
        yield [f"`{check}`", "200 new rows", failed(eta, check), failed(faulty, check)]


def main(count: int) -> None:
    def show(*rows: list[str]) -> None:
        print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)

    show(["Check", "Data", "Fails a sound model", "Finds the fault"], ["---", "---", "--:", "--:"])
    for row in _assumption_rows(count):
        show(row)
    random = np.random.default_rng(2)
    patients = _patients(random, count, 200)
    model = c.fit(patients, _PROGNOSIS, link="probit", by="replicate", intervals="none")
    show(*_calibration_rows(model, count))

    print()
    show(["Check", "Fitted rows", "`--folds 10`", "New rows"], ["---", "--:", "--:", "--:"])
    tables = [model.check(), model.check(folds=10), model.check(_patients(random, count, 200))]
    for check, truth in _true_performance(model).items():
        cells = []
        for found in (_rows_of(table, check) for table in tables):
            bias = np.mean(found["estimate"].to_numpy() - truth)
            covered = (found["low"] <= truth) & (truth <= found["high"])
            cells.append("" if np.isnan(bias) else f"{bias:+.3f}, {_percent(covered)}")
        show([f"`{check}`", *cells])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
