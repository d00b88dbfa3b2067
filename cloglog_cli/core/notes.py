"""What a reader must be told beside the numbers. Logic reads a note's code, never its text."""

from enum import StrEnum
from typing import NamedTuple


class Code(StrEnum):
    """Model files hold these values, so none may change."""

    READING = "reading"  # how a column or a response was understood
    ROWS = "rows"  # rows that were dropped or left out
    LEVELS = "levels"
    CONTROLS = "controls"
    FAILURE = "failure"
    SEPARATION = "separation"
    COLLINEARITY = "collinearity"
    BOUNDARY = "boundary"
    TIE = "tie"
    NO_LIMITS = "no_limits"
    COVARIANCE = "covariance"
    HETEROGENEITY = "heterogeneity"
    OVERDISPERSION = "overdispersion"
    UNUSED = "unused"  # something was given that changes nothing
    EMPTY = "empty"  # a figure that the data do not determine
    EXTRAPOLATION = "extrapolation"
    METHOD = "method"
    OUTPUT = "output"
    UNCLASSIFIED = "unclassified"  # from a model file that kept only the text


class Note(NamedTuple):
    code: Code
    text: str
    groups: tuple[int, ...] = ()  # the --by groups that it is about; none means the whole result
    subject: str = ""  # those groups, or the model, in words

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text
