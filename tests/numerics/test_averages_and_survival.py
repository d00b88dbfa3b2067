"""--over counts subjects, and survival limits are the delta method's on log(-log S)."""

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, Binomial, close, delta_limits, design, sample

from cloglog_cli import fit

CELLS = pd.DataFrame(
    {"x": [0.0, 1, 2, 3], "y": [1, 9, 30, 4], "n": [10, 40, 60, 5], "w": [3, 1, 2, 5]}
).assign(alive=lambda cells: cells.n - cells.y, share=lambda cells: cells.y / cells.n)


@pytest.mark.parametrize(
    ("response", "weights", "subjects"),
    [
        ("y/n", None, CELLS.n),
        ("cbind(y, alive)", None, CELLS.n),
        ("share", "n", CELLS.n),
        ("y/n", "n", CELLS.n),
        ("y/n", "w", CELLS.n * CELLS.w),
    ],
)
def test_an_average_counts_each_row_by_its_subjects(response, weights, subjects):
    model = fit(CELLS, f"{response} ~ x", link="logit", weights=weights)
    intercept, slope = model.coefficients.estimate
    p = INVERSE["logit"](intercept + slope * CELLS.x)
    averaged = model.interpret(over=CELLS).set_index("measure").estimate
    close(averaged.probability, np.average(p, weights=subjects))
    close(
        model.interpret(over=CELLS, slope="x").estimate,
        np.average(slope * p * (1 - p), weights=subjects),
    )


@pytest.mark.parametrize("link", ["cloglog", "logit"])
@pytest.mark.parametrize("last", [1, 10, 52])
def test_survival_limits(link, last):
    subjects = sample("rossi")
    model = fit(subjects, "arrest ~ log(period) + fin", duration="week", link=link)
    periods = subjects.loc[subjects.index.repeat(subjects.week)]
    period = periods.groupby(level=0).cumcount() + 1
    rows = design(np.log(period), periods.fin == "yes")
    theta = model.coefficients.estimate.to_numpy()
    reference = Binomial(rows, periods.arrest * (period == periods.week), 1, link)

    def cumhaz(point):
        own = design(np.log(np.arange(last) + 1), np.ones(last))
        return -np.log(1 - INVERSE[link](own @ point)).sum()

    expected = np.exp(-delta_limits(cumhaz, theta, reference.covariance(theta), log=True))
    found = model.predict(at={"period": last, "fin": "yes"}).iloc[0]
    close(found[["survival", "survival_high", "survival_low"]], expected)
