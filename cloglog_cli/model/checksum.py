"""The checksum that shows whether a model file was edited."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson


def _are_numbers(cells: list[Any]) -> bool:
    kinds = set(map(type, cells))
    if str in kinds and not {cell for cell in cells if type(cell) is str} <= {"Inf", "-Inf"}:
        return False
    return kinds <= {float, int, str, type(None)}


def checksum(section: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]) -> str:
    """Of the values, not of their spelling, so that reformatting the JSON does no harm."""
    digest = hashlib.sha256()

    def feed(value: Any) -> None:
        if isinstance(value, Mapping):
            for key in sorted(value):
                digest.update(key.encode())
                feed(value[key])
            return
        cells = value if isinstance(value, np.ndarray) else np.array(value, object)
        if cells.dtype != object or _are_numbers(cells.ravel().tolist()):
            numbers = cells.astype(float) + 0.0
            digest.update(repr(cells.shape).encode())
            digest.update(np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes())
        else:
            digest.update(orjson.dumps(cells.tolist()))

    filled = {name: table for name, table in tables.items() if any(map(len, table.values()))}
    feed({"model": section, **filled})
    return digest.hexdigest()
