"""Dates in their many spellings."""

import polars as pl

from binmetrics.cli.read.cohorts import as_text
from binmetrics.cli.read.numbers import MISSING
from binmetrics.cli.request import Refusal, listing

_TIME_OF_DAY = r"(?:T|,? +)\d{1,2}:\d\d.*$"
# Each spelling's shape, once its parts are joined by hyphens, and the ways to read it.
_SPELLINGS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{8}": ["%Y%m%d"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-\d\d?-\d\d": ["%d-%m-%y", "%m-%d-%y", "%y-%m-%d"],
    r"\d\d?-\pL+-\d{4}": ["%d-%B-%Y"],
    r"\d\d?-\pL+-\d\d": ["%d-%B-%y"],
    r"\pL+-\d\d?-\d{4}": ["%B-%d-%Y"],
}
_ADVICE = "Write dates as 2026-01-31."


def _dates(values: pl.Series, name: str) -> pl.Series:
    """Of distinct texts. All have one spelling, and all its readings that fit them must agree."""
    parts = values.str.replace(_TIME_OF_DAY, "").str.replace_all(r"[-/., ]+", "-")
    parts = parts.str.replace(r"^(\d{4}-\d\d?)$", "$1-01")
    shape = next(
        (shape for shape in _SPELLINGS if parts.head(1).str.contains(f"^{shape}$").all()), ""
    )
    fitting = parts.set(~parts.str.contains(f"^{shape}$"), None)
    readings = [fitting.str.to_date(form, strict=False) for form in _SPELLINGS.get(shape, ["%F"])]
    best = max(readings, key=pl.Series.count)
    if best.has_nulls():
        odd = listing(values.filter(best.is_null()).head(1))
        fault = "no date like the others" if best.count() else "not written as a date"
        raise Refusal(f"--time {name!r} holds {odd}, which is {fault}. {_ADVICE}")
    for other in readings:
        if not other.has_nulls() and (other != best).any():
            unclear = listing(values.filter(other != best).head(1))
            raise Refusal(
                f"--time {name!r} is ambiguous: in {unclear}, the parts could swap. {_ADVICE}"
            )
    return best


def as_dates(column: pl.Series, name: str) -> pl.Series:
    """A time counts on the date that it shows."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()
    text = as_text(column).str.strip_chars()
    values = text.unique(maintain_order=True).drop_nulls()
    values = values.filter(~values.str.to_lowercase().is_in([*MISSING, "nat"]))
    return text.replace_strict(values, _dates(values, name), default=None, return_dtype=pl.Date)
