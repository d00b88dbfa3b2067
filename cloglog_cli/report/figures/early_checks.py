"""What can be said against a model's plot before the model is fitted, which may take long."""

import math

from cloglog_cli.frame.model_frame import ModelFrame
from cloglog_cli.frame.spec import PERIOD, Spec
from cloglog_cli.links import adjustments
from cloglog_cli.report.figures.options import PlotOptions
from cloglog_cli.report.figures.splitting import MOST_COLOURS, check_panels, chosen_columns


def check_curve_figure(spec: Spec, options: PlotOptions, frame: ModelFrame) -> None:
    """Refuse unknown columns, and more groups than could be drawn."""
    groups = frame.groups.labels
    over_time = [PERIOD, spec.duration] if spec.duration else []
    variables = [*(name for terms in frame.terms for name in terms.columns()), *over_time]
    known = [*variables, *adjustments.columns(spec.adjustments).values(), *groups]
    chosen = chosen_columns(options, dict.fromkeys(known))
    if chosen.x is None and set(variables) <= {*chosen, *groups}:
        return  # the groups will run along the axis
    splitting = {name: labels for name, labels in groups.items() if name != chosen.x}
    counts = (len(set(labels)) for labels in splitting.values())
    colours = max((count for count in counts if count <= MOST_COLOURS), default=1)
    curves = len(set(zip(*splitting.values(), strict=True)))
    check_panels(math.ceil(curves / colours), list(splitting))
