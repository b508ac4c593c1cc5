"""The best threshold of each segment."""

import polars as pl

from binmetrics._arguments import Column, Names, in_range, one_of
from binmetrics._counts import Counts, field, ratio
from binmetrics._inputs import scored_rows
from binmetrics._rates import ALIASES, counts_and_rates, rate
from binmetrics._rounding import reaches
from binmetrics._sweep import point_lists, with_counts
from binmetrics._table import Frame, Table

_MORE_IS_BETTER = [
    *("tpr", "tnr", "ppv", "npv", "accuracy", "balanced_accuracy", "f1", "mcc", "cohen_kappa"),
    *("jaccard_index", "youden_j", "markedness", "lr_positive", "diagnostic_odds_ratio"),
]
_OBJECTIVES = _MORE_IS_BETTER + [alias for alias, of in ALIASES.items() if of in _MORE_IS_BETTER]


def _is_best(objective: pl.Expr) -> pl.Expr:
    """Neighbouring thresholds share most of their rounding, so this is finer than `reaches`."""
    best = objective.max()
    return objective >= best - 1e-12 * best.abs().clip(1)


def _relative_cost(c: Counts, fp_cost: float, fn_cost: float) -> pl.Expr:
    """As a share of the cost of flagging nobody, which frees it of the scale of the weights."""
    if fn_cost == 0:
        return c.fp * 0.0
    return ratio(fp_cost / fn_cost * c.fp + c.fn, c.tp + c.fn).fill_null(0)


def _objective(
    c: Counts, maximize: str | None, fp_cost: float | None, fn_cost: float | None
) -> pl.Expr | None:
    if fp_cost is None and fn_cost is None:
        if maximize is None:
            return None
        return rate(ALIASES.get(one_of(maximize, "maximize", _OBJECTIVES), maximize), c)
    if maximize is not None or fp_cost is None or fn_cost is None:
        raise ValueError("Pass either maximize, or both fp_cost and fn_cost.")
    costs = in_range(fp_cost, "fp_cost", "[0, inf)"), in_range(fn_cost, "fn_cost", "[0, inf)")
    return -_relative_cost(c, *costs)


def _meets(c: Counts, limit: str, bound: float) -> pl.Expr:
    if limit == "max_selected":
        return reaches(in_range(bound, limit, "[0, inf)"), c.tp + c.fp)
    side, _, name = limit.partition("_")
    value, bound = rate(name, c), in_range(bound, limit, "[0, 1]")
    # A lower limit is one on what is missing, so that 1 allows no error at all.
    return reaches(bound, value) if side == "max" else reaches(1 - bound, 1 - value)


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
) -> Frame:
    """Each segment's best row of `threshold_table`, or nulls where none meets the limits.

    The best has the highest rate named by `maximize`, or the lowest total cost of its errors.
    With no objective and no limit, it has the highest `youden_j`. Of equals, the highest
    threshold wins.
    """
    tp, fp = field("tp"), field("fp")
    counts = Counts(tp, fp, tp.last() - tp, fp.last() - fp)
    bounds = {
        "min_tpr": min_tpr,
        "max_fpr": max_fpr,
        "min_ppv": min_ppv,
        "max_selection_rate": max_selection_rate,
        "max_selected": max_selected,
    }
    limits = [_meets(counts, name, bound) for name, bound in bounds.items() if bound is not None]
    objective = _objective(counts, maximize, fp_cost, fn_cost)
    if objective is None:
        if limits:
            raise ValueError("A limit needs an objective: pass maximize, or fp_cost and fn_cost.")
        objective = rate("youden_j", counts)

    points = pl.col("points")
    has_rows = tp.last() + fp.last() > 0
    values = points.list.eval(pl.when(has_rows, *limits).then(objective))
    first_best = values.list.agg(_is_best(pl.element()).arg_true().first())
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    segments = point_lists(table, scored_rows(**table.inputs))
    best = with_counts(
        segments.with_columns(best=points.list.get(first_best, null_on_oob=True)), "best"
    )
    return table.result(best, "threshold", *counts_and_rates(Counts.read()))
