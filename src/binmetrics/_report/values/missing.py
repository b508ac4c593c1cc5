"""Recognise the spellings of a missing value."""

from collections.abc import Sequence

import polars as pl

from binmetrics._report.values.cells import spelling

_SPELLINGS = ["", ".", "na", "n/a", "#n/a", "<na>", "null", "\\n"]
# Python and pandas write these for a missing value, but each could also be the name of a class.
_WORDS = ["none", "nat"]


def is_missing(text: pl.Series, *, holds_names: bool = False) -> pl.Series:
    """Tell whether each cell is a usual spelling of a missing value. A null cell gives null."""
    known = _SPELLINGS if holds_names else _SPELLINGS + _WORDS
    return text.str.strip_chars().str.to_lowercase().is_in(known)


def without_given(frame: pl.DataFrame, given: Sequence[str]) -> pl.DataFrame:
    """Make null the cells that the user names as missing, so that -999 also finds -999.0."""

    def kept(column: pl.Series) -> pl.Expr:
        values, cells = column.unique().drop_nulls(), pl.col(column.name)
        named = values.filter(spelling(values).is_in(spelling(pl.Series(given)).implode()))
        return pl.when(~cells.is_in(named.implode())).then(cells)

    return frame.select(map(kept, frame)) if given else frame
