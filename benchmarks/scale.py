"""From Parquet, on more rows than the memory allowed."""

from collections.abc import Iterator

import binmetrics as bm
from benchmarks.contenders import Work
from benchmarks.data import Data
from benchmarks.harness import measure, print_table, verdict


def _limited(data: Data, query: str) -> Work:
    con = data.connect("VIEW")
    con.execute("SET memory_limit = '1GB'")
    return lambda: con.sql(query).pl()


def _sql(data: Data, name: str) -> Work:
    return _limited(data, f"FROM {name}(t, y, s, {data.sql_options}{_SQL[name]})")


def _bare_rank(data: Data, _: str) -> Work:
    return _limited(data, "SELECT sum(y * r) FROM (SELECT y, rank() OVER (ORDER BY s) r FROM t)")


def _polars(data: Data, name: str) -> Work:
    return getattr(bm, name)(data.scan(), "y", "s", by=data.by, **_POLARS[name]).collect


_SQL = {"auc_table": "", "roc_curve": ", max_points := 1000"}
_POLARS = {"rate_table": {"threshold": 0.5}, "tally": {"decimals": 4}}


def _rows() -> Iterator[list[object]]:
    for title, contender, name, counts in [
        ("SQL `auc_table`", _sql, "auc_table", (1, 1000)),
        ("SQL `roc_curve(max_points := 1000)`", _sql, "roc_curve", (1, 1000)),
        ("Polars `rate_table`", _polars, "rate_table", (1, 1000)),
        ("Polars `tally(decimals=4)`", _polars, "tally", (1, 10)),
        ("For scale: DuckDB's bare `rank()`", _bare_rank, "", (1,)),
    ]:
        for segments in counts:
            small, large = (
                measure(contender, Data(segments, rows=rows), name, limit=600)
                for rows in (10_000_000, 100_000_000)
            )
            growth = large.seconds / small.seconds
            yield [
                title,
                f"{segments:,}",
                small,
                large,
                f"{growth:.1f}×" + verdict(growth <= 15 or not name),
            ]


def run() -> None:
    header = ["Job", "Segments", "10 million rows", "100 million", "Growth (≤ 15)"]
    print_table("Beyond memory", header, _rows())
