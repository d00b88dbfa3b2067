"""Subjects or cohorts that are followed over several rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels


class Subjects(NamedTuple):
    """Each is (rows,)."""

    code: Ints
    is_first: Mask  # in time, among its subject's rows


def shared_codes(data: Dataset, names: Iterable[str], group: Ints) -> Ints:
    """One code for the rows of a group that agree in all these columns."""
    codes = group.astype(np.intp)
    for name in names:
        if isinstance(data.columns[name], Labels):
            own = data.labels(name).codes + 1
        else:
            own = np.unique(data.numbers(name), return_inverse=True)[1]
        codes = first_appearance(codes * (int(own.max()) + 1) + own)[0]
    return codes


class Succession(NamedTuple):
    """Each pair of a subject's rows that are next to each other in time."""

    order: Ints  # (rows,) by subject, and then by time
    earlier: Ints  # (pairs,)
    later: Ints

    @classmethod
    def of(cls, code: Ints, time: Floats) -> "Succession":
        order = np.lexsort((time, code))
        is_same = np.diff(code[order]) == 0
        return cls(order, order[:-1][is_same], order[1:][is_same])

    def is_first(self) -> Mask:
        first = np.ones(len(self.order), bool)
        first[self.later] = False
        return first

    def first_fault(self, is_faulty: Mask) -> tuple[int, int] | None:
        """The earlier and the later row of the faulty pair that comes first in the file."""
        pairs = np.flatnonzero(is_faulty)
        if not pairs.size:
            return None
        pair = pairs[np.argmin(self.later[pairs])]
        return int(self.earlier[pair]), int(self.later[pair])

    def refuse_changes(self, data: Dataset, names: Iterable[str | None], unit: str) -> None:
        """For columns that describe a subject as a whole."""
        for name in (name for name in names if name and name in data.columns):
            is_text = isinstance(data.columns[name], Labels)
            values = data.labels(name).codes if is_text else data.numbers(name)
            if fault := self.first_fault(values[self.earlier] != values[self.later]):
                raise InputError(
                    f"At {data.place(fault[1])}, '{name}' differs from {data.place(fault[0])}, "
                    f"which is the same {unit}. Give each {unit} one value, or correct --id."
                )
