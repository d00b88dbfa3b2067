"""The response model: from a row's predictor η and the extra parameters to its log-likelihood.

It never sees the design. Arrays for rows are (problems, rows).
"""

from collections.abc import Callable, Collection
from functools import reduce
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Mask, dot, vanishing_product
from cloglog_cli.fitting.likelihood.asymptotes import Asymptotes, Sensitivity
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.links.adjustments import POWERS
from cloglog_cli.links.curve import Curve
from cloglog_cli.links.families import Family, combine, information
from cloglog_cli.links.registry import Link
from cloglog_cli.links.tails import Tails


class RowMatrices(NamedTuple):
    """For each row, a symmetric matrix over η and the extra parameters."""

    predictor: Floats  # η with η
    mixed: list[Floats]  # η with each extra parameter
    extra: list[list[Floats]]  # those with each other

    @classmethod
    def squares(cls, vectors: list[Floats]) -> "RowMatrices":
        """v·vᵀ, for a vector over η and the extra parameters."""
        first, *extras = vectors
        products = [[one * other for other in extras] for one in extras]
        return cls(first**2, [first * extra for extra in extras], products)

    def mapped(self, change: Callable[[Floats], Floats]) -> "RowMatrices":
        extra = [list(map(change, row)) for row in self.extra]
        return RowMatrices(change(self.predictor), list(map(change, self.mixed)), extra)

    def scaled(self, weights: Floats | float) -> "RowMatrices":
        return self.mapped(lambda values: values * weights)

    def times(self, vectors: list[Floats]) -> list[Floats]:
        rows = [[self.predictor, *self.mixed]]
        rows += [[mixed, *extra] for mixed, extra in zip(self.mixed, self.extra, strict=True)]
        return [reduce(np.add, map(np.multiply, row, vectors)) for row in rows]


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


class ResponseModel:
    """A family and a link, with the names of the adjustments that are known and estimated."""

    def __init__(
        self, family: Family, link: Link, known: Collection[str], estimated: tuple[str, ...]
    ) -> None:
        self.family = family
        self.link = link
        self._known = known
        self.extras = Asymptotes(estimated)
        # Whether the curve levels off short of 0 or 1, so that a misfit row has a bounded cost.
        self.has_plateaus = bool(set(known) - POWERS or estimated)
        self.concave = link.concave and not self.has_plateaus

    def without_extras(self) -> "ResponseModel":
        return ResponseModel(self.family, self.link, self._known, ())

    def terms(self, block: Block, eta: Floats, extra_values: Floats) -> RowTerms:
        """`extra_values` is (problems, extra parameters)."""
        values = dict(block.adjustments)
        for at, name in enumerate(self.extras.names):
            values[name] = self.extras.rounded_to_bounds(extra_values[:, at, None])
        curve = Curve(self.link, values)
        plain = curve.before_asymptotes(eta)
        tails = curve.observed(plain)
        events = block.events
        trials = block.trials
        return RowTerms(
            events=events,
            others=self.family.others(events, trials),
            trials=trials,
            plain=plain,
            tails=tails,
            sensitivities=self.extras.sensitivities(curve, plain, tails),
        )

    def possible_at(self, block: Block, eta: float) -> Mask:
        """Whether each row's outcome can happen at this infinite predictor."""
        events = block.events
        if eta not in self.link.domain:
            return np.zeros(events.shape, bool)
        values = {**block.adjustments, **self.extras.interior}
        shape = np.broadcast_shapes((1, 1), *map(np.shape, values.values()))
        event, non_event = Curve(self.link, values).tails(np.full(shape, eta))
        others = self.family.others(events, block.trials)
        return np.isfinite(combine(events, event.log, others, non_event.log))
