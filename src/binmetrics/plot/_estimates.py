"""Which columns of a table are its estimate and interval, and how to title them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import altair as alt
import polars as pl

from binmetrics._core.arguments import one_of
from binmetrics._core.catalog import CATALOG
from binmetrics.plot._shared import Segments, title_of

_FITS = {
    "observed_expected": ("Observed over expected positives", 1),
    "intercept": ("Calibration intercept", 0),
    "slope": ("Calibration slope", 1),
}
_TABLES = "a function with intervals, such as rate_intervals or auc_interval"


def rows_of(table: pl.DataFrame, metric: str) -> pl.DataFrame:
    """The table may give a rate by any of its names."""
    if "metric" not in table.columns:
        return table
    names = [metric, *(name for name, one in CATALOG.items() if one.name == metric)]
    rows = table.filter(pl.col("metric").is_in(names))
    if rows.is_empty() and not table.is_empty():
        raise ValueError(f"The table has no {metric}: pass it in metrics, or another as metric.")
    return rows.filter(pl.col("metric") == pl.col("metric").first())


@dataclass(frozen=True)
class Estimates:
    first: str  # the table's first column of its own
    value: str
    title: str  # with a place for the metric's
    neutral: float | None = None  # the value that means no difference, or no fault
    limits: tuple[str, ...] = ("low", "high")
    is_share: bool = False
    metrics: tuple[str, ...] = ("roc_auc",)  # what a table without that column can be asked for

    def on(self, channel: type[alt.X] | type[alt.Y]) -> Any:
        axis = alt.Axis(format="~%" if self.is_share else "~g", tickCount=7)
        return channel(
            type="quantitative", title=self.title, axis=axis, scale=alt.Scale(zero=self.is_share)
        )

    def distance(self, columns: list[str]) -> float:
        """How far the limits stand behind the value. In a join, they belong to the nearest one."""
        if not self.limits or not {self.value, *self.limits} <= {*columns}:
            return math.inf
        return (columns.index(self.limits[0]) - columns.index(self.value)) % len(columns)

    def segments(self, table: pl.DataFrame, most: int) -> Segments:
        """With the columns `value`, `low`, `high`, and `n` where the table has one."""
        names = dict(zip([self.value, *self.limits], ["value", "low", "high"], strict=False))
        size = ["n"] if "n" in table.columns else []
        segments = Segments.of(
            table, list(dict.fromkeys([self.first, *names, *size])), _TABLES, most
        )
        return replace(
            segments, frame=segments.frame.select("segment", *names, *size).rename(names)
        )


# Each by a column that no table after it has.
_KINDS = {
    "difference_low": Estimates(
        "metric",
        "difference",
        "{}: difference from the reference",
        0,
        ("difference_low", "difference_high"),
    ),
    "reference_auc": Estimates(
        "is_reference", "difference", "ROC AUC: difference from the reference", 0
    ),
    "psi": Estimates(
        "is_reference", "psi", "Population stability index", 0, limits=(), metrics=("psi",)
    ),
    "value_a": Estimates("metric", "difference", "{}: first model less second", 0),
    "auc_a": Estimates("auc_a", "difference", "ROC AUC: first model less second", 0),
    # Programs pass this one any metric, which `intervals` ignores.
    "roc_auc": Estimates("roc_auc", "roc_auc", "ROC AUC", metrics=()),
    "n_undefined": Estimates("value", "value", "Value", metrics=()),
    "metric": Estimates("metric", "value", "{}"),
}


def estimates_in(table: pl.DataFrame, metric: str | None) -> tuple[Estimates, pl.DataFrame]:
    """What the table holds, and its rows of `metric`: by default tpr, or else its first."""
    # A segment column may have any name, but is seldom a float.
    own = {
        *table.select(pl.selectors.float()).columns,
        *{"metric", "n_undefined"} & {*table.columns},
    }
    kinds = [kind for column, kind in _KINDS.items() if column in own and kind.first in table]
    if not kinds:
        raise ValueError(f"This chart takes the result of {_TABLES}.")
    kind = min(kinds, key=lambda kind: kind.distance(table.columns))
    if kind.first != "metric" and metric is not None:
        is_joined = any(other.first == "metric" for other in kinds)
        one_of(metric, "metric", kind.metrics or [kind.value if is_joined else metric])
    if kind.first != "metric" or table.is_empty():
        return kind, table
    present = table["metric"].unique(maintain_order=True).to_list()
    if metric is None:
        metric = next((name for name in present if CATALOG.get(name) == CATALOG["tpr"]), present[0])
    if present[0] in _FITS:
        title, neutral = _FITS[one_of(metric, "metric", _FITS)]
        return replace(kind, title=title, neutral=neutral), rows_of(table, metric)
    rate = CATALOG.choose(metric, "metric", CATALOG.rates)
    title = kind.title.format(title_of(rate.name))
    return replace(kind, title=title, is_share=bool(rate.denominator)), rows_of(table, rate.name)
