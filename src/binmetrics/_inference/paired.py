"""Two models' rates on the same rows.

For each rate, the two models form a confusion table against each other, with model a in the place
of the label. So fn counts the rows where only a has the event, and fp those where only b has it.
"""

import polars as pl

from binmetrics._core.arguments import Column, Keys, Names, Threshold, WeightKind
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG, rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.identities import for_totals
from binmetrics._core.inputs import Rows, paired_rows, prediction
from binmetrics._core.table import Frame, Table
from binmetrics._inference.clusters import Part, n_clusters, per_cluster, without_rounding
from binmetrics._inference.formulas import Estimate, Uncertainty, newcombe, two_sided_p
from binmetrics._inference.means import Evidence, Figure, Sample, with_evidence
from binmetrics._inference.sampling import Cells, typical_weights
from binmetrics._kernels.segment_counts import by_prefix, n_missing_for


def _classes(rows: Rows) -> dict[str, pl.Expr]:
    """Tell which rows each `Sample` counts. A selection rate needs no label, and takes all."""
    return {"positive_": rows.label, "negative_": ~rows.label, "decided_": pl.lit(True)}


def _counts_in_classes(a: Rows, b: Rows, prefix: str = "") -> dict[str, pl.Expr]:
    counts: dict[str, pl.Expr] = {}
    for name, in_class in _classes(a).items():
        cells = Counts.cells(a.output, b.output)
        counts |= Counts(*(a.total(in_class & cell) for cell in cells)).named(name + prefix)
    return counts


def _samples() -> dict[str, Sample]:
    def added(one: Sample, other: Sample) -> Sample:
        def both(a: Counts, b: Counts) -> Counts:
            return Counts(*map(pl.Expr.add, a, b))

        return Sample(
            both(one.totals, other.totals),
            both(one.squares, other.squares),
            both(one.cluster, other.cluster),
            one.n_rows + other.n_rows,
        )

    positive, negative = Sample.read("positive_"), Sample.read("negative_")
    # Among negatives, a model is right where it does not select.
    totals, squares, cluster = (
        Counts(tp=c.tn, fp=c.fn, fn=c.fp, tn=c.tp)
        for c in (negative.totals, negative.squares, negative.cluster)
    )
    return {
        "tpr": positive,
        "fpr": negative,
        "accuracy": added(positive, Sample(totals, squares, cluster, negative.n_rows)),
        "selection_rate": Sample.read("decided_"),
    }


def _variance_if_alike() -> pl.Expr:
    """Tell by what factor the difference's variance would grow if the models were equally good.

    Where one model's flag decided the sampling, the two kinds of disagreement weigh differently.
    Equal totals would then have the variance in which they swap their weights.
    """
    cells, weights = Cells.read("a_"), typical_weights("a_")
    swapped = cells.totals.fn * weights.fp + cells.totals.fp * weights.fn
    return ratio(swapped, cells.squares.fn + cells.squares.fp).fill_null(1).clip(1)


def _figure(metric: str, sample: Sample, uncertainty: Uncertainty) -> Figure:
    a, b = (sample.mean(CATALOG[name], uncertainty) for name in ("prevalence", "selection_rate"))
    totals, cluster = sample.totals, sample.cluster
    if not uncertainty.is_clustered:
        # The rows on which the models disagree decide what the difference is worth.
        gap = a.value - b.value
        slopes = Counts(tp=-gap, fp=-1 - gap, fn=1 - gap, tn=-gap)
        cells = sample.cells(slopes, totals.n, uncertainty)
        a, b = a._replace(cells=cells), b._replace(cells=cells)
    shares = Counts(*(ratio(count, totals.n) for count in totals))
    net = Part(ratio(cluster.fn - cluster.fp, totals.n), a.part.share)
    return Figure(
        {"metric": pl.lit(metric), "n": a.n, **shares.named()},
        {"a_": a, "b_": b},
        {
            "n_clusters": net.n_clusters,
            "covariance": a.part.times(b.part),
            "net_squares": net.times(net),
        },
    )


def _newcombes_correlation(c: Counts) -> pl.Expr:
    """Give the phi coefficient, with Newcombe's continuity correction where it is positive."""
    determinant = c.tp * c.tn - c.fp * c.fn
    kept = pl.when(determinant > 0).then((1 - c.n / 2 / determinant).clip(0)).otherwise(1)
    return (rate("mcc", c) * kept).fill_null(0)


def _obuchowskis_z(difference: pl.Expr) -> pl.Expr:
    """Give McNemar's statistic for clusters, from each cluster's net disagreement."""
    count = pl.col("n_clusters")
    variance = without_rounding(pl.col("net_squares")) * ratio(count, count - 1)
    return ratio(difference, variance.sqrt())


