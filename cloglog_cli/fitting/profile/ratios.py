"""Upper profile limits of a ratio N/D of two linear functions, such as an effective dose.

A ratio is far from linear when its denominator is large, but holding it at a value t is the linear
restriction N - t·D = 0, as in Fieller's theorem. So every round here is as easy as one for a
coefficient. The search is over the angle of the point (D, N), which is finite where t is not.

The profile can end in a cliff. A curve that is all but a step may cross anywhere up to a tested
dose, and not beyond it. Only the rows at that dose then have any information, so the curvature
says where it is.
"""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, diagonal, dot, norm
from cloglog_cli.core.linear import solve
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.profile.augmented import Augmented
from cloglog_cli.fitting.profile.branches import Branches, may_branch
from cloglog_cli.fitting.profile.functions import LinearFunctions, Targets
from cloglog_cli.fitting.profile.origins import inner_origins
from cloglog_cli.fitting.solver.newton import maximise
from cloglog_cli.fitting.solver.objective import Evaluation, Objective

_MOST_ROUNDS = 80
_MOST_BRANCHES = 4
_EVALUATIONS = 30  # in one round
_WEIGHT = 100.0  # times the profile's own curvature, or at least times the drop
_GREATER = 10.0
_RIDGE = 1e-13  # of a curvature's trace
_DECREMENT = 1e-9  # as a share of the drop; while the root is far, the square of the miss times:
_ROUGH = 1e-3
_MISS = 1e-4  # in the root of the fall over the drop, that one last Newton step may bridge
_LONGEST_STEP = 0.4  # of the angle
_BESIDE_CLIFF = 1e-6  # of the angle: how near each side of a cliff is tried
_CANCELLED = 1e-10  # what is left of a limit of exactly 0, such as a cliff at log(1)
_STEEP = (6.0, 40.0)  # slopes, per deviation of the doses, of the starts for a step's own branch
_VERTICAL = np.pi / 2 - 1e-7  # an angle beyond this is an infinite ratio


class Ratios(NamedTuple):
    """Each part is (problems, size + 1): a linear function of a point, and then its constant."""

    numerator: Floats
    denominator: Floats  # positive within the limits

    def take(self, problems: Ints) -> "Ratios":
        return Ratios(self.numerator[problems], self.denominator[problems])

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        top, bottom = (dot(part[:, :-1], points) + part[:, -1] for part in self)
        return top, bottom

    def angle(self, points: Floats) -> Floats:
        top, bottom = self.at(points)
        return np.arctan2(top, np.maximum(bottom, 0))

    def restriction(self, angle: Floats) -> tuple[Floats, Floats]:
        """A unit direction, and the value along it from which the angle is at least this."""
        both = np.cos(angle)[:, None] * self.numerator - np.sin(angle)[:, None] * self.denominator
        return both[:, :-1], -both[:, -1]

    def moved(self, points: Floats, angle: Floats, denominator: float) -> Floats:
        """The nearest points with this angle and denominator, if the two parts are orthonormal."""
        top, bottom = self.at(points)
        up = (denominator * np.tan(angle) - top)[:, None] * self.numerator[:, :-1]
        return points + up + (denominator - bottom)[:, None] * self.denominator[:, :-1]


