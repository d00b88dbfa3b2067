"""Sharing marks out among colours and panels, so that no group is dropped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.core.notes import Code, Note
from cloglog_cli.data.numbers import read_number
from cloglog_cli.inference.scenarios import input_named
from cloglog_cli.report.figures.keys import distinct
from cloglog_cli.report.figures.options import PlotOptions
from cloglog_cli.report.figures.parts import Axis, Layer, Panel, Reference

MOST_PANELS = 100
MOST_COLOURS = 10
_SHORT_LABEL = 3  # such as M or yes
MODEL = " model"  # the key that tells compared models apart; no column's name starts with a space


class Keyed(NamedTuple):
    """Marks for any number of series. Without a key, they belong to all of its values."""

    keys: Mapping[str, Array]  # each mark's label in each column
    layer: Layer


class Chosen(NamedTuple):
    """The columns that the user chose, as the model or the table spells them."""

    x: str | None
    colour: str | None
    panel: str | None


class Split(NamedTuple):
    colour: str | None
    panel: list[str]


def chosen_columns(options: PlotOptions, known: Iterable[str], place: str = "the model") -> Chosen:
    names = list(known)
    given = {"--x": options.x, "--colour": options.colour, "--panel": options.panel}
    found = {
        flag: input_named(name, names, flag, place)
        for flag, name in given.items()
        if name is not None
    }
    if len(set(found.values())) < len(found):
        raise InputError(f"{listing(found)} each need a column of their own.")
    return Chosen(*map(found.get, given))


def check_panels(count: int, names: Sequence[str]) -> None:
    if count > MOST_PANELS:
        raise InputError(
            f"The plot would have {count:,} panels, one for each {listing(names)}; the limit is "
            f"{MOST_PANELS:,}. Plot fewer at a time with --where or --at, or put "
            f"{names[0]} along the axis with --x."
        )


def choose_split(counts: Mapping[str, int], chosen: Chosen, notes: list[Note]) -> Split:
    """`counts` has each column that tells series apart, with its number of values."""
    colour = chosen.colour
    if colour is not None and counts[colour] > MOST_COLOURS:
        text = (
            f"'{colour}' has {counts[colour]:,} values and there are {MOST_COLOURS} colours, so "
            "each value has a panel."
        )
        notes.append(Note(Code.OUTPUT, text))
        colour = None
    if colour is None:
        free = [name for name in counts if name != chosen.panel and counts[name] <= MOST_COLOURS]
        colour = min(free, key=counts.__getitem__, default=None)
    return Split(colour, [name for name in counts if name != colour])


def _rows_by_labels(table: Keyed, names: Sequence[str]) -> dict[tuple[str, ...], list[int]]:
    rows = defaultdict(list)
    columns = [table.keys[name].tolist() for name in names]
    for row in range(len(table.layer.x)):
        rows[tuple(column[row] for column in columns)].append(row)
    return rows


def needs_name(labels: Sequence[str]) -> bool:
    """Whether these mean little without their column's name."""
    return any(0 < len(each) <= _SHORT_LABEL or read_number(each) is not None for each in labels)


def panel_title(labels: Mapping[str, str], values: Mapping[str, Sequence[str]]) -> str:
    """`values` has all of each column's labels."""
    given = {name: text for name, text in labels.items() if text}
    return ", ".join(
        f"{name} = {text}" if name != MODEL and needs_name(values[name]) else text
        for name, text in given.items()
    )


def series_of(tables: Sequence[Keyed], split: Split) -> list[str]:
    return [] if split.colour is None else distinct(tables[0].keys[split.colour])


def arranged(
    tables: Sequence[Keyed], split: Split, x: Axis, y: Axis, references: Sequence[Reference] = ()
) -> list[Panel]:
    """The first table has every key."""
    whole = [table for table in tables if set(split.panel) <= set(table.keys)]
    values = {
        name: list(dict.fromkeys(each for table in whole for each in distinct(table.keys[name])))
        for name in split.panel
    }
    cells = {cell for table in whole for cell in _rows_by_labels(table, split.panel)} or {()}
    check_panels(len(cells), split.panel)
    panels = [
        dict(zip(split.panel, cell, strict=False))
        for cell in sorted(cells, key=lambda cell: list(map(list.index, values.values(), cell)))
    ]
    layers: list[list[Layer]] = [[] for _ in panels]
    for table in tables:
        names = [name for name in split.panel if name in table.keys]
        coloured = [name for name in table.keys if name == split.colour]
        parts = defaultdict(list)
        for cell, rows in _rows_by_labels(table, [*names, *coloured]).items():
            series = cell[-1] if coloured else ""
            parts[cell[: len(names)]].append(
                table.layer.take(np.array(rows))._replace(series=series)
            )
        for labels, own in zip(panels, layers, strict=True):
            own += parts[tuple(labels[name] for name in names)]
    return [
        Panel(x, y, own, references, panel_title(labels, values))
        for labels, own in zip(panels, layers, strict=True)
    ]
