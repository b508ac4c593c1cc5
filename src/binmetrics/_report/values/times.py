"""Read dates, however they are written."""

import re

import polars as pl

from binmetrics._report.names import listing
from binmetrics._report.options import Options
from binmetrics._report.values.cells import as_text
from binmetrics._report.values.missing import is_missing

_TIME_OF_DAY = r"(?:(?:T|:|,? +)\d{1,2}:\d\d.*|T\d{4,6}\b.*|T\d{4,6}Z)$"
# This maps the pattern of a date, with hyphens between its parts, to the formats it may be in.
_SPELLINGS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{8}": ["%Y%m%d"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-\d\d?-\d\d": ["%d-%m-%y", "%m-%d-%y", "%y-%m-%d"],
    r"\d\d?-\pL+-\d{4}": ["%d-%B-%Y"],
    r"\d\d?-\pL+-\d\d": ["%d-%B-%y"],
    r"\pL+-\d\d?-\d{4}": ["%B-%d-%Y"],
}
# This maps a count of digits to what such a number is, if it starts with a year.
_CALENDAR = {4: "years", 6: "years and months", **dict.fromkeys([10, 12, 14], "dates and times")}
# Each unit of time since 1970 has this many more digits than seconds have.
_EPOCH_DIGITS = {"seconds": 0, "milliseconds": 3, "microseconds": 6, "nanoseconds": 9}
_LIKELY_SECONDS = 1e8, 1e10  # As seconds since 1970, these are the years 1973 and 2286.
_SECONDS_IN_A_DAY = 86_400
# A spreadsheet counts days from 1900. These are the years 2000 to 2050.
_SERIAL_DAYS, _SERIAL_OF_1970 = (36_526, 55_153), 25_569


def _by_format(values: pl.Series, subject: str, form: str) -> pl.Series:
    """Parse dates by `--date-format`, which may omit the time of day, the day or the month."""
    signs = set(re.findall(r"%[-_0]?(.)", form))
    lacking = {"d"} if signs & set("mbBh") else {"u"} if signs & set("VWU") else {"d", "m"}
    added = [] if signs & set("dejFDxsuwaA+") else sorted(lacking)
    more, ones = "".join(f" %{sign}" for sign in added), " 1" * len(added)
    whole, day_alone = (
        (text + ones).str.to_date(form + more, strict=False)
        for text in (values, values.str.replace(_TIME_OF_DAY, ""))
    )
    dates = whole.fill_null(day_alone)
    # %Y would take the 26 of 01/03/26 for the year 26.
    if (is_odd := (dates.dt.year() < 100).fill_null(True)).any():
        odd = listing(values.filter(is_odd).head(1))
        raise ValueError(f"{subject} holds {odd}, which does not fit --date-format {form}.")
    return dates


def _from_numbers(values: pl.Series) -> tuple[pl.Series, str] | None:
    """Guess the unit of numeric dates, and give the dates with it, or else None.

    Eight digits, as in 20260131, need no guess and are left to `_dates`.
    """
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.is_empty() or numbers.has_nulls():
        return None
    lengths = values.str.len_bytes().unique()
    if len(lengths) == 1 and lengths[0] in _CALENDAR and values.str.contains(r"^(19|20)\d+$").all():
        dates = (values + "0101").str.head(8).str.to_date("%Y%m%d", strict=False)
        if not dates.has_nulls():
            return dates, _CALENDAR[lengths[0]]
    if numbers.is_between(*_SERIAL_DAYS).all():
        days = numbers.floor().cast(pl.Int32) - _SERIAL_OF_1970
        return days.cast(pl.Date), "a spreadsheet's days"
    for unit, digits in _EPOCH_DIGITS.items():
        seconds = numbers / 10**digits
        if seconds.is_between(*_LIKELY_SECONDS).all():
            days = (seconds // _SECONDS_IN_A_DAY).cast(pl.Int32)
            return days.cast(pl.Date), f"{unit} since 1970, in UTC"
    return None


def _dates(values: pl.Series, subject: str, advice: str) -> pl.Series:
    """Parse distinct texts as dates.

    All must share one pattern. If several formats fit them all, those must give the same dates.
    """
    days = values.str.replace(_TIME_OF_DAY, "")
    parts = days.str.replace_all(r"[-/., ]+", "-").str.replace(r"^(\d{4}-\d\d?)$", "$1-01")
    parts = parts.str.replace(r"^(\d+)(\pL+)(\d+)$", "$1-$2-$3")
    shape = next(
        (shape for shape in _SPELLINGS if parts.head(1).str.contains(f"^{shape}$").all()), ""
    )
    fitting = parts.set(~parts.str.contains(f"^{shape}$"), None)
    readings = [fitting.str.to_date(form, strict=False) for form in _SPELLINGS.get(shape, ["%F"])]
    best = max(readings, key=pl.Series.count)
    if best.has_nulls():
        odd = listing(values.filter(best.is_null()).head(1))
        fault = "not written like the other dates" if best.count() else "not written as a date"
        raise ValueError(f"{subject} holds {odd}, which is {fault}. {advice}")
    if days.str.contains(r"^\d+\. ?\d+\. ?\d{4}").all():
        # Dates with dots put the day first, and `best` is the day-first format if several fit.
        return best
    for other in readings:
        if not other.has_nulls() and (other != best).any():
            unclear = listing(values.filter(other != best).head(1))
            raise ValueError(
                f"{subject} is ambiguous: in {unclear}, the parts could swap. {advice}"
            )
    return best


def as_dates(column: pl.Series, name: str, options: Options) -> tuple[pl.Series, list[str]]:
    """Give the dates, and a note if their unit was guessed. A time keeps its local date."""
    subject, form = f"{options.spelled('time')} {name!r}", options.date_format
    if column.dtype in (pl.Date, pl.Datetime):
        if form is not None:
            raise ValueError(f"--date-format is for text, and {subject} was already read as dates.")
        return column.dt.date(), []
    text = as_text(column.fill_nan(None) if column.dtype.is_float() else column).str.strip_chars()
    values = text.unique(maintain_order=True).drop_nulls()
    values, notes = values.filter(~is_missing(values)), []
    if form is not None:
        dates = _by_format(values, subject, form)
    elif guess := _from_numbers(values):
        dates, unit = guess
        notes.append(f"{name!r} was read as {unit}, so {values[0]} is {dates[0]}.")
    else:
        dates = _dates(values, subject, options.unclear_dates)
    return text.replace_strict(values, dates, default=None, return_dtype=pl.Date), notes
