"""A dose's term, such as log10(dose), as a monotone function that can be inverted."""

from copy import copy

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.formula.algebra import Algebra, Symbol, logarithm_of
from cloglog_cli.formula.evaluation import Rows
from cloglog_cli.formula.syntax import Node
from cloglog_cli.formula.variables import Numeric
from cloglog_cli.inference.sides import COMPLEX_STEP
from cloglog_cli.inference.taylor import Taylor
from cloglog_cli.model.fitted import Fitted

_ANY_RANGE = np.array([0.5, 1e3])  # an equation has tested no doses
_REACHED = 1e-6  # a term this near its target, relatively, has reached it
_STEP = 1e-5  # relative, for a second derivative that only steers a search


class DoseScale:
    """For each of n scenarios. Lines in the dose or its log are inverted in closed form."""

    def __init__(
        self, model: Fitted, variable: Numeric, name: str, data: Dataset, group: Ints
    ) -> None:
        self._variable, self._name, self._data, self._group = variable, name, data, group
        self._model = model
        (expanded,) = Algebra(model.encoding, model.groups.size).columns(variable)
        in_log = expanded.line_in(logarithm_of(Node("name", name)))
        line = in_log or expanded.line_in(Symbol(name))
        self.is_logarithmic = in_log is not None
        self._line = line and [np.broadcast_to(part, model.groups.size)[group] for part in line]
        if self._line is None:
            self._find_ends()
        else:
            self.direction = np.sign(self._line[1])

    def take(self, ids: Ints) -> "DoseScale":
        scale = copy(self)
        scale._group = self._group[ids]
        scale.direction = self.direction[ids]
        if self._line is not None:
            scale._line = [part[ids] for part in self._line]
        else:
            scale._data = self._data.take(ids)
            scale._anchor = self._anchor[ids]
            scale._ends = self._ends[:, ids]
        return scale

    @property
    def per_log_dose(self) -> Floats:
        """How much a logarithmic term rises with the log of the dose."""
        assert self.is_logarithmic
        assert self._line is not None
        return self._line[1]

    def _find_ends(self) -> None:
        tested = self._model.schema.tested(self._name)
        low, high = np.broadcast_to(
            _ANY_RANGE if tested is None else np.nan_to_num(tested[self._group], nan=1.0),
            (len(self._group), 2),
        ).T
        high = np.where(high > low, high, low + np.abs(low) + 1)
        self._anchor = (low + high) / 2
        inside = [self._term(low + share * (high - low)) for share in np.linspace(1e-6, 1, 17)]
        rises = np.diff(inside, axis=0)
        self.direction = np.sign(np.nansum(rises, axis=0))
        if (rises * self.direction < 0).any():
            raise InputError(
                f"{self._variable.node} is not monotone over the doses tested, so an effective "
                "dose is not unique."
            )
        # 1/dose and dose^2 turn round at zero. Then only the tested side of zero counts.
        side = np.where(self._anchor < 0, -1.0, 1.0)
        beyond = [self._term(self._anchor * share) for share in (1e-9, -1e-9, -1e-3, -1.0, -1e3)]
        turns = (np.diff(beyond, axis=0) * self.direction * side > 0).any(axis=0) & (
            low * high >= 0
        )
        lowest = np.where(turns & (side > 0), 0.0, -np.inf)
        self._ends = np.array([lowest, np.where(turns & (side < 0), -5e-324, np.inf)])

    def _term(self, doses: Floats) -> Floats:
        data = self._data.with_columns({self._name: doses})
        return self._variable.values(Rows(data, self._group, self._model.encoding.learned))[0]

    def dose(self, terms: Floats) -> Floats:
        """The dose at which the term has this value, or else the end of its range on that side."""
        if self._line is not None:
            solved = (terms - self._line[0]) / self._line[1]
            return np.exp(solved) if self.is_logarithmic else solved
        ahead = np.sign(terms - self._term(self._anchor))

        def falls_short(keys: Ints) -> Mask:
            return np.asarray(self._term(_unordered(keys)) * ahead <= terms * ahead)

        near = _ordered(self._anchor)
        far = _ordered(np.where(ahead * self.direction > 0, self._ends[1], self._ends[0]))
        far = np.where(ahead == 0, near, far)
        near = np.where(falls_short(far), far, near)
        for _ in range(64):  # bisection on the floats' own order ends on the last digit
            middle = (near >> 1) + (far >> 1) + (near & far & 1)
            is_short = falls_short(middle)
            near = np.where(is_short, middle, near)
            far = np.where(is_short, far, middle)
        return np.where(np.isnan(terms), np.nan, _unordered(near) + 0.0)

    def exact_dose(self, terms: Floats) -> Floats:
        """NaN where no dose gives the term that value."""
        doses = self.dose(terms)
        if self._line is not None:
            return doses
        slack = _REACHED * (np.abs(terms) + np.abs(self._term(self._anchor)))
        return np.where(np.abs(self._term(doses) - terms) <= slack, doses, np.nan)

    def of(self, values: Floats) -> Floats:
        """The log of the dose at these values of the term. No dose is below zero."""
        return np.log(np.maximum(self.dose(values), 0))

    def inverse(self, values: Floats) -> Floats:
        return self._term(np.exp(values))

    def log_dose(self, term: Taylor) -> Taylor:
        if self._line is not None:
            solved = (term - self._line[0]) * (1 / self._line[1])
            return solved if self.is_logarithmic else solved.log()

        def per_log_dose(doses: Floats) -> Floats:
            return self._term(doses * (1 + 1j * COMPLEX_STEP)).imag / COMPLEX_STEP

        dose = self.exact_dose(term.value)
        rate = per_log_dose(dose)
        change = (per_log_dose(dose * np.exp(_STEP)) - rate) / _STEP
        return term.through(np.log(dose), 1 / rate, -change / rate**3)


def _ordered(values: Floats) -> Ints:
    """Floats as integers in the same order."""
    bits = np.asarray(values, float).view(np.int64)
    return np.where(bits < 0, -(bits & np.int64(2**63 - 1)), bits)


def _unordered(keys: Ints) -> Floats:
    return np.asarray(np.abs(keys).view(float) * np.where(keys < 0, -1, 1))
