"""Every form of response, reduced to weighted events and trials."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, vanishing_product
from cloglog_cli.core.errors import InputError, listing, unknown
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels, match_levels
from cloglog_cli.data.numbers import Spelling
from cloglog_cli.formula.expressions import Rows, check_expression, is_logical
from cloglog_cli.formula.syntax import Node
from cloglog_cli.links.special_functions import log_factorial

_ANSWERS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


class Response(NamedTuple):
    events: Floats  # NaN where missing
    trials: Floats  # for counts, the weight or exposure
    constant: Floats  # the part of each row's log-likelihood that no parameter touches

    def take(self, rows: Ints) -> "Response":
        return Response(*(_taken(part, rows) for part in self))


def _taken(values: Floats, rows: Ints) -> Floats:
    return values[rows] if values.strides[0] else np.broadcast_to(values[:1], len(rows))


def check_response(node: Node) -> None:
    if node.is_call("cbind") and len(node.args) != 2:
        raise InputError(f"{node} needs two columns: cbind(events, non_events).")
    if not node.columns() or any(part.is_call("scale") for part in node.walk()):
        raise InputError(f"{node} is not a response. Give a column, or events/trials.")
    for part in node.args if node.is_call("cbind") else [node]:
        check_expression(part)


class ResponseReader:
    def __init__(
        self,
        node: Node,
        data: Dataset,
        event: str | None,
        weights: str | None,
        counts: bool,
        whole: bool = True,
    ) -> None:
        """Unless the data are `whole`, the event need not occur in them."""
        self._whole = whole
        self._node, self._data, self._event = node.bare(), data, event
        self._weights_name, self._counts = weights, counts
        self._evaluate = Rows(data, np.zeros(0, np.intp), {}).evaluate
        self.description = ""
        self.notes: list[str] = []

    def read(self) -> Response:
        node, ones = self._node, np.broadcast_to(1.0, self._data.size)
        weights = ones
        if self._weights_name:
            weights = self._checked(Node("name", self._weights_name), "A weight")
        if self._event is not None and node.kind != "name":
            raise InputError(f"--event picks a label of one column, but the response is {node}.")
        if node.is_call("cbind") or node.operators[-1:] == ("/",):
            events, trials = self._events_and_trials()
            if self._whole:
                self._refuse_totals(events, trials)
            if node.kind == "chain" and self._weights_are_trials(weights, trials):
                weights = ones
        elif self._counts:
            events, trials = self._single_column(), ones
        else:
            events = self._single_column()
            if weights is ones:
                return Response(events, ones, np.broadcast_to(0.0, self._data.size))
            events, trials, weights = events * weights, weights, ones
        self._note_fractions(events, trials)
        constant = self._constant(np.nan_to_num(events), np.nan_to_num(trials))
        events = np.where(np.isnan(trials), np.nan, events)
        return Response(weights * events, weights * trials, weights * constant)

    def _constant(self, events: Floats, trials: Floats) -> Floats:
        if self._counts:
            return vanishing_product(events, np.log(trials)) - log_factorial(events)
        others = np.maximum(trials - events, 0)
        return log_factorial(trials) - log_factorial(events) - log_factorial(others)

    def _refuse(self, rows: Mask, node: Node, values: Floats, fault: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise InputError(f"At {self._data.place(row)}, {node} is {values[row]:.10g}. {fault}")

    def _checked(self, node: Node, what: str) -> Floats:
        values = self._evaluate(node)
        faulty = (values < 0) | np.isinf(values)
        self._refuse(faulty, node, values, f"{what} must be finite and not negative. Correct it.")
        return values

    def _events_and_trials(self) -> tuple[Floats, Floats]:
        node = self._node
        top, bottom = node.args[0], node.args[-1]
        if len(node.args) > 2:
            top = Node("chain", "", node.args[:-1], node.operators[:-1])
        events, second = self._checked(top, "A count"), self._checked(bottom, "A count")
        if node.is_call("cbind"):
            if self._counts:
                raise InputError(f"{node} is a binomial response. A Poisson family takes a count.")
            self.description = f"{top}, against {bottom}"
            return events, events + second
        self.description = f"{top}, {'per unit' if self._counts else 'out'} of {bottom}"
        excess = (events > 0) & (second == 0) if self._counts else events > second
        if excess.any():
            fault = (
                f"That is more events than the {second[excess.argmax()]:.10g} trials in {bottom}. "
                "Correct the row, or check that the response is events/trials."
            )
            self._refuse(excess, top, events, fault)
        return events, second

    def _refuse_totals(self, events: Floats, trials: Floats) -> None:
        if (
            len(events) > 3
            and 0 < events[-1] != trials[-1]
            and all(np.nansum(part[:-1]) == part[-1] for part in (events, trials))
        ):
            raise InputError(
                f"The last row ({self._data.place(-1)}) is the total of the rows above, and would "
                "count them twice. Remove it or, if it is a row of data, move it up."
            )

    def _weights_are_trials(self, weights: Floats, trials: Floats) -> bool:
        """R users write dead/n with weights n. Taken literally, that would count n twice."""
        if self._weights_name is None:
            return False
        if self._node.args[-1] == Node("number", "100"):
            raise InputError(
                f"{self._node} means events out of 100 trials, and --weights would multiply those. "
                f"For a percentage of {self._weights_name} trials, write I({self._node})."
            )
        same = np.array_equal(weights, trials, equal_nan=True)
        if same:
            self.notes.append(f"--weights {self._weights_name} are the trials, so they count once.")
        return same

    def _note_fractions(self, events: Floats, trials: Floats) -> None:
        whole = events if self._counts else np.where(events == trials, 0, events)
        if (rows := np.abs(whole - np.round(whole)) > 1e-6).any():
            row = int(rows.argmax())
            self.notes.append(
                f"Some event counts are not whole numbers ({events[row]:.6g} at "
                f"{self._data.place(row)}). They are used as they are."
            )

    def _single_column(self) -> Floats:
        node = self._node
        if node.kind == "name" and (self._event or not self._data.holds_numbers(node.text)):
            return self._labelled(self._data.labels(node.text))
        if node.kind == "name" and isinstance(self._data.columns[node.text], Labels):
            typed = self._data.as_typed(node.text)
            if {label.lower() for label in typed.labels} <= _ANSWERS.keys() and not self._counts:
                return self._labelled(typed)
        values = self._checked(node, "The response")
        self.description = str(node) if is_logical(node) or self._counts else f"{node} = 1"
        if self._counts:
            return values
        fault = (
            "A binomial response is 0 or 1. For counts, write 'events/trials' or use --family "
            "poisson. For other codes, name the event with --event."
        )
        self._refuse(values > 1, node, values, fault)
        if (shares := (values > 0) & (values < 1)).any():
            self.description = f"the proportion {node} of {self._weights_name}"
            fault = "A proportion needs its trials: add --weights TRIALS, or write events/trials."
            self._refuse(shares & (self._weights_name is None), node, values, fault)
        return values

    def _labelled(self, column: Labels) -> Floats:
        name, labels = self._node.text, column.labels
        if self._event is None:
            strange = [at for at, label in enumerate(labels) if label.lower() not in _ANSWERS]
            if strange:
                at = min(strange, key=column.counts().__getitem__)
                raise InputError(
                    f"The response '{name}' holds {listing(map(repr, labels))} ('{labels[at]}' at "
                    f"{self._data.place(column.first_row(at))}), not only 0/1, yes/no or "
                    "true/false. Correct it, or say which label is the event with --event LABEL."
                )
            answers = [_ANSWERS[label.lower()] for label in labels]
            event = labels[answers.index(1)] if 1 in answers else "1"
            self.description = f"{self._node} = {event}"
            return column.mapped(answers)
        events = self._event_labels(labels, self._event)
        if len(others := [label for label in labels if label not in events]) > 1:
            self.notes.append(f"In '{name}', {listing(map(repr, others))} all count as non-events.")
        self.description = f"{self._node} = {events[0]}"
        return column.mapped([label in events for label in labels])

    def _event_labels(self, labels: list[str], event: str) -> list[str]:
        alike = [label for label in labels if label.casefold() == event.casefold()]
        if len(alike) > 1 and event.lower() not in _ANSWERS:
            raise InputError(
                f"The response has the labels {listing(map(repr, alike))}. Spell them one way or, "
                f'if they differ in meaning, write the response as {self._node} == "{event}".'
            )
        if not alike:
            if (at := match_levels([event], labels, Spelling("."))[0]) is None or at < 0:
                if not self._whole:
                    return [event]
                raise unknown("label", event, labels, f" in '{self._node.text}' for --event")
            return [labels[at]]
        return alike
