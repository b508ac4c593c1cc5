"""The bins of the drift test, and its cells: the sums of a cohort, or of a cluster, in one bin."""

from dataclasses import replace

import polars as pl

from binmetrics._cohorts.reference import with_reference
from binmetrics._core.arithmetic import reaches
from binmetrics._core.checks import NO_PROBLEM, Checked, passes, problem_if
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, joined, over
from binmetrics._core.unstable import when_collected
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.tuned import FEWEST_TIED
from binmetrics._kernels.bins import as_edges, bin_between
from binmetrics._kernels.quantiles import just_below, quantile_edges

NULL_BIN = 0  # The other bins have higher numbers.
MOST_BINS = 1000


def has_categories(table: Table[Frame]) -> bool:
    dtype = table.frame.collect_schema()["y_score"]
    return dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)


def fits_in_memory(n_held: pl.Expr, n_given: pl.Expr, message: str) -> pl.Expr:
    """Give true, or raise if a step would hold far more items than its input.

    The default of ten bins never needs more than twenty items for each item of the input.
    """
    return passes(problem_if(n_held > 5_000_000 + 20 * n_given.cast(pl.Int64), message))


def _cells(table: Table[Frame], rows: Rows, bin_of: pl.Expr, score: pl.Expr) -> pl.LazyFrame:
    """Sum the rows by segment, cluster and `bin`, including those that have no score."""
    everyone, has_weight = replace(rows, output=rows.label), rows.label
    if rows.weight is not None:
        score, has_weight = score * rows.weight, rows.weight > 0
    clusters: list[pl.Expr] = (
        [pl.col("cluster")] if "cluster" in table.frame.collect_schema() else []
    )
    return table.per_cell(
        [*clusters, bin_of.alias("bin")],
        rows.problem,
        keep=pl.lit(True),
        amount=everyone.total(rows.label),
        squares=everyone.squared.total(rows.label),
        scores=pl.when(has_weight).then(score).sum(),
        n_missing=rows.n_missing,
    )


def _number_cells(table: Table[Frame], rows: Rows, number: pl.Expr) -> pl.LazyFrame:
    bin_of = pl.when(rows.output.is_null()).then(NULL_BIN).otherwise(number)
    return _cells(table, rows, bin_of, rows.output)


def _category_cells(table: Table[Frame]) -> pl.LazyFrame:
    value = pl.col("y_score").cast(pl.String)
    rows = Rows.of("y_true", Checked(value, NO_PROBLEM), table.inputs["weight"])
    number = over(pl.when(pl.col("amount") > 0).then("bin").rank("dense"), table.within)
    too_many = problem_if(
        pl.col("bin").max() > MOST_BINS,
        "y_score has over 1,000 different values. Merge the rare ones, or cast it to a number.",
    )
    return (
        _cells(table, rows, value, score=pl.lit(0.0))
        .with_columns(bin=number.cast(pl.Int64).fill_null(NULL_BIN))
        .filter(passes(too_many))
    )


def _edges(
    reference: Table[Frame], rows: Rows, bins: int, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give each stratum's `edge`s: the reference's quantiles, and both sides of each common value.

    If the reference has ties and no more distinct values than `bins`, those replace the quantiles.
    """
    strata, score, amount = reference.within, pl.col("score"), pl.col("amount")
    usable = reference.frame.filter(rows.is_usable)
    n_edges = pl.struct(*strata, pl.lit(True)).n_unique().cast(pl.Int64) * bins
    message = "These are too many within values for so many bins. Use fewer."
    usable.select(fits_in_memory(n_edges, pl.len(), message)).collect()
    # A sampling weight says nothing of how many rows have the value.
    copies = pl.col("n_rows") if uncertainty.is_sampled else amount
    has_few = (over(pl.len(), strata) <= bins) & reaches(over(copies.max(), strata), 2)
    fills_a_bin = reaches(amount * bins, over(amount.sum(), strata))
    values = (
        usable.group_by(*strata, score=rows.output)
        .agg(amount=rows.total(rows.label), n_rows=pl.len())
        .with_columns(has_few=has_few, is_lowest=score == over(score.min(), strata))
        .with_columns(is_common=reaches(copies, FEWEST_TIED) & (fills_a_bin | pl.col("has_few")))
        .filter(pl.col("is_common") | pl.col("has_few"))
        .collect()
        .lazy()
    )
    lowest_of_few = values.filter("has_few", "is_lowest")
    quantiles = joined(quantile_edges(reference, rows, bins), lowest_of_few, strata)
    below = pl.concat([lowest_of_few, values.filter("is_common")])
    return pl.concat(
        [
            quantiles.filter(pl.col("has_few").is_null()).select(*strata, "edge"),
            values.select(*strata, edge=score),
            below.select(*strata, edge=just_below(score)),
        ]
    ).unique()


def _cells_between(table: Table[Frame], rows: Rows, edges: pl.DataFrame) -> pl.LazyFrame:
    """Bin each row between the edges of its own stratum."""
    all_edges = edges["edge"].unique().sort()
    if not table.within:
        return _number_cells(table, rows, bin_between(all_edges, rows.output))

    # A search takes one sorted list, so each stratum gets a stretch of the integers to itself.
    # Within the stretch, a score or an edge stands at its rank among the edges of all strata.
    def place(score: pl.Expr) -> pl.Expr:
        stretch = pl.col("stretch").cast(pl.Int64).fill_null(-1)
        return stretch * (all_edges.len() + 1) + bin_between(all_edges, score)

    strata = edges.select(table.within).unique().with_row_index("stretch").lazy()
    ends = joined(edges.lazy(), strata, table.within).select(place(pl.col("edge")).sort())
    number = bin_between(ends.collect().to_series(), place(rows.output))
    return _number_cells(table.with_frame(joined(table.frame, strata, table.within)), rows, number)


def binned(
    table: Table[Frame], reference: object, bins: int | list[float], uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give each cell's weight as `amount`, with its `squares`, `scores` and `n_missing`."""
    if has_categories(table):
        if isinstance(bins, list):
            raise ValueError("bins must be no list of edges where y_score holds categories.")
        return _category_cells(table)
    rows = scored_rows(**table.inputs)
    if isinstance(bins, list):
        return _number_cells(table, rows, bin_between(as_edges(table, bins), rows.output))

    def at_quantiles(given: pl.LazyFrame) -> pl.DataFrame:
        held = table.with_frame(given.collect().lazy())
        cohorts = held.frame.select(table.by).unique()
        named = with_reference(held, cohorts, reference, pl.len()).filter("is_reference")
        in_reference = held.frame.join(named.collect().lazy(), table.by, "semi", nulls_equal=True)
        own = replace(table, frame=in_reference.collect().lazy(), by=[])
        return _cells_between(held, rows, _edges(own, rows, bins, uncertainty).collect()).collect()

    schema = _number_cells(table, rows, pl.lit(1, pl.Int64)).collect_schema()
    return when_collected(table.frame, at_quantiles, schema)
