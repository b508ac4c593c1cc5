"""Sharing the risk of a false statement among many tests, by Bonferroni's inequality."""

from collections.abc import Iterable

from binmetrics._verdicts.requirements import Requirement

CONFIDENCE = 0.95  # The command and the report run a risk of 5%.


def shared_confidence(confidence: float, tests: float, of_them: float = 1) -> float:
    """The level for some `of_them`, at which all `tests` together keep the `confidence`."""
    return 1 - (1 - confidence) * (max(of_them, 1) / max(tests, 1))


def count_tests(requirements: Iterable[Requirement], cohorts: int, strata: int) -> int:
    """Count over the `cohorts` of all strata. In each, one is what the others are compared with."""
    return sum(
        cohorts - strata if one.needs_cohorts else cohorts
        for one in requirements
        if one.kind != "missing"
    )
