"""From a format's name to its writer."""

import os
from collections.abc import Iterator

from cloglog_cli.core.compression import CODECS
from cloglog_cli.core.errors import InputError, choose, listing
from cloglog_cli.output import machine
from cloglog_cli.output.style import Style
from cloglog_cli.report.tables import Report

FORMATS = ("table", "csv", "tsv", "json", "markdown", "html", "latex")
BARE = "bare"
_EXTENSIONS = {
    ".txt": "table",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".tex": "latex",
}


def pick_format(name: str | None, path: str | None) -> str | None:
    """The format that was named, or that the file's extension implies."""
    if name is not None:
        return choose("format", name, FORMATS)
    stem, extension = os.path.splitext((path or "").lower())
    if extension in CODECS:
        extension = os.path.splitext(stem)[1]
    if extension and extension not in _EXTENSIONS:
        raise InputError(
            f"No format has the extension of {path}. Use {listing(_EXTENSIONS, 9)}, or add "
            "--format."
        )
    return _EXTENSIONS.get(extension)


def render(
    report: Report, format_name: str, table: str | None = None, style: Style | None = None
) -> Iterator[bytes]:
    chosen = choose("table", table or next(iter(report.tables)), report.tables)
    if format_name == "json":
        return machine.json_object(report)
    if format_name == BARE:
        return machine.bare_numbers(report.tables[chosen])
    if format_name in ("csv", "tsv"):
        return machine.delimited(report.tables[chosen], b"," if format_name == "csv" else b"\t")
    if format_name == "table":
        from cloglog_cli.output.people import for_people

        return for_people(report, [chosen] if table else list(report.tables), style or Style())
    from cloglog_cli.output.documents import MARKUPS, document

    return document(report.tables[chosen], MARKUPS[format_name])
