"""--duration: risks over several periods, event times, late entry, subjects and residuals."""

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, Binomial, Z, close, delta_limits, design, same_table, sample, summary
from scipy import optimize

from cloglog_cli import InputError, fit

ROSSI = sample("rossi").assign(aid=lambda rows: (rows.fin == "yes") * 1.0)[:160]
LIMITS = ["estimate", "low", "high"]


def by_period(subjects):
    entry = subjects.get("start", 0)
    rows = subjects.loc[subjects.index.repeat(subjects.week - entry)]
    period = rows.groupby(level=0).cumcount() + 1 + rows.get("start", 0)
    return rows.assign(period=period, arrest=rows.arrest * (period == rows.week))


def columns(period, aid, prio, interacts):
    aid = aid + 0.0 * period
    return design(np.log(period), aid, prio + 0.0 * period, *[aid * np.log(period)] * interacts)


def formula(interacts):
    return "arrest ~ log(period) + aid + prio" + " + log(period):aid" * interacts


def risks(point, link, last, aid, priors):
    periods = np.arange(1.0, last + 1)
    hazards = [
        INVERSE[link](columns(periods, aid, prio, len(point) > 4) @ point) for prio in priors
    ]
    return 1 - np.prod(1 - np.array(hazards), axis=1)


def reference(link, interacts):
    rows = by_period(ROSSI)
    x = columns(rows.period.to_numpy(), rows.aid.to_numpy(), rows.prio.to_numpy(), interacts)
    y = rows.arrest.to_numpy()

    def value(point):
        p = INVERSE[link](x @ point)
        return np.log(np.where(y, p, 1 - p)).sum()

    return Binomial(x, y, 1, link), value


@pytest.mark.parametrize(("link", "interacts"), [("cloglog", 0), ("cloglog", 1), ("logit", 0)])
@pytest.mark.parametrize("averaged", [False, True])
def test_comparisons_are_over_all_the_periods(link, interacts, averaged):
    model = fit(ROSSI, formula(interacts), duration="week", link=link)
    point = model.coefficients.estimate.to_numpy()
    binomial, value = reference(link, interacts)
    covariance = binomial.covariance(point)
    priors, counts = np.unique(ROSSI.prio if averaged else [3], return_counts=True)
    at = {"period": 30, "aid": 1} | ({} if averaged else {"prio": 3})
    question = {"at": at, "versus": {"aid": 0}, "over": ROSSI if averaged else None}

    def compared(scale):
        def function(at):
            one, other = (
                risks(at, link, 30, aid, priors) @ counts / counts.sum() for aid in (1, 0)
            )
            return scale(one) - scale(other)

        return function

    wald = model.interpret(intervals="wald", **question).set_index("measure")[LIMITS]
    close(wald.loc["risk_difference"], delta_limits(compared(lambda p: p), point, covariance))
    ratios = {
        "risk_ratio": np.log,
        "odds_ratio": lambda p: np.log(p / (1 - p)),
        "cumhaz_ratio": lambda p: np.log(-np.log(1 - p)),
    }
    for name, scale in ratios.items():
        close(wald.loc[name], np.exp(delta_limits(compared(scale), point, covariance)))

    profile = model.interpret(measure="risk_difference", **question).iloc[0]
    root = np.linalg.cholesky(covariance)
    for limit in (profile.low, profile.high):
        held = {
            "type": "eq",
            "fun": lambda u, limit=limit: compared(lambda p: p)(point + root @ u) - limit,
        }
        best = optimize.minimize(
            lambda u: value(point) - value(point + root @ u), 0 * point, constraints=held, tol=1e-11
        )
        close(best.fun, Z**2 / 2, 1e-5)


def test_levels_of_one_period_and_of_all():
    model = fit(ROSSI, formula(0), duration="week", covariance="robust")
    point = model.coefficients.estimate.to_numpy()
    at = {"period": 40, "aid": 1, "prio": 2}
    found = model.interpret(at=at, level=0.95).set_index("measure")[LIMITS]
    risk = risks(point, "cloglog", 40, 1, [2])[0]
    close(found.estimate[["risk", "survival", "cumhaz"]], [risk, 1 - risk, -np.log1p(-risk)])
    close(found.estimate["probability"], INVERSE["cloglog"](point @ [1, np.log(40), 1, 2]))
    predicted = model.predict(at=at).iloc[0]
    close(predicted[["survival", "survival_low", "survival_high"]], found.loc["survival"])
    close(predicted.cumhaz, found.estimate["cumhaz"])


