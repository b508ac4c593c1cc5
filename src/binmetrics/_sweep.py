"""Core two: the four counts at every threshold, from the highest to the lowest."""

import math
from collections.abc import Iterable

import polars as pl

from binmetrics._arguments import as_numbers
from binmetrics._counts import field
from binmetrics._inputs import Rows, in_precision_of
from binmetrics._steps import SortedClass, listed, sorted_classes
from binmetrics._table import Frame, Table

_HAS_ROWS = pl.col("positives") + pl.col("negatives") > 0


def point_lists(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
    """For each segment, its `positives`, `negatives` and `points`: an opening one and one per row.

    A point has `threshold`, `tp` and `fp`, and counts only if it `ends_tie`.
    """
    weight = [] if rows.weight is None else [rows.weight.alias("weight")]
    usable = pl.struct(*weight, label=rows.label, score=rows.output).filter(rows.is_usable)
    falling = usable.sort_by(rows.output.filter(rows.is_usable), descending=True).implode()

    def running(in_class: pl.Expr) -> pl.Expr:
        if rows.weight is None:
            return pl.lit(0, pl.Int64).append(in_class.cum_sum().cast(pl.Int64))
        return pl.lit(0.0).append((field("weight") * in_class).cum_sum())

    score = field("score")
    points = pl.struct(
        threshold=pl.lit(math.inf).append(score),
        tp=running(field("label")),
        fp=running(~field("label")),
        ends_tie=pl.lit(True).append(score.ne_missing(score.shift(-1))),
    )
    last = pl.col("points").list.last().struct
    return (
        table.per_segment(rows.problem, rows=falling)
        .select(*table.keys, points=pl.col("rows").list.eval(points))
        .with_columns(positives=last.field("tp"), negatives=last.field("fp"))
    )


def sweep(table: Table[Frame], rows: Rows, *, keep_empty: bool = False) -> pl.LazyFrame:
    """`threshold`, `tp`, `fp`, `fn` and `tn` at each distinct score, after an opening row.

    `segment` numbers the segments. One without usable rows has no points, unless kept.
    """
    segments = point_lists(table, rows)
    return _one_row_per_point(segments.filter(_HAS_ROWS | keep_empty)).filter("ends_tie")


def sweep_at(table: Table[Frame], rows: Rows, thresholds: Iterable[float]) -> pl.LazyFrame:
    """The columns of `sweep`, at the given thresholds alone."""
    falling = sorted(set(as_numbers(thresholds, "thresholds")), reverse=True)
    given = pl.lit(pl.Series(falling, dtype=pl.Float64))
    rounded = in_precision_of(pl.col("y_score"), given)
    classes = sorted_classes(rows, given.implode().alias("given"), rounded.implode().alias("cuts"))
    positives, negatives = SortedClass.both(rows)
    cuts = listed("cuts")
    points = pl.struct(
        threshold=listed("given"), tp=positives.reaching(cuts), fp=negatives.reaching(cuts)
    )
    segments = table.per_segment(rows.problem, classes=classes).select(
        *table.keys,
        points=pl.col("classes").list.eval(points),
        positives=pl.col("classes").list.agg(positives.total),
        negatives=pl.col("classes").list.agg(negatives.total),
    )
    return _one_row_per_point(segments.filter(_HAS_ROWS))


def with_counts(segments: pl.LazyFrame, point: str) -> pl.LazyFrame:
    """The fields of a column of points as columns, with `fn` and `tn`."""
    return segments.unnest(point).with_columns(
        fn=pl.col("positives") - pl.col("tp"), tn=pl.col("negatives") - pl.col("fp")
    )


def _one_row_per_point(segments: pl.LazyFrame) -> pl.LazyFrame:
    points = segments.with_row_index("segment").explode("points", empty_as_null=False)
    return with_counts(points, "points")
