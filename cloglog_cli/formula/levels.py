"""A factor's levels, learned for each group of rows."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Ints, Mask
from cloglog_cli.core.errors import InputError, unknown
from cloglog_cli.data.labels import Labels, level_order, match_levels
from cloglog_cli.data.numbers import Spelling
from cloglog_cli.formula.expressions import kind_of
from cloglog_cli.formula.functions import Kind
from cloglog_cli.formula.syntax import Node

MOST_COEFFICIENTS = 2000


class Levels(NamedTuple):
    labels: list[str]  # of all groups together, the reference first
    table: Ints  # (groups, most levels): each group's own, as places in `labels`; -1 pads
    lacks_reference: Mask  # (groups,): a reference was chosen, and no row of the group has it

    def local(self, codes: Ints, group: Ints) -> Ints:
        """Each row's place among its own group's levels, or -1."""
        if self.table.shape[1] == len(self.labels) and self.table[:, -1].min() >= 0:
            return codes
        owners, places = np.nonzero(self.table >= 0)
        keys = owners * len(self.labels) + self.table[owners, places]
        wanted = group * len(self.labels) + codes
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where((keys[found] == wanted) & (codes >= 0), places[found], -1)

    def label(self, choice: int, group: int) -> str | None:
        """None if the group has fewer levels."""
        code = self.table[group, choice]
        return self.labels[code] if code >= 0 else None

    def references(self) -> list[str]:
        """Several, if the groups' first levels differ."""
        return [self.labels[code] for code in sorted(set(self.table[:, 0].tolist()) - {-1})]


def too_many_coefficients(cause: str) -> InputError:
    return InputError(
        f"{cause}; the limit is {MOST_COEFFICIENTS:,} coefficients. If a column identifies "
        "subjects or batches, take it out of the formula and give it to --cluster or --by."
    )


def learn_levels(
    node: Node, column: Labels, group: Ints, groups: int, reference: str | None
) -> Levels:
    """A chosen reference is every group's first level, whether or not it has such a row."""
    counts = column.counts()
    if np.count_nonzero(counts) > MOST_COEFFICIENTS * groups:
        raise too_many_coefficients(f"{node} has {np.count_nonzero(counts):,} levels")
    is_truth = kind_of(node) is Kind.TRUTH  # R keeps both levels, even if one never occurs
    order = [at for at in level_order(column) if counts[at] or is_truth]
    if reference is not None:
        known = [column.labels[at] for at in order]
        (first,) = match_levels([column.label_for(reference)], known, Spelling("."))
        if first is None or first < 0:
            raise unknown("level", reference, known, f" of {node} for --reference")
        order.insert(0, order.pop(first))
    labels = [column.labels[at] for at in order]
    lacks_reference = np.zeros(groups, bool)
    if groups == 1 or is_truth:
        return Levels(labels, np.tile(np.arange(len(labels)), (groups, 1)), lacks_reference)
    rank = np.zeros(len(column.labels), np.intp)
    rank[order] = np.arange(len(order))
    pairs = np.unique(group * len(order) + rank[column.codes])
    if reference is not None:
        at_reference = np.arange(groups) * len(order)
        lacks_reference = ~np.isin(at_reference, pairs)
        pairs = np.union1d(pairs, at_reference)
    owners, codes = np.divmod(pairs, len(order))
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    if places.max() >= MOST_COEFFICIENTS:
        raise too_many_coefficients(f"{node} has {places.max() + 1:,} levels in one group")
    table = np.full((groups, places.max() + 1), -1)
    table[owners, places] = codes
    return Levels(labels, table, lacks_reference)
