"""The log-likelihood of a stack, as a sum over blocks of rows.

A point is the working coefficients, followed by any estimated asymptotes.
"""

from copy import copy
from typing import Literal, NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, dot, vanishing_product
from cloglog_cli.core.linear import holding
from cloglog_cli.fitting.basis import Basis
from cloglog_cli.fitting.matrix import Matrix, Parts, Tile
from cloglog_cli.fitting.newton import Evaluation
from cloglog_cli.fitting.stack import Stack
from cloglog_cli.fitting.walls import Walls
from cloglog_cli.links.adjustments import POWERS
from cloglog_cli.links.curve import Curve
from cloglog_cli.links.families import Family, combine, information
from cloglog_cli.links.registry import Link
from cloglog_cli.links.tails import Tail, Tails


class Shape(NamedTuple):
    """The model, apart from its data."""

    family: Family
    link: Link
    estimated: tuple[str, ...]


class RowTerms(NamedTuple):
    """A tile's rows at some points."""

    linear: Floats  # the predictor without its offset
    eta: Floats
    curve: Curve
    before_asymptotes: Tails
    tails: Tails
    events: Floats
    others: Floats
    trials: Floats

    def summed(self, part: str) -> Floats:
        """Each row's log-likelihood ('log'), score ('slope') or second derivative ."""
        on_event, on_other = (getattr(tail, part) for tail in self.tails)
        return combine(self.events, on_event, self.others, on_other)

    def asymptote(self, name: str) -> tuple[Floats, Floats, Tail]:
        """d log p and -d log(1 - p) by an asymptote, and the log of dp by it."""
        effect = self.curve.asymptote_effect(name, self.before_asymptotes)
        up, down = (np.exp(effect.log - tail.log) for tail in self.tails)
        if np.isnan(up.sum() + down.sum()):
            up, down = (np.where(np.isneginf(effect.log), 0.0, rate) for rate in (up, down))
        return up, down, effect

    def asymptote_scores(self, names: tuple[str, ...]) -> list[Floats]:
        rates = map(self.asymptote, names)
        return [combine(self.events, up, self.others, -down) for up, down, _ in rates]


def bordered(
    tile: Tile, weights: Floats, edges: list[Floats], corner: list[list[Floats]]
) -> Floats:
    """A matrix over all parameters, from its per-row terms in the predictor and asymptotes."""
    inner = tile.cross(weights)
    if not edges:
        return inner
    size = inner.shape[1]
    total = np.empty((len(inner), size + len(edges), size + len(edges)))
    total[:, :size, :size] = inner
    for at, (edge, products) in enumerate(zip(edges, corner, strict=True), size):
        total[:, at, :size] = total[:, :size, at] = tile.sums(edge)
        for other, product in enumerate(products, size):
            total[:, at, other] = product.sum(axis=1)
    return total