def ratio_upper_limits(maximum: Maximum, owners: Ints, ratios: Ratios, drop: Floats) -> Floats:
    # With t = centre + unit·tan(angle) the two parts are orthonormal: for a dose, the centre and
    # the unit are the mean and the deviation of the tested ones.
    top, bottom = ratios
    centre = dot(top[:, :-1], bottom[:, :-1]) / dot(bottom[:, :-1], bottom[:, :-1])
    top = top - centre[:, None] * bottom
    sizes = norm(top[:, :-1]), norm(bottom[:, :-1])
    top_size = np.where(sizes[0] > _RIDGE * np.abs(centre) * sizes[1], sizes[0], sizes[1])
    unit = Ratios(top / top_size[:, None], bottom / sizes[1][:, None])

    objective = maximum.likelihood.objective
    search = _Search(objective, owners, unit, maximum.value[owners], drop)
    origins = inner_origins(maximum, owners, drop)
    angles = search.run(np.arange(len(owners)), origins.copy())
    doubtful = np.flatnonzero(may_branch(maximum)[owners] & (angles < _VERTICAL))
    if doubtful.size:
        groups = np.unique(owners[doubtful])
        branches = Branches(maximum, maximum.likelihood, groups)
    for _ in range(_MOST_BRANCHES):
        if not doubtful.size:
            break
        past = angles[doubtful] + _BESIDE_CLIFF
        targets, values = search.targets(doubtful, past)
        steep = [unit.take(doubtful).moved(origins[doubtful], past, each) for each in _STEEP]
        found, points = branches.beyond(
            targets._replace(owners=np.searchsorted(groups, targets.owners)),
            values,
            np.stack(steep, axis=1),
        )
        doubtful = doubtful[found]
        further = search.run(doubtful, points[found])
        has_moved = further > angles[doubtful] + _BESIDE_CLIFF
        angles[doubtful] = np.fmax(angles[doubtful], further)
        doubtful = doubtful[has_moved & (further < _VERTICAL)]
    tangents = np.where(np.abs(angles) >= _VERTICAL, angles * np.inf, np.tan(angles))
    per_tangent = top_size / sizes[1]
    limits = centre + tangents * per_tangent
    return np.where(np.abs(limits) < _CANCELLED * per_tangent, 0.0, limits)


def _solved(at: Evaluation, vectors: Floats) -> Floats:
    """Under the curvature in the coefficients that the vectors use, with the rest held."""
    used = np.asarray(vectors.any(axis=0))
    size = np.flatnonzero(used).max(initial=0) + 1
    curvature = at.curvature[:, :size, :size].copy()
    diagonal(curvature)[:] += (
        _RIDGE * np.abs(diagonal(curvature)).sum(axis=1, keepdims=True) + 1e-200
    )
    solved = np.zeros_like(vectors)
    solved[:, :size] = solve(curvature, vectors[:, :size])
    return solved


class _Bracket:
    """For each problem, the furthest point known to be within the limit, and the nearest beyond."""

    def __init__(self, angle: Floats, points: Floats, at: Evaluation) -> None:
        count = len(angle)
        self.inside = angle
        self.outside = np.full(count, np.inf)
        self.points = [points, points.copy()]
        self.at = [at, at.take(np.arange(count))]
        self.goal = np.zeros(count)
        self.multiplier = np.zeros(count)
        self.stiffness = np.ones(count)
        self.miss = np.ones(count)
        self.stride = np.zeros(count)
        self.cliff_tries = np.zeros(count, np.intp)

    def keep(self, side: int, problems: Ints, points: Floats, at: Evaluation) -> None:
        self.points[side][problems] = points
        self.at[side].put(problems, at)


