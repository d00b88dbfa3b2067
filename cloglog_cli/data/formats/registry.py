"""The file formats. A new one is a `Reader` in this folder and an entry here."""

import importlib
import os
from typing import NamedTuple

from cloglog_cli.data.formats.base import Opening, Reader
from cloglog_cli.data.source import COMPRESSED, reading


class Format(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    reader: str  # module.Class in this folder, imported when used. It takes (path, Opening)
    in_folders: bool = False  # a folder is taken to be its files of this format
    signatures: tuple[bytes, ...] = ()  # a file that starts with none of these is really text


TEXT = Format("CSV", (".csv", ".tsv"), "text.TextFile", in_folders=True)
FORMATS = (
    TEXT,
    Format("Parquet", (".parquet", ".pq"), "parquet.ParquetFile", in_folders=True),
    Format("workbook", (".xlsx", ".xlsm", ".xlsb", ".ods"), "workbook.Workbook"),
    # Instruments often give this extension to tab-separated text.
    Format("Excel 97", (".xls",), "workbook.Workbook", signatures=(b"\xd0\xcf\x11\xe0", b"PK")),
    Format("Stata", (".dta",), "statistical.StatisticalFile"),
    Format("SPSS", (".sav", ".zsav"), "statistical.StatisticalFile"),
    Format("SAS", (".sas7bdat", ".xpt"), "statistical.StatisticalFile"),
)


def format_by_name(path: str) -> Format | None:
    """Only text may have a second extension, for its compression."""
    stem, extension = os.path.splitext(path.lower())
    if extension in COMPRESSED:
        return TEXT if stem.endswith(TEXT.extensions) else None
    return next((each for each in FORMATS if extension in each.extensions), None)


def open_file(path: str, opening: Opening) -> Reader:
    """Whatever no format claims is read as text."""
    found = format_by_name(path) or TEXT
    if found.signatures:
        with reading(path), open(path, "rb") as file:
            found = found if file.read(16).startswith(found.signatures) else TEXT
    module, reader = found.reader.split(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), reader)(path, opening)
