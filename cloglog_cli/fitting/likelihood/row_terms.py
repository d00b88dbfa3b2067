"""Each row's log-likelihood and its derivatives. Arrays for rows are (problems, rows)."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, dot, vanishing_product
from cloglog_cli.fitting.likelihood.asymptotes import Sensitivity
from cloglog_cli.fitting.rows.block import following, preceding
from cloglog_cli.links.families import combine, information
from cloglog_cli.links.tails import Tails


class RowMatrices(NamedTuple):
    """For each row, a symmetric matrix over η and the extra parameters."""

    predictor: Floats  # η with η
    mixed: list[Floats]  # η with each extra parameter
    extra: list[list[Floats]]  # those with each other
    adjacent: Floats | None = None  # for running totals, η with that of the row before

    @classmethod
    def squares(cls, vectors: list[Floats]) -> "RowMatrices":
        """v·vᵀ, for a vector over η and the extra parameters."""
        first, *extras = vectors
        products = [[one * other for other in extras] for one in extras]
        return cls(first**2, [first * extra for extra in extras], products)

    def mapped(self, change: Callable[[Floats], Floats]) -> "RowMatrices":
        extra = [list(map(change, row)) for row in self.extra]
        adjacent = None if self.adjacent is None else change(self.adjacent)
        return RowMatrices(change(self.predictor), list(map(change, self.mixed)), extra, adjacent)

    def scaled(self, weights: Floats | float) -> "RowMatrices":
        return self.mapped(lambda values: values * weights)

    def times(self, vectors: list[Floats]) -> list[Floats]:
        rows = [[self.predictor, *self.mixed]]
        rows += [[mixed, *extra] for mixed, extra in zip(self.mixed, self.extra, strict=True)]
        products = [reduce(np.add, map(np.multiply, row, vectors)) for row in rows]
        if self.adjacent is not None:
            products[0] += self.adjacent * preceding(vectors[0])
            products[0] += following(self.adjacent * vectors[0])
        return products


class RowTerms(NamedTuple):
    """A block's rows at some points."""

    events: Floats
    others: Floats  # what log(1 - p) is multiplied by
    trials: Floats
    plain: Tails  # before the asymptotes and the errors of a test
    tails: Tails
    sensitivities: list[Sensitivity]  # one for each extra parameter

    def _combined(self, on_event: Floats, on_other: Floats) -> Floats:
        return combine(self.events, on_event, self.others, on_other)

    def binomials(self) -> tuple[Floats, Floats, Tails]:
        """The events, the trials and the probabilities that residuals compare."""
        return self.events, self.trials, self.tails

    def log_likelihood(self) -> Floats:
        return self._combined(self.tails.event.log, self.tails.non_event.log)

    def score(self) -> Floats:
        """The derivative in η."""
        return self._combined(self.tails.event.slope, self.tails.non_event.slope)

    def extra_scores(self) -> list[Floats]:
        return [self._combined(each.of_event, -each.of_non_event) for each in self.sensitivities]

    def observed_information(self) -> RowMatrices:
        event, non_event = self.tails
        mixed = [
            self._combined(
                vanishing_product(each.of_event, event.slope - each.slope),
                vanishing_product(each.of_non_event, each.slope - non_event.slope),
            )
            for each in self.sensitivities
        ]
        extra = [
            [
                self._combined(one.of_event * other.of_event, one.of_non_event * other.of_non_event)
                for other in self.sensitivities
            ]
            for one in self.sensitivities
        ]
        second_derivative = self._combined(event.second_derivative, non_event.second_derivative)
        return RowMatrices(-second_derivative, mixed, extra)

    def expected_information(self) -> RowMatrices:
        weights = information(self.trials, self.tails)
        if not np.isfinite(dot(weights, weights).sum()):
            weights[~np.isfinite(weights)] = 0.0  # a row that no coefficient moves off the edge
        falls = [vanishing_product(self.trials, each.of_non_event) for each in self.sensitivities]
        mixed = [vanishing_product(fall, self.tails.event.slope) for fall in falls]
        extra = [
            [vanishing_product(fall, other.of_event) for other in self.sensitivities]
            for fall in falls
        ]
        return RowMatrices(weights, mixed, extra)
