"""Columns as bytes for the machine formats, at full precision."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import orjson

from cloglog_cli.core.arrays import Array, Floats


def valid_text(text: str) -> str:
    """Bytes of the input that were not UTF-8 become replacement characters."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def number_text(values: Floats, blank: bytes, quote: bytes = b"") -> bytes:
    """An array as JSON spells it, less the outer brackets. No other formatter is near as fast."""
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    if not np.isfinite(values).all():
        special = values[~np.isfinite(values)]
        words = np.array([blank, b"%bInf%b" % (quote, quote), b"%b-Inf%b" % (quote, quote)], object)
        stand_ins = [*words[(special > 0) + 2 * (special < 0)].tolist(), b""]
        text = b"".join(chain.from_iterable(zip(text.split(b"null"), stand_ins, strict=True)))
    return text[values.ndim : -values.ndim]


def cells(
    column: Array, spell: Callable[[str], bytes], blank: bytes, quote: bytes = b""
) -> list[bytes]:
    if column.dtype != object:
        return number_text(column, blank, quote).split(b",") if column.size else []
    values = column.tolist()
    spelt = {
        value: blank if value is None else spell(value) if isinstance(value, str) else b"%d" % value
        for value in set(values)
    }
    return list(map(spelt.__getitem__, values))


def woven(parts: Sequence[list[bytes] | bytes], rows: int) -> bytes:
    """Row by row, a cell from each list and each constant between them."""
    pieces: list[bytes] = [b""] * (rows * len(parts))
    for at, part in enumerate(parts):
        pieces[at :: len(parts)] = [part] * rows if isinstance(part, bytes) else part
    return b"".join(pieces)
