"""The population stability index, and its test for independent rows."""

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.table import Frame, Table, joined
from binmetrics._inference.formulas import Uncertainty, chi_squared_p
from binmetrics._inference.sampling import cautious
from binmetrics._inference.tuned import DRIFT_DOUBT


def paired_bins(
    table: Table[Frame], cohorts: pl.LazyFrame, cells: pl.LazyFrame, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """List the bins in which a cohort or its reference has rows, if neither is empty.

    Each side has its `share` in the bin, the number of `rows` behind that, and their `heft`, which
    is their typical weight over that of the whole side. All three are null for a side with no rows
    in the bin.
    """
    amount, n, total = pl.col("amount"), pl.col("n"), pl.col("total")
    heft, rows = pl.lit(1.0), amount
    if uncertainty.is_sampled:
        typical = pl.when(pl.col("squares") > 0).then(pl.col("squares") / amount)
        heft, rows = typical * n / total, amount / typical
    sums = cells.group_by(*table.keys, "bin").agg(pl.col("amount", "squares").sum())
    own = (
        joined(sums, cohorts.select(*table.keys, "is_reference", n, total), table.keys)
        .select(*table.keys, "bin", "is_reference", share=amount / total, rows=rows, heft=heft)
        .cache()
    )
    theirs = own.filter("is_reference").select(
        *table.within, "bin", pl.col("share", "rows", "heft").name.prefix("reference_")
    )
    compared = cohorts.filter(n > 0, pl.col("reference_n") > 0).select(
        *table.keys, n, "reference_n"
    )
    on: list[str | pl.Expr] = [*table.within] or [pl.lit(True)]
    # Cohorts times bins can far outnumber the rows, so they only ever pass through a join.
    in_reference = compared.join(theirs, on, nulls_equal=True).join(
        own, [*table.keys, "bin"], "left", nulls_equal=True, coalesce=True
    )
    new = own.join(theirs, [*table.within, "bin"], "anti", nulls_equal=True)
    return pl.concat(
        [in_reference, new.join(compared, table.keys, nulls_equal=True)], how="diagonal"
    )


def _one_row(side: str) -> pl.Expr:
    """Give the share of this side that one of its rows in the bin makes up.

    A few rows may have missed the heavy ones, so their weight is raised towards the other side's.
    """
    heavier = pl.max_horizontal("heft", "reference_heft").fill_null(1)
    seen, rows = pl.col(side + "heft"), pl.col(side + "rows")
    return cautious(seen, heavier, rows, DRIFT_DOUBT).fill_null(heavier) / pl.col(side + "n")


def _psi_term(one_row: pl.Expr, reference_row: pl.Expr) -> pl.Expr:
    """Give a bin's term of the index. A side that has no rows in the bin counts as half a row."""
    a = pl.col("share").fill_null(one_row / 2)
    e = pl.col("reference_share").fill_null(reference_row / 2)
    return (a - e) * (a.log() - e.log())


def stability(table: Table[Frame], pairs: pl.LazyFrame) -> pl.LazyFrame:
    """Give each cohort's `psi`, and its `p_value` for independent rows."""
    one_row, reference_row, scale = pl.col("one_row"), pl.col("reference_row"), pl.col("scale")
    a, e = pl.col("share").fill_null(0), pl.col("reference_share").fill_null(0)
    pooled = (a * reference_row + e * one_row) / scale
    terms = (
        pairs.with_columns(one_row=_one_row(""), reference_row=_one_row("reference_"))
        .with_columns(scale=one_row + reference_row)
        .select(
            *table.keys,
            scale,
            psi=_psi_term(1 / pl.col("n"), 1 / pl.col("reference_n")),
            scaled_psi=_psi_term(one_row, reference_row) / scale,
            gap=(a - e) / scale,
            information=pooled / scale,
        )
    )
    sums = terms.group_by(table.keys).agg(pl.all().sum(), freedom=pl.len().cast(pl.Int64) - 1)
    # Chance in a heavy bin moves all other shares together. Where all weigh the same, this is 0.
    common_move = ratio(pl.col("gap"), pl.col("information")) * pl.col("gap")
    # Small bins make the index run larger than chi-squared, which the divisor makes up for.
    statistic = (pl.col("scaled_psi") - common_move).clip(0) / (1 + scale / 2)
    return sums.with_columns(statistic=statistic).select(
        *table.keys, "psi", p_value=chi_squared_p(pl.col("statistic"), pl.col("freedom"))
    )
