"""The tally in Spark, and the Polars tables over it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

import binmetrics as bm
from binmetrics._core.arguments import Names, as_decimals
from binmetrics.spark._inputs import Input, Inputs

_NEED_MORE_COLUMNS = (
    bm.compare_auc,
    bm.compare_rates,
    bm.compare_models,
    bm.find_slices,
    bm.bootstrap,
)


@dataclass(frozen=True)
class _Totals:
    """A tally that keeps unusable rows at weight 0, so that their segment and count remain."""

    frame: DataFrame
    names: dict[str, str]  # This maps each key's working name to the user's.
    is_weighted: bool

    @classmethod
    def of(
        cls, inputs: Inputs, y_true: Input, output: Column, by: Names | None, weight: Input | None
    ) -> "_Totals":
        keys = inputs.keys(by)
        names = {f"by_{i}": name for i, name in enumerate(keys)}
        label, amount = inputs.label(y_true, "y_true"), inputs.weight(weight)
        is_complete = label.isNotNull() & output.isNotNull() & amount.isNotNull()
        rows = inputs.data.select(
            *(keys[name].alias(key) for key, name in names.items()),
            label.alias("y_true"),
            output.alias("y_score"),
            inputs.checked(F.when(is_complete, amount).otherwise(0)).alias("weight"),
            (~is_complete).cast("long").alias("n_missing"),
        )
        if not names:  # There is one segment even if there are no rows.
            rows = rows.union(rows.sparkSession.sql("SELECT NULL, NULL, 0, 0"))
        sums = (F.sum(name).alias(name) for name in ("weight", "n_missing"))
        return cls(rows.groupBy(*names, "y_true", "y_score").agg(*sums), names, weight is not None)

    def result(self, frame: DataFrame, order: list[Column], columns: list[str]) -> DataFrame:
        if clashes := set(self.names.values()) & set(columns):
            raise ValueError(
                f"by names {clashes.pop()!r}, which is also an output column: rename it."
            )
        ordered = frame.orderBy(*map(F.asc_nulls_last, self.names), *order)
        return ordered.select(*self.names, *columns).toDF(*self.names.values(), *columns)

    def apply(self, function: Callable[..., pl.DataFrame]) -> DataFrame:
        keys = list(self.names)
        # Called on no rows, the function checks its arguments and shows its columns.
        no_rows = pl.DataFrame(schema=dict.fromkeys(["y_true", "y_score", "weight"], pl.Float64))
        template = function(
            no_rows, "y_true", "y_score", weight="weight" if self.is_weighted else None
        )

        # Spark sends timestamps in the session's zone, and wants them back in UTC.
        key_fields = self.frame.select(keys).limit(0).toArrow().schema

        def on_segment(totals: pa.Table) -> pa.Table:
            rows = pl.DataFrame(totals.drop_columns(keys))
            table = function(rows, "y_true", "y_score", weight="weight").cast(template.schema)
            if "n_missing" in table:
                table = table.with_columns(n_missing=pl.lit(rows["n_missing"].sum(), pl.Int64))
            result = _as_arrow(table)
            for key in key_fields:
                value = totals[key.name].cast(key.type)[0]
                result = result.append_column(key.name, pa.repeat(value, table.height))
            return result

        own = from_arrow_schema(_as_arrow(template).schema)
        schema = StructType([*own, *(self.frame.schema[key] for key in keys)])
        segments = self.frame.groupBy([F.col(key) for key in keys] or [F.lit("all")]).applyInArrow(
            on_segment, schema
        )
        return self.result(segments, [F.asc("row_order")], template.columns)


def _as_arrow(table: pl.DataFrame) -> pa.Table:
    """Convert to Arrow for Spark, which keeps no order of rows and takes only one type of text.

    The column `row_order` lets the caller restore the order.
    """
    arrow = table.with_columns(row_order=pl.int_range(pl.len())).to_arrow()
    plain = [
        f.with_type(pa.string()) if table.schema.get(f.name) == pl.String else f
        for f in arrow.schema
    ]
    return arrow.cast(pa.schema(plain))


def _scored(
    data: DataFrame,
    y_true: Input,
    y_score: Input,
    by: Names | None,
    weight: Input | None,
    decimals: int | None,
) -> _Totals:
    inputs = Inputs(data)
    score = inputs.score(y_score, "y_score", None if decimals is None else as_decimals(decimals))
    return _Totals.of(inputs, y_true, score, by, weight)


def tally(
    data: DataFrame,
    y_true: Input,
    y_score: Input,
    *,
    by: Names | None = None,
    weight: Input | None = None,
    decimals: int | None = None,
) -> DataFrame:
    """`binmetrics.tally`, by Spark's own aggregation.

    Args:
        data: A Spark DataFrame.
        y_true: The labels, as a column's name or a Spark Column: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        decimals: Round scores down to this many, which bounds the tally but makes areas
            approximate, and biases losses and calibration.

    Returns:
        A Spark DataFrame of `y_true`, `y_score` and `weight`. No column holds a null.

    >>> import binmetrics as bm, binmetrics.spark
    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.6), (1, 0.4), (0, 0.2)], ["y", "s"])
    >>> bm.spark.tally(rows, "y", "s").first()
    Row(y_true=True, y_score=0.9, weight=1)
    """
    totals = _scored(data, y_true, y_score, by, weight, decimals)
    usable = totals.frame.filter(F.col("weight") > 0)
    return totals.result(
        usable, [F.desc("y_score"), F.asc("y_true")], ["y_true", "y_score", "weight"]
    )


def _check_runs_per_segment(function: Callable[..., pl.DataFrame]) -> None:
    """Refuse a function that needs more than one segment's tally of one score."""
    name, parameters = getattr(function, "__name__", "It"), inspect.signature(function).parameters
    if next(iter(parameters), None) == "y_true":
        raise ValueError(
            f"{name} is an expression, and per_segment takes a table function: "
            "pass one such as bm.auc_table or bm.rate_table."
        )
    if function in _NEED_MORE_COLUMNS:
        raise ValueError(
            f"{name} needs columns that a tally of one score does not keep: "
            "run it in Polars or DuckDB, on the rows."
        )
    if "within" in parameters:
        # A tally leaves out rows without a label, which a function that takes no labels needs.
        tally = "a tally" if "y_true" in parameters else "a tally whose label is F.lit(True)"
        raise ValueError(f"{name} compares segments with each other: run it in Polars, on {tally}.")


