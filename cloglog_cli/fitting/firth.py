"""The likelihood penalised by Jeffreys' prior: half the log-determinant of the information."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, diagonal
from cloglog_cli.core.linear import inverse_root, transposed
from cloglog_cli.fitting.likelihood import Likelihood
from cloglog_cli.fitting.matrix import Parts, Tile
from cloglog_cli.fitting.newton import Evaluation
from cloglog_cli.links.families import information


class Penalised:
    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self.walled, self.first_wall = likelihood.walled, likelihood.first_wall

    def evaluate(self, points: Floats, ids: Ints, curved: bool = True) -> Evaluation:
        likelihood = self._likelihood
        root = inverse_root(likelihood.information(points, ids, "expected"))
        covariance = root @ transposed(root)

        def work(tile: Tile) -> Parts:
            rows = likelihood.rows(tile, points)
            event, non_event = rows.tails
            weights = information(rows.trials, rows.tails)
            half_leverage = 0.5 * weights * tile.quadratic(covariance[tile.problems])

            def share(per_row: Floats) -> Floats:
                return np.where(weights > 0, half_leverage * per_row, 0.0)

            score = rows.summed("slope")
            value = rows.summed("log").sum(axis=1)
            if self.walled:
                value[likelihood.walls.breached(tile, rows.linear, score)] = -np.inf
            score += share(
                event.second_derivative / event.slope
                + non_event.second_derivative / non_event.slope
            )
            if not curved:
                return value, tile.sums(score), np.empty((len(value), 0, 0))
            # The curvature of the data with half the leverage added to both outcomes. It only
            # steers: the exact one needs third derivatives and the cube of the coefficients.
            bend = rows.summed("second_derivative") + share(
                event.second_derivative + non_event.second_derivative
            )
            return value, tile.sums(score), tile.cross(-bend)

        value, gradient, curvature = likelihood.matrix.total(work, ids)
        if curved:
            diagonal(curvature)[likelihood.held[ids]] = 1.0
        value = value - np.linalg.slogdet(np.nan_to_num(root))[1]
        sound = np.isfinite(value + gradient.sum(axis=1) + curvature.sum(axis=(1, 2)))
        return Evaluation(np.where(sound, value, -np.inf), gradient, curvature)
