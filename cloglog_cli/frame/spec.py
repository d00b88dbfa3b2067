"""What was asked for: the checked options of a fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cloglog_cli.core.errors import InputError, choose, listing
from cloglog_cli.core.options import Settings, assignments
from cloglog_cli.links import adjustments as adjusting
from cloglog_cli.links.families import FAMILIES, Family
from cloglog_cli.links.registry import Link

PERIOD = "period"  # the column that --duration makes
COVARIANCES = ("expected", "observed", "robust")
INTERVALS = ("both", "wald", "profile", "none")


class Spec(NamedTuple):
    link: str = "cloglog"
    family: str = "binomial"
    adjustments: Mapping[str, float | str] = {}
    event: str | None = None
    weights: str | None = None
    reference: Mapping[str, str] = {}
    duration: str | None = None
    by: tuple[str, ...] = ()
    firth: bool = False
    heterogeneity: float | None = None
    covariance: str = "expected"
    cluster: str | None = None
    intervals: str = "both"
    level: float = 0.95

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


def checked_level(level: float) -> float:
    if not 1e-3 <= level < 1:
        raise InputError(f"--level is {level:g}; it must be between 0 and 1, as in --level 0.95.")
    return float(level)


def make_spec(
    *,
    link: str | None = None,
    family: str = "binomial",
    event: object = None,
    weights: str | None = None,
    reference: Settings = None,
    duration: str | None = None,
    by: str | Sequence[str] | None = None,
    firth: bool = False,
    heterogeneity: float | None = None,
    covariance: str | None = None,
    cluster: str | None = None,
    intervals: str = "both",
    level: float = 0.95,
    **adjustments: float | str | None,
) -> Spec:
    """The spec for these options, under the names that the commands and Python share."""
    distribution = FAMILIES[choose("family", family, FAMILIES)]
    base, resolved = adjusting.resolve(link or next(iter(distribution.links)), adjustments)
    default = "robust" if cluster else "observed" if adjusting.estimated(resolved) else "expected"
    groups = [by] if isinstance(by, str) else list(by or ())
    spec = Spec(
        base,
        distribution.name,
        resolved,
        None if event is None else str(event).strip(),
        weights,
        {name: str(value) for name, value in assignments(reference, "--reference").items()},
        duration,
        tuple(dict.fromkeys(name.strip() for names in groups for name in names.split(","))),
        bool(firth),
        heterogeneity,
        choose("covariance", covariance or default, COVARIANCES),
        cluster,
        choose("kind of interval", intervals, INTERVALS),
        checked_level(level),
    )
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
