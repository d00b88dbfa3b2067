"""A short run of the study of checks: each test holds its level, and finds its fault."""

import pytest

from benchmarks.checks import SCENARIOS, failures

CHOSEN = {
    "8 doses of 60": 0.55,
    "200 rows of 10, risks 0.1–5%": 0.8,
    "200 rows of 3, risks 12–88%": 0.6,
    "100 Poisson counts, mean 1": 0.75,
    "the same, wrongly with no baseline": 0.85,
}


@pytest.mark.parametrize(("data", "power"), CHOSEN.items())
def test_level_and_power(data, power):
    (scenario,) = (each for each in SCENARIOS if each.data == data)
    assert 0.025 < failures(scenario, 2000, is_faulty=False).mean() < 0.075
    assert failures(scenario, 100, is_faulty=True).mean() > power


def test_few_events_need_a_smaller_p_value():
    (scenario,) = (each for each in SCENARIOS if each.data == "400 rows with 14 events")
    assert failures(scenario, 1000, is_faulty=False).mean() < 0.06
