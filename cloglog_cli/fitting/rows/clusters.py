"""Blocks that hold whole clusters, and a block's sums and products within each cluster."""

from collections.abc import Iterator

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.fitting.rows.products import BlockDesign
from cloglog_cli.fitting.rows.stack import Stack

_BLOCK_ROWS = 1 << 15  # so that a kernel's temporaries stay in cache
_BLOCK_CELLS = 1 << 19  # clusters times columns, or rows times dense columns, for the same reason
_LEAST_BLOCK_ROWS = 1024  # with fewer, Python's overhead would show


def in_whole_clusters(stack: Stack) -> Iterator[Ints]:
    """The positions, (groups, rows), of each block's rows. Those of a cluster are together."""
    codes = stack.response.units.cluster
    assert codes is not None
    groups, length = stack.shape
    # Sorting the positions along with the codes is several times as fast as a stable argsort.
    keys = np.sort(codes.astype(np.int64) * length + np.arange(length), axis=1)
    ordered, positions = np.divmod(keys, length)
    if groups > 1:
        yield positions
        return
    ends = np.append(np.flatnonzero(np.diff(ordered[0])) + 1, length)
    width = stack.predictor.width
    cells_per_row = max(width * len(ends) / length, len(stack.predictor.dense), 1)
    step = int(np.clip(_BLOCK_CELLS / cells_per_row, _LEAST_BLOCK_ROWS, _BLOCK_ROWS))
    step = max(step, int(width**2 / max(cells_per_row, 16)))  # each block also makes a whole matrix
    start = 0
    while start < length:
        stop = ends[np.searchsorted(ends, min(start + step, length))]
        yield positions[:, start:stop]
        start = stop


def numbered_runs(codes: Ints) -> Ints:
    """Along each row of sorted codes: 0 for the first code, 1 for the next, and so on."""
    return np.cumsum(np.diff(codes, axis=1, prepend=codes[:, :1]) != 0, axis=1)


class ClusteredDesign:
    """A block's X, with a vector of its own for each cluster. Values for the rows are (problems,
    rows), and those for the clusters start with (problems, clusters)."""

    def __init__(self, design: BlockDesign, cluster: Ints, clusters: int) -> None:
        """`cluster` numbers each row's from 0, within its problem."""
        problems = len(cluster)
        self._design = design
        self._shape = (problems, clusters)
        self._cell = (cluster + clusters * np.arange(problems)[:, None]).ravel()
        self._width = len(design.scale)
        # Each row's place in a (clusters, width) table, and its value there, for each factor.
        self._entries = []
        for columns, codes, values in design.coded:
            column = np.append(columns, 0)[codes]
            entry = np.append(design.scale[columns], 0.0)[codes]
            place = self._cell * self._width + column
            self._entries.append((place, entry if values is None else entry * values))

    def totals(self, values: Floats) -> Floats:
        cells = self._shape[0] * self._shape[1]
        return np.bincount(self._cell, values.ravel(), cells).reshape(self._shape)

    def spread(self, of_clusters: Floats) -> Floats:
        """Each row gets its cluster's value."""
        return of_clusters.ravel().take(self._cell).reshape(self._shape[0], -1)

    def sums(self, weights: Floats) -> Floats:
        """Xᵀw for each cluster: (problems, clusters, width)."""
        total = np.zeros((*self._shape, self._width))
        for place, entry in self._entries:
            np.add.at(total.reshape(-1), place, weights[0] * entry)
        for at, column in enumerate(self._design.dense_columns):
            total[..., column] = self.totals(weights * self._design.dense[:, at])
        return total

    def times(self, vectors: Floats) -> Floats:
        """Each row times its own cluster's vector, from (problems, clusters, width)."""
        total = np.zeros((self._shape[0], self._design.dense.shape[2]))
        for at, column in enumerate(self._design.dense_columns):
            total += self.spread(vectors[..., column]) * self._design.dense[:, at]
        for place, entry in self._entries:
            total += vectors.take(place) * entry
        return total
