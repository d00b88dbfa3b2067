"""What to draw for a fit or a comparison: observed proportions, curves and bands."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Mask
from cloglog_cli.core.errors import listing
from cloglog_cli.data.dataset import Column, Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.formula.expressions import log_base, parts_of
from cloglog_cli.formula.splines import quantiles
from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.limits import WaldLimits
from cloglog_cli.inference.predictions import predict_rows
from cloglog_cli.links import adjustments
from cloglog_cli.links.curve import Curve
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import event_in_words
from cloglog_cli.report.figures import Asymptote, CurveFigure, Line, Points
from cloglog_cli.report.number_formats import brief

MOST_CURVES = 10
_CURVE_POINTS = 200
_MOST_POINTS = 40


class _Series(NamedTuple):
    label: str
    group: int
    level: str | None


class _CurvePlan:
    """One column runs along the axis, one may set the colour, and the rest are held."""

    def __init__(self, models: Sequence[Fitted], frame: ModelFrame | None) -> None:
        self.model, self.frame = models[0], frame
        inputs = {name: each for model in models for name, each in model.schema.inputs.items()}
        self.levels = {name: list(each.labels) for name, each in inputs.items() if each.labels}
        self._ranges = {name: each.range for name, each in inputs.items() if each.range is not None}
        names = dict.fromkeys(name for model in models for name in model.needed_columns())
        self.columns = [name for name in names if name not in self.model.groups.labels]
        for name in self.columns if frame is not None else ():
            if name not in self.levels and frame and not frame.data.holds_numbers(name):
                self.levels[name] = frame.data.labels(name).labels
        logged = [
            part.args[0].text
            for model in models
            for variable in model.encoding.variables
            for part in parts_of(variable)
            if log_base(part) and part.args[0].kind == "name"
        ]
        in_terms = {
            name
            for model in models
            for term in model.encoding.terms.terms
            for v in term
            for name in v.columns()
        }
        numeric = [name for name in self.columns if name not in self.levels]
        switches = [name for name in numeric if self._is_switch(name)]
        ranked = sorted(
            numeric,
            key=lambda name: (
                name in switches,
                name != PERIOD,
                name not in in_terms,
                name not in logged,
            ),
        )
        self.x = next(
            iter([name for name in ranked if name not in switches] or self.levels or switches), ""
        )
        self.levels |= {name: ["0", "1"] for name in switches}
        self.colour = next(
            (
                name
                for name, levels in self.levels.items()
                if name != self.x and len(levels) <= MOST_CURVES
            ),
            "",
        )
        self.log_x = self.x in logged and self.x not in self.levels
        self.held = {
            name: self._typical(name) for name in self.columns if name not in (self.x, self.colour)
        }

    def _is_switch(self, name: str) -> bool:
        return self.frame is not None and bool(np.isin(self.frame.data.numbers(name), (0, 1)).all())

    def _typical(self, name: str) -> str | float:
        if name in self.levels:
            return self.levels[name][0]
        if self.frame is not None:
            return float(np.mean(self.frame.data.numbers(name)))
        return float(np.nanmean(self._ranges[name])) if name in self._ranges else 1.0

    def series(self) -> list[_Series]:
        groups = range(min(self.model.estimates.groups, MOST_CURVES))
        found = []
        for group, level in product(groups, self.levels[self.colour] if self.colour else [None]):
            parts = [
                f"{name} = {labels[group]}" for name, labels in self.model.groups.labels.items()
            ]
            if self.colour:
                parts.append(f"{self.colour} = {level}")
            found.append(_Series(", ".join(parts), group, level))
        return found[:MOST_CURVES]

    def positions(self) -> Floats:
        """Each fitted row's place on the axis."""
        assert self.frame is not None
        if self.x in self.levels:
            return self.frame.data.recode(self.x, self.levels[self.x]).astype(float)
        return self.frame.data.numbers(self.x) if self.x else np.zeros(self.frame.data.size)

    def axis(self, group: int) -> Floats:
        if self.x in self.levels or not self.x:
            return np.arange(float(len(self.levels.get(self.x, [0]))))
        tested = (
            self._ranges.get(self.x, np.ones((group + 1, 2)))[group]
            if self.frame is None
            else self.positions()[self.frame.group == group]
        )
        if self.log_x:
            tested = (
                tested[tested > 0]
                if self.frame is not None
                else np.where(tested > 0, tested, tested.max() / 100)
            )
        if not tested.size:
            return tested
        return np.asarray(
            (np.geomspace if self.log_x else np.linspace)(tested.min(), tested.max(), _CURVE_POINTS)
        )

    def line(self, model: Fitted, series: _Series, label: str) -> Line:
        x = self.axis(series.group)

        def constant(value: str | float) -> Column:
            return (
                Labels(np.zeros(len(x), np.int32), [value])
                if isinstance(value, str)
                else np.full(len(x), value)
            )

        settings = {
            **self.held,
            **{name: labels[series.group] for name, labels in model.groups.labels.items()},
        }
        columns = {name: constant(value) for name, value in settings.items()}
        columns[self.colour] = constant(series.level or "")
        columns[self.x] = (
            Labels(x.astype(np.int32), self.levels[self.x]) if self.x in self.levels else x
        )
        data = Dataset(columns, np.arange(len(x)) + 1)
        found = predict_rows(WaldLimits(model, model.spec.level), data, every_group=True).outcome
        return Line(label, x, found.estimate, found.low, found.high)

    def points(self, series: _Series) -> Points:
        assert self.frame is not None
        rows: Mask = self.frame.group == series.group
        if series.level is not None:
            rows &= self.frame.data.recode(self.colour, self.levels[self.colour]) == self.levels[
                self.colour
            ].index(series.level)
        x, events, trials = (part[rows] for part in (self.positions(), *self.frame.response[:2]))
        frequency = None if self.frame.frequency is None else self.frame.frequency[rows]
        size = len(x) if frequency is None else int(frequency.sum())
        bins = np.arange(len(x))
        if size > 3 * _MOST_POINTS or np.all((events == 0) | (events == trials)):
            distinct, bins = np.unique(x, return_inverse=True)
            if self.x not in self.levels and len(distinct) > min(_MOST_POINTS, max(size / 8, 6)):
                count = int(np.clip(size // 20, 4, 15))
                bins = np.searchsorted(quantiles(x, frequency, np.arange(1, count) / count), x) + 1
                bins[(x == 0) & self.log_x] = 0
        elif frequency is not None:  # a row's copies are separate points
            parts = (x, events / frequency, trials / frequency)
            x, events, trials = (np.repeat(part, frequency.astype(np.intp)) for part in parts)
            bins = np.arange(size)
        totals = np.bincount(bins, trials)
        filled = totals > 0
        return Points(
            series.label,
            (np.bincount(bins, x * trials) / totals)[filled],
            (np.bincount(bins, events) / totals)[filled],
            totals[filled],
        )


def _asymptotes(model: Fitted) -> list[Asymptote]:
    """Where each lies as observed, if that is one height for the whole plot."""
    spec, values = model.spec, adjustments.numbers(model.spec.adjustments)
    if model.spec.by or adjustments.columns(spec.adjustments).keys() - adjustments.POWERS:
        return []
    values |= dict(zip(spec.estimated, model.estimates.point[0, model.width :], strict=True))
    lowest, shortfall, _ = Curve(spec.base_link, values).range()
    heights = {"floor": float(lowest), "ceiling": float(1 - shortfall)}
    return [
        Asymptote(f"{name} {brief(values[name], 3)}", height, is_lower=name == "floor")
        for name, height in heights.items()
        if 0 < values.get(name, 0) < 1
    ]


def _caption(plan: _CurvePlan, with_limits: bool) -> str:
    spec, groups, drawn = plan.model.spec, plan.model.estimates.groups, plan.series()[-1].group + 1
    points = "means" if spec.distribution.counts else "proportions"
    limits = "Bars" if plan.x in plan.levels or not plan.x else "Band"
    held = [
        f"{name} = {value if isinstance(value, str) else brief(value)}"
        for name, value in plan.held.items()
    ]
    parts = {
        f"Points: observed {points}.": plan.frame is not None,
        f"{limits}: {100 * spec.level:g}% limits.": with_limits,
        f"Drawn at {listing(held)}.": bool(held),
        f"The first {drawn} of {groups:,} groups.": drawn < groups,
    }
    return " ".join(part for part, applies in parts.items() if applies)


def curve_figure(
    models: Sequence[Fitted], names: Sequence[str], frame: ModelFrame | None
) -> CurveFigure:
    """One model is drawn with its band; several are drawn as one curve each."""
    plan, first, alone = _CurvePlan(models, frame), models[0], len(models) == 1
    series, spec = plan.series(), first.spec
    lines = [
        plan.line(model, each, each.label if alone else name)
        for model, name in zip(models, names, strict=True)
        for each in series
    ]
    if not alone:
        lines = [line._replace(low=line.low * np.nan, high=line.high * np.nan) for line in lines]
    points = [] if frame is None else [plan.points(each) for each in series]
    has_controls = plan.log_x and any((each.x == 0).any() for each in points)
    title = first.formula if len({model.formula for model in models}) == 1 else ""
    event = event_in_words(first.schema.response)
    outcome = "Mean" if spec.distribution.counts else "Probability"
    return CurveFigure(
        title=f"{title} ({spec.link} link)" if alone else title,
        caption=_caption(plan, alone),
        sizes="" if frame is None else "weight" if spec.distribution.counts else "trials",
        x_label=f"{plan.x} (log scale)" if plan.log_x else plan.x,
        y_label=f"{outcome}{' per period' if spec.duration else ''}: {event}",
        points=points,
        lines=lines,
        asymptotes=_asymptotes(first) if alone else [],
        log_x=plan.log_x,
        control_x=min(line.x.min(initial=np.inf) for line in lines) / 3 if has_controls else None,
        categories=plan.levels.get(plan.x, []) if plan.x else ["all rows"],
        is_probability=not spec.distribution.counts,
    )
