"""Each library's way to do a job: `tpr`, `roc_auc`, `average_precision` or `roc_curve`.

The work gives a frame with `value`, or `fpr` and `tpr`; or, from a loop, each segment's result.
"""

from collections.abc import Callable
from typing import Any

import polars as pl

import binmetrics as bm
from benchmarks.data import Data

Work = Callable[[], Any]


def aggregate(data: Data, value: pl.Expr) -> Work:
    rows = data.load().lazy()
    return (rows.group_by("g").agg(value=value) if data.by else rows.select(value=value)).collect


def _loop(data: Data, function: Callable[..., Any]) -> Work:
    """For libraries without segments: split the rows and call them on each part."""
    rows = data.load()

    def work() -> dict[int, Any]:
        parts = rows.partition_by("g", as_dict=True) if data.by else {(0,): rows}
        return {
            g: function(part["y"], part["s"], part["w"] if data.weighted else None)
            for (g,), part in parts.items()
        }

    return work


def query(data: Data, text: str) -> Work:
    con = data.connect()
    return lambda: con.sql(text).pl()


def polars(data: Data, job: str) -> Work:
    if job == "roc_curve":
        return bm.roc_curve(data.load().lazy(), "y", "s", by=data.by, weight=data.weight).collect
    options = {"threshold": 0.5} if job == "tpr" else {}
    return aggregate(data, getattr(bm, job)("y", "s", weight=data.weight, **options))


def sql(data: Data, job: str) -> Work:
    keys, weight = "g, " if data.by else "", data.weight or []
    if job == "tpr":
        return query(data, f"SELECT {keys}tpr(y, s, 0.5, {weight}) AS value FROM t GROUP BY ALL")
    inputs = f"('t', y, s, by := {data.by}, weight := {weight})"
    if job == "roc_curve":
        return query(data, f"FROM roc_curve{inputs}")
    return query(data, f"SELECT {keys}{job} AS value FROM auc_table{inputs}")


def bare_sort(data: Data, engine: str) -> Work:
    """What any exact area or curve of distinct scores must do."""
    if engine == "Polars":
        return aggregate(data, pl.col("s").sort().implode())
    ranks = f"rank() OVER ({'PARTITION BY g' if data.by else ''} ORDER BY s)"
    return query(data, f"SELECT max(place) FROM (SELECT {ranks} AS place FROM t)")


def export(data: Data) -> Work:
    """What a SQL user does before calling a peer."""
    return query(data, "FROM t")


def scikit_learn(data: Data, job: str) -> Work:
    import warnings

    from sklearn import metrics

    def curve(y: Any, s: Any, **weight: Any) -> pl.DataFrame:
        fpr, tpr, threshold = metrics.roc_curve(y, s, drop_intermediate=False, **weight)
        return pl.DataFrame({"threshold": threshold, "fpr": fpr, "tpr": tpr})

    warnings.simplefilter("ignore")
    function = {
        "tpr": lambda y, s, **weight: metrics.recall_score(y, s >= 0.5, **weight),
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "roc_curve": curve,
    }[job]
    return _loop(data, lambda y, s, w: function(y.to_numpy(), s.to_numpy(), sample_weight=w))


def polarbearings(data: Data, job: str) -> Work:
    import polarbearings as pb

    if job == "roc_curve":
        return pb.roc_curve(data.load(), "y", "s", by=data.by or None, weight=data.weight).collect
    if job == "tpr":
        return aggregate(data, pb.recall("y", "s", threshold=0.5, weight=data.weight))
    return aggregate(data, getattr(pb, job)("y", "s", weight=data.weight))


def polars_ds(data: Data, job: str) -> Work | None:
    """It takes no weights."""
    import polars_ds as pds

    if data.weighted:
        return None
    if job == "roc_curve":
        curves = aggregate(data, pds.query_tpr_fpr("y", "s"))
        if not data.by:
            return lambda: curves().unnest("value")
        return lambda: curves().explode("value", empty_as_null=False).unnest("value")
    if job == "roc_auc":
        return aggregate(data, pds.query_roc_auc("y", "s"))
    field = {"tpr": "recall", "average_precision": "avg_precision"}[job]
    return aggregate(data, pds.query_binary_metrics("y", "s", threshold=0.5).struct.field(field))


def rapidstats(data: Data, job: str) -> Work:
    from rapidstats import metrics

    def curve(y: pl.Series, s: pl.Series, **weight: Any) -> pl.DataFrame:
        return metrics.confusion_matrix_at_thresholds(y, s, metrics=["fpr", "tpr"], **weight)

    function = {
        "tpr": lambda y, s, **weight: metrics.confusion_matrix(y, s >= 0.5, **weight).tpr,
        "roc_auc": metrics.roc_auc,
        "average_precision": metrics.average_precision,
        "roc_curve": curve,
    }[job]
    return _loop(data, lambda y, s, w: function(y, s, sample_weight=w))


def fairlearn(data: Data) -> Work:
    from fairlearn import metrics

    rows = data.load()
    rates = {"tpr": metrics.true_positive_rate, "fpr": metrics.false_positive_rate}
    rates["selection_rate"] = metrics.selection_rate
    y, p, g = rows["y"].to_numpy(), rows["s"].to_numpy() >= 0.5, rows["g"].to_numpy()
    return lambda: metrics.MetricFrame(metrics=rates, y_true=y, y_pred=p, sensitive_features=g)


PEERS = {
    "polarbearings": polarbearings,
    "polars-ds": polars_ds,
    "rapidstats": rapidstats,
    "scikit-learn": scikit_learn,
}
