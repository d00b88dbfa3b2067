"""Cut a stream of text into runs of whole records, each knowing its first line."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Array, Ints
from cloglog_cli.core.errors import InputError

MOST_RECORD_BYTES = 1 << 26
_SHORT_BLOCK = 1 << 14  # so few bytes join the block before, which keeps footnotes with rows


class Chunk(NamedTuple):
    text: bytes  # ends with a line break
    first_line: int
    line_count: int
    is_last: bool

    def has_bare_return(self) -> bool:
        if b"\r" not in self.text:
            return False
        letters = np.frombuffer(self.text, np.uint8)
        return bool((letters[np.flatnonzero(letters == ord("\r")) + 1] != ord("\n")).any())

    def has_padded_cell(self, delimiter: str) -> bool:
        """Whether a cell may start with a space outside quotes."""
        if b" " not in self.text:
            return False
        letters = np.frombuffer(b"\n" + self.text, np.uint8)
        spaces = np.flatnonzero(letters == ord(" "))
        leading = spaces[np.isin(letters[spaces - 1], [ord(delimiter), ord("\n")])]
        quotes = _paired_quotes(letters, delimiter.encode()) if len(leading) else None
        if quotes is None:
            return bool(len(leading))
        return bool((np.searchsorted(quotes, leading) % 2 == 0).any())


def _line_count(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _paired_quotes(letters: Array, delimiter: bytes) -> Ints | None:
    """Where the quotes are, if every other one opens a cell. `letters` start with a line break."""
    quotes = np.flatnonzero(letters == ord('"'))
    if len(quotes) % 2 == 0 and np.isin(letters[quotes[::2] - 1], [*delimiter, *b'\n"']).all():
        return quotes
    return None


def _last_record_end(text: bytes, delimiter: bytes) -> int:
    end = text.rfind(b"\n") + 1
    if b'"' not in text:
        return end
    if _paired_quotes(np.frombuffer(b"\n" + text[:end], np.uint8), delimiter) is not None:
        return end
    # A quote opens a cell only at the cell's start: 5" pots are plain text.
    quoted = rb'(?m)(?:^|(?<=%b)) *"(?:[^"]++|"")*+("|\Z)' % re.escape(delimiter)
    for cell in reversed(list(re.finditer(quoted, text))):
        if cell.start() < end and (end < cell.end() or not cell[1]):
            end = text.rfind(b"\n", 0, cell.start()) + 1
    return end


def chunks(blocks: Iterable[bytes], first_line: int, delimiter: str, name: str) -> Iterator[Chunk]:
    line = first_line
    waiting = b""  # held back until it is known whether more follows
    for block in blocks:
        end = 0
        if len(block) > _SHORT_BLOCK:
            end = _last_record_end(waiting, delimiter.encode())
        if len(waiting) - end > MOST_RECORD_BYTES:
            raise InputError(f"The row at line {line} of {name} never ends. Close its quote.")
        if end:
            text = waiting[:end]
            count = _line_count(text)
            yield Chunk(text, line, count, is_last=False)
            line += count
        waiting = waiting[end:] + block
    last = waiting.rstrip(b"\r\n")
    if last or line == first_line:
        yield Chunk(last + b"\n", line, _line_count(last) + 1, is_last=True)
