"""The test of drift where rows come in clusters.

It compares the share of rows up to each edge, or in each category, as `disparities` compares two
proportions, and takes the least p-value times the number of comparisons.

A cluster that has m of its cohort's weight, and x of it up to an edge where the cohort has p,
contributes x - p m. Listing that for every cluster at every edge would not fit in memory. So the
products of contributions are multiplied out, into sums that grow only where a cluster has rows.
"""

import polars as pl

from binmetrics._cohorts.drift.cells import NULL_BIN, fits_in_memory, has_categories
from binmetrics._cohorts.reference import of_reference
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.table import Frame, Table, aggregate, joined
from binmetrics._inference.clusters import Part, check_clusters, correlation
from binmetrics._inference.formulas import lesser, pooled_z
from binmetrics._inference.means import clustered_size
from binmetrics._inference.student import student_p

_CANCELLED = 1e-12  # Of the sums behind a variance of 0, rounding leaves less than this share.


def refusing_too_many(
    table: Table[Frame], cohorts: pl.LazyFrame, cells: pl.LazyFrame
) -> pl.LazyFrame:
    """Give back the `cohorts`, or raise if they and the bins are too many to pair in memory."""
    marked = joined(cells, cohorts.with_row_index("cohort"), table.keys)
    others = pl.col("cohort").filter(~pl.col("is_reference")).n_unique().cast(pl.Int64)
    bins = pl.col("bin").filter("is_reference").n_unique()
    pairings = pl.concat(
        aggregate(marked, keys, pairings=others * bins).select("pairings")
        for keys in (table.within, [*table.within, "cluster"])
    )
    counts = joined(pairings.sum(), cells.select(n_cells=pl.len()), [])
    message = "With cluster, these are too many cohorts for so many bins or categories. Use fewer."
    fits = fits_in_memory(pl.col("pairings"), pl.col("n_cells"), message)
    return joined(cohorts, counts.select(fits=fits), []).filter("fits")


def _run(table: Table[Frame]) -> pl.Expr:
    """Give the key that groups running sums: all numeric bins, or one category, or the nulls."""
    return pl.col("bin") if has_categories(table) else pl.col("bin") != NULL_BIN


def _parts(table: Table[Frame], cohorts: pl.LazyFrame, cells: pl.LazyFrame) -> pl.LazyFrame:
    """Give each cluster's weight in each bin as a share of its cohort, in the column `own`.

    A cluster that also occurs in the reference gets further rows, whose `theirs` is its share of
    the reference. Each row fills one of the two columns, and has 0 in the other.
    """
    same_cluster = [*table.within, "cluster"]
    own = (
        joined(cells.filter(check_clusters()), cohorts, table.keys)
        .select(
            *table.keys, "cluster", "bin", "is_reference", own=pl.col("amount") / pl.col("total")
        )
        .cache()
    )
    in_reference = own.filter("is_reference").select(*same_cluster, "bin", theirs="own")
    others = own.filter(~pl.col("is_reference")).select(*table.keys, "cluster").unique()
    shared = others.join(in_reference, same_cluster, nulls_equal=True)
    parts = pl.concat([own.drop("is_reference"), shared], how="diagonal")
    return parts.with_columns(pl.col("own", "theirs").fill_null(0))


def _steps(table: Table[Frame], parts: pl.LazyFrame) -> pl.LazyFrame:
    """Give what each bin adds to the sums over clusters of x x, x m, x y, x k and m y.

    The module's docstring defines x and m, and y and k are the same for the cluster in the
    reference. The first two sums give the variance, so they allow for the cluster's pull on the
    mean, as `Part.variance` does.
    """
    own, theirs, cluster = pl.col("own"), pl.col("theirs"), [*table.keys, "cluster"]
    x, y, m, k = map(pl.col, "xymk")
    running = parts.sort("bin").with_columns(
        x=own.cum_sum().over(*cluster, _run(table)),
        y=theirs.cum_sum().over(*cluster, _run(table)),
        m=own.sum().over(cluster),
        k=theirs.sum().over(cluster),
    )
    return running.group_by(*table.keys, "bin").agg(
        xx=ratio(own * (2 * x - own), 1 - m).sum(),
        xm=ratio(own * m, 1 - m).sum(),
        xy=(own * y + theirs * x).sum(),
        xk=(own * k).sum(),
        my=(theirs * m).sum(),
    )


