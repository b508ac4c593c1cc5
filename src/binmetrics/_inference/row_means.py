"""The standard error of a figure that is a sum over rows, divided by the weight of some of them.

A loss is such a figure, over all rows. So is average precision, over the positives.
"""

from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table
from binmetrics._inference.clusters import Part, beside_totals, per_cluster, without_rounding
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.means import ALL_ALIKE, clustered_size, for_rare_events
from binmetrics._inference.sampling import for_few_heavy_rows
from binmetrics._kernels.placements import weighted_in_class


class Term(NamedTuple):
    value: pl.Expr  # This is what a row of weight 1 adds to the sum.
    is_counted: pl.Expr  # This tells whether the row's weight is in the divisor.

    def sums(self, rows: Rows, prefix: str = "") -> dict[str, pl.Expr]:
        everyone = pl.lit(True)
        return {
            prefix + "total": weighted_in_class(rows, everyone, self.value).sum(),
            prefix + "whole": rows.total(self.is_counted & rows.is_usable),
            prefix + "square": weighted_in_class(rows, everyone, self.value**2).sum(),
            prefix + "product": weighted_in_class(rows, self.is_counted, self.value).sum(),
        }


def _spread(prefix: str) -> pl.Expr:
    """Give the mean squared contribution of a row to the error, from the columns of `Term.sums`."""
    square, product, whole = (pl.col(prefix + name) for name in ("square", "product", "whole"))
    mean = pl.col("value")
    spread = ratio(square - 2 * mean * product, whole) + mean * mean
    return pl.when(spread < ALL_ALIKE * mean * mean).then(0.0).otherwise(spread)


def _of_independent_rows(segments: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    spread, size = _spread(""), pl.col("size")
    if uncertainty.is_sampled:
        excess = ratio(_spread("squared_"), spread).fill_null(1)
        spread *= excess * for_few_heavy_rows(excess, size)
    return segments.with_columns(
        se=pl.when(~reaches(1, size)).then(spread / (size - 1)).sqrt(),
        freedom=pl.lit(None, pl.Float64),
    )


def _of_clusters(
    segments: pl.LazyFrame, table: Table[Frame], rows: Rows, term: Term
) -> pl.LazyFrame:
    clusters = per_cluster(table, rows.is_usable, **term.sums(rows, "own_")).with_columns(copies=1)
    part = Part.of(*map(pl.col, ("own_total", "own_whole", "value", "whole")))
    has_two = pl.when(part.n_clusters >= 2)
    return beside_totals(
        segments,
        clusters,
        table.keys,
        se=has_two.then(without_rounding(part.variance).sqrt()),
        freedom=has_two.then(part.worth - 1),
        n_clusters=pl.len().cast(pl.Int64),
    )


def with_rare_losses(segments: pl.LazyFrame) -> pl.LazyFrame:
    """Correct the `se` and `size` of a clustered mean of losses, as for a share of rare events."""
    se, worth, seen = pl.col("se"), pl.col("freedom") + 1, pl.col("size")
    size = for_rare_events(seen, pl.col("value"), se * se, worth)
    return segments.with_columns(
        size=clustered_size(seen, _spread(""), se * se, worth)
    ).with_columns(size=size, se=se * (seen / size).sqrt())


def row_mean(
    table: Table[Frame], rows: Rows, term: Term, uncertainty: Uncertainty, **more: pl.Expr
) -> pl.LazyFrame:
    """Give each segment's `value`, `se`, `freedom`, `size`, `n_missing` and the aggregates `more`.

    `whole` is the divisor. The error is null without two rows or clusters in it.
    """
    sums = term.sums(rows) | term.sums(rows.squared, "squared_")
    segments = table.per_segment(rows.problem, n_missing=rows.n_missing, **sums, **more)
    segments = segments.with_columns(
        value=ratio(pl.col("total"), pl.col("whole")),
        size=uncertainty.size(pl.col("whole"), pl.col("squared_whole")),
    )
    if uncertainty.is_clustered:
        return _of_clusters(segments, table, rows, term)
    return _of_independent_rows(segments, uncertainty)
