"""A finished table and its document, as text with no word on how it is set."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cloglog_cli.report.figures.parts import Figure


class Cell(NamedTuple):
    text: str = ""
    aside: str = ""  # such as the limits, in their brackets. A line may break before it

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".strip()


class PrintedColumn(NamedTuple):
    heading: Cell
    cells: Sequence[Cell]
    is_key: bool = False  # keys come first, are set to the left, and repeat if a table is split


class Line(Enum):
    PLAIN = auto()
    HEADING = auto()  # of the indented lines that follow
    INDENTED = auto()


class Footnote(NamedTuple):
    mark: str  # a letter, or empty if it is about the whole table
    text: str


class Printed(NamedTuple):
    """A line's kind and its marks apply to its last key, or else to its first cell."""

    title: str
    columns: Sequence[PrintedColumn]
    lines: Sequence[Line]
    marks: Sequence[str]  # each line's footnotes, as in "a,c"
    footnotes: Sequence[Footnote]

    @property
    def label_column(self) -> int:
        return max(sum(each.is_key for each in self.columns) - 1, 0)


class Publication(NamedTuple):
    tables: Mapping[str, Printed]  # under the names of the report's tables
    methods: str = ""
    cautions: Sequence[str] = ()  # the notes that no footnote holds
    checks: Sequence[str] = ()  # those that failed, or a sentence that none did
    figure: "Figure | None" = None  # with no caption of its own
    figure_caption: str = ""
    is_whole: bool = True  # or else --table asked for one table alone
