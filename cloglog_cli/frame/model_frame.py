"""The rows that a fit uses: read once, checked, grouped, and complete for every formula."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance
from cloglog_cli.core.columns import Columns, text_column
from cloglog_cli.core.errors import InputError, counted, listing, unknown
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels, are_identifiers
from cloglog_cli.data.layout import folded
from cloglog_cli.data.reader import Data, open_source, read_whole
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula import expressions
from cloglog_cli.formula.encoding import is_factor, label_column
from cloglog_cli.formula.syntax import Node, parse_formula
from cloglog_cli.formula.terms import Terms, expand
from cloglog_cli.frame.periods import to_periods
from cloglog_cli.frame.response import Response, ResponseReader, check_response
from cloglog_cli.frame.spec import PERIOD, Spec
from cloglog_cli.links import adjustments


class Sample(NamedTuple):
    data: Dataset
    response: Response
    response_node: Node
    event: str
    terms: list[Terms]  # one for each formula
    factors: set[Node]
    learned: dict[str, Floats]
    group: Ints
    labels: Columns  # of the groups
    dropped: Ints  # in each group
    notes: list[str]

    @property
    def groups(self) -> int:
        return len(self.dropped)


def text_columns(nodes: Sequence[Node]) -> list[str]:
    """Columns that these expressions take as labels, whatever they look like."""
    parts = [part for node in nodes for part in node.walk()]
    compared = [pair[0] for part in parts if (pair := expressions.label_comparison(part))]
    return compared + [
        name for part in parts if part.is_call("factor") and (name := label_column(part))
    ]


def _read(
    source_data: Data, formulas: Sequence[str], specs: Sequence[Spec], options: ReadOptions
) -> tuple[Dataset, Node, list[Terms]]:
    spec, parsed = specs[0], [parse_formula(formula) for formula in formulas]
    response = parsed[0][0]
    if any(str(other).casefold() != str(response).casefold() for other, _ in parsed):
        raise InputError("The formulas have different responses. Write the same one in each.")
    check_response(response)
    keys = [*spec.by, *filter(None, [spec.cluster])]
    reserved = [*response.columns(), *keys, *filter(None, [spec.weights, spec.duration])]
    reserved += [name for each in specs for name in adjustments.columns(each.adjustments).values()]
    generated = {".", PERIOD} if spec.duration else {"."}
    named = [name for _, side in parsed for name in side.columns() if name not in generated]
    for _, side in parsed:
        expand(side, ["a", "b"])  # a fault in the formula is reported before one in the file
    source = open_source(source_data, [*reserved, *named], options)
    taken = {folded(name) for name in (*reserved, *generated)}
    spelling = {folded(name): name for name in named if name not in source.header}
    dot = [
        spelling.get(folded(name), name)
        for name in source.header
        if name and folded(name) not in taken
    ]
    terms = [expand(side, [name for name in dot if "`" not in name]) for _, side in parsed]
    used = [name for each in terms for name in each.columns() if name not in generated]
    if spec.duration and folded(spec.duration) in map(folded, used):
        raise InputError(
            f"'{spec.duration}' is the follow-up time. In the formula, use '{PERIOD}'."
        )
    variables = [variable for each in terms for variable in each.variables()]
    as_text = {
        *keys,
        *text_columns([response, *variables]),
        *(response.columns() if spec.event else ()),
    }
    names = list(dict.fromkeys([*reserved, *used, *named]))
    data = read_whole(source, names, as_text - generated)
    if spec.duration:
        data.columns.setdefault(PERIOD, np.broadcast_to(1.0, data.size))
    return data, response, terms


def _check_comparisons(nodes: Sequence[Node], data: Dataset) -> None:
    """A misspelt label would quietly be false in every row."""
    for part in (part for node in nodes for part in node.walk()):
        pair = expressions.label_comparison(part)
        if pair and pair[1] not in (labels := data.as_typed(pair[0]).labels):
            raise unknown("label", pair[1], labels, f" in column '{pair[0]}'")


def _groups(data: Dataset, by: Sequence[str]) -> tuple[Ints, Columns]:
    """Each row's group, in order of first appearance; -1 where a label is missing."""
    if not by:
        return np.broadcast_to(np.intp(0), data.size), {}
    columns = [data.labels(name) for name in by]
    rows = np.flatnonzero(np.logical_and.reduce([column.codes >= 0 for column in columns]))
    numbered = first = np.zeros(len(rows), np.intp)
    for column in columns:
        numbered, first = first_appearance(numbered * len(column.labels) + column.codes[rows])
    group = np.full(data.size, -1)
    group[rows] = numbered
    labels = (text_column(column.labels)[column.codes[rows[first]]] for column in columns)
    return group, dict(zip(by, labels, strict=True))


