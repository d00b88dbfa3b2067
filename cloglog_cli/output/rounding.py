"""Columns as text for people: enough digits to be true, and few enough to be read."""

import re

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.columns import Columns
from cloglog_cli.output.style import printable
from cloglog_cli.report.tables import Table

_FIXED = dict.fromkeys(["statistic", "log_likelihood", "aic", "aicc", "bic", "delta_aic"], 2) | {
    "weight": 3
}
_P_VALUES = ("p_value", "lack_of_fit_p")
_ON_ONE_SCALE = ("estimate", "std_error", "wald_low", "wald_high", "profile_low", "profile_high")


def _decimals(sizes: Floats, digits: int) -> Floats:
    """The decimals that show this many digits of each size; NaN where that means nothing."""
    usable = np.isfinite(sizes) & (sizes != 0)
    return np.where(
        usable, digits - 1 - np.floor(np.log10(np.abs(np.where(usable, sizes, 1)))), np.nan
    )


def _spell(value: float, decimals: int, digits: int) -> str:
    if value != value:
        return ""
    if value in (0, np.inf, -np.inf):
        return "0" if value == 0 else "Inf" if value > 0 else "-Inf"
    if (abs(value) < 1e-4 and decimals > digits + 3) or (abs(value) >= 1e7 and decimals < 0):
        exponent = int(f"{value:e}".partition("e")[2])
        return f"{value:.{max(decimals + exponent, 0)}e}"
    return f"{value:.{max(decimals, 0)}f}"


def _interval_width(columns: Columns, name: str) -> Floats:
    stem = name.removesuffix("_low").removesuffix("_high")
    ends = (
        ("low", "high") if name in ("estimate", "low", "high") else (f"{stem}_low", f"{stem}_high")
    )
    if all(end in columns and columns[end].dtype.kind == "f" for end in ends):
        return np.asarray(columns[ends[1]] - columns[ends[0]])
    return np.full(len(columns[name]), np.nan)


def _numbers(columns: Columns, name: str, digits: int) -> list[str]:
    values = columns[name]
    if name in _P_VALUES:
        return [
            ""
            if p != p
            else "<1e-300"
            if p < 1e-300
            else f"{p:.1e}"
            if p < 1e-4
            else f"{p:.4f}"
            if p < 0.1
            else f"{p:.3f}"
            for p in values.tolist()
        ]
    if name in _FIXED:
        return [_spell(value, _FIXED[name], digits) for value in values.tolist()]
    if "std_error" in columns and name in _ON_ONE_SCALE:
        row = np.array([columns[each] for each in _ON_ONE_SCALE if each in columns])
        largest = np.where(np.isfinite(row), np.abs(row), 0).max(axis=0)
        decimals = np.fmax(
            np.fmax(_decimals(largest, digits), _decimals(columns["std_error"], 3)),
            _decimals(values, 1),
        )
    else:
        # 0.99997 must not print as 1.000, nor an estimate the same as its limits.
        from_one = np.minimum(_decimals(np.where(np.abs(values - 1) > 1e-13, values - 1, 0), 2), 14)
        decimals = np.fmax(_decimals(values, digits), from_one)
        resolving = np.minimum(_decimals(_interval_width(columns, name), 2), _decimals(values, 14))
        decimals = np.fmax(decimals, resolving)
        if name.endswith(("deviance", "pearson")):
            values, decimals = np.round(values, 9), np.clip(decimals, 2, 4)
    places = np.nan_to_num(decimals).astype(int).tolist()
    return [
        _spell(value, count, digits) for value, count in zip(values.tolist(), places, strict=True)
    ]


def _as_stated(values: list[float]) -> list[str]:
    return ["" if value != value else f"{value:.15g}".replace("inf", "Inf") for value in values]


def rounded(table: Table, digits: int = 4) -> dict[str, tuple[list[str], bool]]:
    """Each column's cells, and whether they are numbers. Text is made printable."""
    columns, found = table.flattened(), {}
    names = list(columns)
    # What the user gave comes back with the digits that they gave.
    given = names.index("measure") if "measure" in names else int(names[-1] == "slope")
    stated = {*names[:given], "per"}
    for name, column in columns.items():
        values = column.tolist()
        if column.dtype.kind == "f":
            with np.errstate(all="ignore"):
                found[name] = (
                    _as_stated(values) if name in stated else _numbers(columns, name, digits),
                    True,
                )
        else:
            text = ["" if value is None else printable(str(value)) for value in values]
            are_numbers = all(re.fullmatch(r"-?[\d.]*", cell) for cell in set(text))
            found[name] = text, are_numbers and any(text)
    return found
