"""What a call costs on a thousand rows, where planning is most of it, against release 0.2.0."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import binmetrics as bm
from benchmarks.contenders import Work, query, sql_table
from benchmarks.costs import AT_HALF
from benchmarks.data import CACHE, Data
from benchmarks.harness import measure, print_table, shown

RELEASE = "1789b56"
FEW = Data(10, rows=1000)
TABLES = [
    ("rate_table", AT_HALF),
    ("auc_table",),
    ("roc_curve",),
    ("operating_point",),
    ("rate_intervals", AT_HALF),
    ("auc_interval",),
    ("disparities", AT_HALF),
    ("calibration_fit",),
    ("calibration_curve",),
    ("fairness_summary", AT_HALF),
]


def _job(data: Data, version: str, engine: str, name: str, *options: tuple[str, Any]) -> Work:
    assert (RELEASE in bm.__file__) == (version == RELEASE), bm.__file__
    if engine == "Polars":
        rows, function = data.load(), getattr(bm, name)
        return lambda: rows.group_by("g").agg(function("y", "s", **dict(options)))
    if name == "tpr":
        return query(data, "SELECT g, tpr(y, s, 0.5) FROM t GROUP BY g")
    return sql_table(data, name, *options)


def _as_released(*call: Any) -> float:
    """A new process takes its path from this one, and so imports the release."""
    folder = CACHE / RELEASE
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    sys.path.insert(0, str(folder / "src"))
    try:
        return measure(_job, FEW, RELEASE, *call).seconds
    finally:
        sys.path.pop(0)


def _rows() -> Iterator[list[str]]:
    calls = [("Polars", "tpr", AT_HALF), ("Polars", "roc_auc"), ("SQL", "tpr")]
    for call in [*calls, *(("SQL", *table) for table in TABLES)]:
        now = measure(_job, FEW, "checkout", *call).seconds
        yield [f"{call[0]} `{call[1]}`", shown(now), f"{now / _as_released(*call):.1f}×"]


def run() -> None:
    print_table("A call on a thousand rows", ["Call", "Seconds", "Against 0.2.0"], _rows())
