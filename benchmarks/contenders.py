"""Each library's way to do a job: `tpr`, `roc_auc`, `average_precision` or `roc_curve`."""

from collections.abc import Callable
from typing import Any

import polars as pl

import binmetrics as bm
from benchmarks.data import Data

Work = Callable[[], Any]


def _aggregate(data: Data, value: pl.Expr) -> Work:
    rows = data.load().lazy()
    return (rows.group_by("g").agg(value=value) if data.by else rows.select(value=value)).collect


def _loop(data: Data, function: Callable[..., Any]) -> Work:
    """For libraries without segments: split the rows and call them on each part."""
    rows = data.load()

    def work() -> pl.DataFrame:
        parts = rows.partition_by("g", as_dict=True) if data.by else {(0,): rows}
        values = [
            function(p["y"], p["s"], p["w"] if data.weighted else None) for p in parts.values()
        ]
        result = pl.DataFrame({"g": [g for (g,) in parts]})
        return (
            result if isinstance(values[0], tuple) else result.with_columns(value=pl.Series(values))
        )

    return work


def polars_table(data: Data, name: str, *options: tuple[str, Any]) -> Work:
    rows = data.load().lazy()
    return getattr(bm, name)(
        rows, "y", "s", by=data.by, weight=data.weight, **dict(options)
    ).collect


def sql_table(data: Data, name: str, *options: tuple[str, Any]) -> Work:
    written = "".join(f", {option} := {value!r}" for option, value in options)
    return query(data, f"FROM {name}(t, y, s, {data.sql_options}{written})")


def query(data: Data, text: str) -> Work:
    con = data.connect()
    return lambda: con.sql(text).pl()


def polars(data: Data, job: str) -> Work:
    if job == "roc_curve":
        return polars_table(data, job)
    options = {"threshold": 0.5} if job in ("tpr", "rates") else {}
    value = getattr(bm, job)("y", "s", weight=data.weight, **options)
    return _aggregate(data, value)


def sql_aggregate(data: Data, job: str) -> Work:
    options = ", threshold := 0.5" * (job in ("tpr", "rates")) + ", weight := w" * data.weighted
    return query(
        data, f"SELECT {'g, ' * len(data.by)}{job}(y, s{options}) AS value FROM t GROUP BY ALL"
    )


def sql(data: Data, job: str) -> Work:
    if job == "roc_curve":
        return sql_table(data, job)
    if job in ("tpr", "rates"):
        return sql_aggregate(data, job)
    columns = ", ".join([*data.by, f"{job} AS value"])
    return query(data, f"SELECT {columns} FROM auc_table(t, y, s, {data.sql_options})")


def textbook_sql(data: Data) -> Work:
    """AUC as it is usually written, with no input checks, and typed for speed."""
    return query(
        data,
        """
        WITH scores AS (
            SELECT g, s, sum(y::DOUBLE) AS p, sum(1 - y::DOUBLE) AS n FROM t GROUP BY g, s
        ), running AS (
            SELECT g, p, n, sum(n) OVER (PARTITION BY g ORDER BY s) AS reached FROM scores
        )
        SELECT g, sum(p * (reached - n / 2)) / (sum(p) * sum(n)) AS value FROM running GROUP BY g
        """,
    )


def polars_by_tally(data: Data) -> Work:
    tally = bm.tally(data.load().lazy(), "y", "s", by=data.by, weight=data.weight)
    areas = bm.auc_table(tally, "y_true", "y_score", by=data.by, weight="weight")
    return areas.select(*data.by, value="roc_auc").collect


def sql_by_tally(data: Data) -> Work:
    tally = f"WITH k AS (FROM tally(t, y, s, {data.sql_options}))"
    areas = f"auc_table(k, y_true, y_score, by := {data.by}, weight := weight)"
    return query(data, f"{tally} SELECT {'g, ' * len(data.by)}roc_auc AS value FROM {areas}")


def only_sorting(data: Data) -> Work:
    return _aggregate(data, pl.col("s").sort().implode().list.len())


def scikit_learn(data: Data, job: str) -> Work:
    import warnings

    from sklearn import metrics

    warnings.simplefilter("ignore")
    function = {
        "tpr": lambda y, s, **weight: metrics.recall_score(y, s >= 0.5, **weight),
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "roc_curve": metrics.roc_curve,
    }[job]
    return _loop(data, lambda y, s, w: function(y.to_numpy(), s.to_numpy(), sample_weight=w))


def polarbearings(data: Data, job: str) -> Work:
    import polarbearings as pb

    if job == "roc_curve":
        return pb.roc_curve(data.load(), "y", "s", by=data.by or None, weight=data.weight).collect
    if job == "tpr":
        return _aggregate(data, pb.recall("y", "s", threshold=0.5, weight=data.weight))
    return _aggregate(data, getattr(pb, job)("y", "s", weight=data.weight))


def polars_ds(data: Data, job: str) -> Work | None:
    import polars_ds as pds

    if data.weighted or job in ("tpr", "roc_curve"):
        return None
    if job == "roc_auc":
        return _aggregate(data, pds.query_roc_auc("y", "s"))
    return _aggregate(data, pds.query_binary_metrics("y", "s").struct.field("avg_precision"))


def rapidstats(data: Data, job: str) -> Work | None:
    from rapidstats import metrics

    if job == "roc_curve":
        return None
    if job == "tpr":
        return _loop(
            data, lambda y, s, w: metrics.confusion_matrix(y, s >= 0.5, sample_weight=w).tpr
        )
    return _loop(data, lambda y, s, w: getattr(metrics, job)(y, s, sample_weight=w))


def fairlearn(data: Data) -> Work:
    from fairlearn import metrics

    rows = data.load()
    rates = {"tpr": metrics.true_positive_rate, "fpr": metrics.false_positive_rate}
    y, p, g = rows["y"].to_numpy(), rows["s"].to_numpy() >= 0.5, rows["g"].to_numpy()

    def work() -> pl.DataFrame:
        all_three = rates | {"selection_rate": metrics.selection_rate}
        frame = metrics.MetricFrame(metrics=all_three, y_true=y, y_pred=p, sensitive_features=g)
        return pl.DataFrame({"g": frame.by_group.index, "value": frame.by_group["tpr"]})

    return work


PEERS = {
    "scikit-learn": scikit_learn,
    "polarbearings": polarbearings,
    "polars-ds": polars_ds,
    "rapidstats": rapidstats,
}
