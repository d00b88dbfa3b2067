"""Each independent unit's score and information, summed for a sandwich.

Results are in *standard coordinates*, where the expected information of all the rows is the
identity. A unit's own information is then its leverage H, with eigenvalues from 0 to 1, and leaving
it out moves the estimates by (1 - H)⁻¹·score. Along an eigenvector with eigenvalue 1 no other unit
knows anything, and the unit's own score is zero whatever its outcomes.
"""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, dot
from cloglog_cli.core.linear import transposed
from cloglog_cli.fitting.likelihood.likelihood import Likelihood, over_parameters
from cloglog_cli.fitting.likelihood.response import RowMatrices
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.clusters import ClusteredDesign, numbered_runs
from cloglog_cli.fitting.rows.reduction import Parts

_FULL_LEVERAGE = 1 - 1e-8  # 1, but for the rounding in an ill-conditioned information
# Leverages add up to the number of parameters, so few clusters have a trace above this.
_HIGH_LEVERAGE = 0.9
_SOLVED = 1e-10  # the relative residual at which conjugate gradients stop
_MOST_STEPS = 30  # with a trace below 0.9, at most one eigenvalue is above 0.45, and ten suffice


class UnitSums(NamedTuple):
    meat: Floats  # (groups, size, size) the sum of the squares of the scores, or of the moves
    lone: Floats  # (groups, size, size) projects on the directions that only one unit informs
    units: Floats  # (groups,)


class UnitScores:
    def __init__(self, likelihood: Likelihood, points: Floats, root: Floats) -> None:
        """The likelihood has the data's own rows. `root` is that of the inverse of the expected
        information, with rows of zeros for the parameters that are held."""
        self._likelihood = likelihood
        self._points = points
        self._root = root
        self._covariance = root @ transposed(root)
        self._width = likelihood.width

    def sums(self, jackknife: bool) -> UnitSums:
        """In a survey, a unit from a stratum of n counts n/(n - 1) times."""
        rows = self._likelihood.rows
        if rows.has_clusters:
            return UnitSums(*rows.total_by_cluster(lambda own: self._of_clusters(own, jackknife)))
        meat, lone, units = rows.total(lambda block: self._of_rows(block, jackknife))
        meat, lone = (transposed(self._root) @ each @ self._root for each in (meat, lone))
        return UnitSums(meat, lone, units)

    def between_strata(self) -> tuple[Floats, Ints]:
        """What centring the scores in each stratum takes from the meat; and how many have rows."""
        rows = self._likelihood.rows

        def highest(block: Block) -> Parts:
            assert block.units.stratum is not None
            return (block.units.stratum.max(axis=1),)

        (last,) = rows.with_columns([]).reduce(highest, lambda a, b: (np.maximum(*a, *b),))

        def kernel(block: Block) -> Parts:
            _, _, stratum, size = block.units
            assert stratum is not None
            assert size is not None
            design = ClusteredDesign(block.design, stratum, int(last.max()) + 1)
            scores = [each / np.sqrt(size - 1) for each in self._row_terms(block)[0]]
            return _summed(design, scores), design.totals(block.trials) > 0

        totals, has_rows = rows.total(kernel)
        standard = totals @ self._root
        return transposed(standard) @ standard, has_rows.sum(axis=1)

    def _row_terms(self, block: Block) -> tuple[list[Floats], RowMatrices]:
        """Each row's scores, in η and then in the extra parameters, and its information."""
        terms = self._likelihood.terms(block, self._points)
        predictor, mixed, extra = terms.expected_information()
        is_free = np.asarray(self._root[block.problems, self._width :].any(axis=2))

        def if_free(values: Floats, *extras: int) -> Floats:
            """On its bound, a parameter's derivatives may be infinite."""
            return np.where(is_free[:, extras].all(axis=1, keepdims=True), values, 0.0)

        scores = [if_free(each, at) for at, each in enumerate(terms.extra_scores())]
        information = RowMatrices(
            predictor,
            [if_free(each, at) for at, each in enumerate(mixed)],
            [
                [if_free(each, at, to) for to, each in enumerate(row)]
                for at, row in enumerate(extra)
            ],
        )
        return [terms.score(), *scores], information

    def _leverages(self, block: Block, information: RowMatrices) -> Floats:
        covariance = self._covariance[block.problems]
        width = self._width
        total = information.predictor * block.design.quadratic(covariance[:, :width, :width])
        for at, mixed in enumerate(information.mixed):
            total += 2 * mixed * block.design.times(covariance[:, width + at])
            for other, extra in enumerate(information.extra[at]):
                total += extra * covariance[:, width + at, width + other, None]
        return np.asarray(total)

    def _of_rows(self, block: Block, jackknife: bool) -> Parts:
        """A row's information has rank 1, so its move is its score over 1 - leverage."""
        scores, information = self._row_terms(block)
        copies = 1.0 if block.units.copies is None else block.units.copies
        leverage = self._leverages(block, information) / copies
        is_lone = leverage > _FULL_LEVERAGE
        weight = _survey_factors(block) / copies
        if jackknife:
            weight = weight / (1 - leverage) ** 2
        weight = np.where(is_lone, 0.0, weight)
        meat = over_parameters(block, RowMatrices.squares(scores).scaled(weight))
        lone = np.zeros_like(meat)
        if is_lone.any():
            lone = over_parameters(block, information.scaled(is_lone))
        return meat, lone, ((block.trials > 0) * copies).sum(axis=1)

    def _of_clusters(self, block: Block, jackknife: bool) -> Parts:
        assert block.units.cluster is not None
        root = self._root[block.problems]
        cluster = numbered_runs(block.units.cluster)
        design = ClusteredDesign(block.design, cluster, int(cluster.max()) + 1)
        scores, information = self._row_terms(block)
        is_real = block.trials > 0
        sizes = np.maximum(design.totals(is_real), 1)
        copies = 1.0 if block.units.copies is None else block.units.copies
        if block.units.copies is not None:
            information = information.scaled(1 / copies)
        # The rows of a unit agree in these factors, so their mean is the unit's.
        weight = np.sqrt(_survey_factors(block) / copies)
        moves = _summed(design, [each * weight for each in scores])
        units = (design.totals(is_real * copies) / sizes).sum(axis=1)

        is_high = design.totals(self._leverages(block, information)) > _HIGH_LEVERAGE
        of_high = moves[is_high]
        moves[is_high] = 0.0
        if jackknife:
            moves = _solved(design, information, self._covariance[block.problems], moves)
        meat = transposed(root) @ (transposed(moves) @ moves) @ root

        lone = np.zeros_like(meat)
        for (problem, unit), score in zip(np.argwhere(is_high).tolist(), of_high, strict=True):
            rows = slice(*np.searchsorted(cluster[problem], [unit, unit + 1]))
            leverages, directions = _spectrum(block, information, problem, rows, root[problem])
            is_lone = leverages > _FULL_LEVERAGE
            lone[problem] += directions[:, is_lone] @ directions[:, is_lone].T
            move = score @ root[problem]
            gain = np.where(is_lone, -1.0, leverages / (1 - leverages) if jackknife else 0.0)
            move += directions @ (gain * (move @ directions))
            meat[problem] += np.outer(move, move)
        return meat, lone, units


