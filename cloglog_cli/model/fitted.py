"""A fitted model: all that predict, interpret and compare need, and none of the data's rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Ints, Mask
from cloglog_cli.core.columns import Columns, beside
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.formula.encoding import Encoding
from cloglog_cli.formula.equation import parse_equation
from cloglog_cli.frame.spec import Spec
from cloglog_cli.model.estimates import CONVERGED, Estimates, blank_estimates


class Fitted(NamedTuple):
    spec: Spec
    formula: str
    response: str | None  # the formula's left side; a typed equation has none
    event: str  # the response, in words
    encoding: Encoding
    groups: Columns  # each group's label in each --by column
    estimates: Estimates
    ranges: Mapping[str, Floats]  # each numeric column's least and greatest value, by group
    digests: Mapping[str, str]  # of the rows, to tell whether two models share them
    notes: Sequence[str]

    @property
    def width(self) -> int:
        return self.estimates.point.shape[1] - len(self.spec.estimated)

    def terms(self) -> Array:
        """(groups, parameters) names; None where a group lacks the level."""
        groups = self.estimates.groups
        extras = np.array([f"({name})" for name in self.spec.estimated], object)
        return np.hstack([self.encoding.names(groups), np.tile(extras, (groups, 1))])

    def labels(self) -> list[str]:
        """Of every level and group."""
        of_groups = [label for column in self.groups.values() for label in column]
        return [
            *of_groups,
            *(label for each in self.encoding.levels.values() for label in each.labels),
        ]

    def test_df(self) -> Floats:
        """Student's t where the errors rest on an estimated dispersion, else the normal."""
        scaled = self.estimates.quasi & (self.spec.covariance != "robust")
        return np.where(scaled, self.estimates.df_residual, np.inf)

    def keyed(self, group: Ints, columns: Columns) -> Columns:
        """A table that starts with its rows' group columns."""
        labels = {name: column[group] for name, column in self.groups.items()}
        return beside(columns, labels) | columns

    def group_name(self, group: int) -> str:
        return "/".join(column[group] for column in self.groups.values())

    def about(self, groups: Mask, text: str) -> list[str]:
        """One note for all the groups that it applies to, or none."""
        members = np.flatnonzero(groups).tolist()
        if not members or not self.groups:
            return [text] * len(members)
        shown = [self.group_name(group) for group in members[:5]] + [""] * (len(members) - 5)
        count = f"{len(members):,} of {self.estimates.groups:,} groups"
        return [f"{count} ({'/'.join(self.groups)} = {listing(shown, 5)}): {text}"]


def from_equation(text: str, spec: Spec) -> Fitted:
    """A model typed from a paper: coefficients without data, and so without intervals."""
    if spec.estimated:
        raise InputError("An equation has no data to estimate an asymptote from. Give a number.")
    terms, coefficients = parse_equation(text)
    estimates = blank_estimates(1, len(coefficients))
    estimates.status[0] = CONVERGED
    estimates.estimate[0] = estimates.point[0] = coefficients
    return Fitted(spec, text, None, "", Encoding(terms, {}, {}), {}, estimates, {}, {}, [])
