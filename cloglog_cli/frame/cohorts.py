"""--cumulative: rows are the inspections of cohorts, and the response is a running total."""

from collections.abc import Collection

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.frame.response import Response, ResponseSchema
from cloglog_cli.frame.spec import Spec
from cloglog_cli.frame.subjects import Succession, shared_codes
from cloglog_cli.links import adjustments
from cloglog_cli.links.special_functions import log_factorial

_ROUNDING = 1e-12  # relative; a total may be a share times its trials, or carry a weight


def cohort_columns(spec: Spec, inputs: Collection[str]) -> list[str]:
    """Those in which a cohort's rows agree. `inputs` are the formula's."""
    return [spec.id] if spec.id else [name for name in inputs if not spec.is_inspection_time(name)]


def find_cohorts(
    data: Dataset, spec: Spec, inputs: Collection[str], group: Ints, response: Response
) -> Succession:
    """The rows must be complete."""
    assert spec.cumulative is not None
    name = spec.cumulative
    time = data.numbers(name)
    rows = Succession.of(shared_codes(data, cohort_columns(spec, inputs), group), time)
    events, trials, _ = response
    remedy = "" if spec.id else " If these are different cohorts, name them with --id COLUMN."
    if fault := rows.first_fault(time[rows.earlier] == time[rows.later]):
        raise InputError(
            f"At {data.place(fault[1])}, {name} is {time[fault[1]]:g}, as it is at "
            f"{data.place(fault[0])}. A cohort has one row for each inspection.{remedy}"
        )
    of_cohort = [spec.weights, spec.frequency, spec.sampling_weights, spec.cluster, spec.strata]
    rows.refuse_changes(
        data, [*of_cohort, *adjustments.columns(spec.adjustments).values()], "cohort"
    )
    slack = _ROUNDING * trials[rows.earlier]
    if fault := rows.first_fault(np.abs(trials[rows.later] - trials[rows.earlier]) > slack):
        earlier, later = fault
        raise InputError(
            f"At {data.place(later)}, the cohort's size is {trials[later]:g}, but at "
            f"{data.place(earlier)} it is {trials[earlier]:g}. Running totals are out of the "
            "number that started. Subjects that were lost can be a cohort of their own, whose "
            f"rows end at their last inspection.{remedy}"
        )
    if fault := rows.first_fault(events[rows.later] < events[rows.earlier] - slack):
        earlier, later = fault
        raise InputError(
            f"At {data.place(later)}, the total falls to {events[later]:g}, from "
            f"{events[earlier]:g} at {name} = {time[earlier]:g}. A running total never falls. "
            f"Correct it or, if the rows count new events, add them up.{remedy}"
        )
    return rows


def earlier_totals(events: Floats, is_first: Mask) -> Floats:
    """At the inspection before, for rows in order along their last axis."""
    return np.where(is_first, 0.0, np.roll(events, 1, axis=-1))


def with_multinomial_constant(
    data: Dataset, schema: ResponseSchema, response: Response, is_first: Mask
) -> Response:
    """Each row's share of it counts the ways to pick its new events from those still at risk."""
    totals, sizes = schema.unweighted(data)
    if sizes is None:
        return response
    before = earlier_totals(totals, is_first)
    ways = log_factorial(sizes - before) - log_factorial(sizes - totals)
    ways -= log_factorial(np.maximum(totals - before, 0))
    return response._replace(constant=ways * response.trials / sizes)
