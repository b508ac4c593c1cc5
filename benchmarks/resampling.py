"""A thousand bootstrap replicates of 100,000 rows, beside other libraries' bootstraps."""

import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work, query
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

REPLICATES = 1000


def polars(data: Data) -> Work:
    statistic = bm.f1("y", "s", threshold=0.5)
    return bm.bootstrap(data.load().lazy(), statistic, replicates=REPLICATES).collect


def sql(data: Data) -> Work:
    return query(data, f"FROM bootstrap('t', f1(y, s, 0.5), replicates := {REPLICATES})")


def scikit_learn(data: Data) -> Work:
    import numpy as np
    from sklearn import metrics

    rows, random = data.load(), np.random.default_rng(0)
    y, p = rows["y"].to_numpy(), rows["s"].to_numpy() >= 0.5

    def work() -> object:
        draws = (random.integers(0, len(y), len(y)) for _ in range(REPLICATES))
        return np.quantile(
            [metrics.f1_score(y[drawn], p[drawn]) for drawn in draws], [0.025, 0.975]
        )

    return work


def rapidstats(data: Data) -> Work:
    from rapidstats import Bootstrap

    rows, bootstrap = data.load().with_columns(p=pl.col("s") >= 0.5), Bootstrap(REPLICATES, seed=0)
    return lambda: bootstrap.confusion_matrix(rows["y"], rows["p"]).fbeta


def run() -> None:
    contenders = {"Polars": polars, "SQL": sql, "scikit-learn": scikit_learn}
    contenders["rapidstats"] = rapidstats
    times = [measure(one, Data(rows=100_000)) for one in contenders.values()]
    print_table("A thousand replicates of F1 on 100,000 rows", list(contenders), [times])
