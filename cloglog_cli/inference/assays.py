"""The lines of a dose-response table: one for each group, and each level of its factors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, first_appearance
from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.inference.cell_counts import cell_counts
from cloglog_cli.inference.doses import Doses, dose_slopes, dose_variable, effective_doses
from cloglog_cli.inference.fit import Fit
from cloglog_cli.inference.intervals import Interval, with_errors
from cloglog_cli.inference.limits import WaldLimits
from cloglog_cli.inference.scenarios import Scenarios, factor_of, input_named, make_scenarios
from cloglog_cli.model.fitted import Fitted


class Comparisons(NamedTuple):
    """Of some lines with their references."""

    scenarios: Scenarios
    line: Ints  # (scenarios,) each one's place among all the lines
    is_reference: Mask  # (lines,)
    lacks_reference: Mask
    is_fitted: Mask

    def spread(self, found: Interval) -> Interval:
        """Ratios for every line. A reference's is 1."""
        ratios = Interval.empty(len(self.is_reference))
        ratios.put(self.line, found)
        ratios.estimate[self.is_reference & self.is_fitted] = 1.0
        return ratios


class Assays(NamedTuple):
    lines: Scenarios
    tested: Floats  # (lines,) subjects, without the controls
    controls: Floats
    slope: Floats
    slope_error: Floats
    doses: Doses  # each line's probabilities come together
    comparisons: Comparisons | None
    ratios: list[Interval]  # for each probability, (lines,)

    def of_probability(self, at: int) -> Interval:
        (interval,) = self.doses.answer.measures.values()
        return interval.take(slice(at, None, len(interval.estimate) // self.lines.size))


def comparisons_with(
    lines: Scenarios, at: Mapping[str, object], versus: Mapping[str, object]
) -> Comparisons:
    """`lines` are some of the scenarios of `at`."""
    model = lines.model
    scenarios = make_scenarios(model, at, versus)
    for name in scenarios.versus.keys() - lines.first.keys():
        raise InputError(f"--versus {name}: name a --by column, or a factor of the formula.")
    if any(len(each.labels) > 1 for each in scenarios.versus.values()):
        raise InputError("--versus takes one reference for each column, as in --versus strain=lab.")
    if (scenarios.versus_group < 0).all():
        given = listing(f"{name} = {each.labels[0]}" for name, each in scenarios.versus.items())
        known = listing(map(model.groups.name, range(model.groups.size)))
        raise InputError(f"--versus: no group has {given}. The groups are {known}.")
    is_same = scenarios.group == scenarios.versus_group
    first, second = scenarios.dataset(scenarios.first), scenarios.dataset(scenarios.second)
    for name in scenarios.versus.keys() - model.groups.labels.keys():
        if (factor := factor_of(model, name)) is not None:
            is_same &= first.recode(name, factor.levels.labels) == second.recode(
                name, factor.levels.labels
            )
        else:
            is_same &= first.numbers(name) == second.numbers(name)
    scenarios = scenarios.take(np.flatnonzero(~is_same & np.isin(scenarios.number, lines.number)))
    if not scenarios.size:
        raise InputError("--versus: there is nothing to compare with the reference. Leave it out.")
    line = np.searchsorted(lines.number, scenarios.number)
    is_reference = ~np.isin(lines.number, scenarios.number)
    lacks_reference = np.zeros(lines.size, bool)
    lacks_reference[line] = scenarios.versus_group < 0
    return Comparisons(
        scenarios, line, is_reference, lacks_reference, ~model.estimates.failed[lines.group]
    )


def _with_every_level(model: Fitted, at: Mapping[str, object]) -> dict[str, object]:
    stated = {input_named(name, model.needed_columns(), "--at") for name in at}
    levels = {
        factor.column: factor.levels.labels
        for factor in model.encoding.factors
        if factor.column is not None and factor.column not in stated
    }
    return {**levels, **at}


def _counts(fit: Fit, lines: Scenarios) -> tuple[Floats, Floats]:
    """The subjects treated, and the controls, at each line's levels of the factors."""
    assert fit.rows is not None
    frame, stated = fit.rows.frame, lines.dataset(lines.first)
    cell = np.append(lines.group, frame.group)
    for factor in fit.model.encoding.factors:
        if factor.column is not None:
            labels = factor.levels.labels
            codes = [each.recode(factor.column, labels) for each in (stated, frame.data)]
            cell = first_appearance(cell * len(labels) + np.concatenate(codes))[0]
    kind = 2 * cell[lines.size :] + fit.rows.controls
    total = cell_counts(fit.rows, kind, 2 * int(cell.max() + 1))[1].reshape(-1, 2)
    tested, controls = total[cell[: lines.size]].T
    return tested, controls


def assays(
    fit: Fit,
    limits: WaldLimits,
    name: str,
    probabilities: Floats,
    at: Mapping[str, object],
    versus: Mapping[str, object],
) -> Assays:
    model = fit.model
    is_line = dose_variable(model, name) is not None
    at = _with_every_level(model, at)
    lines = make_scenarios(model, at, {})
    tested, controls = _counts(fit, lines)
    kept = np.flatnonzero((tested > 0) | model.estimates.failed[lines.group] | (not at))
    lines = lines.take(kept)
    doses = effective_doses(limits, lines, name, probabilities)
    slope = slope_error = np.full(lines.size, np.nan)
    if is_line:
        slope, slope_error = with_errors(model, dose_slopes(lines, name))
    comparisons = None
    ratios = []
    if versus:
        comparisons = comparisons_with(lines, at, versus)
        found = effective_doses(limits, comparisons.scenarios, name, probabilities)
        (interval,) = found.answer.measures.values()
        count = len(probabilities)
        ratios = [comparisons.spread(interval.take(slice(at, None, count))) for at in range(count)]
    return Assays(
        lines=lines,
        tested=tested[kept],
        controls=controls[kept],
        slope=slope,
        slope_error=slope_error,
        doses=doses,
        comparisons=comparisons,
        ratios=ratios,
    )
