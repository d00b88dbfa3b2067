"""Fits that must agree, because they are one model written in two ways."""

import numpy as np
import pandas as pd
import pytest
from oracles import close, same_table, sample, summary

from cloglog_cli import fit
from cloglog_cli.links.registry import LINKS

every_link = pytest.mark.parametrize("link", LINKS)
FIGURES = ["estimate", "std_error", "wald_low", "wald_high", "profile_low", "profile_high"]
MIRRORED = ["estimate", "std_error", "wald_high", "wald_low", "profile_high", "profile_low"]
SIGNS = np.array([-1, 1, -1, -1, -1, -1])
DATA = sample("scatter").assign(alive=lambda d: d.n - d.dead, size=[3, 10, 4, 25, 8])
FORMULA = "dead/n ~ log(dose)"


def figures(data, formula=FORMULA, columns=FIGURES, **options):
    return fit(data, formula, **options).coefficients[columns].to_numpy()


@pytest.mark.parametrize(
    ("link", "mirror"),
    [("logit", "logit"), ("probit", "probit"), ("cauchit", "cauchit"), ("cloglog", "loglog")],
)
@pytest.mark.parametrize("firth", [False, True])
def test_swapping_the_outcomes_mirrors_the_fit(link, mirror, firth):
    swapped = figures(DATA, "alive/n ~ log(dose)", MIRRORED, link=mirror, firth=firth)
    close(swapped * SIGNS, figures(DATA, link=link, firth=firth))


def test_the_two_loglogs_differ_in_sign():
    reverse = figures(DATA, columns=MIRRORED, link="loglog-reversed")
    close(reverse * SIGNS, figures(DATA, link="loglog"))


def test_a_floor_mirrors_a_ceiling():
    data = sample("controls").eval("alive = n - dead")
    floor = figures(data, link="cloglog", floor="estimate")
    ceiling = figures(data, "alive/n ~ log(dose)", MIRRORED, link="loglog", ceiling="estimate")
    close(ceiling * SIGNS + np.outer([0, 0, 1], SIGNS < 0), floor)


@every_link
def test_every_form_of_response(link):
    single = DATA.loc[DATA.index.repeat(DATA.n)]
    single = single.assign(y=(single.groupby(level=0).cumcount() < single.dead).astype(int))
    counted = single.groupby(["dose", "y"]).size().rename("count").reset_index()
    expected = figures(DATA, link=link)
    close(figures(single, "y ~ log(dose)", link=link), expected)
    close(figures(counted, "y ~ log(dose)", weights="count", link=link), expected)
    close(figures(DATA, "cbind(dead, alive) ~ log(dose)", link=link), expected)
    close(figures(DATA.eval("p = dead / n"), "p ~ log(dose)", weights="n", link=link), expected)


@pytest.mark.parametrize(
    ("link", "option", "sign"),
    [
        ("cloglog", "pool_size", ""),
        ("loglog-reversed", "survival_exposure", ""),
        ("loglog", "survival_exposure", "-"),
    ],
)
def test_a_power_is_a_log_offset(link, option, sign):
    powered = fit(DATA, FORMULA, link=link, **{option: "size"})
    shifted = fit(DATA, f"{FORMULA} + offset({sign}log(size))", link=link)
    same_table(powered.coefficients, shifted.coefficients)
    same_table(powered.summary, shifted.summary)


@every_link
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_change_of_units(link, unit):
    scaled = figures(DATA.assign(dose=DATA.dose * unit), "dead/n ~ dose", link=link)
    close(scaled * [[1], [unit]], figures(DATA, "dead/n ~ dose", link=link))


@every_link
def test_change_of_origin(link):
    moved = figures(DATA.assign(dose=DATA.dose + 1e9), "dead/n ~ dose", link=link)
    close(moved[1], figures(DATA, "dead/n ~ dose", link=link)[1])


@every_link
def test_rows_without_weight_or_trials_count_for_nothing(link):
    idle = pd.DataFrame({"dose": [1e6, 1e-6], "dead": [1, 0], "n": [9, 0], "w": [0, 1]})
    padded = pd.concat([DATA.assign(w=1), idle])
    model, plain = fit(padded, FORMULA, link=link, weights="w"), fit(DATA, FORMULA, link=link)
    same_table(model.coefficients, plain.coefficients)
    for name in ("df_residual", "deviance", "pearson", "log_likelihood"):
        close(summary(model)[name], summary(plain)[name], what=name)


@pytest.mark.parametrize("link", ["cloglog", "logit", "cauchit"])
def test_raw_and_orthogonal_polynomials_fit_one_curve(link):
    data = sample("beetles").eval("year = concentration + 1950")
    raw, orthogonal = (
        fit(data, f"dead/exposed ~ {side}", link=link)
        for side in ("year + I(year^2) + I(year^3)", "poly(year, 3)")
    )
    columns = ["predictor", "predictor_se"]
    close(raw.predict(data)[columns], orthogonal.predict(data)[columns], 1e-5)
    last, other = (model.coefficients[FIGURES].iloc[-1] for model in (raw, orthogonal))
    close(last / last.std_error, other / other.std_error, 1e-5)


@pytest.mark.parametrize(
    ("shorthand", "options"),
    [
        ("logitnr(0.02)", {"floor": 0.02}),
        ("logitnnr(0.02)", {"ceiling": 0.98}),
        ("logitexp(size)", {"survival_exposure": "size"}),
        ("logitcomp(3)", {"pool_size": 3}),
        ("logiterr(0.97,0.99)", {"floor": 0.01, "ceiling": 0.97}),
    ],
)
def test_shorthands(shorthand, options):
    close(figures(DATA, link=shorthand), figures(DATA, link="logit", **options))


@pytest.mark.parametrize("options", [{}, {"link": "logit", "cluster": "age"}], ids=str)
def test_duration_is_one_row_for_each_period(options):
    subjects = sample("rossi")
    periods = subjects.loc[subjects.index.repeat(subjects.week)]
    periods = periods.assign(period=periods.groupby(level=0).cumcount() + 1)
    periods = periods.assign(arrest=periods.arrest * (periods.period == periods.week))
    formula = "arrest ~ poly(period, 2) + fin + scale(age)"
    short, long = (
        fit(subjects, formula, duration="week", **options),
        fit(periods, formula, **options),
    )
    same_table(short.coefficients, long.coefficients)
    same_table(short.summary.drop(columns="total"), long.summary.drop(columns="total"))
