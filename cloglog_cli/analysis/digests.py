"""What a saved model keeps of its rows: their ranges, and enough to recognise them."""

import zlib
from collections.abc import Sequence

import numpy as np

from cloglog_cli.core.arrays import Array, Floats
from cloglog_cli.core.threads import ordered_map
from cloglog_cli.data.layout import folded
from cloglog_cli.frame.model_frame import Sample


def describe_rows(
    sample: Sample, numeric: Sequence[str], labelled: Sequence[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The range of each numeric column in each group, and digests that identify the rows."""

    def digest(values: Array) -> str:
        return f"{int(values.view(np.uint64).sum()):016x}"

    def of_numbers(name: str) -> tuple[Floats, str]:
        values = sample.data.numbers(name)
        if sample.groups == 1:
            return np.array([[values.min(), values.max()]]), digest(values)
        extremes = np.full((2, sample.groups), np.nan)
        np.fmin.at(extremes[0], sample.group, values)
        np.fmax.at(extremes[1], sample.group, values)
        return extremes.T, digest(values)

    described = dict(zip(numeric, ordered_map(of_numbers, numeric), strict=True))
    digests = {f"numbers {folded(name)}": found for name, (_, found) in described.items()}
    for name in labelled:
        column = sample.data.labels(name)
        checks = np.array([zlib.crc32(label.encode()) for label in column.labels])
        digests[f"labels {folded(name)}"] = digest(checks * column.counts())
    events, trials, _ = sample.response
    digests["response"] = f"{zlib.crc32(np.ascontiguousarray(events).data):08x}{digest(trials)}"
    return {name: extremes for name, (extremes, _) in described.items()}, digests
