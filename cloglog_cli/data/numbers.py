"""Numbers as people spell them: either decimal mark, thousands separators and percentages."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask
from cloglog_cli.core.errors import InputError

MISSING_LABELS = ("NA", "N/A", "n/a", "#N/A", "NaN", ".")
MISSING_NUMBERS = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", ".")  # in any letter case
SPREADSHEET_ERRORS = frozenset(
    ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)
PERCENT_SIGNS = ("%", "％")
_INFINITIES = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－％", "0123456789.,+-%")
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])  # all that a float holds


class Spelling(NamedTuple):
    """What is known of how a file writes its numbers."""

    given: str | None = None  # the decimal mark that the user stated
    seen: str | None = None  # the mark shown by the first rows of the columns used as numbers
    delimiter: str = ","
    na: tuple[str, ...] = ()

    def missing_labels(self) -> set[str]:
        return {"", *(self.na or MISSING_LABELS)}

    def is_missing_number(self, text: str) -> bool:
        return text.lower() in MISSING_NUMBERS or text in self.na

    def expected_mark(self) -> str:
        return self.given or self.seen or ("," if self.delimiter == ";" else ".")


class Parsed(NamedTuple):
    """A column's distinct labels, read as numbers. Each array has an entry for each label."""

    values: Floats  # NaN where missing or a word
    words: Mask  # neither a finite number nor missing
    ambiguous: int | None = None  # a label whose value depends on the decimal mark

    def is_numeric(self, labels: Sequence[str], counts: Ints) -> bool:
        """The one decision of number or label: half of the rows, or of the labels, are numbers."""
        numeric = ~np.isnan(self.values)
        words = self.words & ~numeric
        if words.any():
            words &= np.array([label not in SPREADSHEET_ERRORS for label in labels])
        return bool(counts[numeric].sum() >= counts[words].sum() or numeric.sum() >= words.sum())


def decimal_mark(given: str | None) -> str | None:
    if given is not None and given.lower() not in _DECIMAL_MARKS:
        raise InputError(f"--decimal is '{given}'. Give '.' or ','.")
    return _DECIMAL_MARKS[given.lower()] if given else None


@cache
def _pattern(mark: str) -> re.Pattern[str]:
    groups = ("," if mark == "." else ".") + " '\u2019\u00a0\u202f\u2009"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}([{groups}])[0-9]{{3}}(?:\1[0-9]{{3}})*)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return re.compile(rf"[-+\u2212]?{digits}(?:[eE][-+\u2212]?[0-9]+)?(?:\s?%)?")


def _narrow(text: str) -> str:
    """East Asian keyboards type full-width digits and signs."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def read_number(text: str, mark: str = ".") -> float | None:
    """What counts as a number. The faster routes for plain digits must agree with this."""
    text = _narrow(text)
    match = _pattern(mark).fullmatch(text)
    if match is None:
        return None
    plain = text.replace(match[1] or " ", "").replace(mark, ".").replace("\u2212", "-")
    if not plain.endswith("%"):
        return float(plain)
    plain = plain[:-1].strip()
    return float(plain) / 100 if "e" in plain.lower() else float(plain + "e-2")


def is_number(text: str) -> bool:
    """Whether it is one under either decimal mark."""
    return any(_pattern(mark).fullmatch(_narrow(text)) for mark in ".,")


def marks_in_use(cells: Iterable[str]) -> dict[str, int]:
    """How many cells make sense under just one decimal mark, for each mark."""
    counts = {".": 0, ",": 0}
    for cell in map(_narrow, cells):
        if "." in cell or "," in cell:
            fitting = [mark for mark in counts if _pattern(mark).fullmatch(cell)]
            if len(fitting) == 1:
                counts[fitting[0]] += 1
    return {mark: count for mark, count in counts.items() if count}


def _plain_values(labels: Sequence[str]) -> Floats | None:
    if re.search(r"[^-+.0-9eE]", "".join(labels)):
        return None
    try:
        return np.array([label or "nan" for label in labels], dtype=float)
    except ValueError:
        return None


def parse(labels: Sequence[str], spelling: Spelling) -> Parsed:
    """Read a column's distinct, stripped labels as numbers."""
    mark = spelling.expected_mark()
    values = _plain_values(labels) if mark == "." else None
    if values is not None:
        values = without_missing_codes(values, spelling)
        return Parsed(values, np.isinf(values))
    in_use = {} if spelling.given else marks_in_use(labels)
    mark = max(in_use, key=in_use.__getitem__, default=mark)
    values = np.full(len(labels), np.nan)
    words = np.zeros(len(labels), bool)
    ambiguous = None
    for index, label in enumerate(labels):
        if spelling.is_missing_number(label):
            continue
        value = float(label) if label.lower() in _INFINITIES else read_number(label, mark)
        if value is None:
            words[index] = True
            continue
        values[index] = value
        if ambiguous is None and not in_use and _is_ambiguous(_narrow(label), spelling):
            ambiguous = index
    values = without_missing_codes(values, spelling)
    return Parsed(values, words | np.isinf(values), ambiguous)


def read_numbers(
    cells: Sequence[str], place: Callable[[int], str], spelling: Spelling, advice: str = ""
) -> Floats:
    """Typed cells as numbers, infinite ones too. `place` words a cell's index, as " at line 3"."""
    if spelling == Spelling() and (plain := _plain_values(cells)) is not None:
        return plain
    stripped = [cell.strip(' \t\r"\ufeff') for cell in cells]
    values, words, ambiguous = parse(stripped, spelling)
    if (words := words & ~np.isinf(values)).any():
        row = int(words.argmax())
        raise InputError(f"'{stripped[row][:60]}'{place(row)} is not a number. {advice}".strip())
    if ambiguous is not None:
        raise InputError(
            f"'{stripped[ambiguous]}'{place(ambiguous)} can be read two ways. Name the decimal "
            "mark with --decimal."
        )
    return values


def _is_ambiguous(label: str, spelling: Spelling) -> bool:
    """Whether nothing in the file settles if this 1,234 or 1.234 is above a thousand."""
    if spelling.given:
        return False
    if "," in label:
        return spelling.seen is None
    if spelling.delimiter == ";":
        return "." in label and spelling.seen is None
    return "." in label and spelling.seen == ","


def without_missing_codes(values: Floats, spelling: Spelling) -> Floats:
    """Blank the values that --na names, however they are spelt: -999 and -999.0."""
    named = (
        float(text) if text.lower() in _INFINITIES else read_number(text) for text in spelling.na
    )
    codes = [code for code in named if code is not None]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def number_label(value: float) -> str:
    """A number as a level's name, as R writes it."""
    return f"{value + 0.0:.15g}"


def rounded(values: Floats, digits: int) -> Floats:
    """The floats that these are when typed to so many significant digits, 15 at most."""
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
        decimals[~np.isfinite(decimals)] = 0
        # Two exact floats have a correctly rounded quotient or product, as parsing would give.
        powers = _EXACT_POWERS.take(np.abs(decimals).astype(np.intp), mode="clip")
        result = np.rint(values * powers) / powers
        large = np.flatnonzero(decimals < 0)
        result[large] = np.rint(values[large] / powers[large]) * powers[large]
    extreme = np.flatnonzero(np.abs(decimals) >= len(_EXACT_POWERS))
    result[extreme] = [float(f"{value:.{digits}g}") for value in values[extreme].tolist()]
    return result
