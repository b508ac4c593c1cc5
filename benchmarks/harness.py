"""Timing one job in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from benchmarks.data import Data, write_rows

# Takes the data and further arguments, loads what it needs, and returns the work to be timed.
Contender = Callable[..., Callable[[], Any] | None]


class Result(NamedTuple):
    seconds: float
    gigabytes: float | None  # None if it was stopped at the time limit
    answer: pl.Series | None

    def __str__(self) -> str:
        if self.gigabytes is None:
            return f">{self.seconds:.0f}"
        return f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f} ({self.gigabytes:.1f})"


def _answer(result: Any) -> pl.Series | None:
    """One number per segment: its `value`, or the area under its curve."""
    if not isinstance(result, pl.DataFrame):
        return None
    if "value" in result.columns:
        value = pl.col("value").first()
    elif {"threshold", "fpr", "tpr"} <= set(result.columns):
        value = (pl.col("fpr").diff() * (pl.col("tpr") + pl.col("tpr").shift()) / 2).sum()
    else:
        return None
    by = pl.col("g") if "g" in result.columns else pl.lit(0).alias("g")
    return result.group_by(by).agg(value.alias("answer")).sort("g")["answer"]


def _time(limit: int, contender: Contender, data: Data, *arguments: Any) -> Result | None:
    work = contender(data, *arguments)
    if work is None:
        return None
    times: list[float] = []
    signal.alarm(limit)  # ends the process, even inside native code
    # A first run also pays for memory that the process has never touched.
    while len(times) < 7 and sum(times) < (8 if len(times) == 1 else 4):
        result = None  # frees the last one
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        signal.alarm(0)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return Result(
        min(times), peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), _answer(result)
    )


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@cache
def _prepare(rows: int) -> None:
    _in_new_process(write_rows, rows)


@cache
def measure(contender: Contender, data: Data, *arguments: Any, limit: int = 60) -> Result | None:
    """The best of up to seven runs, the first within `limit` seconds. None if it cannot be done."""
    _prepare(data.rows)
    start = time.perf_counter()
    try:
        return _in_new_process(_time, limit, contender, data, *arguments)
    except BrokenExecutor:
        if time.perf_counter() - start < limit:
            raise  # a crash, and not the time limit
        return Result(limit, None, None)


def check_agreement(ours: Result, other: Result, name: str) -> None:
    """Where our value is undefined, peers give 0, NaN or an error: those segments are skipped."""
    if ours.answer is not None and other.answer is not None:
        defined = ours.answer.is_not_null()
        gap = (ours.answer - other.answer.cast(pl.Float64)).filter(defined).abs()
        if not (gap.fill_null(1).fill_nan(1) < 1e-6).all():
            raise AssertionError(f"{name} disagrees with binmetrics by up to {gap.max()}")


def verdict(is_met: bool) -> str:
    return "" if is_met else " **missed**"


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join('' if cell is None else str(cell) for cell in row)} |", flush=True)
