"""--over: averages across a population's rows, with the profile's columns set for all of them."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from cloglog_cli.analysis.interpret.profiles import Profiles
from cloglog_cli.analysis.predictor import Linear, absent
from cloglog_cli.core.arrays import Floats, Ints, first_appearance, spans
from cloglog_cli.core.errors import InputError, counted, listing
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.grid import typed_rows
from cloglog_cli.data.labels import Labels
from cloglog_cli.data.reader import Data, open_source, read_whole
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.expressions import Rows
from cloglog_cli.formula.syntax import Node, parse_expression
from cloglog_cli.frame.model_frame import text_columns
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.model.fitted import Fitted

PerRow = Callable[[list[Dataset], Ints], list[Linear]]  # of the rows under each profile
_CELLS_AT_ONCE = 1 << 19
_FEW_SEPARATED = 0.02  # up to this share of the rows, leaving out their error does little harm


def _subjects(model: Fitted) -> list[Node]:
    """Expressions whose product is how many subjects a row stands for."""
    factors = [Node("name", model.spec.weights)] if model.spec.weights else []
    response = parse_expression(model.response).bare() if model.response else Node("number", "1")
    if response.is_call("cbind"):
        factors.append(Node("chain", "", response.args, ("+",)))
    elif response.operators[-1:] == ("/",) and response.args[-1] not in factors:
        factors.append(response.args[-1])
    return factors


class Population:
    def __init__(self, profiles: Profiles, source_data: Data, options: ReadOptions) -> None:
        self._profiles, self.notes = profiles, []
        model, encoding = profiles.model, profiles.model.encoding
        names = [*model.groups, *absent(encoding.terms.columns(), list(profiles.first))]
        source = open_source(source_data, names, options)
        if model.spec.duration and PERIOD in absent(names, source.header):
            raise InputError(f"The risk depends on the period. Add --at {PERIOD}=NUMBER.")
        sizes = [
            node
            for node in _subjects(model)
            if node.columns() and not absent(node.columns(), source.header)
        ]
        numeric = [name for name in encoding.numeric_columns() if name in names]
        labelled = [
            name
            for name in names
            if name not in numeric or name in text_columns(encoding.terms.variables())
        ]
        counts = [name for node in sizes for name in node.columns()]
        data = read_whole(source, list(dict.fromkeys([*names, *counts])), labelled)
        weights = np.ones(data.size)
        for node in sizes:
            weights = weights * Rows(data, np.zeros(0, np.intp), {}).evaluate(node)
        if (weights < 0).any():
            raise InputError(
                f"At {data.place(int((weights < 0).argmax()))}, the trials or weights are "
                "negative. Correct them."
            )
        if sizes:
            self.notes.append(
                f"Each row counts in the average as often as its {listing(map(str, sizes))} says."
            )
        incomplete = np.logical_or.reduce(
            [np.isnan(weights), *data.missing(numeric, labelled).values()]
        )
        if incomplete.all():
            raise InputError(
                f"No row of {source.name} is complete. Check {listing([*names, *counts])}."
            )
        if incomplete.any():
            self.notes.append(
                f"Left {counted(int(incomplete.sum()), 'row')} with a missing value out of the "
                "average."
            )
        kept = np.flatnonzero(~incomplete & (weights > 0))
        if len(kept) < data.size:
            data.keep(kept)
        self._data, self._weights = data, weights[kept]
        self._group = profiles.predictor.groups_of(data)

    def average(self, per_row: PerRow) -> list[Linear]:
        """For each profile, the mean of each per-row quantity over its group's rows."""
        profiles, model = self._profiles, self._profiles.model
        sides = [
            {name: column for name, column in side.items() if name not in model.groups}
            for side in (profiles.first, profiles.second)[: 1 + profiles.contrasting]
        ]
        kind = np.zeros(profiles.size, np.intp)
        for column in (column for side in sides for column in side.values()):
            kind = first_appearance(kind * len(column.labels) + column.codes)[0]
        totals = np.bincount(self._group, self._weights, model.estimates.groups)
        pieces, means = spans(self._data.size, _CELLS_AT_ONCE // (model.width + 2)), []
        for example in first_appearance(kind)[1]:
            settings = [
                {name: column.labels[column.codes[example]] for name, column in side.items()}
                for side in sides
            ]
            sums = ordered_map(partial(self._sums, settings, per_row), pieces)
            means.append(sum(sums, np.zeros(1)) / totals[:, None, None])
        chosen = np.array(means)[kind, profiles.group]
        separated, chosen = chosen[:, -1, 0], chosen[:, :-1]
        chosen[separated > _FEW_SEPARATED, :, 1:] = np.nan
        if ((separated > 0) & (separated <= _FEW_SEPARATED)).any():
            self.notes.append(
                "A few rows are at a probability of 0 or 1 through separation. The limits leave "
                "out their error."
            )
        return [Linear(each[:, 0], each[:, 1:]) for each in chosen.swapaxes(0, 1)]

    def _set_to(self, rows: Ints, labels: Mapping[str, str]) -> Dataset:
        fixed = {
            name: Labels(np.zeros(len(rows), np.int32), [label]) for name, label in labels.items()
        }
        stated, numeric = (
            typed_rows(fixed, rows * 0, "--at"),
            self._profiles.model.encoding.numeric_columns(),
        )
        return self._data.take(rows).with_columns(
            {name: stated.numbers(name) if name in numeric else fixed[name] for name in fixed}
        )

    def _sums(self, settings: list[dict[str, str]], per_row: PerRow, span: slice) -> Floats:
        rows, group = np.arange(span.start, span.stop), self._group[span]
        sides, predictor = (
            [self._set_to(rows, labels) for labels in settings],
            self._profiles.predictor,
        )
        quantities = per_row(sides, group)
        separated = np.zeros(len(rows))
        for side in sides if predictor.model.estimates.undetermined else ():
            eta = predictor.on_rows(side, group).eta
            separated[np.isinf(eta.value) & np.isnan(eta.error)] = 1.0
        quantities.append(Linear(separated, np.zeros_like(quantities[0].loading)))
        terms = np.stack([np.column_stack(quantity) for quantity in quantities], axis=1)
        terms *= self._weights[span, None, None]
        sums = np.zeros((self._profiles.model.estimates.groups, *terms.shape[1:]))
        if len(sums) == 1:
            return np.asarray(terms.sum(axis=0, keepdims=True))
        np.add.at(sums, group, terms)
        return sums
