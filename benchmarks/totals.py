"""How often honest rows are refused as totals, and totals are fitted: python -m benchmarks.totals

Labels are in no language, so only arithmetic and layout are on trial.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import from_cells
from cloglog_cli.frame.total_evidence import Counts
from cloglog_cli.frame.totals import refuse_totals


class Table(NamedTuple):
    x: Any
    events: Any
    trials: Any = None
    are_shares: bool = False
    labels: list[str] | None = None


def is_refused(table: Table) -> bool:
    columns: dict[str, Any] = {"x": np.asarray(table.x, float)}
    if table.labels:
        columns["label"] = from_cells(table.labels)
    data = Dataset(columns, np.arange(len(table.x)) + 2)
    trials = None if table.trials is None else np.asarray(table.trials, float)
    try:
        with np.errstate(all="ignore"):
            refuse_totals(
                data, Counts(np.asarray(table.events, float), trials, table.are_shares), ()
            )
    except InputError:
        return True
    return False


def _doses(random: Generator, rows: int) -> Any:
    steps = np.arange(rows)
    return (steps, steps + 1, 2.0**steps, 10 * steps + 10)[random.integers(4)]


def assay(random: Generator, sizes: tuple[int, ...] = (10, 20, 25, 30), fewest: int = 3) -> Table:
    rows = random.integers(fewest, 9)
    trials = random.choice(sizes, rows if random.random() < 0.5 else 1) * np.ones(rows, int)
    chance = np.sort(random.uniform(0.02, 0.98, rows))
    return Table(_doses(random, rows), random.binomial(trials, chance), trials)


def large_control(random: Generator) -> Table:
    table = assay(random, (10, 20))
    table.trials[0] *= random.integers(2, 5)
    table.events[0] = random.binomial(table.trials[0], 0.08)
    labels = ["control"] + ["treated"] * (len(table.x) - 1)
    step = random.choice([1, -1])
    return Table(table.x[::step], table.events[::step], table.trials[::step], False, labels[::step])


def litters(random: Generator) -> Table:
    trials = 1 + random.poisson(random.uniform(0.5, 6), random.integers(5, 200))
    return Table(random.integers(0, 4, len(trials)), random.binomial(trials, 0.4), trials)


def districts(random: Generator) -> Table:
    trials = np.ceil(random.lognormal(3, 1.5, random.integers(5, 1500))).astype(int)
    return Table(random.normal(size=len(trials)), random.binomial(trials, 0.1), trials)


def shares(table: Table) -> Table:
    rounded = np.round(table.events / table.trials, 2)
    return table._replace(events=rounded * table.trials, are_shares=True)


def frequencies(random: Generator) -> Table:
    rows = 2 * random.integers(2, 7)
    weights = 1 + random.poisson(random.lognormal(2, 1, rows))
    return Table(np.arange(rows) // 2, np.arange(rows) % 2 * weights, weights, True)


def counts(random: Generator, rows: tuple[int, int] = (3, 12), level: float = 1.0) -> Table:
    size = random.integers(*rows)
    means = np.exp(random.normal(level, 1) + random.normal(0, 1) * np.linspace(-1, 1, size))
    return Table(_doses(random, size) if size < 30 else np.arange(size), random.poisson(means))


def overdispersed(random: Generator) -> Table:
    size = random.integers(5, 1500)
    means = random.lognormal(random.normal(1, 1), 1.2, size)
    return Table(random.integers(0, 5, size), random.poisson(means))


def doubling(random: Generator) -> Table:
    means = random.integers(1, 6) * np.r_[1, 2 ** np.arange(random.integers(3, 14))]
    events = random.poisson(means) if random.random() < 0.5 else means
    return Table(_doses(random, len(means)), events[:: random.choice([1, -1])])


def with_total(table: Table, top: bool = False, x: Callable[[Any], float] = np.sum) -> Table:
    def added(values: Any, total: Any) -> Any:
        return np.r_[total, values] if top else np.r_[values, total]

    trials = None if table.trials is None else added(table.trials, table.trials.sum())
    return Table(added(table.x, x(table.x)), added(table.events, table.events.sum()), trials)


def subtotalled(random: Generator, make: Callable[[Generator], Table]) -> Table:
    groups = [with_total(make(random)) for _ in range(random.integers(2, 6))]
    labels = [
        f"g{at}{'+' * (row == len(group.x) - 1)}"
        for at, group in enumerate(groups)
        for row in range(len(group.x))
    ]
    x, events, trials = ([group[field] for group in groups] for field in range(3))
    joined = None if trials[0] is None else np.concatenate(trials)
    return Table(np.concatenate(x), np.concatenate(events), joined, False, labels)


def _larger_counts(random: Generator) -> Table:
    return counts(random, (4, 12), level=2.5)


HONEST: dict[str, Callable[[Generator], Table]] = {
    "assays of 3 to 8 doses": assay,
    "assays of 1 to 6 subjects a dose": lambda random: assay(random, (1, 2, 3, 4, 5, 6)),
    "assays with a larger control": large_control,
    "proportions with weights": lambda random: shares(assay(random)),
    "litters": litters,
    "districts of very unequal size": districts,
    "0/1 rows with frequencies": frequencies,
    "3 to 11 counts": counts,
    "12 to 1,500 counts": lambda random: counts(random, (12, 1500)),
    "overdispersed counts": overdispersed,
    "doubling counts": doubling,
}
TOTALLED: dict[str, Callable[[Generator], Table]] = {
    "assays, total below": lambda random: with_total(assay(random)),
    "assays, total above": lambda random: with_total(assay(random), top=True),
    "assays, total with a code for its dose": lambda r: with_total(assay(r), x=lambda _: 999),
    "proportions with weights": lambda random: shares(with_total(assay(random))),
    "assays, subtotals": lambda random: subtotalled(random, assay),
    "districts": lambda random: with_total(districts(random), x=np.mean),
    "4 to 11 counts": lambda random: with_total(_larger_counts(random)),
    "12 to 1,500 counts": lambda random: with_total(counts(random, (12, 1500)), x=np.mean),
    "counts, subtotals": lambda random: subtotalled(random, _larger_counts),
}


def refusals(make: Callable[[Generator], Table], tables: int) -> int:
    random = np.random.default_rng(12)
    return sum(is_refused(make(random)) for _ in range(tables))


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 5000
    for title, kinds in (("Honest", HONEST), ("With totals", TOTALLED)):
        print(f"| {title} | Refused, of {tables:,} |\n|---|---|")
        for name, make in kinds.items():
            print(f"| {name} | {refusals(make, tables):,} |", flush=True)
        print()
