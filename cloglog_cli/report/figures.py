"""What a plot shows, with no word on how it is drawn."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats


class Points(NamedTuple):
    label: str
    x: Floats
    y: Floats
    trials: Floats


class Line(NamedTuple):
    label: str
    x: Floats
    y: Floats
    low: Floats
    high: Floats


class Asymptote(NamedTuple):
    label: str
    height: float
    is_lower: bool


class CurveFigure(NamedTuple):
    title: str
    caption: str
    sizes: str  # what the points' sizes show, where they can have any
    x_label: str
    y_label: str
    points: list[Points]
    lines: list[Line]
    asymptotes: list[Asymptote]
    log_x: bool
    control_x: float | None  # where a dose of zero is drawn on a log axis
    categories: list[str]  # tick labels, if x is a factor
    is_probability: bool


class ForestPanel(NamedTuple):
    measure: str
    labels: list[str]
    estimate: Floats
    low: Floats
    high: Floats
    log_x: bool
    no_effect: float | None

    @property
    def x_label(self) -> str:
        return f"{self.measure} (log scale)" if self.log_x else self.measure

    def extent(self) -> tuple[float, float]:
        """An axis that holds every finite figure, with a margin."""
        values = np.concatenate([self.estimate, self.low, self.high, [self.no_effect]]).astype(
            float
        )
        values = np.log(values[values > 0]) if self.log_x else values
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        margin = 0.1 * np.ptp(values) or 0.5
        ends = np.array([values.min() - margin, values.max() + margin])
        left, right = np.exp(np.clip(ends, -600, 600)) if self.log_x else ends
        return left, right


class ForestFigure(NamedTuple):
    caption: str
    panels: list[ForestPanel]


Figure = CurveFigure | ForestFigure
