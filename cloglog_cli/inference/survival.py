"""Under --duration: the cumulative hazard over periods 1 to K, as a sum over those periods."""

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, spans
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference.parameters import Parameters
from cloglog_cli.inference.risks import known_curve, new_rows, observed_risk
from cloglog_cli.inference.taylor import Taylor
from cloglog_cli.model.fitted import Fitted

_CELLS_AT_ONCE = 1 << 20


def cumulative_hazard(
    model: Fitted, data: Dataset, group: Ints, last: Floats, parameters: Parameters
) -> Taylor:
    """-log S for each row, up to its `last` period. Periods are never all held at once.

    A period in which separation puts the hazard at zero adds no error, as in Greenwood's formula.
    """
    counts = last.astype(np.intp)
    ends = np.cumsum(counts)
    total = parameters.taylor(np.zeros(data.size), np.zeros((data.size, 0)))
    step = _CELLS_AT_ONCE // (model.width + 2) ** (1 + parameters.curved)
    for span in spans(int(counts.sum()), max(step, 1)):
        places = np.arange(span.start, span.stop)
        source = np.searchsorted(ends, places, side="right")
        periods = data.take(source).with_columns({PERIOD: places + 1.0 - (ends - counts)[source]})
        at = parameters.take(source)
        eta = new_rows(model, periods, group[source], every_group=True).predictor(at)
        eta = eta.fixed_where(np.isinf(eta.value))
        hazard = -observed_risk(model, known_curve(model, periods), at, eta).log_q
        firsts = np.flatnonzero(np.diff(source, prepend=-1))
        for part in ("value", "gradient", "hessian")[: 2 + parameters.curved]:
            getattr(total, part)[source[firsts]] += np.add.reduceat(getattr(hazard, part), firsts)
    return total
