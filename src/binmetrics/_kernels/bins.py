"""Rows counted into bins. Nothing is sorted or held, so the cost follows the number of bins."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import polars as pl

from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table


class Scored(NamedTuple):
    """A score with the weight of the positives and of the negatives that have it.

    It stands for one row, or for all rows that share the score.
    """

    score: pl.Expr
    positive: pl.Expr
    negative: pl.Expr

    @classmethod
    def of(cls, rows: Rows) -> "Scored":
        """Read each row as a weight in its own class. Unusable rows weigh nothing."""

        def amount(in_class: pl.Expr) -> pl.Expr:
            counts = (in_class & rows.is_complete).cast(pl.Int64)
            return counts if rows.weight is None else counts * rows.weight.fill_null(0)

        return cls(rows.output, amount(rows.label), amount(~rows.label))

    @classmethod
    def read(cls) -> "Scored":
        return cls(*map(pl.col, cls._fields))

    @property
    def n(self) -> pl.Expr:
        return self.positive + self.negative


def as_edges(table: Table[Frame], edges: Sequence[float]) -> pl.Series:
    """Round the edges of bins to the precision of the table's scores."""
    scores = pl.lit(None, table.frame.collect_schema()["y_score"])
    given = pl.lit(pl.Series(edges, dtype=pl.Float64))
    return pl.select(in_precision_of(scores, given)).to_series()


def _search(edges: pl.Series, score: pl.Expr, side: Literal["left", "right"]) -> pl.Expr:
    # As an expression, this search would collect all scores first and use one thread.
    search = partial(edges.search_sorted, side=side)
    return score.map_batches(search, pl.get_index_type(), is_elementwise=True)


def edges_reached(edges: pl.Series, score: pl.Expr) -> pl.Expr:
    """Count the rising `edges` that each score reaches."""
    return _search(edges, score, "right")


def bin_between(edges: pl.Series, score: pl.Expr) -> pl.Expr:
    """Number each score's bin, from 1. A score on an edge goes to the lower bin."""
    return _search(edges, score, "left").cast(pl.Int64) + 1


def bin_totals(
    table: Table[Frame], scored: Scored, number: pl.Expr, problem: pl.Expr, **sums: pl.Expr
) -> pl.LazyFrame:
    """Sum the weight of each class, as `positive` and `negative`, by segment and `bin`."""
    return table.per_cell(
        [number.alias("bin")],
        problem,
        keep=pl.lit(True),
        positive=scored.positive.sum(),
        negative=scored.negative.sum(),
        **sums,
    )
