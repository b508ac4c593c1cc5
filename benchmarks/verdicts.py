"""How often the gate is wrong when the truth lies exactly on the limit, and what it costs."""

from typing import NamedTuple

import numpy as np
import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work, query
from benchmarks.data import Data
from benchmarks.designs import INDEPENDENT, Design
from benchmarks.harness import measure, print_table

TRIALS = 1000
FIVE_RATES = ["tpr>=0.5", "fpr<=0.3", "ppv>=0.3", "selection_rate<=0.4", "fpr_ratio<=1.25"]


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
    """The percent of trials with any breach, and that with any cohort that holds.

    All trials are strata of one call, whose risk is that of all trials together. That needs a
    confidence above 0, so they come in batches.
    """
    design, metric, sign, cohorts = case
    rows = design.rows(trials * cohorts).filter(is_base=False)
    rows = rows.with_columns(trial=pl.col("trial") // cohorts, cohort=pl.col("trial") % cohorts)
    options = {"by": "cohort", "within": "trial", "threshold": design.threshold} | design.options
    require = f"{metric}{sign}{design.truth()[metric]:.12f}"
    batch = 10
    table = pl.concat(
        bm.check_limits(
            part, "y", "s", require=require, confidence=1 - 0.05 * batch, min_size=0, **options
        )
        for _, part in rows.group_by(pl.col("trial") // batch)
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
        return table.filter(verdict="breached")["cohort"].to_list() == [0]

    return 100 * np.mean([is_found() for _ in range(trials)])


def simulate() -> None:
    header = ["Data", "Any breach", "Any that holds"]
    rows = ([name, *mistakes(case)] for name, case in ON_THE_LIMIT.items())
    print_table("`check_limits` with the truth on the limit, in percent", header, rows)
    print(f"\nA fall in recall is found in {recall_falls():.0f}% of trials.")


def _job(data: Data, engine: str, name: str) -> Work:
    require = {"require": FIVE_RATES} if name == "check_limits" else {}
    if engine == "Polars":
        function = getattr(bm, name)
        return function(data.load().lazy(), "y", "s", threshold=0.5, by="g", **require).collect
    more = "".join(f", {option} := {value}" for option, value in require.items())
    return query(data, f"FROM {name}(t, y, s, threshold := 0.5, by := ['g']{more})")


def run() -> None:
    def cell(engine: str) -> str:
        gate, base = (
            measure(_job, Data(10), engine, name) for name in ("check_limits", "disparities")
        )
        return f"{gate}, {gate.seconds / base.seconds:.1f}×"

    engines = ["Polars", "SQL"]
    print_table("Five requirements on rates, against `disparities`", engines, [map(cell, engines)])
