"""How likely it is that honest rows add up as a total does.

The chances are rough, and serve to rank finds. benchmarks/totals.py measures the false alarms and
the misses that they lead to.
"""

import math
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.data.numbers import is_number

SUM_TOLERANCE = 1e-12  # relative; for the rounding in a running sum of fractions
_SHARE_ROUNDING = 0.0051  # of a proportion that is typed to two decimals
# How many times larger than the rest an honest row can be without surprise.
_USUAL_DESIGN_RATIO = 1.5
_USUAL_COUNT_RATIO = 2.5
# The chance that an honest row also has...
_GROWING_COUNT = 0.02  # the sum of the counts before it, at least: doubling comes near that
_POOLED_SHARE = 0.1  # the proportion of the rows before it
_MEAN_COVARIATE = 0.3  # the mean of their covariate
_ODD_CELL = 0.1  # a blank, a word or a label that breaks the pattern of its column
_TOTAL_WORD = 1e-4  # a word for "total" that other rows lack
_TOTAL_WORDS = (
    r"(?i)total|\b(?:sum|summe|summa|somme|somma|soma|suma|som|totaal|totalt|gesamt|insgesamt|"
    r"razem|celkem|toplam|összesen|yhteensä|jumlah|tổng|all|overall|σ)\b|итого|всего|σύνολο|"
    r"合計|合计|总计|總計|小計|小计|합계|소계|المجموع|कुल"
)


class Total(NamedTuple):
    """Places in the order of a search."""

    at: int
    start: int  # its parts are start to end - 1
    end: int


class Counts(NamedTuple):
    """A response before any prior weights. Each array has an entry for each row; NaN is missing."""

    events: Floats
    trials: Floats | None  # None for Poisson counts
    are_shares: bool = False  # the events came from proportions, which were perhaps rounded

    @property
    def sizes(self) -> Floats:
        return self.events if self.trials is None else self.trials

    def add_up(self, parts: Ints, row: int) -> bool:
        """Whether a row's events agree with those of the parts whose sizes it adds up."""
        if self.trials is None:
            return True
        events = self.events[row]
        expected = np.nansum(self.events[parts])
        if not self.are_shares:
            return bool(abs(events - expected) <= SUM_TOLERANCE * events)
        if not 0 < events < self.trials[row]:  # a row of a frequency table
            return False
        shares = self.events[parts] / self.trials[parts]
        shares = shares[~np.isnan(shares)]
        summaries = [expected / self.trials[row], shares.sum() / max(len(shares), 1), shares.sum()]
        return any(abs(events / self.trials[row] - each) < _SHARE_ROUNDING for each in summaries)


def _surprise(ratio: float, usual: float) -> float:
    return (usual / max(ratio, usual)) ** 4


def _design_chance(parts: Floats, total: float, largest: float) -> float:
    """For values that people choose, which are multiples of a round unit: 20 and 20 make 40."""
    if np.count_nonzero(parts) < 2:
        return 1.0
    unit = np.gcd.reduce(np.rint(np.minimum(parts, 1e12) * 1e4).astype(np.int64)) / 1e4
    return min(max(unit, 1e-4) / total, 1.0) * _surprise(total / largest, _USUAL_DESIGN_RATIO)


def _count_chance(variance: float) -> float:
    """That two independent counts with one mean, each of this variance, are equal."""
    return 1 / math.sqrt(max(4 * math.pi * variance, 1.0))


