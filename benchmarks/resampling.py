"""A thousand bootstrap replicates of 100,000 rows, beside other libraries' bootstraps."""

import math
from collections.abc import Iterator

import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work, query
from benchmarks.data import Data
from benchmarks.harness import Contender, Result, measure, print_table

REPLICATES = 1000


def polars(data: Data, job: str) -> Work:
    statistic = bm.f1("y", "s", threshold=0.5) if job == "f1" else bm.average_precision("y", "s")
    return bm.bootstrap(data.load().lazy(), statistic, replicates=REPLICATES).collect


def sql(data: Data, job: str) -> Work:
    statistic = "f1(y, s, 0.5)" if job == "f1" else "average_precision(y, s)"
    return query(data, f"FROM bootstrap(t, {statistic}, replicates := {REPLICATES})")


def scikit_learn(data: Data, job: str) -> Work:
    import numpy as np
    from sklearn import metrics

    rows, random = data.load(), np.random.default_rng(0)
    y, s = rows["y"].to_numpy(), rows["s"].to_numpy()
    score, output = (
        (metrics.f1_score, s >= 0.5) if job == "f1" else (metrics.average_precision_score, s)
    )

    def work() -> object:
        draws = (random.integers(0, len(y), len(y)) for _ in range(REPLICATES))
        return np.quantile([score(y[drawn], output[drawn]) for drawn in draws], [0.025, 0.975])

    return work


def polarbearings(data: Data, job: str) -> Work:
    import polarbearings as pb

    rows, metric = data.load(), pb.f1_score if job == "f1" else pb.average_precision
    return lambda: pb.bootstrap_ci(rows, metric, "y", "s", n_resamples=REPLICATES)


def rapidstats(data: Data, job: str) -> Work:
    from rapidstats import Bootstrap

    rows, bootstrap = data.load().with_columns(p=pl.col("s") >= 0.5), Bootstrap(REPLICATES, seed=0)
    if job == "f1":
        return lambda: bootstrap.confusion_matrix(rows["y"], rows["p"]).fbeta
    return lambda: bootstrap.average_precision(rows["y"], rows["s"])


CONTENDERS = {
    "Polars": polars,
    "SQL": sql,
    "scikit-learn in a loop": scikit_learn,
    "polarbearings": polarbearings,
    "rapidstats": rapidstats,
}


def _measured(contender: Contender, job: str) -> Result | str:
    try:
        return measure(contender, Data(rows=100_000), job, limit=200)
    except MemoryError:
        return "out of memory"
    except TimeoutError:
        return "over 200"


def _rows() -> Iterator[list[object]]:
    for job in ("f1", "average_precision"):
        results = [_measured(one, job) for one in CONTENDERS.values()]
        ours, _, loop, *peers = (getattr(result, "seconds", math.inf) for result in results)
        yield [f"`{job}`", *results, f"{loop / ours:.1f}×", f"{min(peers) / ours:.1f}×"]


def run() -> None:
    header = ["Statistic", *CONTENDERS, "Polars' lead on the loop", "On the fastest peer"]
    print_table("A thousand replicates of 100,000 rows", header, _rows())
