"""Recognise the spellings of a missing value."""

from collections.abc import Sequence

import polars as pl

from binmetrics.cli.read.cells import spelling

_SPELLINGS = ["", ".", "na", "n/a", "#n/a", "<na>", "null", "\\n"]
# Python and pandas write these for a missing value, but each could also be the name of a class.
_WORDS = ["none", "nat"]


def is_missing(text: pl.Series, *, holds_names: bool = False) -> pl.Series:
    """Tell whether each cell is a usual spelling of a missing value. A null cell gives null."""
    known = _SPELLINGS if holds_names else _SPELLINGS + _WORDS
    return text.str.strip_chars().str.to_lowercase().is_in(known)


def without_given(column: pl.Series, given: Sequence[str]) -> pl.Series:
    """Make null the cells that `--missing` names, so that -999 also finds -999.0."""
    values = column.unique().drop_nulls()
    named = values.filter(spelling(values).is_in(spelling(pl.Series(given)).implode()))
    cells = pl.col(column.name)
    return column.to_frame().select(pl.when(~cells.is_in(named.implode())).then(cells)).to_series()
