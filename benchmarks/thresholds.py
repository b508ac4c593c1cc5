"""How often the threshold of `operating_point` misses its limits in the population."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl
from scipy.stats import norm

import binmetrics as bm
from benchmarks.designs import Design
from benchmarks.harness import print_table

TRIALS = 2000


class Case(NamedTuple):
    design: Design
    maximize: str
    limits: dict[str, float]


_USUAL = Design(2000)
_RARE = Design(2000, prevalence=0.02, shift=2.5)
_THINNED = Design(10_000, prevalence=0.1, shift=2, thinned="negatives")  # About 1,900 rows stay.
WITHIN_REACH = {
    "2,000 rows": [
        Case(_USUAL, "tpr", {"min_ppv": 0.6}),
        Case(_USUAL, "tpr", {"max_fpr": 0.05}),
        Case(_USUAL, "tnr", {"min_tpr": 0.9}),
        Case(_USUAL, "tnr", {"min_npv": 0.9}),
        Case(_USUAL, "tpr", {"max_selection_rate": 0.1}),
        Case(_USUAL, "f1", {"min_tpr": 0.55, "max_fpr": 0.25}),
    ],
    # One grade's true precision is 0.560, just short of the limit.
    "2,000, in about 30 grades": [Case(Design(2000, grade_width=0.25), "tpr", {"min_ppv": 0.562})],
    "2,000, skewed weights": [Case(Design(2000, skew=1), "tpr", {"max_fpr": 0.05})],
    "2,000, 2% positives": [
        Case(_RARE, "tnr", {"min_tpr": 0.8}),
        Case(_RARE, "tpr", {"min_ppv": 0.3}),
    ],
    "1,900, one negative in ten kept": [
        Case(_THINNED, "tpr", {"min_ppv": 0.6}),
        Case(_THINNED, "tpr", {"max_selection_rate": 0.1}),
        Case(_THINNED, "tnr", {"min_npv": 0.98}),
    ],
    "the same, with a strong model": [Case(replace(_THINNED, shift=3.5), "tpr", {"min_ppv": 0.9})],
}
HARD = {
    "2,000, little room": [Case(_USUAL, "f1", {"min_tpr": 0.6, "max_fpr": 0.25})],
    "300 rows": [Case(Design(300), "tpr", {"min_ppv": 0.6})],
    "2,000, skewed weights": [Case(Design(2000, skew=1), "tpr", {"min_ppv": 0.6})],
    "1,900, one negative in ten kept": [Case(_THINNED, "tpr", {"min_ppv": 0.9})],
    # Every threshold misses the limit narrowly, and each is another chance to be fooled.
    "2,000, scores that are noise": [
        Case(replace(_USUAL, shift=0), "tpr", {"min_ppv": bound}) for bound in (0.31, 0.35)
    ],
}


def _true_rates(design: Design, thresholds: pl.Series) -> pl.DataFrame:
    cut = thresholds.to_numpy() * (design.grade_width or 1)
    positives, negatives = design.prevalence, 1 - design.prevalence
    tp, fp = positives * norm.sf(cut - design.shift), negatives * norm.sf(cut)
    counts = pl.DataFrame({"tp": tp, "fp": fp, "fn": positives - tp, "tn": negatives - fp})
    return counts.select(bm.rates_from_counts(*counts.columns).struct.unnest())


def outcomes(case: Case, confidence: float | None, trials: int = TRIALS) -> tuple[float, float]:
    """The percent of trials whose threshold misses a limit, and that of trials with a threshold."""
    design, maximize, limits = case
    rows = design.without_gaps.rows(trials // 2)  # Each of the two cohorts is a trial.
    options = {"by": ["trial", "is_base"], "maximize": maximize, "confidence": confidence}
    if design.skew or design.thinned:
        options |= {"weight": "w", "weight_kind": "sampling"}
    found = bm.operating_point(rows, "y", "s", **options, **limits)["threshold"].drop_nulls()
    misses = (
        pl.col(name[4:]) > bound if name.startswith("max") else pl.col(name[4:]) < bound
        for name, bound in limits.items()
    )
    missed = _true_rates(design, found).filter(pl.any_horizontal(misses))
    return 100 * len(missed) / trials, 100 * len(found) / trials


def simulate() -> None:
    def row(name: str, case: Case) -> list[str]:
        limits = ", ".join(f"`{limit}={bound}`" for limit, bound in case.limits.items())
        plain_misses, _ = outcomes(case, None)
        return [name, limits, *(f"{one:.1f}" for one in (plain_misses, *outcomes(case, 0.95)))]

    header = ["Data", "Limits", "Missed without `confidence`", "Missed at 0.95", "Found at 0.95"]
    for title, cases in {"limits within reach": WITHIN_REACH, "hard cases": HARD}.items():
        rows = (row(name, case) for name, listed in cases.items() for case in listed)
        print_table(f"`operating_point` on {title}, in percent of trials", header, rows)
