"""The harder half of the assay study: both asymptotes estimated, and several covariates."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import chi2

import cloglog_cli
from benchmarks.plateau_reference import Experiment, Floats, search

DOSES = np.log(1.5 * 2.0 ** np.arange(7))
DROP = chi2.ppf(0.95, 1) / 2
_FAR = 300.0  # an infinite limit is checked at this value
_EFFORTS = (1, 30)  # before a fit is blamed for a point that the reference does not find


class Model(NamedTuple):
    covariates: list[str]
    options: dict[str, str]


MODELS = {
    "both": Model(["x"], {"link": "logit", "floor": "estimate", "ceiling": "estimate"}),
    "covariates": Model(["x", "sex", "mass"], {"link": "logit", "floor": "estimate"}),
}


class Job(NamedTuple):
    experiment: Experiment
    status: str
    log_likelihood: float
    estimates: Floats
    limits: Floats  # (parameters, 2)
    check_limits: bool


def simulate(model: str, count: int, seed: int) -> pd.DataFrame:
    """As the plain assays, but half have a ceiling; or each dose has two sexes, of any mass."""
    random = np.random.default_rng(seed)
    x = DOSES if model == "both" else np.tile(DOSES, 2)
    each, shape = (count, 1), (count, len(x))
    trials = np.broadcast_to(random.choice([4, 6, 10, 20, 50, 200], each), shape)
    eta = np.exp(random.normal(0.3, 0.8, each)) * (x - random.uniform(0, 5, each))
    eta += random.normal(0, 0.7, shape) * (random.random(each) < 1 / 3)
    floor = random.uniform(0, 0.3, each) * (random.random(each) < 1 / 2)
    ceiling = 1 - random.uniform(0, 0.3, each) * (random.random(each) < 1 / 2) * (model == "both")
    columns = {"assay": np.arange(count)[:, None], "x": x, "n": trials}
    if model == "covariates":
        columns |= {"sex": np.repeat([0, 1], 7), "mass": random.normal(size=shape).round(2)}
        eta += random.normal(0, 1, each) * columns["sex"]
        eta += random.normal(0, 0.5, each) * columns["mass"]
    columns["y"] = random.binomial(trials, floor + (ceiling - floor) * expit(eta))
    return pd.DataFrame(
        {name: np.broadcast_to(own, shape).ravel() for name, own in columns.items()}
    )


def _limit_faults(job: Job, top: float) -> Iterator[str]:
    experiment, width = job.experiment, job.experiment.design.shape[1]

    def reaches(held: int, at: float, slack: float, effort: int = 1) -> bool:
        enough = top - DROP - slack
        return bool(search(experiment, held, at, enough, effort)[0][0] > enough)

    for (held, side), limit in np.ndenumerate(job.limits):
        outward = 2 * side - 1
        name = f"the {('lower', 'upper')[side]} limit of parameter {held}"
        if np.isinf(limit):
            if not any(reaches(held, _FAR * outward, 1e-3, effort) for effort in _EFFORTS):
                yield f"{name} is wrongly infinite"
            continue
        margin = outward * 1e-3 * max(abs(limit), 0.1)
        beyond = [limit + margin, *([_FAR * outward] if abs(limit) < _FAR else [])]
        if any(reaches(held, at, -1e-6) for at in beyond if held < width or 0 <= at <= 1):
            yield f"{name} is too narrow"
        if not any(reaches(held, limit - margin, 1e-4, effort) for effort in _EFFORTS):
            yield f"{name} is too wide"


def _contradicted(job: Job, equals: Floats) -> bool:
    """Whether any of these points, which are as high as the fit, differs from an estimate."""
    estimates, equals = job.estimates, equals[:, : len(job.estimates)]
    differs = np.abs(equals - estimates) > 0.05 * (1 + np.abs(estimates))
    width = job.experiment.design.shape[1]
    if np.isnan(estimates[width:]).any():  # with an asymptote left out, the rest are conditional
        return False
    # A term that diverges far more slowly than the others may not have its sign yet.
    clear = np.abs(equals) > 0.02 * np.abs(equals).max(axis=1, keepdims=True, initial=0)
    return bool(np.where(np.isinf(estimates), clear & (equals * estimates < 0), differs).any())


def faults_of(job: Job) -> list[str]:
    if job.status == "failed":
        return ["failed"]
    experiment = job.experiment
    top = job.log_likelihood - experiment.constant()
    with np.errstate(all="ignore"):
        values, points = search(experiment)
        if top > values[0] + 1e-4:
            values, points = search(experiment, effort=_EFFORTS[-1])
        checks = {
            "below the maximum": top < values[0] - 1e-6,
            "above the maximum": top > values[0] + 1e-4,
            "an equal maximum was missed": _contradicted(job, points[values > top - 1e-10]),
            "a limit is missing": np.isnan(job.limits).any(),
        }
        if np.isfinite(job.estimates).all():
            point = np.append(job.estimates, 1.0)[None, : points.shape[1]]
            checks["the estimates are not the maximum"] = (
                abs(experiment.value(point)[0] - top) > 1e-7
            )
        faults = [fault for fault, found in checks.items() if found]
        return faults or [*(_limit_faults(job, top) if job.check_limits else ())]


def jobs(model: str, data: pd.DataFrame, every: int) -> list[Job]:
    covariates, options = MODELS[model]
    fit = cloglog_cli.fit(data, "y/n ~ " + " + ".join(covariates), by="assay", **options)
    count = len(fit.summary)
    figures = fit.coefficients[["estimate", "profile_low", "profile_high"]].to_numpy()
    figures = figures.reshape(count, -1, 3)
    rows = data.assign(one=1)[["y", "n", "one", *covariates]].to_numpy(float)
    rows = rows.reshape(count, -1, rows.shape[1])
    return [
        Job(
            Experiment(rows[at, :, 2:], rows[at, :, 0], rows[at, :, 1], "ceiling" in options),
            status,
            value,
            estimates=figures[at, :, 0],
            limits=figures[at, :, 1:],
            check_limits=at % every == 0,
        )
        for at, (status, value) in enumerate(fit.summary[["status", "log_likelihood"]].to_numpy())
    ]


def study(
    model: str, count: int, seed: int, every: int, mapper: Any = map
) -> tuple[Counter[str], dict[int, list[str]]]:
    """How many fits ended in each status, and each faulty assay's faults."""
    own = jobs(model, simulate(model, count, seed), every)
    faults = {at: found for at, found in enumerate(mapper(faults_of, own)) if found}
    return Counter(job.status for job in own), faults
