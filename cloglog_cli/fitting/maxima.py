"""The maxima of all the groups of a fit, kept with their rows so that anything can be profiled."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, times
from cloglog_cli.core.linear import transposed
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.fitting.maximum import Maximum
from cloglog_cli.fitting.profile.limits import upper_limits


class Share(NamedTuple):
    """The problems that fall to one stack."""

    maximum: Maximum
    problems: Ints  # their places among all the problems
    owners: Ints  # their groups' places in the stack


class Maxima(NamedTuple):
    stacks: list[Maximum]
    stack: Ints  # (groups,) which of them holds each group; -1 if its fit failed
    place: Ints  # (groups,) where in that stack

    def shares(self, owners: Ints) -> Iterator[Share]:
        """Problems by stack, given their groups. Those of a failed fit are left out."""
        stack = self.stack[owners]
        order = np.argsort(stack, kind="stable")
        numbers, starts = np.unique(stack[order], return_index=True)
        for number, problems in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True):
            if number >= 0:
                yield Share(self.stacks[number], problems, self.place[owners[problems]])

    def upper_limits(self, owners: Ints, functions: Floats, drop: Floats) -> Floats:
        """The most that each linear function of the reported parameters can be, while the
        log-likelihood of its group, with any penalty, is within `drop` of the maximum.

        `owners` and `drop` are (problems,), and `functions` is (problems, parameters). Collinear
        columns stay at zero. A limit is inf where the profile never falls so far, and NaN for a
        failed fit, a `drop` that is not positive, or a search that did not end. For a lower limit,
        negate the function and the result.
        """
        limits = np.full(len(owners), np.nan)
        wanted = np.flatnonzero((drop > 0) & np.isfinite(drop + functions.sum(axis=1)))

        def of_share(share: Share) -> tuple[Ints, Floats]:
            own = wanted[share.problems]
            working = in_working_coordinates(share.maximum, share.owners, functions[own])
            return own, upper_limits(share.maximum, share.owners, working, drop[own])

        for own, found in ordered_map(of_share, self.shares(owners[wanted])):
            limits[own] = found
        return limits


def in_working_coordinates(maximum: Maximum, owners: Ints, functions: Floats) -> Floats:
    """Linear functions of the reported parameters, or gradients in them, as those of a point."""
    transform = maximum.transform()
    if len(transform) == 1:
        return functions @ transform[0]
    return times(transposed(transform)[owners], functions)
