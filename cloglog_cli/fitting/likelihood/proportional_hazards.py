"""Under cloglog, the periods that a subject survives add up in closed form.

If the predictor is a subject's a plus a period's b, each such period adds -exp(a)·exp(b) to the
log-likelihood (Prentice and Gloeckler, Biometrics 34, 1978). So a subject adds -exp(a) times a
difference of two running sums of exp(b), and a pass costs the subjects plus the periods, where it
would have cost their product. Here s is a subject's design, and p a period's.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, spans
from cloglog_cli.fitting.likelihood.response import ResponseModel
from cloglog_cli.fitting.rows.block import Block
from cloglog_cli.fitting.rows.clusters import ClusteredDesign
from cloglog_cli.fitting.rows.period_rows import PeriodRows
from cloglog_cli.fitting.rows.reduction import Parts, Rows
from cloglog_cli.fitting.rows.stack import FEW_LEVELS, ResponseColumns, Stack, stack_of_one
from cloglog_cli.formula.design import Slot

_GRID_CELLS = 1 << 16  # subjects times periods, so that they stay in cache
_TINY = 1e-300


def proportional_hazards(rows: Rows, response: ResponseModel) -> "ProportionalHazards | None":
    is_plain = not (rows.adjustments or response.extras.count)
    is_cloglog = response.link.measure == "cumhaz_ratio"
    if isinstance(rows, PeriodRows) and rows.is_additive and is_plain and is_cloglog:
        return ProportionalHazards(rows) if rows.totals.events[0] > 0 and rows.width else None
    return None


class ProportionalHazards:
    """The survived periods. Those that end in an event are the ordinary rows `with_events`."""

    def __init__(self, rows: PeriodRows) -> None:
        transform = np.eye(rows.width) if rows.transform is None else rows.transform[0]
        self.with_events = Rows(rows.follow_up.with_events, transform[None], keep=True)
        design, trials, self._start, self._stop, baseline = rows.follow_up.survivors
        self._is_late = bool(self._start.any())
        self._baseline = baseline.dense() @ transform  # (periods, width)
        self._baseline_offset = 0.0 if baseline.offset is None else baseline.offset
        stack = stack_of_one(design, ResponseColumns(trials, trials, {})).densified(FEW_LEVELS)
        self._columns, narrow = _without_coded_periods(stack, rows.dense_columns)
        self._subjects = Rows(narrow, transform[self._columns][:, self._columns][None], keep=True)

    def _hazards(self, points: Floats) -> tuple[Floats, Floats]:
        """Each period's exp(b), (problems, periods), over its largest; and the log of that."""
        of_periods = points @ self._baseline.T + self._baseline_offset
        largest = of_periods.max(axis=1, keepdims=True)
        return np.exp(of_periods - largest), largest

    def _at_risk(self, by_stop: Floats) -> Floats:
        """From sums by stop, less those by start, along axis 1, to the sums in each period."""
        return np.cumsum(by_stop[:, :0:-1], axis=1)[:, ::-1]

    def _relative(self, block: Block, points: Floats, largest: Floats) -> Floats:
        linear = block.design.times(points[block.problems][:, self._columns])
        return np.asarray(np.exp(block.with_offset(linear) + largest[block.problems]))

    def evaluate(self, points: Floats, with_curvature: bool) -> Parts:
        """The value, the gradient and the curvature, as a likelihood's kernel gives them."""
        hazards, largest = self._hazards(points)
        running = np.cumsum(np.pad(hazards, ((0, 0), (1, 0))), axis=1)
        bins = running.shape[1]

        def kernel(block: Block) -> Parts:
            weights = self._relative(block, points, largest) * block.trials
            start, stop = self._start[block.span], self._stop[block.span]
            exposure = running[block.problems].take(stop, axis=1)
            if self._is_late:
                exposure -= running[block.problems].take(start, axis=1)
            expected = weights * exposure
            firsts = np.flatnonzero(np.diff(stop, prepend=-1))
            by_stop = np.zeros((len(weights), bins))
            by_stop[:, stop[firsts]] = np.add.reduceat(weights, firsts, axis=1)
            if self._is_late:
                by_stop -= [np.bincount(start, own, bins) for own in weights]
            sums = expected.sum(axis=1), block.design.sums(expected), by_stop
            if not with_curvature:
                return sums

            def binned(times: Ints) -> Floats:
                design = ClusteredDesign(block.design, times[None], bins)
                return np.concatenate([design.sums(own[None]) for own in weights])

            with_design = binned(stop) - binned(start) if self._is_late else binned(stop)
            return *sums, block.design.cross(expected), with_design

        owners = np.zeros(len(points), np.intp)
        total, of_subjects, by_stop, *second = self._subjects.total(kernel, owners)
        of_periods = hazards * self._at_risk(by_stop)
        gradient = of_periods @ self._baseline
        gradient[:, self._columns] += of_subjects
        if not with_curvature:
            return -total, -gradient, np.empty((len(points), 0, 0))
        between = hazards[..., None] * self._at_risk(second[1])
        return -total, -gradient, self._crossed(second[0], between, of_periods)

    def _crossed(self, of_subjects: Floats, between: Floats, of_periods: Floats) -> Floats:
        """Σ w (s + p)(s + p)ᵀ, from Σ w s sᵀ and from each period's Σ w s and Σ w."""
        columns = self._columns
        total: Floats = (self._baseline.T * of_periods[:, None]) @ self._baseline
        mixed = self._baseline.T @ between
        total[:, :, columns] += mixed
        total[:, columns] += mixed.swapaxes(1, 2)
        total[:, columns[:, None], columns] += of_subjects
        return total

    def pearson_and_information(self, points: Floats) -> tuple[Floats, Floats]:
        """At one point. With H = exp(a + b), a period adds exp(H) - 1 to Pearson's statistic, and
        has the expected information H² / (exp(H) - 1). These have no closed form."""
        hazards, largest = self._hazards(points)
        periods = hazards.shape[1]

        def kernel(block: Block) -> Parts:
            relative = self._relative(block, points, largest)[0]
            starts, stops = self._start[block.span], self._stop[block.span]
            trials = block.trials[0]
            pearson = np.zeros(1)
            of_subjects = np.zeros(len(relative))
            of_periods = np.zeros(periods)
            between = np.zeros((periods, len(self._columns)))
            for span in spans(len(relative), max(_GRID_CELLS // max(stops[-1], 1), 16)):
                start, stop = starts[span], stops[span]
                used = slice(start.min(), stop[-1])
                cumhaz = np.maximum(hazards[0, used, None] * relative[span], _TINY)
                if start.max() > used.start or stop[0] < used.stop:
                    period = np.arange(used.start, used.stop)[:, None]
                    cumhaz[(period < start) | (period >= stop)] = _TINY
                odds = np.expm1(cumhaz)
                pearson += (odds @ trials[span]).sum()
                weights = np.divide(cumhaz, odds, out=odds)
                weights *= cumhaz
                weights *= trials[span]
                of_subjects[span] = weights.sum(axis=0)
                of_periods[used] += weights.sum(axis=1)
                between[used] += block.design.of_rows(0, span).sums(weights)
            return pearson, block.design.cross(of_subjects[None]), between[None], of_periods[None]

        pearson, *sums = self._subjects.total(kernel)
        return pearson, self._crossed(*sums)


def _without_coded_periods(stack: Stack, dense: Ints) -> tuple[Ints, Stack]:
    """The subjects' columns, numbered afresh. They get every dense one, which a basis mixes."""
    predictor = stack.predictor
    columns = np.sort(np.concatenate([dense, *(slot.columns for slot in predictor.coded)]))
    nothing = np.broadcast_to(0.0, stack.shape)
    places = np.searchsorted(columns, dense).tolist()
    return columns, stack.replacing(
        width=len(columns),
        dense={
            at: predictor.dense.get(column, nothing)
            for at, column in zip(places, dense.tolist(), strict=True)
        },
        coded=[Slot(np.searchsorted(columns, slot.columns), *slot[1:]) for slot in predictor.coded],
        ones=frozenset(),
    )
