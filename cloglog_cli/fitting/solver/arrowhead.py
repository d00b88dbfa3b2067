"""Newton steps for a curvature that is diagonal but for a few rows and columns, its *border*.

Eliminating the diagonal part leaves a small Schur complement, so a step costs time in proportion to
the parameters, and not to their cube. Such a curvature is stored as (problems, 1 + border, size):
its diagonal, and then the rows of the border.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, diagonal, dot, norm, times
from cloglog_cli.core.linear import inverse_root, square_root, transposed

# Times the largest curvature. Elimination divides by the diagonal, so this leaves five digits.
_RIDGE = 1e-11
_LEAST_RIDGE = 1e-100


def arrowhead_step(
    gradient: Floats,
    curvature: Floats,
    border: Ints,
    rank_one: Floats,
    radius: Floats,
    usual: float,
) -> Floats:
    """As `ascent_step`, for the curvature plus vvᵀ, where v is `rank_one`, (problems, size).
    Entries far above the `usual` curvature do not add to the ridge."""
    ridge = _RIDGE * np.minimum(np.abs(curvature[:, 0]).max(axis=1), usual) + _LEAST_RIDGE
    step = _solve(gradient, curvature, border, rank_one, ridge)
    if (long := ~(norm(step) <= radius)).any():
        damping = ridge[long] + norm(gradient[long]) / radius[long]
        step[long] = _solve(gradient[long], curvature[long], border, rank_one[long], damping)
    return step


def eliminated(curvature: Floats, border: Ints, pivots: Floats) -> tuple[Floats, Floats, Floats]:
    """With these (problems, size) pivots for its diagonal: their inverses, zero on the border; the
    (problems, border, size) multipliers; and the Schur complement."""
    inverse_diagonal = 1 / pivots
    inverse_diagonal[:, border] = 0.0
    rows = curvature[:, 1:]
    multipliers = rows * inverse_diagonal[:, None]
    return inverse_diagonal, multipliers, rows[:, :, border] - multipliers @ transposed(rows)


def _solve(
    gradient: Floats, curvature: Floats, border: Ints, rank_one: Floats, ridge: Floats
) -> Floats:
    """Negative pivots are flipped, so that the step goes uphill."""
    pivots = np.abs(curvature[:, 0]) + ridge[:, None]
    inverse_diagonal, multipliers, schur = eliminated(curvature, border, pivots)
    diagonal(schur)[:] += ridge[:, None]
    root = inverse_root(schur)
    if (indefinite := np.isnan(root).any(axis=(1, 2))).any():
        root[indefinite] = square_root(schur[indefinite], -0.5)

    def solved(vector: Floats) -> Floats:
        reduced = vector[:, border] - times(multipliers, vector)
        on_border = times(root, times(transposed(root), reduced))
        solution = inverse_diagonal * vector - (on_border[:, None] @ multipliers)[:, 0]
        solution[:, border] = on_border
        return solution

    free = solved(gradient)
    along = solved(rank_one)
    excess = dot(rank_one, free) / (1 + dot(rank_one, along))  # Sherman and Morrison's formula
    return free - excess[:, None] * along
