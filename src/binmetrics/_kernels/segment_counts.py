"""The four counts of each segment."""

import polars as pl

from binmetrics._core.counts import Counts
from binmetrics._core.inputs import predicted_rows
from binmetrics._core.table import Frame, Table


def segment_counts(table: Table[Frame]) -> pl.LazyFrame:
    """The four counts, and the same for squared weights, which Polars skips if they go unused."""
    rows = predicted_rows(**table.inputs)
    squares = Counts.of(rows.squared).named("squared_")
    return table.per_segment(rows.problem, **Counts.of(rows).named(), **squares)
