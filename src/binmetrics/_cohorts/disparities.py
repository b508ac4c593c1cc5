"""Each cohort's proportions against those of a reference cohort."""

import polars as pl

from binmetrics._cohorts.reference import with_reference
from binmetrics._core.arguments import Column, Names, Threshold, WeightKind, as_size
from binmetrics._core.arithmetic import reaches
from binmetrics._core.counts import Counts
from binmetrics._core.table import Frame, Table
from binmetrics._inference.formulas import (
    Estimate,
    Uncertainty,
    holm,
    mover_ratio,
    newcombe,
    pooled_z,
    two_sided_p,
    wilson,
)
from binmetrics._inference.intervals import proportions
from binmetrics._kernels.segment_counts import segment_counts


def disparities(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Names,
    within: Names | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    reference: object = None,
    min_size: float = 0,
    confidence: float = 0.95,
) -> Frame:
    """Each cohort's proportions against those of a reference cohort.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: One or more columns whose values name the cohorts.
        within: Columns inside whose values the whole comparison is made separately.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        reference: A cohort's value, or a dict of all `by` columns. The default is the largest
            cohort.
        min_size: Mark as `small` the rows whose denominator is under this.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per cohort and proportion: `metric`, `is_reference`, `n`, `small`, `value`,
        `reference_value`, the `difference` and the `ratio`, each with `_low` and `_high`,
        `p_value`, and Holm's `p_adjusted`. A comparison is null where either denominator is 0, a
        ratio also where the reference's rate is 0, and a test where an expected count is under 5.
        The reference's own rows have no intervals or tests.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a", "a", "a", "b", "b"], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> bm.disparities(rows, "y", "p", by="g").filter(metric="fpr").select("g", "ratio").rows()
    [('a', 1.0), ('b', 3.0)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    is_small = ~reaches(pl.col("n"), as_size(min_size, "min_size"))
    table: Table[Frame] = Table.of_cohorts(
        data, by, within, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight
    )
    cohorts = with_reference(table, segment_counts(table), reference, Counts.read().n)
    family = [*table.within, "metric"]
    is_reference, n, reference_n = pl.col("is_reference"), pl.col("n"), pl.col("reference_n")
    own, base = Estimate.read(), Estimate.read("reference_")
    when_other = pl.when(~is_reference)
    compared = (
        proportions(cohorts, uncertainty)
        .with_columns(
            reference_n=pl.when(is_reference).then(n).max().over(family),
            reference_value=pl.when(is_reference).then(own.value).max().over(family),
        )
        .with_columns(
            **wilson(base.value, reference_n, uncertainty.z).named("reference_"),
            z=when_other.then(pooled_z(own.value, n, base.value, reference_n)),
        )
        .with_columns(p_value=two_sided_p(pl.col("z")))
    )
    difference, quotient = newcombe(own, base), mover_ratio(own, base)
    return table.result(
        holm(compared, family),
        "metric",
        is_reference,
        n,
        is_small.alias("small"),
        own.value,
        base.value,
        difference=difference.value,
        difference_low=when_other.then(difference.low),
        difference_high=when_other.then(difference.high),
        ratio=quotient.value,
        ratio_low=when_other.then(quotient.low),
        ratio_high=when_other.then(quotient.high),
        p_value=pl.col("p_value"),
        p_adjusted=pl.col("p_adjusted"),
    )
