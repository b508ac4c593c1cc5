"""Intervals for the rates that are proportions, and paired comparisons of two models' rates."""

from dataclasses import replace

import polars as pl

from binmetrics._arguments import Column, Names, Threshold
from binmetrics._counts import Counts, Formula, ratio
from binmetrics._inputs import label, paired_rows, predicted_rows
from binmetrics._rates import rate
from binmetrics._statistics import Estimate, Uncertainty, WeightKind, newcombe, two_sided_p, wilson
from binmetrics._table import Frame, Table, stacked

DENOMINATORS: dict[str, Formula] = {
    **dict.fromkeys(["tpr", "fnr"], lambda c: c.tp + c.fn),
    **dict.fromkeys(["fpr", "tnr"], lambda c: c.fp + c.tn),
    **dict.fromkeys(["ppv", "fdr"], lambda c: c.tp + c.fp),
    **dict.fromkeys(["npv", "false_omission_rate"], lambda c: c.tn + c.fn),
    **dict.fromkeys(["accuracy", "prevalence", "selection_rate"], lambda c: c.n),
}


def segment_counts(table: Table[Frame]) -> pl.LazyFrame:
    """The four counts, and the same for squared weights, which Polars skips if they go unused."""
    rows = predicted_rows(**table.inputs)
    squares = Counts.of(rows.squared).named("squared_")
    return table.per_segment(rows.problem, **Counts.of(rows).named(), **squares)


def proportions(segments: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    """From `segment_counts`, a row per proportion with `metric`, `n`, `value`, `low` and `high`."""
    counts, squares = Counts.read(), Counts.read(prefix="squared_")
    rows = (
        pl.struct(
            metric=pl.lit(name),
            n=uncertainty.size(denominator(counts), denominator(squares)),
            value=rate(name, counts),
        )
        for name, denominator in DENOMINATORS.items()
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
    """One row per segment and proportion: `metric`, its denominator `n`, `value`, `low`, `high`.

    The interval is Wilson's.
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table(data, by, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight)
    intervals = proportions(segment_counts(table), uncertainty)
    return table.result(intervals, "metric", "n", "value", "low", "high")


def _agreement(table: Table[Frame], uncertainty: Uncertainty) -> pl.LazyFrame:
    """A row per metric with `n`, and the models' confusion table against each other, out of `n`.

    Model a stands for the label: fn is where it alone has the event, and fp where b alone does.
    """
    inputs = table.inputs
    predictions = (label(inputs[name], name) for name in ("pred_a", "pred_b"))
    a, b = paired_rows(inputs["y_true"], next(predictions), next(predictions), inputs["weight"])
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
    return stacked(
        table.per_segment(a.problem, **sums),
        row("tpr", [positive], positive_squares),
        row("fpr", [negative], negative_squares),
        # Among negatives, a model is right where it does not select.
        row(
            "accuracy", [positive, Counts(*reversed(negative))], positive_squares + negative_squares
        ),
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
    """Two models' tpr, fpr, accuracy and selection rate on the rows where both have a prediction.

    `difference` is a - b, with Newcombe's paired interval and McNemar's `p_value`.
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table(data, by, y_true=y_true, pred_a=pred_a, pred_b=pred_b, weight=weight)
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
