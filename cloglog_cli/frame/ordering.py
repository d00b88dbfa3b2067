"""The order in which a finished table lists its groups."""

from dataclasses import replace

import numpy as np

from cloglog_cli.core.arrays import Floats, first_appearance
from cloglog_cli.data.labels import from_cells
from cloglog_cli.data.numbers import read_number
from cloglog_cli.frame.model_frame import ModelFrame


def _ranks(labels: list[str]) -> Floats:
    numbers = [read_number(label) for label in labels]
    if None in numbers:
        return first_appearance(from_cells(labels).codes.astype(np.intp))[0] + 0.0
    return np.array(numbers, float)


def with_groups_in_order(frame: ModelFrame) -> ModelFrame:
    """By the first column, then the next: numbers rising, and words as they first appear."""
    if frame.groups.size == 1:
        return frame
    order = np.lexsort([_ranks(each.tolist()) for each in reversed(frame.groups.labels.values())])
    return replace(
        frame,
        groups=frame.groups.take(order),
        group=np.argsort(order)[frame.group],
        dropped=frame.dropped[order],
        learned={call: constants[order] for call, constants in frame.learned.items()},
    )
