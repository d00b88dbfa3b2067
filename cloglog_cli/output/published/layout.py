"""What the writers share: numbered titles, and the widths of a table's columns."""

from collections.abc import Callable, Iterator, Sequence

from cloglog_cli.output.panels import text_width
from cloglog_cli.output.style import printable
from cloglog_cli.report.published.parts import Cell, Line, Printed, PrintedColumn, Publication
from cloglog_cli.report.tables import Report

INDENT = 2  # characters


def publication_of(report: Report) -> Publication:
    assert report.publication is not None
    return report.publication


def _printable(table: Printed) -> Printed:
    def clean(cell: Cell) -> Cell:
        return cell if cell.text.isprintable() else Cell(printable(cell.text), cell.aside)

    return table._replace(
        title=printable(table.title),
        columns=[
            each._replace(
                heading=clean(each.heading),
                cells=list(map(clean, each.cells)),
            )
            for each in table.columns
        ],
        footnotes=[each._replace(text=printable(each.text)) for each in table.footnotes],
    )


def tables_of(report: Report) -> list[Printed]:
    """Those to be written that have any lines, with control characters spelt out."""
    tables = (publication_of(report).tables[name] for name in report.tables)
    return [_printable(each) for each in tables if each.lines]


def sections_of(publication: Publication) -> list[tuple[str, list[str]]]:
    """What a document says after its tables and its figure."""
    sections = {
        "Checks": publication.checks,
        "Notes": publication.cautions,
        "Methods": [publication.methods] * bool(publication.methods),
    }
    return [(name, list(map(printable, texts))) for name, texts in sections.items() if texts]


def heading_lines(column: PrintedColumn, width: int) -> list[str]:
    """Broken between words, and before the aside, to be no wider than the cells if it can."""
    lines: list[str] = []
    for word in [*column.heading.text.split(" "), *filter(None, [column.heading.aside])]:
        if lines and text_width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def measure_of(column: PrintedColumn) -> Callable[[str], int]:
    """Only labels can have letters of double width, which are slow to measure."""
    return text_width if column.is_key else len


def widths(table: Printed, is_stacked: bool = False) -> list[int]:
    """In characters. If stacked, the limits go below their estimate."""
    found = []
    for at, column in enumerate(table.columns):
        width = measure_of(column)
        sizes = [max(map(width, cell)) if is_stacked else width(str(cell)) for cell in column.cells]
        if at == table.label_column:
            sizes = [
                size + len(mark) + INDENT * (line is Line.INDENTED)
                for size, mark, line in zip(sizes, table.marks, table.lines, strict=True)
            ]
        # A heading takes about two lines at most.
        least = max(
            *sizes,
            text_width(column.heading.text) // 2 + 2,
            min(text_width(str(column.heading)), 10),
        )
        found.append(max(*sizes, *map(text_width, heading_lines(column, least))))
    return found


def parts(table: Printed, sizes: Sequence[int], room: float, gap: int) -> Iterator[list[int]]:
    """The columns of each part of a table that is too wide for one. The keys repeat."""
    keys = [at for at, each in enumerate(table.columns) if each.is_key]
    part = list(keys)
    for at in range(len(keys), len(sizes)):
        if part != keys and sum(sizes[each] + gap for each in [*part, at]) - gap > room:
            yield part
            part = list(keys)
        part.append(at)
    yield part
