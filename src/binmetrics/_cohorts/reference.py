"""The choice of the cohort that the others are compared with."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

import polars as pl

from binmetrics._core.arithmetic import reaches
from binmetrics._core.checks import passes, problem_if
from binmetrics._core.table import Frame, Table, joined, ordered, over


def _with_largest(table: Table[Frame], cohorts: pl.LazyFrame, size: pl.Expr) -> pl.LazyFrame:
    """Mark the cohort that is largest over all strata. Of equals, the first in sort order wins."""
    whole, cohort = size.sum().over(table.by), pl.struct(table.by)
    largest = cohort.filter(reaches(whole, whole.max())).first()
    marked = ordered(cohorts, table.by).with_columns(is_reference=cohort.eq_missing(largest))
    return ordered(marked, table.within)


def is_named_by(table: Table[Frame], reference: object) -> pl.Expr:
    """Tell whether a cohort is the one that `reference` names, or raise if none or several are."""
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


def with_reference(
    table: Table[Frame], cohorts: pl.LazyFrame, reference: object, size: pl.Expr
) -> pl.LazyFrame:
    """Add `is_reference`, which marks the cohort that `reference` names, or else the largest."""
    if reference is None:
        return _with_largest(table, cohorts, size)
    return cohorts.with_columns(is_reference=is_named_by(table, reference))


def of_reference(columns: Iterable[str], family: list[str]) -> pl.Expr:
    """Copy the reference's value of each column to all rows of its `family`, as `reference_...`."""
    in_reference = pl.when("is_reference").then(pl.col(columns)).max()
    return over(in_reference, family).name.prefix("reference_")


def beside_reference(
    table: Table[Frame], clusters: pl.LazyFrame, cohorts: pl.LazyFrame, columns: list[str]
) -> pl.LazyFrame:
    """Add each cluster's `columns` in the reference cohort, or nulls if it has no rows there."""
    clusters, same_cluster = clusters.cache(), [*table.within, "cluster"]
    references = cohorts.filter("is_reference")
    in_reference = clusters.join(references, table.keys, how="semi", nulls_equal=True)
    theirs = in_reference.select(*same_cluster, pl.col(columns).name.prefix("reference_"))
    return joined(clusters, theirs, same_cluster)
