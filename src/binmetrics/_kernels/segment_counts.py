"""The four counts of each segment."""

import polars as pl

from binmetrics._core.counts import Counts
from binmetrics._core.inputs import predicted_rows
from binmetrics._core.table import Frame, Table


def segment_counts(table: Table[Frame]) -> pl.LazyFrame:
    """The four counts, the same for squared weights and `n_missing`. Polars skips the unused."""
    rows = predicted_rows(**table.inputs)
    squares = Counts.of(rows.squared).named("squared_")
    return table.per_segment(
        rows.problem, n_missing=rows.n_missing, **Counts.of(rows).named(), **squares
    )
