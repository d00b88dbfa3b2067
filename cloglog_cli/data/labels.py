"""Columns of text: each row's code into the distinct labels, and the order of levels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.data.numbers import Parsed, Spelling, number_label, parse, read_number

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = (
    r"(?i)(?:[a-z]+day,? |[a-z]{3}, )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-(?:0\d|1[0-2])"
    r"|\d\d?([-/.]) ?\d\d?\1 ?(?:\d\d|\d{4})|\d{4}年\d\d?月\d\d?日"
    rf"|{_DAY}[-./ ]*{_MONTH}(?:[-,/ ]*\d{{2,4}})?|{_MONTH}[-/ ]{_DAY}[-,/ ]+\d{{2,4}}"
    rf"|{_MONTH}[-/ ]\d{{2,4}})(?:[T, ]+\d\d?:\d\d.*)?"
)
# In ICU's order, which R uses. Each is given a code below that of the digit 0.
_SIGNS = "\t _-–—,;:!?.'\"()[]{}@*/\\&#%`^°+±×<=>|~−≤≥$£€"
_OTHER_SIGN = "/"
_PRIMARY = str.maketrans(
    {sign: chr(rank) for rank, sign in enumerate(_SIGNS)}
    | {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d"}
)


class Labels(NamedTuple):
    codes: Ints  # each row's place among the labels; -1 is missing
    labels: list[str]
    declared: bool = False  # a categorical: a factor, whatever its labels look like
    values: Floats | None = None  # the number that the format stored for each label, or NaN
    ordered: bool = True  # if declared, the labels are already in the order of the levels

    def mapped(self, by_label: Floats | Sequence[float], missing: float = np.nan) -> Floats:
        """Each row's entry in a table that runs parallel to the labels."""
        return np.append(by_label, missing)[self.codes]

    def renamed(self, names: Sequence[str | None]) -> "Labels":
        """Labels that get one name merge, and those that get None are missing."""
        index: dict[str, int] = {}
        places = [-1 if name is None else index.setdefault(name, len(index)) for name in names]
        if len(index) == len(names):
            return self._replace(labels=list(index))
        values = self.values
        if values is not None:
            values = np.empty(len(index) + 1)
            values[places] = self.values
            values = values[:-1]
        codes = np.array([*places, -1], np.int32)[self.codes]
        return self._replace(codes=codes, labels=list(index), values=values)

    def is_all_stored(self) -> bool:
        """Whether every label stands for a stored number."""
        return self.values is not None and not np.isnan(self.values).any()

    def label_for(self, given: str) -> str:
        """The label that the user means, who may have given its code."""
        if self.values is None or given in self.labels or (code := read_number(given)) is None:
            return given
        return next((self.labels[at] for at in np.flatnonzero(self.values == code)), given)

    def written_labels(self) -> list[str]:
        """The labels, with a blank for each that was stored as a number and needs no reading."""
        if self.values is None:
            return self.labels
        is_text = np.isnan(self.values).tolist()
        return [label if text else "" for label, text in zip(self.labels, is_text, strict=True)]

    def parsed(self, spelling: Spelling) -> Parsed:
        if self.values is not None and self.is_all_stored():
            return Parsed(self.values, np.isinf(self.values))
        parsed = parse(self.written_labels(), spelling)
        if self.values is None:
            return parsed
        values = np.where(np.isnan(self.values), parsed.values, self.values)
        return parsed._replace(values=values, words=parsed.words | np.isinf(values))

    def is_numeric(self, parsed: Parsed) -> bool:
        return not parsed.words.any() or parsed.is_numeric(self.labels, self.counts())

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]

    def first_row(self, label: int) -> int:
        return int(np.argmax(self.codes == label))


Column: TypeAlias = Floats | Labels


def from_cells(cells: Iterable[str]) -> Labels:
    listed = list(cells)
    index = {label: at for at, label in enumerate(dict.fromkeys(listed))}
    return Labels(np.fromiter(map(index.__getitem__, listed), np.int32, len(listed)), list(index))


def from_numbers(values: Floats) -> Labels:
    distinct, codes = np.unique(values, return_inverse=True)
    names = [None if value != value else _faithful(value) for value in distinct.tolist()]
    return Labels(codes, [""] * len(names)).renamed(names)


def _faithful(value: float) -> str:
    """Long whole numbers are identifiers, and 15 digits would merge them."""
    return str(int(value)) if 1e15 <= abs(value) < 1e19 else number_label(value)


def are_identifiers(labels: Iterable[str]) -> bool:
    """Whether reading these as numbers would lose something: 007, or 18 digits."""
    return any(map(re.compile(r"0[0-9]|[0-9]{16}").match, labels))


def match_levels(
    labels: Sequence[str], levels: Sequence[str], spelling: Spelling
) -> list[int | None]:
    """Each label's place among the levels: as spelt, else by its value as a number or a truth."""
    index = {level: at for at, level in enumerate(levels)}
    places = [index.get(label) for label in labels]
    if None not in places:
        return places

    def meaning(label: str, value: float | None) -> str:
        if label.lower() in ("true", "false"):
            return label.lower()
        return label if value is None or value != value or abs(value) >= 1e15 else _faithful(value)

    by_meaning: dict[str, int | None] = {}
    for at, level in enumerate(levels):
        key = meaning(level, read_number(level))
        by_meaning[key] = None if key in by_meaning else at
    values, words, _ = parse(labels, spelling)
    if all(read_number(level) is not None for level in levels):  # among numbers, nan is missing
        blank = np.isnan(values) & ~words
        places = [-1 if gap else place for place, gap in zip(places, blank, strict=True)]
    return [
        by_meaning.get(meaning(label, value)) if place is None else place
        for label, value, place in zip(labels, values.tolist(), places, strict=True)
    ]


def level_order(column: Labels) -> list[int]:
    """By value if all are numbers, else as R sorts text in an English locale."""
    labels = column.labels
    if column.declared and column.ordered:
        return list(range(len(labels)))
    values = [read_number(label) for label in labels]
    if None not in values:
        return sorted(range(len(labels)), key=lambda at: (values[at], labels[at]))
    return sorted(range(len(labels)), key=lambda at: _collation_key(labels[at]))


def composed(text: str) -> str:
    """An accented letter can be stored in two ways that look the same."""
    if text.isascii():
        return text
    import unicodedata

    return unicodedata.normalize("NFC", text)


def _collation_key(label: str) -> tuple[str, str, str]:
    """Signs, digits and letters first; then accents; then case (Unicode Technical Standard 10)."""
    accented = label.casefold()
    if label.isascii():
        return accented.translate(_PRIMARY), accented, label.swapcase()
    import unicodedata

    accented = unicodedata.normalize("NFD", accented)
    letters = (
        _OTHER_SIGN + letter
        if letter not in _SIGNS and unicodedata.category(letter)[0] in "PS"
        else letter.translate(_PRIMARY)
        for letter in unicodedata.normalize("NFKD", accented)
        if not unicodedata.combining(letter)
    )
    return "".join(letters), accented, label.swapcase()
