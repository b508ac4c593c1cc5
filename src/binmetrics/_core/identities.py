"""Comparisons of two identities, as rows that the tables for clusters can take.

A row depends on all rows that share either identity, so it is repeated in the cluster of each, or
once if they are the same. A further copy with a null identity is the one that the totals count. The
type of the column `cluster` tells that rows are in this form.
"""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import Column, Pair
from binmetrics._core.checks import passes, problem_if

_FIELD = "binmetrics: identity"
IDENTITY = pl.col("cluster").struct.field(_FIELD).alias("cluster")
SIDES = ("pair", "pair's second")


def pair_columns(pair: Pair | None, cluster: Column | None) -> dict[str, Column]:
    """Check the argument `pair`, and give its columns under their working names."""
    if pair is None:
        return {}
    if cluster is not None:
        raise ValueError("Pass pair or cluster, not both.")
    if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != len(SIDES):
        raise TypeError('pair must be two columns, such as ("probe", "gallery").')
    return dict(zip(SIDES, pair, strict=True))


def by_identity(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Turn rows that have the columns of `pair_columns` into rows with a `cluster`."""
    sides = frame.select(SIDES)
    if len(set(sides.collect_schema().dtypes())) > 1:
        if len(sides.select(cs.numeric()).collect_schema()) == 1:
            raise TypeError("pair has a column of numbers and one of text. Cast them to one type.")
        frame = frame.with_columns((cs.by_name(SIDES) - cs.numeric()).cast(pl.String))
    is_null = pl.any_horizontal(pl.col(SIDES).is_null())
    checked = passes(problem_if(is_null.any(), "pair contains null. Leave those rows out."))
    first, second = (pl.coalesce(own, other) for own, other in (SIDES, SIDES[::-1]))
    copies = [
        frame.with_columns(cluster=as_cluster(pl.when(~checked).then(first))),
        frame.with_columns(cluster=as_cluster(first)),
        frame.filter(first != second).with_columns(cluster=as_cluster(second)),
    ]
    return pl.concat(copies).drop(SIDES)


def as_cluster(identity: pl.Expr) -> pl.Expr:
    return pl.struct(identity.alias(_FIELD))


def has_identities(frame: pl.LazyFrame) -> bool:
    dtype = frame.collect_schema().get("cluster")
    return isinstance(dtype, pl.Struct) and _FIELD in dtype.to_schema()


def for_totals(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.filter(IDENTITY.is_null()) if has_identities(frame) else frame


def for_clusters(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.with_columns(IDENTITY).drop_nulls("cluster") if has_identities(frame) else frame
