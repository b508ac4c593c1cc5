"""The interval of average precision, by the delta method.

Every row lowers the precision of each positive at or below its score, and a positive row also
raises it. For one unit of weight, `drag` sums the first effect and `lift` the second.
"""

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.inputs import Rows
from binmetrics._core.table import over
from binmetrics._inference.auc import logit
from binmetrics._inference.formulas import Estimate, Uncertainty, lesser
from binmetrics._inference.row_means import Term
from binmetrics._kernels.bins import Scored
from binmetrics._kernels.steps import Steps


def _from_the_lowest(value: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Sum `value` over all falling scores that are at or below each one."""
    starts_tie = score.ne_missing(score.shift(1))
    return pl.when(starts_tie).then(value.cum_sum(reverse=True)).forward_fill()


def over_steps(steps: Steps, uncertainty: Uncertainty) -> dict[str, pl.Expr]:
    """Give the aggregates over a segment's steps from which `error_from_steps` finds the error."""
    counted = steps.by_squares if uncertainty.is_sampled else steps
    share = 1 / steps.tpr.len() if steps.weight is None else steps.weight / steps.weight.sum()
    lift = share * steps.precision / steps.tpr
    drag, value = lift * steps.precision, steps.mean(steps.precision)
    of_positives = steps.precision - value + _from_the_lowest(lift - drag, steps.tpr)
    # The square of a negative's drag is what the steps below it add up to.
    of_negatives = counted.fpr * drag * (2 * drag.cum_sum(reverse=True) - drag)
    return {
        "average_precision": value,
        "precision_spread": counted.mean(of_positives**2),
        "drag_spread": of_negatives.sum(),
        "top_drag": drag.sum(),
    }


def error_from_steps() -> pl.Expr:
    """Give the standard error without clusters, from the columns of `one_area` and `over_steps`."""
    odds = ratio(pl.col("negatives"), pl.col("positives"))
    return (
        ratio(pl.col("precision_spread"), pl.col("positive_size") - 1)
        + ratio(pl.col("drag_spread") * odds * odds, pl.col("negative_size"))
    ).sqrt()


def with_terms(frame: pl.LazyFrame, keys: list[str], rows: Rows) -> tuple[pl.LazyFrame, Term]:
    """Sort the rows, and add each one's `drag` and its term in the average precision."""
    score, positive, negative = Scored.of(rows)
    ends_tie = score.ne_missing(score.shift(-1))
    found, reached = (
        over(pl.when(ends_tie).then(amount.cum_sum()).backward_fill(), keys)
        for amount in (positive, positive + negative)
    )
    precision, own_lift = pl.col("precision"), pl.col("own_lift")
    staged = (
        frame.sort(score, descending=True, nulls_last=True)
        .with_columns(found=found, reached=reached)
        .with_columns(
            precision=ratio(pl.col("found"), pl.col("reached")).fill_null(0),
            own_lift=ratio(positive, pl.col("reached")).fill_null(0),
        )
        .with_columns(
            lift=over(_from_the_lowest(own_lift, score), keys),
            drag=over(_from_the_lowest(own_lift * precision, score), keys),
        )
    )
    return staged, Term(rows.label * (precision + pl.col("lift")) - pl.col("drag"), rows.label)


def interval(uncertainty: Uncertainty) -> Estimate:
    """Give logit limits from `value`, `se`, `critical`, `top_drag` and the columns of `one_area`.

    A sample that lacks a negative near the top overstates the figure and understates its error.
    So the lower limit allows for half of one more negative, above all other rows.
    """
    value, se = pl.col("value"), pl.col("se")
    # This is the weight of a typical negative, as a share of all positives.
    one_negative = ratio(pl.col("negatives"), pl.col("negative_size") * pl.col("positives"))
    margin = pl.col("critical") * se / (value * (1 - value))
    lower = margin + one_negative * pl.col("top_drag") / value / 2
    low, high = (1 / (1 + (step - logit(value)).exp()) for step in (lower, -margin))
    # Separated classes show no variance, and get a limit like the AUC's.
    units = lesser(pl.col("fewest_units"), 1 / one_negative)
    reach = ((1 - uncertainty.confidence) / 2) ** (1 / units)
    when_separated = pl.when(reaches(value, 1), se.is_not_null())
    return Estimate(
        value, when_separated.then(reach).otherwise(low), when_separated.then(1.0).otherwise(high)
    )
