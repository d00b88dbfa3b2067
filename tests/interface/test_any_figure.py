"""Seeded combinations of models and plot options, on small and awkward data: none is a crash."""

import os
import random
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from cloglog_cli.links.registry import LINKS

SEEDS = int(os.environ.get("CLOGLOG_FIGURE_SEEDS", "25"))
SIDES = ["1", "x", "log(dose)", "g", "g * log(dose)", "x + g + h", "dose + x", "factor(week)"]
SIDES += ["offset(log(m))", "poly(x, 2) + h", "cut(x, c(-9, 0, 9)) + log(dose)"]
MODELS = [
    ("y/n", ""),
    ("y/n", "--floor estimate"),
    ("y/n", "--floor 0.1 --ceiling estimate"),
    ("y/n", "--pool-size m"),
    ("y/n", "--frequency m"),
    ("y", "--family poisson"),
    ("y > 0", "--survival-exposure m"),
    ("y > 0", "--sensitivity 0.9"),
    ("y > 0", "--duration m"),
]
QUESTIONS = ["", "--dose dose", "--pairs g", "--slope x --over data.csv", "--at dose=0:8:9"]
QUESTIONS += ["--at x=-2:2:9 --versus x=0 --measure odds_ratio", "--dose dose --at g=a,b"]
GRID = "--at x=0:1:9 --at dose=0,2 --at g=a --at m=2 --at h=0 --at week=22 --at period=1,2"
COLUMNS = ["x", "dose", "g", "h", "week", "m", "period"]


def write_data(seed):
    draw = np.random.default_rng(seed)
    size = draw.choice([3, 12, 60])
    data = pd.DataFrame(
        {
            "x": draw.normal(size=size).round(2),
            "dose": draw.choice([0, 1, 2, 4, 80][draw.integers(2) :], size),
            "g": draw.choice(["a", "b", "c"], size),
            "h": draw.integers(0, 2, size),
            "week": draw.integers(20, 27, size),
            "m": draw.integers(1, 9, size),
            "n": draw.choice([1, 10]),
        }
    )
    risk = [0, 0.05, 0.4, data.x > 0, data.g == "a"][draw.integers(5)]
    data.assign(y=draw.binomial(data.n, risk * (data.dose > 0))).to_csv("data.csv", index=False)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_figure_is_a_crash(cloglog, seed):
    write_data(seed)
    pick = random.Random(seed).choice
    response, model = pick(MODELS)
    side, by = pick(SIDES), pick(["", "", "--by g", "--by week", "--by h,g"])
    link = "" if "poisson" in model else pick(["", f"--link {pick(list(LINKS))}"])
    fitting = f"data.csv {shlex.quote(f'{response} ~ {side}')} {model} {by} {link}"
    if cloglog(f"fit {fitting} --intervals wald --save m.json").status == 2:
        return
    used = [name for name in COLUMNS if name in re.findall(r"\w+", fitting)] or COLUMNS
    for line in [
        f"fit {fitting} --intervals wald",
        f"compare {fitting} --link logit" if "poisson" not in model else "compare m.json m.json",
        pick(["compare m.json m.json", "predict m.json data.csv --data data.csv"]),
        f"predict m.json {pick(['data.csv', GRID])}",
        f"interpret {pick(['m.json', fitting])} --intervals wald {pick(QUESTIONS)}",
    ]:
        options = [
            f"{pick(['--x', '--colour', '--panel'])} {pick(used)}"
            for _ in range(pick([0, 0, 1, 2]))
        ]
        options.append(pick(["", "", "--y-scale link", "--y-scale percent", "--x-scale log"]))
        line = f"{line} {' '.join(options)} --plot {pick(['-', '-', 'plot.svg'])}"
        outcome = cloglog(line)
        assert outcome.status in (0, 2, 3), line
        assert "does not fit" not in outcome.err, line
