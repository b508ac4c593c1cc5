"""Do what all charts need: read a table, name and colour its segments, and save the chart."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import altair as alt
import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import described
from binmetrics._core.catalog import CATALOG
from binmetrics._core.from_pandas import as_values, is_pandas
from binmetrics._core.unstable import row_index

if TYPE_CHECKING:
    import duckdb

ChartInput: TypeAlias = "pl.DataFrame | pl.LazyFrame | duckdb.DuckDBPyRelation"

# Okabe and Ito's palette, which stays distinct with every common colour blindness. Yellow is last.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
GREY, MUTED = "#888888", "#6B8CA6"
MOST_LINES = 100
MOST_POINTS = 4800  # This limit is for a whole chart, as Altair refuses more than 5,000 rows.
_TITLES = {
    "cumulative_share": "Share of rows, highest scores first",
    "cumulative_gain": "Share of positives found",
}


def title_of(column: str) -> str:
    if column in CATALOG:
        return CATALOG[column].title
    return _TITLES.get(column, safe_label([column.replace("_", " ").capitalize()]))


def safe_label(values: Iterable[object]) -> str:
    """Join values into a label that is safe in a page.

    Altair copies text into a <script> unescaped, so we put an invisible character after any "<"
    that could end the script.
    """
    text = ", ".join("(missing)" if value is None else str(value) for value in values)
    return re.sub("<(?=[/!])", "<\u2060", text)


@dataclass(frozen=True)
class Families:
    """A family is a group of segments that share a colour, such as the folds of one model."""

    title: str
    of_segment: dict[str, str]

    @classmethod
    def of(cls, keys: pl.DataFrame, segments: pl.Series) -> "Families | None":
        """Group the segments if they outnumber the colours, and otherwise give None.

        They are grouped by the first column that has several values, but no more than there are
        colours.
        """
        fitting = [key for key in keys if 2 <= key.n_unique() <= len(COLOURS)]
        if keys.height <= len(COLOURS) or not fitting:
            return None
        key = fitting[0].to_frame("key")
        distinct = key.unique(maintain_order=True)
        named = distinct.with_columns(name=_names_of(distinct))
        names = key.join(named, "key", nulls_equal=True, maintain_order="left")["name"]
        return cls(safe_label([fitting[0].name]), dict(zip(segments, names, strict=True)))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.of_segment.values()))


def _names_of(distinct: pl.DataFrame) -> pl.Series:
    """Name each row by its values. If two would read alike, all get a number."""
    names = pl.Series("name", map(safe_label, distinct.rows()))
    if names.is_duplicated().any():
        return names.to_frame().select(pl.format("{} [{}]", "name", row_index() + 1))[:, 0]
    return names


@dataclass(frozen=True)
class Segments:
    """This holds a table's own columns, with its segment columns merged into one, `segment`."""

    frame: pl.DataFrame
    title: str
    names: list[str]
    families: Families | None = None

    @classmethod
    def of(cls, table: pl.DataFrame, columns: Sequence[str], made_by: str, most: int) -> "Segments":
        """Check that the table has the `columns`, and name its segments.

        The first of `columns` must be the table's first own column, as all before it are segments.
        `made_by` names the function that makes such a table, for the error.
        """
        if missing := [column for column in columns if column not in table.columns]:
            raise ValueError(
                f"This chart takes the result of {made_by}, but {missing} are missing."
            )
        if table.is_empty():
            raise ValueError("The table has no rows to draw.")
        leading = cs.by_index(range(table.columns.index(columns[0])))
        added_text = (cs.string(include_categorical=True) | cs.by_dtype(pl.Enum)) - cs.by_name(
            columns
        )
        keys = table.select(leading | added_text)
        title = safe_label(keys.columns)
        if not keys.width:
            return cls(table.select(*columns, segment=pl.lit("all")), title, ["all"])
        distinct = keys.unique(maintain_order=True)
        if distinct.height > most:
            raise ValueError(
                f"{distinct.height:,} segments are too many to read, and this chart draws {most}. "
                "Filter the table, or use fewer by columns."
            )
        names = _names_of(distinct)
        families = Families.of(distinct, names)
        keys.columns = distinct.columns = [str(i) for i in range(keys.width)]
        named = distinct.with_columns(segment=names.cast(pl.Enum(names)))
        segment = keys.join(named, keys.columns, nulls_equal=True, maintain_order="left")["segment"]
        return cls(table.select(*columns, segment), title, names.to_list(), families)

    @property
    def tooltip(self) -> list[alt.Tooltip]:
        return [alt.Tooltip("segment:N", title=self.title)] if self.title else []

    @property
    def is_crowd(self) -> bool:
        """Tell whether there are too many segments to give each a colour of its own."""
        return len(self.names) > len(COLOURS)

    @property
    def channels(self) -> dict[str, Any]:
        """Give the encodings that draw each segment's line and colour, for a `coloured` frame."""
        if self.families:
            scale = alt.Scale(domain=self.families.names, range=COLOURS)
            colour = alt.Color("family:N", scale=scale, legend=_legend(self.families.title))
            return {"color": colour, "detail": "segment:N"}
        scale = alt.Scale(domain=self.names, range=[MUTED] if self.is_crowd else COLOURS)
        legend = _legend(self.title) if self.title and not self.is_crowd else None
        return {"color": alt.Color("segment:N", scale=scale, legend=legend)}

    def coloured(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Give a frame of these segments the columns that `channels` reads."""
        if not self.families:
            return data_of(frame)
        family = pl.col("segment").replace_strict(self.families.of_segment)
        return data_of(frame).with_columns(family=family)

    def captioned(self, chart: alt.LayerChart, *notes: str) -> alt.LayerChart:
        """Put `notes` above the chart, and say what the lines are if they are too many to name."""
        lines = [f"{len(self.names)} lines, one for each {self.title}"] if self.is_crowd else []
        return captioned(chart, *lines, *notes)


def _legend(title: str) -> alt.Legend:
    return alt.Legend(title=title, labelLimit=320, symbolOpacity=1)


def captioned(chart: alt.LayerChart, *notes: str) -> alt.LayerChart:
    if text := "; ".join(notes):
        chart.title = alt.Title(
            text, anchor="start", frame="group", fontWeight="normal", fontSize=11
        )
    return chart


def collected(table: ChartInput) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(
            f"table must be a Polars frame or a DuckDB relation, not {described(table)}."
        )
    if is_pandas(table):  # Periods must become dates again, for a chart over time.
        columns = cast(Any, table).items()
        return pl.DataFrame([as_values(column).alias(str(name)) for name, column in columns])
    return pl.DataFrame(table)


def data_of(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col("segment").cast(pl.String))


def guide(**ends: Any) -> alt.Chart:
    """Draw a dashed line to compare with."""
    line: alt.Chart = alt.Chart(alt.InlineData([{}])).mark_rule(color=GREY, strokeDash=[4, 4])
    return line.encode(**ends)


def bands(base: alt.Chart, y: alt.Y, **marks: Any) -> list[alt.Chart]:
    """Shade from `low` to `high`. A point between two gaps has no area, so each also has a bar."""
    band = base.encode(y=y.field("low"), y2="high:Q")
    return [band.mark_area(opacity=0.15, **marks), band.mark_rule(opacity=0.25, **marks)]


def number_tooltips(*columns: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{name}:Q", title=title_of(name), format=",.4~r") for name in columns]


def save(chart: alt.TopLevelMixin, path: str | PathLike[str]) -> None:
    """Write a chart to a file, without the network. A page holds its own scripts.

    Args:
        chart: Any Altair chart.
        path: Its ending picks the format: `.svg`, `.png`, `.pdf` or `.html`.

    >>> import tempfile, polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.roc(bm.roc_curve(rows, "y", "s"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bm.plot.save(chart, f"{folder}/roc.svg")
    """
    file = Path(path)
    chart.save(file, inline=file.suffix == ".html", scale_factor=2 if file.suffix == ".png" else 1)
