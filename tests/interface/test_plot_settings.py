"""A figure owes nothing to the user's matplotlib settings, and leaves them alone."""

import subprocess
import sys

import matplotlib
import pytest
from driving import BEETLES, ENVIRONMENT, write
from matplotlib import font_manager

import cloglog_cli

SETTINGS = {"text.usetex": True, "axes.facecolor": "black", "savefig.bbox": "tight"}
DRAW = """import cloglog_cli
cloglog_cli.fit("beetles.csv", "dead/exposed ~ concentration", plot="b.png")"""


@pytest.mark.parametrize("backend", ["module://absent.backend", "no such backend", "svg"])
def test_the_environment_changes_nothing_and_is_not_changed(cloglog, workdir, backend):
    cloglog(f"fit {BEETLES} --plot a.png")
    write("matplotlibrc", "".join(f"{k}: {v}\n" for k, v in SETTINGS.items()) + "oops: 1\n")
    after = "import os, matplotlib as m; print(os.environ['MPLBACKEND'], m.rcParams['text.usetex'])"
    after += "; print(m.get_backend())" * (backend == "svg")
    done = subprocess.run(
        [sys.executable, "-c", f"{DRAW}; {after}"],
        env={**ENVIRONMENT, "MPLBACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == (f"{backend} True\n" + "svg\n" * (backend == "svg"), "")
    assert (workdir / "a.png").read_bytes() == (workdir / "b.png").read_bytes()


def test_nor_do_a_python_callers_settings(cloglog, workdir):
    cloglog(f"fit {BEETLES} --plot a.png")
    with matplotlib.rc_context(SETTINGS):
        before = dict.copy(matplotlib.rcParams)
        cloglog_cli.fit("beetles.csv", "dead/exposed ~ concentration", plot="b.png")
        assert dict.copy(matplotlib.rcParams) == before
    assert (workdir / "a.png").read_bytes() == (workdir / "b.png").read_bytes()


def test_another_font_supplies_a_letter_or_a_note_says_that_none_can(cloglog, workdir, monkeypatch):
    write("data.csv", "g,x,y,n\nⓐ,1,2,9\nⓐ,2,5,9\nb,1,3,9\nb,2,7,9\n")  # STIX has ⓐ; DejaVu not
    line = "fit data.csv 'y/n ~ x + g' --plot"
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert "No installed font has ⓐ" in cloglog(f"{line} boxes.png").err
    monkeypatch.setattr(
        font_manager, "findSystemFonts", lambda: [font_manager.findfont("STIXGeneral")]
    )
    known = list(font_manager.fontManager.ttflist)
    assert "font" not in cloglog(f"{line} letters.png").err
    assert (workdir / "boxes.png").read_bytes() != (workdir / "letters.png").read_bytes()
    assert font_manager.fontManager.ttflist == known
