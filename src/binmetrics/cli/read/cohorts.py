"""Merge the different spellings of each cohort."""

import polars as pl

from binmetrics._report.dataset import MOST_COHORTS
from binmetrics.cli.read.cells import as_text, trimmed
from binmetrics.cli.read.missing import is_missing
from binmetrics.cli.read.numbers import could_be_thousands
from binmetrics.cli.request import Refusal, listing


def refuse_many_cohorts(count: int, names: list[str]) -> None:
    if count > MOST_COHORTS:
        raise Refusal(
            f"--by {listing(names)} gives {count:,} cohorts, more than {MOST_COHORTS:,}. "
            "That is probably an ID column. Band numbers with --cut."
        )


def cohort_key(values: pl.Series) -> pl.Series:
    return trimmed(values).str.normalize("NFKC").str.to_uppercase()


def as_cohorts(column: pl.Series, name: str) -> tuple[pl.Series, pl.Series]:
    """Give the column as an Enum, and list the spellings that were merged.

    Values that differ only in case, outer blanks or Unicode form become their commonest spelling.
    """
    rows = column.to_frame("raw").lazy()  # A lazy query uses all threads.
    counts = rows.drop_nulls().group_by("raw").len("count").collect()
    # Merging spellings could not bring so many values under the limit, so we refuse early.
    if counts.height > 10 * MOST_COHORTS:
        refuse_many_cohorts(counts.height, [name])
    spelling = pl.col("text").sort_by(-pl.col("count").cast(pl.Int64), "text").first().over("key")
    known = (
        counts.with_columns(text=trimmed(counts["raw"]), key=cohort_key(counts["raw"]))
        .filter(pl.col("text") != "")
        .with_columns(cohort=spelling)
    )
    cohort = pl.col("cohort")
    order = known.select(cohort.unique()).sort(
        cohort.cast(pl.Float64, strict=False), cohort, nulls_last=True
    )
    refuse_many_cohorts(order.height, [name])
    dtype = pl.Enum(order["cohort"])
    cohorts = pl.col("raw").replace_strict(
        known["raw"], known["cohort"].cast(dtype), default=None, return_dtype=dtype
    )
    return rows.select(cohorts.alias(column.name)).collect().to_series(), known.filter(
        pl.len().over("key") > 1
    )["raw"].sort()


def as_feature(column: pl.Series, name: str) -> pl.Series:
    """Read a `--search` column as numbers if it holds only those, and otherwise as cohorts.

    Codes such as 007 are not numbers, and neither is an ambiguous 1,234.
    """
    if column.dtype.is_numeric():
        return column
    text = as_text(column).str.strip_chars()
    text = text.set(is_missing(text, holds_names=True), None)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    commas = could_be_thousands(text, ",")
    is_ambiguous = commas.any() and commas.all()
    if numbers.count() < text.count() or text.str.contains(r"^0\d").any() or is_ambiguous:
        if text.n_unique() > MOST_COHORTS:
            raise Refusal(f"--search {name!r} has too many values, and not all are plain numbers.")
        return as_cohorts(column, name)[0]
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(numbers).all() else numbers
