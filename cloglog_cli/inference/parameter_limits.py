"""What separation and collinearity leave of the coefficients, and their profile limits."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Mask, norm, times
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.profile import upper_limits
from cloglog_cli.fitting.separation.cones import Cone, distinct_rows
from cloglog_cli.model.estimates import Undetermined

_MOST_CELLS = 100


def full_transform(maximum: Maximum) -> Floats:
    """From working coordinates to all the parameters."""
    likelihood, width = maximum.likelihood, maximum.likelihood.stack.width
    transform = np.tile(np.eye(likelihood.size), (len(maximum.points), 1, 1))
    transform[:, :width, :width] = likelihood.basis.transform
    return transform


def coefficients(maximum: Maximum, hidden: Mask) -> tuple[Floats, Floats, dict[int, Undetermined]]:
    """The reported estimates, their finite stand-ins, and the directions left undetermined."""
    basis, points = maximum.likelihood.basis, maximum.points
    width = basis.aliased.shape[1]
    if maximum.limit.flat is not None:
        points = points - times(maximum.limit.flat, points)
    transform = full_transform(maximum)
    point = times(transform, points)
    # A maximum on a wall is found just beside it, which would show as a trace of a coefficient.
    trace = np.where(maximum.level, 2e-8, 1e-9 * maximum.on_edge)[:, None] * norm(transform)
    point[np.abs(point) < trace] = 0.0
    estimate = point.copy()
    for group in np.flatnonzero(maximum.level).tolist():
        point[group, :width] += _lean_towards_controls(maximum, group)
    estimate[:, :width][basis.aliased] = np.nan
    collinear = basis.aliased & ~hidden
    undetermined = {}
    for group in sorted({*maximum.runaways, *np.flatnonzero(collinear.any(axis=1)).tolist()}):
        directions, facets = np.zeros((width, 0)), np.zeros((0, 0))
        if runaway := maximum.runaways.get(group):
            directions, facets = basis.transform[group] @ runaway.span, runaway.cone.facets
            noise = max(1e-9, 30 * basis.noise[group]) * norm(basis.transform[group])
            infinite = norm(directions) > noise
            directions[~infinite] = 0.0
            estimate[group, :width][infinite] = runaway.cone.signs(directions[infinite]) * np.inf
        free = basis.dependencies[group][:, collinear[group]]
        cone = Cone(np.hstack([facets, np.zeros((len(facets), free.shape[1]))]))
        undetermined[group] = Undetermined(
            np.hstack([directions, free]), cone, np.zeros((0, width)), np.zeros(0)
        )
    return estimate, point, undetermined


def _lean_towards_controls(maximum: Maximum, group: int) -> Floats:
    """A slope of zero does not say at which limit the controls lie, but the least slope does."""
    stack = maximum.likelihood.stack
    assert stack.side is not None
    rows = np.flatnonzero(stack.side[group])
    directions = stack.design_rows(group, rows)
    return 1e-14 * np.linalg.lstsq(directions, stack.side[group, rows], rcond=None)[0]


def profile_limits(
    maximum: Maximum, estimate: Floats, drop: Floats, firth: bool
) -> tuple[Floats, Floats]:
    """Both limits of every parameter, in the groups whose `drop` is a number."""
    transform = full_transform(maximum)
    width = maximum.likelihood.stack.width
    wanted = ~maximum.likelihood.held & np.isfinite(drop)[:, None]
    signs = np.array([-1.0, 1.0])
    # Signed outwards, so that both limits are upper ones.
    limits = np.full((*estimate.shape, 2), np.nan)
    outward = estimate[..., None] * signs
    is_coefficient = (np.arange(estimate.shape[1]) < width)[:, None]
    limits[wanted[..., None] & is_coefficient & ~(outward < np.inf)] = np.inf
    group, column, side = np.nonzero(wanted[..., None] & np.isnan(limits))
    functions = transform[group, column] * signs[side, None]
    finite = np.isfinite(estimate[group, column])
    found = upper_limits(maximum, group, functions, drop[group], finite, firth)
    edged = maximum.likelihood.walled & (
        np.abs(found) < np.where(maximum.level, 2e-8, 1e-9)[group] * norm(functions)
    )
    limits[group, column, side] = np.where(edged, 0.0, found)
    return 0.0 - limits[..., 0], limits[..., 1]


def bound_cells(maximum: Maximum, undetermined: dict[int, Undetermined], drop: Floats) -> None:
    """Bound the predictor of each factor cell in which nothing, or everything, responded."""
    stack, transform = maximum.likelihood.stack, full_transform(maximum)
    owners, cells, sides = [], [], []
    for group, runaway in sorted(maximum.runaways.items()):
        rows = np.flatnonzero(runaway.pins)
        if np.isfinite(drop[group]) and len(rows) * stack.width <= 1 << 21:
            design = stack.design_rows(group, rows)
            if np.all((design == 0) | (design == 1)):
                kept = distinct_rows(design)[:_MOST_CELLS]
                owners += [group] * len(kept)
                cells.append(design[kept])
                sides.append(-runaway.pins[rows[kept]])
    if owners:
        owner, cell, side = np.array(owners), np.concatenate(cells), np.concatenate(sides)
        functions = np.array(
            [row @ transform[at, : stack.width] for at, row in zip(owners, cell, strict=True)]
        )
        bounds = side * upper_limits(
            maximum,
            owner,
            functions * side[:, None],
            drop[owner],
            np.zeros(len(owner), bool),
            False,
        )
        for group in set(owners):
            own = slice(*np.searchsorted(owner, [group, group + 1]))
            undetermined[group] = undetermined[group]._replace(cells=cell[own], bounds=bounds[own])
