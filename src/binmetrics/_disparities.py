"""Each cohort's proportions against those of a reference cohort."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import polars as pl

from binmetrics._arguments import Column, Names, Threshold, in_range
from binmetrics._counts import Counts
from binmetrics._inputs import passes, problem_if
from binmetrics._intervals import proportions, segment_counts
from binmetrics._rounding import reaches
from binmetrics._statistics import (
    Estimate,
    Uncertainty,
    WeightKind,
    holm,
    mover_ratio,
    newcombe,
    pooled_z,
    two_sided_p,
    wilson,
)
from binmetrics._table import Frame, Table, ordered


def _with_largest(table: Table[Frame], cohorts: pl.LazyFrame) -> pl.LazyFrame:
    """Over all of `within`. Of equals, the first in sort order."""
    size, cohort = Counts.read().n.sum().over(table.by), pl.struct(table.by)
    largest = cohort.filter(reaches(size, size.max())).first()
    marked = ordered(cohorts, table.by).with_columns(is_reference=cohort.eq_missing(largest))
    return ordered(marked, table.within)


def _is_named(table: Table[Frame], reference: object) -> pl.Expr:
    names = [table.names[key] for key in table.by]
    values = reference if isinstance(reference, Mapping) else {names[0]: reference}
    if set(values) != set(names) or any(isinstance(v, list | tuple) for v in values.values()):
        raise ValueError(f"reference must be a dict with one value for each of {names}.")
    schema = table.frame.collect_schema()

    def has_value(key: str, value: object) -> pl.Expr:
        column, dtype = pl.col(key), schema[key]
        if isinstance(value, str):  # As in SQL, text can stand for a number or a time.
            with suppress(ValueError):
                if dtype.is_float() or dtype.is_decimal():
                    value = float(value)
                elif dtype == pl.Datetime:
                    value = datetime.fromisoformat(value)
        if value is None:
            return column.is_null()
        if isinstance(value, str) or dtype in (pl.String, pl.Categorical, pl.Enum):
            return column.cast(pl.String).eq_missing(pl.lit(value).cast(pl.String))
        return column.eq_missing(value)

    is_named = pl.all_horizontal(has_value(key, values[table.names[key]]) for key in table.by)
    is_absent = ~is_named.any() & (pl.len() > 0)
    is_ambiguous = pl.struct(table.by).filter(is_named).n_unique() > 1
    return is_named & passes(
        problem_if(is_absent, f"reference {reference!r} occurs nowhere."),
        problem_if(is_ambiguous, f"reference {reference!r} fits several cohorts: give their type."),
    )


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
    """One row per cohort and proportion: its difference from and ratio to a reference cohort.

    `reference` is a cohort's value or a dict of the `by` columns; the default is the largest
    cohort. Both gaps have intervals, `p_adjusted` allows for the number of cohorts, and `small`
    marks a denominator under `min_size`.
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    is_small = ~reaches(pl.col("n"), in_range(min_size, "min_size", "[0, inf)"))
    table: Table[Frame] = Table.of_cohorts(
        data, by, within, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight
    )
    if reference is None:
        cohorts = _with_largest(table, segment_counts(table))
    else:
        cohorts = segment_counts(table).with_columns(is_reference=_is_named(table, reference))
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
    difference, ratio = newcombe(own, base), mover_ratio(own, base)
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
        ratio=ratio.value,
        ratio_low=when_other.then(ratio.low),
        ratio_high=when_other.then(ratio.high),
        p_value=pl.col("p_value"),
        p_adjusted=pl.col("p_adjusted"),
    )
