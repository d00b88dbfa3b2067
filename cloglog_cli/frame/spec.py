"""The options that define a fit. A model file holds them as they stand here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cloglog_cli.core.errors import InputError, listing
from cloglog_cli.core.options import (
    Settings,
    assignments,
    choice,
    conditions,
    confidence_level,
    names,
    number,
    option,
    option_table,
    text,
)
from cloglog_cli.formula.expressions import Use, merged
from cloglog_cli.links import adjustments as adjusting
from cloglog_cli.links.families import FAMILIES, Family
from cloglog_cli.links.registry import LINKS, Link

PERIOD = "period"  # the column that --duration makes


def level_option() -> Any:
    return option("P", "The confidence level (default 0.95).", confidence_level, default=0.95)


def where_option() -> Any:
    return option(
        "CONDITION",
        "Keep only the rows that meet it, as in 'age >= 65 & sex == \"F\"'.",
        conditions,
        repeatable=True,
    )


def _references(given: Settings, flag: str) -> dict[str, str]:
    return {name: str(level) for name, level in assignments(given, flag).items()}


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Defaults that depend on other options are empty until `resolved` fills them in."""

    link: str = option(
        "LINK",
        "The link (default cloglog; log for Poisson). 'cloglog --help' lists them.",
        default="",
        choices=LINKS,
    )
    family: str = choice(
        "NAME",
        "binomial (default), quasibinomial, poisson or quasipoisson.",
        "family",
        FAMILIES,
        default="binomial",
    )
    intervals: str = choice(
        "KIND",
        "both (default), wald, profile or none.",
        "kind of interval",
        ("both", "wald", "profile", "none"),
        default="both",
    )
    level: float = level_option()
    event: str | None = option(
        "LABEL",
        "Which label of the response is the event.",
        lambda given, flag: text(given, flag).strip(),
    )
    where: str | None = where_option()
    weights: str | None = option("COLUMN", "Prior weights; for a proportion, its trials.")
    reference: Mapping[str, str] = option(
        "COLUMN=LEVEL",
        "A factor's reference level. Repeatable.",
        _references,
        default={},
        repeatable=True,
    )
    duration: str | None = option(
        "COLUMN",
        "Discrete-time survival: each row was followed for this many periods. The formula may "
        f"use '{PERIOD}'.",
    )
    by: tuple[str, ...] = option(
        "COLUMN[,COLUMN]", "One fit for each group.", names, default=(), repeatable=True
    )
    firth: bool = option(None, "Firth's penalty, which keeps estimates finite under separation.")
    heterogeneity: float | None = option(
        "P", "Scale the errors by Pearson/df if the lack-of-fit p-value is below P.", number
    )
    covariance: str = choice(
        "KIND",
        "expected (default), observed (default with an estimated asymptote) or robust.",
        "covariance",
        ("expected", "observed", "robust"),
        default="",
    )
    cluster: str | None = option(
        "COLUMN", "Robust errors for rows that are correlated within this column."
    )
    adjustments: adjusting.Adjustments = option_table(adjusting.OPTIONS)

    @property
    def distribution(self) -> Family:
        return FAMILIES[self.family]

    @property
    def base_link(self) -> Link:
        return self.distribution.links[self.link]

    @property
    def estimated(self) -> tuple[str, ...]:
        return adjusting.estimated(self.adjustments)

    @property
    def wants_profile(self) -> bool:
        return self.intervals in ("both", "profile") and self.covariance != "robust"

    def for_likelihood_only(self) -> "Spec":
        """For a refit of which only the maximum is wanted."""
        return replace(self, intervals="none", covariance="expected", cluster=None)

    def column_uses(self) -> dict[str, Use]:
        """The columns that options name, and how each is read."""
        numbers = [self.weights, self.duration, *adjusting.columns(self.adjustments).values()]
        labels = [*self.by, self.cluster]
        return merged(
            dict.fromkeys(filter(None, names), use)
            for names, use in ((labels, Use.LABEL), (numbers, Use.NUMBER))
        )

    def resolved(self) -> "Spec":
        """With every default filled in and any shorthand link spelt out; checked."""
        link, adjustments = adjusting.resolve(
            self.link or next(iter(self.distribution.links)), self.adjustments
        )
        usual = "observed" if adjusting.estimated(adjustments) else "expected"
        covariance = self.covariance or ("robust" if self.cluster else usual)
        spec = replace(self, link=link, adjustments=adjustments, covariance=covariance)
        check_spec(spec)
        return spec


def check_spec(spec: Spec) -> None:
    family = spec.distribution
    if spec.link not in family.links:
        raise InputError(f"--family {family.name} takes the links {listing(family.links)}.")
    robust = spec.covariance == "robust"
    conflicts = {
        f"--family {family.name} takes no adjustments: they describe probabilities. For a rate, "
        "add offset(log(T)) to the formula.": family.counts and spec.adjustments,
        "--cluster gives robust errors. Leave out --covariance.": spec.cluster and not robust,
        "Robust errors have no profile limits. Use --intervals wald.": (
            robust and spec.intervals == "profile"
        ),
        f"--firth needs a link without edges, which {spec.link} has. Use logit or cloglog.": (
            spec.firth and spec.base_link.bounded
        ),
        "--firth cannot estimate an asymptote. Give --floor and --ceiling as numbers.": (
            spec.firth and spec.estimated
        ),
        "--heterogeneity is a p-value between 0 and 1, such as 0.10.": (
            spec.heterogeneity is not None and not 0 < spec.heterogeneity <= 1
        ),
        "--heterogeneity decides by itself whether to scale the errors. Leave out the quasi "
        "family, --cluster and --covariance robust.": spec.heterogeneity
        and (family.quasi or robust),
        "--duration models the chance of an event in each period. Use a binomial family.": (
            spec.duration and family.counts
        ),
    }
    for message, applies in conflicts.items():
        if applies:
            raise InputError(message)
