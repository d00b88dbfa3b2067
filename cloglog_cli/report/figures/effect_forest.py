"""A table of effects as a forest plot."""

import math
from collections.abc import Mapping, Sequence

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.errors import InputError
from cloglog_cli.report.effects import Effects
from cloglog_cli.report.figures.estimates import (
    Estimates,
)
from cloglog_cli.report.figures.finishing import sentences
from cloglog_cli.report.figures.forest import Figures, check_rows, forest_caption, forest_panel
from cloglog_cli.report.figures.keys import as_labels, distinct
from cloglog_cli.report.figures.options import PlotOptions
from cloglog_cli.report.figures.parts import ForestFigure, RowLabel
from cloglog_cli.report.figures.quantities import Quantity
from cloglog_cli.report.figures.splitting import (
    MOST_COLOURS,
    Chosen,
    check_panels,
    needs_name,
    panel_title,
)

_TALL_FOREST = 24  # rows: past this, each term or probability has a panel of its own
_TERM_PANELS = 8


def scenario_in_words(effects: Effects, estimates: Estimates, shown: Sequence[str | None]) -> str:
    versus = effects.versus
    if versus is None or estimates.count(versus.name) > 1:
        return estimates.constants_in_words(shown)
    stated = estimates.constants_in_words([*shown, versus.name])
    return sentences(stated, f"Versus {versus.values[0]}.")


def _row_labels(effects: Effects, keys: Mapping[str, Array], size: int) -> list[str]:
    plain = {each.name for each in effects.keys if each.is_self_describing}

    plain |= {name for name, each in keys.items() if not needs_name(distinct(as_labels(each)))}

    def words(name: str, text: str) -> str:
        if effects.versus is not None and name == effects.versus.name:
            return f"vs {text}"
        return text if name in plain else f"{name} = {text}"

    rows = zip(
        *([words(name, text) for text in as_labels(each)] for name, each in keys.items()),
        strict=True,
    )
    return [", ".join(row).replace(", vs ", " vs ") for row in rows] or ["all rows"] * size


def effect_forest(
    effects: Effects,
    parts: Sequence[tuple[Quantity, Estimates]],
    chosen: Chosen,
    options: PlotOptions,
) -> ForestFigure:
    first = parts[0][1]
    colour, panel = chosen.colour, chosen.panel
    if colour is not None and first.count(colour) > MOST_COLOURS:
        raise InputError(f"--colour {colour} has more than {MOST_COLOURS} values. Leave it out.")
    if panel is None and len(first.estimate) > _TALL_FOREST and first.varying()[1:]:
        own = (each.name for each in effects.keys if each.name != colour)
        panel = next((name for name in own if 1 < first.count(name) <= _TERM_PANELS), None)
    check_rows(
        -(-len(first.estimate) // math.prod(map(first.count, filter(None, [colour, panel]))))
    )
    varying = {name for _, each in parts for name in each.varying()}
    varying |= {each.name for each in effects.keys if each.is_self_describing}
    in_rows = [name for name in first.keys if name in varying and name not in (colour, panel)]
    in_rows = in_rows or [name for name in first.keys if name not in (colour, panel)]
    cells: list[dict[tuple[str, str, str], Figures]] = []  # by panel, series and row
    for _, each in parts:
        size = len(each.estimate)
        labels = _row_labels(effects, {name: each.keys[name] for name in in_rows}, size)
        places = (as_labels(each.keys[name]) if name else [""] * size for name in (panel, colour))
        figures = zip(each.estimate.tolist(), each.low.tolist(), each.high.tolist(), strict=True)
        cells.append(dict(zip(zip(*places, labels, strict=True), figures, strict=True)))
    rows = list(dict.fromkeys(row for each in cells for _, _, row in each))
    check_rows(len(rows))
    titles, names = (
        distinct(as_labels(first.keys[name])) if name else [""] for name in (panel, colour)
    )
    check_panels(len(titles) * len(parts), [panel or "measure"])
    panels = [
        forest_panel(
            [(name, [own.get((title, name, row)) for row in rows]) for name in names],
            quantity,
            options,
        )._replace(title=panel_title({panel: title}, {panel: titles}) if panel else "")
        for (quantity, _), own in zip(parts, cells, strict=True)
        for title in titles
    ]
    stated = scenario_in_words(effects, first, [*in_rows, colour, panel])
    return ForestFigure(
        rows=list(map(RowLabel, rows)),
        panels=panels,
        caption=sentences(forest_caption(panels, effects.level), stated),
        legend_title=colour or "",
    )
