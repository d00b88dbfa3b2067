"""Each command draws each kind of model, to a file of each kind and to the terminal."""

from xml.etree import ElementTree

import pytest
from driving import BEETLES, write
from matplotlib.image import imread

# Each model, and words that its curve and its forest plot must show.
MODELS = {
    BEETLES: ("concentration", "concentration"),
    "budworm.csv 'dead/n ~ sex'": ("sex", "sexM"),
    "budworm.csv 'dead/n ~ sex * log2(dose)'": ("dose", "sexM:log2(dose)"),
    "budworm.csv 'dead/n ~ log(dose)' --by sex": ("dose", "log(dose)"),
    "controls.csv 'dead/n ~ log10(dose)' --floor estimate": ("dose", "log10(dose)"),
    "birthwt.csv 'low ~ age + factor(race)'": ("age", "factor(race)3"),
    "endometrial.csv 'HG ~ EH + NV'": ("EH", "NV"),
    "rossi.csv 'arrest ~ period + fin' --duration week": ("week", "finyes"),
    "mosquitoes.csv 'positive ~ week' --pool-size pool_size": ("week", "week"),
}


def svg_words(cloglog, workdir, line):
    """The words that the SVG holds as text."""
    outcome = cloglog(f"{line} --plot plot.svg")
    assert outcome.status == 0, outcome.err
    texts = ElementTree.parse(workdir / "plot.svg").iterfind(".//{*}text")
    return " ".join("".join(each.itertext()) for each in texts)


def in_terminal(cloglog, line):
    outcome = cloglog(f"{line} -q --format csv --plot -")
    assert outcome.out == cloglog(f"{line} --format csv").out, "the plot got into the table"
    assert max(map(len, outcome.err.splitlines())) <= 80
    return outcome.err


@pytest.mark.parametrize("arguments", MODELS)
def test_every_kind_of_model_is_svg_words(cloglog, workdir, arguments):
    axis, term = MODELS[arguments]
    for line, word in [
        (f"fit {arguments} --intervals wald --save model.json", axis),
        ("interpret model.json", term),
        (f"compare {arguments} --link cloglog --link probit", "probit"),
    ]:
        assert word in svg_words(cloglog, workdir, line), line
        assert word in in_terminal(cloglog, line), line


@pytest.mark.parametrize("line", [f"fit {BEETLES}", f"compare {BEETLES}", "interpret model.json"])
def test_png_and_pdf(cloglog, model, workdir, line):
    assert cloglog(f"{line} --plot plot.PNG") == cloglog(f"{line} --plot plot.pdf") == cloglog(line)
    pixels = imread("plot.PNG")[..., :3]
    assert pixels.shape[1] >= 600
    assert 0.005 < (pixels.min(axis=2) < 0.9).mean() < 0.5, "blank, or not on white"
    document = (workdir / "plot.pdf").read_bytes()
    assert document.startswith(b"%PDF-")
    assert document.rstrip().endswith(b"%%EOF")
    assert b"/CIDFontType2" in document and b"/Type3" not in document


def test_a_poisson_curve_is_not_called_a_probability(cloglog, workdir):
    words = svg_words(cloglog, workdir, "fit counts.csv 'z ~ x' --family poisson").lower()
    assert "mean" in words
    assert "probability" not in words


def test_labels_stay_text_in_a_plot(cloglog, workdir):
    labels = [r"$\oops$", "_hidden", "<b>&", "対照"]
    rows = (f"{label},{x},{2 * x + at},20\n" for at, label in enumerate(labels) for x in (1, 2, 3))
    write("data.csv", "g,x,y,n\n" + "".join(rows))
    words = svg_words(cloglog, workdir, "fit data.csv 'y/n ~ x + g'")
    assert [label for label in labels if label not in words] == []
