"""The difference between two models' aggregates over scores, paired on the rows that have both."""

import math

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._core.inputs import Rows, paired_rows, probability, score
from binmetrics._core.table import Frame, Table, joined
from binmetrics._inference import precision
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.delong import SMALLER_CLASS, class_sizes, two_areas
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.row_means import Term, row_mean
from binmetrics._metrics.calibration import LOSSES, given_to_the_label


def _of_precision(table: Table[Frame], a: Rows, b: Rows, uncertainty: Uncertainty) -> pl.LazyFrame:
    frame, first = precision.with_terms(table.frame, table.keys, a)
    frame, second = precision.with_terms(frame.with_columns(first=first.value), table.keys, b)
    gap = Term(pl.col("first") - second.value, a.label)
    changes = row_mean(table.with_frame(frame.cache()), a, gap, uncertainty)
    sizes = class_sizes(table, a, uncertainty).select(*table.keys, n=SMALLER_CLASS)
    return joined(changes, sizes, table.keys)


def score_changes(
    table: Table[Frame], models: tuple[str, str], metric: str, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give the first model's `metric` less the second's, with its interval and its `se`.

    The metric must have a paired method.
    """
    entry = CATALOG[metric]
    checked = probability if "probabilities" in entry.needs else score
    first, second = (checked(name, name) for name in models)
    a, b = paired_rows(table.inputs["y_true"], first, second, table.inputs["weight"])
    if entry.method == "auc":
        changes = two_areas(table, a, b, uncertainty).with_columns(
            value=entry.width * pl.col("difference"),
            se=entry.width * pl.col("se"),
            n=SMALLER_CLASS,
            own=entry.range[0] + entry.width * pl.col("auc_a"),
            base=entry.range[0] + entry.width * pl.col("auc_b"),
        )
    elif entry.method == "precision":
        changes = _of_precision(table, a, b, uncertainty)
    else:
        loss_a, loss_b = (LOSSES[metric](given_to_the_label(rows)) for rows in (a, b))
        gap = Term(loss_a - loss_b, pl.lit(True))
        changes = row_mean(table, a, gap, uncertainty).with_columns(n="size")
    value, margin = pl.col("value"), pl.col("critical") * pl.col("se")
    widest = entry.width if entry.method == "auc" else math.inf
    return changes.with_columns(critical=uncertainty.critical_value(pl.col("freedom"))).select(
        *table.keys,
        pl.lit(metric).alias("metric"),
        "n",
        value,
        (value - margin).clip(-widest).alias("low"),
        (value + margin).clip(None, widest).alias("high"),
        "n_missing",
        n_clusters(uncertainty.is_clustered),
        "se",
        pl.selectors.by_name("own", "base", require_all=False),
    )
