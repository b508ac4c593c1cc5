"""The four counts of each segment."""

import polars as pl

from binmetrics._core.counts import Counts
from binmetrics._core.inputs import predicted_rows
from binmetrics._core.table import Frame, Table


def segment_counts(table: Table[Frame]) -> pl.LazyFrame:
    """Give each segment's four counts, the same for squared weights, `n_rows` and `n_missing`.

    Polars computes only the columns that the caller uses.
    """
    rows = predicted_rows(**table.inputs)
    counts = Counts.of(rows).named() | Counts.of(rows.squared).named("squared_")
    n_rows = rows.is_usable.sum()
    return table.per_segment(rows.problem, n_missing=rows.n_missing, n_rows=n_rows, **counts)
