"""Sharing the risk of a false statement among many tests, by Bonferroni's inequality."""

from collections.abc import Iterable

from binmetrics._verdicts.requirements import Requirement

CONFIDENCE = 0.95  # The command and the report run a risk of 5%.


def shared_confidence(confidence: float, tests: float, of_them: float = 1) -> float:
    """Give the confidence level of one test, so that all `tests` together keep `confidence`.

    With `of_them`, give the joint level of that many of the tests.
    """
    return 1 - (1 - confidence) * (max(of_them, 1) / max(tests, 1))


def count_tests(requirements: Iterable[Requirement], cohorts: int, strata: int) -> int:
    """Count the tests of these requirements, on so many `cohorts` in so many `strata`.

    A comparison spares one test in each stratum, for the cohort that the others are compared with.
    Any other requirement has one more, for all rows. A call without keys has 0 cohorts.
    """
    return sum(
        cohorts - strata if one.needs_cohorts else cohorts + 1
        for one in requirements
        if one.kind != "missing"
    )
