"""Intervals for the rates that are proportions, and paired comparisons of two models' rates."""

from dataclasses import replace

import polars as pl

from binmetrics._core.arguments import Column, Names, Threshold, WeightKind
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG, rate
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import label, paired_rows
from binmetrics._core.table import Frame, Table, stacked
from binmetrics._inference.formulas import Estimate, Uncertainty, newcombe, two_sided_p, wilson
from binmetrics._kernels.segment_counts import segment_counts


def proportions(segments: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    """From `segment_counts`, a row per proportion with `metric`, `n`, `value`, `low` and `high`."""
    counts, squares = Counts.read(), Counts.read(prefix="squared_")
    rows = (
        pl.struct(
            metric=pl.lit(metric.name),
            n=uncertainty.size(metric.size(counts), metric.size(squares)),
            value=metric.of(counts),
        )
        for metric in CATALOG.proportions
    )
    interval = wilson(pl.col("value"), pl.col("n"), uncertainty.z)
    return stacked(segments, *rows).with_columns(**interval.named())


def rate_intervals(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Names | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
) -> Frame:
    """Wilson's interval for each rate that is a proportion.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: One or more columns whose values name the segments. They come first in the result.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per segment and proportion: `metric`, its denominator `n`, `value`, `low` and
        `high`. The last three are null where `n` is 0.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> recall = bm.rate_intervals(rows, "y", "p").filter(metric="tpr")
    >>> recall.select(pl.col("value", "low", "high").round(2)).rows()
    [(0.75, 0.3, 0.95)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table.of(data, by, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight)
    intervals = proportions(segment_counts(table), uncertainty)
    return table.result(intervals, "metric", "n", "value", "low", "high")


def _agreement(table: Table[Frame], uncertainty: Uncertainty) -> pl.LazyFrame:
    """A row per metric with `n`, and the models' confusion table against each other, out of `n`.

    Model a stands for the label: fn is where it alone has the event, and fp where b alone does.
    """
    inputs = table.inputs
    pred_a, pred_b = (label(inputs[name], name) for name in ("pred_a", "pred_b"))
    a, b = paired_rows(inputs["y_true"], pred_a, pred_b, inputs["weight"])
    sums: dict[str, pl.Expr] = {}
    for prefix, in_class in {"positive_": a.label, "negative_": ~a.label}.items():
        in_one_class = pl.when(in_class)
        pairs = replace(a, label=in_one_class.then(a.output), output=in_one_class.then(b.output))
        sums |= Counts.of(pairs).named(prefix)
        sums[prefix + "squares"] = a.squared.total(in_class & a.is_complete)

    def row(metric: str, cells: list[Counts], squares: pl.Expr) -> pl.Expr:
        counts = Counts(*map(pl.sum_horizontal, zip(*cells, strict=True)))
        n = uncertainty.size(counts.n, squares)
        scaled = Counts(*(count * ratio(n, counts.n) for count in counts))
        return pl.struct(
            *(v.alias(k) for k, v in scaled.named().items()), metric=pl.lit(metric), n=n
        )

    positive, negative = Counts.read(prefix="positive_"), Counts.read(prefix="negative_")
    positive_squares, negative_squares = pl.col("positive_squares"), pl.col("negative_squares")
    # Among negatives, a model is right where it does not select.
    right_on_negatives = Counts(tp=negative.tn, fp=negative.fn, fn=negative.fp, tn=negative.tp)
    return stacked(
        table.per_segment(a.problem, **sums),
        row("tpr", [positive], positive_squares),
        row("fpr", [negative], negative_squares),
        row("accuracy", [positive, right_on_negatives], positive_squares + negative_squares),
        row("selection_rate", [positive, negative], positive_squares + negative_squares),
    )


def _paired_correlation(c: Counts) -> pl.Expr:
    """Phi, with Newcombe's continuity correction where it is positive."""
    determinant = c.tp * c.tn - c.fp * c.fn
    kept = pl.when(determinant > 0).then((1 - c.n / 2 / determinant).clip(0)).otherwise(1)
    return (rate("mcc", c) * kept).fill_null(0)


def compare_rates(
    data: Frame,
    y_true: Column,
    pred_a: Column,
    pred_b: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
) -> Frame:
    """Two models' tpr, fpr, accuracy and selection rate, on the rows that both predict.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        pred_a: The first model's predictions, Boolean or 0 and 1.
        pred_b: The second model's.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per segment and metric: `metric`, `n`, `value_a`, `value_b`, `difference` (a - b),
        Newcombe's paired `low` and `high`, and McNemar's `p_value`. They are null where `n` is 0,
        and `p_value` also if the models never differ.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": 1, "new": [1, 1, 1, 0], "old": [1, 0, 0, 0]})
    >>> recall = bm.compare_rates(rows, "y", "new", "old").filter(metric="tpr")
    >>> recall.select("difference", pl.col("p_value").round(3)).rows()
    [(0.5, 0.157)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table.of(data, by, y_true=y_true, pred_a=pred_a, pred_b=pred_b, weight=weight)
    c = Counts.read()
    compared = _agreement(table, uncertainty).with_columns(
        **wilson(rate("prevalence", c), pl.col("n"), uncertainty.z).named("a_"),
        **wilson(rate("selection_rate", c), pl.col("n"), uncertainty.z).named("b_"),
        correlation=_paired_correlation(c),
        z=ratio(c.fn - c.fp, (c.fn + c.fp).sqrt()),
    )
    a, b = Estimate.read("a_"), Estimate.read("b_")
    difference = newcombe(a, b, pl.col("correlation"))
    return table.result(
        compared,
        "metric",
        "n",
        value_a=a.value,
        value_b=b.value,
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        p_value=two_sided_p(pl.col("z")),
    )
