"""DataFrames that show themselves as their commands would."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, ClassVar, Self

import pandas as pd

from cloglog_cli.output.formats import render
from cloglog_cli.output.published.html import fragment
from cloglog_cli.output.published.layout import publication_of, tables_of
from cloglog_cli.output.word import plain_table
from cloglog_cli.report.tables import Column, Report, Role

_SHOWN_ROWS = 200  # of checks; a longer table is left to pandas, which abridges it


class _Shown(pd.DataFrame):
    """Whatever is made from it is a plain DataFrame, and once changed it also prints as one."""

    _metadata: ClassVar[list[str]] = ["tests", "influence", "_report", "_unchanged"]
    _report: Report
    _unchanged: pd.DataFrame

    @classmethod
    def _showing(cls, frames: Mapping[str, pd.DataFrame], name: str, report: Report) -> Self:
        """The first table is shown with the others."""
        table = cls(frames[name].copy())
        table.attrs = dict(frames[name].attrs)
        table._unchanged = frames[name]
        shown = report.tables if name == next(iter(report.tables)) else {name: report.tables[name]}
        table._report = report._replace(tables=shown)
        return table

    def _is_finished(self) -> bool:
        return hasattr(self, "_unchanged") and len(self) > 0 and self._unchanged.equals(self)

    def _notes(self) -> Sequence[str]:
        return list(map(str, self._report.notes))

    def _html(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        if not self._is_finished():
            return super().__repr__()
        notes = (f"Note: {each}" for each in self._notes())
        return "\n".join([b"".join(render(self._report, "table")).decode().rstrip(), *notes])

    def _repr_html_(self) -> Any:
        if not self._is_finished():
            return pd.DataFrame(self)._repr_html_()  # type: ignore[operator]
        return self._html()


class FinishedTable(_Shown):
    """The tidy columns, which print as a journal would set them. `tests` is the table of tests."""

    tests: pd.DataFrame

    @classmethod
    def of(cls, frames: Mapping[str, pd.DataFrame], name: str, report: Report) -> Self:
        table = cls._showing(frames, name, report)
        table.attrs["methods"] = publication_of(report).methods
        table.tests = frames["tests"]
        return table

    def _notes(self) -> Sequence[str]:
        return publication_of(self._report).cautions

    def _html(self) -> str:
        return fragment(tables_of(self._report), self._notes())


class CheckTable(_Shown):
    """The checks, which print with what they mean. `influence` has the rows that matter most."""

    influence: pd.DataFrame

    @classmethod
    def of(cls, frames: Mapping[str, pd.DataFrame], name: str, report: Report) -> Self:
        table = cls._showing(frames, name, report)
        table.influence = frames["influence"]
        return table

    def _is_finished(self) -> bool:
        return len(self) <= _SHOWN_ROWS and super()._is_finished()

    def _html(self) -> str:
        report = self._report
        tables = []
        for name, (table,) in report.tables.items():
            said = [
                each
                for each in table.fields
                if not (isinstance(each, Column) and each.role is Role.UNSAID)
            ]
            tables.append(plain_table(name, [table._replace(fields=said)], report.digits))
        sentences = "".join(f"<li>{escape(each)}</li>\n" for each in report.sentences)
        return f"{fragment(tables, self._notes())}<ul>\n{sentences}</ul>\n"
