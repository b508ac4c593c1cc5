"""What all table functions share: segments, safe column names and the shape of the result."""

from collections.abc import Sequence
from typing import Any, Generic, Self, TypeVar

import polars as pl

from binmetrics._arguments import Names, as_column, as_lazy, as_names
from binmetrics._inputs import for_each_row, passes

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def aggregate(frame: pl.LazyFrame, keys: Sequence[str], **values: pl.Expr) -> pl.LazyFrame:
    """One row for each value of `keys`, or one row in all without them."""
    return frame.group_by(keys).agg(**values) if keys else frame.select(**values)


def _nulls_last_inside(key: pl.Expr, dtype: object) -> pl.Expr:
    """Polars sorts a null inside a struct or a list first, and DuckDB last."""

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


def stacked(frame: pl.LazyFrame, *rows: pl.Expr) -> pl.LazyFrame:
    """Each row once for each of these structs, whose fields become columns."""
    listed = frame.with_columns(stacked=pl.concat_list(rows))
    return listed.explode("stacked", empty_as_null=False).unnest("stacked")


class Table(Generic[Frame]):
    """The user's columns under names of our own, so that none can collide with a working column.

    Expressions are evaluated here, over the whole frame: a median in one is that of all rows.
    """

    def __init__(
        self, data: Frame, by: Names | None, within: Names | None = None, **inputs: object
    ) -> None:
        frame = as_lazy(data)
        self._data: Frame = data
        self.names: dict[str, str] = {}
        self.within: list[str] = self._add_keys(within, "within", frame)
        self.by: list[str] = self._add_keys(by, "by", frame)
        self.keys: list[str] = self.within + self.by

        columns = {
            argument: as_column(value, argument)
            for argument, value in inputs.items()
            if isinstance(value, str | pl.Expr)
        }
        keys = {key: as_column(name, "by") for key, name in self.names.items()}
        selected = keys | columns
        first, *others = selected
        selected[first] = for_each_row(selected[first], *(selected[name] for name in others))
        self.frame = frame.select(**selected)
        # The same arguments, with each column now named after its argument.
        self.inputs: dict[str, Any] = inputs | {argument: argument for argument in columns}

    @classmethod
    def of_cohorts(cls, data: Frame, by: Names, within: Names | None, **inputs: object) -> Self:
        table = cls(data, by, within, **inputs)
        if not table.by:
            raise ValueError("by must name at least one column: the cohorts to compare.")
        return table

    def _add_keys(self, names: Names | None, argument: str, frame: pl.LazyFrame) -> list[str]:
        present = frame.collect_schema().names()
        keys = {f"{argument} {i}": name for i, name in enumerate(as_names(names, argument))}
        for name in keys.values():
            if name not in present:
                raise ValueError(
                    f"{argument} names {name!r}, which is not among the columns {present}."
                )
            if name in self.names.values():
                raise ValueError(f"by and within both name {name!r}.")
        self.names |= keys
        return list(keys)

    def per_segment(self, problem: pl.Expr, **values: pl.Expr) -> pl.LazyFrame:
        """Aggregates by segment, in the segments' order, raising on a problem in any of them."""
        segments = aggregate(self.frame, self.keys, problem=problem, **values)
        return ordered(segments.filter(passes(pl.col("problem"))).drop("problem"), self.keys)

    def per_cell(
        self, cell: Sequence[pl.Expr], problem: pl.Expr, keep: pl.Expr, **values: pl.Expr
    ) -> pl.LazyFrame:
        """Aggregates by segment and `cell`, in no order, raising on a problem even if not kept."""
        cells = self.frame.group_by(*self.keys, *cell).agg(problem=problem, **values)
        # One predicate, so that no cell is dropped before it is checked.
        return cells.filter(pl.when(passes(pl.col("problem"))).then(keep))

    def result(self, frame: pl.LazyFrame, *columns: str | pl.Expr, **named: pl.Expr) -> Frame:
        """The keys that `frame` has, under the user's names, then these. Eager if `data` was."""
        names = {key: self.names[key] for key in self.keys if key in frame.collect_schema()}
        result = frame.select(*names, *columns, **named)
        outputs = result.collect_schema().names()[len(names) :]
        for key, name in names.items():
            if name in outputs:
                argument = "by" if key in self.by else "within"
                raise ValueError(
                    f"{argument} names {name!r}, which is also an output column: rename it."
                )
        result = result.rename(names)
        return result.collect() if isinstance(self._data, pl.DataFrame) else result
