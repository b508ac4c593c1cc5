"""Every library gives the same answers, on fewer rows of the same shape."""

from dataclasses import replace
from typing import Any

import polars as pl

from benchmarks.contenders import PEERS, polars, sql
from benchmarks.data import Data
from benchmarks.harness import prepare


def _as_frame(result: Any) -> pl.DataFrame:
    if isinstance(result, dict):
        return pl.concat(_as_frame(part).with_columns(g=g) for g, part in result.items())
    if not isinstance(result, pl.DataFrame):
        return pl.DataFrame({"value": [float(result)]})
    if "metric" in result.columns:
        return result.pivot("metric", index="threshold", values="value")
    return result


def _answers(result: Any) -> pl.Series:
    """One number per segment: its `value`, or the area under its curve."""
    frame, value = _as_frame(result), pl.col("value").first()
    if "fpr" in frame.columns:
        frame, fpr, tpr = frame.sort("fpr", "tpr"), pl.col("fpr"), pl.col("tpr")
        value = ((fpr - fpr.shift(fill_value=0)) * (tpr + tpr.shift(fill_value=0)) / 2).sum()
    by = pl.col("g") if "g" in frame.columns else pl.lit(0).alias("g")
    return frame.group_by(by).agg(answer=value).sort("g")["answer"]


def check(data: Data, job: str) -> None:
    few = replace(data, rows=min(data.rows, 400_000), segments=min(data.segments, 10))
    prepare(few.rows)
    ours = _answers(polars(few, job)())
    for name, contender in {"SQL": sql, **PEERS}.items():
        if work := contender(few, job):
            gap = (ours - _answers(work())).abs().fill_null(1).fill_nan(1)
            if not (gap < 1e-6).all():
                raise AssertionError(f"{name}'s {job} is up to {gap.max()} away, on {few}")
