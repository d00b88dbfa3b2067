"""Under --duration: the first period by which a share of the subjects has had the event.

Its limits are the first periods in which the risk's own limits reach that share (Brookmeyer and
Crowley, Biometrics 38, 1982). The risk never falls, so with profile limits for the risk these are
the profile limits of the period.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.core.errors import InputError
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.intervals import Interval, Method, with_errors
from cloglog_cli.inference.limits import WaldLimits
from cloglog_cli.inference.measures import EVENT_TIME
from cloglog_cli.inference.questions import Answer, refuse_unset
from cloglog_cli.inference.risks import new_rows
from cloglog_cli.inference.scenarios import Scenarios
from cloglog_cli.inference.survival import UpToPeriod

MOST_EVENT_PERIODS = 100_000
_HORIZON = 100  # times the longest follow-up: a baseline says nothing of times so far beyond it
_ROUNDING = 1e-9  # a free baseline gives risks such as exactly a half, which must count as reached


class EventTimes(NamedTuple):
    answer: Answer
    share: Floats  # (scenarios,)


def event_times(limits: WaldLimits, scenarios: Scenarios, shares: Floats) -> EventTimes:
    """NaN where the risk does not reach the share; a limit is then infinite."""
    model = scenarios.model
    if PERIOD in scenarios.second:
        raise InputError(f"--dose {PERIOD} is what is solved for. Leave it out of --at.")
    if scenarios.versus:
        raise InputError(
            "An event time is a whole period, so a ratio of two has no limits. List both in --at, "
            f"as in --at arm=a,b, or compare the risks by a period with --at {PERIOD}=NUMBER."
        )
    refuse_unset([name for name in scenarios.unset if name != PERIOD])
    scenarios = scenarios.repeated(len(shares))
    share = np.resize(shares, scenarios.size)
    target = -np.log1p(-share) * (1 - _ROUNDING)
    data = scenarios.dataset(scenarios.first)
    new_rows(model, data, scenarios.group, scenarios.every_group, (PERIOD,))  # checks the levels
    horizon = np.full(scenarios.size, float(MOST_EVENT_PERIODS))
    if (followed := model.schema.tested(PERIOD)) is not None:
        horizon = np.fmin(horizon, _HORIZON * followed[scenarios.group, 1])

    def side(ids: Ints, period: Floats) -> UpToPeriod:
        own = data.take(ids).with_columns({PERIOD: period})
        return UpToPeriod(model, own, new_rows(model, own, scenarios.group[ids], lenient=True))

    def cumhaz(ids: Ints, period: Floats) -> Floats:
        return np.exp(with_errors(model, side(ids, period).log_cumhaz())[0])

    def limit(is_upper: bool) -> Callable[[Ints, Floats], Floats]:
        def of_periods(ids: Ints, period: Floats) -> Floats:
            found = side(ids, period).interval(limits)
            end = found.high if is_upper else found.low
            return np.where(
                np.isnan(end) & np.isin(found.estimate, (0, np.inf)), found.estimate, end
            )

        return of_periods

    estimate, last = _first_period(cumhaz, target, np.ones(scenarios.size), horizon)
    # A free baseline ends with the follow-up, and the search for the limits must stay within it.
    horizon = np.where(np.isnan(estimate), last, horizon)
    start = np.maximum(np.fmin(estimate, horizon), 1)
    low, _ = _first_period(limit(is_upper=True), target, start, horizon)
    high, reached = _first_period(limit(is_upper=False), target, start, horizon)
    high[np.isnan(high) & (reached >= start)] = np.inf
    low[np.isnan(high)] = np.nan
    high[np.isnan(low)] = np.nan
    estimate[np.isinf(estimate)] = np.nan
    is_beyond = np.isinf(low)
    low[is_beyond] = high[is_beyond] = np.nan
    method = Method.PROFILE if limits.is_profile else Method.DELTA
    return EventTimes(
        Answer(scenarios, {EVENT_TIME: Interval.of(estimate, low, high, method)}), share
    )


def _first_period(
    rising: Callable[[Ints, Floats], Floats], target: Floats, start: Floats, horizon: Floats
) -> tuple[Floats, Floats]:
    """The first period in which each value reaches its target, and the last that falls short.

    The first is infinite if the horizon falls short, and NaN if the value is undefined before it
    gets there. Steps double from the start until they pass that period, and then bisect.
    """
    short = np.zeros(len(target))
    past = horizon + 1
    found = np.full(len(target), np.inf)
    trial = start.copy()
    step = 1.0
    while (ids := np.flatnonzero(past - short > 1)).size:
        value = rising(ids, trial[ids])
        is_short = value < target[ids]
        short[ids[is_short]] = trial[ids[is_short]]
        past[ids[~is_short]] = trial[ids[~is_short]]
        found[ids[~is_short]] = (trial[ids] + 0 * np.minimum(value, 0))[~is_short]
        middle = (short + past) // 2
        trial = np.where(past > horizon, np.minimum(short + step, horizon), middle)
        trial = np.where(short == 0, np.maximum(past - step, middle), trial)
        step *= 2
    return found, short
