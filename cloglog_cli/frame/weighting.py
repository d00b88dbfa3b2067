"""Frequencies and sampling weights, and the size of each stratum of a survey."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, first_appearance
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.formula.syntax import Node
from cloglog_cli.frame.response import ResponseSchema, non_negative, refuse
from cloglog_cli.frame.spec import Spec

MOST_COUNTED_ROWS = 10**15  # beyond this, a sum of frequencies is no longer exact
_WHOLE = 1e-9  # relative; a weight that was computed in a spreadsheet may be this far off


def frequencies(data: Dataset, name: str | None) -> Floats | None:
    if name is None:
        return None
    node = Node("name", name)
    values = non_negative(data, node, "A frequency")
    fault = (
        "A frequency is a whole number of rows. For other weights, use --weights or "
        "--sampling-weights."
    )
    refuse(data, values % 1 > 0, node, values, fault)
    if np.nansum(values) > MOST_COUNTED_ROWS:
        raise InputError(
            f"'{name}' adds up to {np.nansum(values):.3g} rows; the limit is "
            f"{MOST_COUNTED_ROWS:,}. Check that it is the column of frequencies."
        )
    return values


def without_absent_rows(data: Dataset, name: str | None) -> tuple[Dataset, Ints | slice]:
    """A row with a frequency of 0 is not in the expanded file, and nor are its labels."""
    frequency = frequencies(data, name)
    if frequency is None or frequency.all():
        return data, slice(None)
    rows = np.flatnonzero(frequency != 0)
    if not rows.size:
        raise InputError(f"No row is left: '{name}' is 0 in every row. Check that column.")
    present = data.subset(rows)
    present.subset_of = data.subset_of and (data.subset_of[0], data.subset_of[1][rows])
    return present, rows


def has_fractional_weights(schema: ResponseSchema, data: Dataset) -> bool:
    """Whether rows that are 0 or 1 have prior weights that cannot be counts of such rows."""
    if schema.weights is None:
        return False
    weights = data.numbers(schema.weights)
    if not (np.abs(weights - np.round(weights)) > _WHOLE * weights).any():
        return False
    events, trials = schema.unweighted(data)
    is_single = trials is None or schema.counts or bool((trials == 1).all())
    return is_single and bool(((events == 0) | (events == 1)).all())


def stratum_sizes(design: Dataset, spec: Spec) -> Floats:
    """For each row, the units that were sampled in its stratum.

    `design` has every row of the file. A unit counts even if none of its rows is then fitted:
    how many of a subpopulation a sample holds is itself a matter of chance (Lumley, Complex
    Surveys, 2010).
    """
    stratum = design.labels(spec.strata).codes if spec.strata else np.zeros(design.size, np.intp)
    copies = frequencies(design, spec.frequency)
    is_sampled = stratum >= 0
    if copies is not None:
        is_sampled &= copies > 0
    if spec.sampling_weights:
        weights = non_negative(design, Node("name", spec.sampling_weights), "A sampling weight")
        is_sampled &= ~np.isnan(weights)
    rows = np.flatnonzero(is_sampled)
    if unit := spec.cluster or spec.id:
        clusters = design.labels(unit)
        rows = rows[clusters.codes[rows] >= 0]
        pairs = stratum[rows] * np.int64(len(clusters.labels)) + clusters.codes[rows]
        rows = rows[first_appearance(pairs)[1]]
    counted = None if spec.cluster or copies is None else copies[rows]
    return np.bincount(stratum[rows], counted, stratum.max() + 2)[stratum].astype(float)


def refuse_lone_units(data: Dataset, sizes: Floats, spec: Spec) -> None:
    if not (sizes < 2).any():
        return
    row = int(np.argmax(sizes < 2))
    unit = f"cluster ('{spec.cluster}')" if spec.cluster else "row"
    if not spec.strata:
        raise InputError(f"The survey has only one {unit}. Its errors need two or more.")
    strata = data.labels(spec.strata)
    others = len(np.unique(strata.codes[sizes < 2])) - 1
    raise InputError(
        f"The stratum {spec.strata} = {strata.labels[strata.codes[row]]} has only one {unit}, at "
        f"{data.place(row)}{f', as do {others:,} more' * bool(others)}, so its variance cannot be "
        "estimated. Merge it with a similar stratum. If the file holds only a subpopulation, give "
        "the whole survey and pick the rows with --where."
    )
