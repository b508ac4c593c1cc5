"""The slices of the data in which a model does worse than in the rest."""

import polars as pl

from binmetrics._cohorts.slices.conditions import check_type
from binmetrics._cohorts.slices.findings import IS_SINGLE, WHOLE, Findings
from binmetrics._cohorts.slices.search import OWN, Search
from binmetrics._core.arguments import (
    Column,
    Names,
    Threshold,
    WeightKind,
    as_column,
    as_integer,
    as_lazy,
    as_names,
    as_size,
)
from binmetrics._core.catalog import CATALOG
from binmetrics._core.checks import passes
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, predicted_rows
from binmetrics._core.metric import Metric
from binmetrics._core.table import Frame, Table, check_present
from binmetrics._core.unstable import when_collected
from binmetrics._inference.clusters import check_clusters, n_clusters
from binmetrics._inference.formulas import Uncertainty

_MOST_FEATURES = 50


def _features(frame: pl.LazyFrame, features: Names) -> pl.Expr:
    names, schema = as_names(features, "features"), frame.collect_schema()
    if not 1 <= len(names) <= _MOST_FEATURES:
        raise ValueError(
            f"features must name from 1 to {_MOST_FEATURES} columns, not {len(names)}."
        )
    check_present(frame, names, "features")
    for name in names:
        check_type(name, schema[name])
    return pl.struct(as_column(name, "features") for name in names)


def _in_denominator(held: pl.LazyFrame, rows: Rows, metric: Metric) -> pl.DataFrame:
    """Check the rows, keep those in the metric's denominator, and mark mistakes as `is_error`."""
    cell = Counts(*(is_in.cast(pl.Int8) for is_in in Counts.cells(rows.label, rows.output)))
    columns = {"is_error": metric.of(cell) == int(metric.better == "lower")}
    if rows.weight is not None:
        columns["weight"] = rows.weight
    frame = held.collect()
    frame.select(passes(rows.problem))
    usable = frame.with_columns(**columns).filter(rows.is_usable)
    if "cluster" in usable:
        usable.select(check_clusters())
    return usable.filter(metric.size(cell) > 0)


def _columns(metric: Metric, is_clustered: bool) -> list[pl.Expr]:
    n = pl.col("n")
    rate, rest, low, high = OWN.rate, WHOLE.without(OWN).rate, pl.col("low"), pl.col("high")
    if metric.better == "lower":
        values = {"value": rate, "low": low, "high": high, "rest_value": rest}
    else:  # The search works on the rate of errors, which is then the metric's complement.
        values = {"value": 1 - rate, "low": 1 - high, "high": 1 - low, "rest_value": 1 - rest}
    both = pl.concat_list("condition_a", "condition_b")
    return [
        pl.when(IS_SINGLE)
        .then("text_a")
        .otherwise(pl.format("{} and {}", "text_a", "text_b"))
        .alias("slice"),
        both.list.head(pl.when(IS_SINGLE).then(1).otherwise(2)).alias("conditions"),
        n,
        *(value.alias(name) for name, value in values.items()),
        (n * (rate - rest)).alias("excess"),
        (pl.col("p_value") / 2 * pl.col("n_tested")).alias("p_adjusted"),
        pl.col("n_tested"),
        n_clusters(is_clustered),
    ]


def _schema(is_weighted: bool) -> pl.Schema:
    condition = {"column": pl.String, "value": pl.String, "low": pl.Float64, "high": pl.Float64}
    return pl.Schema(
        {
            "slice": pl.String,
            "conditions": pl.List(pl.Struct(condition)),
            "n": pl.Float64 if is_weighted else pl.Int64,
            **dict.fromkeys(
                ["value", "low", "high", "rest_value", "excess", "p_adjusted"], pl.Float64
            ),
            **dict.fromkeys(["n_tested", "n_clusters"], pl.Int64),
        }
    )


@takes_other_frames
def find_slices(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    features: Names,
    metric: str = "accuracy",
    threshold: Threshold | None = None,
    depth: int = 2,
    bins: int = 5,
    min_size: float = 30,
    top: int = 10,
    confidence: float = 0.95,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """The slices in which `metric` is worse than in all other rows, beyond what chance explains.

    A slice shows where errors are, not why: its rows may just be hard, or its features may follow
    the true cause. One that was picked as the worst looks worse than it is, so measure it again on
    other rows.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        features: Up to 50 columns to search: numbers, or up to 1,000 values of another type.
        metric: A proportion of which more, or less, is better.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        depth: 1 searches each feature, and 2 also each pair.
        bins: A numeric feature with more values is cut near its quantiles into so many, up to 20.
            Twice the bins give about 14 times as many pairs to test.
        min_size: Test no slice whose denominator has fewer rows than this.
        top: The most findings to return.
        confidence: One minus the risk of any false finding, and the intervals' level.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per finding, strongest evidence first, and none if chance explains everything:
        `slice` as text, its `conditions`, the metric's denominator `n`, its `value`, `low` and
        `high`, its `rest_value` in all other rows, the `excess` of errors over that, `p_adjusted`,
        `n_tested`, and `n_clusters`, which is null without `cluster`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"age": range(200), "y": 1}).with_columns(p=pl.col("age") > 40)
    >>> bm.find_slices(rows, "y", "p", features="age").select("slice", "n", "value").rows()
    [('age <= 40', 41, 0.0)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    chosen = CATALOG.choose(metric, "metric", [one for one in CATALOG.proportions if one.better])
    depth, bins = (
        as_integer(depth, "depth", least=1, most="2"),
        as_integer(bins, "bins", least=2, most="20"),
    )
    min_size, top = as_size(min_size, "min_size"), as_integer(top, "top", least=1)
    if weight is None and 0 < min_size < 1:  # Weights can add up to less than 1.
        raise ValueError("min_size counts rows, and is no share: pass a number such as 30.")
    columns = {"y_true": y_true, "y_pred": y_pred, "threshold": threshold, "weight": weight}
    table = Table.of(
        data, None, None, features=_features(as_lazy(data), features), cluster=cluster, **columns
    )
    rows = predicted_rows(*(table.inputs[name] for name in columns))
    schema = _schema(is_weighted=weight is not None)

    def search(held: pl.LazyFrame) -> pl.DataFrame:
        searched = Search.of(_in_denominator(held, rows, chosen), bins)
        found = Findings(searched, uncertainty, depth, min_size).strongest(top)
        return found.select(_columns(chosen, uncertainty.is_clustered)).cast(schema)

    return table.result(when_collected(table.frame, search, schema), pl.all())