def test_a_free_baseline_is_the_life_table():
    """With Greenwood's error, though many of the periods have no event."""
    model = fit(ROSSI, "arrest ~ factor(period)", duration="week")
    table = by_period(ROSSI).groupby("period").arrest.agg(["sum", "size"])
    survival = (1 - table["sum"] / table["size"]).cumprod()
    variance = (table["sum"] / table["size"] / (table["size"] - table["sum"])).cumsum()
    expected = survival[40] ** np.exp(
        np.array([0, -Z, Z]) * variance[40] ** 0.5 / np.log(survival[40])
    )
    for over in (None, ROSSI):
        found = model.interpret(at={"period": 40}, measure="survival", intervals="wald", over=over)
        close(found[LIMITS].iloc[0], expected)
    times = model.interpret(dose="period", probability=[0.1, 0.9], intervals="wald")
    close(times.estimate, [survival.index[survival <= 0.9 + 1e-12][0], np.nan])


@pytest.mark.parametrize("intervals", ["wald", "profile"])
@pytest.mark.parametrize("terms", ["log(period) + aid", "aid"])
def test_event_times_are_where_the_risk_and_its_limits_cross(intervals, terms):
    model = fit(ROSSI, f"arrest ~ {terms}", duration="week")
    at = {"aid": 0, "period": list(range(1, 121))}
    curve = model.interpret(at=at, measure="risk", intervals=intervals)
    found = model.interpret(
        dose="period", probability=[0.01, 0.3], at={"aid": 0}, intervals=intervals
    )
    assert set(found.measure) == {"event_time"}
    for _, row in found.iterrows():
        crossings = [
            (curve[end] >= row.probability).argmax() + 1 for end in ("estimate", "high", "low")
        ]
        close(row[LIMITS], crossings)


def test_a_constant_hazard_needs_a_period_for_its_risks():
    model = fit(ROSSI, "arrest ~ aid", duration="week")
    question = {"at": {"aid": 1}, "versus": {"aid": 0}}
    assert "risk_difference" not in set(model.interpret(**question).measure)
    with pytest.raises(InputError, match="--at period="):
        model.interpret(measure="risk_difference", **question)


def in_two_rows():
    """Each subject's follow-up is cut in two, where a covariate changes; some enter late."""
    random = np.random.default_rng(0)
    whole = ROSSI[ROSSI.week > 3].assign(who=lambda rows: rows.index)
    cut = random.integers(2, whole.week)
    first = whole.assign(start=random.integers(0, cut), week=cut, arrest=0, working=0)
    second = whole.assign(start=cut, working=random.integers(0, 2, len(whole)))
    return pd.concat([second, first], ignore_index=True)


@pytest.mark.parametrize("robust", [False, True])
def test_entries_and_subjects_are_their_periods(robust):
    rows = in_two_rows()
    terms = "arrest ~ ns(period, 2) + working + scale(prio)"
    found = fit(
        rows,
        terms,
        duration="week",
        entry="start",
        id="who",
        covariance="robust" if robust else None,
    )
    expected = fit(by_period(rows), terms, cluster="who" if robust else None)
    same_table(found.coefficients, expected.coefficients)
    assert summary(found).total == rows.who.nunique()
    question = {"at": {"period": 20, "working": 1}, "measure": "risk", "intervals": "wald"}
    once = found.interpret(over=rows.drop_duplicates("who").drop(columns="who"), **question)
    for over in (rows, rows.copy()):
        close(found.interpret(over=over, **question)[LIMITS], once[LIMITS])


def test_residuals_are_each_subjects():
    rows = in_two_rows()
    terms = "arrest ~ log(period) + working"
    model = fit(rows, terms, duration="week", entry="start", id="who")
    found = model.predict(rows, residuals=True)
    assert found.deviance_residual.notna().tolist() == (rows.index < len(rows) // 2).tolist()
    periods = by_period(rows).reset_index(drop=True)
    each = fit(periods, terms).predict(periods, residuals=True)
    each = each.assign(excess=each.arrest - each.probability, deviance=each.deviance_residual**2)
    expected = each.groupby("who")[["excess", "deviance", "leverage"]].sum()
    last = found.dropna(subset="leverage").sort_values("who")
    close(last.martingale_residual, expected.excess)
    close(last.deviance_residual, np.sign(expected.excess) * expected.deviance**0.5)
    close(last.leverage, expected.leverage)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("a,0,4,0\nb,3,3,1", "--entry from", ["line 3", "not before the exit"]),
        ("a,0,4,0\nb,-1,3,1", "--entry from", ["line 3", "-1"]),
        ("a,0,4,0\nb,0,2,1\na,3,6,1", "--entry from --id who", ["line 4", "overlaps", "line 2"]),
        ("a,0,4,0\nb,0,2,1\na,4,6,1", "--id who", ["line 4", "--entry"]),
        ("a,4,6,0\nb,0,2,1\na,0,4,1", "--entry from --id who", ["At line 4", "last row"]),
    ],
)
def test_faults_name_their_line(cloglog, rows, options, words):
    outcome = cloglog(f"fit - 'y ~ 1' --duration to {options}", f"who,from,to,y\n{rows}\n")
    assert outcome.status == 2
    assert all(word in " ".join(outcome.err.split()) for word in words), outcome.err
