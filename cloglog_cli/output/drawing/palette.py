"""How series are told apart: by colour, and also by marker or dashes, for print in grey."""

from collections.abc import Sequence
from typing import Any, NamedTuple

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#882255", "#999933", "#777777"),
)
_MARKERS = "os^vpPX<>h"  # diamonds are kept for effective doses
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (5, 1, 1, 1, 1, 1)))
INK = "0.2"  # for data that belong to no series
FAINT = "0.45"


class Pen(NamedTuple):
    colour: str
    marker: str = "o"
    dashes: Any = "-"


def pens(series: Sequence[str], with_dashes: bool = False) -> dict[str, Pen]:
    found = {
        name: Pen(
            _COLOURS[at % len(_COLOURS)],
            _MARKERS[at % len(_MARKERS)],
            _DASHES[at % len(_DASHES) if with_dashes else 0],
        )
        for at, name in enumerate(series)
    }
    return found | {"": Pen(INK if series else _COLOURS[0])}
