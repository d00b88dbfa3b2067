"""The edges of the log and identity links as a penalty, which unlike an active set keeps a
curvature sparse: a stiff quadratic holds each row back within a thin layer at its edge.
"""

from collections.abc import Callable

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, dot
from cloglog_cli.fitting.likelihood.likelihood import Likelihood
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.reduction import Parts
from cloglog_cli.fitting.solver.objective import Evaluation

_DEPTH = 3e-9  # each trial at the edge costs about this much in value
_STIFFNESS = 3e10  # per trial: the layer can hold back a score of about 100 for each
LAYER_TRIALS = 1e5  # with more in all, that cost could reach a limit's fourth digit
_MOST_RELEASES = 8
_CLEAR_GAIN = 0.1  # a decrement that no search takes for convergence
_UPHILL = 0.5  # the share of its promise that a step must keep once the released rows count again


class EdgeLayer:
    """`cross` gives XᵀWX for a block, in the form in which the curvature is kept."""

    def __init__(self, likelihood: Likelihood, cross: Callable[[Block, Floats], Floats]) -> None:
        self._likelihood = likelihood
        self._cross = cross

    def penetration(self, block: Block, points: Floats) -> tuple[Floats, Floats]:
        """Each row's signed depth in the layer, and the penalty's curvature there."""
        eta = block.with_offset(block.design.times(points[block.problems]))
        low, high = self._likelihood.response.link.domain
        depth = np.where(block.free, eta - np.clip(eta, low + _DEPTH, high - _DEPTH), 0.0)
        return depth, _STIFFNESS * block.trials * (depth != 0)

    def steps(
        self, points: Floats, at: Evaluation, solve: Callable[[Evaluation, Ints], Floats]
    ) -> Floats:
        """Newton steps, from `solve`, without the penalty of rows that are leaving the layer: its
        stiffness would hide all that they can gain. NaN where that does not settle."""
        everyone = np.arange(len(points))
        released = at.take(everyone)
        history = [solve(at, everyone)]
        live = everyone
        for _ in range(_MOST_RELEASES):
            changed, gradient, curvature = self._leaving(
                points[live], [own[live] for own in history]
            )
            live = live[changed]
            if not live.size:
                break
            released.gradient[live] += gradient[changed]
            released.curvature[live] -= curvature[changed]
            history.append(history[-1].copy())
            history[-1][live] = solve(released.take(live), live)
        step = history[-1]
        unsettled = dot(at.gradient, step) < _UPHILL * dot(released.gradient, step)
        unsettled[live] = True
        for each in history:  # far from the maximum, any step that clearly gains will do
            will_do = unsettled & (dot(at.gradient, each) > _CLEAR_GAIN)
            step[will_do] = each[will_do]
            unsettled &= ~will_do
        step[unsettled] = np.nan
        return step

    def _leaving(self, points: Floats, history: list[Floats]) -> Parts:
        """Whether the last of these steps is the first to take some row out of the layer, and the
        part of those rows in the penalty's gradient and curvature."""

        def kernel(block: Block) -> Parts:
            depth, stiffness = self.penetration(block, points)
            *earlier, last = (
                depth * (depth + block.design.times(step[block.problems])) < 0 for step in history
            )
            leaving = last & ~np.any(earlier, axis=0)
            stiffness = stiffness * leaving
            force = block.design.sums(stiffness * depth)
            return leaving.any(axis=1), force, self._cross(block, stiffness)

        return self._likelihood.rows.total(kernel, np.zeros(len(points), np.intp))
