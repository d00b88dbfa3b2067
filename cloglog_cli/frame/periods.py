"""Discrete-time survival: the periods in which each row was at risk, entry + 1 to its duration."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, spans
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.frame.spec import PERIOD, Spec
from cloglog_cli.frame.subjects import Subjects, Succession, shared_codes

MOST_PERIODS = 5_000_000_000
MOST_STORED_PERIODS = 50_000_000  # where each must be a row, or is predicted for
FEW_PERIODS = 1 << 17  # so few are fitted sooner as stored rows


class PeriodTable(NamedTuple):
    """The periods in which any row is at risk, by group and then in order."""

    data: Dataset  # has only the column `period`
    group: Ints
    at_risk: Floats  # how many rows are
    first: Ints  # (rows,) the place here of each row's first period


def checked_periods(data: Dataset, name: str, most: int = MOST_STORED_PERIODS) -> Floats:
    """A column of numbers of periods, which may be missing."""
    periods = data.numbers(name)
    if (faulty := (periods < 1) | (periods != np.floor(periods)) & ~np.isnan(periods)).any():
        row = int(faulty.argmax())
        raise InputError(
            f"At {data.place(row)}, '{name}' is {periods[row]:g}. Periods are counted in whole "
            "numbers from 1. Round it up, or use a finer unit."
        )
    if (total := np.nansum(periods)) > most:
        raise InputError(
            f"'{name}' adds up to {total:,.0f} periods; the limit is {most:,}. "
            "Use longer periods, such as weeks in place of days."
        )
    return periods


def follow_up(data: Dataset, spec: Spec) -> tuple[Floats, Floats]:
    """Each row's entry and its last period. Either may be missing."""
    assert spec.duration is not None
    last = checked_periods(data, spec.duration, MOST_PERIODS)
    if spec.entry is None:
        return np.zeros(data.size), last
    entry = data.numbers(spec.entry)
    if (faulty := (entry < 0) | (entry % 1 > 0)).any():
        row = int(faulty.argmax())
        raise InputError(
            f"At {data.place(row)}, '{spec.entry}' is {entry[row]:g}. An entry is the whole number "
            "of periods that passed before the row was at risk: 0 if it was from the start."
        )
    if (faulty := entry >= last).any():
        row = int(faulty.argmax())
        raise InputError(
            f"At {data.place(row)}, the entry ({spec.entry} = {entry[row]:g}) is not before the "
            f"exit ({spec.duration} = {last[row]:g}). A row is at risk in periods entry + 1 to its "
            "duration, so one that is first at risk in period 5 has an entry of 4."
        )
    return entry, last


def find_subjects(
    data: Dataset, spec: Spec, group: Ints, events: Floats, entry: Floats, last: Floats
) -> Subjects:
    """Without --id, each row is one. The rows must be complete."""
    if spec.id is None:
        return Subjects(np.arange(data.size, dtype=np.int32), np.ones(data.size, bool))
    code = shared_codes(data, [spec.id], group)
    rows = Succession.of(code, entry)

    def subject(row: int) -> str:
        column = data.labels(spec.id or "")
        return f"{spec.id} = {column.labels[column.codes[row]]}"

    if fault := rows.first_fault(entry[rows.later] < last[rows.earlier]):
        earlier, later = fault
        remedy = (
            "Each row's entry must be at or after the exit of the one before."
            if spec.entry
            else "A subject with several rows needs --entry COLUMN, for where each row starts."
        )
        raise InputError(
            f"At {data.place(later)}, {subject(later)} is at risk in period "
            f"{entry[later] + 1:g}, which overlaps its row at {data.place(earlier)}. {remedy}"
        )
    if fault := rows.first_fault(events[rows.earlier] > 0):
        earlier, later = fault
        raise InputError(
            f"At {data.place(earlier)}, {subject(earlier)} has the event, but is at risk again at "
            f"{data.place(later)}. Only a subject's last row can end in the event. For events that "
            f"recur, give --cluster {spec.id} in place of --id."
        )
    rows.refuse_changes(data, (spec.frequency, spec.strata), "subject")
    return Subjects(code, rows.is_first())


def each_period(entry: Floats, last: Floats) -> tuple[Ints, Floats]:
    """For each period at risk, the row that it is of, and its number."""
    counts = (last - entry).astype(np.intp)
    if counts.sum() > MOST_STORED_PERIODS:
        raise InputError(
            f"The follow-up adds up to {counts.sum():,} periods. Here each must be stored, and the "
            f"limit for that is {MOST_STORED_PERIODS:,}. Use longer periods, such as weeks in "
            f"place of days. For a fit, write a product with '{PERIOD}' as an interaction, "
            f"x:{PERIOD}, and leave out terms that can be infinite."
        )
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(1.0, len(row) + 1) - np.repeat(np.cumsum(counts) - last, counts)


def totals_at_risk(
    entry: Floats, last: Floats, weights: Floats, stratum: Ints | int, shape: tuple[int, int]
) -> Floats:
    """(strata, periods + 1): the sums of the weights of the rows at risk in periods 0, 1, 2..."""

    def from_each_period_on(times: Floats, own: Floats | None) -> Floats:
        counts = np.bincount(stratum * shape[1] + times.astype(np.intp), own, shape[0] * shape[1])
        return np.cumsum(counts.reshape(shape)[:, ::-1], axis=1)[:, ::-1]

    rows = from_each_period_on(last, None) - from_each_period_on(entry, None)
    totals = from_each_period_on(last, weights) - from_each_period_on(entry, weights)
    return np.where(rows > 0, np.maximum(totals, 0), 0.0)  # the difference may leave rounding


def period_table(
    data: Dataset, entry: Floats, group: Ints, groups: int, frequency: Floats | None
) -> PeriodTable:
    last = data.numbers(PERIOD)
    shape = groups, int(last.max()) + 1
    at_risk = totals_at_risk(
        entry, last, np.ones(data.size) if frequency is None else frequency, group, shape
    )
    owner, period = np.nonzero(at_risk)
    place = np.cumsum(at_risk > 0).reshape(shape) - 1
    lines = np.broadcast_to(data.lines[last.argmax()], len(period))
    return PeriodTable(
        data=data.with_rows({PERIOD: period.astype(float)}, lines),
        group=owner,
        at_risk=at_risk[owner, period],
        first=place[group, entry.astype(np.intp) + 1],
    )


def in_periods(
    data: Dataset, entry: Floats, last: Floats, step: int
) -> Iterator[tuple[Ints, Dataset]]:
    """The periods at risk, `step` at a time, with the row that each is of."""
    ends = np.cumsum((last - entry).astype(np.intp))
    for span in spans(int(ends[-1]) if len(ends) else 0, max(step, 1)):
        places = np.arange(span.start, span.stop)
        source = np.searchsorted(ends, places, side="right")
        period = last[source] - (ends[source] - 1 - places)
        yield source, data.take(source).with_columns({PERIOD: period})
