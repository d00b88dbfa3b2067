"""A report for people: what was fitted, its tables, and what they mean."""

from collections.abc import Iterator, Sequence

from cloglog_cli.output.panels import WORDS, table_lines
from cloglog_cli.output.rounding import rounded
from cloglog_cli.output.style import Style, printable
from cloglog_cli.report.tables import Report, Table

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


def _summary(table: Table, style: Style) -> list[str]:
    """A single row reads better as a grid of names and values."""
    row = {name: cells[0] for name, (cells, _) in rounded(table).items()}
    status, *names = table.shown
    pairs = [(WORDS.get(name, name.replace("_", " ")), row[name]) for name in names if row[name]]
    grids = [_grid(pairs, across) for across in (3, 2, 1)]
    grid = next((each for each in grids if style.fits(max(map(len, each)))), grids[-1])
    colour = _STATUS_COLOURS.get(row[status], "yellow")
    return [f"Status: {style.paint(row[status], f'bold {colour}')}", *grid, ""]


def for_people(report: Report, tables: Sequence[str], style: Style) -> Iterator[bytes]:
    lines = _facts(report.facts, style)
    style = style._replace(digits=report.digits)
    for name in tables:
        for table in report.tables[name]:
            if name == "summary" and table.shown[0] == "status":
                lines += _summary(table, style)
            elif table.size:
                lines += table_lines(table, report.level, style)
            if name in ("predictions", "conversions"):  # a stream: pass each piece on
                yield "\n".join(lines).encode()
                lines = [""]
    for sentence in report.sentences:
        lines += style.wrapped(printable(sentence), "• ", "  ")
    text = "\n".join(lines).rstrip("\n")
    yield f"{text}\n".encode() if text else b""
