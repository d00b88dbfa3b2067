"""Follow a profile outwards from a point within the limit, until it has fallen by a given amount.

Each round maximises an augmented Lagrangian, which gives a point of the profile and its slope, and
starts from the last such point. So no round needs a feasible start, whatever the constraints.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, norm
from cloglog_cli.fitting.profile.augmented import Augmented
from cloglog_cli.fitting.profile.bracket import LEAST_ROOT, Bracket, ProfilePoints
from cloglog_cli.fitting.profile.functions import Targets
from cloglog_cli.fitting.profile.methods import Method, Precision
from cloglog_cli.fitting.solver.newton import maximise
from cloglog_cli.fitting.solver.objective import Evaluation

_MOST_ROUNDS = 100
_WEIGHT = 200.0  # 100 times a quadratic profile's own curvature, so a round ends near its goal
_ROUGH_DECREMENT = 1e-2  # times the squared miss: a concave profile needs no more until it is close
_EXACT_ENOUGH = 1e-6  # the doubt allowed in other profiles, where flat stretches stall the solver
_CONCAVE_OVERSHOOT = 1.5  # the r up to which a concave path goes on from a point outside the limit
_LAST_STEP = 1e-3  # the longest unevaluated step, as a share of the distance
_RESOLUTION = 1e-9  # of a limit, as a share of the distance to it
_VALUE_ROUNDING = 1e-14
_BOUND_ROUNDING = 1e-12
# A profile has levelled off if, this many times its scale and its point's length away, going as far
# again at its present slope would use up less than this share of what is left of the drop.
_FAR = 10.0
_LEVEL = 1e-2
# The chord through the last two points is extended by these multiples of itself at least and most,
# and the result is used if it is within so many drops of the top.
_EXTRAPOLATION = (0.5, 100.0)
_EXTRAPOLATED_DROPS = 3.0


def follow_profiles(
    method: Method, targets: Targets, points: Floats, at: Evaluation, concave: bool
) -> Floats:
    """Each upper limit: infinite if the profile levels off above it, NaN if it was not found.

    `points`, (problems, size), are within the limits, and `at` is the method's objective there;
    both are overwritten. A `concave` profile with a finite maximum allows rough early rounds.
    """
    paths = _Paths(method, targets, points, at, concave)
    limits = np.full(len(points), np.nan)
    live = np.arange(len(points))
    for rounds_done in range(_MOST_ROUNDS):
        if not live.size:
            break
        precision = method.precision(rounds_done)
        found, converged = paths.advance(live, precision)
        limits[live] = paths.limits(live, found, precision)
        going_on = np.isnan(limits[live]) & np.isfinite(found.value)
        live = live[going_on & (converged | (not method.gives_up))]
    return limits


class _Paths:
    """The last two points of each path that a round can start from, and its bracket."""

    def __init__(
        self, method: Method, targets: Targets, points: Floats, at: Evaluation, concave: bool
    ) -> None:
        self._method = method
        self._targets = targets
        self._concave = concave
        self._points = points
        self._previous = points.copy()
        self._at = at
        self._normals: Floats | None = None  # of the active constraints at each point
        self._start = targets.functions.value(points)
        self._far = _FAR * (targets.scale + norm(points))
        self._bracket = Bracket(targets, self._start)

    def advance(self, live: Ints, precision: Precision) -> tuple[ProfilePoints, Mask]:
        """One round: a new point on each profile, and whether its maximisation converged."""
        bracket = self._bracket
        targets = self._targets.take(live)
        problems = np.arange(len(live))
        points, at = self._starts(live, targets)
        centre = targets.functions.value(points)
        weight = _WEIGHT * targets.drop / bracket.width[live] ** 2
        multiplier = weight * (bracket.goal[live] - centre) + bracket.slope[live]
        augmented = Augmented(
            self._method.objective, targets, centre=centre, multiplier=multiplier, weight=weight
        )
        rough = _ROUGH_DECREMENT * np.minimum(bracket.miss[live], 1) ** 2 * self._concave
        allowed = np.maximum(rough, precision.decrement)
        solution = maximise(
            augmented,
            points,
            problems,
            allowed * targets.drop,
            precision.evaluations,
            at_start=augmented.added(at, points, problems),
            normals=None if self._normals is None else self._normals[live],
            step_rule=self._method.step_rule(augmented),
        )

        value = targets.functions.value(solution.points)
        term, slope = augmented.term(value)
        fall = np.maximum(targets.top - (solution.value - term), 0)
        root = np.sqrt(fall / targets.drop)
        run = np.where(slope > 0, 2 * np.maximum(root, LEAST_ROOT) * targets.drop / slope, np.inf)
        doubt = solution.decrement / targets.drop
        found = ProfilePoints(value=value, fall=fall, root=root, slope=slope, run=run, doubt=doubt)
        sure = (np.abs(1 - root**2) > doubt) | (root < 1) & (not self._concave)
        bracket.update(live, found, sure)

        near = root < _CONCAVE_OVERSHOOT
        if not self._concave:  # from any but the furthest inner point, a round may change branch
            near = (root < 1) & (value >= bracket.inside[live])
        plain = augmented.added(solution.at_last, solution.last, problems, sign=-1.0)
        self._move(live[near], solution.last[near], plain.take(near), solution.normals[near])
        return found, doubt <= allowed

    def _starts(self, live: Ints, targets: Targets) -> tuple[Floats, Evaluation]:
        """The last points, or better ones further along the chord: far out a path is straight,
        but too flat for Newton's method to follow."""
        points = self._points[live]
        at = self._at.take(live)
        if self._concave:
            return points, at
        previous = self._previous[live]
        here = targets.functions.value(points)
        multiple = (self._bracket.goal[live] - here) / (here - targets.functions.value(previous))
        tried = np.flatnonzero((multiple > _EXTRAPOLATION[0]) & (multiple < _EXTRAPOLATION[1]))
        if tried.size:
            ahead = points[tried] + multiple[tried, None] * (points - previous)[tried]
            there = self._method.objective.evaluate(ahead, targets.owners[tried])
            good = there.value > targets.below_top(_EXTRAPOLATED_DROPS)[tried]
            points[tried[good]] = ahead[good]
            at.put(tried[good], there.take(good))
        return points, at

    def _move(self, problems: Ints, points: Floats, at: Evaluation, normals: Floats) -> None:
        if self._normals is None:
            self._normals = np.zeros((len(self._points), *normals.shape[1:]))
        self._previous[problems] = self._points[problems]
        self._points[problems] = points
        self._normals[problems] = normals
        self._at.put(problems, at)

    def limits(self, live: Ints, found: ProfilePoints, precision: Precision) -> Floats:
        """The limit of each path that has ended at its new point; NaN for the others."""
        bracket = self._bracket
        scale = self._targets.scale[live]
        bound = self._targets.bound[live]
        drop = self._targets.drop[live]
        here = found.value
        inside = found.root < 1
        to_go = (1 - found.root) * found.run
        travelled = here - self._start[live]
        resolution = _RESOLUTION * np.minimum(scale, np.abs(travelled) + _LAST_STEP * scale)
        resolution += _VALUE_ROUNDING * np.abs(here)
        exact = found.doubt <= (precision.decrement if self._concave else _EXACT_ENOUGH)

        on_bound = inside & (here > bound - _BOUND_ROUNDING)
        at_root = exact & (np.abs(1 - found.root) < precision.miss)
        at_root &= np.abs(to_go) < _LAST_STEP * (scale + np.abs(travelled))
        on_constraint = exact & inside & (to_go < resolution)  # the profile ends in a cliff
        bracket_closed = bracket.outside[live] - bracket.inside[live] < resolution
        levelled_off = inside & (travelled > self._far[live]) & np.isinf(bracket.outside[live])
        levelled_off &= np.abs(found.slope) * travelled < _LEVEL * (drop - found.fall)
        return np.select(
            [on_bound, at_root, on_constraint, bracket_closed, levelled_off],
            [bound, np.minimum(here + to_go, bound), here, bracket.inside[live], np.inf],
            np.nan,
        )
