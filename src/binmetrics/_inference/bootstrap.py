"""The bootstrap of any aggregate.

A unit is what is drawn: a row, or a cluster. A replicate of a segment has one place for each of its
units, and a hash of the place, the replicate and the seed picks the unit that fills it. Units are
numbered by their content, so neither the order of the rows nor the threads change a draw.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import (
    Column,
    Keys,
    as_confidence,
    as_integer,
    as_lazy,
    described,
)
from binmetrics._core.arithmetic import reaches
from binmetrics._core.dtypes import as_float
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.table import Frame, Table, ordered, over
from binmetrics._core.unstable import collect, row_index, when_collected
from binmetrics._inference.clusters import check_clusters, n_clusters

_ROWS_AT_ONCE = 2_000_000
_MOST_UNITS = 2**32  # This lets one integer hold both a replicate and a unit or segment.
_FIGURES = pl.Schema(
    dict.fromkeys(["value", "se", "low", "high", "least", "most"], pl.Float64())
    | dict.fromkeys(["n_defined", "n_clusters"], pl.Int64())
)
_HIDDEN = "binmetrics: "  # This names a grouping key, and must differ from the user's columns.


def _checked(statistic: object, rows: pl.LazyFrame) -> pl.Expr:
    example = 'such as bm.f1("label", "flag") or pl.col("amount").mean()'
    if not isinstance(statistic, pl.Expr):
        raise TypeError(
            f"statistic must be a Polars expression, {example}, not {described(statistic)}."
        )
    types = rows.group_by(pl.lit(0).alias(_HIDDEN)).agg(statistic).collect_schema().dtypes()[1:]
    if types == [pl.List] or statistic.meta.is_literal(allow_aliasing=True):
        raise ValueError(f"statistic must be an aggregate, {example}.")
    if len(types) != 1 or not types[0].is_numeric():
        raise ValueError(f"statistic must give one number, not {', '.join(map(str, types))}.")
    return statistic


def _finite(value: pl.Expr) -> pl.Expr:
    number = as_float(value)
    return pl.when(number.is_finite()).then(number)


def _hashable(dtype: Any, *, in_list: bool = False) -> Any:
    """Replace each categorical inside a list by text, as its hash depends on the rows' order."""
    if isinstance(dtype, pl.List):
        return pl.List(_hashable(dtype.inner, in_list=True))
    if isinstance(dtype, pl.Array):
        return pl.Array(_hashable(dtype.inner, in_list=True), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({f.name: _hashable(f.dtype, in_list=in_list) for f in dtype.fields})
    return pl.String if in_list and isinstance(dtype, pl.Categorical) else dtype


def _units(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """List the units, each with its `rows`, its `segment` and its `place` in that segment.

    `first` is the number of the segment's first unit, and `size` is the segment's number of units.
    """
    units = keys.with_row_index("rows")
    if "cluster" in keys:
        clusters = units.group_by("segment", "cluster").agg("rows").filter(check_clusters())
        units = clusters.with_columns(
            content=pl.col("cluster").cast(_hashable(keys["cluster"].dtype)).hash()
        )
    else:
        columns = (column.cast(_hashable(column.dtype)) for column in rows)
        units = units.with_columns(content=pl.DataFrame(columns).hash_rows())
    return (
        units.sort("segment", "content")
        .with_row_index("unit")
        .select(
            "segment",
            "rows",
            first=pl.col("unit").first().over("segment"),
            size=pl.len().over("segment"),
            place=pl.int_range(pl.len(), dtype=pl.UInt64).over("segment"),
        )
    )


def _draws(units: pl.DataFrame, replicates: range, seed: int) -> pl.DataFrame:
    """Draw row numbers for these replicates, sorted by `group`: the replicate, then the segment."""
    replicate = pl.col("replicate") * _MOST_UNITS
    slot = replicate + pl.col("place")
    unit = pl.col("first") + (slot.hash(seed).hash() % pl.col("size")).cast(pl.get_index_type())
    numbers = pl.LazyFrame({"replicate": replicates}, {"replicate": pl.UInt64})
    places = numbers.join(units.lazy(), how="cross", maintain_order="left_right")
    drawn = places.select(group=replicate + pl.col("segment"), unit=unit).collect()
    drawn = drawn.with_columns(rows=units["rows"].gather(drawn["unit"]))
    return drawn.explode("rows", empty_as_null=False) if units["rows"].dtype == pl.List else drawn


def _values(rows: pl.LazyFrame, statistic: pl.Expr, groups: pl.Series) -> pl.DataFrame:
    """Compute the statistic's `value` in each group of rows, with null for NaN or infinity."""
    values = rows.group_by(pl.lit(groups).alias(_HIDDEN)).agg(value=statistic)
    segment = (pl.col(_HIDDEN).cast(pl.UInt64) % _MOST_UNITS).cast(pl.get_index_type())
    named = values.select(segment=segment, value=_finite(pl.col("value")))
    return collect(named, streams=False)  # Streaming cannot group by keys that are no columns.


@dataclass(frozen=True)
class _Resampling:
    statistic: pl.Expr
    replicates: int
    seed: int
    confidence: float

    def _replicated(self, rows: pl.DataFrame, units: pl.DataFrame) -> Iterator[pl.DataFrame]:
        at_once = max(_ROWS_AT_ONCE // max(rows.height, 1), 1)
        for first in range(0, self.replicates, at_once):
            drawn = _draws(units, range(first, min(first + at_once, self.replicates)), self.seed)
            sample = rows.lazy().select(pl.all().gather(drawn["rows"]))
            yield _values(sample, self.statistic, drawn["group"].set_sorted())

    def segments(self, by: list[str], held: pl.LazyFrame) -> pl.DataFrame:
        """Bootstrap each segment, in no order.

        `held` has the keys, and the user's columns as `row`.
        """
        keys = (
            held.with_row_index("segment")
            .with_columns(over(pl.col("segment").first(), by))
            .collect()
        )
        rows, value, tail = keys["row"].struct.unnest(), pl.col("value"), (1 - self.confidence) / 2
        units = _units(rows, keys.select(cs.by_name("segment", "cluster", require_all=False)))
        spread = (
            pl.concat(self._replicated(rows, units))
            .group_by("segment")
            .agg(
                se=value.sort().std(),  # Sorting keeps the last digits the same in every run.
                low=value.quantile(tail, "linear"),
                high=value.quantile(1 - tail, "linear"),
                least=value.min(),
                most=value.max(),
                n_defined=value.count(),
            )
        )
        if by:
            values = _values(rows.lazy(), self.statistic, keys["segment"])
            values = values.with_columns(keys.select(by)[values["segment"]])
        else:
            values = rows.select(value=self.statistic).select(_finite(value), segment=row_index())
        sizes = units.filter(place=0).select("segment", n_clusters="size")
        result = values.join(spread, "segment", "left").join(sizes, "segment", "left")
        return result.select(*by, *_FIGURES).cast(_FIGURES)


@takes_other_frames
def bootstrap(
    data: Frame,
    statistic: pl.Expr,
    *,
    by: Keys | None = None,
    cluster: Column | None = None,
    replicates: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Frame:
    """A percentile interval for any aggregate, from drawing each segment's rows or clusters anew.

    The difference of two aggregates is an aggregate too, which makes a paired comparison.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        statistic: An aggregate that gives a number, such as `average_precision("label", "score")`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        cluster: The person, card or case behind each row. Its rows are drawn together. One that
            is drawn twice keeps its key, so `n_unique` of the key counts it once.
        replicates: How often to draw, from 2 to 100,000.
        seed: Picks the draws. The same rows, in any order, then give the same result.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per segment: the statistic's `value` on the data itself, `se`, `low`, `high`,
        `n_undefined` and `n_clusters`. Replicates whose statistic is null, NaN or infinite are left
        out and counted in `n_undefined`. The interval and `se` are null if those are over a tenth,
        and if the replicates all agree or all lie on one side of the value.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0, 0] * 100, "p": [1, 0, 1, 0, 0] * 100})
    >>> bm.bootstrap(rows, bm.f1("y", "p")).select(pl.col("value", "se").round(2)).rows()
    [(0.5, 0.03)]
    """
    resampling = _Resampling(
        _checked(statistic, as_lazy(data)),
        as_integer(replicates, "replicates", least=2, most="100000"),
        as_integer(seed, "seed", least=0),
        as_confidence(confidence),
    )
    table = Table.of(data, by, row=pl.struct(~cs.object()), cluster=cluster)
    compute = partial(resampling.segments, table.keys)
    given = table.frame.collect_schema()
    schema = pl.Schema({key: given[key] for key in table.keys} | _FIGURES)
    n_undefined = replicates - pl.col("n_defined").fill_null(0)
    value, least, most = map(pl.col, ("value", "least", "most"))
    # Replicates that all agree, or all lie on one side of the value, do not show how sure it is.
    is_spread = ~reaches(least, most) & reaches(value, least) & reaches(most, value)
    when_sound = pl.when(is_spread, 10 * n_undefined <= replicates)
    return table.result(
        ordered(when_collected(table.frame, compute, schema), table.keys),
        "value",
        when_sound.then(pl.col("se", "low", "high")),
        n_undefined.alias("n_undefined"),
        n_clusters(cluster is not None),
    )
