"""A model's predictor on new rows, with its uncertainty. Predict, interpret and plots share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance, norm
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.grid import Grid
from cloglog_cli.data.labels import from_cells
from cloglog_cli.data.layout import folded
from cloglog_cli.formula.design import Design, Values, build, evaluate_variables, undefined_rows
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.links import adjustments
from cloglog_cli.links.curve import Curve
from cloglog_cli.model.fitted import Fitted


class Linear(NamedTuple):
    """Quantities with their first-order errors: the covariance of two is loading·loading."""

    value: Floats
    loading: Floats

    @property
    def error(self) -> Floats:
        return norm(self.loading)


class Prediction(NamedTuple):
    eta: Linear  # NaN where an input is missing, or the model does not determine it
    design: Design
    group: Ints
    missing: Mask


class Predictor:
    def __init__(self, model: Fitted, every_group: bool = False) -> None:
        """With `every_group`, rows are put to all groups, and some may lack a row's level."""
        self.model, estimates, width = model, model.estimates, model.width
        self._strict = ~estimates.failed & (not every_group)
        self._point_and_root = np.concatenate(
            [estimates.point[:, :width, None], estimates.root[:, :width]], axis=2
        )
        most = max(
            (found.directions.shape[1] for found in estimates.undetermined.values()), default=0
        )
        self._directions = np.zeros((estimates.groups, width, most))
        for group, found in estimates.undetermined.items():
            self._directions[group, :, : found.directions.shape[1]] = found.directions

    def groups_of(self, data: Dataset) -> Ints:
        """Each row's group in the model, or -1 where a label is missing."""
        if not self.model.groups:
            return np.broadcast_to(np.intp(0), data.size)
        count = self.model.estimates.groups
        keys, missing = np.zeros(count + data.size, np.intp), np.zeros(data.size, bool)
        for name, labels in self.model.groups.items():
            known = from_cells(labels.tolist())
            codes = data.recode(name, known.labels)
            missing |= codes < 0
            keys = first_appearance(
                keys * len(known.labels) + np.append(known.codes, np.maximum(codes, 0))
            )[0]
        if (unseen := (keys[count:] >= count) & ~missing).any():
            raise InputError(
                f"At {data.place(int(unseen.argmax()))}, the model has no group with that "
                f"{listing(self.model.groups)}. Remove the row, or fit that group too."
            )
        return np.where(missing, -1, keys[count:])

    def variables(self, data: Dataset, group: Ints) -> Values:
        strict = self._strict[group] & (group >= 0) if self.model.groups else True
        return evaluate_variables(
            self.model.encoding, data, np.maximum(group, 0) if self.model.groups else group, strict
        )

    def on_rows(self, data: Dataset, group: Ints, values: Values | None = None) -> Prediction:
        encoding = self.model.encoding
        values = self.variables(data, group) if values is None else values
        missing = np.logical_or.reduce([group < 0, *undefined_rows(encoding, values).values()])
        design, group = build(encoding, values, data), np.maximum(group, 0)
        eta = self.linear(design, group)
        eta.value[missing] = np.nan
        eta.loading[missing] = np.nan
        return Prediction(eta, design, group, missing)

    def linear(self, design: Design, group: Ints) -> Linear:
        both = design.times(self._point_and_root, group)
        value, loading = both[:, 0].copy(), both[:, 1:]
        if self._directions.size:
            self._run_away(design, group, value, loading)
        if design.controls is not None:
            value[design.controls] *= np.inf
            loading[design.controls] *= 0.0
        if design.offset is not None:
            value += design.offset
        return Linear(value, loading)

    def _run_away(self, design: Design, group: Ints, value: Floats, loading: Floats) -> None:
        """Rows that an undetermined direction moves are infinite if all directions agree."""
        moves = design.times(self._directions, group)
        rounding = 1e-8 + 1e-12 * design.with_values(np.abs).times(np.abs(self._directions), group)
        moves[np.abs(moves) <= rounding] = 0.0
        rows = np.flatnonzero((moves != 0).any(axis=1) & np.isfinite(moves).all(axis=1))
        rows = rows[np.argsort(group[rows], kind="stable")]
        loading[rows] = np.nan
        for own in np.split(rows, np.flatnonzero(np.diff(group[rows])) + 1) if rows.size else ():
            cone = self.model.estimates.undetermined[int(group[own[0]])].cone
            value[own] = cone.signs(moves[own, : cone.facets.shape[1]]) * np.inf

    def eta_limits(
        self, prediction: Prediction, level: float, critical: Floats
    ) -> tuple[Floats, Floats]:
        """Wald limits within the link's range. An infinite predictor takes its cell's bound."""
        model, (eta, design, group, _) = self.model, prediction
        margin = critical[group] * eta.error
        low, high = eta.value - margin, eta.value + margin
        infinite = np.flatnonzero(np.isinf(eta.value) & np.isnan(margin))
        if infinite.size and level == model.spec.level:
            rows, own_groups = design.take(infinite).dense(), group[infinite]
            offset = np.zeros(len(infinite)) if design.offset is None else design.offset[infinite]
            for own in set(own_groups.tolist()) & model.estimates.undetermined.keys():
                found, members = (
                    model.estimates.undetermined[own],
                    np.flatnonzero(own_groups == own),
                )
                for cell, bound in zip(found.cells, found.bounds, strict=True):
                    same = members[(rows[members] == cell).all(axis=1)]
                    ends = eta.value[infinite[same]], bound + offset[same]
                    low[infinite[same]], high[infinite[same]] = np.minimum(*ends), np.maximum(*ends)
        if model.spec.base_link.bounded:
            low, high = (np.clip(end, *model.spec.base_link.domain) for end in (low, high))
        return low, high

    def within_link(self, eta: Floats) -> Floats:
        """NaN beyond the link's edges. A row that was fitted on an edge may round past it."""
        link = self.model.spec.base_link
        if not link.bounded:
            return eta
        nearest = np.clip(eta, *link.domain)
        return np.where((nearest == eta) | (np.abs(eta - nearest) < 1e-8), nearest, np.nan)

    def curve(self, data: Dataset, group: Ints) -> Curve:
        spec = self.model.spec
        values = adjustments.on_rows(spec.adjustments, data.numbers, data.place)
        for at, name in enumerate(spec.estimated, self.model.width):
            values[name] = self.model.estimates.point[group, at]
        return Curve(spec.base_link, values)


