"""How often the gate passes good and bad models, and how often a verdict is wrong."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import norm

import binmetrics as bm
from benchmarks.designs import INDEPENDENT, Design
from benchmarks.harness import print_table

TRIALS = 1000


class Case(NamedTuple):
    design: Design
    metric: str
    sign: str
    cohorts: int = 1


ON_THE_LIMIT = {
    "500 rows, `tpr`": Case(Design(500), "tpr", ">="),
    "100 clusters of 10, `fpr`": Case(Design(100, 10), "fpr", "<="),
    "one negative in ten kept, `ppv`": Case(
        Design(3000, prevalence=0.2, shift=3, threshold=2, thinned="negatives"), "ppv", ">="
    ),
    "an AUC of 0.97 on 30 positives": Case(INDEPENDENT["AUC 0.97, 30 positives"], "roc_auc", ">="),
    "40 cohorts of 20 rows, `fpr` of 2%": Case(Design(20, threshold=2.05), "fpr", "<=", 40),
}


def mistakes(case: Case, trials: int = TRIALS) -> tuple[float, float]:
    """The percent of trials with any breach, and that with any row that holds."""
    design, metric, sign, cohorts = case
    rows = design.rows(trials * cohorts).filter(is_base=False)
    rows = rows.with_columns(trial=pl.col("trial") // cohorts, cohort=pl.col("trial") % cohorts)
    options = {"by": "cohort" if cohorts > 1 else None, "threshold": design.threshold}
    require = f"{metric}{sign}{design.truth()[metric]:.12f}"
    table = pl.concat(
        bm.check_limits(part, "y", "s", require=require, **options, **design.options).with_columns(
            trial=trial
        )
        for (trial,), part in rows.group_by("trial")
    )
    breached, holding = (
        100 * table.filter(verdict=verdict)["trial"].n_unique() / trials
        for verdict in ("breached", "holds")
    )
    return breached, holding


def recall_falls(trials: int = 200) -> float:
    """The percent of trials that find a fall of five points in one of ten cohorts of 1,000."""
    random, cohort = np.random.default_rng(0), np.arange(10_000) // 1000

    def is_found() -> bool:
        luck = random.random(len(cohort))
        rows = {"cohort": cohort, "new": luck < 0.8 - 0.05 * (cohort == 0), "old": luck < 0.8}
        options = {"require": "tpr_change>=-0.01", "by": "cohort", "previous": "old"}
        table = bm.check_limits(pl.DataFrame(rows), pl.lit(True), "new", **options)
        return table.filter(verdict="breached", is_overall=False)["cohort"].to_list() == [0]

    return 100 * np.mean([is_found() for _ in range(trials)])


class Release(NamedTuple):
    """A model on so many rows in each cohort. With a `ratio`, the requirement is on that gap."""

    sizes: list[int]
    auc: float = 0.79
    ratio: float | None = None  # of the last cohort's false positive rate to the others' 10%

    def gate(self, random: np.random.Generator, unlabelled: float) -> pl.DataFrame:
        cohort = np.repeat(np.arange(len(self.sizes)), self.sizes)
        if self.ratio is None:
            y = random.random(len(cohort)) < 0.3
            output = 2**0.5 * norm.ppf(self.auc) * y + random.normal(size=len(y))
            options = {"require": "roc_auc>=0.75"}
        else:
            y = np.zeros(len(cohort), bool)
            output = random.random(len(y)) < np.where(cohort == cohort[-1], 0.1 * self.ratio, 0.1)
            options = {"require": "fpr_ratio<=1.25", "reference": 0}
        label = pl.when(pl.Series(random.random(len(y)) >= unlabelled)).then("y")
        rows = pl.DataFrame({"cohort": cohort, "y": y, "output": output})
        return bm.check_limits(rows.with_columns(label), "y", "output", by="cohort", **options)


_UNEVEN = [800, 500, 300, 200, 100, 60, 30, 10]
RELEASES = {
    "2,000 rows in eight uneven cohorts, AUC 0.71": Release(_UNEVEN, auc=0.71),
    "the same, AUC 0.73": Release(_UNEVEN, auc=0.73),
    "the same, AUC 0.79": Release(_UNEVEN, auc=0.79),
    "eight equal cohorts of 300 negatives": Release([300] * 8, ratio=1),
    "four equal cohorts of 2,000": Release([2000] * 4, ratio=1),
    "the same, one at a ratio of 1.15": Release([2000] * 4, ratio=1.15),
    "the same, one at a ratio of 1.5": Release([2000] * 4, ratio=1.5),
}


def passing(release: Release, unlabelled: float = 0, trials: int = TRIALS) -> np.ndarray:
    """The percent of trials that pass, that would pass if strict, and that show a breach."""
    random = np.random.default_rng(0)
    gates = (release.gate(random, unlabelled) for _ in range(trials))
    verdict = pl.col("verdict")
    answers = pl.col("passes").all(), (verdict == "holds").all(), (verdict == "breached").any()
    found = [gate.select(pl.concat_list(answers)).item() for gate in gates]
    return (100 * np.mean(found, axis=0)).round(1)


def simulate() -> None:
    header = ["Data", "Passes", "Passes if strict", "Any breach", "Passes with 2% unlabelled"]
    rows = ([name, *passing(one), passing(one, 0.02)[0]] for name, one in RELEASES.items())
    print_table("`check_limits` on good and bad models, in percent", header, rows)
    header = ["Data", "Any breach", "Any that holds"]
    rows = ([name, *mistakes(case)] for name, case in ON_THE_LIMIT.items())
    print_table("`check_limits` with the truth on the limit, in percent", header, rows)
    print(f"\nA fall in recall is found in {recall_falls():.0f}% of trials.")
