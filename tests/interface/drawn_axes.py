"""Ways to read back what was drawn on matplotlib's axes."""

import numpy as np
from matplotlib.collections import PathCollection


def of_kind(axes, kind):
    return [each for each in axes.collections if isinstance(each, kind)]


def curves(axes):
    return [line.get_xydata().T for line in axes.lines if len(line.get_xdata()) > 50]


def points_of(axes):
    return [np.array(each.get_offsets()).T for each in of_kind(axes, PathCollection)]


def legend_of(axes):
    (legend,) = axes.figure.legends
    return [text.get_text() for text in legend.get_texts()]


def texts_of(axes):
    """The title and the caption."""
    return " ".join(text.get_text() for text in axes.figure.texts).replace("\n", " ")
