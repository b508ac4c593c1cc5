"""Each cohort's proportions against those of a reference cohort."""

from dataclasses import replace

import polars as pl

from binmetrics._cohorts.adjusted import adjusted_rates
from binmetrics._cohorts.reference import beside_reference, of_reference, with_reference
from binmetrics._core.arguments import (
    Column,
    Keys,
    Names,
    Threshold,
    WeightKind,
    as_keys,
    as_lazy,
    as_names,
    as_size,
)
from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.table import Frame, Table, check_present
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import (
    Uncertainty,
    holm,
    lesser,
    mover_ratio,
    newcombe,
    pooled_z,
)
from binmetrics._inference.means import Evidence, Figure, Sample, cluster_counts, with_evidence
from binmetrics._kernels.segment_counts import n_missing_for, prefix_for, segment_counts


def _figure(place: int, name: str, uncertainty: Uncertainty) -> Figure:
    metric = CATALOG[name]
    own, base = (
        Sample.read(side + prefix_for(name)).mean(metric, uncertainty)
        for side in ("", "reference_")
    )
    over_clusters = {"n_clusters": own.part.n_clusters, "covariance": own.part.times(base.part)}
    return Figure(
        {"place": pl.lit(place), "metric": pl.lit(name), "n": own.n}, {"": own}, over_clusters
    )


def beside_reference_rates(
    table: Table[Frame], names: list[str], reference: object, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give each rate's `Evidence`, that of its `reference_`, and their `correlation`."""
    cohorts = with_reference(table, segment_counts(table, names), reference, Counts.read().n)
    clusters = None
    if uncertainty.is_clustered:
        prefixes = sorted(set(map(prefix_for, names)))
        totals, counts = (
            [prefix + kind + cell for prefix in prefixes for cell in Counts._fields]
            for kind in ("", "cluster_")
        )
        cohorts = cohorts.with_columns(of_reference(totals, table.within)).cache()
        clusters = beside_reference(table, cluster_counts(table, names), cohorts, counts)
    figures = [_figure(place, name, uncertainty) for place, name in enumerate(names)]
    return (
        with_evidence(cohorts, clusters, table.keys, figures, uncertainty)
        .with_columns(n_missing=n_missing_for(pl.col("metric"), names))
        .with_columns(of_reference(Evidence._fields, [*table.within, "place"]))
        .with_columns(correlation=Evidence.read("").correlation(Evidence.read("reference_")))
    )


def _table(
    data: Frame, by: Keys, within: Keys | None, adjust_for: Names | None, **inputs: object
) -> tuple[Table[Frame], list[str]]:
    """Give the table of cohorts, and the keys under which it also holds `adjust_for`."""
    cohorts, strata = as_keys(by, "by"), as_keys(within, "within")
    table = Table.of_cohorts(data, cohorts.values(), strata.values(), **inputs)
    if not (adjusting := as_names(adjust_for, "adjust_for")):
        return table, []
    check_present(as_lazy(data), adjusting, "adjust_for")
    for argument, names in {"by": cohorts, "within": strata}.items():
        if shared := [name for name in adjusting if name in names]:
            raise ValueError(f"adjust_for and {argument} both name {shared[0]!r}.")
    wider = Table.of(data, list(cohorts.values()) + adjusting, strata.values(), **inputs)
    return table.with_frame(wider.frame.cache()), wider.by[len(cohorts) :]


@takes_other_frames
def disparities(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Keys,
    within: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    reference: object = None,
    min_size: float = 0,
    confidence: float = 0.95,
    cluster: Column | None = None,
    metrics: Names | None = None,
    adjust_for: Names | None = None,
) -> Frame:
    """Each cohort's proportions against those of a reference cohort.

    The selection rate needs no label, so it also counts the rows that have none.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        reference: A cohort's value, or a dict of all `by` columns. The default is the largest
            cohort.
        min_size: Mark as `small` the rows whose denominator is under this.
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.
        metrics: Any of the proportions, by any of their names. The default is all.
        adjust_for: Columns that may legitimately explain a gap. Only rows that agree in them are
            compared, and those comparisons are pooled with Mantel and Haenszel's weights.

    Returns:
        One row per cohort and proportion: `metric`, `is_reference`, `n`, `small`, `value`,
        `reference_value`, the `difference` and the `ratio`, each with `_low` and `_high`,
        `p_value`, Holm's `p_adjusted`, `n_missing`, `n_clusters` and, with `adjust_for`, the
        `n_unmatched` rows that `n` leaves out. A comparison is null where either denominator is 0,
        a ratio also where the reference's rate is 0, and a test where an expected count is under 5.
        The reference's own rows have no intervals or tests, nor has a cohort with fewer than two
        clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a", "a", "a", "b", "b"], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> bm.disparities(rows, "y", "p", by="g").filter(metric="fpr").select("g", "ratio").rows()
    [('a', 1.0), ('b', 3.0)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    names = CATALOG.choose_several(metrics, CATALOG.proportions)
    is_small = ~reaches(pl.col("n"), as_size(min_size, "min_size"))
    columns = {"y_true": y_true, "y_pred": y_pred, "threshold": threshold, "weight": weight}
    table: Table[Frame]
    table, group_keys = _table(data, by, within, adjust_for, cluster=cluster, **columns)
    family, when_other = [*table.within, "place"], pl.when(~pl.col("is_reference"))
    own, base, correlation = Evidence.read(""), Evidence.read("reference_"), pl.col("correlation")
    if group_keys:
        independent = replace(uncertainty, is_clustered=False)
        plain = beside_reference_rates(table, names, reference, independent)
        rates = adjusted_rates(table, group_keys, plain, names, uncertainty)
    else:
        rates = beside_reference_rates(table, names, reference, uncertainty).with_columns(
            z=pooled_z(own.value, own.size, base.value, base.size, correlation),
            n_unmatched=pl.when(False).then("n"),
        )
    compared = rates.with_columns(
        freedom=lesser(own.freedom, base.freedom), z=when_other.then("z")
    ).with_columns(p_value=uncertainty.p_value(pl.col("z"), pl.col("freedom")))
    difference = newcombe(own.estimate, base.estimate, correlation)
    quotient = mover_ratio(own.estimate, base.estimate, correlation)
    return table.result(
        holm(compared, family),
        "metric",
        "is_reference",
        "n",
        is_small.alias("small"),
        own.value,
        base.value,
        difference=difference.value,
        difference_low=when_other.then(difference.low),
        difference_high=when_other.then(difference.high),
        ratio=quotient.value,
        ratio_low=when_other.then(quotient.low),
        ratio_high=when_other.then(quotient.high),
        p_value=pl.col("p_value"),
        p_adjusted=pl.col("p_adjusted"),
        n_missing=pl.col("n_missing"),
        n_clusters=n_clusters(uncertainty.is_clustered),
        n_unmatched=pl.col("n_unmatched"),
    )
