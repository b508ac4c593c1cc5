"""What all table functions share: segments, safe column names and the shape of the result."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import polars as pl

from binmetrics._arguments import Names, as_column, as_lazy, as_names
from binmetrics._inputs import passes

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def aggregate(frame: pl.LazyFrame, keys: Sequence[str], **values: pl.Expr) -> pl.LazyFrame:
    """One row for each value of `keys`, or one row in all without them."""
    return frame.group_by(keys).agg(**values) if keys else frame.select(**values)


def ordered(frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return frame.sort(keys, nulls_last=True, maintain_order=True) if keys else frame


class Table(Generic[Frame]):
    """The user's columns under names of our own, so that none can collide with a working column.

    Expressions are evaluated here, over the whole frame: a median in one is that of all rows.
    """

    def __init__(self, data: Frame, by: Names | None, **inputs: object) -> None:
        frame = as_lazy(data)
        self._data: Frame = data
        self.names = {f"key {i}": name for i, name in enumerate(as_names(by, "by"))}
        self.keys = list(self.names)
        present = frame.collect_schema().names()
        for name in self.names.values():
            if name not in present:
                raise ValueError(f"by names {name!r}, which is not among the columns {present}.")

        columns = {
            argument: as_column(value, argument)
            for argument, value in inputs.items()
            if isinstance(value, str | pl.Expr)
        }
        keys = {key: as_column(name, "by") for key, name in self.names.items()}
        self.frame = frame.select(**keys, **columns)
        # The same arguments, with each column now named after its argument.
        self.inputs: dict[str, Any] = inputs | {argument: argument for argument in columns}

    def per_segment(self, problem: pl.Expr, **values: pl.Expr) -> pl.LazyFrame:
        """Aggregates by segment, in the segments' order, raising on a problem in any of them."""
        segments = aggregate(self.frame, self.keys, problem=problem, **values)
        return ordered(segments.filter(passes(pl.col("problem"))).drop("problem"), self.keys)

    def result(self, frame: pl.LazyFrame, *columns: str | pl.Expr, **named: pl.Expr) -> Frame:
        """The segment columns under the user's names, then these, eager if the input was."""
        result = frame.select(*self.keys, *columns, **named)
        for output in result.collect_schema().names()[len(self.keys) :]:
            if output in self.names.values():
                raise ValueError(f"by names {output!r}, which is also an output column: rename it.")
        result = result.rename(self.names)
        return result.collect() if isinstance(self._data, pl.DataFrame) else result
