"""Metrics at a budget, which is a number of alerts or a rate of false alarms."""

from dataclasses import replace
from functools import partial

import polars as pl

from binmetrics._core.arguments import Column, WeightKind, as_integer, as_share, check_weight_kind
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.calls import explains_aggregate
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import as_struct, field
from binmetrics._kernels.bins import Scored
from binmetrics._kernels.steps import Steps, falling, sorted_classes
from binmetrics._kernels.ties import of_rows_or_tally

_MOST_ROWS = 2**32 - 1  # Polars counts no more rows than this.


def _cut(rows: Rows, k: int) -> pl.Expr:
    """Find the lowest score among the top `k` rows, where a row takes its weight in places."""
    if rows.weight is None:
        return rows.output.filter(rows.is_usable).top_k(min(k, _MOST_ROWS)).min()
    has_place = field("weight").cum_sum().shift(fill_value=0) < k
    return falling(rows, rows.is_usable).list.agg(field("score").filter(has_place).min())


def _share_found(k: int, of_positives: bool, rows: Rows) -> pl.Expr:
    """Divide the positives among the top `k` rows by all positives, or by the top rows' weight."""
    scored = Scored.of(rows)
    placed = replace(rows, weight=rows.more["places"]) if rows.more else rows
    marked = pl.struct(
        score=rows.output,
        cut=_cut(placed, k),
        positive=scored.positive,
        n=scored.n,
        places=rows.more.get("places", scored.n),
    )
    sides = {"above": field("score") > field("cut"), "tied": field("score") == field("cut")}
    sums = {
        f"{name} {side}": (field(name) * is_on_side).sum()
        for name in ("positive", "n", "places")
        for side, is_on_side in sides.items()
    }
    tied_share = ratio(k - field("places above"), field("places tied")).clip(0, 1)
    found, taken = (
        field(f"{x} above") + tied_share * field(f"{x} tied") for x in ("positive", "n")
    )
    share = ratio(found, field("positives") if of_positives else taken).clip(0, 1)
    totals = marked.implode().list.agg(as_struct(sums | {"positives": field("positive").sum()}))
    return pl.concat_list(totals).list.eval(share).list.first()


def _at_k(
    y_true: Column,
    y_score: Column,
    k: int,
    weight: Column | None,
    weight_kind: WeightKind | None,
    *,
    of_positives: bool,
) -> pl.Expr:
    value = partial(_share_found, as_integer(k, "k", least=1), of_positives)
    check_weight_kind(weight_kind, is_needed=weight is not None)
    rows = scored_rows(y_true, y_score, weight)
    if weight is not None and weight_kind == "amount":
        rows = replace(rows, more={"places": rows.is_complete.cast(pl.Float64)})
    return of_rows_or_tally(rows, value)


@explains_aggregate
def precision_at_k(
    y_true: Column,
    y_score: Column,
    *,
    k: int,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
) -> pl.Expr:
    """The share of positives among the `k` highest scores, or among all rows if there are fewer.

    Scores that tie at the cut share the places left, which is the mean over all their orders.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        k: How many rows are taken, from 1.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" or "sampling" if weight 3 takes three places, or
            "amount" if it is one row's money.

    Returns:
        An aggregate from 0 to 1. Null without rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.6, 0.2]})
    >>> rows.select(bm.precision_at_k("y", "s", k=2)).item()
    0.75
    """
    return _at_k(y_true, y_score, k, weight, weight_kind, of_positives=False).alias(
        "precision_at_k"
    )


@explains_aggregate
def recall_at_k(
    y_true: Column,
    y_score: Column,
    *,
    k: int,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
) -> pl.Expr:
    """The share of all positives that are among the `k` highest scores.

    Scores that tie at the cut share the places left, which is the mean over all their orders.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        k: How many rows are taken, from 1.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" or "sampling" if weight 3 takes three places, or
            "amount" if it is one row's money.

    Returns:
        An aggregate from 0 to 1. Null without positives.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.recall_at_k("y", "s", k=2)).item()
    0.5
    """
    return _at_k(y_true, y_score, k, weight, weight_kind, of_positives=True).alias("recall_at_k")


def _best_tpr(max_fpr: float, rows: Rows) -> pl.Expr:
    steps = Steps.of(rows)
    return sorted_classes(rows).list.agg(steps.mean(reaches(max_fpr, steps.fpr).cast(pl.Float64)))


@explains_aggregate
def tpr_at_fpr(
    y_true: Column, y_score: Column, *, max_fpr: float, weight: Column | None = None
) -> pl.Expr:
    """The best recall of any threshold whose false positive rate is at most `max_fpr`.

    As in `operating_point`, ties are not split, and nothing is interpolated.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        max_fpr: The highest false positive rate allowed, from 0 to 1.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from 0 to 1. Null unless both classes occur.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.tpr_at_fpr("y", "s", max_fpr=0.25)).item()
    0.5
    """
    value = partial(_best_tpr, as_share(max_fpr, "max_fpr"))
    return of_rows_or_tally(scored_rows(y_true, y_score, weight), value).alias("tpr_at_fpr")
