"""The four counts at every threshold, from the highest to the lowest."""

import math
from collections.abc import Iterable

import polars as pl

from binmetrics._core.arguments import as_numbers
from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, field
from binmetrics._kernels.steps import SortedClass, falling, listed, sorted_classes

_POINTS = pl.col("points")
_HAS_ROWS = pl.col("positives") + pl.col("negatives") > 0


def _ends_tie(scores: pl.Expr) -> pl.Expr:
    return scores.ne_missing(scores.shift(-1))


def _by_count(rows: Rows) -> tuple[pl.Expr, list[pl.Expr]]:
    """Without weights, bare scores are sorted and each is looked up among the positives."""
    classes = pl.struct(
        everyone=falling(rows, rows.label.is_not_null()), positives=falling(rows, rows.label)
    )
    scores = listed("everyone")
    distinct = scores.filter(_ends_tie(scores))
    tp = SortedClass("positives", is_weighted=False).reaching(distinct)
    return pl.concat_list(classes), [distinct, tp, _ends_tie(scores).arg_true() + 1 - tp]


def _by_weight(rows: Rows, weight: pl.Expr) -> tuple[pl.Expr, list[pl.Expr]]:
    usable = pl.struct(score=rows.output, label=rows.label, weight=weight).filter(rows.is_usable)
    sorted_rows = usable.sort_by(rows.output.filter(rows.is_usable), descending=True).implode()
    running = [(field("weight") * side).cum_sum() for side in (field("label"), ~field("label"))]
    return sorted_rows, [v.filter(_ends_tie(field("score"))) for v in (field("score"), *running)]


def _after_opening_row(rows: Rows, score: pl.Expr, tp: pl.Expr, fp: pl.Expr) -> pl.Expr:
    zero = pl.lit(0, pl.Int64 if rows.weight is None else pl.Float64)
    return pl.struct(
        threshold=pl.lit(math.inf).append(score), tp=zero.append(tp), fp=zero.append(fp)
    )


def _totals(last_point: pl.Expr) -> dict[str, pl.Expr]:
    return {"positives": last_point.struct.field("tp"), "negatives": last_point.struct.field("fp")}


def _without_segments(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
    """Grouping by score is far faster on ties. With segments, it would slow distinct scores."""
    score, tp, fp = pl.col("score"), pl.col("tp"), pl.col("fp")
    ties = table.per_cell(
        [rows.output.alias("score")],
        rows.problem,
        keep=score.is_not_null() & (tp + fp > 0),
        tp=rows.total(rows.label),
        fp=rows.total(~rows.label),
    )
    points = _after_opening_row(rows, score, tp.cum_sum(), fp.cum_sum())
    return ties.sort(score, descending=True).select(points=points)


def point_lists(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
    """Each segment's `positives`, `negatives` and list of `points`: `threshold`, `tp` and `fp`."""
    if table.keys:
        lists, running = _by_count(rows) if rows.weight is None else _by_weight(rows, rows.weight)
        points = pl.col("lists").list.eval(_after_opening_row(rows, *running))
        segments = table.per_segment(rows.problem, lists=lists).select(*table.keys, points=points)
    else:
        segments = _without_segments(table, rows).select(_POINTS.implode())
    return segments.with_columns(**_totals(_POINTS.list.last()))


def sweep(table: Table[Frame], rows: Rows, *, keep_empty: bool = False) -> pl.LazyFrame:
    """`threshold`, `tp`, `fp`, `fn` and `tn` at each distinct score, after an opening row.

    `segment` numbers the segments. One without usable rows has no points, unless kept.
    """
    if table.keys:
        return _one_row_per_point(point_lists(table, rows).filter(_HAS_ROWS | keep_empty))
    points = _without_segments(table, rows).with_columns(segment=0, **_totals(_POINTS.last()))
    return with_counts(points.filter(_HAS_ROWS | keep_empty), "points")


def sweep_at(table: Table[Frame], rows: Rows, thresholds: Iterable[float]) -> pl.LazyFrame:
    """The columns of `sweep`, at the given thresholds alone."""
    highest_first = sorted(set(as_numbers(thresholds, "thresholds")), reverse=True)
    given = pl.lit(pl.Series(highest_first, dtype=pl.Float64))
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
