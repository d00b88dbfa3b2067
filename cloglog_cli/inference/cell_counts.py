"""The events, and the number at risk, behind each row of a table."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, first_appearance
from cloglog_cli.frame.counts import row_counts
from cloglog_cli.inference.fit import FittedRows


def cell_counts(rows: FittedRows, cell: Ints, cells: int) -> tuple[Floats, Floats]:
    """`cell` is (rows,). A subject counts once in each cell that it passes through, and the total
    of a Poisson count is its exposure."""
    frame, offset = rows.frame, rows.problem.design.offset
    events, total = row_counts(frame)
    if frame.subjects is not None:
        subject = frame.subjects.code.astype(np.intp)
        first = first_appearance(subject * cells + cell)[1]
        return np.bincount(cell, events, cells), np.bincount(cell[first], total[first], cells)
    if frame.response_schema.counts and offset is not None:
        total = total * np.exp(offset)
    return np.bincount(cell, events, cells), np.bincount(cell, total, cells)
