"""An interval for each aggregate over scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, cast

import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import Column, Keys, Names, WeightKind, as_share
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import probability_rows, scored_rows
from binmetrics._core.metric import Method, Metric
from binmetrics._core.table import Frame, Table, joined, ordered
from binmetrics._inference import precision
from binmetrics._inference.auc import guarded_interval
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.cuts import eer_interval, ks_interval, recall_at
from binmetrics._inference.delong import SMALLER_CLASS, one_area
from binmetrics._inference.formulas import Estimate, Uncertainty, finite_factor, greater, lesser
from binmetrics._inference.row_means import Term, row_mean, with_rare_losses
from binmetrics._kernels.placements import weighted_in_class
from binmetrics._metrics.calibration import LOSSES, given_to_the_label


def _with_critical(segments: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    return segments.with_columns(critical=uncertainty.critical_value(pl.col("freedom")))


def _average_precision(
    table: Table[Frame], areas: pl.LazyFrame, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Add the average precision to the `areas`, with an interval wherever the AUC has one."""
    if uncertainty.is_clustered:
        rows = scored_rows(**table.inputs)
        frame, term = precision.with_terms(table.frame, table.keys, rows)
        means = row_mean(
            table.with_frame(frame.cache()), rows, term, uncertainty, top_drag=pl.col("drag").max()
        )
        own = means.select(*table.keys, "value", "freedom", "top_drag", own_se="se")
        areas = joined(areas.drop("freedom"), own, table.keys)
    else:
        areas = areas.with_columns(value="average_precision", own_se=precision.error_from_steps())
    return (
        areas.with_columns(
            pl.col("value").clip(0, 1), se=pl.when(pl.col("se").is_not_null()).then("own_se")
        )
        .pipe(_with_critical, uncertainty)
        .with_columns(**precision.interval(uncertainty).named())
    )


def _loss(table: Table[Frame], name: str, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give a loss with limits found on the log scale, as a few bad rows make up much of it."""
    rows, loss, everyone = probability_rows(**table.inputs), LOSSES[name], pl.lit(True)
    right = given_to_the_label(rows)
    if_flipped = weighted_in_class(rows, everyone, loss(1 - right)).sum()
    segments = row_mean(table, rows, Term(loss(right), everyone), uncertainty, flipped=if_flipped)
    segments = segments.with_columns(n="size")
    if uncertainty.is_clustered:
        segments = with_rare_losses(segments)
    value, critical = pl.col("value"), pl.col("critical")
    exponent = pl.when(value > 0).then(critical * pl.col("se") / value).otherwise(pl.col("se"))
    factor = finite_factor(exponent)
    # A sample may lack any badly wrong row. The upper limit allows for as large a share of flipped
    # labels as Wilson's interval allows for events where none was seen.
    unseen = ratio(pl.col("flipped"), pl.col("whole")) / (1 + pl.col("size") / critical**2)
    highest = pl.select(loss(pl.lit(0.0))).item()
    high = lesser(greater(value * factor, unseen), pl.lit(highest))
    return _with_critical(segments, uncertainty).with_columns(
        low=value / factor, high=greater(high, value)
    )


def _figures(
    table: Table[Frame], metrics: list[Metric], rates: list[float], uncertainty: Uncertainty
) -> Iterator[pl.LazyFrame]:
    """Yield the table of each metric. Without clusters, the two areas share a sort."""

    @cache
    def areas() -> pl.LazyFrame:
        more = partial(precision.over_steps, uncertainty=uncertainty)
        has_precision = any(metric.method == "precision" for metric in metrics)
        segments, _ = one_area(table, uncertainty, more if has_precision else None)
        return segments.with_columns(n=SMALLER_CLASS).cache()

    def auc(metric: Metric) -> pl.LazyFrame:
        interval = guarded_interval(pl.col("critical"), uncertainty.confidence)
        scaled = Estimate(*(metric.range[0] + metric.width * end for end in interval))
        return _with_critical(areas(), uncertainty).with_columns(**scaled.named())

    methods: dict[Method, Callable[[Metric], pl.LazyFrame]] = {
        "auc": auc,
        "precision": lambda _: _average_precision(table, areas(), uncertainty),
        "budget": lambda _: pl.concat(
            recall_at(table, rate, uncertainty).with_columns(max_fpr=pl.lit(rate, pl.Float64))
            for rate in rates
        ),
        "smirnov": lambda _: ks_interval(table, uncertainty),
        "crossing": lambda _: eer_interval(table, uncertainty),
        "loss": lambda metric: _loss(table, metric.name, uncertainty),
    }
    return (methods[metric.method](metric) for metric in metrics)


def checked_max_fpr(max_fpr: float | None, metrics: Iterable[Metric]) -> float:
    """Check that `max_fpr` is given just where a metric needs it. Otherwise give 0."""
    if any("max_fpr" in metric.needs for metric in metrics) != (max_fpr is not None):
        raise ValueError("tpr_at_fpr needs max_fpr, and no other metric takes it.")
    return as_share(max_fpr or 0, "max_fpr")


@takes_other_frames
def score_intervals(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    metrics: Names = ("roc_auc", "average_precision"),
    max_fpr: float | Sequence[float] | None = None,
    by: Keys | None = None,
    weight: Column | None = None,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """An interval for each aggregate over scores: those that rank, and the losses.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive. The losses need probabilities.
        metrics: Any of "roc_auc", "gini", "average_precision", "tpr_at_fpr", "ks", "eer",
            "brier_score" and "log_loss".
        max_fpr: The highest false positive rate that "tpr_at_fpr" allows, from 0 to 1. A list gives
            a row for each, in rising order, with the column `max_fpr` before `metric`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        confidence: The intervals' level, between 0 and 1.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per segment and metric: `metric`, `n` (the smaller class, or for a loss the
        segment's size), `value`, `low`, `high`, `n_missing` and `n_clusters`. The interval is null
        where the value is, and for an area or a loss unless `n` counts two rows or clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0] * 20, "s": [0.9, 0.6, 0.4, 0.2] * 20})
    >>> intervals = bm.score_intervals(rows, "y", "s")
    >>> intervals.select("metric", pl.col("value", "low", "high").round(2)).rows()
    [('roc_auc', 0.75, 0.62, 0.84), ('average_precision', 0.83, 0.73, 0.9)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    names = CATALOG.choose_several([] if metrics is None else metrics, CATALOG.of_kind("score"))
    chosen = [CATALOG[name] for name in names]
    is_list = isinstance(max_fpr, Iterable) and not isinstance(max_fpr, str)
    given: list[Any] = list(cast(Any, max_fpr)) if is_list else [max_fpr]
    rates = sorted({checked_max_fpr(rate, chosen) for rate in given or [None]})
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight, cluster=cluster)

    def intervals(table: Table[Frame]) -> pl.LazyFrame:
        # Ranking holds the rows anyway, so they are read once.
        if any("scores" in metric.needs for metric in chosen):
            table = table.with_frame(table.frame.collect().lazy())
        shared = cs.by_name(*table.keys, "n", *Estimate._fields, "n_missing")
        shared |= cs.by_name("max_fpr", require_all=False)
        rows = (
            figure.select(shared, n_clusters(uncertainty.is_clustered), metric=pl.lit(name))
            for name, figure in zip(names, _figures(table, chosen, rates, uncertainty), strict=True)
        )
        return ordered(pl.concat(rows, how="diagonal_relaxed"), table.keys)

    return table.estimates(intervals, {"max_fpr": pl.Float64} if is_list else {})
