"""Lay out one table. Nothing is cut or wrapped: a wide table continues in a further panel.

rich colours the result but does not lay it out, which would take it seconds for 10,000 rows.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from cloglog_cli.output.rounding import rounded
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.tables import Table

WORDS = {
    "std_error": "SE",
    "predictor_se": "SE",
    "p_value": "p",
    "percent_change": "% change",
    "lack_of_fit_p": "lack-of-fit p",
    "slope": "dp/dη",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "delta_aic": "ΔAIC",
    "pearson": "Pearson χ²",
    "log_likelihood": "log-likelihood",
    "df_residual": "residual df",
}
_INTERVALS = {"wald": "Wald", "profile": "profile"}
_FAMILIES = {
    "measure": "estimate",
    "predictor_se": "predictor",
    "df": "statistic",
    "p_value": "statistic",
}
_LAST_KEYS = ("term", "measure", "formula", "link", "adjustments", "larger")


class _Column(NamedTuple):
    heading: str
    cells: list[str]  # all of one width
    width: int


class _Block(NamedTuple):
    """One column, or a pair of limits under a shared heading."""

    over: str
    columns: list[_Column]
    family: str  # neighbours of one family stay in one panel if they can

    def width(self, gap: int) -> int:
        return sum(column.width + gap for column in self.columns) - gap


def _text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _column(heading: str, cells: list[str], are_numbers: bool, least: int = 0) -> _Column:
    if not are_numbers:
        width = max(map(_text_width, {heading, *cells}))
        heading, *cells = (text + " " * (width - _text_width(text)) for text in [heading, *cells])
        return _Column(heading, cells, width)
    finite = ["" if cell.endswith("Inf") else cell for cell in cells]
    parts = [cell.partition("." if "." in cell or "e" not in cell else "e") for cell in finite]
    before = max((len(whole) for whole, _, _ in parts), default=0)
    after = max((len(point + rest) for _, point, rest in parts), default=0)
    width = max(before + after, _text_width(heading), least, *map(len, cells))
    cells = [
        whole.rjust(width - after) + (point + rest).ljust(after) if whole else cell.rjust(width)
        for cell, (whole, point, rest) in zip(cells, parts, strict=True)
    ]
    return _Column(" " * (width - _text_width(heading)) + heading, cells, width)


def _blocks(table: Table, level: float | None, digits: int) -> dict[str, _Block]:
    shown, blocks = rounded(table, digits), {}
    for name in table.shown or shown:
        cells, are_numbers = shown[name]
        stem, _, end = name.rpartition("_")
        high = name.removesuffix("low") + "high"
        is_own = name in table.columns and level is not None
        if is_own and end == "low" and high in shown:
            over = f"{100 * (level or 0):g}% {_INTERVALS.get(stem, 'CI')}"
            pair = [
                _column(side, shown[each][0], True, len(over) // 2)
                for side, each in (("low", name), ("high", high))
            ]
            if any(cells) or any(shown[high][0]):
                blocks[name] = _Block(
                    over, pair, "limits" if stem in _INTERVALS else stem or "estimate"
                )
        elif not (is_own and (end == "high" or (end == "se" and not any(cells)))):
            is_figure = name in table.columns and table.columns[name].dtype != object
            words = WORDS.get(name, name.replace("_", " ")) if is_figure else name
            blocks[name] = _Block(
                "",
                [_column(printable(table.headings.get(name, words)), cells, are_numbers)],
                _FAMILIES.get(name, name),
            )
    return blocks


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


def table_lines(table: Table, level: float | None, style: Style) -> list[str]:
    named = _blocks(table, level, style.digits)
    names, blocks = list(named), list(named.values())
    if table.cells is not None:
        keys = len(table.cells.header)
    else:
        keys = max([names.index(key) + 1 for key in _LAST_KEYS if key in names], default=1)
    panels = _panels(blocks[:keys], blocks[keys:], style)
    return [line for panel in panels for line in _lines(panel, style)]
