"""Tables with one row per threshold."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from binmetrics._core.arguments import Column, Keys, as_integer, as_prevalence
from binmetrics._core.arithmetic import WHOLE_FLOATS, ratio
from binmetrics._core.catalog import counts_and_rates, rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table
from binmetrics._core.thinning import distance_along
from binmetrics._kernels.sweep import Thinning, sweep, sweep_at


def _points(
    table: Table[Frame], thresholds: Iterable[float] | None, keep: Thinning | None = None
) -> pl.LazyFrame:
    rows = scored_rows(**table.inputs)
    return sweep(table, rows, keep) if thresholds is None else sweep_at(table, rows, thresholds)


def _along_roc(c: Counts) -> pl.Expr:
    """Measure the distance along a ROC or DET curve, which never turns back, as tpr + fpr."""
    tpr, fpr = (count * ratio(pl.lit(1), count.last()).fill_null(0) for count in (c.tp, c.fp))
    return tpr + fpr


def _along_pr(prevalence: float | None, c: Counts) -> pl.Expr:
    """Measure the distance along a precision-recall curve, which starts after the opening row."""
    return distance_along(rate(name, c.at(prevalence)).slice(1) for name in ("recall", "precision"))


def _curve(
    table: Table[Frame],
    axes: tuple[str, str],
    thresholds: Iterable[float] | None,
    max_points: int | None,
    prevalence: float | None = None,
) -> Frame:
    if thresholds is not None and max_points is not None:
        raise ValueError("Pass thresholds or max_points, not both.")
    counts, is_pr, keep = Counts.read(), "precision" in axes, None
    if max_points is not None:
        # sys.maxsize may stand for no limit.
        stretches = (
            min(as_integer(max_points, "max_points", least=2, most="1e19"), WHOLE_FLOATS) - 1
        )
        along = partial(_along_pr, prevalence) if is_pr else _along_roc
        keep = Thinning(along, stretches, first=int(is_pr))
    curve = _points(table, thresholds, keep)
    if is_pr and thresholds is None:
        curve = curve.filter(counts.selected > 0)
    return table.result(curve, "threshold", *(rate(name, counts, prevalence) for name in axes))


@takes_other_frames
def threshold_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    prevalence: float | None = None,
) -> Frame:
    """The four counts and every rate at each threshold of each segment.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        thresholds: Give only the points at these thresholds.
        prevalence: Rescale each segment's classes so that this share is positive, as in production.

    Returns:
        `threshold` and the fields of `rates` at each distinct score, falling, after an opening row
        at +inf. A rate whose denominator is 0 is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.threshold_table(rows, "y", "s", thresholds=[0.3, 0.7]).select("threshold", "tp").rows()
    [(0.7, 1), (0.3, 2)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    outputs = counts_and_rates(Counts.read(), as_prevalence(prevalence))
    return table.result(_points(table, thresholds), "threshold", *outputs)


@takes_other_frames
def roc_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
) -> Frame:
    """The ROC curve of each segment: positives caught against negatives flagged.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        thresholds: Give only the points at these thresholds.
        max_points: Keep at most this many of a segment's points, spread along its curve.

    Returns:
        `threshold`, `fpr` and `tpr` at each distinct score, falling, after an opening row at +inf.
        The rate of a class that does not occur is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.roc_curve(rows, "y", "s").rows()
    [(inf, 0.0, 0.0), (0.9, 0.0, 0.5), (0.6, 0.5, 0.5), (0.4, 0.5, 1.0), (0.2, 1.0, 1.0)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, ("fpr", "tpr"), thresholds, max_points)


@takes_other_frames
def pr_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
    prevalence: float | None = None,
) -> Frame:
    """The precision-recall curve of each segment.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        thresholds: Give only the points at these thresholds.
        max_points: Keep at most this many of a segment's points, spread along its curve.
        prevalence: Rescale each segment's classes so that this share is positive, as in production.

    Returns:
        `threshold`, `recall` and `precision` at each distinct score, falling. `recall` is null
        without positives, and `precision` at a threshold that no score reaches.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.pr_curve(rows, "y", "s", max_points=2).rows()
    [(0.9, 0.5, 1.0), (0.2, 1.0, 0.5)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, ("recall", "precision"), thresholds, max_points, as_prevalence(prevalence))


@takes_other_frames
def det_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
) -> Frame:
    """The detection error tradeoff of each segment: false rejects against false accepts.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        thresholds: Give only the points at these thresholds.
        max_points: Keep at most this many of a segment's points, spread along its curve.

    Returns:
        `threshold`, `far` and `frr` at each distinct score, falling, after an opening row at +inf.
        The rate of a class that does not occur is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.det_curve(rows, "y", "s", thresholds=[0.3]).rows()
    [(0.3, 0.5, 0.0)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, ("far", "frr"), thresholds, max_points)
