"""A finished table in Markdown."""

from collections.abc import Iterator

from cloglog_cli.output.documents import markdown_text
from cloglog_cli.output.published.layout import tables_of
from cloglog_cli.report.published.parts import Line, Printed
from cloglog_cli.report.tables import Report


def _raised(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""


def _lines(table: Printed) -> Iterator[str]:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield f"**{markdown_text(table.title)}**\n"
    yield row([markdown_text(str(each.heading)) for each in table.columns])
    yield row([":---" if each.is_key else "---:" for each in table.columns])
    for at, (line, mark) in enumerate(zip(table.lines, table.marks, strict=True)):
        cells = [markdown_text(str(each.cells[at])) for each in table.columns]
        label = cells[table.label_column]
        cells[table.label_column] = "&emsp;" * (line is Line.INDENTED) + label + _raised(mark)
        yield row(cells)
    for mark, text in table.footnotes:
        yield f"\n{_raised(mark)} {markdown_text(text)}" if mark else f"\n{markdown_text(text)}"


def markdown(report: Report) -> Iterator[bytes]:
    yield "\n".join("\n".join([*_lines(each), ""]) for each in tables_of(report)).encode()
