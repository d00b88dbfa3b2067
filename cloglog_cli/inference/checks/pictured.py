"""The figures that are drawn to check a model. Each is for some of the predicted rows."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.inference.checks.predicted import Predicted
from cloglog_cli.inference.checks.scores import Ranking
from cloglog_cli.inference.distributions import critical_value

_MOST_UNBINNED = 20  # distinct predictions
_BINS = 10
_MOST_DRAWS = 1_000_000  # of the copies that frequencies or weights stand for


class Bins(NamedTuple):
    """Each is (bins,), per trial."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def calibration_bins(rows: Predicted, own: Ints, rank: Ints, level: float) -> Bins:
    """Tenths of the trials, by their `rank`, with Wilson's score limits or their Poisson form."""
    trials = rows.trials[own]
    place = rank - rank.min()
    if place.max() >= _MOST_UNBINNED:
        sizes = np.bincount(place, trials)
        place = (_BINS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)[place]
    size = np.bincount(place, trials)
    observed = np.bincount(place, rows.events[own]) / size
    share = critical_value(level, np.array([np.inf])) ** 2 / size
    bounded = 0.0 if rows.spec.distribution.counts else 1.0
    margin = np.sqrt(share * observed * (1 - bounded * observed) + share**2 / 4)
    low, high = (
        (observed + share / 2 + each) / (1 + bounded * share) for each in (-margin, margin)
    )
    predicted = np.bincount(place, trials * np.exp(rows.log_p[own])) / size
    low = np.where(observed == 0, 0.0, low)
    high = np.where((observed == 1) & bool(bounded), 1.0, high)
    return Bins(*(each[size > 0] for each in (predicted, observed, low, high)))


def roc_curve(ranks: Ranking, stratum: int) -> tuple[Floats, Floats]:
    """The false and the true positive rates, from (0, 0) to (1, 1)."""
    own = np.flatnonzero(ranks.stratum == stratum)[::-1]
    false, true = (np.append(0, np.cumsum(each[own])) for each in (ranks.others, ranks.events))
    return false / false[-1], true / true[-1]


def quantile_residuals(
    rows: Predicted, own: Ints, is_grouped: bool, weights: Floats | float = 1.0
) -> tuple[Ints, Floats]:
    """Dunn and Smyth (1996): standard normal if the model is true. Gives their rows too.

    Each copy of a row has its own. `weights` are those that count no trials: a survey's. The
    random part is seeded, so that a plot repeats.
    """
    from scipy import special

    is_count = rows.spec.distribution.counts
    frequency = rows.problem.frequency
    copies = weights * (np.ones(len(own)) if frequency is None else frequency[own])
    if not is_grouped and not is_count:
        copies = rows.trials[own]
    copies = copies * (rows.trials[own] > 0)
    ends = np.cumsum(copies)
    count = int(min(max(round(ends[-1]), np.count_nonzero(copies)), _MOST_DRAWS))
    drawn = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
    own = own[drawn]
    events = np.round(rows.events[own] / copies[drawn])
    trials = rows.trials[own] / copies[drawn]
    p, q = np.exp(rows.log_p[own]), np.exp(rows.log_q[own])

    def tails(most: Floats) -> tuple[Floats, Floats]:
        """The chances of at most so many events, and of more."""
        if is_count:
            below, above = special.pdtr(most, trials * p), special.pdtrc(most, trials * p)
        else:
            rest = np.round(trials) - most
            below = np.where(rest > 0, special.betainc(rest, most + 1, q), 1.0)
            above = np.where(rest > 0, special.betainc(most + 1, rest, p), 0.0)
        return np.where(most < 0, 0.0, below), np.where(most < 0, 1.0, above)

    share = np.random.RandomState(0).uniform(size=count)
    below, above = (
        share * fewer + (1 - share) * as_many
        for fewer, as_many in zip(tails(events - 1), tails(events), strict=True)
    )
    return own, np.where(below < above, special.ndtri(below), -special.ndtri(above))