def _survey_factors(block: Block) -> Floats | float:
    size = block.units.stratum_size
    return 1.0 if size is None else size / (size - 1)


def _summed(design: ClusteredDesign, parts: list[Floats]) -> Floats:
    """From η and the extra parameters to each cluster's vector: (problems, clusters, size)."""
    of_coefficients = design.sums(parts[0])
    if not parts[1:]:
        return of_coefficients
    return np.dstack([of_coefficients, *map(design.totals, parts[1:])])


def _solved(
    design: ClusteredDesign, information: RowMatrices, covariance: Floats, scores: Floats
) -> Floats:
    """For each cluster, the y with y - Iᵤ·V·y = score, so that its move is V·y.

    Conjugate gradients, in the inner product of the covariance V, need only products with Iᵤ, so no
    cluster's matrix is ever formed. With many clusters Iᵤ·V is tiny, and two or three steps do.
    """
    width = scores.shape[2] - len(information.mixed)
    solution = np.zeros_like(scores)
    residual = scores.copy()
    direction = scores
    move = scores @ covariance  # V·direction
    square = dot(residual, move)
    enough = _SOLVED**2 * square
    for _ in range(_MOST_STEPS):
        is_open = square > enough
        if not is_open.any():
            break
        along = [design.times(np.ascontiguousarray(move[..., :width]))]
        along += [design.spread(move[..., at]) for at in range(width, scores.shape[2])]
        image = direction - _summed(design, information.times(along))
        step = np.where(is_open, square / dot(move, image), 0.0)[..., None]
        solution += step * direction
        residual -= step * image
        scaled = residual @ covariance
        previous = square
        square = dot(residual, scaled)
        carried = np.where(is_open, square / previous, 0.0)[..., None]
        direction = residual + carried * direction
        move = scaled + carried * move
    return solution


def _spectrum(
    block: Block, information: RowMatrices, problem: int, rows: slice, root: Floats
) -> tuple[Floats, Floats]:
    """One cluster's leverages, (k,), and their directions, (size, k).

    Only the k columns that its rows fill are used: few, if the formula has a factor of clusters.
    """
    design, columns = block.design.of_rows(problem, rows).filled()
    own = information.mapped(lambda values: values[problem, None, rows])
    matrix = over_parameters(block._replace(design=design), own)[0]
    used = np.append(columns, np.arange(len(block.design.scale), len(root)))
    span, triangle = np.linalg.qr(root[used].T)
    leverages, directions = np.linalg.eigh(np.nan_to_num(triangle @ matrix @ triangle.T))
    return leverages, span @ directions
