"""Lay out one table. Nothing is cut or wrapped: a wide table continues in a further panel.

rich colours the result but does not lay it out, which would take it seconds for 10,000 rows.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cloglog_cli.core.arrays import Array
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.tables import Column, Limits, Role, Table, key


class _Column(NamedTuple):
    heading: str
    cells: list[str]  # all of one width
    width: int


class _Block(NamedTuple):
    """One column, or a pair of limits under a shared heading."""

    over: str
    columns: list[_Column]
    family: str  # neighbours of one family stay in one panel if they can
    is_key: bool = False

    def width(self, gap: int) -> int:
        return sum(column.width + gap for column in self.columns) - gap


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _column(heading: str, cells: list[str], are_numbers: bool, least: int = 0) -> _Column:
    if not are_numbers:
        width = max(map(text_width, {heading, *cells}))
        heading, *cells = (text + " " * (width - text_width(text)) for text in [heading, *cells])
        return _Column(heading, cells, width)
    finite = ["" if cell.endswith("Inf") else cell for cell in cells]
    parts = [cell.partition("." if "." in cell or "e" not in cell else "e") for cell in finite]
    before = max((len(whole) for whole, _, _ in parts), default=0)
    after = max((len(point + rest) for _, point, rest in parts), default=0)
    width = max(before + after, text_width(heading), least, *map(len, cells))
    cells = [
        whole.rjust(width - after) + (point + rest).ljust(after) if whole else cell.rjust(width)
        for cell, (whole, point, rest) in zip(cells, parts, strict=True)
    ]
    return _Column(" " * (width - text_width(heading)) + heading, cells, width)


def are_numbers(values: Array, cells: Sequence[str]) -> bool:
    """Whether to align these as numbers. Labels such as 1, 2 and 10 are aligned so too."""
    if values.dtype != object:
        return True
    return any(cells) and all(re.fullmatch(r"-?[\d.]*", cell) for cell in set(cells))


def _limit_blocks(limits: Limits, digits: int) -> list[_Block]:
    ends = {"low": limits.format(limits.low, digits), "high": limits.format(limits.high, digits)}
    if not any(map(any, ends.values())):
        return []
    pair = [_column(name, cells, True, len(limits.heading) // 2) for name, cells in ends.items()]
    return [_Block(limits.heading, pair, limits.family)]


def _blocks(table: Table, digits: int) -> Iterator[_Block]:
    passing = [key(name, cells) for name, cells in table.passing().items()]
    for field in [*passing, *(table.for_people or table.fields)]:
        if isinstance(field, Limits):
            yield from _limit_blocks(field, digits)
        elif field.role is not Role.UNSAID:
            cells = list(map(printable, field.format(field.values, digits)))
            if field.role is not Role.OPTIONAL or any(cells):
                column = _column(heading_of(field), cells, are_numbers(field.values, cells))
                yield _Block("", [column], field.family or field.name, field.role is Role.KEY)
            if field.limits is not None:
                yield from _limit_blocks(field.limits, digits)


def heading_of(column: Column) -> str:
    return printable(column.heading or column.name)


def _width(blocks: Sequence[_Block], gap: int) -> int:
    return sum(block.width(gap) + gap for block in blocks) - gap


def _lines(blocks: Sequence[_Block], style: Style) -> list[str]:
    gap = 2 if style.fits(_width(blocks, 2)) else 1
    join, columns = (" " * gap).join, [column for block in blocks for column in block.columns]
    above = join(block.over.center(block.width(gap)) for block in blocks).rstrip()
    return [
        *([style.paint(above, "bold cyan")] if above else []),
        style.paint(join(column.heading for column in columns).rstrip(), "bold"),
        style.paint(join("─" * block.width(gap) for block in blocks), "dim"),
        *(join(row).rstrip() for row in zip(*(column.cells for column in columns), strict=True)),
        "",
    ]


def _panels(keys: list[_Block], rest: list[_Block], style: Style) -> list[list[_Block]]:
    def fits(blocks: Sequence[_Block]) -> bool:
        return style.fits(_width(blocks, 1))

    if fits(keys + rest):
        return [keys + rest]
    if not keys or not style.fits(2 * _width(keys, 1)):  # long labels are given once, and numbered
        numbers = [str(row + 1) for row in range(len([*keys, *rest][0].columns[0].cells))]
        keys, rest = [_Block("", [_column("#", numbers, True)], "")], keys + rest
    panels = [list(keys)]
    for _, run in groupby(rest, lambda block: block.family):
        family = list(run)
        for unit in [family] if fits(keys + family) else [[block] for block in family]:
            if len(panels[-1]) > len(keys) and not style.fits(_width(panels[-1] + unit, 2)):
                panels.append(list(keys))
            panels[-1] += unit
    return panels


def table_lines(table: Table, digits: int, style: Style) -> list[str]:
    blocks = list(_blocks(table, digits))
    keys = [block for block in blocks if block.is_key]
    panels = _panels(keys, [block for block in blocks if not block.is_key], style)
    return [line for panel in panels for line in _lines(panel, style)]
