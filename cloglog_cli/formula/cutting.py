"""cut(): numbers as intervals, with R's labels."""

from itertools import pairwise

import numpy as np

from cloglog_cli.data.labels import Labels
from cloglog_cli.formula.calls import Call, Settings


def fault(settings: Settings) -> str | None:
    if settings["breaks"] is None:
        return "the breaks are missing, as in cut(age, c(0, 40, 65, Inf))"
    labels, intervals = settings["labels"], len(settings["breaks"]) - 1
    if labels is not None and not len(labels) == len(set(labels)) == intervals:
        return f"there must be {intervals} different labels, one for each interval"
    return None


def _labels(settings: Settings) -> list[str]:
    for digits in range(settings["dig.lab"], 18):  # as many as tell the breaks apart
        breaks = [f"{value + 0.0:.{digits}g}".replace("inf", "Inf") for value in settings["breaks"]]
        if len(set(breaks)) == len(breaks):
            break
    if breaks[-1] == "Inf" and breaks[0] == "-Inf":
        breaks[-1] = " Inf"  # R pads it to the width of -Inf
    opening, closing = "(]" if settings["right"] else "[)"
    labels = [f"{opening}{low},{high}{closing}" for low, high in pairwise(breaks)]
    if settings["include.lowest"] and settings["right"]:
        labels[0] = "[" + labels[0][1:]
    elif settings["include.lowest"]:
        labels[-1] = labels[-1][:-1] + "]"
    return labels


def intervals(call: Call) -> Labels:
    """A value outside the breaks has no level."""
    x, settings = call.operands[0].real, call.settings
    breaks = np.array(settings["breaks"])
    codes = np.searchsorted(breaks, x, side="left" if settings["right"] else "right") - 1
    if settings["include.lowest"]:
        codes[x == breaks[0]] = 0
        codes[x == breaks[-1]] = len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    return Labels(codes, list(settings["labels"] or _labels(settings)), declared=True)
