"""What all table functions share: segments, safe column names and the shape of the result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import polars as pl

from binmetrics._core.arguments import Column, Keys, as_column, as_keys, as_lazy
from binmetrics._core.checks import NO_PROBLEM, passes
from binmetrics._core.identities import SIDES, by_identity
from binmetrics._core.inputs import for_each_row
from binmetrics._core.unstable import when_collected

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def aggregate(frame: pl.LazyFrame, keys: Sequence[str], **values: pl.Expr) -> pl.LazyFrame:
    """Compute the `values` for each group of `keys`, or for the whole frame without keys."""
    return frame.group_by(keys).agg(**values) if keys else frame.select(**values)


def _nulls_last_inside(key: pl.Expr, dtype: object) -> pl.Expr:
    """Make a null inside a struct or a list sort last, as in DuckDB. Polars sorts it first."""

    def marked(item: pl.Expr, dtype: object) -> pl.Expr:
        return pl.struct(is_null=item.is_null(), item=_nulls_last_inside(item, dtype))

    if isinstance(dtype, pl.Struct):
        fields = [marked(key.struct[i], f.dtype).alias(f.name) for i, f in enumerate(dtype.fields)]
        return pl.when(key.is_not_null()).then(pl.struct(fields))
    if isinstance(dtype, pl.List | pl.Array):
        return key.cast(pl.List(dtype.inner)).list.eval(marked(pl.element(), dtype.inner))
    return key


def sort_keys(frame: pl.LazyFrame, keys: Sequence[str]) -> list[pl.Expr]:
    schema = frame.collect_schema()
    return [_nulls_last_inside(pl.col(key), schema[key]).alias(key) for key in keys]


def ordered(frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    if not keys:
        return frame
    return frame.sort(sort_keys(frame, keys), nulls_last=True, maintain_order=True)


def over(value: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    return value.over(keys) if keys else value


def joined(left: pl.LazyFrame, right: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """Left-join on `keys`, keeping the order of `left`. Null keys match, and no keys match all."""
    on: Sequence[str | pl.Expr] = keys or [pl.lit(True)]
    return left.join(right, on, how="left", nulls_equal=True, maintain_order="left")


def prefixed(prefix: str, **columns: pl.Expr) -> dict[str, pl.Expr]:
    return {prefix + name: column for name, column in columns.items()}


def field(name: str) -> pl.Expr:
    """Read a field of the current struct, inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)


