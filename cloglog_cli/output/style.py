"""What a terminal allows: its width, and colour."""

import re
from typing import NamedTuple

_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Control characters spelt out, so that a label cannot drive the terminal."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


class Style(NamedTuple):
    width: int | None = None  # unlimited
    colour: bool = False

    def paint(self, text: str, style: str) -> str:
        if not self.colour or not text.strip():
            return text
        import rich.style

        return rich.style.Style.parse(style).render(text)

    def fits(self, width: int) -> bool:
        return self.width is None or width <= self.width

    def wrapped(self, text: str, first: str = "", later: str = "") -> list[str]:
        if self.width is None or self.fits(len(first + text)):
            return [first + text]
        import textwrap

        unbroken = re.sub(r" ([-=/]) ", "\0\\1\0", text)  # keep "x = 1" and "1 - p" on one line
        wrapper = textwrap.TextWrapper(self.width, first, later, break_long_words=False)
        wrapper.break_on_hyphens = False
        return [line.replace("\0", " ") for line in wrapper.wrap(unbroken)]
