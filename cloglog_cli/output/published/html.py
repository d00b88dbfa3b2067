"""A finished table in HTML, and the document that holds it: one file, which loads nothing."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape

from cloglog_cli.output.plots import figure_bytes
from cloglog_cli.output.published.layout import publication_of, sections_of, tables_of, widths
from cloglog_cli.output.style import printable
from cloglog_cli.report.published.parts import Line, Printed
from cloglog_cli.report.tables import Report

_WIDE = 100  # characters; a wider table has smaller type
# Every rule is under one class, since a notebook shares its page with other output.
_TABLE_STYLE = """\
.cloglog { overflow-x: auto; margin: 1.5em 0 }
.cloglog table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.cloglog caption { text-align: left; font-weight: bold; padding-bottom: .5em }
.cloglog th, .cloglog td { padding: .25em .6em; text-align: center; vertical-align: top }
.cloglog thead th { vertical-align: bottom; border-top: 2px solid; border-bottom: 1px solid }
.cloglog tbody { border-bottom: 2px solid }
.cloglog tbody th { font-weight: normal }
.cloglog .key { text-align: left }
.cloglog .indented { padding-left: 1.8em }
.cloglog span, .cloglog tbody td { white-space: nowrap }
.cloglog .wide { font-size: .88em }
.cloglog .wide th, .cloglog .wide tbody td { padding-inline: .45em }
.cloglog sup { line-height: 0 }
.cloglog tfoot td { text-align: left; font-size: .85em; padding: .4em 0 0; max-width: 0 }
"""
_PAGE_STYLE = """\
body { font: 11pt/1.45 Georgia, "Times New Roman", serif; color: #111; background: #fff;
  max-width: 76em; margin: 2em auto; padding: 0 1.5em }
.cloglog table { min-width: min(100%, 34em); font-family: "Times New Roman", Times, serif }
h2 { font-size: 1.1em; margin: 1.5em 0 .4em }
p, figcaption { max-width: 46em }
figure { margin: 2em 0; break-inside: avoid }
img { max-width: 100% }
@media print { body { margin: 0; font-size: 9pt } .cloglog { overflow: visible } }
"""


def _text(text: str) -> str:
    """In ASCII, so that a fragment is right in a page of any encoding."""
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _raised(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""


def _row(table: Printed, at: int) -> str:
    cells = []
    for place, column in enumerate(table.columns):
        cell, is_label = column.cells[at], place == table.label_column
        mark = _raised(table.marks[at]) * is_label
        if column.is_key:
            kind = "key" + " indented" * (is_label and table.lines[at] is Line.INDENTED)
            cells.append(f'<th scope="row" class="{kind}">{_text(cell.text)}{mark}</th>')
        else:
            cells.append(f"<td>{_text(str(cell))}{mark}</td>")
    return f"<tr>{''.join(cells)}</tr>"


def _table(table: Printed, title: str) -> str:
    headings = "".join(
        ('<th scope="col" class="key">' if each.is_key else '<th scope="col">')
        + _text(each.heading.text)
        + f" <span>{_text(each.heading.aside)}</span>" * bool(each.heading.aside)
        + "</th>"
        for each in table.columns
    )
    notes = "<br>\n".join(
        f"{_raised(mark)} {_text(text)}".strip() for mark, text in table.footnotes
    )
    kind = ' class="wide"' * (sum(widths(table)) > _WIDE)
    return "\n".join(
        [
            f'<div class="cloglog"><table{kind}>\n<caption>{_text(title)}</caption>',
            f"<thead><tr>{headings}</tr></thead>\n<tbody>",
            *(_row(table, at) for at in range(len(table.lines))),
            "</tbody>",
            *[f'<tfoot><tr><td colspan="{len(table.columns)}">{notes}</td></tr></tfoot>']
            * bool(notes),
            "</table></div>\n",
        ]
    )


def fragment(tables: Sequence[Printed], notes: Sequence[str] = ()) -> str:
    """For another page, such as a notebook's."""
    parts = [_table(each, each.title) for each in tables]
    parts += [f"<p>Note: {_text(note)}</p>\n" for note in notes]
    return f"<style>\n{_TABLE_STYLE}</style>\n{''.join(parts)}"


def html(report: Report) -> Iterator[bytes]:
    publication, tables = publication_of(report), tables_of(report)
    if not publication.is_whole:
        yield fragment(tables).encode()
        return
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(tables[0].title)}</title>\n"
        f"<style>\n{_TABLE_STYLE}{_PAGE_STYLE}</style>\n</head>\n<body>\n",
        *(_table(each, f"Table {number}. {each.title}") for number, each in enumerate(tables, 1)),
    ]
    if publication.figure is not None:
        # As an image, its styles and ids cannot reach the page.
        image = b64encode(figure_bytes(publication.figure, "svg", report.notes)).decode()
        caption = _text(printable(publication.figure_caption))
        parts.append(
            f'<figure><img alt="{caption}" src="data:image/svg+xml;base64,{image}">\n'
            f"<figcaption><b>Figure 1.</b> {caption}</figcaption></figure>\n"
        )
    for heading, paragraphs in sections_of(publication):
        parts += [f"<h2>{heading}</h2>\n", *(f"<p>{_text(each)}</p>\n" for each in paragraphs)]
    yield "".join([*parts, "</body>\n</html>\n"]).encode()
