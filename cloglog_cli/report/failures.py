"""Why a fit failed, in words."""

import numpy as np

from cloglog_cli.frame.model_frame import Sample
from cloglog_cli.frame.spec import Spec
from cloglog_cli.model.estimates import Failure

_CONTRADICTION = "The control rows contradict the model"
_ADD_ASYMPTOTE = (
    "For a natural response under a rising curve, add --floor estimate; "
    "under a falling one, --ceiling estimate."
)


def failure_in_words(failure: Failure, spec: Spec, frame: Sample, control_row: int) -> str:
    """`control_row` is the row at fault, where the failure is an impossible control."""
    match failure:
        case Failure.NO_ROWS:
            return "No row is complete."
        case Failure.INFEASIBLE:
            return (
                f"No coefficients make every row's outcome possible under the {spec.link} link. "
                "Check the offset, or add an intercept."
            )
        case Failure.SLOPES_FROM_CONTROLS:
            return f"{_CONTRADICTION}: the other rows do not slope towards them. {_ADD_ASYMPTOTE}"
        case Failure.IMPOSSIBLE_CONTROL:
            advice = _ADD_ASYMPTOTE
            if not np.isinf(spec.base_link.domain).any():
                advice = "This link has no such limit. Use another link, or remove the row."
            events, trials = frame.response.events[control_row], frame.response.trials[control_row]
            return (
                f"{_CONTRADICTION}: at {frame.data.place(control_row)} a term is infinite, as "
                f"log(0) is, so the row lies at the curve's limit, where {events:g} events in "
                f"{trials:g} cannot happen. {advice}"
            )
    return "The search did not reach a maximum. Try fewer terms, or --firth."
