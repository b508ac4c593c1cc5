"""The four counts at each threshold, from the highest to the lowest."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from binmetrics._core.arguments import as_numbers
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.counts import Counts, Formula
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, as_struct, field
from binmetrics._core.thinning import spread_evenly
from binmetrics._kernels.bins import Scored, as_edges, bin_totals, edges_reached
from binmetrics._kernels.steps import SortedClass, falling, listed
from binmetrics._kernels.ties import on_rows_or_tally


class Thinning(NamedTuple):
    """The choice of which points of a sweep to keep, as `spread_evenly` makes it."""

    distance: Formula  # This gives each point's distance along the curve, from its counts.
    stretches: int
    first: int = 0  # This is the position of the point at which `distance` starts.


def _ends_tie(scores: pl.Expr) -> pl.Expr:
    return scores.ne_missing(scores.shift(-1))


class _Way(NamedTuple):
    sort: pl.Expr  # This aggregate gives a segment's sorted lists.
    points: pl.Expr  # This turns those lists into points, inside `list.eval`.


def _by_count(rows: Rows) -> _Way:
    """Sweep unweighted rows: sort the bare scores, and look each one up among the positives."""
    classes = pl.struct(
        everyone=falling(rows, rows.label.is_not_null()), positives=falling(rows, rows.label)
    )
    scores = listed("everyone")
    distinct = scores.filter(_ends_tie(scores))
    tp = SortedClass("positives", is_weighted=False).reaching(distinct)
    points = after_opening_row(distinct, tp, _ends_tie(scores).arg_true() + 1 - tp)
    return _Way(pl.concat_list(classes), points)


def _by_weight(rows: Rows) -> _Way:
    """Sweep weighted rows: sort whole rows, and keep a running sum of each class's weight."""
    usable = rows.is_usable
    whole_rows = pl.struct(score=rows.output, label=rows.label, weight=rows.weight).filter(usable)
    sorted_rows = whole_rows.sort_by(rows.output.filter(usable), descending=True).implode()
    tp, fp = ((field("weight") * side).cum_sum() for side in (field("label"), ~field("label")))
    ends_tie = _ends_tie(field("score"))
    points = after_opening_row(*(value.filter(ends_tie) for value in (field("score"), tp, fp)))
    return _Way(sorted_rows, points)


def after_opening_row(score: pl.Expr, tp: pl.Expr, fp: pl.Expr, **more: pl.Expr) -> pl.Expr:
    """Build the points of a sweep, after a first one at +inf where nothing is flagged."""
    zero = pl.lit(0, pl.Int64)
    counts = {"tp": zero.append(tp), "fp": zero.append(fp)}
    return as_struct({"threshold": pl.lit(math.inf).append(score), **counts, **more})


def _listed_counts() -> Counts:
    """Read the counts at a sweep's points inside `list.eval`. The last point has the totals."""
    tp, fp = field("tp"), field("fp")
    return Counts(tp, fp, tp.last() - tp, fp.last() - fp)


def with_counts(segments: pl.LazyFrame) -> pl.LazyFrame:
    """Unnest the column `points`, and add `fn` and `tn`."""
    return segments.unnest("points").with_columns(
        fn=pl.col("positives") - pl.col("tp"), tn=pl.col("negatives") - pl.col("fp")
    )


def _one_row_per_point(segments: pl.LazyFrame, *, keep_empty: bool = False) -> pl.LazyFrame:
    if not keep_empty:
        segments = segments.filter(pl.col("positives") + pl.col("negatives") > 0)
    return segments.explode("points", empty_as_null=False)


def _point_lists(
    table: Table[Frame], rows: Rows, keep: Thinning | None, **totals: pl.Expr
) -> pl.LazyFrame:
    way = _by_count(rows) if rows.weight is None else _by_weight(rows)
    points, last = pl.col("points"), pl.col("points").list.last().struct
    segments = (
        table.per_segment(rows.problem, lists=way.sort, **totals)
        .select(*table.keys, *totals, points=pl.col("lists").list.eval(way.points))
        .with_columns(positives=last.field("tp"), negatives=last.field("fp"))
    )
    if keep is None:
        return segments
    distances = points.list.eval(keep.distance(_listed_counts()))
    kept = distances.list.eval(spread_evenly(pl.element(), keep.stretches) + keep.first)
    return segments.with_columns(points.list.gather(kept))


def sweep(
    table: Table[Frame], rows: Rows, keep: Thinning | None = None, *, with_missing: bool = False
) -> pl.LazyFrame:
    """Give `threshold`, `tp`, `fp`, `fn` and `tn` at each distinct score, after an opening row.

    A segment without usable rows has no points. With `with_missing` it keeps its opening row, and
    every point has its segment's `n_missing`.
    """

    def points(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
        totals = {"n_missing": rows.n_missing} if with_missing else {}
        return _one_row_per_point(
            _point_lists(table, rows, keep, **totals), keep_empty=with_missing
        )

    return with_counts(on_rows_or_tally(table, rows, points))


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
    points = pl.struct(
        threshold=pl.lit(given.reverse()), tp=tp.gather(reaching), fp=fp.gather(reaching)
    )
    segments = table.with_frame(bins).per_segment(NO_PROBLEM, bins=falling_bins.implode())
    totals = {"positives": tp.last(), "negatives": fp.last()}
    listed_points = segments.select(
        *table.keys,
        points=pl.col("bins").list.eval(points),
        **{name: pl.col("bins").list.agg(total) for name, total in totals.items()},
    )
    return with_counts(_one_row_per_point(listed_points))
