"""The model file: what a model adds to its report's JSON, and the checked way back."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson

from cloglog_cli.core.arrays import Array, Floats
from cloglog_cli.core.columns import Columns, text_column
from cloglog_cli.core.errors import InputError
from cloglog_cli.data import source
from cloglog_cli.fitting.separation.cones import Cone
from cloglog_cli.formula.encoding import Encoding, Levels, check_width
from cloglog_cli.formula.expressions import check_variable, learning_calls
from cloglog_cli.formula.syntax import parse_expression
from cloglog_cli.formula.terms import Terms
from cloglog_cli.frame.spec import Spec, check_spec
from cloglog_cli.model.estimates import STATUSES, Estimates, Undetermined, blank_estimates
from cloglog_cli.model.fitted import Fitted

FORMAT_VERSION = 1
TABLES = ("coefficients", "summary")


def _listed(array: Array) -> Any:
    """Nested lists for strict JSON: infinities are "Inf" and "-Inf", and NaN is null."""
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    cells = array.astype(object)
    cells[np.isnan(array)], cells[np.isposinf(array)], cells[np.isneginf(array)] = (
        None,
        "Inf",
        "-Inf",
    )
    return cells.tolist()


def _are_numbers(cells: list[Any]) -> bool:
    kinds = set(map(type, cells))
    if str in kinds and not {cell for cell in cells if type(cell) is str} <= {"Inf", "-Inf"}:
        return False
    return kinds <= {float, int, str, type(None)}


def _checksum(section: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]) -> str:
    """Of the values, not of their spelling, so that reformatting the JSON does no harm."""
    digest = hashlib.sha256()

    def feed(value: Any) -> None:
        if isinstance(value, Mapping):
            for key in sorted(value):
                digest.update(key.encode())
                feed(value[key])
            return
        cells = value if isinstance(value, np.ndarray) else np.array(value, object)
        if cells.dtype != object or _are_numbers(cells.ravel().tolist()):
            numbers = cells.astype(float) + 0.0
            digest.update(repr(cells.shape).encode())
            digest.update(np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes())
        else:
            digest.update(orjson.dumps(cells.tolist()))

    filled = {name: table for name, table in tables.items() if any(map(len, table.values()))}
    feed({"model": section, **filled})
    return digest.hexdigest()


def members(model: Fitted, tables: Mapping[str, Columns]) -> dict[str, Any]:
    """What stands beside the tables and the notes."""
    encoding, estimates = model.encoding, model.estimates
    arrays = estimates.arrays()
    if np.array_equal(estimates.leverage_root, estimates.root, equal_nan=True):
        del arrays["leverage_root"]
    section = {
        "formula": model.formula,
        "response": model.response,
        "event": model.event,
        "options": {**asdict(model.spec), "by": list(model.spec.by)},
        "intercept": encoding.terms.intercept,
        "terms": [[str(variable) for variable in term] for term in encoding.terms.terms],
        "offsets": [str(offset) for offset in encoding.terms.offsets],
        "levels": {
            name: {"labels": found.labels, "table": found.table.tolist()}
            for name, found in encoding.levels.items()
        },
        "learned": {name: _listed(state) for name, state in encoding.learned.items()},
        "groups": {name: labels.tolist() for name, labels in model.groups.items()},
        "estimates": {name: _listed(array) for name, array in arrays.items()},
        "undetermined": {
            str(group): {
                "directions": _listed(found.directions),
                "facets": _listed(found.cone.essential().facets),
                "cells": _listed(found.cells),
                "bounds": _listed(found.bounds),
            }
            for group, found in estimates.undetermined.items()
        },
        "ranges": {name: _listed(extremes) for name, extremes in model.ranges.items()},
        "digests": dict(model.digests),
    }
    return {
        "format_version": FORMAT_VERSION,
        "model": section,
        "checksum": _checksum(section, tables),
    }


def load(path: str) -> Fitted:
    name = source.display_name(path)
    advice = "Make it again with: cloglog fit DATA FORMULA --save MODEL.json"
    text = b"".join(source.blocks(path)).removeprefix(b"\xef\xbb\xbf")
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        fault = (
            f"is cut short or damaged at line {error.lineno}"
            if text.lstrip()[:1] == b"{"
            else "is not a model file: it is not JSON"
        )
        raise InputError(f"{name} {fault}. {advice}") from error
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not a model file: it has no format_version. {advice}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {version}, from a newer cloglog; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade cloglog."
        )
    try:
        tables = {table: _columns(document[table]) for table in TABLES}
        if _checksum(document["model"], tables) != document["checksum"]:
            raise ValueError("its checksum does not match")
        return _model(document["model"], [str(note) for note in document["notes"]])
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"The model file {name} was edited or damaged: {fault}. {advice}"
        ) from error


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def _floats(value: Any, *shape: int) -> Floats:
    return np.array(value, float).reshape(shape)


def _model(section: dict[str, Any], notes: list[str]) -> Fitted:
    spec = Spec(**{**section["options"], "by": tuple(section["options"]["by"])})
    check_spec(spec)
    groups = len(section["estimates"]["status"])
    terms = Terms(
        bool(section["intercept"]),
        tuple(tuple(map(parse_expression, term)) for term in section["terms"]),
        tuple(map(parse_expression, section["offsets"])),
    )
    for variable in terms.variables():
        check_variable(variable)
    levels = {
        name: Levels(found["labels"], np.array(found["table"], np.intp).reshape(groups, -1))
        for name, found in section["levels"].items()
    }
    learned = {
        str(call): _floats(section["learned"][str(call)], groups, -1)
        for call in learning_calls(terms.variables())
    }
    encoding = Encoding(terms, levels, learned)
    check_width(encoding)
    return Fitted(
        spec,
        section["formula"],
        section["response"],
        section["event"],
        encoding,
        {name: text_column(section["groups"][name]).reshape(groups) for name in spec.by},
        _estimates(section, groups, encoding.width(), len(spec.estimated)),
        {name: _floats(extremes, groups, 2) for name, extremes in section["ranges"].items()},
        section["digests"],
        notes,
    )


def _estimates(section: dict[str, Any], groups: int, width: int, asymptotes: int) -> Estimates:
    stored = {"leverage_root": section["estimates"]["root"], **section["estimates"]}
    estimates = blank_estimates(groups, width + asymptotes)
    for name, array in estimates.arrays().items():
        if name in stored:
            array[:] = np.array(stored[name], array.dtype).reshape(array.shape)
    if not set(estimates.status) <= set(STATUSES):
        raise ValueError("it has an unknown status")
    undetermined = {}
    for group, found in section["undetermined"].items():
        directions = _floats(found["directions"], width, -1)
        facets = _floats(found["facets"], len(found["facets"]), directions.shape[1])
        cells = _floats(found["cells"], len(found["cells"]), width)
        undetermined[int(group)] = Undetermined(
            directions, Cone(facets), cells, _floats(found["bounds"], len(cells))
        )
    return estimates._replace(undetermined=undetermined)
