"""How far each cohort's scores have moved from those of a reference cohort."""

from dataclasses import replace

import polars as pl

from binmetrics._cohorts.reference import of_reference, with_reference
from binmetrics._core.arguments import Bins, Column, Names, WeightKind, as_bins
from binmetrics._core.arithmetic import ratio
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, aggregate, joined, ordered
from binmetrics._core.unstable import when_collected
from binmetrics._inference.formulas import Uncertainty, chi_squared_p
from binmetrics._kernels.bins import Scored, as_edges, bin_between, bin_totals
from binmetrics._kernels.quantiles import quantile_edges

_MOST_BINS = "1000"


def _cells(table: Table[Frame], rows: Rows, edges: pl.Series) -> pl.LazyFrame:
    """Each cohort's bins. All rows count as `positive`."""
    scored = Scored.of(rows)
    sums = {
        "squares": Scored.of(rows.squared).n.sum(),
        "scores": pl.when(rows.is_usable).then(scored.n * scored.score).sum(),
        "n_missing": rows.n_missing,
    }
    return bin_totals(table, scored, bin_between(edges, rows.output), rows.problem, **sums)


def _quantile_cells(table: Table[Frame], rows: Rows, reference: object, bins: int) -> pl.DataFrame:
    table = table.with_frame(table.frame.collect().lazy())
    cohorts = table.frame.select(table.by).unique()
    named = with_reference(table, cohorts, reference, pl.len()).filter("is_reference")
    in_reference = table.frame.join(named.collect().lazy(), table.by, "semi", nulls_equal=True)
    own = quantile_edges(replace(table, frame=in_reference, by=[]), rows, bins).collect()
    # One search among the edges of all strata gives finer bins, which are then put together.
    edges = own["edge"].unique().sort()
    ends = aggregate(own.lazy(), table.within, ends=bin_between(edges, pl.col("edge")).implode())
    passed = (pl.col("ends") - pl.col("bin")).list.eval(pl.element() < 0).list.sum()
    fine = joined(_cells(table, rows, edges), ends, table.within)
    coarse = fine.with_columns(bin=passed.cast(pl.Int64) + 1).drop("ends")
    return coarse.group_by(*table.keys, "bin", "problem").sum().collect()


def _binned(
    table: Table[Frame], reference: object, bins: int | list[float]
) -> tuple[pl.LazyFrame, int]:
    """The cells, and the most bins that a cohort can have."""
    rows = scored_rows(**table.inputs)
    if isinstance(bins, list):
        return _cells(table, rows, as_edges(table, bins)).cache(), len(bins) + 1
    schema = _cells(table, rows, as_edges(table, [])).collect_schema()

    def cells(given: pl.LazyFrame) -> pl.DataFrame:
        return _quantile_cells(table.with_frame(given), rows, reference, bins)

    return when_collected(table.frame, cells, schema).cache(), bins + 1


def _stability(table: Table[Frame], cohorts: pl.LazyFrame, cells: pl.LazyFrame) -> pl.LazyFrame:
    """Each cohort's `psi`, over the bins in which it or its reference has rows."""
    filled = joined(cells.filter(pl.col("positive") > 0), cohorts, table.keys).select(
        *table.keys, "bin", "is_reference", share=pl.col("positive") / pl.col("total")
    )
    in_reference = filled.filter("is_reference").select(*table.within, "bin", expected="share")
    on: list[str | pl.Expr] = [*table.within] or [pl.lit(True)]
    expected = cohorts.select(table.keys).join(in_reference, on, nulls_equal=True)
    both = filled.join(expected, [*table.keys, "bin"], "full", nulls_equal=True, coalesce=True)
    a = pl.col("share").fill_null(ratio(pl.lit(0.5), pl.col("n")))
    e = pl.col("expected").fill_null(ratio(pl.lit(0.5), pl.col("reference_n")))
    return aggregate(
        joined(both, cohorts, table.keys).filter(pl.col("n") > 0, pl.col("reference_n") > 0),
        table.keys,
        psi=((a - e) * (a.log() - e.log())).sum(),
        freedom=pl.len().cast(pl.Int64) - 1,
    )


def score_drift(
    data: Frame,
    y_score: Column,
    *,
    by: Names,
    reference: object,
    within: Names | None = None,
    bins: Bins = 10,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
) -> Frame:
    """The population stability index of each cohort's scores, and whether chance explains it.

    It needs no labels. A bin that only one side has rows in counts as half a row on the other.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_score: The scores, or any other number.
        by: One or more columns whose values name the cohorts, such as a month.
        reference: The cohort to compare with: its value, or a dict of all `by` columns.
        within: Columns inside whose values the whole comparison is made separately.
        bins: How many, cut at the reference's quantiles, or the rising edges between them. Up to
            1,000. A score on an edge goes to the lower.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.

    Returns:
        One row per cohort: `is_reference`, `n`, `n_missing`, `mean_score`, `psi` and `p_value`.
        The last two are null unless the cohort and its reference have rows, and the test also for
        the reference itself and where one bin holds everything.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"month": [1] * 4 + [2] * 4, "s": [1, 2, 3, 4, 2, 3, 4, 5]})
    >>> bm.score_drift(rows, "s", by="month", reference=1, bins=2)["psi"].round(3).to_list()
    [0.0, 0.275]
    """
    if reference is None:
        raise ValueError("reference must name the cohort to compare with, such as the first month.")
    uncertainty = Uncertainty.of(0.95, weight, weight_kind, None)
    table = Table.of_cohorts(data, by, within, y_true=pl.lit(True), y_score=y_score, weight=weight)
    cells, most_bins = _binned(table, reference, as_bins(bins, least=2, most=_MOST_BINS))
    sums = cells.group_by(table.keys).agg(
        pl.col("squares", "scores", "n_missing").sum(), total=pl.col("positive").sum()
    )
    total, n, psi = pl.col("total"), pl.col("n"), pl.col("psi")
    cohorts = (
        with_reference(table, ordered(sums, table.keys), reference, total)
        .with_columns(n=uncertainty.size(total, pl.col("squares")))
        .with_columns(of_reference(["n"], table.within))
        .cache()
    )
    scale, freedom = 1 / n + 1 / pl.col("reference_n"), pl.col("freedom")
    # Small bins make the index run larger than chi-squared, which the second factor makes up for.
    tested = joined(cohorts, _stability(table, cohorts, cells), table.keys).with_columns(
        statistic=psi / scale / (1 + (freedom + 1) * scale / 2)
    )
    p_value = chi_squared_p(pl.col("statistic"), freedom, most_bins)
    return table.result(
        tested,
        "is_reference",
        n,
        "n_missing",
        mean_score=ratio(pl.col("scores"), total).fill_nan(None),
        psi=psi,
        p_value=pl.when(~pl.col("is_reference")).then(p_value),
    )
