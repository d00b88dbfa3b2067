"""A report for people: what was fitted, its tables, and what they mean."""

from collections.abc import Iterator, Sequence

from cloglog_cli.output.panels import heading_of, table_lines
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.tables import Column, Report, Role, Table

_STATUS_COLOURS = {"converged": "green", "failed": "red"}


def _facts(facts: Sequence[tuple[str, str]], style: Style) -> list[str]:
    indent = max((len(name) for name, _ in facts), default=0) + 2
    lines = []
    for name, text in facts:
        first, *rest = style.wrapped(printable(text), name.ljust(indent), " " * indent)
        lines += [style.paint(first[:indent], "dim") + first[indent:], *rest]
    return [*lines, ""] if lines else []


def _grid(pairs: list[tuple[str, str]], across: int) -> list[str]:
    down, stacks = -(-len(pairs) // across), []
    for some in (pairs[at : at + down] for at in range(0, len(pairs), down)):
        left, right = (max(len(pair[side]) for pair in some) for side in (0, 1))
        stack = [f"{name:<{left}}  {value:>{right}}" for name, value in some]
        stacks.append(stack + [""] * (down - len(some)))
    return ["     ".join(row).rstrip() for row in zip(*stacks, strict=True)]


def _record(table: Table, digits: int, style: Style) -> list[str]:
    lines, pairs = [], []
    for column in (each for each in table.fields if isinstance(each, Column)):
        (cell,) = column.format(column.values, digits)
        if column.role is Role.STATUS:
            colour = _STATUS_COLOURS.get(cell, "yellow")
            lines.append(f"Status: {style.paint(cell, f'bold {colour}')}")
        elif cell and column.role is not Role.UNSAID:
            pairs.append((heading_of(column), cell))
    grids = [_grid(pairs, across) for across in (3, 2, 1)]
    grid = next((each for each in grids if style.fits(max(map(len, each)))), grids[-1])
    return [*lines, *grid, ""]


def for_people(report: Report, style: Style) -> Iterator[bytes]:
    """Each piece of a table is passed on as it comes. A blank line waits for what follows it."""
    waiting = _facts(report.facts, style)
    for table in (piece for pieces in report.tables.values() for piece in pieces if piece.size):
        layout = _record if table.is_record else table_lines
        yield "\n".join([*waiting, *layout(table, report.digits, style)]).encode()
        waiting = [""]
    sentences = (style.wrapped(printable(each), "• ", "  ") for each in report.sentences)
    if text := "\n".join([*waiting, *(line for lines in sentences for line in lines)]).rstrip("\n"):
        yield f"{text}\n".encode()
