"""Profile limits of effective doses, which may end at a tested dose or nowhere."""

import numpy as np
import pandas as pd
import pytest
from oracles import INVERSE, close
from profile_oracles import DROP, dose_profile
from scipy import optimize, special

from cloglog_cli import fit, interpret
from cloglog_cli.inference import doses

DOSES = np.array([0.0, 1, 2, 4, 8, 16])
ASSAYS = [  # events at each dose, and the subjects at each
    ([0, 1, 3, 6, 8, 10], 10),
    ([0, 0, 0, 4, 10, 10], 10),  # a step with a partial response
    ([0, 0, 0, 10, 10, 10], 10),  # a clean step
    ([0, 0, 1, 9, 10, 10], 10),  # all but a step
    ([0, 2, 1, 2, 3, 4], 6),  # the slope may be zero
    ([0, 4, 3, 8, 6, 7], 10),
    ([0, 0, 0, 0, 0, 3], 6),
]
WITH_DEATHS_IN_CONTROLS = [
    ([2, 3, 2, 9, 16, 20], 20),
    ([1, 0, 2, 1, 10, 10], 10),
    ([0, 0, 0, 0, 1, 4], 4),  # the one death may be the floor's, and the step after it
    ([1, 3, 2, 5, 6, 6], 6),
]


def assay(events, n, doses=DOSES):
    return pd.DataFrame({"dose": doses, "y": events, "n": n})


def check_limits(data, link, floor):
    options = {"floor": "estimate"} if floor else {}
    model = fit(data, "y/n ~ log(dose)", link=link, intervals="none", **options)
    y, n = data.y.to_numpy(), data.n.to_numpy()
    top = model.summary.log_likelihood[0] - np.log(special.comb(n, y)).sum()
    with np.errstate(divide="ignore"):
        x = np.log(data.dose.to_numpy())
        effects = model.interpret(dose="dose", probability=[0.1, 0.5])
        limits = np.log(effects[["low", "high"]].to_numpy(float))
    for probability, pair in zip(effects.probability, limits, strict=True):
        target = optimize.brentq(lambda eta, p=probability: INVERSE[link](eta) - p, -30, 30)

        def fall(at, target=target):
            return top - dose_profile(x, y, n, link, target, at, floor)

        for side, limit in zip((-1, 1), pair, strict=True):
            if limit == side * np.inf:
                assert fall(side * 300) < DROP + 1e-3
            else:
                margin = 2e-3 * max(1, abs(limit))
                assert fall(limit - side * margin) < DROP + 1e-4
                assert min(fall(limit + side * step) for step in (margin, 1)) > DROP - 1e-4


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("events, n", ASSAYS)
def test_limits_against_a_grid(link, events, n):
    check_limits(assay(events, n), link, floor=False)


@pytest.mark.parametrize("events, n", WITH_DEATHS_IN_CONTROLS)
def test_limits_above_an_estimated_floor(events, n):
    check_limits(assay(events, n), "logit", floor=True)


def test_a_step_has_an_estimate_and_finite_limits():
    partial, clean = (
        interpret(assay(*ASSAYS[at]), "y/n ~ log(dose)", dose="dose").iloc[0] for at in (1, 2)
    )
    close([partial.estimate, clean.estimate], [4, np.sqrt(8)])
    assert 2 < partial.low < 4 < partial.high < 8
    close([clean.low, clean.high], [2, 4])


def test_when_all_but_the_controls_respond_the_dose_is_below_the_lowest():
    model = fit(assay([0, 20, 20, 20], 20, [0, 1, 2, 4]), "y/n ~ log(dose)")
    assert model.coefficients.profile_low[1] == 0
    assert list(model.interpret(dose="dose").loc[0, ["low", "high"]]) == [0, 1]


@pytest.mark.parametrize("first, second", [(0, 1), (3, 2), (4, 0), (1, 3)])
def test_a_crossed_factor_gives_the_ratio_of_two_separate_fits(first, second):
    data = pd.concat([assay(*ASSAYS[first]).assign(g="a"), assay(*ASSAYS[second]).assign(g="b")])
    question = {"dose": "dose", "at": "g=a", "versus": "g=b", "link": "probit"}
    joint = interpret(data, "y/n ~ g * log(dose)", **question)
    apart = interpret(data, "y/n ~ log(dose)", by="g", **question)
    figures = ["estimate", "low", "high", "p_value"]
    assert joint[figures].notna().all(axis=None)
    close(joint[figures], apart[figures], 1e-4)


@pytest.mark.parametrize(
    "smooth, step",
    [
        (([0, 0, 1, 0, 27, 84, 137], 200), ([0, 2, 4, 4, 4, 4, 4], 4)),
        (([10, 13, 13, 19, 20, 20, 20], 20), ([0, 4, 10, 10, 10, 10, 10], 10)),
    ],
)
def test_the_method_for_shared_parameters_encloses_a_steps_exact_limits(monkeypatch, smooth, step):
    tested = 1.5 * 2.0 ** np.arange(7)
    data = pd.concat([assay(*smooth, tested).assign(g="a"), assay(*step, tested).assign(g="b")])
    question = {"dose": "dose", "at": "g=b", "versus": "g=a", "link": "probit"}
    exact = interpret(data, "y/n ~ g * log(dose)", **question).iloc[0]
    monkeypatch.setattr(doses, "_are_apart", lambda scenarios: np.zeros(scenarios.size, bool))
    found = interpret(data, "y/n ~ g * log(dose)", **question).iloc[0]
    assert exact.low / 1.3 < found.low <= exact.low
    assert exact.high <= found.high < exact.high * 1.3
