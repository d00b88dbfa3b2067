"""What to draw for a table of effects."""

import numpy as np

from cloglog_cli.core.errors import InputError
from cloglog_cli.report.figures import ForestFigure, ForestPanel
from cloglog_cli.report.tables import Report

MOST_FOREST_ROWS = 60


def forest_figure(report: Report, level: float) -> ForestFigure:
    table = next(iter(report.tables["effects"]))
    effects = table.columns
    measures = effects["measure"]
    keys = table.shown[: table.shown.index("measure")]
    if not 0 < len(measures) <= MOST_FOREST_ROWS * len(set(measures)):
        raise InputError(f"A forest plot takes 1 to {MOST_FOREST_ROWS} rows. Pick fewer with --at.")

    def label(row: int) -> str:
        cells = {
            name: f"{cell:g}" if isinstance(cell := effects[name][row], float) else cell
            for name in keys
        }
        return ", ".join(
            cell if name == "term" else f"vs {cell}" if name == "versus" else f"{name} = {cell}"
            for name, cell in cells.items()
        )

    shown = list(dict.fromkeys(measures))
    panels = []
    for measure in [name for name in shown if not name.startswith("predictor")] or shown:
        rows = np.flatnonzero(measures == measure)
        is_ratio = measure.endswith("_ratio")
        no_effect = 1.0 if is_ratio else 0.0 if measure.endswith(("_difference", "slope")) else None
        estimate, low, high = (effects[name][rows] for name in ("estimate", "low", "high"))
        labels = [label(row) or "as stated" for row in rows.tolist()]
        panels.append(
            ForestPanel(measure.replace("_", " "), labels, estimate, low, high, is_ratio, no_effect)
        )
    unbounded = any(
        np.isinf([panel.low, panel.high]).any() or (panel.log_x and 0 in panel.low)
        for panel in panels
    )
    arrows = " An arrow marks a limit that is unbounded." if unbounded else ""
    stated = "".join(f"{name} {text}. " for name, text in report.facts if name in ("At", "Versus"))
    return ForestFigure(f"{stated}Estimates with {100 * level:g}% limits.{arrows}", panels)
