"""The best threshold of each segment."""

import polars as pl

from binmetrics._core.arguments import Column, Names, as_share, as_size
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG, counts_and_rates, rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, field
from binmetrics._kernels.steps import SortedClass, sorted_classes
from binmetrics._kernels.sweep import after_opening_row, with_counts
from binmetrics._kernels.ties import on_rows_or_tally

# Neighbouring thresholds share most of their rounding, so this is finer than ROUNDING.
_EQUAL_OBJECTIVES = 1e-12


def _is_best(objective: pl.Expr) -> pl.Expr:
    best = objective.max()
    return objective >= best - _EQUAL_OBJECTIVES * best.abs().clip(1)


def _relative_cost(c: Counts, fp_cost: float, fn_cost: float) -> pl.Expr:
    """As a share of the cost of flagging nobody, which frees it of the scale of the weights."""
    if fn_cost == 0:
        return c.fp * 0.0  # No row is cheaper than the first, which wins among equals.
    return ratio(fp_cost / fn_cost * c.fp + c.fn, c.positives).fill_null(0)


def _cost(fp_cost: float | None, fn_cost: float | None) -> pl.Expr:
    if fp_cost is None or fn_cost is None:
        return pl.lit(None, pl.Float64)
    return float(fp_cost) * pl.col("fp") + float(fn_cost) * pl.col("fn")


def _objective(
    c: Counts, maximize: str | None, fp_cost: float | None, fn_cost: float | None
) -> pl.Expr | None:
    if fp_cost is None and fn_cost is None:
        if maximize is None:
            return None
        objectives = [metric for metric in CATALOG.rates if metric.better == "higher"]
        return CATALOG.choose(maximize, "maximize", objectives).of(c)
    if maximize is not None or fp_cost is None or fn_cost is None:
        raise ValueError("Pass either maximize, or both fp_cost and fn_cost.")
    costs = as_size(fp_cost, "fp_cost"), as_size(fn_cost, "fn_cost")
    return -_relative_cost(c, *costs)


def _meets(c: Counts, limit: str, bound: float) -> pl.Expr:
    if limit == "max_selected":
        return reaches(as_size(bound, limit), c.selected)
    side, _, name = limit.partition("_")
    value, bound = rate(name, c), as_share(bound, limit)
    # A lower limit is one on what is missing, so that 1 allows no error at all.
    return reaches(bound, value) if side == "max" else reaches(1 - bound, 1 - value)


def _candidates(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
    """Each segment's totals, and the list of its `points` that can win.

    A score that only negatives have is no better than the one above it, unless a rate is undefined
    until then. So the points are the steps and the first error, and the last error for its total.
    """
    positives, negatives = SortedClass.both(rows)
    scores = positives.scores.append(negatives.scores.head(1)).append(negatives.scores.tail(1))
    points = after_opening_row(scores, positives.reaching(scores), negatives.reaching(scores))
    classes = pl.col("classes")
    segments = table.per_segment(
        rows.problem, classes=sorted_classes(rows), n_missing=rows.n_missing
    )
    return segments.select(
        *table.keys,
        "n_missing",
        points=classes.list.eval(points),
        positives=classes.list.agg(positives.total),
        negatives=classes.list.agg(negatives.total),
    )


@takes_other_frames
def operating_point(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    maximize: str | None = None,
    fp_cost: float | None = None,
    fn_cost: float | None = None,
    min_tpr: float | None = None,
    max_fpr: float | None = None,
    min_ppv: float | None = None,
    max_selection_rate: float | None = None,
    max_selected: float | None = None,
    min_npv: float | None = None,
) -> Frame:
    """The best threshold of each segment, by a rate or by costs, within limits.

    With no objective and no limit, it has the highest `youden_j`. Of equals, the highest threshold
    wins. Tied scores are never split.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        maximize: The name of a rate of which more is better.
        fp_cost: The cost of a false positive. With `fn_cost`, the lowest total cost wins.
        fn_cost: The cost of a false negative.
        min_tpr: The lowest recall allowed.
        max_fpr: The highest false positive rate allowed.
        min_ppv: The lowest precision allowed.
        max_selection_rate: The largest share of rows that may be flagged.
        max_selected: The largest number, or weight, of rows that may be flagged.
        min_npv: The lowest negative predictive value allowed.

    Returns:
        One row per segment: its best row of `threshold_table`, or nulls where none meets the
        limits, then `n_missing` and the total `cost`, which is null without costs.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.operating_point(rows, "y", "s", maximize="recall", max_fpr=0.5)["threshold"].item()
    0.4
    """
    tp, fp = field("tp"), field("fp")
    counts = Counts(tp, fp, tp.max() - tp, fp.max() - fp)
    bounds = {
        "min_tpr": min_tpr,
        "max_fpr": max_fpr,
        "min_ppv": min_ppv,
        "max_selection_rate": max_selection_rate,
        "max_selected": max_selected,
        "min_npv": min_npv,
    }
    limits = [_meets(counts, name, bound) for name, bound in bounds.items() if bound is not None]
    objective = _objective(counts, maximize, fp_cost, fn_cost)
    if objective is None:
        if limits:
            raise ValueError("A limit needs an objective: pass maximize, or fp_cost and fn_cost.")
        objective = rate("youden_j", counts)

    valued = pl.struct(
        value=pl.when(counts.n > 0, *limits).then(objective), selected=counts.selected
    )
    selected_if_best = pl.when(_is_best(field("value"))).then(field("selected"))
    first_best = (
        pl.col("points")
        .list.eval(valued)
        .list.agg((selected_if_best == selected_if_best.min()).arg_true().first())
    )

    def best_points(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
        segments = _candidates(table, rows)
        best = segments.with_columns(pl.col("points").list.get(first_best, null_on_oob=True))
        return with_counts(best)

    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    best = on_rows_or_tally(table, scored_rows(**table.inputs), best_points)
    # A segment column may have this name, and DuckDB then renames ours in the same way.
    cost = _cost(fp_cost, fn_cost).alias("cost_1" if "cost" in table.names.values() else "cost")
    return table.result(best, "threshold", *counts_and_rates(Counts.read()), "n_missing", cost)
