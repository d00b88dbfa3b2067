"""A DataFrame that shows itself as the finished table."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from cloglog_cli.output.formats import render
from cloglog_cli.output.published.html import fragment
from cloglog_cli.output.published.layout import publication_of, tables_of
from cloglog_cli.report.tables import Report


class FinishedTable(pd.DataFrame):
    """The tidy columns, which print as a journal would set them. `tests` is the table of tests.

    Whatever is made from it is a plain DataFrame, and once changed it also prints as one.
    """

    _metadata: ClassVar[list[str]] = ["tests", "_report", "_unchanged"]
    tests: pd.DataFrame
    _report: Report
    _unchanged: pd.DataFrame

    @classmethod
    def of(cls, frames: Mapping[str, pd.DataFrame], name: str, report: Report) -> "FinishedTable":
        table = cls(frames[name].copy())
        table.attrs = {**frames[name].attrs, "methods": publication_of(report).methods}
        table.tests = frames["tests"]
        table._unchanged = frames[name]
        shown = report.tables if name == "report" else {name: report.tables[name]}
        table._report = report._replace(tables=shown)
        return table

    def _is_finished(self) -> bool:
        return hasattr(self, "_unchanged") and len(self) > 0 and self._unchanged.equals(self)

    def __repr__(self) -> str:
        if not self._is_finished():
            return super().__repr__()
        notes = (f"Note: {each}" for each in publication_of(self._report).cautions)
        return "\n".join([b"".join(render(self._report, "table")).decode().rstrip(), *notes])

    def _repr_html_(self) -> Any:
        if not self._is_finished():
            return pd.DataFrame(self)._repr_html_()  # type: ignore[operator]
        return fragment(tables_of(self._report), publication_of(self._report).cautions)
