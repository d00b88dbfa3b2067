"""Any command's tables in a Word document, rounded as for people."""

from collections.abc import Iterable, Iterator

from cloglog_cli.output.panels import are_numbers
from cloglog_cli.output.published.word import check_cells, word
from cloglog_cli.report.published.parts import Cell, Line, Printed, PrintedColumn, Publication
from cloglog_cli.report.tables import Report, Table


def plain_table(name: str, pieces: Iterable[Table], digits: int) -> Printed:
    """Every column under its own name."""
    texts: dict[str, list[str]] = {}
    keys = 0
    for table in pieces:
        values = table.flattened()
        check_cells((table.size + len(next(iter(texts.values()), []))) * len(values))
        for heading, cells in table.rounded(digits).items():
            texts.setdefault(heading, []).extend(cells)
        keys = next(
            (
                at
                for at, heading in enumerate(values)
                if are_numbers(values[heading], texts[heading])
            ),
            1,
        )
    columns = [
        PrintedColumn(Cell(heading), list(map(Cell, cells)), is_key=at < keys)
        for at, (heading, cells) in enumerate(texts.items())
    ]
    rows = len(columns[0].cells) if columns else 0
    return Printed(name.capitalize(), columns, [Line.PLAIN] * rows, [""] * rows, [])


def any_tables(report: Report) -> Iterator[bytes]:
    tables = {name: plain_table(name, each, report.digits) for name, each in report.tables.items()}
    publication = Publication(
        tables,
        methods=" ".join(f"{name}: {text}." for name, text in report.facts),
        cautions=[*report.sentences, *map(str, report.notes)],
    )
    return word(report._replace(publication=publication))