class Likelihood:
    def __init__(self, stack: Stack, shape: Shape, basis: Basis) -> None:
        self.stack, self.shape, self.basis = stack, shape, basis
        self.matrix = Matrix(stack, basis.transform, keep=True)
        self.walls = Walls(self.matrix, stack, shape.link, shape.estimated)
        self.held: Mask = np.pad(basis.aliased, ((0, 0), (0, len(shape.estimated))))
        self.flat: Floats | None = None  # projects on directions that move no free row
        self.size = self.held.shape[1]
        # With weights below 1, the same accuracy takes a smaller change in the log-likelihood.
        self.unit = np.minimum(stack.trials.sum(axis=1) / (stack.trials > 0).sum(axis=1), 1.0)

    @property
    def walled(self) -> bool:
        return self.walls.exist

    @property
    def has_asymptotes(self) -> bool:
        known = self.stack.adjustments.keys() - POWERS
        return bool(known or self.shape.estimated)

    @property
    def concave(self) -> bool:
        return self.shape.link.concave and not self.has_asymptotes

    def flat_value(self) -> Floats:
        """The value where every row has its group's overall rate."""
        totals = (part.sum(axis=1) for part in (self.stack.events, self.stack.trials))
        return self.shape.family.saturated(*totals)

    def of_groups(self, groups: Ints) -> "Likelihood":
        if len(groups) == self.stack.groups:
            return self
        basis = Basis(*(part[groups] for part in self.basis))
        subset = Likelihood(self.stack.of_groups(groups), self.shape, basis)
        subset.flat = None if self.flat is None else self.flat[groups]
        return subset

    def with_held(self, held: Mask) -> "Likelihood":
        changed = copy(self)
        changed.held = self.held | held
        return changed

    def with_pins(self, pins: Floats, flat: Floats | None = None) -> "Likelihood":
        """The limit in which each row with a pin of ±1 has gone to ±infinity."""
        offset = 0.0 if self.stack.offset is None else self.stack.offset
        changed = copy(self)
        changed.stack = self.stack._replace(offset=np.where(pins == 0, offset, pins * np.inf))
        changed.walls = Walls(self.matrix, changed.stack, self.shape.link, self.shape.estimated)
        changed.flat = flat
        return changed

    def rows(self, tile: Tile, points: Floats) -> RowTerms:
        stack, points = self.stack, points[tile.problems]
        linear = tile.predictor(points)
        eta = linear if stack.offset is None else linear + tile.take(stack.offset)
        values = {name: tile.take(value) for name, value in stack.adjustments.items()}
        for at, name in enumerate(self.shape.estimated, stack.width):
            values[name] = Walls.on_bounds(points[:, at, None])
        curve = Curve(self.shape.link, values)
        before = curve.before_asymptotes(eta)
        events, trials = tile.take(stack.events), tile.take(stack.trials)
        others = self.shape.family.others(events, trials)
        return RowTerms(linear, eta, curve, before, curve.observed(before), events, others, trials)

    def evaluate(self, points: Floats, ids: Ints, curved: bool = True) -> Evaluation:
        def work(tile: Tile) -> Parts:
            rows = self.rows(tile, points)
            value, score = rows.summed("log").sum(axis=1), rows.summed("slope")
            if self.walled:
                value[self.walls.breached(tile, rows.linear, score)] = -np.inf
            extra = [part.sum(axis=1) for part in rows.asymptote_scores(self.shape.estimated)]
            gradient = np.column_stack([tile.sums(score), *extra]) if extra else tile.sums(score)
            return (
                value,
                gradient,
                self._observed(tile, rows) if curved else np.empty((len(value), 0, 0)),
            )

        value, gradient, curvature = self.matrix.total(work, ids)
        gradient[self.held[ids]] = 0.0
        if curved:
            curvature = self.completed(curvature, ids)
        sound = np.isfinite(value + gradient.sum(axis=1) + curvature.sum(axis=(1, 2)))
        if self.shape.estimated:
            sound &= self.walls.allows(points, ids)
        return Evaluation(np.where(sound, value, -np.inf), gradient, curvature)

    def first_wall(self, points: Floats, steps: Floats, ids: Ints) -> tuple[Floats, Floats]:
        return self.walls.first(points, steps, ids)

    def information(
        self, points: Floats, ids: Ints, kind: Literal["expected", "observed"]
    ) -> Floats:
        measure = self.expected if kind == "expected" else self._observed
        (total,) = self.matrix.total(lambda tile: (measure(tile, self.rows(tile, points)),), ids)
        return self.completed(total, ids)

    def completed(self, curvature: Floats, ids: Ints) -> Floats:
        """Directions that are not estimated get unit curvature, and so no step."""
        return holding(
            curvature if self.flat is None else curvature + self.flat[ids], self.held[ids]
        )

    def _observed(self, tile: Tile, rows: RowTerms) -> Floats:
        rates = [rows.asymptote(name) for name in self.shape.estimated]
        event, non_event = rows.tails
        edges = [
            combine(
                rows.events,
                vanishing_product(up, event.slope - effect.slope),
                rows.others,
                vanishing_product(down, effect.slope - non_event.slope),
            )
            for up, down, effect in rates
        ]
        corner = [
            [combine(rows.events, up * other[0], rows.others, down * other[1]) for other in rates]
            for up, down, _ in rates
        ]
        return bordered(tile, -rows.summed("second_derivative"), edges, corner)

    def expected(self, tile: Tile, rows: RowTerms) -> Floats:
        rates = [rows.asymptote(name) for name in self.shape.estimated]
        weights = information(rows.trials, rows.tails)
        if not np.isfinite(
            dot(weights, weights).sum()
        ):  # a row that no coefficient moves off the edge
            weights[~np.isfinite(weights)] = 0.0
        downs = [vanishing_product(rows.trials, down) for _, down, _ in rates]
        edges = [vanishing_product(down, rows.tails.event.slope) for down in downs]
        corner = [[vanishing_product(down, other[0]) for other in rates] for down in downs]
        return bordered(tile, weights, edges, corner)
