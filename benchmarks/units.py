"""How often the intervals at a stated prevalence, and those over pairs, hold the true value."""

import numpy as np
import polars as pl
from scipy.stats import norm

import binmetrics as bm
from benchmarks.harness import print_table

TRIALS = 1000
COUNTED = {"by": "trial", "weight": "n", "weight_kind": "frequency"}
# The positives, the negatives, and the true tpr and fpr.
TESTS = [(400, 400, 0.6, 0.2), (50, 50, 0.9, 0.05), (30, 2000, 0.8, 0.001), (1000, 100, 0.99, 0.01)]
# The probes, the enrolled identities if they are others, and the true false accept rate.
GALLERIES = [(50, 0, 0.01), (200, 0, 0.001), (200, 0, 0.01), (1000, 0, 0.001), (5, 500, 0.05)]
EASE = 0.4  # An identity adds a normal term with this deviation to each of its scores.


def _covered(table: pl.DataFrame, truth: float) -> float:
    return 100 * table.select(pl.lit(truth).is_between("low", "high").mean()).item()


def predictive_values(
    positives: int, negatives: int, tpr: float, fpr: float, prevalence: float = 0.01
) -> list[float]:
    random = np.random.default_rng(0)
    tp, fp = random.binomial(positives, tpr, TRIALS), random.binomial(negatives, fpr, TRIALS)
    cells = {(1, 1): tp, (1, 0): positives - tp, (0, 1): fp, (0, 0): negatives - fp}
    rows = pl.concat(
        pl.DataFrame({"trial": range(TRIALS), "y": y, "p": p, "n": n})
        for (y, p), n in cells.items()
    )
    table = bm.rate_intervals(rows, "y", "p", prevalence=prevalence, **COUNTED)
    odds = prevalence / (1 - prevalence)
    truth = {"ppv": 1 / (1 + fpr / tpr / odds), "npv": 1 / (1 + odds * (1 - tpr) / (1 - fpr))}
    return [_covered(table.filter(metric=name), value) for name, value in truth.items()]


def false_accepts(probes: int, enrolled: int, far: float, trials: int = TRIALS) -> list[float]:
    """Give the coverage with `pair`, with the probe as the cluster, and with neither."""
    random, tables = np.random.default_rng(0), [[], [], []]
    if enrolled:
        a, b = np.indices((probes, enrolled)).reshape(2, -1) + np.array([[0], [probes]])
    else:
        a, b = np.triu_indices(probes, 1)
    cut, batch = norm.isf(far) * np.sqrt(1 + 2 * EASE**2), max(2_000_000 // len(a), 1)
    for first in range(0, trials, batch):
        size = min(batch, trials - first)
        ease = random.normal(0, EASE, (size, probes + enrolled))
        accepted = random.random((size, len(a))) < norm.sf(cut - ease[:, a] - ease[:, b])
        identities = {"a": np.tile(a, size), "b": np.tile(b, size)}
        trial = np.repeat(np.arange(size), len(a))
        rows = pl.DataFrame({"trial": trial, "y": False, "p": accepted.ravel(), **identities})
        for own, design in zip(tables, [{"pair": ("a", "b")}, {"cluster": "a"}, {}], strict=True):
            own.append(bm.rate_intervals(rows, "y", "p", by="trial", metrics="far", **design))
    return [_covered(pl.concat(own), far) for own in tables]


def simulate() -> None:
    print_table(
        "At a prevalence of 1%",
        ["Positives", "Negatives", "`tpr`", "`fpr`", "`ppv` covered", "`npv` covered"],
        ([*test, *(f"{one:.1f}" for one in predictive_values(*test))] for test in TESTS),
    )
    print_table(
        "False accepts",
        ["Probes", "Others enrolled", "`far`", "`pair`", "`cluster`", "Neither"],
        (
            [*one, *(f"{own:.1f}" for own in false_accepts(*one, 400 if one[0] > 500 else TRIALS))]
            for one in GALLERIES
        ),
    )
