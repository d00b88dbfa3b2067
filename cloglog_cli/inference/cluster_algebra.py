"""The information Iᵤ of each cluster in a block: as products for all, or as matrices for a few."""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, dot
from cloglog_cli.core.linear import transposed
from cloglog_cli.fitting.likelihood.likelihood import over_parameters
from cloglog_cli.fitting.likelihood.row_terms import RowMatrices
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.clusters import ClusteredDesign

_SOLVED = 1e-9  # a bound on each move's relative error
_MOST_STEPS = 30  # with a trace below 0.9, at most one eigenvalue is above 0.45, and ten suffice


def summed(design: ClusteredDesign, parts: list[Floats]) -> Floats:
    """From η and the extra parameters to each cluster's vector: (problems, clusters, size)."""
    of_coefficients = design.sums(parts[0])
    if not parts[1:]:
        return of_coefficients
    return np.dstack([of_coefficients, *map(design.totals, parts[1:])])


def solved(
    design: ClusteredDesign,
    information: RowMatrices,
    covariance: Floats,
    scores: Floats,
    traces: Floats,
) -> Floats:
    """For each cluster, the y with y - Iᵤ·V·y = score, so that its move is V·y.

    Conjugate gradients, in the inner product of the covariance V, need only products with Iᵤ, so no
    cluster's matrix is formed. With many clusters the trace of Iᵤ·V is tiny, and two steps do.
    """
    width = scores.shape[2] - len(information.mixed)
    solution = np.zeros_like(scores)
    residual = scores.copy()
    direction = scores.copy()
    move = scores @ covariance  # V·direction
    square = dot(residual, move)
    # Once the residual is added to the solution, at most trace/(1 - trace) of it is left.
    enough = square * (_SOLVED * (1 - traces) / traces) ** 2
    is_open = square > enough
    for _ in range(_MOST_STEPS):
        along = [design.times(np.ascontiguousarray(move[..., :width]))]
        along += [design.spread(move[..., at]) for at in range(width, scores.shape[2])]
        image = summed(design, information.times(along))
        np.subtract(direction, image, out=image)
        step = np.where(is_open, square / dot(move, image), 0.0)[..., None]
        image *= step
        residual -= image
        solution += np.multiply(step, direction, out=image)
        scaled = np.matmul(residual, covariance, out=image)
        previous = square
        square = dot(residual, scaled)
        is_open = square > enough
        if not is_open.any():
            break
        carried = np.where(is_open, square / previous, 0.0)[..., None]
        direction *= carried
        direction += residual
        move *= carried
        move += scaled
    solution += residual
    return solution


class ClusterMatrices(NamedTuple):
    """One cluster from each of n problems."""

    problems: Ints  # (n,)
    clusters: Ints  # (n,)
    used: Ints  # (k,) the parameters that their rows touch: few, beside a factor of many levels
    matrices: Floats  # (n, k, k)

    def take(self, chosen: Mask) -> "ClusterMatrices":
        return ClusterMatrices(
            self.problems[chosen], self.clusters[chosen], self.used, self.matrices[chosen]
        )

    def spectrum(self, root: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues of rootᵀ·Iᵤ·root, (n, k), and their vectors, (n, size, k)."""
        span, triangle = np.linalg.qr(transposed(root[:, self.used]))
        reduced = np.nan_to_num(triangle @ self.matrices @ transposed(triangle))
        values, vectors = np.linalg.eigh(reduced)
        return values, span @ vectors


def cluster_matrices(
    block: Block, information: RowMatrices, cluster: Ints, chosen: Mask
) -> Iterator[ClusterMatrices]:
    """`cluster` is (problems, rows), in order, and `chosen` is (problems, clusters)."""
    width = len(block.design.scale)
    extras = np.arange(width, width + len(information.mixed))
    if len(cluster) == 1:
        for at in np.flatnonzero(chosen[0]):
            rows = slice(*np.searchsorted(cluster[0], [at, at + 1]))
            design, columns = block.design.of_rows(0, rows).filled()
            own = information.mapped(itemgetter((slice(None), rows)))
            matrix = over_parameters(block._replace(design=design), own)
            yield ClusterMatrices(np.array([0]), np.array([at]), np.append(columns, extras), matrix)
        return
    # Small fits that share a block go together: each one's first cluster, then its second...
    turns = np.cumsum(chosen, axis=1) * chosen
    for turn in range(1, turns.max() + 1):
        problems, clusters = np.nonzero(turns == turn)
        design = block.design._replace(dense=block.design.dense[problems])
        own = information.mapped(itemgetter(problems)).scaled(
            cluster[problems] == clusters[:, None]
        )
        matrices = over_parameters(block._replace(design=design), own)
        yield ClusterMatrices(problems, clusters, np.append(np.arange(width), extras), matrices)
