"""Where a number would look surer or mean more than it does, it is withheld or named rightly."""

import numpy as np
import pandas as pd
import pytest
from oracles import close, sample

from cloglog_cli import InputError, compare, fit

ARMS = pd.DataFrame({"arm": ["control", "treated"], "y": [0, 10], "n": [3, 40]})
RATES = pd.DataFrame({"g": list("aabb"), "y": [4, 6, 20, 10], "t": [100, 100, 200, 100]})


def measure(table, name):
    return table.set_index("measure").loc[name, ["estimate", "low", "high"]].to_numpy(float)


@pytest.mark.parametrize("over", [None, ARMS])
def test_a_separated_cell_is_not_taken_as_known(over):
    model = fit(ARMS, "y/n ~ arm", link="logit")
    effects = model.interpret(at="arm=treated", versus="arm=control", over=over, intervals="wald")
    close(measure(effects, "risk_difference"), [0.25, np.nan, np.nan])


def test_an_exposure_is_not_echoed_by_a_measure_that_ignores_it():
    model = fit(sample("nests"), "y ~ x", link="logitexp(days)")
    effects = model.interpret(at={"x": 1, "days": 28}, versus={"x": 0})
    assert "days" not in effects
    assert "does not use days" in effects.attrs["notes"][0]
    with pytest.raises(InputError, match="predict --at days"):
        model.interpret(at={"x": 1, "days": 28}, versus={"days": 14})


def test_counts_over_an_exposure_are_not_called_rates():
    counts = fit(RATES, "y ~ g + offset(log(t))", family="poisson")
    effects = counts.interpret(at={"g": "b", "t": 1000}, versus={"g": "a"})
    close([measure(effects, name)[0] for name in ("rate_ratio", "mean_difference")], [2, 50])
    longer = counts.interpret(at={"g": "b", "t": 2000}, versus={"t": 1000})
    close(measure(longer, "mean_ratio")[0], 2)
    rates = fit(RATES, "y/t ~ g", family="poisson").interpret(at="g=b", versus="g=a")
    close(measure(rates, "rate_difference")[0], 0.05)
    assert "per unit of t" in rates.attrs["sentences"][-1]


def test_a_quasi_fit_is_ranked_by_deviance_beside_a_plain_one():
    budworm = sample("budworm")
    plain = fit(budworm, "dead/n ~ log(dose)")
    quasi = fit(budworm, "dead/n ~ sex + log(dose)", family="quasibinomial")
    table = compare(plain, quasi)
    assert table.formula[0] == "dead/n ~ sex + log(dose)"
    assert table.weight.isna().all()


def test_a_dose_that_the_curve_never_reaches_has_no_limits():
    model = fit(sample("budworm"), "dead/n ~ sqrt(dose)", link="logit")
    assert np.isnan(measure(model.interpret(dose="dose", probability=1e-3), "effective_dose")).all()


def test_a_level_with_a_comma_is_one_value():
    data = ARMS.assign(arm=["(0, 65]", "(65, 90]"], y=[1, 10])
    predicted = fit(data, "y/n ~ arm").predict(at={"arm": "(0, 65],(65, 90]"})
    close(predicted.probability, [1 / 3, 1 / 4])
