"""A start within the edges of the log or identity link, where no flat curve is one."""

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.rows.block import Block

_FIRST_CONSTRAINTS = 2000  # the linear programme starts with about so many
_ADDED_CONSTRAINTS = 200  # and each round adds the tightest so many
_MOST_ROUNDS = 50
_ENOUGH_ROOM = 0.5  # the middle of the identity link's range


def inside_edges(likelihood: Likelihood, group: int) -> Floats:
    """(width,) coefficients that keep every row furthest from the edges: a linear programme, solved
    by adding only the constraints that turn out to bind."""
    from scipy.optimize import linprog

    width = likelihood.width
    owners = np.array([group])
    stride = likelihood.rows.length // _FIRST_CONSTRAINTS + 1
    point = np.zeros(width)

    def constraints(block: Block) -> Floats:
        """Each as (normal, limit), for normal·point ≤ limit."""
        usable = np.flatnonzero(block.free[0])
        design = block.design.of_rows(0, usable).matrix()
        offset = block.with_offset(np.zeros(block.trials.shape))[0, usable]
        records = [
            sign * np.column_stack([design, edge - offset])[design.any(axis=1)]
            for sign, edge in zip((-1, 1), likelihood.response.link.domain, strict=True)
            if np.isfinite(edge)
        ]
        return np.vstack(records)

    def room(records: Floats) -> Floats:
        return records[:, -1] - records[:, :-1] @ point

    def tightest(records: Floats) -> Floats:
        return records[np.argsort(room(records))[:_ADDED_CONSTRAINTS]]

    (chosen,) = likelihood.rows.collect(lambda block: [constraints(block)[::stride].copy()], owners)
    for _ in range(_MOST_ROUNDS if len(chosen) else 0):
        result = linprog(
            np.append(np.zeros(width), -1.0),  # the last variable is the least room
            np.column_stack([chosen[:, :-1], np.ones(len(chosen))]),
            chosen[:, -1],
            bounds=[(None, None)] * width + [(None, _ENOUGH_ROOM)],
        )
        if result.x is None or result.x[-1] <= 0:
            break
        point[:] = result.x[:-1]
        (tight,) = likelihood.rows.collect(lambda block: [tightest(constraints(block))], owners)
        if room(tight).min() > result.x[-1] / 2:
            break
        chosen = np.vstack([chosen, tightest(tight)])
    return point