def _unusable(data: Dataset, blank: dict[str, Mask], response: Response, notes: list[str]) -> Mask:
    unusable = np.isnan(response.events)
    for rows in blank.values():
        unusable |= rows
    if unusable.any():
        columns = [f"'{name}'" for name in blank]
        if np.isnan(response.events).any():
            columns.append("the response")
        notes.append(
            f"Dropped {counted(int(unusable.sum()), 'row')} with a missing value in "
            f"{listing(columns).replace(' and ', ' or ')} (first at "
            f"{data.place(int(unusable.argmax()))})."
        )
    if (empty := (response.trials == 0) & ~unusable).any():
        notes.append(
            f"Dropped {counted(int(empty.sum()), 'row')} with no trials or no weight "
            f"(first at {data.place(int(empty.argmax()))})."
        )
    if (unusable := unusable | empty).all():
        raise InputError(f"No row is left to fit. {' '.join(notes[-2:])} Check those columns.")
    return unusable


def _settle_columns(
    data: Dataset,
    variables: list[Node],
    factors: set[Node],
    specs: Sequence[Spec],
    notes: list[str],
) -> tuple[list[str], list[str]]:
    """The columns that are read as numbers, now converted, and those that are read as labels."""
    as_labels = [name for variable in factors if (name := label_column(variable))]
    as_labels += [*specs[0].by, *filter(None, [specs[0].cluster]), *text_columns(variables)]
    computed = [v for v in variables if not (v in factors and label_column(v))]
    as_numbers = [name for variable in computed for name in expressions.numeric_columns(variable)]
    as_numbers += [
        name for each in specs for name in adjustments.columns(each.adjustments).values()
    ]
    for name in as_numbers:
        column = data.columns[name]
        if isinstance(column, Labels) and name not in as_labels:
            is_term = Node("name", name) in variables
            hint = f" If the column holds labels, write factor({name})." if is_term else ""
            data.columns[name] = data.numbers(name, hint)
            if is_term and are_identifiers(column.labels[:50]):
                notes.append(f"'{name}' is used as a number.{hint}")
    return as_numbers, as_labels


def read_sample(
    source: Data, formulas: Sequence[str], specs: Sequence[Spec], options: ReadOptions
) -> Sample:
    """`specs` differ only in their links and adjustments."""
    spec = specs[0]
    data, node, terms = _read(source, formulas, specs, options)
    variables = list(dict.fromkeys(variable for each in terms for variable in each.variables()))
    _check_comparisons([node, *variables], data)
    reader = ResponseReader(node, data, spec.event, spec.weights, spec.distribution.counts)
    response, notes = reader.read(), reader.notes
    factors = {variable for variable in variables if is_factor(variable, data)}
    as_numbers, as_labels = _settle_columns(data, variables, factors, specs, notes)
    group, labels = _groups(data, spec.by)
    groups = len(next(iter(labels.values()), [None]))
    blank = data.missing([*as_numbers, *filter(None, [spec.duration])], as_labels)
    unusable = _unusable(data, blank, response, notes)
    dropped = np.bincount(group[unusable & (group >= 0)], minlength=groups)
    # As in R, scale() and poly() also learn from rows that are then dropped.
    learned = expressions.learn(variables, data, group, groups)
    if unusable.any():
        kept = np.flatnonzero(~unusable)
        data.keep(kept)
        response, group = response.take(kept), group[kept]
    if spec.duration:
        response, subject = to_periods(data, response, spec.duration, {*as_numbers, *as_labels})
        group = group[subject]
        learned = expressions.learn(variables, data, group, groups)
    event = reader.description
    return Sample(
        data, response, node, event, terms, factors, learned, group, labels, dropped, notes
    )