def absent(names: Sequence[str], header: Sequence[str]) -> list[str]:
    given = set(map(folded, header))
    return [name for name in names if folded(name) not in given]


def for_every_group(model: Fitted, grid: Grid) -> tuple[Grid, bool]:
    """The grid repeated for each group, unless it names its groups itself."""
    if not model.groups or len(absent(list(model.groups), grid.header)) < len(model.groups):
        return grid, False
    groups = {name: from_cells(labels.tolist()) for name, labels in model.groups.items()}
    return Grid([groups, *grid.axes], grid.name), True


def usable_columns(model: Fitted) -> list[str]:
    """Survival runs up to a period even where the hazard does not depend on it."""
    return [*needed_columns(model), *([PERIOD] if model.spec.duration else [])]


def needed_columns(model: Fitted) -> list[str]:
    from_columns = adjustments.columns(model.spec.adjustments).values()
    return list(dict.fromkeys([*model.groups, *model.encoding.terms.columns(), *from_columns]))


def no_limits_notes(model: Fitted) -> list[str]:
    estimates = model.estimates
    return [
        *model.about(estimates.failed, "The fit failed, so there is nothing to report."),
        *model.about(
            estimates.on_edge,
            "The fit lies on a constraint, where Wald and delta limits do not hold, so they are "
            "left empty.",
        ),
    ]
