"""The best threshold of each segment."""

import math
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from binmetrics._core.arguments import (
    Column,
    Keys,
    WeightKind,
    as_prevalence,
    as_share,
    as_size,
    check_weight_kind,
)
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG, counts_and_rates, rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, aggregate, as_struct, field, joined, over, prefixed
from binmetrics._inference.binomial import with_binomial_test
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.means import Evidence, Figure, Sample, with_evidence
from binmetrics._inference.tuned import CHANCES_PER_LOG
from binmetrics._kernels.steps import SortedClass, sorted_classes
from binmetrics._kernels.sweep import with_counts
from binmetrics._kernels.ties import on_rows_or_tally
from binmetrics._verdicts.costs import Costs
from binmetrics._verdicts.risk import shared_confidence

# Neighbouring thresholds share most of their rounding, so this is finer than ROUNDING.
_EQUAL_OBJECTIVES = 1e-12
_LEAST_LEVEL = 1e-9  # At a level of 0, Wilson's formula would divide 0 by 0.


def _is_best(objective: pl.Expr) -> pl.Expr:
    best = objective.max()
    return objective >= best - _EQUAL_OBJECTIVES * best.abs().clip(1)


def _row_counts(rows: Rows) -> dict[str, pl.Expr]:
    """Give weights that count each class's rows. A row that is worth nothing takes a place too."""
    classes = {"tp_rows": rows.label, "fp_rows": ~rows.label}
    return {name: (own & rows.is_complete).cast(pl.Float64) for name, own in classes.items()}


class _Limit(NamedTuple):
    """An upper or lower limit on a rate, from an argument such as `max_fpr`."""

    rate: str
    bound: float
    is_upper: bool

    @classmethod
    def of(cls, argument: str, bound: float) -> "_Limit":
        side, _, name = argument.partition("_")
        return cls(name, as_share(bound, argument), is_upper=side == "max")

    @property
    def can_fail(self) -> bool:
        return self.bound < 1 if self.is_upper else self.bound > 0

    def allows(self, value: pl.Expr) -> pl.Expr:
        # A lower limit is checked on 1 - value, so that a limit of 1 allows no error at all.
        return reaches(self.bound, value) if self.is_upper else reaches(1 - self.bound, 1 - value)

    def is_sure(self, evidence: Evidence) -> pl.Expr:
        return self.allows(evidence.high if self.is_upper else evidence.low)


def _for_each_limit(uncertainty: Uncertainty, limits: list[_Limit]) -> Uncertainty:
    """Share the risk among the limits. Each reads one end of an interval, which has half its risk.

    No interval has a level below 0, so a one-sided confidence under one half counts as one half.
    """
    one_sided = shared_confidence(uncertainty.confidence, sum(one.can_fail for one in limits))
    return replace(uncertainty, confidence=max(2 * one_sided - 1, _LEAST_LEVEL), is_exact=True)


def _candidates(
    table: Table[Frame], rows: Rows, *, with_last_error: bool, with_squares: bool = False
) -> pl.LazyFrame:
    """Give each segment's totals, and list the `points` (thresholds) that could be the best.

    A score that only negatives have is no better than the score above it, unless a rate is
    undefined until then. So we list the positives' scores and the highest negative's.
    `with_last_error` adds the lowest negative's, where the counts show the negatives' total. A
    point also has the sum of each of the `more` weights, and with "total" that of all rows.
    """
    positives, negatives = SortedClass.both(rows)
    scores = positives.scores.append(negatives.scores.head(1))
    if with_last_error:
        scores = scores.append(negatives.scores.tail(1))
    classes, columns = pl.col("classes"), dict[str, pl.Expr]()
    amounts, sums = {"": (positives, negatives)}, dict[str, pl.Expr]()
    for name in rows.more:
        own = SortedClass(name, is_weighted=True)
        sums |= {name: pl.lit(0.0).append(own.reaching(scores)), f"total {name}": own.total}
    if with_squares:
        amounts["squared_"] = (
            replace(positives, amount="square"),
            replace(negatives, amount="square"),
        )
        columns["n_rows"] = classes.list.agg(positives.scores.len() + negatives.scores.len())
    for prefix, (ones, zeros) in amounts.items():
        counts = {"tp": ones.reaching(scores), "fp": zeros.reaching(scores)}
        opened = {name: pl.lit(0, pl.Int64).append(count) for name, count in counts.items()}
        points = as_struct({"threshold": pl.lit(math.inf).append(scores), **opened, **sums})
        columns |= prefixed(
            prefix,
            points=classes.list.eval(points),
            positives=classes.list.agg(ones.total),
            negatives=classes.list.agg(zeros.total),
        )
    segments = table.per_segment(
        rows.problem,
        classes=sorted_classes(rows, with_squares=with_squares),
        n_missing=rows.n_missing,
    )
    return segments.select(*table.keys, "n_missing", **columns)


