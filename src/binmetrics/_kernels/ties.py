"""The choice between sorting rows and sorting their tally, in which tied rows are counted.

The kernels that sort hold all rows anyway. Once those are in memory, a sample tells whether so many
scores are tied that counting them first is faster. The choice never changes a result.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from binmetrics._core.checks import NO_PROBLEM, passes
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, aggregate, as_struct, field, ordered
from binmetrics._core.unstable import collect, collect_all, when_collected

_FEWEST_ROWS = 20_000  # With fewer rows, either way is fast.
_SAMPLE_SIZE = 50_000


@dataclass(frozen=True)
class _Tallied(Rows):
    """The rows of a tally, each of which stands for all rows with its segment, label and score."""

    @property
    def n_missing(self) -> pl.Expr:
        return pl.col("n_missing").sum().cast(pl.Int64)

    @property
    def squared(self) -> Rows:
        return Rows(self.label, self.output, pl.col("squares"), self.problem)


def tally_pays(frame: pl.DataFrame, keys: list[str]) -> bool:
    """Tell whether most rows of a sample share their segment and score with another row."""
    if frame.height < _FEWEST_ROWS:
        return False
    sample = frame.gather_every(frame.height // _SAMPLE_SIZE + 1)
    alone = sample.lazy().group_by(*keys, "score").len().filter(len=1).collect()
    return alone.height < sample.height / 3


def _columns(rows: Rows) -> dict[str, pl.Expr]:
    columns = {"label": rows.label, "score": rows.output, **rows.more}
    return columns if rows.weight is None else columns | {"weight": rows.weight}


def _rows_in(column: Callable[[str], pl.Expr], like: Rows) -> Rows:
    """Read back the columns that `_columns` wrote."""
    weight = None if like.weight is None else column("weight")
    more = {name: column(name) for name in like.more}
    return Rows(column("label"), column("score"), weight, NO_PROBLEM, more=more)


def _clean(frame: pl.LazyFrame, keys: list[str], rows: Rows) -> pl.DataFrame:
    """Load the rows and check them all at once, which is cheaper than segment by segment."""
    held = frame.collect().lazy()
    queries = [held.select(passes(rows.problem)), held.select(*keys, **_columns(rows))]
    return collect_all(queries, streams=False)[1]


def _tally(frame: pl.LazyFrame, keys: list[str], rows: Rows) -> tuple[pl.LazyFrame, Rows]:
    """Reduce the rows to two weighted rows for each segment and score, one for each class."""
    once = {"n_missing": rows.n_missing} | {name: one.sum() for name, one in rows.more.items()}
    sums: dict[str, pl.Expr] = {}
    for name, in_class in {"positive": rows.label, "negative": ~rows.label}.items():
        sums |= {name: rows.total(in_class), f"{name}_squares": rows.squared.total(in_class)}

    ties = frame.group_by(*keys, "score").agg(**once, **sums).collect().lazy()

    def of_class(label: bool, name: str) -> pl.LazyFrame:
        shared = pl.col(once) * int(label)  # The positives' row carries these for both.
        return ties.select(
            *keys, "score", shared, label=label, weight=name, squares=f"{name}_squares"
        )

    tally = pl.concat([of_class(True, "positive"), of_class(False, "negative")])
    return tally, _Tallied(rows.label, rows.output, pl.col("weight"), NO_PROBLEM, more=rows.more)


def on_rows_or_tally(
    table: Table[Frame], rows: Rows, compute: Callable[[Table[Frame], Rows], pl.LazyFrame]
) -> pl.LazyFrame:
    """Check the rows and run `compute` on them, or on their tally if that is faster."""

    def choose(given: pl.LazyFrame) -> pl.DataFrame:
        frame, clean = _clean(given, table.keys, rows), _rows_in(pl.col, rows)
        clean = replace(clean, is_long=not table.keys and frame.height >= _FEWEST_ROWS)
        query = compute(table.with_frame(frame.lazy()), clean)
        schema = query.collect_schema()
        if tally_pays(frame, table.keys):
            tally, tallied = _tally(frame.lazy(), table.keys, clean)
            query = compute(table.with_frame(tally), tallied)
        # Streaming is the faster at splitting rows into segments, and the slower at all else.
        result = collect(query, streams=bool(table.keys))
        # A tally's counts come out as floats, and in Polars 1 an empty result can lose its types.
        return result.cast(schema)

    if isinstance(table.data, pl.DataFrame):
        return choose(table.frame).lazy()
    return when_collected(table.frame, choose, compute(table, rows).collect_schema())


def _each_group(value: Callable[[Rows], pl.Expr], like: Rows, groups: pl.Series) -> pl.Series:
    """Compute `value` for each of the `groups`, which are lists of checked rows."""
    lists = groups.alias("rows").to_frame()
    if groups.list.len().sum() >= _FEWEST_ROWS * groups.len():
        keys = ["group"] if groups.len() > 1 else []
        numbered = lists.with_row_index("group") if keys else lists
        frame = numbered.explode("rows", empty_as_null=True).unnest("rows")
        rows = _rows_in(pl.col, like)
        if tally_pays(frame, keys):
            tally, tallied = _tally(frame.lazy(), keys, rows)
            return ordered(aggregate(tally, keys, value=value(tallied)), keys).collect()["value"]
        if groups.len() == 1:  # Outside a list, both classes are sorted at the same time.
            return frame.select(value(replace(rows, is_long=True))).to_series()
    return lists.select(pl.col("rows").list.agg(value(_rows_in(field, like)))).to_series()


def of_rows_or_tally(rows: Rows, value: Callable[[Rows], pl.Expr]) -> pl.Expr:
    """Make an aggregate that computes `value` on the rows, or on their tally if that is faster.

    Python is called once for all groups, and makes one choice for them.
    """
    listed = as_struct(_columns(rows)).implode()
    choose = partial(_each_group, value, rows)
    return rows.guard(listed.map_batches(choose, pl.Float64, is_elementwise=True))
