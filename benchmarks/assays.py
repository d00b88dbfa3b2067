"""Fit thousands of small, noisy assays with no starting values, and check each by brute force.

python -m benchmarks.assays [COUNT] [SEED]
"""

import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

import cloglog_cli
from benchmarks import plateau_assays
from benchmarks.assay_reference import Assay, at_infinity, search
from benchmarks.plateau_assays import DOSES, DROP

MODELS: dict[str, dict[str, Any]] = {
    "cloglog": {"link": "cloglog"},
    "log": {"link": "log"},
    "floor": {"link": "logit", "floor": "estimate"},
}
PROFILE_EVERY = 5  # searching around a limit costs far more than the fit


def simulate(count: int, seed: int) -> pd.DataFrame:
    """Seven doses, 4 to 200 subjects each; half have natural deaths, a third overdispersion."""
    random = np.random.default_rng(seed)
    shape = (count, 1)
    trials = np.broadcast_to(random.choice([4, 6, 10, 20, 50, 200], shape), (count, 7))
    slope, middle = np.exp(random.normal(0.3, 0.8, shape)), random.uniform(0, 5, shape)
    noise = random.normal(0, 0.7, (count, 7)) * (random.random(shape) < 1 / 3)
    floor = random.uniform(0, 0.3, shape) * (random.random(shape) < 1 / 2)
    p = floor + (1 - floor) / (1 + np.exp(-slope * (DOSES - middle) - noise))
    columns = {"x": np.tile(DOSES, count), "y": random.binomial(trials, p), "n": trials}
    flat = {name: np.ravel(column) for name, column in columns.items()}
    return pd.DataFrame({"assay": np.repeat(np.arange(count), 7), **flat})


def _right_statuses(assay: Assay, finite: float, point: Any, infinite: float) -> set[str]:
    """More than one only where the brute-force search cannot tell them apart."""
    rate = np.full(len(assay.x), assay.events.sum() / assay.trials.sum())
    if assay.model == "floor" and 0 < rate[0] < 1 and assay.kernel(rate, 1 - rate) > finite - 1e-9:
        return {"separated"} if infinite > finite + 1e-9 else {"separated", "converged"}  # a ridge
    if infinite > finite - 1e-9:
        return {"separated"}
    edge = -(point[0] + point[1] * assay.x).max() if assay.model == "log" else min([*point[2:], 1])
    if assay.model == "log" and edge > 1e-4:
        beside = max(search(assay, 1, point[1] + step)[0] for step in (-1e-3, 1e-3))
        edge *= beside < finite - 1e-10  # a flat stretch of equal maxima ends on the edge
    statuses = {"boundary"} if edge < 1e-7 else {"converged"}
    if 1e-7 <= edge < 1e-4:
        statuses.add("boundary")
    return statuses | ({"separated"} if infinite > finite - 1e-6 else set())


def _limit_faults(assay: Assay, limits: Any, top: float) -> Iterator[str]:
    for (held, side), limit in np.ndenumerate(limits):
        outward = 2 * side - 1
        if np.isinf(limit):
            if search(assay, held, 300.0 * outward)[0] < top - DROP - 1e-4 and held == 1:
                yield "a limit is wrongly infinite"
            continue
        beyond = limit + outward * 1e-3 * max(abs(limit), 0.1)
        if (held < 2 or 0 <= beyond <= 1) and search(assay, held, beyond)[0] > top - DROP:
            yield "a limit is too narrow"
        within = limit - outward * 1e-3 * max(abs(limit), 0.1)
        if search(assay, held, within)[0] < top - DROP - 1e-4:
            yield "a limit is too wide"


def _faults(job: tuple[Assay, str, float, Any, bool]) -> list[str]:
    assay, status, log_likelihood, limits, check_limits = job
    if status == "failed":
        return ["failed"]
    with np.errstate(all="ignore"):
        (finite, point), infinite = search(assay), at_infinity(assay)
        top = log_likelihood - assay.constant()
        checks = {
            "below the maximum": top < max(finite, infinite) - 1e-6,
            "above the maximum": top > max(finite, infinite) + 1e-4,
            "wrong status": status not in _right_statuses(assay, finite, point, infinite),
            "a limit is missing": np.isnan(limits).any(),
        }
        faults = [fault for fault, found in checks.items() if found]
        return faults or [*(_limit_faults(assay, limits, top) if check_limits else ())]


def study(
    model: str, count: int, seed: int, every: int = PROFILE_EVERY, mapper: Any = map
) -> tuple[Counter[str], dict[int, list[str]]]:
    """How many fits ended in each status, and each faulty assay's faults."""
    data = simulate(count, seed)
    fit = cloglog_cli.fit(data, "y/n ~ x", by="assay", **MODELS[model])
    summary = fit.summary
    limits = fit.coefficients[["profile_low", "profile_high"]].to_numpy().reshape(count, -1, 2)
    events, trials = (data[name].to_numpy(float).reshape(count, 7) for name in "yn")
    jobs = [
        (Assay(model, DOSES, events[at], trials[at]), status, value, limits[at], at % every == 0)
        for at, (status, value) in enumerate(summary[["status", "log_likelihood"]].to_numpy())
    ]
    faults = dict(enumerate(mapper(_faults, jobs)))
    return Counter(summary["status"]), {at: found for at, found in faults.items() if found}


def main() -> int:
    count, seed = [*map(int, sys.argv[1:]), *(2000, 1)[len(sys.argv) - 1 :]]
    faulty = 0
    with ProcessPoolExecutor() as pool:
        for model in (*MODELS, *plateau_assays.MODELS):
            if model in MODELS:
                statuses, faults = study(model, count, seed, mapper=pool.map)
            else:  # each costs several times as much
                statuses, faults = plateau_assays.study(
                    model, count // 2, seed, PROFILE_EVERY, pool.map
                )
            print(f"{model}: {dict(statuses)}; faults: {faults or 'none'}", flush=True)
            faulty += len(faults)
    return int(faulty > 0)


if __name__ == "__main__":
    sys.exit(main())
