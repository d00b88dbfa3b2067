"""The design of rows that span several periods, from which that of any period can be made.

Each variable is the row's own or the period's alone, so it is evaluated once: on the rows, or on
a *table* of the periods in which anybody is at risk, group by group.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Ints
from cloglog_cli.formula.assembly import (
    VariableValues,
    assemble,
    evaluate_variables,
    undefined_rows,
)
from cloglog_cli.formula.design import Design, Slot
from cloglog_cli.formula.encoding import Encoding
from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.spec import PERIOD


class PeriodDesign(NamedTuple):
    first: Ints  # (rows,) the place in the table of each row's first period; the others follow it
    length: Ints  # (rows,) how many periods it has
    at: Callable[[Ints, Ints], Design]  # for these rows, each at its own place in the table
    # If no term has both kinds of variable: those of the rows and of the table, whose sum it is.
    parts: tuple[Design, Design] | None
    covariates: list[Array]  # (rows,) each: all in which two rows' designs can differ
    offsets: list[Array]  # those of them that are offsets

    def _changed(self, change: Callable[[Design], Design]) -> "PeriodDesign":
        return self._replace(
            at=lambda rows, places: change(self.at(rows, places)),
            parts=self.parts and (change(self.parts[0]), change(self.parts[1])),
        )

    def without(self, columns: range) -> "PeriodDesign":
        """Less the columns of one whole term."""
        return self._changed(lambda design: design.without(columns))

    def without_terms(self, intercept: bool) -> "PeriodDesign":
        """The offset stays."""
        slots = [Slot(np.zeros(1, np.intp), None, None)] * intercept
        null = self._changed(lambda design: design._replace(slots=slots, width=len(slots)))
        parts = null.parts and (null.parts[0], null.parts[1]._replace(slots=[]))
        return null._replace(parts=parts, covariates=self.offsets)


def period_design(frame: ModelFrame, encoding: Encoding) -> PeriodDesign | None:
    """None if a variable is infinite or undefined somewhere, which only stored periods allow."""
    assert frame.entry is not None
    table = frame.period_table
    others = [name for name in encoding.uses if name != PERIOD]
    of_rows = evaluate_variables(encoding, frame.data, frame.group, unset=[PERIOD])
    of_table = evaluate_variables(encoding, table.data, table.group, unset=others)
    of_table = {node: own for node, own in of_table.items() if node not in of_rows}
    for values in (of_rows, of_table):
        is_finite = all(np.isfinite(column.sum()) for own in values.values() for column in own)
        if not is_finite or undefined_rows(encoding, values):
            return None

    def picked(values: VariableValues, rows: Ints) -> VariableValues:
        return {node: [column[rows] for column in own] for node, own in values.items()}

    def at(rows: Ints, places: Ints) -> Design:
        return assemble(encoding, {**picked(of_rows, rows), **picked(of_table, places)}, len(rows))

    parts = None
    if all(block.inputs() == {PERIOD} for block in encoding.blocks if PERIOD in block.inputs()):
        baseline = assemble(encoding, of_table, table.data.size)
        without_intercept = baseline._replace(slots=baseline.slots[encoding.terms.intercept :])
        parts = assemble(encoding, of_rows, frame.data.size), without_intercept
    return PeriodDesign(
        first=table.first,
        length=(frame.data.numbers(PERIOD) - frame.entry).astype(np.intp),
        at=at,
        parts=parts,
        covariates=[column for own in of_rows.values() for column in own],
        offsets=[of_rows[node][0] for node in encoding.terms.offsets if node in of_rows],
    )