class _Search:
    def __init__(
        self, objective: Objective, owners: Ints, ratios: Ratios, top: Floats, drop: Floats
    ) -> None:
        self._objective = objective
        self._owners = owners
        self._ratios = ratios
        self._top = top
        self._drop = drop

    def targets(self, problems: Ints, angle: Floats) -> tuple[Targets, Floats]:
        direction, value = self._ratios.take(problems).restriction(angle)
        targets = Targets(
            owners=self._owners[problems],
            functions=LinearFunctions(direction),
            top=self._top[problems],
            drop=self._drop[problems],
            scale=np.ones(len(problems)),
            bound=np.full(len(problems), np.inf),
        )
        return targets, value

    def run(self, problems: Ints, points: Floats) -> Floats:
        """The greatest angles, from points that are within the limits."""
        limits = np.full(len(problems), np.nan)
        if not problems.size:
            return limits
        ratios, drop = self._ratios.take(problems), self._drop[problems]
        at = self._objective.evaluate(points, self._owners[problems])
        bracket = _Bracket(ratios.angle(points), points, at)
        direction = ratios.restriction(bracket.inside)[0]
        variance = np.abs(dot(direction, _solved(at, direction)))
        left = np.sqrt(drop) - np.sqrt(np.maximum(self._top[problems] - at.value, 0))
        wald = np.sqrt(2 * variance) * np.maximum(left, 0.05) / np.hypot(*ratios.at(points))
        bracket.stride[:] = np.fmin(wald, _LONGEST_STEP)
        bracket.goal[:] = np.minimum(bracket.inside + bracket.stride, np.pi / 2)
        bracket.multiplier[:] = np.fmin(np.sqrt(2 * drop / variance), 1e10)
        limits[bracket.inside >= _VERTICAL] = np.pi / 2
        live = np.flatnonzero(np.isnan(limits) & np.isfinite(at.value))
        for _ in range(_MOST_ROUNDS):
            if not live.size:
                break
            limits[live] = self._round(problems[live], bracket, live)
            live = live[np.isnan(limits[live])]
        return limits

    def _start(
        self, bracket: _Bracket, live: Ints, targets: Targets, values: Floats
    ) -> tuple[Floats, Evaluation, Floats]:
        """The better of the two kept points once each is moved to the goal along its own line of
        least curvature, which may be a long way; and the profile's curvature there."""
        assert isinstance(targets.functions, LinearFunctions)
        direction = targets.functions.directions
        points, at = bracket.points[0][live], bracket.at[0].take(live)
        best = np.full(len(live), -np.inf)
        curvature = np.zeros(len(live))
        for side in (0, 1):
            own = np.flatnonzero(np.isfinite(bracket.outside[live]) | (side == 0))
            if own.size:
                kept = bracket.points[side][live[own]]
                along = _solved(bracket.at[side].take(live[own]), direction[own])
                variance = dot(direction[own], along)
                moved = (
                    kept + ((values[own] - dot(direction[own], kept)) / variance)[:, None] * along
                )
                there = self._objective.evaluate(moved, targets.owners[own])
                better = (there.value > best[own]) & (there.value > targets.below_top(1e3)[own])
                chosen = own[better]
                best[chosen], points[chosen] = there.value[better], moved[better]
                curvature[chosen] = 1 / np.abs(variance[better])
                at.put(chosen, there.take(better))
        unmoved = np.flatnonzero(np.isinf(best))
        points[unmoved] = bracket.points[1][live[unmoved]]
        at.put(unmoved, bracket.at[1].take(live[unmoved]))
        return points, at, curvature

    def _round(self, problems: Ints, bracket: _Bracket, live: Ints) -> Floats:
        """One maximisation at each goal. Gives the limits that it settles, and NaN for the rest."""
        ratios, goal, places = self._ratios.take(problems), bracket.goal[live], np.arange(len(live))
        targets, values = self.targets(problems, goal)
        drop = targets.drop
        points, at, curvature = self._start(bracket, live, targets, values)
        weight = _WEIGHT * np.maximum(curvature, drop) * bracket.stiffness[live]
        augmented = Augmented(
            self._objective,
            targets,
            centre=values,
            multiplier=bracket.multiplier[live],
            weight=weight,
        )
        allowed = drop * np.maximum(_ROUGH * np.minimum(bracket.miss[live], 1) ** 2, _DECREMENT)
        solution = maximise(
            augmented,
            points,
            places,
            allowed,
            _EVALUATIONS,
            at_start=augmented.added(at, points, places),
        )
        plain = augmented.added(solution.at_last, solution.last, places, sign=-1.0)
        reached = targets.functions.value(solution.points)
        term, slope = augmented.term(reached)
        gap = values - reached
        fall = np.maximum(targets.top - (solution.value - term) + slope * gap, 0)  # at the goal
        is_settled = solution.decrement <= np.maximum(allowed, 1e-6 * drop)

        angle = ratios.angle(solution.last)
        is_inside = (plain.value > targets.below_top(1)) & (angle > bracket.inside[live])
        # Where both parts vanish a point has no angle, but its goal is met all the same.
        is_held = weight / _WEIGHT * gap**2 < 1e-7 * drop
        is_met = is_settled & is_held & (fall < drop * (1 - _MISS)) & ~is_inside
        angle = np.where(is_met, goal, angle)
        is_inside |= is_met
        is_outside = ~is_inside & (targets.top - solution.value - solution.decrement > drop)
        is_outside |= ~is_inside & is_settled & (fall > drop * (1 + _MISS))
        bracket.inside[live[is_inside]] = angle[is_inside]
        bracket.outside[live[is_outside]] = goal[is_outside]
        bracket.outside[live[bracket.inside[live] > bracket.outside[live]]] = np.inf
        for side, chosen in enumerate((is_inside, ~is_inside)):
            bracket.keep(side, live[chosen], solution.last[chosen], plain.take(chosen))

        root = np.sqrt(fall / drop)
        miss = np.abs(1 - root)
        rate = slope * np.hypot(*ratios.at(solution.points))  # of the fall, in the angle
        newton = goal + (1 - root) * 2 * np.maximum(root, 0.05) * drop / rate
        has_arrived = is_held & (miss < _MISS) & (solution.decrement < 1e-7 * drop) & (rate > 0)
        has_arrived &= np.abs(newton - goal) < 1e-3
        bracket.stiffness[live[~is_inside & ~is_outside & ~is_held]] *= _GREATER
        cliff = self._cliff(ratios, bracket.at[0].take(live))
        self._aim(bracket, live, np.where(rate > 0, newton, np.nan), miss, cliff)
        bracket.multiplier[live] = np.where(
            np.isfinite(bracket.miss[live]), slope / np.maximum(root, 0.3), 0.0
        )

        inside, outside = bracket.inside[live], bracket.outside[live]
        is_closed = outside - inside < 3 * _BESIDE_CLIFF
        at_cliff = np.where((cliff >= inside) & (cliff <= outside), cliff, inside)
        return np.select(
            [inside >= _VERTICAL, has_arrived, is_closed], [np.pi / 2, newton, at_cliff], np.nan
        )

    @staticmethod
    def _cliff(ratios: Ratios, at: Evaluation) -> Floats:
        """The angle that a point tends to along its line of least curvature."""
        along = _solved(at, ratios.denominator[:, :-1])
        return np.arctan(
            dot(ratios.numerator[:, :-1], along) / dot(ratios.denominator[:, :-1], along)
        )

    @staticmethod
    def _aim(bracket: _Bracket, live: Ints, newton: Floats, miss: Floats, cliff: Floats) -> None:
        """Newton's step while it does well; else a cliff's two sides; else halve, or stride out."""
        inside, outside, stride = bracket.inside[live], bracket.outside[live], bracket.stride[live]
        furthest = np.minimum(
            np.where(np.isfinite(outside), outside, inside + 3 * stride), np.pi / 2
        )
        is_trusted = (newton > inside - _BESIDE_CLIFF) & (newton < furthest)
        is_trusted &= miss < 0.7 * bracket.miss[live] + _MISS
        is_beside = np.abs(cliff - inside) < 1.5 * _BESIDE_CLIFF
        beside = np.where(is_beside, cliff + _BESIDE_CLIFF, cliff - _BESIDE_CLIFF)
        may_try = bracket.cliff_tries[live] < 1 + is_beside
        has_cliff = (beside > inside) & (beside < furthest) & may_try
        fallback = np.where(np.isfinite(outside), (inside + outside) / 2, furthest)
        bracket.goal[live] = np.select([is_trusted, has_cliff], [newton, beside], fallback)
        # Only a halving allows more tries, or Newton's steps and a false cliff could alternate.
        tries = bracket.cliff_tries[live]
        bracket.cliff_tries[live] = np.select([is_trusted, has_cliff], [tries, tries + 1], 0)
        bracket.miss[live] = np.where(is_trusted, miss, np.inf)
        bracket.stride[live] = np.where(is_trusted | has_cliff, stride, 3 * stride)
