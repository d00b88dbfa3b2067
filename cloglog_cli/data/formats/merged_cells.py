"""Cells that are merged over several rows. calamine lists them for every workbook but .ods."""

import re
import zipfile
from typing import Any, NamedTuple

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_BLOCK_BYTES = 1 << 18


class Merge(NamedTuple):
    """Counted from 0. Only the top left cell holds the value."""

    top: int
    left: int
    bottom: int

    def moved(self, down: int, right: int) -> "Merge":
        return Merge(self.top + down, self.left + right, self.bottom + down)


def merged_cells(path: str, book: Any, sheet: str) -> list[Merge]:
    """calamine reads the sheet again to list them, so a quicker search first asks if it has any."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if "content.xml" in names:
                has_any = _mentions(archive, "content.xml", b"rows-spanned")
                return _open_document_merges(archive).get(sheet, []) if has_any else []
            sheets = [name for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
            if sheets and not any(_mentions(archive, name, b"mergeCell") for name in sheets):
                return []
    ranges = book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    return [Merge(top, left, bottom) for (top, left), (bottom, _) in ranges]


def _mentions(archive: zipfile.ZipFile, name: str, word: bytes) -> bool:
    with archive.open(name) as member:
        edge = b""
        while block := member.read(_BLOCK_BYTES):
            if word in block or word in edge + block[: len(word)]:
                return True
            edge = block[-len(word) :]
    return False


def _open_document_merges(archive: zipfile.ZipFile) -> dict[str, list[Merge]]:
    from xml.etree import ElementTree

    by_sheet = {}
    merges = []
    row = 0
    with archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element:
                    if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                        merges.append(Merge(row, column, row + height - 1))
                    column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()
            elif element.tag == f"{_TABLE}table":
                by_sheet[element.get(f"{_TABLE}name", "")] = merges
                merges = []
                row = 0
    return by_sheet
