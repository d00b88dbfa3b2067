"""Users' text for LaTeX, in commands that pdflatex sets with no package."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from cloglog_cli.core.errors import listing
from cloglog_cli.core.notes import Code, Note

_ESCAPES = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # the text font has only a closing quote there
    "[": "{[}",  # after a line break, these would be read as its options
    "*": "{*}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{NARROW NO-BREAK SPACE}": r"\,",
    "\N{THIN SPACE}": r"\,",
}
_MATHEMATICS = """
    α \\alpha  β \\beta  γ \\gamma  δ \\delta  ε \\varepsilon  ϵ \\epsilon  ζ \\zeta  η \\eta
    θ \\theta  ϑ \\vartheta  ι \\iota  κ \\kappa  λ \\lambda  μ \\mu  µ \\mu  ν \\nu  ξ \\xi  ο o
    π \\pi  ρ \\rho  σ \\sigma  ς \\varsigma  τ \\tau  υ \\upsilon  φ \\varphi  ϕ \\phi  χ \\chi
    ψ \\psi  ω \\omega  Γ \\Gamma  Δ \\Delta  Θ \\Theta  Λ \\Lambda  Ξ \\Xi  Π \\Pi  Σ \\Sigma
    Υ \\Upsilon  Φ \\Phi  Ψ \\Psi  Ω \\Omega  ∆ \\Delta  ℓ \\ell
    ≥ \\geq  ≧ \\geq  ⩾ \\geq  ≤ \\leq  ≦ \\leq  ⩽ \\leq  ≠ \\neq  ≈ \\approx  ∼ \\sim  ≃ \\simeq
    ≅ \\cong  ≡ \\equiv  ≪ \\ll  ≫ \\gg  ∝ \\propto  ± \\pm  ∓ \\mp  × \\times  ÷ \\div  − -
    · \\cdot  ⋅ \\cdot  ∙ \\cdot  ∗ \\ast  ∞ \\infty  √ \\surd  ∂ \\partial  ∑ \\Sigma  ∏ \\Pi
    ∈ \\in  ∉ \\notin  ∩ \\cap  ∪ \\cup  ⊂ \\subset  ⊃ \\supset  ∅ \\emptyset  ∧ \\wedge  ∨ \\vee
    → \\rightarrow  ← \\leftarrow  ↔ \\leftrightarrow  ↑ \\uparrow  ↓ \\downarrow  ⇒ \\Rightarrow
    ° {}^\\circ  ′ {}^\\prime  ″ {}^{\\prime\\prime}  ○ \\circ  ● \\bullet  ★ \\star
""".split()  # noqa: SIM905
_COMMANDS = (
    _ESCAPES
    | {
        symbol: f"\\ensuremath{{{{{command}}}}}"  # braced, or a relation would add space
        for symbol, command in zip(_MATHEMATICS[::2], _MATHEMATICS[1::2], strict=True)
    }
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
)
# What pdflatex of TeX Live 2022 sets from UTF-8 as it stands, and what it sets in the T1 encoding.
_AS_THEY_ARE = set(
    "¡¢£¤¥¦§¨©¬®¯´¶¸¼½¾¿ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"
    "ĀāĂăĆćĈĉĊċČčĎďĒēĔĕĖėĚěĜĝĞğĠġĢģĤĥĨĩĪīĬĭİıĴĵĶķĹĺĻļĽľŁłŃńŅņŇňŌōŎŏŐőŒœŔŕŖŗŘřŚśŜŝŞşŠšŢţŤť"
    "ŨũŪūŬŭŮůŰűŴŵŶŷŸŹźŻżŽžǍǎǏǐǑǒǓǔȘșȚț‐‑‒–—―‘’“”†‡•…‰₦₩₫€₱℃№™"
)
_IN_T1 = set("«»ÐÞðþĄąĐđĘęĮįŊŋŲųǪǫ‚„‹›")
_RAISED_OR_LOWERED = {"<super>": "textsuperscript", "<sub>": "textsubscript"}


@cache
def _spelt(letter: str) -> str:
    if letter in _COMMANDS or letter.isascii() or letter in _AS_THEY_ARE:
        return _COMMANDS.get(letter, letter)
    plain = unicodedata.normalize("NFKC", letter)
    if plain == letter or not all(each.isascii() or each in _COMMANDS for each in plain):
        return letter
    inner = "".join(map(_spelt, plain))  # as for ², ₅, Ⅳ and full-width forms
    command = _RAISED_OR_LOWERED.get(unicodedata.decomposition(letter).partition(" ")[0])
    return f"\\{command}{{{inner}}}" if command else inner


def latex_text(text: str) -> str:
    spelt = "".join(map(_spelt, unicodedata.normalize("NFC", text)))
    return re.sub("(-(?=-)|'(?='))", r"\1{}", spelt)  # or TeX would join them into one mark


def latex_notes(written: Iterable[str]) -> list[Note]:
    """What a document needs beyond pdflatex's defaults, if these characters were written."""
    others = sorted(each for each in set(written) - _AS_THEY_ARE if not each.isascii())
    if beyond := [each for each in others if each not in _IN_T1]:
        text = (
            f"pdflatex cannot set {listing(beyond)}. Compile with xelatex or lualatex, and choose "
            "a font that has them with \\usepackage{fontspec} and \\setmainfont."
        )
    elif others:
        text = f"To set {listing(others)}, pdflatex needs \\usepackage[T1]{{fontenc}}."
    else:
        return []
    return [Note(Code.OUTPUT, text)]
