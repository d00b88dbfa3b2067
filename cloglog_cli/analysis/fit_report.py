"""A fitted model as a report. Its JSON form is the model file."""

import numpy as np

from cloglog_cli.model.estimates import FAILED
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import model_facts
from cloglog_cli.report.fit_tables import coefficient_table, summary_table
from cloglog_cli.report.tables import Report, Table


def fit_report(model: Fitted, as_file: bool) -> Report:
    tables = {"coefficients": coefficient_table(model), "summary": summary_table(model)}
    headings = {"statistic": "z" if np.isinf(model.test_df()).all() else "t"}
    unsaid = [name for name in tables["summary"] if name not in ("link", "family", "iterations")]
    extra = {}
    if as_file:
        from cloglog_cli.model.file import members

        extra = members(model, tables)
    return Report(
        {
            "coefficients": [Table(tables["coefficients"], headings=headings)],
            "summary": [Table(tables["summary"], shown=unsaid)],
        },
        list(model.notes),
        model_facts(model),
        level=model.spec.level,
        extra=extra,
        failed=FAILED in model.estimates.status,
    )
