"""From data and a formula to a fitted model."""

from collections.abc import Iterator

import numpy as np

from cloglog_cli.analysis.digests import describe_rows
from cloglog_cli.analysis.fit_notes import fit_notes
from cloglog_cli.core.errors import InputError, counted, listing
from cloglog_cli.data.layout import folded
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.design import Design, build, evaluate_variables, undefined_rows
from cloglog_cli.formula.encoding import Encoding, check_width, label_column, learn_levels
from cloglog_cli.formula.expressions import Rows, learning_calls
from cloglog_cli.formula.syntax import Node
from cloglog_cli.formula.terms import Terms
from cloglog_cli.frame.model_frame import Sample, read_sample
from cloglog_cli.frame.spec import Spec
from cloglog_cli.inference.estimation import Problem, fit_groups
from cloglog_cli.links import adjustments
from cloglog_cli.model.estimates import Failure
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.failures import failure_in_words

MOST_COVARIANCE_CELLS = 200_000_000


def fit(data: Data, formula: str, spec: Spec, options: ReadOptions) -> tuple[Fitted, Sample]:
    sample = read_sample(data, [formula], [spec], options)
    encoding = encode(sample, sample.terms[0], spec)
    return fit_sample(sample, formula, encoding, design_of(sample, encoding), spec), sample


def encode(sample: Sample, terms: Terms, spec: Spec) -> Encoding:
    references: dict[Node, str] = {}
    for name, level in spec.reference.items():
        named = [
            v
            for v in sample.factors
            if folded(name) in (folded(str(v)), folded(label_column(v) or ""))
        ]
        if not named:
            factors = listing(sorted(map(str, sample.factors))) or "none"
            raise InputError(
                f"--reference {name}: that is not a factor of the formula, whose factors are: "
                f"{factors}. To treat numbers as levels, write factor({name})."
            )
        references |= dict.fromkeys(named, level)
    rows = Rows(sample.data, sample.group, sample.learned)
    levels = {
        str(variable): learn_levels(
            variable, rows, sample.groups, references.get(variable), sample.notes
        )
        for variable in terms.variables()
        if variable in sample.factors
    }
    learned = {str(call): sample.learned[str(call)] for call in learning_calls(terms.variables())}
    encoding = Encoding(terms, levels, learned)
    check_width(encoding)
    if sample.groups * encoding.width() ** 2 > MOST_COVARIANCE_CELLS:
        raise InputError(
            f"{sample.groups:,} groups of {encoding.width():,} coefficients are too many: groups "
            f"times coefficients squared is limited to {MOST_COVARIANCE_CELLS:,}. Split the file."
        )
    return encoding


def design_of(sample: Sample, encoding: Encoding) -> Design:
    data = sample.data
    values = evaluate_variables(encoding, data, sample.group)
    for variable, rows in undefined_rows(encoding, values).items():
        row = int(rows.argmax())
        inputs = [
            f"{name} is {data.numbers(name)[row]:g}"
            for name in variable.columns()
            if data.holds_numbers(name)
        ]
        raise InputError(
            f"{variable} is undefined at {data.place(row)}, where {listing(inputs)}. "
            "Correct the row, or change the term."
        )
    return build(encoding, values, data)


def fit_sample(
    sample: Sample,
    formula: str,
    encoding: Encoding,
    design: Design,
    spec: Spec,
    complete: bool = True,
) -> Fitted:
    """Unless `complete`, it skips what only a report or a saved model needs."""
    data = sample.data
    values = adjustments.on_rows(spec.adjustments, data.numbers, data.place)
    clusters = data.labels(spec.cluster) if spec.cluster else None
    if clusters and np.count_nonzero(clusters.counts()) < 2:
        raise InputError(f"--cluster {spec.cluster} has one value. It needs two or more clusters.")
    hidden = ~encoding.names(sample.groups).astype(bool)
    codes = clusters.codes if clusters else None
    problem = Problem(
        design,
        sample.response,
        values,
        sample.group,
        hidden,
        encoding.terms.intercept,
        codes,
    )
    estimates, control_rows, _ = fit_groups(problem, spec, with_null=complete)
    estimates.rows_dropped[:] = sample.dropped
    reasons = {
        failure: failure_in_words(failure, spec, sample, control_rows[np.argmax(control_rows >= 0)])
        for failure in map(Failure, dict.fromkeys(estimates.failure[estimates.failed].tolist()))
    }
    for failure in (Failure.IMPOSSIBLE_CONTROL, Failure.SLOPES_FROM_CONTROLS):
        if complete and not spec.by and failure in reasons:
            raise InputError(reasons[failure])
    numeric = encoding.numeric_columns()
    labelled = [name for name in encoding.terms.columns() if name not in numeric]
    ranges, digests = describe_rows(sample, numeric, labelled) if complete else ({}, {})
    model = Fitted(
        spec,
        formula.strip(),
        str(sample.response_node),
        sample.event,
        encoding,
        sample.labels,
        estimates,
        ranges,
        digests,
        [],
    )
    notes = [*data.notes, *sample.notes, *_row_notes(sample, design, spec)]
    for failure, reason in reasons.items():
        notes += model.about(estimates.failure == failure, f"The fit failed. {reason}")
    notes += fit_notes(model)
    return model._replace(notes=list(dict.fromkeys(notes)))


def _row_notes(sample: Sample, design: Design, spec: Spec) -> Iterator[str]:
    if (controls := design.at_limit()).any():
        first = sample.data.place(int(controls.argmax()))
        yield (
            f"Took {counted(int(controls.sum()), 'row')} with an infinite term, such as log(0), "
            f"for controls at the curve's limit (first at {first})."
        )
    if spec.cluster:
        if (count := np.count_nonzero(sample.data.labels(spec.cluster).counts())) < 20:
            yield f"There are only {count} clusters. With so few, robust errors run too small."
    elif (
        spec.covariance == "robust"
        and (spec.weights or not spec.distribution.counts)
        and sample.response.trials.max() > 1
    ):
        yield (
            "Robust errors take each row for one independent unit, whatever its trials or weight. "
            "If the rows are cells of a frequency table, fit one row for each subject instead."
        )
