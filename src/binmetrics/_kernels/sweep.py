"""The four counts at each threshold, from the highest to the lowest."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from binmetrics._core.arguments import as_numbers
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.counts import Counts, Formula
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, field
from binmetrics._core.thinning import spread_evenly
from binmetrics._kernels.bins import Scored, as_edges, bin_totals, edges_reached
from binmetrics._kernels.steps import falling, listed
from binmetrics._kernels.ties import on_rows_or_tally

_LISTS = ["threshold", "tp", "fp"]


class Thinning(NamedTuple):
    """The choice of which points of a sweep to keep, as `spread_evenly` makes it."""

    distance: Formula  # This gives each point's distance along the curve, from its counts.
    stretches: int
    first: int = 0  # This is the position of the point at which `distance` starts.


def _ends_tie(scores: pl.Expr) -> pl.Expr:
    return scores.ne_missing(scores.shift(-1))


def _by_count(table: Table[Frame], rows: Rows, **totals: pl.Expr) -> pl.LazyFrame:
    """Sweep unweighted rows: sort the bare scores, and look each one up among the positives.

    A NaN sorts first, and so stands for the opening row without a copy of all the others.
    """
    scores, ends_tie = pl.col("scores"), _ends_tie(pl.element())
    usable = rows.output.filter(rows.is_complete).append(pl.lit(math.nan))
    sorts = {
        "scores": usable.sort(descending=True).implode(),
        "positives": falling(rows, rows.label),
    }
    tp = listed("positives").search_sorted(listed("threshold"), "right", descending=True)
    return (
        table.per_segment(rows.problem, **sorts, **totals)
        .with_columns(
            threshold=scores.list.eval(pl.element().filter(ends_tie)),
            selected=scores.list.eval(ends_tie.arg_true()),
        )
        .with_columns(tp=_over_lists(tp, "positives", "threshold"))
        .select(*table.keys, *totals, "threshold", "tp", fp=pl.col("selected") - pl.col("tp"))
    )


def _by_weight(table: Table[Frame], rows: Rows, **totals: pl.Expr) -> pl.LazyFrame:
    """Sweep weighted rows: sort whole rows, and keep a running sum of each class's weight."""
    usable = rows.is_usable
    whole_rows = pl.struct(score=rows.output, label=rows.label, weight=rows.weight).filter(usable)
    sorted_rows = whole_rows.sort_by(rows.output.filter(usable), descending=True).implode()
    tp, fp = ((field("weight") * side).cum_sum() for side in (field("label"), ~field("label")))
    columns = {"threshold": (math.nan, field("score")), "tp": (0.0, tp), "fp": (0.0, fp)}
    points = {
        name: pl.col("rows").list.eval(pl.lit(first).append(one.filter(_ends_tie(field("score")))))
        for name, (first, one) in columns.items()
    }
    segments = table.per_segment(rows.problem, rows=sorted_rows, **totals)
    return segments.select(*table.keys, *totals, **points)


def _over_lists(value: pl.Expr, *lists: str) -> pl.Expr:
    """Compute a list from several, which `value` reads with `listed`."""
    return pl.concat_list(pl.struct(lists)).list.eval(value)


def with_counts(points: pl.LazyFrame) -> pl.LazyFrame:
    return points.with_columns(
        fn=pl.col("positives") - pl.col("tp"), tn=pl.col("negatives") - pl.col("fp")
    )


def _one_row_per_point(segments: pl.LazyFrame, *, keep_empty: bool = False) -> pl.LazyFrame:
    if not keep_empty:
        segments = segments.filter(pl.col("positives") + pl.col("negatives") > 0)
    return segments.explode(_LISTS, empty_as_null=False)


def _thinned(segments: pl.LazyFrame, keep: Thinning) -> pl.LazyFrame:
    tp, fp = listed("tp"), listed("fp")
    distances = _over_lists(
        keep.distance(Counts(tp, fp, tp.last() - tp, fp.last() - fp)), "tp", "fp"
    )
    kept = distances.list.eval(spread_evenly(pl.element(), keep.stretches) + keep.first)
    gathered = pl.col(_LISTS).list.gather("kept")
    return segments.with_columns(kept=kept).with_columns(gathered).drop("kept")


def sweep(
    table: Table[Frame], rows: Rows, keep: Thinning | None = None, *, with_missing: bool = False
) -> pl.LazyFrame:
    """Give `threshold`, `tp`, `fp`, `fn` and `tn` at each distinct score, after an opening row.

    A segment without usable rows has no points. With `with_missing` it keeps its opening row, and
    every point has its segment's `n_missing`.
    """

    def points(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
        totals = {"n_missing": rows.n_missing} if with_missing else {}
        way = _by_count if rows.weight is None else _by_weight
        segments = way(table, rows, **totals).with_columns(
            positives=pl.col("tp").list.last(), negatives=pl.col("fp").list.last()
        )
        kept = segments if keep is None else _thinned(segments, keep)
        return _one_row_per_point(kept, keep_empty=with_missing)

    # The counts are widened last, where the engine streams them.
    count = pl.Int64 if rows.weight is None else pl.Float64
    counts = pl.col("tp", "fp", "positives", "negatives").cast(count)
    swept = on_rows_or_tally(table, rows, points)
    return with_counts(swept.with_columns(pl.col("threshold").fill_nan(math.inf), counts))


def sweep_at(table: Table[Frame], rows: Rows, thresholds: Iterable[float]) -> pl.LazyFrame:
    """Give the columns of `sweep` at these thresholds alone.

    The rows are counted into bins, where bin k holds the scores that reach the k lowest thresholds.
    """
    given = pl.Series(sorted(set(as_numbers(thresholds, "thresholds"))), dtype=pl.Float64)
    edges = as_edges(table, given.to_list())
    bins = bin_totals(table, Scored.of(rows), edges_reached(edges, rows.output), rows.problem)

    # We list each segment's bins, highest first, and keep a running sum of each class.
    falling_bins = pl.struct("bin", "positive", "negative").sort_by("bin", descending=True)
    wanted = pl.lit(pl.int_range(given.len(), 0, -1, dtype=pl.get_index_type(), eager=True))
    reaching = field("bin").search_sorted(wanted, "right", descending=True)
    tp, fp = (
        pl.lit(0, pl.Int64).append(field(name).cum_sum()) for name in ("positive", "negative")
    )
    points = pl.lit(given.reverse()), tp.gather(reaching), fp.gather(reaching)
    segments = table.with_frame(bins).per_segment(NO_PROBLEM, bins=falling_bins.implode())
    totals = {"positives": tp.last(), "negatives": fp.last()}
    listed_points = segments.select(
        *table.keys,
        *(
            pl.col("bins").list.eval(one).alias(name)
            for name, one in zip(_LISTS, points, strict=True)
        ),
        **{name: pl.col("bins").list.agg(total) for name, total in totals.items()},
    )
    return with_counts(_one_row_per_point(listed_points))
