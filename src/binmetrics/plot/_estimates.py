"""Take one metric's estimates and limits from a table, and describe their axis."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import altair as alt
import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import one_of
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics.plot._shapes import TABLES, Shape, shape_of
from binmetrics.plot._shared import Segments, title_of

Measure: TypeAlias = Literal["ratio", "difference"]

_ROOM = 1.15  # An axis of ratios runs this far past its furthest mark.
# An axis whose ends differ by less than such a factor has these ticks in each power of ten.
_TICKS: dict[int, list[float]] = {8: [1, 1.25, 1.5, 2, 3, 4, 5, 6, 8], 500: [1, 2, 5]}


class Guide(NamedTuple):
    """A guide is a dashed line to compare the estimates with."""

    at: float
    notes: tuple[str, ...] = ()  # These go in the caption, if the line does not explain itself.


def _first_name(metric: str) -> str:
    return CATALOG[metric].name if metric in CATALOG else metric


def _names_in(column: pl.Series) -> list[str]:
    return column.drop_nulls().unique(maintain_order=True).to_list()


def rows_of(table: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Keep the rows of a metric, which the table may give by any of its names."""
    if "metric" not in table.columns or table.is_empty():
        return table
    present = _names_in(table["metric"])
    for name in present:
        if _first_name(name) == _first_name(metric):
            return table.filter(pl.col("metric") == name)
    raise ValueError(
        f"The table has no {metric}: metric must be one of {', '.join(map(repr, present))}."
    )


def on_log_scale(figures: pl.DataFrame) -> dict[str, Any]:
    """Give the scale and the axis for these ratios. They include 1, and a 0 sits at the edge."""
    drawn = pl.concat(
        figures.select(cs.by_name("value", "low", "high", require_all=False).cast(float))
    )
    ends = [1, *drawn.filter(drawn.is_finite() & (drawn > 0))]
    low, high = min(ends) / _ROOM, max(ends) * _ROOM
    steps = next((steps for span, steps in _TICKS.items() if high / low < span), [1])
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    ticks = [step * 10.0**power for power in powers for step in steps]
    return {
        "scale": alt.Scale(type="log", domain=[low, high], nice=False, clamp=True),
        "axis": alt.Axis(format=",~r", values=[tick for tick in ticks if low <= tick <= high]),
    }


@dataclass(frozen=True)
class Estimates:
    shape: Shape
    rows: pl.DataFrame
    # This is the metric's main name, not an alias. It is None if the rows name no single metric.
    metric: str | None
    title: str = ""  # This follows the name that the user chose.

    @classmethod
    def of(
        cls, table: pl.DataFrame, metric: str | None, measure: Measure = "difference"
    ) -> "Estimates":
        """Take the rows of `metric`: by default tpr, or else the table's first."""
        is_ratio = one_of(measure, "measure", ["difference", "ratio"]) == "ratio"
        shape = shape_of(table, metric, is_ratio)
        if table.is_empty():
            raise ValueError("The table has no rows to draw.")
        rows = table.drop(shape.remarks, strict=False)
        if "is_overall" in rows.columns and not rows["is_overall"].all():
            rows = rows.filter(~pl.col("is_overall"))  # Its null keys would pass for a cohort's.
        if shape.metric:
            metric = one_of(metric or shape.metric, "metric", [shape.metric])
            return cls(shape, rows, metric, title_of(metric))
        if "metric" in shape.marks:
            present = _names_in(rows["metric"])
            if not present:
                raise ValueError("The table's column metric names no metric.")
            metric = metric or ("tpr" if "tpr" in present else present[0])
            rows, title = rows_of(rows, metric), title_of(metric)
            if "max_fpr" in rows.columns and rows["max_fpr"].n_unique() == 1:
                if (rate := rows["max_fpr"][0]) is not None:
                    title += f" of {100 * rate:.10g}%"
                rows = rows.drop("max_fpr")
            return cls(shape, rows, _first_name(metric), title)
        if "criterion" in shape.marks and metric is not None:
            rows = rows.filter(criterion=one_of(metric, "metric", _names_in(rows["criterion"])))
        return cls(shape, rows, None)

    @property
    def guide(self) -> Guide | None:
        if self.shape.neutral is not None:
            return Guide(self.shape.neutral)
        metric = CATALOG.get(self.metric or "")
        if metric and metric.kind == "impact":
            return Guide(FOUR_FIFTHS, ("Dashed: four fifths",))
        return Guide(metric.ideal) if metric and metric.ideal is not None else None

    @property
    def keys(self) -> pl.Schema:
        """Give the schema of the segment columns, which come before the table's own columns."""
        return self.rows[:, : self.rows.columns.index(self.shape.start(self.rows))].schema

    def on(self, channel: type[alt.X] | type[alt.Y]) -> Any:
        metric = CATALOG.get(self.metric or "")
        is_share = metric in CATALOG.proportions or "criterion" in self.shape.marks
        style: dict[str, Any] = {
            "axis": alt.Axis(format="~%" if is_share else ",~r", tickCount=7),
            "scale": alt.Scale(zero=is_share),
        }
        if self.shape.figure == "ratio" or (metric and metric.method in ("ratio", "odds_ratio")):
            style = on_log_scale(self.segments(self.rows.height).frame)
        return channel(type="quantitative", title=self.shape.title.format(self.title), **style)

    def segments(self, most: int) -> Segments:
        """Give the segments with their `value`, and `low`, `high` and `n` if the table has them."""
        shape, figure = self.shape, pl.col(self.shape.figure)
        size = ["n"] if "n" in self.rows.columns else []
        columns = dict.fromkeys([shape.start(self.rows), shape.figure, *shape.limits, *size])
        segments = Segments.of(self.rows, list(columns), TABLES, most)
        # If different tables were stacked, a row without this figure has the limits of another one.
        limits = {
            name: pl.when(figure.is_not_null()).then(limit)
            for name, limit in zip(["low", "high"], shape.limits, strict=False)
        }
        frame = segments.frame.select("segment", figure.alias("value"), **limits)
        return replace(segments, frame=frame.hstack(segments.frame.select(size)))
