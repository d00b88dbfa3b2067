"""Discrete-time survival: from subjects to the periods in which they were at risk."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.frame.response import Response
from cloglog_cli.frame.spec import PERIOD

MOST_PERIODS = 50_000_000


def periods_at_risk(data: Dataset, name: str) -> tuple[Ints, Floats, Ints]:
    """One row for each period up to each row's own: (its source row, its period, the last rows)."""
    durations = data.numbers(name)
    if (faulty := (durations < 1) | (durations != np.round(durations))).any():
        row = int(faulty.argmax())
        raise InputError(
            f"At {data.place(row)}, '{name}' is {durations[row]:g}. Periods are counted in whole "
            "numbers from 1. Round it up, or use a finer unit."
        )
    if durations.sum() > MOST_PERIODS:
        raise InputError(
            f"'{name}' adds up to {durations.sum():,.0f} periods; the limit is {MOST_PERIODS:,}. "
            "Use longer periods, such as weeks in place of days."
        )
    counts = durations.astype(np.intp)
    source, ends = np.repeat(np.arange(data.size), counts), np.cumsum(counts)
    return source, np.arange(1.0, len(source) + 1) - (ends - counts)[source], ends - 1


def to_periods(
    data: Dataset, response: Response, duration: str, needed: set[str]
) -> tuple[Response, Ints]:
    """Expand `data` in place. Only a subject's last period can end in the event."""
    subject, period, last = periods_at_risk(data, duration)
    for name in data.columns.keys() - needed:
        del data.columns[name]
    data.keep(subject)
    data.columns[PERIOD] = period
    events, constant = np.zeros((2, data.size))
    events[last], constant[last] = response.events, response.constant
    return response.take(subject)._replace(events=events, constant=constant), subject
