"""A finished table in LaTeX, which needs no package and fits the standard classes' text width."""

from collections.abc import Iterator, Sequence

from cloglog_cli.output.latex_text import latex_notes, latex_text
from cloglog_cli.output.published.layout import heading_lines, parts, tables_of, widths
from cloglog_cli.report.published.parts import Line, Printed
from cloglog_cli.report.tables import Report

_GAP = 2  # characters, with the columns' separation below
_LINE_CHARACTERS = 82  # of \footnotesize digits, in the 345 points of an article
_PAGE_LINES = 40


def _raised(mark: str) -> str:
    return f"\\textsuperscript{{{mark}}}" if mark else ""


def _stack(lines: Sequence[str], side: str, anchor: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    body = " \\\\ ".join(lines)
    return f"\\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\\end{{tabular}}"


def _row(table: Printed, at: int, part: list[int], is_stacked: bool) -> str:
    cells = []
    for place in part:
        texts = [latex_text(each) for each in table.columns[place].cells[at] if each]
        text = _stack(texts, "c", "t") if is_stacked else " ".join(texts)
        if place == table.label_column:
            text = "\\quad " * (table.lines[at] is Line.INDENTED) + text + _raised(table.marks[at])
        cells.append(text)
    return " & ".join(cells) + " \\\\"


def _tabular(
    table: Printed, rows: range, part: list[int], sizes: list[int], is_stacked: bool
) -> str:
    sides = ["l" if table.columns[at].is_key else "c" for at in part]
    headings = (
        _stack(list(map(latex_text, heading_lines(table.columns[at], sizes[at]))), side, "b")
        for at, side in zip(part, sides, strict=True)
    )
    return "\n".join(
        [
            f"\\begin{{tabular*}}{{\\linewidth}}{{@{{\\extracolsep{{\\fill}}}}{''.join(sides)}@{{}}}}",
            "\\hline",
            " & ".join(headings) + " \\\\",
            "\\hline",
            *(_row(table, at, part, is_stacked) for at in rows),
            "\\hline",
            "\\end{tabular*}\\par\\medskip",
        ]
    )


def _floats(table: Printed) -> Iterator[str]:
    """Limits go below their estimates if that saves a split. A long table goes on to more pages."""
    sizes = widths(table)
    shares = list(parts(table, sizes, _LINE_CHARACTERS, _GAP))
    narrow = widths(table, is_stacked=True)
    is_stacked = len(list(parts(table, narrow, _LINE_CHARACTERS, _GAP))) < len(shares)
    if is_stacked:
        sizes, shares = narrow, list(parts(table, narrow, _LINE_CHARACTERS, _GAP))
    count = len(table.lines)
    step = max(_PAGE_LINES // len(shares) // (1 + is_stacked) - 3, 1)
    notes = [f"{_raised(mark)}{latex_text(text)}\\par" for mark, text in table.footnotes]
    for start in range(0, count, step):
        rows = range(start, min(start + step, count))
        title = latex_text(table.title)
        yield "\n".join(
            [
                *["\\clearpage\\addtocounter{table}{-1}"] * bool(start),
                "\\begin{table}[htbp]",
                f"\\caption{{{title}{' (continued)' * bool(start)}}}",
                "\\smallskip\\footnotesize\\setlength{\\tabcolsep}{3pt}"
                "\\renewcommand{\\arraystretch}{1.2}\\setlength{\\parindent}{0pt}",
                *(_tabular(table, rows, part, sizes, is_stacked) for part in shares),
                *notes * (rows.stop == count),
                "\\end{table}\n",
            ]
        )


def latex(report: Report) -> Iterator[bytes]:
    text = "\n".join(each for table in tables_of(report) for each in _floats(table))
    report.notes.extend(latex_notes(text))
    yield text.encode()
