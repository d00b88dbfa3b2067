"""Sparse models with many coefficients: heavy separation, and Firth's penalty."""

import io

import numpy as np
import pandas as pd
import pytest
from oracles import Z, close, sample, summary
from scipy import optimize, special

from cloglog_cli import fit

FIGURES = ["estimate", "std_error", "profile_low", "profile_high"]


def small_sites(levels, mean=-1.0):
    """Three 0/1 rows at each site, so that about half of the sites are separated."""
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(levels), 3), rng.normal(size=3 * levels)
    y = rng.binomial(1, special.expit(mean + rng.normal(size=levels)[site] + x / 2))
    y[:2] = 0, 1
    names = [f"s{each:03}" for each in site]
    return pd.DataFrame({"f": names, "x": x, "g": rng.choice(list("abc"), len(x)), "y": y})


def test_six_hundred_levels_have_the_limits_of_their_own_rows():
    data = small_sites(600)
    table = fit(data, "y ~ 0 + f", link="logit").coefficients

    def upper(events):
        def excess(eta):
            top = special.xlogy([events, 3 - events], [events / 3, 1 - events / 3]).sum()
            return events * eta - 3 * np.logaddexp(0, eta) - top + Z**2 / 2

        start = special.logit(max(events / 3, 1e-9))
        return np.inf if events == 3 else optimize.brentq(excess, start, 30, xtol=1e-12)

    limits, events = np.array([upper(each) for each in range(4)]), data.groupby("f").y.sum()
    assert np.isinf(table.estimate).sum() > 250
    close(table.profile_high, limits[events], 1e-5)
    close(table.profile_low, -limits[3 - events], 1e-5)


@pytest.mark.parametrize(
    "options",
    [{}, {"link": "log"}, {"link": "identity"}, {"firth": True}, {"family": "poisson"}],
    ids=str,
)
def test_a_large_factor_gives_what_its_indicator_columns_give(options):
    data = small_sites(43)
    indicators = pd.get_dummies(data.f, dtype=float).iloc[:, 1:]
    coded = fit(data, "y ~ x + g + f", **options)
    dense = fit(data.drop(columns="f").join(indicators), "y ~ .", **options)
    assert summary(coded).status == summary(dense).status
    close(coded.coefficients[FIGURES], dense.coefficients[FIGURES], 1e-5, 1e-6)


def penalised_logit(x, y, n=1):
    """Minus the penalised log-likelihood, and its gradient."""

    def loss(beta):
        eta = x @ beta
        p = special.expit(eta)
        information = x.T @ (x * np.array(n * p * (1 - p))[:, None])
        leverage = n * p * (1 - p) * np.sum(x @ np.linalg.inv(information) * x, axis=1)
        value = y @ eta - np.sum(n * np.logaddexp(0, eta)) + np.linalg.slogdet(information)[1] / 2
        return -value, -x.T @ (y - n * p + leverage * (0.5 - p))

    return loss


@pytest.mark.parametrize("children", [30, 50])
def test_firth_limits_with_a_coefficient_for_each_child(children):
    data = sample("bacteria")
    data = data[data.ID.isin(sorted(set(data.ID))[:children])]
    table = fit(data, "y ~ week + ID", event="y", link="logit", firth=True).coefficients
    x = np.column_stack([data.week**0, data.week, pd.get_dummies(data.ID).iloc[:, 1:]]) * 1.0
    check_penalised(table, penalised_logit(x, (data.y == "y").to_numpy() * 1.0), (1, 2, 17))


def check_penalised(table, loss, columns):
    best = table.estimate.to_numpy()
    close(loss(best)[1], 0, 0, 1e-6)
    assert np.isfinite(table[FIGURES]).all(axis=None)
    for column in columns:
        for limit in (table.profile_low[column], table.profile_high[column]):
            bounds = [(limit, limit) if at == column else (None, None) for at in range(len(best))]
            settings = {"ftol": 1e-14, "gtol": 1e-8}
            held = optimize.minimize(loss, best, jac=True, bounds=bounds, options=settings)
            close(2 * (held.fun - loss(best)[0]), Z**2, 0, 1e-5)


def test_firth_with_a_free_baseline():
    data = sample("rossi")
    model = fit(data, "arrest ~ fin + factor(period)", duration="week", link="logit", firth=True)
    x, events, at_risk = [], [], []
    for arm, (_, own) in enumerate(data.groupby("fin")):
        for week in range(1, 53):
            x.append([1, arm, *(np.arange(2, 53) == week)])
            events.append(own.arrest[own.week == week].sum())
            at_risk.append((own.week >= week).sum())
    loss = penalised_logit(np.array(x, float), np.array(events), np.array(at_risk))
    check_penalised(model.coefficients, loss, (1, 29))


def test_the_sign_of_a_term_on_which_nnls_stops_short():
    """Linear programming shows that x3 rises along every direction of separation."""
    rows = "110101 011111 101010 110101 010101 011000 011111 110000 011111 010001 111111 110111 "
    rows += "100101 000010 001000"
    text = "x0,x1,x2,x3,x4,y\n" + "\n".join(",".join(row) for row in rows.split())
    term = fit(pd.read_csv(io.StringIO(text)), "y ~ .").coefficients.set_index("term").loc["x3"]
    assert term.estimate == np.inf
    assert np.isfinite(term.profile_low)
