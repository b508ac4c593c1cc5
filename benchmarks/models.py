"""How often `compare_models` keeps the truly best model and rules out a worse one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

import binmetrics as bm
from benchmarks.designs import Design
from benchmarks.harness import print_table

TRIALS = 1000
METRICS = ["roc_auc", "average_precision", "brier_score", "log_loss"]


class Case(NamedTuple):
    """The first model is truly the best, or as good as any. Its rivals are all alike."""

    design: Design
    models: int = 5
    lag: float = 0  # by which the rivals' positives lie lower
    bias: float = 0  # of the rivals' log odds


RARE = Design(500, prevalence=0.02)
KEEPING = {
    "five equal, 500 rows": Case(Design(500)),
    "two equal, 500 rows": Case(Design(500), 2),
    "twenty equal, 200 rows": Case(Design(200), 20),
    "one slightly better": Case(Design(500), lag=0.05),
    "10 positives in 500 rows": Case(RARE),
    "the same, twenty equal": Case(RARE, 20),
    "the same, rivals that understate the risk": Case(RARE, bias=-0.3),
    "the same, with one such rival": Case(RARE, 2, bias=-0.3),
    "10 positives, two equal": Case(RARE, 2),
    "10 positives, three equal": Case(RARE, 3),
    "3 positives in 150 rows": Case(replace(RARE, units=150)),
    "the same, with rivals that understate it": Case(replace(RARE, units=150), bias=-0.3),
    "3 positives, two equal": Case(replace(RARE, units=150), 2),
    "an AUC of 0.98 on 30 positives": Case(Design(500, prevalence=0.06, shift=3)),
    "ties, in about 6 grades": Case(Design(500, grade_width=1)),
    "one negative in ten kept": Case(Design(2000, prevalence=0.05, thinned="negatives")),
    "skewed weights": Case(Design(300, skew=1)),
    "50 clusters of 10": Case(Design(50, 10)),
    "10 clusters of 10": Case(Design(10, 10)),
    "50 rows": Case(Design(50)),
    "15 rows": Case(Design(15)),
    "15 rows, two equal": Case(Design(15), 2),
    "8 rows": Case(Design(8)),
}
# The AUCs are 0.80 and 0.74.
RULING_OUT = {
    "two models, 1,000 rows": Case(Design(1000), 2, lag=0.3),
    "five models, 1,000 rows": Case(Design(1000), lag=0.3),
}


def scored(case: Case, trials: int) -> pl.DataFrame:
    """Synthetic probabilities `m0`, `m1` and so on, whose noise is half shared among the models."""
    design, random = case.design, np.random.default_rng(2)
    rows = replace(design, grade_width=0).rows(trials).filter(is_base=False)
    y = rows["y"].to_numpy()
    common = rows["s"].to_numpy() - design.shift * y
    cluster = rows["cluster"].rank("dense").to_numpy() - 1

    def model(lag: float, bias: float) -> np.ndarray:
        of_cluster, of_row = random.normal(size=(2, len(y)))
        own = design.shared**0.5 * of_cluster[cluster] + (1 - design.shared) ** 0.5 * of_row
        shift = design.shift - lag
        score = shift * y + (common + own) / 2**0.5
        if design.grade_width:
            score = (score / design.grade_width).round() * design.grade_width
        return expit(logit(design.prevalence) + shift * score - shift**2 / 2 + bias)

    best = model(0, 0)
    rivals = {f"m{k}": model(case.lag, case.bias) for k in range(1, case.models)}
    return rows.select("trial", "cluster", "y", "w").with_columns(m0=best, **rivals)


def kept(case: Case, model: str, trials: int = TRIALS) -> list[float]:
    """For each metric, the percent of trials in which this model is not ruled out."""
    rows, scores = scored(case, trials), [f"m{k}" for k in range(case.models)]

    def percent(metric: str) -> float:
        options = {"scores": scores, "metric": metric, "by": "trial"} | case.design.options
        verdicts = bm.compare_models(rows, "y", **options).filter(model=model)["could_be_best"]
        return round(100 * verdicts.mean(), 1)

    return [percent(metric) for metric in METRICS]


def simulate() -> None:
    header = ["Data", *(f"`{metric}`" for metric in METRICS)]
    rows = ([name, *kept(case, "m0")] for name, case in KEEPING.items())
    print_table("The truly best model keeps `could_be_best`, in percent", header, rows)
    rows = ([name, *kept(case, "m1")] for name, case in RULING_OUT.items())
    print_table("A clearly worse model keeps it, in percent", header, rows)