def as_struct(columns: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.struct(column.alias(name) for name, column in columns.items())


def stacked(frame: pl.LazyFrame, *rows: pl.Expr) -> pl.LazyFrame:
    """Repeat each row once for each of the structs `rows`, whose fields become columns."""
    listed = frame.with_columns(stacked=pl.concat_list(rows))
    return listed.explode("stacked", empty_as_null=False).unnest("stacked")


def _is_column(argument: str, value: object) -> bool:
    """Tell whether an input is a column.

    A threshold may be a number, and a weight or a cluster may be left out.
    """
    if "threshold" in argument:
        return isinstance(value, str | pl.Expr)
    return value is not None or argument not in ("weight", "cluster")


def check_present(frame: pl.LazyFrame, names: Iterable[str], argument: str) -> None:
    present = frame.collect_schema().names()
    for name in names:
        if name not in present:
            raise ValueError(
                f"{argument} names {name!r}, which is not among the columns {present}."
            )


def _keys(
    frame: pl.LazyFrame, keys: Keys | None, argument: str
) -> tuple[dict[str, str], dict[str, Column]]:
    """Give each key a working name. Map that to the user's name, and to the key's column."""
    given = as_keys(keys, argument)
    check_present(frame, [key for key in given.values() if isinstance(key, str)], argument)
    names = {f"{argument} {i}": name for i, name in enumerate(given)}
    return names, {key: given[name] for key, name in names.items()}


@dataclass(frozen=True)
class Table(Generic[Frame]):
    """The user's columns under names of our own, so that none can collide with a working column."""

    data: Frame  # This is the user's frame, as it was given.
    frame: pl.LazyFrame
    within: list[str]
    by: list[str]
    names: dict[str, str]  # This maps each key's working name to the user's.
    # These are the call's inputs except `cluster` and `pair`, with columns by their working names.
    inputs: dict[str, Any]

    @classmethod
    def of(cls, data: Frame, by: Keys | None, within: Keys | None = None, **inputs: object) -> Self:
        """Select the keys and the inputs under their working names.

        Expressions are evaluated here, over the whole frame, so a median is that of all rows.
        """
        frame = as_lazy(data)
        within_keys, strata = _keys(frame, within, "within")
        by_keys, segments = _keys(frame, by, "by")
        if shared := [name for name in by_keys.values() if name in within_keys.values()]:
            raise ValueError(f"by and within both name {shared[0]!r}.")
        names = within_keys | by_keys
        given = {key: value for key, value in inputs.items() if _is_column(key, value)}
        for argument, column in given.items():
            if isinstance(column, str):
                check_present(frame, [column], argument)
        columns = strata | segments | given
        first, *others = (as_column(one, key).alias(key) for key, one in columns.items())
        working = frame.select(for_each_row(first, *others), *others)
        renamed = inputs | {argument: argument for argument in given}
        if renamed.pop("cluster", None) is not None:
            working = working.cache()  # Segments and clusters each sum these rows.
        if SIDES[0] in renamed:
            working = by_identity(working.cache())
            renamed = {name: one for name, one in renamed.items() if name not in SIDES}
        return cls(data, working, list(within_keys), list(by_keys), names, renamed)

    @classmethod
    def of_cohorts(cls, data: Frame, by: Keys, within: Keys | None, **inputs: object) -> Self:
        table = cls.of(data, by, within, **inputs)
        if not table.by:
            raise ValueError("by must name at least one column: the cohorts to compare.")
        return table

    @property
    def keys(self) -> list[str]:
        return self.within + self.by

    def with_frame(self, frame: pl.LazyFrame) -> Self:
        return replace(self, frame=frame)

    def per_segment(self, problem: pl.Expr, **values: pl.Expr) -> pl.LazyFrame:
        """Compute the `values` for each segment, in order, and raise if any has a `problem`."""
        if problem is NO_PROBLEM:
            return ordered(aggregate(self.frame, self.keys, **values), self.keys)
        segments = aggregate(self.frame, self.keys, problem=problem, **values)
        return ordered(segments.filter(passes(pl.col("problem"))).drop("problem"), self.keys)

    def per_cell(
        self, cell: Sequence[pl.Expr], problem: pl.Expr, keep: pl.Expr, **values: pl.Expr
    ) -> pl.LazyFrame:
        """Compute the `values` for each segment and `cell`, in no order.

        Only the cells that pass `keep` are returned, but a `problem` in any cell raises.
        """
        cells = self.frame.group_by(*self.keys, *cell).agg(problem=problem, **values)
        # One predicate, so that no cell is dropped before it is checked.
        return cells.filter(pl.when(passes(pl.col("problem"))).then(keep))

    def result(self, frame: pl.LazyFrame, *columns: str | pl.Expr, **named: pl.Expr) -> Frame:
        """Select the keys under the user's names, then these columns.

        Collect if `data` was eager.
        """
        names = {key: self.names[key] for key in self.keys if key in frame.collect_schema()}
        result = frame.select(*names, *columns, **named)
        outputs = result.collect_schema().names()[len(names) :]
        for argument, keys in {"within": self.within, "by": self.by}.items():
            if clashes := [repr(names[key]) for key in keys if names.get(key) in outputs]:
                raise ValueError(
                    f"{argument} names {' and '.join(clashes)}, "
                    "which is also an output column: rename it."
                )
        result = result.rename(names)
        return result.collect() if isinstance(self.data, pl.DataFrame) else result

    def estimates(
        self,
        compute: Callable[[Self], pl.LazyFrame],
        labels: Mapping[str, type[pl.DataType]] | None = None,
        **more: type[pl.DataType],
    ) -> Frame:
        """Build a table of estimates from a function that needs to read the rows.

        For a lazy frame, `compute` runs only when the result is collected. The result has the
        `labels`, then the columns that all tables of estimates share, then `more`.
        """
        given = self.frame.collect_schema()
        schema = pl.Schema(
            {
                **{key: given[key] for key in self.keys},
                **(labels or {}),
                "metric": pl.String,
                "n": pl.Float64 if "weight" in given else pl.Int64,
                **dict.fromkeys(["value", "low", "high"], pl.Float64),
                **dict.fromkeys(["n_missing", "n_clusters"], pl.Int64),
                **more,
            }
        )

        def computed(frame: pl.LazyFrame) -> pl.DataFrame:
            return compute(self.with_frame(frame)).select(schema.names()).collect().cast(schema)

        return self.result(when_collected(self.frame, computed, schema), pl.exclude(self.keys))
