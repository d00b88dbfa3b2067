"""Discrete-time survival: from subjects to the periods in which they were at risk."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.frame.response import Response
from cloglog_cli.frame.spec import PERIOD

MOST_PERIODS = 50_000_000


def checked_periods(data: Dataset, name: str) -> Floats:
    """A column of numbers of periods, which may be missing."""
    periods = data.numbers(name)
    if (faulty := (periods < 1) | (periods % 1 > 0)).any():
        row = int(faulty.argmax())
        raise InputError(
            f"At {data.place(row)}, '{name}' is {periods[row]:g}. Periods are counted in whole "
            "numbers from 1. Round it up, or use a finer unit."
        )
    if (total := np.nansum(periods)) > MOST_PERIODS:
        raise InputError(
            f"'{name}' adds up to {total:,.0f} periods; the limit is {MOST_PERIODS:,}. "
            "Use longer periods, such as weeks in place of days."
        )
    return periods


def to_periods(
    data: Dataset, response: Response, duration: str, needed: set[str]
) -> tuple[Response, Ints]:
    """Expand `data` in place. Only a subject's last period can end in the event."""
    counts = checked_periods(data, duration).astype(np.intp)
    subject = np.repeat(np.arange(data.size), counts)
    last = np.cumsum(counts) - 1
    period = np.arange(len(subject)) - (last - counts)[subject] + 0.0
    for name in data.columns.keys() - needed:
        del data.columns[name]
    data.keep(subject)
    data.columns[PERIOD] = period
    events, constant = np.zeros((2, data.size))
    events[last], constant[last] = response.events, response.constant
    return response.take(subject)._replace(events=events, constant=constant), subject