class Evidence:
    def __init__(
        self, data: Dataset, counts: Counts, response_columns: Collection[str], kept: Ints | None
    ) -> None:
        self._kept = kept
        self._data = data
        self._counts = counts
        self._covariates = [name for name in data.columns if name not in response_columns]

    def is_fitted(self, row: int) -> bool:
        """Whether the row is kept and has every value, and so would be fitted."""
        if self._kept is not None and row not in self._kept:
            return False
        spelling = self._data.spelling
        for name, column in self._data.columns.items():
            if not isinstance(column, Labels):
                if np.isnan(column[row]):
                    return False
                continue
            label = column.labels[column.codes[row]] if column.codes[row] >= 0 else ""
            if label in spelling.missing_labels():
                return False
            if spelling.is_missing_number(label) and self._data.is_numeric(name):
                return False
        return True

    def is_below(self, bound: float, run: list[Total], rows: Ints) -> bool:
        """Whether the chance that a run of totals is a coincidence is below the bound."""
        chance = self._of_response(run, rows)
        if chance >= bound > chance * _TOTAL_WORD:
            # A design repeats, so what it shows counts once, and must hold for the whole run.
            ends = run[:2] + run[2:][-2:]
            chance *= max(self._of_covariates(total, rows) for total in ends)
            chance *= max(self._of_cells(total, rows, len(run)) for total in ends)
        return chance < bound

    def _of_response(self, run: list[Total], rows: Ints) -> float:
        counts = self._counts
        sizes = np.nan_to_num(counts.sizes[rows])
        others = np.delete(sizes, [total.at for total in run])
        runner_up = np.partition(others, -2)[-2]  # the largest may be a grand total
        by_pattern = {}  # rows that repeat are no new evidence
        design = 0.0
        for total in run:
            parts = sizes[total.start : total.end]
            size = sizes[total.at]
            events = counts.events[rows[total.at]]
            largest = max(parts.max(), runner_up)
            if counts.trials is not None:
                design = max(design, _design_chance(parts, size, largest))
                chance = (
                    _POOLED_SHARE
                    if counts.are_shares
                    else _count_chance(events * (1 - events / size))
                )
            elif _continues_series(sizes, total):
                chance = 1.0
            else:
                chance = max(_count_chance(size), _GROWING_COUNT)
                chance *= _surprise(size / largest, _USUAL_COUNT_RATIO)
            by_pattern[events, size] = chance
        return (design or 1.0) * math.prod(by_pattern.values())

    def _of_covariates(self, total: Total, rows: Ints) -> float:
        """A dose or an exposure is often summed or averaged along with the counts."""
        chance = 1.0
        for values in self._numbers(rows[np.r_[total.start : total.end, total.at]]):
            for scale in (values, np.exp(values)):  # an offset may be stored as a logarithm
                parts = np.nan_to_num(scale[:-1])
                own = scale[-1]
                if parts.min() >= 0 and 0 < own < 1e12 and abs(parts.sum() - own) <= 1e-4 * own:
                    is_doubling = len(parts) > 2 and own == 2 * parts[-1]  # 1, 1, 2, 4
                    if not is_doubling:
                        chance = min(chance, _design_chance(parts, own, parts.max()))
            is_new = values[-1] not in values[:-1]
            if is_new and abs(values[:-1].mean() - values[-1]) <= 2e-3 * abs(values[-1]):
                chance = min(chance, _MEAN_COVARIATE)
        return chance

    def _numbers(self, rows: Ints) -> Iterator[Floats]:
        for name in self._covariates:
            column = self._data.columns[name]
            if not isinstance(column, Labels):
                yield column[rows]
            elif self._data.is_numeric(name):
                values = column.parsed(self._data.spelling).values
                yield np.append(values, np.nan)[column.codes[rows]]

    @cached_property
    def _texts(self) -> list[Array]:
        """Every column of a short table, used or not. Of a long one, the labels in use."""
        if self._data.cells is not None:
            return self._data.cells.columns()
        columns = (self._data.columns[name] for name in self._covariates)
        return [
            np.array([*column.labels, None], object)[column.codes]
            for column in columns
            if isinstance(column, Labels)
        ]

    def _of_cells(self, total: Total, rows: Ints, totals: int) -> float:
        chance = 1.0
        for column in self._texts:
            own = column[rows[total.at]]
            parts = set(column[rows[total.start : total.end][:100]])
            if own in parts or None in parts or (own and is_number(own.strip())):
                continue
            if np.count_nonzero(column == own) > totals + 2:  # a level like any other
                continue
            if own and re.search(_TOTAL_WORDS, own):
                if not any(re.search(_TOTAL_WORDS, part) for part in parts):
                    return _TOTAL_WORD
            elif not own or len(parts) == 1 or all(is_number(part.strip()) for part in parts):
                chance = _ODD_CELL
        return chance


def _continues_series(sizes: Floats, total: Total) -> bool:
    """As in 1, 1, 2, 4, 8 or 2, 3, 5, 8, where the row before is a sum of its own."""
    previous = total.end - 1
    if sizes[total.at] > 2 * sizes[previous]:
        return False
    earlier = np.cumsum(sizes[max(total.start - 1, 0) : previous][::-1])
    return bool((earlier[1:] == sizes[previous]).any())
