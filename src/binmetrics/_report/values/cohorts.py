"""Read the columns that group rows, merging the different spellings of each cohort."""

import polars as pl

from binmetrics._report.dataset import MOST_COHORTS, Dataset
from binmetrics._report.names import listing
from binmetrics._report.options import Options
from binmetrics._report.values.cells import could_be_thousands, trimmed
from binmetrics._report.values.missing import is_missing

_CATEGORIES = (pl.Categorical, pl.Enum)


def _refuse_many(count: int, names: list[str], options: Options) -> None:
    if count > MOST_COHORTS:
        by, cut = options.spelled("by"), options.spelled("cut")
        raise ValueError(
            f"{by} {listing(names)} gives {count:,} cohorts, more than {MOST_COHORTS:,}. "
            f"That is probably an ID column. Band numbers with {cut}."
        )


def _cohort_key(values: pl.Series) -> pl.Series:
    return trimmed(values).str.normalize("NFKC").str.to_uppercase()


def _as_cohorts(column: pl.Series, name: str, options: Options) -> tuple[pl.Series, pl.Series]:
    """Give the column as an Enum, and list the spellings that were merged.

    Values that differ only in case, outer blanks or Unicode form become their commonest spelling.
    """
    rows = column.to_frame("raw").lazy()  # A lazy query uses all threads.
    counts = rows.drop_nulls().group_by("raw").len("count").collect()
    # Merging spellings could not bring so many values under the limit, so we refuse early.
    if counts.height > 10 * MOST_COHORTS:
        _refuse_many(counts.height, [name], options)
    spelling = pl.col("text").sort_by(-pl.col("count").cast(pl.Int64), "text").first().over("key")
    known = (
        counts.with_columns(text=trimmed(counts["raw"]), key=_cohort_key(counts["raw"]))
        .filter(pl.col("text") != "")
        .with_columns(cohort=spelling)
    )
    # An Enum has an order of its own. Other values sort as numbers if they can, or else as text.
    by_value = [pl.col("cohort").cast(pl.Float64, strict=False), "cohort"]
    in_order = known.sort("raw" if column.dtype == pl.Enum else by_value, nulls_last=True)
    order = in_order.select(pl.col("cohort").unique(maintain_order=True))
    _refuse_many(order.height, [name], options)
    dtype = pl.Enum(order["cohort"])
    cohorts = pl.col("raw").replace_strict(
        known["raw"], known["cohort"].cast(dtype), default=None, return_dtype=dtype
    )
    return rows.select(cohorts.alias(column.name)).collect().to_series(), known.filter(
        pl.len().over("key") > 1
    )["raw"].sort()


def name_cohorts(rows: Dataset, options: Options) -> None:
    keys = list(options.named_keys)
    for key in options.grouping:
        if rows.frame.schema[key] == pl.Enum:
            rows.ordered.add(key)
        if key in rows.banded:
            continue
        name = rows.names[key]
        cohorts, merged = _as_cohorts(rows.frame[key], name, options)
        rows.put(cohorts)
        if merged.len():
            rows.notes.append(
                f"In {name!r}, spellings of one cohort were merged: {listing(merged)}."
            )
        if key in keys and (numbers := rows.many_numbers(key)):
            rows.notes.append(
                f"{name!r} makes a cohort of each of {numbers:,} numbers. "
                f"To band them, add {options.spelled('cut')}."
            )
    if len(keys) > 1:
        count = rows.frame.lazy().group_by(keys).len().collect().height
        _refuse_many(count, [rows.names[key] for key in keys], options)


def find_cohort(column: pl.Series, name: str, given: pl.Series, options: Options) -> object:
    """Find the cohort that the one value in `given` spells."""
    cohorts = column.unique().drop_nulls().sort()
    found = cohorts.filter(_cohort_key(cohorts) == _cohort_key(given)[0])
    if found.is_empty():
        raise ValueError(
            f"{options.spelled('reference')} {listing(given)} never occurs. "
            f"The cohorts of {name!r} are {listing(cohorts)}."
        )
    return found[0]


def as_clusters(clusters: pl.Series, name: str, options: Options) -> pl.Series:
    """Refuse missing clusters, and hash any text, as numbers are faster to group by."""
    option = options.spelled(clusters.name.split()[0])
    if clusters.dtype in (pl.String, *_CATEGORIES):
        text = clusters.cast(pl.String).str.strip_chars()
        is_absent = is_missing(text, holds_names=True) | text.is_in(["None", "NaT", "nan", "NaN"])
        clusters = text.hash().set(is_absent.fill_null(True), None)
    elif clusters.dtype.is_float():
        clusters = clusters.fill_nan(None)
    if clusters.has_nulls():
        raise ValueError(
            f"{option} {name!r} is missing in {clusters.null_count():,} rows. "
            "Remove them, or give each a value of its own."
        )
    return clusters


def as_feature(column: pl.Series, name: str, options: Options) -> pl.Series:
    """Read a column of text to search as numbers if it holds only those, or else as cohorts.

    Codes such as 007 are not numbers, and neither is an ambiguous 1,234.
    """
    if column.dtype != pl.String:
        return column
    text = column.str.strip_chars()
    text = text.set(is_missing(text, holds_names=True), None)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    commas = could_be_thousands(text, ",")
    is_ambiguous = commas.any() and commas.all()
    if numbers.count() < text.count() or text.str.contains(r"^0\d").any() or is_ambiguous:
        if text.n_unique() > MOST_COHORTS:
            search = options.spelled("search")
            raise ValueError(
                f"{search} {name!r} has too many values, and not all are plain numbers."
            )
        return _as_cohorts(column, name, options)[0]
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(numbers).all() else numbers
