"""From Parquet, on more rows than the memory allowed."""

from collections.abc import Iterator
from typing import Any

import binmetrics as bm
from benchmarks.contenders import Work, sql_call
from benchmarks.costs import AT_HALF, PERCENTS
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

ROWS = 100_000_000
ONE, WEIGHTED = Data(rows=ROWS), Data(10, weighted=True, rows=ROWS)
RARE = Data(rare=True, weighted=True, rows=ROWS)


def _sql(data: Data, *call: Any) -> Work:
    con = data.connect("VIEW")
    con.execute("SET memory_limit = '1GB'")
    return lambda: con.sql(sql_call(data, *call)).pl()


def _polars(data: Data, name: str, *options: tuple[str, Any]) -> Work:
    function = getattr(bm, name)
    return function(data.scan(), "y", "s", by=data.by, weight=data.weight, **dict(options)).collect


def _rows() -> Iterator[list[object]]:
    for title, contender, data, *call in [
        ("Polars `rate_table`", _polars, ONE, "rate_table", AT_HALF),
        ("Polars `tally(decimals=4)`", _polars, ONE, "tally", ("decimals", 4)),
        ("Polars, 99 `thresholds`", _polars, ONE, "threshold_table", PERCENTS),
        ("Polars, 99 `thresholds`, weighted", _polars, WEIGHTED, "threshold_table", PERCENTS),
        ("SQL, 99 `thresholds`", _sql, ONE, "threshold_table", PERCENTS),
        ("SQL, 99 `thresholds`, weighted", _sql, WEIGHTED, "threshold_table", PERCENTS),
        ("SQL `auc_table`", _sql, ONE, "auc_table"),
        ("SQL `auc_table`, 1% positives, weighted", _sql, RARE, "auc_table"),
        ("SQL `roc_curve(max_points := 1000)`", _sql, ONE, "roc_curve", ("max_points", 1000)),
    ]:
        yield [title, data.segments, measure(contender, data, *call, limit=600)]


def run() -> None:
    print_table("Beyond memory", ["Job", "Segments", "100 million rows"], _rows())
