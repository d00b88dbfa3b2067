"""LaTeX output compiles, or a note says what it needs."""

import shutil
import subprocess

import pytest
from driving import write

from cloglog_cli.output import latex_text as latex


def table_of(cloglog, labels):
    write("data.csv", "g,y,n\n" + "".join(f"{label},3,10\n" for label in labels))
    return cloglog("fit data.csv 'y/n ~ 1' --by g --format latex")


def test_signs_become_commands(cloglog):
    _, out, err = table_of(cloglog, ["≥65", "TGF-β", "m²", "CO₂", "a--b", "Zu\u0308rich"])
    assert err == ""
    for spelt in [
        r"\ensuremath{{\geq}}65",
        r"TGF-\ensuremath{{\beta}}",
        r"m\textsuperscript{2}",
        r"CO\textsubscript{2}",
        "a-{}-b",
        "Zürich",
    ]:
        assert f"\n{spelt} &" in out


@pytest.mark.parametrize(("label", "advice"), [("対照", "xelatex"), ("Dąbrowa", "[T1]{fontenc}")])
def test_other_text_is_kept_with_a_note(cloglog, label, advice):
    _, out, err = table_of(cloglog, [label, "b"])
    assert label in out
    assert advice in err


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_all_that_gets_no_note_compiles(workdir):
    spelt = [latex.latex_text(chr(code)) for code in [*range(32, 127), *range(160, 0x2B00)]]
    settable = [text for text in spelt if not latex.latex_notes(text)]
    assert len(settable) > 500
    body = "\\par\n".join(settable)
    write("all.tex", f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
