"""Under --duration: survival as it was observed, with no model.

This is all that figures know of how a frame holds follow-up time.
"""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.periods import totals_at_risk
from cloglog_cli.frame.spec import PERIOD


def subject_rows(frame: ModelFrame) -> Ints:
    """One of the frame's rows for each subject."""
    return np.flatnonzero(frame.starts_subject())


def last_period(frame: ModelFrame) -> int:
    return int(frame.data.numbers(PERIOD).max())


def life_table(frame: ModelFrame, stratum: Ints, strata: int) -> Floats:
    """(strata, last period + 1): the Kaplan-Meier survival to the end of periods 0, 1, 2 and so on.

    `stratum` is (rows,), with -1 for rows to leave out. Survival is NaN once nobody is at risk.
    """
    kept = stratum >= 0
    width = last_period(frame) + 1
    last = frame.data.numbers(PERIOD)[kept]
    entry = last - 1 if frame.entry is None else frame.entry[kept]
    events, at_risk = (
        totals_at_risk(start, last, part[kept], stratum[kept], (strata, width))
        for start, part in ((last - 1, frame.response.events), (entry, frame.response.trials))
    )
    at_risk[:, 0] = 1
    survival = np.cumprod(1 - events / np.where(at_risk > 0, at_risk, 1), axis=1)
    is_followed = np.cumsum(at_risk[:, ::-1], axis=1)[:, ::-1] > 0
    return np.where(is_followed, survival, np.nan)
