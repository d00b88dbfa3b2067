"""Models side by side on the same rows, and tests between those that are nested."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from cloglog_cli.analysis.fit import design_of, encode, fit_sample
from cloglog_cli.analysis.fit_notes import OVERDISPERSED
from cloglog_cli.analysis.nesting import TrialRows, freed_bounds, spans_within
from cloglog_cli.core.arrays import Floats, Mask
from cloglog_cli.core.columns import Columns, joined
from cloglog_cli.core.errors import InputError
from cloglog_cli.data.reader import Data
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.formula.terms import Term, label
from cloglog_cli.frame.model_frame import Sample, read_sample
from cloglog_cli.frame.spec import Spec
from cloglog_cli.inference.distributions import chi_square_p, f_p
from cloglog_cli.model.estimates import FAILED
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.description import adjustments_in_words, model_facts
from cloglog_cli.report.fit_tables import summary_columns
from cloglog_cli.report.tables import Report, Table

USUAL_LINKS = ("cloglog", "loglog", "logit", "probit", "cauchit")


def _variant(model: Fitted) -> str:
    return ", ".join(
        filter(None, [adjustments_in_words(model.spec), "Firth" if model.spec.firth else ""])
    )


class Comparison(NamedTuple):
    models: list[Fitted]
    sample: Sample | None = None  # absent for saved models

    def names(self) -> list[str]:
        """Each model, by whatever tells it from the others."""
        traits = [[m.formula, m.spec.link, _variant(m)] for m in self.models]
        differing = [
            at for at, column in enumerate(zip(*traits, strict=True)) if len(set(column)) > 1
        ] or [0]
        return [
            ", ".join(filter(None, (own[at] for at in differing))) or "unadjusted" for own in traits
        ]


def fit_all(
    data: Data,
    formulas: Sequence[str],
    links: Sequence[str],
    options: ReadOptions,
    spec: Spec,
) -> Comparison:
    formulas = list(dict.fromkeys(formulas))
    if not formulas:
        raise InputError("Give a formula after the data file, or two or more saved models.")
    family = spec.distribution
    links = [part for link in links for part in ([link] if "(" in link else link.split(","))]
    if not links:
        links = list(
            USUAL_LINKS if len(formulas) == 1 and not family.counts else [next(iter(family.links))]
        )
    specs = [replace(spec, link=link, intervals="none").resolved() for link in dict.fromkeys(links)]
    sample = read_sample(data, formulas, specs, options)
    models = []
    for formula, terms in zip(formulas, sample.terms, strict=True):
        encoding = encode(sample, terms, specs[0])
        design = design_of(sample, encoding)
        models += [
            fit_sample(sample, formula, encoding, design, spec, complete=False) for spec in specs
        ]
    return Comparison(models, sample)


def of_saved(models: Sequence[Fitted], names: Sequence[str]) -> Comparison:
    first = models[0]
    for model, name in zip(models[1:], names[1:], strict=True):
        if model.spec.distribution.counts != first.spec.distribution.counts:
            raise InputError(
                f"{names[0]} and {name} are binomial and Poisson fits, whose likelihoods cannot "
                "be compared."
            )
        labels = [[column.tolist() for column in each.groups.values()] for each in (first, model)]
        shared = first.digests.keys() & model.digests.keys()
        if (
            labels[0] != labels[1]
            or not np.array_equal(first.estimates.rows, model.estimates.rows)
            or any(first.digests[key] != model.digests[key] for key in shared)
        ):
            raise InputError(
                f"{names[0]} and {name} were fitted to different rows, groups or responses "
                f"({first.estimates.rows.sum():,} and {model.estimates.rows.sum():,} rows), so "
                "they cannot be "
                "compared. Row order counts too. Use 'cloglog compare DATA FORMULA...', which "
                "fits all to the same rows."
            )
    return Comparison(list(models))


def _model_table(models: Sequence[Fitted]) -> Columns:
    groups, pieces = models[0].estimates.groups, []
    for model in models:
        estimates, summary = model.estimates, summary_columns(model)
        size, spare = estimates.parameters, estimates.rows - estimates.parameters - 1
        pieces.append(
            {
                "formula": np.full(groups, model.formula, object),
                **{
                    name: summary[name]
                    for name in ("link", "status", "parameters", "log_likelihood", "deviance")
                },
                "lack_of_fit_p": np.where(
                    estimates.grouped,
                    chi_square_p(estimates.pearson, estimates.df_residual),
                    np.nan,
                ),
                "aic": summary["aic"],
                "aicc": np.where(spare > 0, summary["aic"] + 2 * size * (size + 1) / spare, np.nan),
                "bic": summary["bic"],
            }
        )
    table = joined(pieces)
    aic = table["aic"].reshape(len(models), groups)
    quasi = np.any([model.estimates.quasi for model in models], axis=0)
    delta = np.where(quasi, np.nan, aic - np.fmin.reduce(aic, axis=0))
    support = np.exp(-delta / 2)
    table |= {"delta_aic": delta.ravel(), "weight": (support / np.nansum(support, axis=0)).ravel()}
    if any(map(_variant, models)):
        words = [_variant(model) or "none" for model in models]
        table["adjustments"] = np.repeat(np.array(words, object), groups)
    group = np.tile(np.arange(groups), len(models))
    order = np.lexsort((np.round(table["deviance"], 9), np.round(table["delta_aic"], 9), group))
    return models[0].keyed(group[order], {name: column[order] for name, column in table.items()})


def _for_people(models: Columns) -> tuple[Table, list[tuple[str, str]]]:
    """The answer comes first, and what all the models share is said once, above the table."""
    shared = [name for name in ("formula", "link", "status") if len(set(models[name])) == 1]
    shared = shared[1:] if len(shared) == 3 and "adjustments" not in models else shared
    groups = list(models)[: list(models).index("formula")]
    order = [
        *groups,
        "formula",
        "link",
        "adjustments",
        "status",
        "parameters",
        "delta_aic",
        "weight",
    ]
    order += ["aic", "aicc", "bic", "log_likelihood", "deviance", "lack_of_fit_p"]
    shown = [name for name in order if name in models and name not in shared]
    shown = [
        name for name in shown if models[name].dtype != float or not np.isnan(models[name]).all()
    ]
    table = Table(models, headings={"parameters": "k", "log_likelihood": "log-lik"}, shown=shown)
    return table, [(name.capitalize(), models[name][0]) for name in shared]


def _test(
    smaller: Fitted, larger: Fitted, names: dict[str, str], nested: Mask, on_bound: bool = False
) -> Columns:
    inner, outer = smaller.estimates, larger.estimates
    df = outer.parameters - inner.parameters
    group = np.flatnonzero(nested & (df > 0) & ~inner.failed & ~outer.failed)
    gain = 2 * (outer.log_likelihood - inner.log_likelihood)
    gain = np.where(gain < 1e-9, 0.0, gain) / outer.dispersion

    def tail(degrees: Floats) -> Floats:
        p = np.where(
            outer.quasi,
            f_p(gain / degrees, degrees, outer.df_residual),
            chi_square_p(gain, degrees),
        )
        return np.where(degrees == 0, gain == 0, p)

    figures = {
        "df": df,
        "statistic": np.where(outer.quasi, gain / df, gain),
        # Exact for one asymptote on its bound, and an upper bound for two.
        "p_value": (tail(df) + tail(df - 1)) / 2 if on_bound else tail(df),
    }
    labels = {name: np.full(len(group), text, object) for name, text in names.items()}
    return {"group": group, **labels, **{name: column[group] for name, column in figures.items()}}


def _pair_tests(comparison: Comparison, notes: list[str]) -> Iterable[Columns]:
    sample = comparison.sample
    rows = TrialRows(sample.data, sample.group) if sample else None
    named = sorted(
        zip(comparison.models, comparison.names(), strict=True),
        key=lambda pair: pair[0].estimates.parameters.sum(),
    )
    known: dict[tuple[object, object], Mask] = {}
    for (smaller, small_name), (larger, large_name) in permutations(named, 2):
        freed = freed_bounds(smaller, larger)
        if freed is not None and (larger.estimates.parameters > smaller.estimates.parameters).any():
            if (pair := (smaller.encoding.terms, larger.encoding.terms)) not in known:
                known[pair] = spans_within(smaller, larger, rows)
            if freed and known[pair].any():
                notes.append(
                    "An asymptote is tested on its bound, so its p-value is from the "
                    "half-and-half chi-square mixture."
                )
            yield _test(
                smaller,
                larger,
                {"smaller": small_name, "larger": large_name},
                known[pair],
                bool(freed),
            )


def _droppable(terms: Sequence[Term]) -> list[Term]:
    """A term stays while an interaction that contains it does."""
    return [term for term in terms if not any(set(term) < set(other) for other in terms)]


def _drop_tests(comparison: Comparison) -> Iterable[Columns]:
    sample = comparison.sample
    if sample is None:
        raise InputError(
            "--drop refits the model, so it needs the data: cloglog compare DATA FORMULA --drop."
        )
    for model, name in zip(comparison.models, comparison.names(), strict=True):
        for term in _droppable(model.encoding.terms.terms):
            encoding = model.encoding.without(term)
            smaller = fit_sample(
                sample,
                model.formula,
                encoding,
                design_of(sample, encoding),
                model.spec,
                complete=False,
            )
            names = {"term": label(term), "smaller": f"without {label(term)}", "larger": name}
            yield _test(smaller, model, names, np.ones(sample.groups, bool))


def _cautions(models: Sequence[Fitted]) -> Iterable[str]:
    if any(model.estimates.quasi.any() for model in models):
        yield "Quasi fits have no likelihood or AIC. They are ordered by deviance, and tested by F."
    if any(model.spec.firth for model in models):
        yield "A Firth fit is not a maximum, so its AIC is too high and it is not tested."
    if any(model.spec.covariance == "robust" for model in models):
        yield "AIC and these tests assume independent rows; robust errors do not enter them."


def compare(comparison: Comparison, drop: bool) -> Report:
    models, first = comparison.models, comparison.models[0]
    notes = [note for note in first.notes if all(note in model.notes for model in models)]
    all_poor = all(OVERDISPERSED in "".join(model.notes) for model in models)
    closest = min(models, key=lambda model: np.nansum(model.estimates.pearson))
    for model, name in zip(models, comparison.names(), strict=True):
        own = [note for note in model.notes if note not in notes]
        # Poor fit is what the table shows, and is only worth a note if no model escapes it.
        notes += [
            f"{name}: {note}"
            for note in own
            if OVERDISPERSED not in note or (all_poor and model is closest)
        ]
    labels = ["term", "smaller", "larger"] if drop else ["smaller", "larger"]
    blank = _test(first, first, dict.fromkeys(labels, ""), np.zeros(1, bool))
    tests = joined([blank, *(_drop_tests(comparison) if drop else _pair_tests(comparison, notes))])
    group = tests.pop("group")
    order = np.argsort(group, kind="stable")
    if not (drop or group.size) and len({m.formula for m in models if not m.spec.firth}) > 1:
        notes.append("No pair of these models is nested, so there is no test.")
    notes += _cautions(models)
    tests = first.keyed(group[order], {name: column[order] for name, column in tests.items()})
    ranking, common = _for_people(_model_table(models))
    unsaid = [] if not drop else ["smaller"] if len(models) > 1 else ["smaller", "larger"]
    facts = [
        fact
        for fact in model_facts(first)
        if fact[0] in ("Event", "Count", "Weights", "Periods", "Groups")
    ]
    return Report(
        {
            "models": [ranking],
            "tests": [
                Table(
                    tests,
                    headings={"larger": "model"} if drop else {},
                    shown=[name for name in tests if name not in unsaid],
                )
            ],
        },
        list(dict.fromkeys(notes)),
        [*common, *facts, ("Rows", f"{first.estimates.rows.sum():,}")],
        failed=any(FAILED in model.estimates.status for model in models),
    )
