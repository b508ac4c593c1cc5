"""How often `find_slices` reports chance and finds what was planted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import binmetrics as bm
from benchmarks.harness import print_table

RUNS, ROWS = 200, 20_000


def _features(random: np.random.Generator, rows: int, count: int = 10) -> pl.DataFrame:
    """Text of five values, and numbers, in turn."""
    letters = pl.Series(list("abcde"))
    return pl.DataFrame(
        {
            f"f{k}": random.random(rows) if k % 2 else letters.gather(random.integers(0, 5, rows))
            for k in range(count)
        }
    )


class Thinning(NamedTuple):
    """Of a model's `rows`, which are half positive, one in ten is kept and weighted 10."""

    rows: pl.Expr
    metric: str
    separation: float  # of the classes' normal scores
    threshold: float

    def sample(self, random: np.random.Generator, features: pl.DataFrame) -> pl.DataFrame:
        y = random.random(ROWS) < 0.5
        score = random.normal(size=ROWS) + self.separation * y
        scored = features.with_columns(y=y, score=score, p=score > self.threshold)
        kept = scored.filter(~self.rows | pl.Series(random.random(ROWS) < 0.1))
        return kept.with_columns(w=1 + 9 * self.rows)


class Scenario(NamedTuple):
    planted: dict[str, pl.Expr] | None = None  # by feature
    errors: float = 0.1
    skew: float = 0  # of lognormal sampling weights
    cluster_size: int = 1
    thinning: Thinning | None = None


SCENARIOS = {
    "noise": Scenario(),
    "noise, 0.5% errors": Scenario(errors=0.005),
    "noise, skewed weights": Scenario(skew=1),
    "noise, 0.5% errors and skewed weights": Scenario(errors=0.005, skew=1),
    "noise, clusters of 10": Scenario(cluster_size=10),
    "noise, clusters of 50": Scenario(cluster_size=50),
    "noise, `npv`, 1 in 10 negatives kept": Scenario(
        thinning=Thinning(~pl.col("y"), "npv", 1.5, 1.5)
    ),
    "noise, `fpr`, 1 in 10 unflagged rows kept": Scenario(
        thinning=Thinning(~pl.col("p"), "fpr", 3, 0.3)
    ),
    "noise, `fpr`, 1 in 10 low scores kept": Scenario(
        thinning=Thinning(pl.col("score") < -0.7, "fpr", 3, 0)
    ),
    "a pair of values": Scenario({"f0": pl.col("f0") == "a", "f2": pl.col("f2") == "b"}),
    "a value and a range": Scenario({"f0": pl.col("f0") == "a", "f1": pl.col("f1") > 0.8}),
    "a single value": Scenario({"f0": pl.col("f0") == "a"}),
    "a range, off the bins' edges": Scenario({"f1": pl.col("f1").is_between(0.35, 0.6)}),
}


def _found(scenario: Scenario, seed: int) -> pl.DataFrame:
    random, options = np.random.default_rng(seed), dict[str, Any]()
    features, chance = _features(random, ROWS), np.full(ROWS, scenario.errors)
    if scenario.cluster_size > 1:
        # Half of the features belong to the cluster, which has a rate of errors of its own.
        cluster = np.arange(ROWS) // scenario.cluster_size
        features = features.with_columns(features[cluster, :5])
        chance = random.beta(4 * scenario.errors, 4 * (1 - scenario.errors), ROWS)[cluster]
        options["cluster"] = pl.lit(pl.Series(cluster))
    if scenario.planted:
        chance[features.select(pl.all_horizontal(scenario.planted.values())).to_series()] = 0.25
    if scenario.skew:
        weights = pl.Series(random.lognormal(sigma=scenario.skew, size=ROWS))
        options |= {"weight": pl.lit(weights), "weight_kind": "sampling"}
    rows = features.with_columns(y=True, p=random.random(ROWS) >= chance)
    if scenario.thinning:
        rows = scenario.thinning.sample(random, features)
        options |= {"weight": "w", "weight_kind": "sampling", "metric": scenario.thinning.metric}
    return bm.find_slices(rows, "y", "p", features=features.columns, **options)


def _shares() -> Iterator[list[object]]:
    for name, scenario in SCENARIOS.items():
        runs = [_found(scenario, seed)["conditions"].to_list() for seed in range(RUNS)]
        columns = [[{one["column"] for one in conditions} for conditions in run] for run in runs]
        alone = (
            f"{100 * columns.count([set(scenario.planted)]) / RUNS:.1f}" if scenario.planted else ""
        )
        yield [name, f"{100 * sum(map(bool, runs)) / RUNS:.1f}", alone]


def simulate() -> None:
    header = ["Data", "Any finding", "The planted slice alone"]
    print_table(f"Percent of {RUNS} searches", header, _shares())
