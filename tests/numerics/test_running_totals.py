"""--cumulative, against R's survreg and drc, and against the multinomial likelihood written out."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, SMOOTH, Z, close, from_r, jacobian, same_table, sample, summary
from scipy import optimize, stats

import cloglog_cli
from cloglog_cli import InputError, fit

R = from_r("event_times")
CURVE = "dead/n ~ log(hours)"
HOURS = np.array([1.0, 2, 3.5, 6, 12, 24])


def cohorts(seed, count=4, size=25, ceiling=1.0, hours=HOURS):
    random = np.random.default_rng(seed)
    tables = []
    for cohort in range(count):
        times = hours[: len(hours) - cohort % 2]
        x = random.normal()
        shares = ceiling * INVERSE["logit"](-2.5 + 1.3 * np.log(times) + 0.4 * x)
        dead = random.multinomial(size, np.diff([0, *shares, 1]))[:-1].cumsum()
        tables.append(
            pd.DataFrame({"jar": cohort, "x": x, "hours": times, "dead": dead, "n": size})
        )
    return pd.concat(tables, ignore_index=True)


def log_likelihood(data, shares):
    """Of each jar; -inf for a curve that falls or leaves the range."""
    found = []
    for rows in data.groupby("jar").indices.values():
        cells = np.diff([0, *shares[rows], 1])
        counts = np.diff([0, *data.dead.to_numpy()[rows], data.n.iloc[rows[0]]])
        is_valid = (cells.real > -1e-10).all()
        found.append(counts[counts > 0] @ np.log(cells[counts > 0]) if is_valid else -np.inf)
    return np.array(found)


def highest(value, start):
    options = {"xatol": 1e-8, "fatol": 1e-11, "maxiter": 3000}
    return -optimize.minimize(
        lambda at: min(-value(at), 1e9), start, method="Nelder-Mead", options=options
    ).fun


@pytest.mark.parametrize("link", ["cloglog", "logit", "probit"])
@pytest.mark.parametrize(
    ("name", "formula", "time"),
    [("knockdown", CURVE, "hours"), ("dishes", "up/sown ~ factor(dish) + log(days)", "days")],
)
def test_against_survreg(link, name, formula, time):
    reference = R[name][link]
    point = np.append(reference["location"], np.log(reference["scale"]))

    def coefficients(at):
        return np.append(-at[:-1], 1) / np.exp(at[-1])

    change = jacobian(coefficients, point)
    model = fit(sample(name), formula, cumulative=time, link=link)
    close(model.coefficients.estimate, coefficients(point))
    close(model.covariance, change @ np.array(reference["covariance"]) @ change.T, 1e-5)


@pytest.mark.parametrize("link", ["cloglog", "logit", "probit"])
def test_against_drc(link):
    """drc stops its search, and takes its derivatives, at about four digits."""
    reference = R["drc"][link]
    options = {"cumulative": "days", "id": "dish", "ceiling": "estimate", "link": link}
    model = fit(sample("dishes"), "up/sown ~ log(days)", **options)
    ceiling = model.coefficients.iloc[-1]
    close(ceiling.estimate, reference["ceiling"], 1e-4)
    close(ceiling.std_error, reference["ceiling_error"], 1e-3)
    close(model.interpret(dose="days").estimate, reference["median"], 1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("link", "ceiling"), [*product(INVERSE, [None]), *product(SMOOTH, ["estimate"])]
)
def test_the_maximum_and_its_profile_limits(link, ceiling):
    data = cohorts(3, ceiling=0.7)
    model = fit(data, CURVE, cumulative="hours", id="jar", link=link, ceiling=ceiling)
    table = model.coefficients
    point = table.estimate.to_numpy()

    def value(at):
        top = at[2] if ceiling else 1.0
        curve = INVERSE[link](at[0] + at[1] * np.log(data.hours.to_numpy()))
        is_valid = top <= 1 and curve.max() <= 1 + 1e-9
        return log_likelihood(data, top * curve).sum() if is_valid else -np.inf

    assert highest(value, point * 0.98) < value(point) + 1e-7
    constant = sum(
        stats.multinomial.logpmf(counts, 25, np.full(len(counts), 1 / len(counts)))
        + 25 * np.log(len(counts))
        for counts in (np.diff([0, *own, 25]) for _, own in data.groupby("jar").dead)
    )
    close(summary(model).log_likelihood, value(point) + constant)
    for slope in table[["profile_low", "profile_high"]].iloc[1]:
        starts = [[a, *point[2:]] for a in point[0] + np.linspace(-1, 1, 41)]
        at_limit = lambda rest, slope=slope: value([rest[0], slope, *rest[1:]])  # noqa: E731
        close(value(point) - highest(at_limit, max(starts, key=at_limit)), Z**2 / 2, 1e-4)


@pytest.mark.parametrize("options", [{}, {"floor": "estimate", "ceiling": "estimate"}])
def test_the_sandwich_takes_each_cohort_for_a_unit(options):
    data = cohorts(5, count=30, ceiling=0.8)
    data["dead"] = np.minimum(data.dead + 3, 25)
    arguments = {"cumulative": "hours", "id": "jar", "link": "logit", **options}
    plain = fit(data, f"{CURVE} + x", **arguments)
    robust = fit(data, f"{CURVE} + x", sandwich="stata", **arguments)

    def of_jars(at):
        curve = INVERSE["logit"](
            at[0] + at[1] * np.log(data.hours.to_numpy()) + at[2] * data.x.to_numpy()
        )
        return log_likelihood(data, at[3] + (at[4] - at[3]) * curve if options else curve)

    point = plain.coefficients.estimate.to_numpy()
    steps = 1e-5 * np.eye(len(point))
    information = [
        jacobian(of_jars, point - step).sum(0) - jacobian(of_jars, point + step).sum(0)
        for step in steps
    ]
    bread = np.linalg.inv(np.array(information) / 2e-5)
    scores = jacobian(of_jars, point)
    close(plain.covariance, bread, 1e-5)
    close(robust.covariance, bread @ scores.T @ scores @ bread * 30 / 29, 1e-5)


@pytest.mark.parametrize("count", [5, 40])
def test_the_jackknife_of_cohorts(count):
    data = cohorts(6, count=count)
    model = fit(data, f"{CURVE} + x", cumulative="hours", link="logit", covariance="robust")
    point = model.coefficients.estimate.to_numpy()
    informations, scores = [], []
    for _, own in data.groupby("jar"):

        def cells(at, own=own):
            return np.diff(
                [
                    0,
                    *INVERSE["logit"](
                        at[0] + at[1] * np.log(own.hours.to_numpy()) + at[2] * own.x.iloc[0]
                    ),
                    1,
                ]
            )

        slopes = jacobian(cells, point)
        informations.append(25 * slopes.T / cells(point) @ slopes)
        scores.append(np.diff([0, *own.dead, 25]) / cells(point) @ slopes)
    moves = np.linalg.solve(
        sum(informations) - np.array(informations), np.array(scores)[..., None]
    )[..., 0]
    close(model.covariance, moves.T @ moves)


def test_layouts_that_hold_the_same_events_agree():
    data = cohorts(1)
    data.loc[(data.jar == 0) & (data.hours >= 12), "dead"] = 25
    expected = fit(data, f"{CURVE} + x", cumulative="hours")
    start = data.drop_duplicates("jar").assign(hours=0.0, dead=0)
    afterwards = data.query("jar == 0 and hours == 24").assign(hours=48.0)
    for rows in (data.sample(frac=1, random_state=0), pd.concat([data, start, afterwards])):
        found = fit(rows, f"{CURVE} + x", cumulative="hours")
        same_table(found.coefficients, expected.coefficients)
        figures = ["log_likelihood", "deviance", "pearson", "df_residual", "events", "total"]
        close(summary(found)[figures], summary(expected)[figures])
    assert summary(expected).total == 100
    respelt = fit(data, f"{CURVE} + x", cumulative="Hours")
    same_table(respelt.coefficients, expected.coefficients)
    each = data.loc[data.index.repeat(25)].assign(fly=np.tile(np.arange(25), len(data)))
    each = each.assign(down=each.fly < each.dead, fly=each.fly + 100 * each.jar)
    found = fit(each, "down ~ log(hours) + x", cumulative="hours", id="fly")
    same_table(found.coefficients, expected.coefficients)


def test_many_cohorts_are_not_divided_between_blocks():
    data = cohorts(2)
    copies = pd.concat([data.assign(jar=data.jar + 4 * copy) for copy in range(2000)])
    one, many = (
        fit(rows, CURVE, cumulative="hours", id="jar").coefficients for rows in (data, copies)
    )
    close(many.estimate, one.estimate)
    close(many.std_error * np.sqrt(2000), one.std_error)


@pytest.mark.parametrize("ceiling", [None, "estimate"])
def test_groups_agree_with_their_own_fits(ceiling):
    data = cohorts(7, count=6, size=12)
    data.loc[data.jar == 4, "dead"] = 0
    data.loc[data.jar == 5, "dead"] = 12
    together = fit(data, CURVE, cumulative="hours", by="jar", ceiling=ceiling)
    assert together.summary.status.tolist()[4:] == ["separated"] * 2
    doses = together.interpret(dose="hours")
    for jar, rows in data.groupby("jar"):
        alone = fit(rows, CURVE, cumulative="hours", ceiling=ceiling)
        close(together.summary.log_likelihood[jar], summary(alone).log_likelihood)
        figures = ["estimate", "low", "high"]
        close(doses[figures].iloc[jar], alone.interpret(dose="hours")[figures].iloc[0], 1e-5)


def test_the_curve_never_falls():
    """Unconstrained, these likelihoods would gain from a fall over an interval without events."""
    data = pd.DataFrame({"hours": [1, 2, 4, 8], "dead": [5, 9, 9, 14], "n": 20})
    free = fit(data, "dead/n ~ factor(hours)", cumulative="hours")
    close(free.predict(data).probability, data.dead / 20)
    stalled = fit(data.assign(dead=5), CURVE, cumulative="hours")
    close(stalled.predict(data).probability, 0.25)
    assert summary(free).status == summary(stalled).status == "boundary"
    assert stalled.coefficients.profile_low[1] == 0
    from_start = pd.concat([data.assign(dead=5), data[:1].assign(hours=0, dead=0)])
    same_table(fit(from_start, CURVE, cumulative="hours").coefficients, stalled.coefficients, 1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_limit_of_lt50_beyond_a_search_that_strayed_to_a_flat_curve():
    data = pd.DataFrame({"jar": 0, "hours": [1, 2, 4, 8, 16], "dead": [6, 7, 7, 8, 8], "n": 8})
    found = fit(data, CURVE, cumulative="hours", link="cauchit").interpret(dose="hours").iloc[0]

    def profile(median):
        times = np.log(data.hours.to_numpy() / median)
        return highest(lambda at: log_likelihood(data, INVERSE["cauchit"](at[0] * times))[0], [2.0])

    close(
        [profile(found.estimate) - profile(end) for end in (found.low, found.high)], Z**2 / 2, 1e-4
    )


def test_schedules_that_only_a_linear_programme_can_start():
    schedules = [[1, 2, 3, 4, 5, 6, 7, 8]] + [[1, 8]] * 3 + [[2, 3]] * 4
    data = pd.DataFrame(
        [(jar, t, 2 * t, 20) for jar, own in enumerate(schedules) for t in own],
        columns=["jar", "hours", "dead", "n"],
    )
    model = fit(data, "dead/n ~ factor(hours)", cumulative="hours", id="jar")
    close(model.predict(data).probability, data.dead / 20)


def test_residuals_are_those_of_each_interval():
    data = cohorts(4).sample(frac=1, random_state=1)
    model = fit(data, f"{CURVE} + x", cumulative="hours")
    found = model.predict(data, residuals=True)
    close((found.deviance_residual**2).sum(), summary(model).deviance)
    close((found.pearson_residual**2).sum(), summary(model).pearson)
    one = found[found.jar == 0].sort_values("hours")
    hazard = one.probability.diff() / (1 - one.probability.shift())
    at_risk = 25 - one.dead.shift()
    expected = (one.dead.diff() - at_risk * hazard) / np.sqrt(at_risk * hazard * (1 - hazard))
    close(one.pearson_residual[1:], expected[1:])


def test_a_crude_estimate_keeps_the_time(cloglog):
    line = "report dishes.csv 'up/sown ~ log(days) + factor(dish)' --cumulative days --crude"
    row = cloglog(f"{line} --format json").json()["report"][-1]
    close(row["crude"], row["estimate"])
    assert (row["events"], row["total"]) == (36, 50)


def test_saved_and_compared(tmp_path):
    data = cohorts(8)
    smaller, larger = (fit(data, f, cumulative="hours", id="jar") for f in (CURVE, f"{CURVE} + x"))
    larger.save(tmp_path / "model.json")
    again = cloglog_cli.load(tmp_path / "model.json", data=data)
    same_table(
        again.interpret(dose="hours", at={"x": 0}), larger.interpret(dose="hours", at={"x": 0})
    )
    ranked = cloglog_cli.compare(smaller, again)
    close(sorted(ranked.aic), sorted(summary(each).aic for each in (smaller, larger)))
    with pytest.raises(InputError):
        cloglog_cli.compare(smaller, fit(data, CURVE))
    shares = larger.predict(data.drop_duplicates("jar").assign(hours=5)).probability
    for rows in (data, data.copy()):
        close(
            larger.interpret(over=rows, at={"hours": 5}, measure="probability").estimate,
            shares.mean(),
        )


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("2,3,20\n4,9,20\n8,7,20", "", ["line 4", "falls to 7"]),
        ("8,7,20\n2,3,20\n4,9,20", "", ["line 2", "falls to 7"]),
        ("2,3,20\n4,9,20\n2,4,20", "", ["line 4", "line 2", "--id"]),
        ("2,3,20\n4,9,19", "", ["line 3", "size is 19"]),
        ("0,1,20\n4,9,20\n8,12,20", "", ["line 2", "--floor estimate"]),
        ("2,3,20\n4,9,20", "--firth", ["--firth"]),
        ("2,3,20\n4,9,20", "--duration n", ["only one"]),
    ],
)
def test_faults_name_their_line(cloglog, rows, options, words):
    outcome = cloglog(f"fit - '{CURVE}' --cumulative hours {options}", f"hours,dead,n\n{rows}\n")
    assert outcome.status == 2
    assert all(word in " ".join(outcome.err.split()) for word in words), outcome.err
