"""An estimand is any function of the parameters. Every kind of interval takes one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Ints
from cloglog_cli.inference.parameters import Parameters
from cloglog_cli.inference.risks import NewRows
from cloglog_cli.inference.taylor import Taylor

# The quantities with these numbers, each at its own row of the parameters.
Function: TypeAlias = Callable[[Parameters, Ints], Taylor]


@dataclass(frozen=True, eq=False)
class Estimand:
    """n quantities of one kind, on the scale on which their limits are found."""

    group: Ints  # (n,) whose parameters each depends on
    function: Function
    rows: NewRows | None = None  # if it is linear: the rows whose predictor it is
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def linear(cls, rows: NewRows) -> "Estimand":
        return cls(rows.group, lambda parameters, ids: rows.take(ids).predictor(parameters), rows)

    @property
    def size(self) -> int:
        return len(self.group)

    def take(self, chosen: Ints) -> "Estimand":
        if self.rows is not None:
            return Estimand.linear(self.rows.take(chosen))
        return replace(
            self,
            group=self.group[chosen],
            function=lambda parameters, ids: self.function(parameters, chosen[ids]),
        )

    def minus(self, other: "Estimand") -> "Estimand":
        """Both must be of the same groups."""
        if self.rows is not None and other.rows is not None:
            return Estimand.linear(self.rows.minus(other.rows))
        return Estimand(
            self.group,
            lambda parameters, ids: (
                self.function(parameters, ids) - other.function(parameters, ids)
            ),
            bounds=(self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
        )


class Ratio(NamedTuple):
    """Of two linear estimands, as an effective dose is. It has a pole, and Fieller's limits."""

    numerator: NewRows
    denominator: NewRows

    def take(self, chosen: Ints) -> "Ratio":
        return Ratio(self.numerator.take(chosen), self.denominator.take(chosen))

    def estimand(self) -> Estimand:
        def function(parameters: Parameters, ids: Ints) -> Taylor:
            top, bottom = (rows.predictor(parameters) for rows in self.take(ids))
            return top / bottom

        return Estimand(self.numerator.group, function)
