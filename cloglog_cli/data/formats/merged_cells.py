"""Cells that are merged over several rows. calamine lists them for every workbook but .ods."""

import re
import zipfile
from typing import NamedTuple

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """Counted from 0. Only the top left cell holds the value."""

    top: int
    left: int
    bottom: int

    def moved(self, down: int, right: int) -> "Merge":
        return Merge(self.top + down, self.left + right, self.bottom + down)


def open_document_merges(path: str, sheet: str) -> list[Merge]:
    with zipfile.ZipFile(path) as archive:
        if not re.search(rb"""number-rows-spanned=["'](?!1["'])""", archive.read("content.xml")):
            return []
        from xml.etree import ElementTree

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
                    if element.get(f"{_TABLE}name") == sheet:
                        return merges
                    merges = []
                    row = 0
    return []
