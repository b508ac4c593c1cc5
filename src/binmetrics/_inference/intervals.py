"""An interval for every rate. Most are built from the intervals of one or two proportions."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from binmetrics._core.arguments import Column, Keys, Names, Threshold, WeightKind
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.metric import Denominator, Method, Metric
from binmetrics._core.table import Frame, Table
from binmetrics._inference import agreement
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import (
    Limits,
    Uncertainty,
    finite_factor,
    greater,
    lesser,
    margin,
    mover_ratio,
    newcombe,
)
from binmetrics._inference.means import (
    Evidence,
    Figure,
    Mean,
    Sample,
    cluster_counts,
    with_evidence,
)
from binmetrics._kernels.segment_counts import segment_counts

_UNION = Denominator(lambda c: c.tp + c.fp + c.fn, "rows that are positive or flagged")


def _wilson(a: Evidence, b: Evidence) -> Limits:
    return a.estimate.limits


def _f1(jaccard: Evidence, b: Evidence) -> Limits:
    return Limits(2 * jaccard.low / (1 + jaccard.low), 2 * jaccard.high / (1 + jaccard.high))


def _difference(a: Evidence, b: Evidence) -> Limits:
    return newcombe(a.estimate, b.estimate, a.correlation(b)).limits


def _balanced_accuracy(tpr: Evidence, fpr: Evidence) -> Limits:
    low, high = _difference(tpr, fpr)
    return Limits((1 + low) / 2, (1 + high) / 2)


def _ratio(a: Evidence, b: Evidence) -> Limits:
    return mover_ratio(a.estimate, b.estimate, a.correlation(b)).limits


def _odds_ratio(tpr: Evidence, fpr: Evidence) -> Limits:
    """Find the odds ratio's limits on the log scale, with half a row added to each count."""

    def odds_and_margin(one: Evidence) -> tuple[pl.Expr, pl.Expr]:
        events, others = one.value * one.size + 0.5, (1 - one.value) * one.size + 0.5
        return events / others, one.critical * (1 / events + 1 / others).sqrt()

    (odds_a, margin_a), (odds_b, margin_b) = odds_and_margin(tpr), odds_and_margin(fpr)
    factor = finite_factor(margin(margin_a, margin_b, tpr.correlation(fpr)))
    # If all rows are flagged, or none, the ratio is 0 / 0 and the rows say nothing about it.
    centre = pl.when((tpr.value + fpr.value).is_between(0, 2, "none")).then(odds_a / odds_b)
    return Limits(centre / factor, centre * factor)


# Each method is a function of the evidence on a rate's one or two `parts`.
_METHODS: dict[Method, Callable[[Evidence, Evidence], Limits]] = {
    "union": _wilson,
    "f1": _f1,
    "difference": _difference,
    "half_difference": _balanced_accuracy,
    "ratio": _ratio,
    "odds_ratio": _odds_ratio,
}


def _method(metric: Metric) -> Callable[[Evidence, Evidence], Limits]:
    if metric.method == "agreement":
        return partial(agreement.limits, metric.name)
    return _METHODS[metric.method]


def _mean(name: str, uncertainty: Uncertainty) -> Mean:
    if name in agreement.NAMES:
        return agreement.as_mean(name, uncertainty)
    metric = CATALOG[name]
    share = replace(metric, method="wilson", denominator=metric.denominator or _UNION)
    return Sample.read().mean(share, uncertainty)


def _figure(name: str, uncertainty: Uncertainty, has_pairs: bool) -> Figure:
    metric = CATALOG[name]
    own = Sample.read().mean(metric, uncertainty)
    a = own if metric.denominator else _mean(metric.parts[0], uncertainty)
    columns = {"metric": pl.lit(name), "n": own.n, "value": own.value}
    over_clusters = {"n_clusters": own.part.n_clusters}
    if not has_pairs:
        return Figure(columns, {"a_": a}, over_clusters)
    b = _mean(metric.parts[1], uncertainty) if metric.parts[1:] else a
    return Figure(columns, {"a_": a, "b_": b}, over_clusters | {"covariance": a.part.times(b.part)})


def _limits(names: list[str]) -> Limits:
    """Give each row the limits of its own metric's method.

    They are widened to hold the value, which a method that adds to the counts could leave outside.
    A ratio that has no value because it is infinite keeps its lower limit.
    """
    a, b, value = Evidence.read("a_"), Evidence.read("b_"), pl.col("value")
    low, high = _wilson(a, b)
    for name in names:
        if not CATALOG[name].denominator:
            when_own = pl.when(pl.col("metric") == name)
            own_low, own_high = _method(CATALOG[name])(a, b)
            is_ratio = CATALOG[name].range[1] == math.inf
            ceiling = value.fill_null(math.inf) if is_ratio else value
            low = when_own.then(lesser(own_low, ceiling)).otherwise(low)
            high = when_own.then(greater(own_high, value)).otherwise(high)
    return Limits(low, high)


def intervals_of(table: Table[Frame], names: list[str], uncertainty: Uncertainty) -> Frame:
    """Compute the result of `rate_intervals` from its checked arguments."""
    has_pairs = any(CATALOG[name].parts[1:] for name in names)
    agreements = [name for name in agreement.NAMES if name in names]
    rows = with_evidence(
        agreement.with_slopes(segment_counts(table), agreements, Counts.read()),
        cluster_counts(table) if uncertainty.is_clustered else None,
        table.keys,
        [_figure(name, uncertainty, has_pairs) for name in names],
        uncertainty,
    )
    low, high = _limits(names)
    return table.result(
        agreement.with_slopes(rows, agreements, agreement.smoothed(pl.col("a_size"))),
        "metric",
        "n",
        "value",
        low.alias("low"),
        high.alias("high"),
        "n_missing",
        n_clusters(uncertainty.is_clustered),
    )


@takes_other_frames
def rate_intervals(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    cluster: Column | None = None,
    metrics: Names | None = None,
) -> Frame:
    """An interval for each rate: Wilson's for a proportion, and one built on it for most others.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.
        metrics: Any rates, by any of their names. The default is the eleven proportions.

    Returns:
        One row per segment and rate: `metric`, `n` (a proportion's denominator, or else the
        segment's size), `value`, `low`, `high`, `n_missing` and `n_clusters`. The interval is null
        where the value is, and with fewer than two clusters, but a ratio whose denominator alone is
        0 has a `low`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> intervals = bm.rate_intervals(rows, "y", "p", metrics=["recall", "f1"])
    >>> intervals.select("metric", pl.col("value", "low", "high").round(2)).rows()
    [('recall', 0.75, 0.3, 0.95), ('f1', 0.67, 0.32, 0.9)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    names = CATALOG.choose_several(
        metrics, CATALOG.proportions if metrics is None else CATALOG.rates
    )
    table = Table.of(
        data, by, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight, cluster=cluster
    )
    return intervals_of(table, names, uncertainty)
