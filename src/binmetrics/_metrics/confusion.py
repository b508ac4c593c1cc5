"""The confusion table: each count, and all rates together as a struct or a table."""

import polars as pl

from binmetrics._core.arguments import Column, Keys, Threshold, as_beta, as_column, as_prevalence
from binmetrics._core.calls import explains_aggregate
from binmetrics._core.catalog import counts_and_rates, f_score
from binmetrics._core.checks import passes
from binmetrics._core.counts import Counts, as_aggregate
from binmetrics._core.dtypes import in_common_type
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import amount, predicted_rows
from binmetrics._core.table import Frame, Table
from binmetrics._kernels.segment_counts import segment_counts


@explains_aggregate
def confusion_cell(
    y_true: Column, y_pred: Column, *, threshold: Threshold | None = None
) -> pl.Expr:
    """Each row's cell of the confusion table. It is no aggregate, so it can filter or group rows.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.

    Returns:
        An Enum of `tp`, `fp`, `fn` and `tn`. Null where an input is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0, None], "s": [0.9, 0.6, 0.4, 0.2, 0.1]})
    >>> rows.select(bm.confusion_cell("y", "s", threshold=0.5)).to_series().to_list()
    ['tp', 'fp', 'fn', 'tn', None]
    """
    rows, names = predicted_rows(y_true, y_pred, threshold, None), pl.Enum(Counts._fields)
    cells = Counts.cells(rows.label, rows.output).named()
    cell = pl.coalesce(pl.when(is_in).then(pl.lit(name, names)) for name, is_in in cells.items())
    return rows.guard(cell).alias("confusion_cell")


@as_aggregate
def tp(c: Counts) -> pl.Expr:
    """True positives: positives that were predicted positive.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.tp("y", "p")).item()
    3
    """
    return c.tp


@as_aggregate
def fp(c: Counts) -> pl.Expr:
    """False positives: negatives that were predicted positive.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fp("y", "p")).item()
    2
    """
    return c.fp


@as_aggregate
def fn(c: Counts) -> pl.Expr:
    """False negatives: positives that were predicted negative.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fn("y", "p")).item()
    1
    """
    return c.fn


@as_aggregate
def tn(c: Counts) -> pl.Expr:
    """True negatives: negatives that were predicted negative.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.tn("y", "p")).item()
    2
    """
    return c.tn


@as_aggregate
def positives(c: Counts) -> pl.Expr:
    """Usable rows with a positive label: tp + fn.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.positives("y", "p")).item()
    4
    """
    return c.positives


@as_aggregate
def negatives(c: Counts) -> pl.Expr:
    """Usable rows with a negative label: fp + tn.

    Never null: without rows it is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.negatives("y", "p")).item()
    4
    """
    return c.negatives


@as_aggregate
def confusion_counts(c: Counts) -> pl.Expr:
    """The four counts of the confusion table.

    Like every rate, it is an aggregate for `select`, `group_by`, `over` and `rolling`, and leaves
    out rows with a null.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        A struct of `tp`, `fp`, `fn` and `tn`: integers, or floats with a weight. Never null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.confusion_counts("y", "p")).item()
    {'tp': 3, 'fp': 2, 'fn': 1, 'tn': 2}
    """
    return pl.struct(**c._asdict())


@explains_aggregate
def fbeta(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    threshold: Threshold | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The F score in which recall matters `beta` times as much as precision.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        beta: 0 gives precision, 1 gives `f1`, and more leans towards recall.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate. Null if all rows are true negatives, or with a `beta` of 0 if none is flagged.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.fbeta("y", "p", beta=2)).item(), 3)
    0.714
    """
    beta = as_beta(beta)
    function = as_aggregate(lambda counts: f_score(counts.as_floats(), beta), like=fbeta)
    return function(y_true, y_pred, threshold=threshold, weight=weight)


@as_aggregate
def rates(c: Counts) -> pl.Expr:
    """The four counts and every rate, from one pass over the rows.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        A struct of `tp`, `fp`, `fn`, `tn` and each rate under its first name. A rate whose
        denominator is 0 is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.rates("y", "p")).unnest("rates").select("tp", "tpr", "ppv").row(0)
    (3, 0.75, 0.6)
    """
    return pl.struct(counts_and_rates(c))


def rates_from_counts(tp: Column, fp: Column, fn: Column, tn: Column) -> pl.Expr:
    """Every rate, row by row, from counts that you already have.

    Args:
        tp: The true positives, as a column's name or an expression.
        fp: The false positives.
        fn: The false negatives.
        tn: The true negatives.

    Returns:
        The struct of `rates`. A rate is null if its denominator is 0 or a count in it is null.

    >>> import polars as pl, binmetrics as bm
    >>> counts = pl.DataFrame({"tp": 3, "fp": 2, "fn": 1, "tn": 2})
    >>> counts.select(bm.rates_from_counts("tp", "fp", "fn", "tn")).item()["ppv"]
    0.6
    """
    given = dict(zip(Counts._fields, (tp, fp, fn, tn), strict=True))
    problems = [amount(count, name, each_row=True).problem for name, count in given.items()]
    counts = Counts(*in_common_type(as_column(count, name) for name, count in given.items()))
    struct = counts.apply(lambda c: pl.struct(counts_and_rates(c)))
    return pl.when(passes(*problems)).then(struct).alias("rates_from_counts")


@takes_other_frames
def rate_table(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    prevalence: float | None = None,
) -> Frame:
    """The four counts and every rate of each segment.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        prevalence: Rescale each segment's classes so that this share is positive, as in production.

    Returns:
        One row per segment: `n`, `n_missing` (the rows left out for a null), and the fields of
        `rates`. A rate whose denominator is 0 is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.rate_table(rows, "y", "s", threshold=0.3).select("n", "tpr", "fpr").rows()
    [(4, 1.0, 0.5)]
    """
    table = Table.of(data, by, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight)
    counts = Counts.read()
    outputs = counts_and_rates(counts, as_prevalence(prevalence))
    return table.result(segment_counts(table), counts.n.alias("n"), "n_missing", *outputs)
