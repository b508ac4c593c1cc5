"""How far each cohort's scores have moved from those of a reference cohort."""

from operator import itemgetter

import polars as pl

from binmetrics._cohorts.drift.cells import MOST_BINS, NULL_BIN, binned, has_categories
from binmetrics._cohorts.drift.shares import clustered_test, refusing_too_many
from binmetrics._cohorts.drift.stability import paired_bins, stability
from binmetrics._cohorts.reference import of_reference, with_reference
from binmetrics._core.arguments import Bins, Column, Keys, WeightKind, as_bins, as_boolean
from binmetrics._core.arithmetic import ratio
from binmetrics._core.frames import bins_other_frames
from binmetrics._core.table import Frame, Table, joined, ordered
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import Uncertainty, holm


def _cohorts(
    table: Table[Frame], cells: pl.LazyFrame, reference: object, uncertainty: Uncertainty
) -> pl.LazyFrame:
    amount, total = pl.col("amount"), pl.col("total")
    sums = cells.group_by(table.keys).agg(
        pl.col("scores", "n_missing").sum(),
        total=(amount * pl.col("is_counted")).sum(),
        squares=(pl.col("squares") * pl.col("is_counted")).sum(),
        scored=(amount * (pl.col("bin") != NULL_BIN)).sum(),
    )
    return (
        with_reference(table, ordered(sums, table.keys), reference, total)
        .with_columns(n=uncertainty.size(total, pl.col("squares")))
        .with_columns(of_reference(["n"], table.within))
    )


@bins_other_frames(itemgetter("y_score"))
def score_drift(
    data: Frame,
    y_score: Column,
    *,
    by: Keys,
    reference: object,
    within: Keys | None = None,
    bins: Bins = 10,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
    count_missing: bool = False,
) -> Frame:
    """The population stability index of each cohort's scores, and whether chance explains it.

    It needs no labels. A bin that only one side has rows in counts as half a row on the other.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_score: The scores, or any other number. Text, categorical and Boolean columns get a bin
            for each value, up to 1,000.
        by: Columns or expressions whose values name the cohorts, such as a month.
        reference: The cohort to compare with: its value, or a dict of all `by` columns.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        bins: How many, cut at the reference's quantiles, or the rising edges between them. Up to
            1,000. A score on an edge goes to the lower. Among quantiles, a value that the
            reference holds often gets a bin to itself.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.
        count_missing: Give the null values a bin of their own, and count them in `n` too.

    Returns:
        One row per cohort: `is_reference`, `n`, `n_missing`, `mean_score`, `psi`, `p_value`,
        Holm's `p_adjusted` and `n_clusters`. The index and its test are null unless the cohort and
        its reference have rows. The test is also null for the reference itself, where one bin holds
        everything, and where there are too few clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"month": [1] * 4 + [2] * 4, "s": [1, 2, 3, 4, 2, 3, 4, 5]})
    >>> bm.score_drift(rows, "s", by="month", reference=1, bins=2)["psi"].round(3).to_list()
    [0.0, 0.275]
    """
    if reference is None:
        raise ValueError("reference must name the cohort to compare with, such as the first month.")
    count_missing = as_boolean(count_missing, "count_missing")
    uncertainty = Uncertainty.of(0.95, weight, weight_kind, cluster)
    columns = {"y_true": pl.lit(True), "y_score": y_score, "weight": weight, "cluster": cluster}
    table: Table[Frame] = Table.of_cohorts(data, by, within, **columns)
    cells = binned(table, reference, as_bins(bins, least=2, most=str(MOST_BINS)), uncertainty)
    is_counted = (pl.col("amount") > 0) & ((pl.col("bin") != NULL_BIN) | count_missing)
    cells = cells.with_columns(is_counted=is_counted).cache()
    counted = cells.filter("is_counted")
    cohorts = _cohorts(table, cells, reference, uncertainty).cache()
    if uncertainty.is_clustered:
        cohorts = refusing_too_many(table, cohorts, counted).cache()
    pairs = paired_bins(table, cohorts, counted, uncertainty)
    tested = joined(cohorts, stability(table, pairs), table.keys)
    if uncertainty.is_clustered:
        test = clustered_test(table, cohorts, counted, pairs)
        tested = joined(tested.drop("p_value"), test, table.keys)
    tested = tested.with_columns(p_value=pl.when(~pl.col("is_reference")).then("p_value"))
    mean = ratio(pl.col("scores"), pl.col("scored")).fill_nan(None)
    return table.result(
        holm(tested, table.within),
        "is_reference",
        "n",
        "n_missing",
        (pl.lit(None, pl.Float64) if has_categories(table) else mean).alias("mean_score"),
        "psi",
        "p_value",
        "p_adjusted",
        n_clusters(uncertainty.is_clustered),
    )
