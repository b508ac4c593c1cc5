"""The interval of an AUC, and the paired test of two."""

from typing import Literal

import polars as pl

from binmetrics._core.arguments import Column, Keys, WeightKind, one_of
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import paired_rows, score
from binmetrics._core.table import Frame, Table
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.delong import one_area, two_areas
from binmetrics._inference.formulas import Estimate, Uncertainty, greater, lesser


def logit(share: pl.Expr) -> pl.Expr:
    return (share / (1 - share)).log()


def logit_interval(critical: pl.Expr, confidence: float) -> Estimate:
    """Give the AUC's interval on the logit scale, from the columns of `one_area`.

    Perfectly separated classes show no variance. Their limit is the AUC at which all rows of the
    smaller class would be ranked right with a chance of (1 - confidence) / 2.
    """
    auc, se = pl.col("roc_auc"), pl.col("se")
    reach = ((1 - confidence) / 2) ** (1 / pl.col("fewest_units"))

    def low(auc: pl.Expr) -> pl.Expr:
        limit = 1 / (1 + (critical * se / (auc * (1 - auc)) - logit(auc)).exp())
        is_separated = reaches(auc, 1) | reaches(1 - auc, 1)
        limit = pl.when(is_separated).then(auc.round() * reach).otherwise(limit)
        return pl.when(se.is_not_null()).then(limit)

    return Estimate(auc, lesser(low(auc), auc), greater(1 - low(1 - auc), auc))


def guarded_interval(critical: pl.Expr, confidence: float) -> Estimate:
    """Widen the logit interval towards one half, to allow for hard rows that the sample may lack.

    Near 1, a few badly ranked rows decide the area, and DeLong's variance cannot see those that
    were not drawn. So the smaller class gets one more row, which is ranked at random.
    """
    auc, low, high = logit_interval(critical, confidence)
    se, units = pl.col("se"), pl.col("fewest_units")
    centre = (units * auc + 0.5) / (units + 1)
    reach = critical * ((units * se) ** 2 + 1 / 12 + (auc - 0.5) ** 2).sqrt() / (units + 1)
    return Estimate(
        auc,
        pl.when(reaches(auc, 0.5)).then(lesser(low, (centre - reach).clip(0))).otherwise(low),
        pl.when(reaches(0.5, auc)).then(greater(high, (centre + reach).clip(0, 1))).otherwise(high),
    )


def _wald(value: pl.Expr, lowest: int) -> Estimate:
    margin = pl.col("critical") * pl.col("se")
    return Estimate(value, (value - margin).clip(lowest, 1), (value + margin).clip(lowest, 1))


@takes_other_frames
def auc_interval(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    cluster: Column | None = None,
    method: Literal["guarded", "logit", "wald"] | None = None,
) -> Frame:
    """Each segment's AUC and its interval, from DeLong's standard error or Obuchowski's.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.
        method: The default, "guarded", gives the interval of `score_intervals`. The textbook
            "logit" and "wald" are for matching a paper, and are too narrow near an AUC of 1.

    Returns:
        One row per segment: `roc_auc`, `se`, `low`, `high`, `n_missing` and `n_clusters`. The AUC
        is null unless each class has a row, and the next three unless each has two rows or
        clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.auc_interval(rows, "y", "s").select(pl.col("roc_auc", "se").round(3)).rows()
    [(0.75, 0.354)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    intervals = {
        "guarded": guarded_interval(pl.col("critical"), uncertainty.confidence),
        "logit": logit_interval(pl.col("critical"), uncertainty.confidence),
        "wald": _wald(pl.col("roc_auc"), 0),
    }
    interval = intervals[one_of("guarded" if method is None else method, "method", list(intervals))]
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight, cluster=cluster)
    segments, _ = one_area(table, uncertainty)
    return table.result(
        segments.with_columns(critical=uncertainty.critical_value(pl.col("freedom"))),
        "roc_auc",
        "se",
        low=interval.low,
        high=interval.high,
        n_missing=pl.col("n_missing"),
        n_clusters=n_clusters(uncertainty.is_clustered),
    )


@takes_other_frames
def compare_auc(
    data: Frame,
    y_true: Column,
    score_a: Column,
    score_b: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    cluster: Column | None = None,
) -> Frame:
    """DeLong's paired test of two scores, on the rows that have both.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        score_a: The first model's scores. Higher means more positive.
        score_b: The second model's scores.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per segment: `auc_a`, `auc_b`, `difference` (a - b), `se`, `low`, `high`, `z`,
        `p_value`, `n_missing` and `n_clusters`. From `se` to `p_value` they are null unless each
        class has two rows or clusters, and the test also if `se` is 0.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "new": [4, 2, 3, 1], "old": [4, 3, 2, 1]})
    >>> bm.compare_auc(rows, "y", "new", "old").select("auc_a", "auc_b", "difference").rows()
    [(1.0, 0.75, 0.25)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    table = Table.of(
        data, by, y_true=y_true, score_a=score_a, score_b=score_b, weight=weight, cluster=cluster
    )
    inputs = table.inputs
    first, second = (score(inputs[name], name) for name in ("score_a", "score_b"))
    a, b = paired_rows(inputs["y_true"], first, second, inputs["weight"])
    difference, freedom = _wald(pl.col("difference"), -1), pl.col("freedom")
    segments = two_areas(table, a, b, uncertainty).with_columns(
        z=ratio(difference.value, pl.col("se")), critical=uncertainty.critical_value(freedom)
    )
    return table.result(
        segments,
        "auc_a",
        "auc_b",
        "difference",
        "se",
        low=difference.low,
        high=difference.high,
        z=pl.col("z"),
        p_value=uncertainty.p_value(pl.col("z"), freedom),
        n_missing=pl.col("n_missing"),
        n_clusters=n_clusters(uncertainty.is_clustered),
    )