def _complement_where(is_complement: pl.Expr, rate: Estimate) -> Estimate:
    ends = zip((rate.value, rate.high, rate.low), rate, strict=True)
    return Estimate(*(pl.when(is_complement).then(1 - far).otherwise(own) for far, own in ends))


@takes_other_frames
def compare_rates(
    data: Frame,
    y_true: Column,
    pred_a: Column,
    pred_b: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    cluster: Column | None = None,
    threshold_a: Threshold | None = None,
    threshold_b: Threshold | None = None,
    metrics: Names | None = None,
) -> Frame:
    """Two models' tpr, fpr, accuracy and selection rate, on the rows that both predict.

    The selection rate needs no label, so it also counts the rows that have none.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        pred_a: The first model's predictions, Boolean or 0 and 1, or scores with `threshold_a`.
        pred_b: The second model's predictions.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.
        threshold_a: The lowest of `pred_a` that counts as positive: a number, or a column.
        threshold_b: The same for `pred_b`.
        metrics: Any of those four, which are the default, or fnr and tnr, by any of their names.

    Returns:
        One row per segment and metric: `metric`, `n`, `value_a`, `value_b`, `difference` (a - b),
        Newcombe's paired `low` and `high`, McNemar's `p_value`, `n_missing` and `n_clusters`. The
        figures are null where `n` is 0, the last three also with fewer than two clusters, and
        `p_value` if the models never differ.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": 1, "new": [1, 1, 1, 0], "old": [1, 0, 0, 0]})
    >>> recall = bm.compare_rates(rows, "y", "new", "old").filter(metric="tpr")
    >>> recall.select("difference", pl.col("p_value").round(3)).rows()
    [(0.5, 0.157)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    samples = _samples()
    paired = [metric for metric in CATALOG.rates if metric.paired]
    names = CATALOG.choose_several(list(samples) if metrics is None else metrics, paired)
    thresholds = {"threshold_a": threshold_a, "threshold_b": threshold_b}
    columns = {"y_true": y_true, "pred_a": pred_a, "pred_b": pred_b, "weight": weight}
    table = Table.of(data, by, None, cluster=cluster, **columns, **thresholds)
    inputs = table.inputs
    first, second = (
        prediction(inputs[f"pred_{m}"], inputs[f"threshold_{m}"], f"pred_{m}", f"threshold_{m}")
        for m in "ab"
    )
    rows_a, rows_b = paired_rows(inputs["y_true"], first, second, inputs["weight"])
    *_, counted = by_prefix(rows_a, names).values()
    segments = table.with_frame(for_totals(table.frame)).per_segment(
        rows_a.problem,
        n_missing=rows_a.n_missing,
        decided_n_missing=counted.n_missing,
        **{
            f"{name}n_rows": (counted.is_usable & own).sum()
            for name, own in _classes(rows_a).items()
        },
        **_counts_in_classes(rows_a, rows_b),
        **_counts_in_classes(rows_a.squared, rows_b, "squared_"),
    )
    a, b = Evidence.read("a_"), Evidence.read("b_")
    if uncertainty.is_clustered:
        sums = _counts_in_classes(rows_a, rows_b, "cluster_")
        clusters = per_cluster(table, counted.is_usable, **sums)
        correlation, z = a.correlation(b), _obuchowskis_z(a.value - b.value)
    else:
        clusters, c = None, Counts(*(share * a.size for share in Counts.read()))
        correlation, z = _newcombes_correlation(c), ratio(c.fn - c.fp, (c.fn + c.fp).sqrt())
    if uncertainty.is_sampled:
        z /= _variance_if_alike().sqrt()
    figures = [_figure(name, samples[str(CATALOG[name].paired)], uncertainty) for name in names]
    compared = with_evidence(segments, clusters, table.keys, figures, uncertainty)
    complements = [name for name in names if CATALOG[name].paired != CATALOG[name].name]
    first_rate, second_rate = (
        _complement_where(pl.col("metric").is_in(complements), one.estimate) for one in (a, b)
    )
    difference = newcombe(first_rate, second_rate, pl.col("correlation"))
    return table.result(
        compared.with_columns(correlation=correlation, z=z),
        "metric",
        "n",
        value_a=first_rate.value,
        value_b=second_rate.value,
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        p_value=two_sided_p(pl.col("z")),
        n_missing=n_missing_for(pl.col("metric"), names),
        n_clusters=n_clusters(uncertainty.is_clustered),
    )
