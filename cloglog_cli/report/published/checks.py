"""What a document says of the model's assumptions."""

import numpy as np

from cloglog_cli.core.errors import counted, listing
from cloglog_cli.inference.checks.results import Check, Verdict
from cloglog_cli.model.fitted import Fitted
from cloglog_cli.report.check_sentences import failure_sentences

_FAILURES_LISTED = 10


def checks_in_words(model: Fitted, checks: list[Check]) -> list[str]:
    """The checks that failed. Only those that could be made are said to have passed."""
    if failures := failure_sentences(model, checks, _FAILURES_LISTED):
        return failures
    passed = [each for each in checks if (each.verdict == Verdict.PASSED).any()]
    if not passed:
        return []
    count = sum(np.count_nonzero(each.verdict == Verdict.PASSED) for each in passed)
    names = listing(dict.fromkeys(each.name.replace("_", " ") for each in passed))
    tests = counted(int(count), "test")
    return [f"No check failed: {tests} passed at p ≥ {1 - model.spec.level:g} ({names})."]
