"""What a model can do once it has its rows, and how a saved one gets them back."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cloglog_cli.commands.models import fit_with_notes
from cloglog_cli.core.errors import InputError
from cloglog_cli.core.options import as_given, choice, option
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.frame import digests
from cloglog_cli.frame.encoding import design_of
from cloglog_cli.frame.model_frame import ModelFrame, read_frame
from cloglog_cli.inference.fit import Fit
from cloglog_cli.inference.limits import WaldLimits
from cloglog_cli.model.fitted import Fitted

_SAME_MAXIMUM = 1e-7  # relative, in the log-likelihood


def data_option() -> Any:
    return option(
        "FILE", "The rows that a saved model was fitted to, for profile limits.", as_given
    )


def intervals_option(help: str) -> Any:
    return choice("KIND", help, "kind of interval", ("profile", "wald"))


def is_same_input(one: object, other: object) -> bool:
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.path.abspath(one) == os.path.abspath(other)
    return one is other and one is not None


def _frame_of(model: Fitted, data: Data, reading: ReadOptions) -> ModelFrame:
    """By the saved terms, so that other columns in the file do not matter."""
    assert model.schema.response is not None
    side = " + ".join(["1", *map(str, model.encoding.variables)])
    frame = read_frame(
        data, [f"{model.schema.response.node} ~ {side}"], [model.spec], reading, spans=True
    )
    group = model.groups.of_rows(frame.data)
    return replace(frame, groups=model.groups, group=group, dropped=model.estimates.rows_dropped)


def with_rows(model: Fitted, data: Data, reading: ReadOptions) -> Fit:
    """The model's maximum is found again. Any other rows than its own are refused."""
    if model.is_equation:
        raise InputError("--data gives a saved model its rows. An equation was not fitted to any.")
    frame = _frame_of(model, data, reading)
    refusal = InputError(
        "--data does not hold the rows that the model was fitted to "
        f"({model.estimates.rows.sum():,} then, {frame.rows:,} now). Give the same data, with "
        "any options that were used to read them."
    )
    if digests.differ(model.digests, digests.digests_of(frame, model.encoding.uses, model.spec.by)):
        raise refusal
    spec = replace(model.spec, intervals="wald")
    design = design_of(frame, model.encoding)
    fit = fit_with_notes(
        frame, model.formula, model.encoding, design, spec, complete=False, keep_maxima=True
    )
    then, now = model.estimates, fit.model.estimates
    gap = np.abs(then.log_likelihood - now.log_likelihood) / (1 + np.abs(then.log_likelihood))
    if not np.array_equal(then.rows, now.rows) or (gap > _SAME_MAXIMUM).any():
        raise refusal
    # Its own table stays as it was saved. Only the cells' bounds may have been missing from it.
    estimates = then._replace(undetermined=now.undetermined, point=now.point)
    return replace(fit, model=replace(model, estimates=estimates, schema=fit.model.schema))


def limits_for(
    fit: Fit, kind: str | None, level: float, of_coefficients: bool = False
) -> WaldLimits:
    """By default profile limits, wherever they can be had."""
    model, spec = fit.model, fit.model.spec
    maxima = None if fit.rows is None else fit.rows.maxima
    if spec.covariance == "robust":
        if kind == "profile":
            raise InputError("Robust errors have no profile limits. Use --intervals wald.")
        return WaldLimits(model, level)
    if maxima is not None:
        from cloglog_cli.inference.profile_limits import ProfileLimits, WaldLimitsWithRows

        return (WaldLimitsWithRows if kind == "wald" else ProfileLimits)(fit, maxima, level)
    are_stored = of_coefficients and spec.wants_profile and level == spec.level
    if kind == "profile" and model.is_equation:
        raise InputError("An equation has no data, and so no intervals.")
    if kind == "profile" and not are_stored:
        raise InputError(
            "Profile limits need the rows that the model was fitted to. Add --data FILE."
        )
    return WaldLimits(model, level, prefer_stored=kind != "wald")
