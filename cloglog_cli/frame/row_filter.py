"""--where: a source of which only the rows that meet a condition are passed on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from cloglog_cli.core.arrays import Ints, Mask
from cloglog_cli.core.errors import InputError, unknown
from cloglog_cli.core.notes import Code, Note
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.layout import folded
from cloglog_cli.data.reader import Data, Source, open_source
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.evaluation import Rows
from cloglog_cli.formula.expressions import (
    LabelTest,
    Use,
    check_expression,
    kind_of,
    label_test,
    learning_calls,
    used_as,
    uses_of,
)
from cloglog_cli.formula.functions import Kind
from cloglog_cli.formula.syntax import CONSTANTS, Node, parse_expression, with_constants

Result = TypeVar("Result")
_LABELS_TO_SUGGEST = 200


def absent(names: Iterable[str], header: Iterable[str]) -> list[str]:
    """The names that no column has, in any letter case."""
    given = set(map(folded, header))
    return [name for name in names if folded(name) not in given]


def label_tests(nodes: Iterable[Node]) -> list[LabelTest]:
    return [test for node in nodes for part in node.walk() if (test := label_test(part))]


def refuse_absent_labels(test: LabelTest, present: Collection[str]) -> None:
    """A misspelt label would quietly be false in every row."""
    for label in test.labels:
        if label not in present:
            raise unknown("label", label, list(present), f" in column '{test.column}'")


class Unfiltered:
    """Some columns of every row, whether or not it meets the condition."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.batches: list[Dataset] = []
        self.kept: list[Mask] = []  # for each batch


class FilteredSource:
    def __init__(
        self, source: Source, condition: Node, notes: list[Note], unfiltered: Unfiltered | None
    ) -> None:
        """The note on how many rows were kept is added once all have been read."""
        self.name = source.name
        self.header = source.header
        self._source = source
        self._condition = condition
        self._notes = notes
        self._unfiltered = unfiltered
        self._labels: dict[str, dict[str, None]] = {}  # some of each tested column's

    def batches(
        self, names: Sequence[str], as_text: Collection[str], work: Callable[[Dataset], Result]
    ) -> Iterator[Result]:
        uses = uses_of(self._condition)

        unfiltered = self._unfiltered

        def on_kept_rows(batch: Dataset) -> tuple[Result, Ints, Dataset, Mask]:
            self._note_labels(batch)
            truths = Rows(batch).evaluate(self._condition)
            is_kept = (truths != 0) & ~np.isnan(truths)
            rows = np.flatnonzero(is_kept)
            counts = np.array([len(rows), batch.size, np.isnan(truths).sum()])
            for name in uses.keys() - set(names):
                del batch.columns[name]
            return work(batch.subset(rows)), counts, batch, is_kept

        total = np.zeros(3, np.intp)
        every_name = list(dict.fromkeys([*names, *uses]))
        text = {*as_text, *used_as(Use.LABEL, uses)}
        for result, counts, batch, is_kept in self._source.batches(every_name, text, on_kept_rows):
            total += counts
            if unfiltered is not None:
                columns = {name: batch.columns[name] for name in unfiltered.names}
                unfiltered.batches.append(batch.with_rows(columns, batch.lines))
                unfiltered.kept.append(is_kept)
            yield result
        self._conclude(*total.tolist())

    def _note_labels(self, batch: Dataset) -> None:
        for test in label_tests([self._condition]):
            labels = batch.as_typed(test.column).labels
            seen = self._labels.setdefault(test.column, {})
            seen.update(dict.fromkeys(set(test.labels).intersection(labels)))
            if len(seen) < _LABELS_TO_SUGGEST:
                seen.update(dict.fromkeys(labels[:_LABELS_TO_SUGGEST]))

    def _conclude(self, kept: int, read: int, undecided: int) -> None:
        for test in label_tests([self._condition]) if read else ():
            refuse_absent_labels(test, self._labels[test.column])
        if read and not kept:
            raise InputError(f"No row of {self.name} meets --where {self._condition}. Check it.")
        text = f"--where {self._condition} kept {kept:,} of the {read:,} rows of {self.name}."
        if undecided:
            text += f" Of the others, {undecided:,} lacked a value that it needs."
        self._notes.append(Note(Code.ROWS, text))


def open_rows(
    data: Data,
    wanted: Sequence[str],
    reading: ReadOptions,
    where: str | None,
    notes: list[Note],
    every_column: bool = False,
    unfiltered: Unfiltered | None = None,
) -> Source:
    """Any source, less the rows that `where` leaves out. `wanted` find the header."""
    if where is None:
        return open_source(data, wanted, reading, every_column)
    typed = parse_expression(where, "--where")
    check_expression(typed)
    if (kind_of(typed) is not Kind.TRUTH and typed.kind != "name") or learning_calls([typed]):
        raise InputError(f"--where {where} is not a condition on a row, such as 'age >= 65'.")
    named = [name for name in typed.columns() if name not in CONSTANTS]
    source = open_source(data, [*wanted, *named], reading, every_column)
    condition = with_constants(typed, source.header)
    for name in absent(condition.columns(), source.header):
        error = unknown("column", name, source.header, f" in {source.name}, for --where")
        raise InputError(f'{error} If it is a label, put it in quotes: "{name}".')
    return FilteredSource(source, condition, notes, unfiltered)
