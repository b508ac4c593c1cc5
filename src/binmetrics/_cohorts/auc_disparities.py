"""Each cohort's AUC against that of a reference cohort."""

from statistics import NormalDist

import polars as pl

from binmetrics._cohorts.reference import beside_reference, of_reference, with_reference
from binmetrics._core.arguments import Column, Keys, WeightKind, as_size
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.table import Frame, Table, aggregate, joined
from binmetrics._inference.auc import guarded_interval
from binmetrics._inference.clusters import correlation, n_clusters
from binmetrics._inference.delong import SMALLER_CLASS, Areas, one_area
from binmetrics._inference.formulas import Estimate, Uncertainty, holm, lesser, newcombe

# The test reads its error from the interval at the usual level, so `confidence` cannot move it.
_USUAL_CONFIDENCE = 0.95
_USUAL_CRITICAL = NormalDist().inv_cdf((1 + _USUAL_CONFIDENCE) / 2)


def _with_covariance(
    table: Table[Frame], found: Areas, reference: object, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give each cohort's AUC, its interval, and its `covariance` with the reference's AUC."""
    areas, clusters = found
    areas = areas.with_columns(critical=uncertainty.critical_value(pl.col("freedom"))).with_columns(
        **guarded_interval(pl.col("critical"), uncertainty.confidence).named(),
        **guarded_interval(pl.lit(_USUAL_CRITICAL), _USUAL_CONFIDENCE).named("usual_"),
    )
    cohorts = with_reference(table, areas, reference, pl.col("positives") + pl.col("negatives"))
    if clusters is None:
        return cohorts.with_columns(covariance=0.0)
    cohorts = cohorts.cache()
    shared = beside_reference(table, clusters, cohorts, ["contribution"])
    covariance = (pl.col("contribution") * pl.col("reference_contribution")).sum()
    return joined(cohorts, aggregate(shared, table.keys, covariance=covariance), table.keys)


def _z() -> pl.Expr:
    """Divide the gap by the standard error that its interval implies on the side that faces 0."""
    own, theirs = Estimate.read("usual_"), Estimate.read("reference_usual_")
    gap, low, high = newcombe(own, theirs, pl.col("correlation"))
    reach = pl.when(gap > 0).then(gap - low).otherwise(high - gap)
    return pl.when(~pl.col("is_reference")).then(_USUAL_CRITICAL * ratio(gap, reach))


def compared_areas(
    table: Table[Frame], found: Areas, reference: object, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Add to each cohort's area the `gap_` from the reference's, and its `p_value`."""
    estimates: list[str] = [*Estimate._fields, *Estimate.read().named("usual_")]
    gap = newcombe(Estimate.read(), Estimate.read("reference_"), pl.col("correlation"))
    return (
        _with_covariance(table, found, reference, uncertainty)
        .with_columns(of_reference([*estimates, "se", "freedom"], table.within))
        .with_columns(
            correlation=correlation(
                pl.col("covariance"), pl.col("se") ** 2, pl.col("reference_se") ** 2
            ),
            freedom=lesser(pl.col("freedom"), pl.col("reference_freedom")),
        )
        .with_columns(z=_z(), **gap.named("gap_"))
        .with_columns(p_value=uncertainty.p_value(pl.col("z"), pl.col("freedom")))
    )


@takes_other_frames
def auc_disparities(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys,
    within: Keys | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    reference: object = None,
    min_size: float = 0,
    confidence: float = 0.95,
    cluster: Column | None = None,
) -> Frame:
    """Whether the scores rank each cohort as well as they rank a reference cohort.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        reference: A cohort's value, or a dict of all `by` columns. The default is the largest
            cohort.
        min_size: Mark as `small` the cohorts whose smaller class is under this.
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per cohort: `is_reference`, `n`, `small`, `roc_auc`, `reference_auc`, their
        `difference` with `low` and `high`, `p_value`, Holm's `p_adjusted`, `n_missing` and
        `n_clusters`. The interval and the test are null for the reference itself, and unless each
        class of both cohorts has two rows or clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": list("aaaabb"), "y": [1, 0] * 3, "s": [4, 3, 2, 1, 6, 5]})
    >>> bm.auc_disparities(rows, "y", "s", by="g").select("g", "roc_auc", "difference").rows()
    [('a', 0.75, 0.0), ('b', 1.0, 0.25)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    is_small = ~reaches(SMALLER_CLASS, as_size(min_size, "min_size"))
    table = Table.of_cohorts(
        data, by, within, y_true=y_true, y_score=y_score, weight=weight, cluster=cluster
    )
    compared = compared_areas(table, one_area(table, uncertainty), reference, uncertainty)
    difference = Estimate.read("gap_")
    when_other = pl.when(~pl.col("is_reference"))
    return table.result(
        holm(compared, table.within),
        "is_reference",
        n=pl.col("size"),
        small=is_small,
        roc_auc=pl.col("value"),
        reference_auc=pl.col("reference_value"),
        difference=difference.value,
        low=when_other.then(difference.low),
        high=when_other.then(difference.high),
        p_value=pl.col("p_value"),
        p_adjusted=pl.col("p_adjusted"),
        n_missing=pl.col("n_missing"),
        n_clusters=n_clusters(uncertainty.is_clustered),
    )
