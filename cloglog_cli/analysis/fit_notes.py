"""What a reader must know about a fit before trusting its table. Each note covers all groups."""

import numpy as np

from cloglog_cli.core.arrays import Array, Mask
from cloglog_cli.core.errors import listing
from cloglog_cli.links.adjustments import POWERS
from cloglog_cli.model.estimates import SEPARATED
from cloglog_cli.model.fitted import Fitted

OVERDISPERSED = "The data are overdispersed, or the model fits badly"


def fit_notes(model: Fitted) -> list[str]:
    terms = model.terms()
    return [*_missing_figures(model, terms), *_dispersion(model)]


def _missing_figures(model: Fitted, terms: Array) -> list[str]:
    estimates, spec = model.estimates, model.spec
    is_asymptote = np.arange(terms.shape[1]) >= model.width
    shown = terms.astype(bool) & ~estimates.failed[:, None]

    def about(cells: Mask, text: str) -> list[str]:
        cells = cells & shown
        names = listing(dict.fromkeys(terms[cells].tolist()))
        return model.about(cells.any(axis=1), text.replace("{}", names, 1))

    separated = (estimates.status == SEPARATED)[:, None]
    estimated = ~estimates.collinear
    remedy = "--firth gives finite estimates"
    if spec.estimated:
        remedy += " once the asymptotes are given as numbers"
    elif spec.base_link.bounded:
        remedy += " under a link without edges, such as logit"
    cause = "The data are separated"
    if spec.adjustments.keys() - POWERS:
        cause += " (some observed rates are at or beyond the range that the adjustments allow)"
    no_error = np.isnan(estimates.root).any(axis=2) & np.isfinite(estimates.estimate)
    no_df = estimates.quasi & (estimates.df_residual == 0)
    lost = np.isnan(estimates.profile_low) | np.isnan(estimates.profile_high)
    edge = f"the edge of the {spec.link} link" if spec.base_link.bounded else "a slope of zero"
    return [
        *about(
            separated & estimated & ~np.isfinite(estimates.estimate),
            f"{cause}: the likelihood peaks at infinity in {{}}. "
            f"Profile limits still bound the other side; {remedy}.",
        ),
        *about(
            separated & estimated & np.isnan(estimates.estimate),
            "Not even the sign of {} is determined.",
        ),
        *about(
            estimates.collinear & ~is_asymptote,
            "No estimate for {}: constant, empty or collinear with earlier terms.",
        ),
        *about(
            estimates.collinear & is_asymptote,
            "No estimate for {}: the data cannot tell it apart from the curve, so it is collinear "
            "with the other terms. Add control rows or doses, or give it as a number.",
        ),
        *about(
            estimates.at_bound,
            "The maximum has {} on its bound. The other standard errors treat it as known; the "
            "profile limits do not.",
        ),
        *model.about(
            estimates.on_edge,
            f"The maximum lies on {edge}, where Wald figures do not hold. Use the profile limits.",
        ),
        *model.about(
            no_df,
            "No degrees of freedom are left for the dispersion, so there are no errors or limits.",
        ),
        *about(
            no_error & ~(estimates.on_edge | no_df)[:, None],
            "No standard error for {}: there is too little information at the maximum.",
        ),
        *about(
            lost & estimated & ~no_df[:, None] & spec.wants_profile,
            "A profile limit of {} was not found.",
        ),
    ]


def _dispersion(model: Fitted) -> list[str]:
    estimates, spec = model.estimates, model.spec
    df = np.where(estimates.df_residual > 0, estimates.df_residual, np.nan)
    ratio = estimates.pearson / df
    figures = (
        ""
        if model.groups
        else f" (Pearson χ² = {estimates.pearson[0]:.4g} on {estimates.df_residual[0]:,} df)"
    )
    if spec.heterogeneity:
        factor = "" if model.groups else f" of {ratio[0]:.3g}"
        fitted, threshold = ~estimates.failed, f"{spec.heterogeneity:g}"
        return [
            *model.about(
                estimates.quasi,
                f"Heterogeneity factor{factor} applied, with t limits: the lack-of-fit p-value is "
                f"below {threshold}{figures}.",
            ),
            *model.about(
                fitted & ~estimates.quasi & estimates.grouped,
                "Heterogeneity factor not applied: the lack-of-fit p-value is not below "
                f"{threshold}{figures}.",
            ),
            *model.about(
                fitted & ~estimates.grouped,
                "Heterogeneity factor not applied: lack of fit needs rows with both events and "
                "non-events.",
            ),
        ]
    # Wilson and Hilferty's normal deviate for chi-square; 2.33 is p = 0.01.
    deviate = (np.cbrt(ratio) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    clear = estimates.grouped & (deviate > 2.33) & (ratio > 1.5) & (estimates.deviance > 1.25 * df)
    return model.about(
        clear & ~estimates.quasi & (spec.covariance != "robust"),
        f"{OVERDISPERSED}{figures}, so errors, limits and tests claim too much. "
        f"Consider --family quasi{spec.family}.",
    )
