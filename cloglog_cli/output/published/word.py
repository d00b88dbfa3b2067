"""A Word document, with real tables and Word's own styles, so that a template can restyle it."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.section import WD_ORIENT, WD_SECTION
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from cloglog_cli.core.errors import InputError
from cloglog_cli.output.plots import figure_bytes
from cloglog_cli.output.published.layout import (
    parts,
    publication_of,
    sections_of,
    tables_of,
    widths,
)
from cloglog_cli.output.style import printable
from cloglog_cli.report.published.parts import Cell, Line, Printed
from cloglog_cli.report.tables import Report

MOST_WORD_CELLS = 200_000

_FONT = "Times New Roman"
_PAGE = (210, 297)  # mm: A4
_MARGIN = 20
_CAPTION_ROOM = 35
_TWIPS = 1440 / 25.4  # in a millimetre
_CHARACTER = 1.62  # mm, of a digit in the tables' 9-point type
_GAP = 2  # characters between columns
_PORTRAIT, _LANDSCAPE = ((side - 2 * _MARGIN) / _CHARACTER for side in _PAGE)
_KEPT_TOGETHER = 30  # a table with more lines may break across pages
_RULE = '<w:{} w:val="single" w:sz="{}" w:space="0" w:color="000000"/>'


def check_cells(count: int) -> None:
    if count > MOST_WORD_CELLS:
        raise InputError(
            f"A table in a Word document may have {MOST_WORD_CELLS:,} cells, and this has more. "
            "Write .xlsx or .csv instead."
        )


def _allowed(text: str) -> str:
    """XML has no place for these two, which `printable` lets through."""
    return re.sub("[\ufffe\uffff]", "\ufffd", text)


def _run(text: str, properties: str = "") -> str:
    body = f'<w:t xml:space="preserve">{escape(_allowed(text))}</w:t>'
    return f"<w:r><w:rPr>{properties}</w:rPr>{body}</w:r>" if text else ""


def _cell(runs: str, width: int, layout: str, frame: str = "") -> str:
    return (
        f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{frame}</w:tcPr><w:p><w:pPr>'
        f'<w:pStyle w:val="TableText"/>{layout}</w:pPr>{runs}</w:p></w:tc>'
    )


def _figures(cell: Cell, is_stacked: bool) -> str:
    if is_stacked and all(cell):
        return f"{_run(cell.text)}<w:r><w:br/></w:r>{_run(cell.aside)}"
    return _run(str(cell))


def _table_xml(
    table: Printed, part: list[int], sizes: Sequence[int], room: float, is_stacked: bool
) -> str:
    natural = sum(sizes[at] + _GAP for at in part)
    stretch = room / natural if natural > room / 2 else 1.4
    twips = [round((sizes[at] + _GAP) * stretch * _CHARACTER * _TWIPS) for at in part]
    sides = [f'<w:jc w:val="{"left" if table.columns[at].is_key else "center"}"/>' for at in part]
    below = f'<w:tcBorders>{_RULE.format("bottom", 4)}</w:tcBorders><w:vAlign w:val="bottom"/>'
    headings = (table.columns[at].heading for at in part)
    header = "".join(
        _cell(
            _run(f"{text} {aside.replace(' ', chr(160))}".strip(), "<w:b/>"),
            width,
            f"<w:keepNext/>{side}",
            below,
        )
        for (text, aside), width, side in zip(headings, twips, sides, strict=True)
    )
    rows = [f"<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>{header}</w:tr>"]
    for place, (line, mark) in enumerate(zip(table.lines, table.marks, strict=True)):
        keep = "<w:keepNext/>" * (len(table.lines) <= _KEPT_TOGETHER or line is Line.HEADING)
        cells = []
        for at, width, side in zip(part, twips, sides, strict=True):
            runs, indent = _figures(table.columns[at].cells[place], is_stacked), ""
            if at == table.label_column:
                runs += _run(mark, '<w:vertAlign w:val="superscript"/>')
                indent = '<w:ind w:left="180"/>' * (line is Line.INDENTED)
            cells.append(_cell(runs, width, keep + indent + side))
        rows.append(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(cells)}</w:tr>")
    padding = "".join(f'<w:{side} w:w="40" w:type="dxa"/>' for side in ("left", "right"))
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in twips)
    return (
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(twips)}" w:type="dxa"/>'
        f"<w:tblBorders>{_RULE.format('top', 8)}{_RULE.format('bottom', 8)}</w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/><w:tblCellMar>{padding}</w:tblCellMar></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


class _Document:
    def __init__(self) -> None:
        self.file: Any = docx.Document()
        self._is_wide: bool | None = None
        for name in ("Table Text", "Table Note"):
            self.file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        self._set_style("Normal", 11, 0, 8)
        self._set_style("Heading 1", 12, 14, 4)
        self._set_style("Caption", 10, 14, 4)
        self._set_style("Table Text", 9, 2, 2)
        self._set_style("Table Note", 8, 3, 0)
        details = self.file.core_properties  # the library's template names its own author
        details.author = details.comments = details.last_modified_by = ""
        details.created = details.modified = datetime.now(UTC)

    def _set_style(self, name: str, size: int, before: int, after: int) -> None:
        style = self.file.styles[name]
        style.font.name = _FONT
        for theme in ("w:asciiTheme", "w:hAnsiTheme"):  # which would override the name
            style.element.rPr.rFonts.attrib.pop(qn(theme), None)
        style.font.size = Pt(size)
        style.font.color.rgb = RGBColor(0, 0, 0)
        style.paragraph_format.space_before = Pt(before)
        style.paragraph_format.space_after = Pt(after)
        style.paragraph_format.line_spacing = 1.15 if name == "Normal" else 1.0
        if name == "Caption":
            style.font.bold = False

    def turn(self, is_wide: bool) -> None:
        """Start a new section, unless the page already lies that way."""
        if is_wide == self._is_wide:
            return
        is_first = self._is_wide is None
        section = self.file.sections[0] if is_first else self.file.add_section(WD_SECTION.NEW_PAGE)
        section.orientation = WD_ORIENT.LANDSCAPE if is_wide else WD_ORIENT.PORTRAIT
        section.page_width, section.page_height = map(Mm, _PAGE[::-1] if is_wide else _PAGE)
        section.left_margin = section.right_margin = Mm(_MARGIN)
        section.top_margin = section.bottom_margin = Mm(_MARGIN)
        self._is_wide = is_wide

    def caption(self, number: str, text: str) -> Any:
        paragraph = self.file.add_paragraph(style="Caption")
        paragraph.add_run(f"{number}. ").bold = True
        paragraph.add_run(_allowed(text))
        return paragraph

    def table(self, table: Printed, number: int) -> None:
        """Too wide for the page, it has its limits below its estimates; then the page turns; and
        then it is split."""

        def fits(sizes: Sequence[int], room: float) -> bool:
            return sum(sizes) + _GAP * len(sizes) <= room

        check_cells(len(table.lines) * len(table.columns))
        plain, narrow = widths(table), widths(table, is_stacked=True)
        self.turn(bool(self._is_wide) or not fits(narrow, _PORTRAIT))
        room = _LANDSCAPE if self._is_wide else _PORTRAIT
        is_stacked = not fits(plain, room)
        sizes = narrow if is_stacked else plain
        self.caption(f"Table {number}", table.title).paragraph_format.keep_with_next = True
        for count, part in enumerate(parts(table, sizes, room, _GAP)):
            if count:  # or Word would join the two
                self.file.add_paragraph(style="Table Note")
            element = parse_xml(_table_xml(table, part, sizes, room, is_stacked))
            self.file.element.body.sectPr.addprevious(element)
        for mark, text in table.footnotes:
            paragraph = self.file.add_paragraph(style="Table Note")
            if mark:
                paragraph.add_run(f"{mark} ").font.superscript = True
            paragraph.add_run(_allowed(text))

    def figure(self, image: bytes, caption: str) -> None:
        """At its own size, unless that is larger than the page."""
        paragraph = self.file.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = Pt(18)
        paragraph.paragraph_format.space_after = Pt(0)
        picture = paragraph.add_run().add_picture(io.BytesIO(image))
        wide, tall = (side - 2 * _MARGIN for side in _PAGE)
        scale = min(1, Mm(wide) / picture.width, Mm(tall - _CAPTION_ROOM) / picture.height)
        picture.width, picture.height = round(picture.width * scale), round(picture.height * scale)
        self.caption("Figure 1", caption).paragraph_format.space_before = Pt(4)


def word(report: Report) -> Iterator[bytes]:
    publication, document = publication_of(report), _Document()
    tables = tables_of(report)
    for number, table in enumerate(tables, 1):
        document.table(table, number)
    if publication.is_whole or not tables:
        document.turn(is_wide=False)
    if publication.is_whole:
        if publication.figure is not None:
            image = figure_bytes(publication.figure, "png", report.notes)
            document.figure(image, printable(publication.figure_caption))
        for heading, paragraphs in sections_of(publication):
            document.file.add_heading(heading, 1)
            for text in paragraphs:
                document.file.add_paragraph(_allowed(text))
    stream = io.BytesIO()
    document.file.save(stream)
    yield stream.getvalue()
