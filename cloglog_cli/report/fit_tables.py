"""A model's coefficient and summary tables."""

import numpy as np

from cloglog_cli.core.arrays import Array, Floats, Mask, norm
from cloglog_cli.core.columns import Columns
from cloglog_cli.inference.distributions import critical_value, two_sided_p
from cloglog_cli.model.fitted import Fitted


def standard_errors(model: Fitted) -> Floats:
    estimates = model.estimates
    regular = np.isfinite(estimates.estimate) & ~estimates.at_bound
    return np.where(regular, norm(estimates.root), np.nan)


def coefficient_table(model: Fitted) -> Columns:
    estimates, terms = model.estimates, model.terms()
    estimate, error = estimates.estimate, standard_errors(model)
    statistic = np.where(error > 0, estimate / error, np.nan)
    margin = error * critical_value(model.spec.level, model.test_df())[:, None]
    if model.spec.intervals not in ("both", "wald"):
        margin = margin * np.nan
    figures = {
        "term": terms,
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided_p(statistic, model.test_df()[:, None]),
        "wald_low": estimate - margin,
        "wald_high": estimate + margin,
        "profile_low": estimates.profile_low,
        "profile_high": estimates.profile_high,
    }
    shown = terms.astype(bool)
    group = np.nonzero(shown)[0]
    status = {"status": estimates.status[group]} if model.groups else {}
    return model.keyed(group, {name: column[shown] for name, column in figures.items()} | status)


def counts(values: Array, known: Mask) -> Array:
    """Whole numbers, blank where they are not known."""
    return values if known.all() else np.where(known, values.astype(object), None)  # type: ignore[call-overload]


def summary_columns(model: Fitted) -> Columns:
    estimates, spec = model.estimates, model.spec
    fitted = ~estimates.failed
    family = np.full(estimates.groups, spec.family, object)
    family[estimates.quasi] = "quasi" + spec.family.removeprefix("quasi")
    likelihood = np.where(estimates.quasi, np.nan, estimates.log_likelihood)
    return {
        "status": estimates.status,
        "link": np.full(estimates.groups, spec.link, object),
        "family": family,
        "rows": estimates.rows,
        "rows_dropped": estimates.rows_dropped,
        "parameters": counts(estimates.parameters, fitted),
        "df_residual": counts(estimates.df_residual, fitted),
        "log_likelihood": likelihood,
        "deviance": estimates.deviance,
        "null_deviance": estimates.null_deviance,
        "pearson": estimates.pearson,
        "dispersion": estimates.dispersion,
        "aic": 2 * estimates.parameters - 2 * likelihood,
        "bic": np.log(estimates.rows) * estimates.parameters - 2 * likelihood,
        "iterations": counts(estimates.iterations, fitted),
    }


def summary_table(model: Fitted) -> Columns:
    return model.keyed(np.arange(model.estimates.groups), summary_columns(model))