def per_segment(
    function: Callable[..., pl.DataFrame],
    data: DataFrame,
    y_true: Input,
    y_score: Input,
    *,
    by: Names | None = None,
    weight: Input | None = None,
    decimals: int | None = None,
    **options: Any,
) -> DataFrame:
    """Run a table function of one score on the executors.

    Each segment's tally must fit in one executor's memory.

    Args:
        function: A table that takes each segment alone, such as `binmetrics.roc_curve`.
        data: A Spark DataFrame.
        y_true: The labels, as a column's name or a Spark Column: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        decimals: Round scores down to this many, which bounds the tally but makes areas
            approximate, and biases losses and calibration.
        options: Further arguments, which are passed on to the function.

    Returns:
        A Spark DataFrame with the function's own columns and nulls.

    >>> import binmetrics as bm, binmetrics.spark
    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.6), (1, 0.4), (0, 0.2)], ["y", "s"])
    >>> bm.spark.per_segment(bm.roc_curve, rows, "y", "s", max_points=2).count()
    2
    """
    _check_runs_per_segment(function)
    if options.get("weight_kind") in ("sampling", "amount"):
        raise ValueError('weight_kind must be "frequency": no other kind survives a tally.')
    for name in ("cluster", "pair", "fp_cost", "fn_cost"):
        if not isinstance(options.get(name), Number | None):
            raise ValueError(
                f"A column as {name} does not survive a tally: run the table in Polars or DuckDB."
            )
    if "weight_kind" in inspect.signature(function).parameters and weight is None:
        options["weight_kind"] = "frequency"
    return _scored(data, y_true, y_score, by, weight, decimals).apply(partial(function, **options))


def auc_table(
    data: DataFrame,
    y_true: Input,
    y_score: Input,
    *,
    by: Names | None = None,
    weight: Input | None = None,
    max_fpr: float | None = None,
    decimals: int | None = None,
) -> DataFrame:
    """`binmetrics.auc_table`. It is exact unless `decimals` bounds each segment's tally.

    Args:
        data: A Spark DataFrame.
        y_true: The labels, as a column's name or a Spark Column: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        max_fpr: Take the area up to this false positive rate alone, rescaled so that chance is 0.5.
        decimals: Round scores down to this many, which bounds the tally but makes areas
            approximate, and biases losses and calibration.

    Returns:
        A Spark DataFrame with a row per segment. The areas are null unless both classes occur.

    >>> import binmetrics as bm, binmetrics.spark
    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.6), (1, 0.4), (0, 0.2)], ["y", "s"])
    >>> bm.spark.auc_table(rows, "y", "s").first().roc_auc
    0.75
    """
    totals = _scored(data, y_true, y_score, by, weight, decimals)
    return totals.apply(partial(bm.auc_table, max_fpr=max_fpr))


def rate_table(
    data: DataFrame,
    y_true: Input,
    y_pred: Input,
    *,
    by: Names | None = None,
    threshold: float | Input | None = None,
    weight: Input | None = None,
) -> DataFrame:
    """`binmetrics.rate_table`. Spark applies the threshold, so a segment is only a few totals.

    Args:
        data: A Spark DataFrame.
        y_true: The labels, as a column's name or a Spark Column: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: One or more columns whose values name the segments. They come first in the result.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        A Spark DataFrame with a row per segment. A rate whose denominator is 0 is null.

    >>> import binmetrics as bm, binmetrics.spark
    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.6), (1, 0.4), (0, 0.2)], ["y", "s"])
    >>> bm.spark.rate_table(rows, "y", "s", threshold=0.3).first().fpr
    0.5
    """
    inputs = Inputs(data)
    return _Totals.of(inputs, y_true, inputs.prediction(y_pred, threshold), by, weight).apply(
        bm.rate_table
    )
