"""The four counts of each segment."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from binmetrics._core.counts import Counts
from binmetrics._core.identities import for_totals
from binmetrics._core.inputs import Rows, predicted_rows
from binmetrics._core.table import Frame, Table, prefixed


def prefix_for(metric: str) -> str:
    """Give the prefix of the counts from which cohorts or models are compared on a metric.

    A selection rate needs no label, so it has counts of its own, of every row that was decided.
    """
    return "decided_" if metric == "selection_rate" else ""


def n_missing_for(metric: pl.Expr, metrics: Iterable[str]) -> pl.Expr:
    """Give each row of a comparison the `n_missing` of its own `metric`, one of the `metrics`."""
    own = (pl.when(metric == one).then(prefix_for(one) + "n_missing") for one in metrics)
    return pl.coalesce(own)


def by_prefix(rows: Rows, metrics: Iterable[str]) -> dict[str, Rows]:
    """Give the rows under no prefix, and last any others that comparing the `metrics` needs."""
    decided = replace(rows, label=rows.label.fill_null(False))
    return {"": rows} | {prefix: decided for prefix in map(prefix_for, metrics) if prefix}


def segment_counts(table: Table[Frame], compared: Iterable[str] = ()) -> pl.LazyFrame:
    """Give each segment's four counts, the same for squared weights, `n_rows` and `n_missing`.

    They are repeated under the prefix of each `compared` metric. Polars computes only the columns
    that the caller uses.
    """
    given, columns = predicted_rows(**table.inputs), dict[str, pl.Expr]()
    for prefix, rows in by_prefix(given, compared).items():
        counts = Counts.of(rows).named() | Counts.of(rows.squared).named("squared_")
        columns |= prefixed(prefix, n_missing=rows.n_missing, n_rows=rows.is_usable.sum(), **counts)
    return table.with_frame(for_totals(table.frame)).per_segment(given.problem, **columns)