def _with_clusters(table: Table[Frame], cohorts: pl.LazyFrame, parts: pl.LazyFrame) -> pl.LazyFrame:
    """Give one row per cohort, with the figures of its clusters that do not depend on the bin.

    `worth` is the number of equal clusters that would be as informative. If a cluster has the share
    m of the cohort and k of the reference, `mm` sums m * m / (1 - m), and `mk` sums m * k. The
    reference's own figures have the prefix `reference_`.
    """
    sizes = parts.group_by(*table.keys, "cluster").agg(m=pl.sum("own"), k=pl.sum("theirs"))
    own, theirs = (Part(contribution=size, share=size) for size in map(pl.col, "mk"))
    sums = (
        sizes.with_columns(copies=1)
        .group_by(table.keys)
        .agg(n_clusters=own.n_clusters, worth=own.worth, mm=own.variance, mk=own.times(theirs))
    )
    return (
        joined(cohorts.select(*table.keys, "is_reference"), sums, table.keys)
        .with_columns(freedom=pl.when(pl.col("n_clusters") >= 2).then(pl.col("worth") - 1))
        .with_columns(of_reference(["worth", "mm", "freedom"], table.within))
    )


def _variance(side: str) -> pl.Expr:
    p, xx, xm, mm = (pl.col(side + name) for name in ("share", "xx", "xm", "mm"))
    variance = xx - 2 * p * xm + p * p * mm
    return pl.when(variance > _CANCELLED * xx).then(variance).otherwise(0)


def _size(side: str) -> pl.Expr:
    p, n, variance, worth = (pl.col(side + name) for name in ("share", "n", "variance", "worth"))
    return clustered_size(n, p * (1 - p), variance, worth)


def _room(side: str) -> pl.Expr:
    """Give how much 1 / size would grow if the rows of each cluster were all alike."""
    return 1 / pl.col(side + "worth") - 1 / pl.col(side + "n")


def _careful_size(side: str, other: str) -> pl.Expr:
    """Lower the size of the side whose share is nearer to 0 or 1.

    That side may lack the few clusters that hold most events. So we take its rows to be at least as
    alike within a cluster as those of the other side.
    """
    p, n, size = (pl.col(side + name) for name in ("share", "n", "size"))
    q, other_n, other_size = (pl.col(other + name) for name in ("share", "n", "size"))
    likeness = ((1 / other_size - 1 / other_n) / _room(other)).clip(0, 1)
    borrows = ~reaches(p * (1 - p), q * (1 - q)) & ~reaches(pl.col(other + "worth"), other_n)
    return pl.min_horizontal(size, pl.when(borrows).then(1 / (1 / n + likeness * _room(side))))


def clustered_test(
    table: Table[Frame], cohorts: pl.LazyFrame, cells: pl.LazyFrame, pairs: pl.LazyFrame
) -> pl.LazyFrame:
    """Test each cohort for drift, and give its `n_clusters` and `p_value`."""
    parts = _parts(table, cohorts, cells).cache()
    clusters, steps = _with_clusters(table, cohorts, parts).cache(), _steps(table, parts).cache()
    in_reference = steps.join(cohorts.filter("is_reference"), table.keys, "semi", nulls_equal=True)
    theirs = in_reference.select(*table.within, "bin", reference_xx="xx", reference_xm="xm")
    bins = pairs.select(*table.keys, "bin", "n", "reference_n", "share", "reference_share")
    bins = joined(joined(bins, steps, [*table.keys, "bin"]), theirs, [*table.within, "bin"])
    sums = pl.col("share", "xx", "xm", "xy", "xk", "my", "^reference_(share|xx|xm)$")
    running = bins.sort("bin").with_columns(
        sums.fill_null(0).cum_sum().over(*table.keys, _run(table))
    )

    p, q = pl.col("share"), pl.col("reference_share")
    covariance = pl.col("xy") - q * pl.col("xk") - p * pl.col("my") + p * q * pl.col("mk")
    together = correlation(covariance, pl.col("variance"), pl.col("reference_variance"))
    # Expected counts are taken in rows. Taken in clusters, they would be too few to test any edge
    # of a cohort of ten clusters, however far it had moved.
    n_rows = pl.min_horizontal("n", "reference_n")
    z = pooled_z(p, pl.col("size"), q, pl.col("reference_size"), pl.col("correlation"), n_rows)
    tests = (
        joined(running, clusters, table.keys)
        .with_columns(variance=_variance(""), reference_variance=_variance("reference_"))
        .with_columns(pl.when(~reaches(share, 1)).then(share).otherwise(1) for share in (p, q))
        .with_columns(size=_size(""), reference_size=_size("reference_"), correlation=together)
        .with_columns(
            size=_careful_size("", "reference_"), reference_size=_careful_size("reference_", "")
        )
        .select(*table.keys, z=z.abs())
        .group_by(table.keys)
        # The shares of two bins add up to 1, so they are one comparison.
        .agg(pl.max("z"), n_tests=pl.when(pl.len() > 2).then(pl.count("z")).otherwise(1))
    )
    least_p = student_p(pl.col("z"), lesser(pl.col("freedom"), pl.col("reference_freedom")))
    return joined(clusters, tests, table.keys).select(
        *table.keys, "n_clusters", p_value=(least_p * pl.col("n_tests")).clip(0, 1)
    )
