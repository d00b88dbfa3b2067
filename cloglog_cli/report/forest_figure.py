"""What to draw for a table of effects."""

import numpy as np

from cloglog_cli.core.errors import InputError
from cloglog_cli.inference.measures import PREDICTOR, PREDICTOR_DIFFERENCE, Shape
from cloglog_cli.report.effects import Effects
from cloglog_cli.report.figures import ForestFigure, ForestPanel
from cloglog_cli.report.number_formats import as_stated
from cloglog_cli.report.tables import Column

MOST_FOREST_ROWS = 60


def forest_figure(effects: Effects) -> ForestFigure:
    if not 0 < np.bincount(effects.measure, minlength=1).max() <= MOST_FOREST_ROWS:
        raise InputError(f"A forest plot takes 1 to {MOST_FOREST_ROWS} rows. Pick fewer with --at.")

    def words(column: Column, subject: int) -> str:
        (text,) = as_stated(column.values[[subject]], 0)
        if column is effects.versus:
            return f"vs {text}"
        return text if column.is_self_describing else f"{column.name} = {text}"

    def label(subject: int) -> str:
        return ", ".join(words(column, subject) for column in effects.varying_keys()) or "as stated"

    on_predictor = (PREDICTOR, PREDICTOR_DIFFERENCE)
    panels = []
    for measure in [
        each for each in effects.measures if each not in on_predictor
    ] or effects.measures:
        rows = np.flatnonzero(effects.measure == effects.measures.index(measure))
        interval = effects.interval.take(rows)
        panels.append(
            ForestPanel(
                measure=measure.name.replace("_", " "),
                labels=list(map(label, effects.subject[rows].tolist())),
                estimate=interval.estimate,
                low=interval.low,
                high=interval.high,
                log_x=measure.shape is Shape.RATIO,
                no_effect=measure.no_effect,
            )
        )
    is_unbounded = any(
        np.isinf([panel.low, panel.high]).any() or (panel.log_x and 0 in panel.low)
        for panel in panels
    )
    arrows = " An arrow marks a limit that is unbounded." if is_unbounded else ""
    stated = "".join(f"{name} {text}. " for name, text in effects.facts())
    return ForestFigure(f"{stated}Estimates with {100 * effects.level:g}% limits.{arrows}", panels)