def _squared_counts() -> Counts:
    """Give the sum of the squared weights in each cell of a point's confusion table."""
    flagged = pl.col("squared_points").struct
    tp, fp = flagged.field("tp"), flagged.field("fp")

    def rest(squares: pl.Expr, total: pl.Expr) -> pl.Expr:
        """Clip a sum of squares to its possible range, as subtracting sums can lose light rows."""
        return squares.clip(ratio(total * total, pl.col("n_rows")), total * total)

    fn = rest(pl.col("squared_positives") - tp, pl.col("fn"))
    return Counts(tp, fp, fn, rest(pl.col("squared_negatives") - fp, pl.col("tn")))


def _with_flukes(
    points: pl.LazyFrame, keys: list[str], limit: _Limit, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Mark as `is_fluke` each run of passing thresholds that luck alone could explain.

    Precision and NPV can stay just short of a limit over many steps, each of which is another
    chance to pass. Neighbours share most rows, so the chances grow with the log of the range of
    sizes: from the fewest rows that could show the limit, to the most that seem to meet it.
    """
    own, risk = Evidence.read(f"{limit.rate} "), 1 - uncertainty.confidence
    fewest = math.log(risk / 2) / math.log(limit.bound)
    most = over(pl.when(limit.allows(own.value)).then(own.size).max(), keys)
    chances = pl.min_horizontal(1 + CHANCES_PER_LOG * (most / fewest).log(), "n_steps")
    tested = with_binomial_test(
        points.with_columns(**own._asdict()), pl.lit(limit.bound), uncertainty
    )
    is_clear = (chances <= 1) | (pl.col("p_value") * chances <= risk)
    sure_step = pl.when(limit.is_sure(own)).then("step").cast(pl.Int64)
    run = sure_step - over(sure_step.rank("dense"), keys)
    return tested.with_columns(run=run, is_clear=is_clear).with_columns(
        is_fluke=pl.col("is_fluke") | ~pl.col("is_clear").any().over(*keys, "run")
    )


def _sure_candidates(
    table: Table[Frame], rows: Rows, limits: list[_Limit], uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Keep the `_candidates` whose intervals meet the limits, each with all four counts."""
    is_sampled, counts = uncertainty.is_sampled, Counts.read()
    segments = _candidates(table, rows, with_last_error=False, with_squares=is_sampled).cache()
    lists = ["points", "squared_points"] if is_sampled else ["points"]
    n_steps = pl.col("points").list.agg(field("tp").n_unique()) - 1
    points = segments.with_columns(n_steps=n_steps).explode(lists, empty_as_null=False)
    # A point that misses every limit on these rows needs no interval.
    is_hopeful = pl.any_horizontal(one.allows(rate(one.rate, counts)) for one in limits)
    step = over(counts.selected.rank("dense"), table.keys)
    points = (
        with_counts(points.unnest("points"))
        .with_columns(step=step, is_fluke=False)
        .filter(is_hopeful)
    )
    if is_sampled:
        points = points.with_columns(**_squared_counts().named("squared_"))
    means = {f"{one.rate} ": Sample.read().mean(CATALOG[one.rate], uncertainty) for one in limits}
    points = with_evidence(points, None, table.keys, [Figure({}, means, {})], uncertainty)
    for one in limits:
        if one.rate in ("ppv", "npv") and 0 < one.bound < 1:
            points = _with_flukes(points, table.keys, one, uncertainty)
    is_sure = (one.is_sure(Evidence.read(f"{one.rate} ")) for one in limits)
    sure = points.filter(~pl.col("is_fluke"), *is_sure)
    more = [prefix + name for name in rows.more for prefix in ("", "total ")]
    listed = aggregate(sure, table.keys, points=pl.struct("threshold", *counts, *more).implode())
    return joined(segments.drop(lists), listed, table.keys)


@takes_other_frames
def operating_point(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    maximize: str | None = None,
    fp_cost: float | Column | None = None,
    fn_cost: float | Column | None = None,
    min_tpr: float | None = None,
    max_fpr: float | None = None,
    min_ppv: float | None = None,
    max_selection_rate: float | None = None,
    max_selected: float | None = None,
    min_npv: float | None = None,
    confidence: float | None = None,
    weight_kind: WeightKind | None = None,
    prevalence: float | None = None,
) -> Frame:
    """The best threshold of each segment, by a rate or by costs, within limits.

    With no objective and no limit, it has the highest `youden_j`. Of equals, that with the fewest
    false positives wins, and then that with the fewest misses. Tied scores are never split.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        maximize: The name of a rate of which more is better.
        fp_cost: The cost of a false positive: a number, or a column. It is multiplied by the row's
            weight. With `fn_cost`, the lowest total cost wins.
        fn_cost: The cost of a false negative, in the same form.
        min_tpr: The lowest recall allowed.
        max_fpr: The highest false positive rate allowed.
        min_ppv: The lowest precision allowed.
        max_selection_rate: The largest share of rows that may be flagged.
        max_selected: The most rows that may be flagged, or their weight unless that is an amount.
        min_npv: The lowest negative predictive value allowed.
        confidence: How sure it must be that the limits on rates all hold in the population, and not
            only on these rows, which are taken as independent. It needs such a limit.
        weight_kind: With a weight and a `confidence` or `max_selected`: "frequency" (counts),
            "sampling" (surveys) or "amount" (money).
        prevalence: Rescale each segment's classes so that this share is positive, as in production.

    Returns:
        One row per segment: its best row of `threshold_table`, or nulls where none meets the
        limits, then `n_missing` and the total `cost`, which is null without costs.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.operating_point(rows, "y", "s", maximize="recall", max_fpr=0.5)["threshold"].item()
    0.4
    """
    bounds = {
        "min_tpr": min_tpr,
        "max_fpr": max_fpr,
        "min_ppv": min_ppv,
        "max_selection_rate": max_selection_rate,
        "min_npv": min_npv,
    }
    limits = [_Limit.of(name, bound) for name, bound in bounds.items() if bound is not None]
    prevalence = as_prevalence(prevalence)
    check_weight_kind(weight_kind, is_needed=weight is not None and max_selected is not None)
    if confidence is None:
        tp, fp = field("tp"), field("fp")
        uncertainty, counts = None, Counts(tp, fp, tp.max() - tp, fp.max() - fp)
    else:
        uncertainty = _for_each_limit(Uncertainty.of(confidence, weight, weight_kind, None), limits)
        counts = Counts.read(field)
        if not limits:
            raise ValueError("confidence needs a limit on a rate, such as min_ppv or max_fpr.")
        if prevalence is not None:
            raise ValueError("Pass prevalence or confidence, not both.")
    costs = Costs.of(fp_cost, fn_cost, maximize, weight, weight_kind)
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight, **costs.columns)
    rows = costs.added_to(scored_rows("y_true", "y_score", table.inputs["weight"]))

    totals = Counts(field("tp").max(), field("fp").max(), pl.lit(0), pl.lit(0))
    conditions = [one.allows(CATALOG[one.rate].of(counts, prevalence, totals)) for one in limits]
    if max_selected is not None:
        flagged = counts
        if weight is not None and weight_kind == "amount":
            rows = replace(rows, more={**rows.more, **_row_counts(rows)})
            flagged = counts._replace(tp=field("tp_rows"), fp=field("fp_rows"))
        most = as_size(max_selected, "max_selected")
        conditions.append(reaches(most, flagged.at(prevalence, totals).selected))
    if costs.given:
        objective = -costs.relative(counts, totals, prevalence)
    elif maximize is None and conditions:
        raise ValueError("A limit needs an objective: pass maximize, or fp_cost and fn_cost.")
    else:
        objectives = [metric for metric in CATALOG.rates if metric.better == "higher"]
        name = "youden_j" if maximize is None else maximize
        objective = CATALOG.choose(name, "maximize", objectives).of(counts, prevalence, totals)

    value = pl.when(counts.n > 0, *conditions).then(objective)
    if_best = pl.when(_is_best(field("value"))).then(field("fp"))
    caught = pl.when(reaches(field("fp").min(), field("fp"))).then(field("tp"))
    first_best = (
        pl.col("points")
        .list.eval(pl.struct(value=value, tp=counts.tp, fp=counts.fp))
        .list.eval(pl.struct(tp=field("tp"), fp=if_best))
        .list.agg((caught == caught.max()).arg_true().first())
    )

    def best_points(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
        if uncertainty is None:
            segments = _candidates(table, rows, with_last_error=True)
        else:
            segments = _sure_candidates(table, rows, limits, uncertainty)
        best = segments.with_columns(pl.col("points").list.get(first_best, null_on_oob=True))
        return with_counts(best.unnest("points"))

    if uncertainty is not None and uncertainty.is_sampled:
        best = best_points(table, rows)  # A tally forgets the number of rows, which these need.
    else:
        best = on_rows_or_tally(table, rows, best_points)
    # A segment column may have this name, and DuckDB then renames ours in the same way.
    cost = costs.total(prevalence).alias("cost_1" if "cost" in table.names.values() else "cost")
    outputs = counts_and_rates(Counts.read(), prevalence)
    return table.result(best, "threshold", *outputs, "n_missing", cost)
