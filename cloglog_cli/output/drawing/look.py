"""matplotlib with the project's own settings, whatever the user's are, and left as it was found."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from cloglog_cli.core.errors import listing
from cloglog_cli.core.notes import Code, Note

_FONT = "DejaVu Sans"  # it comes with matplotlib, so a figure is the same on every machine
_LOOK = {
    "font.size": 8,
    "axes.labelsize": 9,
    "axes.linewidth": 0.6,
    **{f"{side}tick.{kind}.width": 0.6 for side in "xy" for kind in ("major", "minor")},
    **{f"{side}tick.major.size": 3 for side in "xy"},
    "xtick.minor.size": 1.5,
    "text.hinting": "no_hinting",  # so that text is as wide at any resolution
    "font.sans-serif": [_FONT, "Arial", "Helvetica"],  # for a viewer of SVG that lacks the first
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a label with dollar signs is text
    "svg.hashsalt": "cloglog",
    "svg.fonttype": "none",  # text stays text, which can be searched and edited
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3
}


def _import_matplotlib() -> None:
    """A notebook's MPLBACKEND may name a backend that is not installed, which stops the import."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        import matplotlib
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend  # as the import would have done


def _covered(path: str, letters: set[str]) -> set[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return set()
    # Coloured bitmaps cannot be drawn, and the last resort has a box for every character.
    name = font.family_name.replace(" ", "").lower()
    if not font.scalable or "coloremoji" in name or "lastresort" in name:
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def _fallback_fonts(letters: set[str]) -> tuple[list[str], set[str]]:
    """Families of installed fonts for what the usual one lacks, and the letters that none has."""
    from matplotlib import font_manager

    lacking = letters - _covered(font_manager.findfont(_FONT), letters)
    if not lacking:
        return [], lacking
    # matplotlib's own list is a cache, which misses fonts that were installed since.
    offers = {path: _covered(path, lacking) for path in sorted(font_manager.findSystemFonts())}
    families = []
    while any(offer & lacking for offer in offers.values()):
        best = max(offers, key=lambda path: (len(offers[path] & lacking), "sans" in path.lower()))
        font_manager.fontManager.addfont(best)
        families.append(font_manager.get_font(best).family_name)
        lacking -= offers[best]
    return families, lacking


@contextmanager
def _quiet() -> Iterator[None]:
    """Complaints about the user's matplotlibrc or fonts do not bear on our figure."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)


@contextmanager
def own_look(texts: Sequence[str], notes: list[Note]) -> Iterator[None]:
    """The setting in which to draw these texts. A note tells of letters that no font has."""
    with _quiet():
        _import_matplotlib()
        import matplotlib.style
        from matplotlib.font_manager import fontManager

        known = list(fontManager.ttflist)
        look: Any = ["default", _LOOK]
        try:
            with matplotlib.style.context(look):
                letters = {each for each in "".join(texts) if each.isprintable()}
                families, lacking = _fallback_fonts(
                    {each for each in letters if not each.isascii()}
                )
                matplotlib.rcParams["font.family"] = ["sans-serif", *families]
                if lacking:
                    notes.append(_lacking_note(sorted(lacking)))
                yield
        finally:
            fontManager.ttflist[:] = known


def _lacking_note(letters: Sequence[str]) -> Note:
    return Note(
        Code.OUTPUT,
        f"No installed font has {listing(letters)}, so a .png or .pdf shows boxes for them. "
        "Install a font for that script, such as Noto Sans CJK for Chinese, Japanese or Korean, "
        "and draw the figure again.",
    )
