"""The sentences that go with probabilities, comparisons, slopes and doses."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cloglog_cli.core.arrays import Array
from cloglog_cli.core.columns import text_column
from cloglog_cli.data.labels import Labels
from cloglog_cli.formula.syntax import Node
from cloglog_cli.frame.spec import PERIOD
from cloglog_cli.inference import measures as table
from cloglog_cli.inference.doses import Doses
from cloglog_cli.inference.measures import Measure, Shape
from cloglog_cli.inference.questions import Answer, is_cumulative
from cloglog_cli.report.description import RARE_RATE, exposure_unit, has_logged_exposure
from cloglog_cli.report.number_formats import with_limits
from cloglog_cli.report.sentences import interval_in_words, percent_change, sentence_from

if TYPE_CHECKING:
    from cloglog_cli.inference.event_times import EventTimes

_ON_THE_OUTCOME = (
    *(table.RISK_DIFFERENCE, table.RATE_DIFFERENCE, table.MEAN_DIFFERENCE),
    *(table.RISK_RATIO, table.RATE_RATIO, table.MEAN_RATIO),
)


def settings_in_words(settings: Mapping[str, Labels], rows: np.ndarray) -> Array:
    """'sex = M, dose = 4', for each of these scenarios."""
    parts = [
        text_column(f"{name} = {label}" for label in column.labels)[column.codes[rows]]
        for name, column in settings.items()
    ]
    return text_column(map(", ".join, zip(*parts, strict=True)) if parts else [""] * len(rows))


def _sides(answer: Answer, row: int) -> tuple[str, str]:
    scenarios, rows = answer.scenarios, np.array([row])
    return settings_in_words(scenarios.first, rows)[0], settings_in_words(scenarios.versus, rows)[0]


def _single_hit(answer: Answer, row: int, level: float) -> str:
    """At one unit of exposure, a rare unit is 1 in N and a common one is so many per unit."""
    scenarios, one_in = answer.scenarios, answer.measures[table.ONE_IN]
    model, data = scenarios.model, scenarios.dataset(scenarios.first)
    exposures = [name for each in model.encoding.terms.offsets for name in each.columns()]
    are_plain = has_logged_exposure(model) and all(
        each.args[0].args[0].kind == "name" for each in model.encoding.terms.offsets
    )
    rate = one_in.take(slice(row, row + 1)).mapped(np.reciprocal)
    if not are_plain or not set(exposures) <= scenarios.first.keys():
        return f"the expected number of hits is {interval_in_words(rate, 0, level)}"
    exposure = np.prod([data.numbers(name)[row] for name in exposures])
    rate = rate.mapped(lambda hits: hits / exposure)
    if rate.estimate[0] < RARE_RATE:
        return f"the frequency is 1 in {interval_in_words(rate.mapped(np.reciprocal), 0, level)}"
    return f"the rate is {interval_in_words(rate, 0, level, f' per {exposure_unit(model)}')}"


def _claim(answer: Answer, row: int, level: float) -> str:
    model = answer.scenarios.model
    outcome = "mean" if model.spec.distribution.counts else "probability"
    found = {
        measure: interval
        for measure, interval in answer.measures.items()
        if not np.isnan(interval.estimate[row])
    }

    def words(measure: Measure) -> str:
        return interval_in_words(found[measure], row, level)

    if not found:
        return "the model gives no answer"
    by_then = "risk of the event by the end of that period"
    if table.RISK in found:
        return f"the {by_then} is {words(table.RISK)}"
    if table.SLOPE in found:
        per = f"per unit of {Node('name', answer.term or '')}, for a small step"
        return f"the {outcome} changes by {words(table.SLOPE)} {per}"
    if changes := [each for each in _ON_THE_OUTCOME if each in found]:
        verbs = [
            f"differs by {words(each)}"
            if each.shape is Shape.DIFFERENCE
            else f"is multiplied by {words(each)}{percent_change(found[each], row)}"
            for each in changes
        ]
        at_level = f"for {answer.term} against the reference, " if answer.term else ""
        outcome = by_then if is_cumulative(answer.scenarios, changes[0]) else outcome
        return f"{at_level}the {outcome} {' and '.join(verbs)}"
    if table.OBSERVED_PROBABILITY in found and table.PROBABILITY in found:
        return (
            f"the probability of the observed event is {words(table.OBSERVED_PROBABILITY)}; "
            f"before the adjustments it is {words(table.PROBABILITY)}"
        )
    main = [each for each in (table.PROBABILITY, table.MEAN) if each in found] or found
    claim = " and ".join(f"the {each.name.replace('_', ' ')} is {words(each)}" for each in main)
    is_single_hit = model.encoding.terms.offsets and table.own_measure(model) is table.CUMHAZ_RATIO
    if is_single_hit and table.ONE_IN in found and table.ONE_IN not in main:
        claim += f"; under a single-hit model, {_single_hit(answer, row, level)}"
    return claim


def scenario_sentence(answer: Answer, row: int, level: float) -> str:
    first, second = _sides(answer, row)
    return sentence_from(
        "" if answer.separated is None else "averaged over the rows",
        first and f"at {first}",
        second and f"compared with {second}",
        _claim(answer, row, level),
    )


def dose_sentence(doses: Doses, row: int, level: float) -> str:
    first, second = _sides(doses.answer, row)
    (interval,) = doses.answer.measures.values()
    share = f"{100 * doses.probability[row]:g}%"
    value = interval_in_words(interval, row, level)
    if np.isnan(interval.estimate[row]) and not second:
        _, low, high = with_limits(np.nan, interval.low[row], interval.high[row])
        bounds = [f"above {low}"] * (low not in ("", "0", "-Inf"))
        bounds += [f"below {high}"] * (high not in ("", "Inf"))
        if bounds:
            claim = f"the {doses.name} for a {share} response is {' and '.join(bounds)}"
            return sentence_from(
                first and f"at {first}", claim, f"with {100 * level:g}% confidence"
            )
    if np.isnan(interval.estimate[row]):
        return sentence_from(first and f"at {first}", f"the data determine no answer for {share}")
    if second:
        needs = f"needs {value} times the {doses.name} that {second} needs"
        return f"For a {share} response, {first} {needs}."
    response = "chance in one period" if doses.answer.scenarios.model.spec.duration else "response"
    reaches = f"the {response} reaches {share} where {doses.name} is {value}"
    return sentence_from(first and f"at {first}", reaches)


def event_time_sentence(times: "EventTimes", row: int, level: float) -> str:
    first, _ = _sides(times.answer, row)
    (interval,) = times.answer.measures.values()
    estimate, low, high = (part[row] for part in interval[:3])
    share = f"{100 * times.share[row]:g}%"
    if np.isnan(estimate):
        return sentence_from(first and f"at {first}", f"the risk is not found to reach {share}")
    claim = f"{share} have had the event by the end of {PERIOD} {estimate:,.0f}"
    if not np.isnan(low):
        end = "or later" if np.isinf(high) else f"to {high:,.0f}"
        claim += f" ({100 * level:g}% CI {low:,.0f} {end})"
    return sentence_from(first and f"at {first}", claim)
