"""The conditions on one feature, such as "age <= 40", from which slices are built.

Each value or bin of the feature gets a small number, its level. A condition selects a range of
levels.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ROUNDING
from binmetrics._core.checks import DataError
from binmetrics._core.dtypes import as_float, in_precision_of

MOST_CATEGORIES = 1000
SCHEMA = {  # These are the types of the fields of a `Condition`.
    "first": pl.UInt16,
    "last": pl.UInt16,
    "text": pl.String,
    "value": pl.String,
    "low": pl.Float64,
    "high": pl.Float64,
}
_SLACK = 0.05  # To be a rounder number, a cut may miss its quantile by this share of a bin's rows.
_NULL, _BELOW_ALL = 0, 100  # These are the levels of null and of -inf. The bins count from 1.
_MOST_DIGITS = 16  # A float holds about this many.
# Nearer to 0, the logarithm may be undefined, or the last digit's power of ten may underflow.
_SMALLEST_MAGNITUDE = 1e-280


class Condition(NamedTuple):
    """A condition on a feature, which selects the levels from `first` to `last`."""

    first: int
    last: int
    text: str
    value: str | None = None
    low: float | None = None
    high: float | None = None


class _Cut(NamedTuple):
    value: float
    text: str


class _Window(NamedTuple):
    """The values just below and just above a quantile. Its cut may fall anywhere between them."""

    lowest: float
    highest: float


def check_type(name: str, dtype: pl.DataType) -> None:
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
        raise ValueError(
            f"features must hold text, Booleans, dates or numbers, and {name!r} is {dtype}."
        )


def _round_numbers_near(value: float) -> Iterator[float]:
    """Yield `value` rounded down and up to ever more digits, and at last `value` itself."""
    coarsest = math.floor(math.log10(max(abs(value), _SMALLEST_MAGNITUDE))) + 1
    for exponent in range(coarsest, coarsest - _MOST_DIGITS, -1):
        digits = math.floor(value / 10.0 ** min(exponent, sys.float_info.max_10_exp))
        # Parsing the text gives the nearest float, which multiplying could miss.
        yield float(f"{digits}e{exponent}")
        yield float(f"{digits + 1}e{exponent}")
    yield value


def _roundest_cut(at_least: float, under: float, dtype: pl.DataType) -> _Cut:
    """Choose the number with the fewest digits in this range, in the precision of `dtype`."""
    numbers = pl.DataFrame({"number": list(_round_numbers_near(at_least))})
    cuts = numbers.with_columns(cut=in_precision_of(pl.lit(None, dtype), pl.col("number")))
    number, cut = cuts.filter(pl.col("cut").is_between(at_least, under, "left")).row(0)
    # Adding 0.0 turns -0.0 into 0.0.
    return _Cut(cut + 0.0, repr(number + 0.0).removesuffix(".0"))


def _windows(rows: pl.DataFrame, values: pl.Series, bins: int) -> Iterator[_Window]:
    """Yield the window around each quantile of `x`, whose sorted `values` are given."""
    running = rows.sort("x")["weight"].cum_sum() if "weight" in rows else None

    def quantile(share: float) -> float:
        if running is None:
            return float(values[math.ceil((share - ROUNDING) * len(values)) - 1])
        return float(values[running.search_sorted((share - ROUNDING) * running[-1])])

    for edge in range(1, bins):
        yield _Window(quantile((edge - _SLACK) / bins), quantile((edge + _SLACK) / bins))


def _cuts(rows: pl.DataFrame, bins: int, dtype: pl.DataType) -> list[_Cut]:
    """Choose a round number near each quantile of `x`. A value on a cut goes to the lower bin."""
    rows = rows.filter(pl.col("x") > -math.inf)
    values = rows["x"].sort()
    if values.is_empty() or values[0] == values[-1]:  # Huge integers can all round to one float.
        return []

    def next_below(value: float) -> float:
        return float(values[values.search_sorted(value, "left") - 1])

    def next_above(value: float) -> float:
        return float(values[values.search_sorted(value, "right")])

    cuts = set()
    for (lowest, highest), n_quantiles in Counter(_windows(rows, values, bins)).items():
        if highest < values[-1]:
            cuts.add(_roundest_cut(lowest, next_above(highest), dtype))
        else:  # A cut at the largest value would leave no row above it.
            cuts.add(_roundest_cut(min(lowest, next_below(highest)), highest, dtype))
        # A value that spans several quantiles is cut from below too, and so gets a bin to itself.
        if n_quantiles > 1 and highest > values[0]:
            cuts.add(_roundest_cut(next_below(highest), highest, dtype))
    return sorted(cuts)


def _runs(name: str, cuts: list[_Cut], has_minus_infinity: bool) -> Iterator[Condition]:
    """Yield a condition for each run of neighbouring bins."""
    edges = [_Cut(-math.inf, "-inf"), *cuts, _Cut(math.inf, "inf")]
    for first, last in combinations_with_replacement(range(1, len(edges)), 2):
        low, high = edges[first - 1], edges[last]
        if high.value == math.inf:
            text = f"{name} > {low.text}"
        elif low.value == -math.inf and not has_minus_infinity:
            text = f"{name} <= {high.text}"
        else:
            text = f"{low.text} < {name} <= {high.text}"
        yield Condition(first, last, text, None, low.value, high.value)


def _texts(values: pl.Series) -> list[str]:
    """Write the values as text, in the way that DuckDB does."""
    texts = values.dt.to_string("%T%.6f") if values.dtype == pl.Time else values.cast(pl.String)
    if values.dtype.is_float():
        return [repr(float(text) + 0.0) for text in texts]
    if values.dtype in (pl.Datetime, pl.Time):
        texts = texts.str.replace(r"(\.\d*[1-9])0*|\.0*", "${1}")
    return texts.to_list()


def levels_and_conditions(
    column: pl.Series, weights: pl.Series | None, bins: int
) -> tuple[pl.Series, list[Condition]]:
    """Give each row's level, and the conditions that select some rows but not all."""
    name, dtype, x = column.name, column.dtype, pl.col("x")
    rows = pl.DataFrame({"x": column} if weights is None else {"x": column, "weight": weights})
    conditions = [Condition(_NULL, _NULL, f"{name} is null")]
    if dtype.is_float() and rows["x"].is_nan().any():
        rows = rows.with_columns(x.fill_nan(None))
        conditions = [Condition(_NULL, _NULL, f"{name} is null or NaN")]
    # The first rows often show that there are many values, which spares finding them all.
    values = rows["x"].head(10_000).unique().drop_nulls()
    if len(values) <= (bins if dtype.is_numeric() else MOST_CATEGORIES):
        values = rows.lazy().select("x").unique().collect().to_series().drop_nulls()
    if dtype.is_numeric() and len(values) > bins:
        rows = rows.with_columns(x=as_float(x))
        cuts = _cuts(rows, bins, dtype)
        number = sum(((x > cut.value).cast(pl.UInt8) for cut in cuts), pl.lit(1, pl.UInt8))
        level = pl.when(x == -math.inf).then(_BELOW_ALL).when(x.is_not_null()).then(number)
        levels = rows.select(level).to_series()
        conditions += _runs(name, cuts, levels.max() == _BELOW_ALL)
        conditions.append(Condition(_BELOW_ALL, _BELOW_ALL, f"{name} = -inf", "-inf"))
    elif len(values) > MOST_CATEGORIES:
        raise DataError(
            f"binmetrics: The feature {name!r} has more than 1,000 categories. "
            "Group them, or leave it out."
        )
    else:
        numbered = values.to_frame().lazy().with_row_index("level", 1)
        looked_up = rows.lazy().join(numbered, "x", "left", maintain_order="left")
        levels = looked_up.select("level").collect().to_series()
        conditions += (Condition(i, i, f"{name} = {v}", v) for i, v in enumerate(_texts(values), 1))
    levels = levels.fill_null(_NULL).cast(pl.UInt16)
    present = set(levels.unique())
    lowest, highest = min(present, default=0), max(present, default=0)
    return levels, [
        one
        for one in conditions
        if {one.first, one.last} <= present and not (one.first == lowest and one.last == highest)
    ]
