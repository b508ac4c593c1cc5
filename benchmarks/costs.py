"""What each table costs, as a multiple of a simpler job in the same engine."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from benchmarks.contenders import Work, any_aggregate, fairlearn, polars_table, query, sql_table
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

ENGINES = {"Polars": polars_table, "SQL": sql_table}
ENGINE_COLUMNS = ["Polars, no segments", "Polars, 10", "SQL, no segments", "SQL, 10"]
AT_HALF, PERCENTS = ("threshold", 0.5), ("thresholds", tuple(k / 100 for k in range(1, 100)))
GROUP_BY, AUC, RATES = "GROUP BY segment and score", "`auc_table`", "`rate_table`"
# A title, the table and its options, the data's shape, and the job that it is a multiple of.
JOBS: list[tuple[str, tuple[Any, ...], dict[str, bool], str]] = [
    ("`auc_table`, 3 decimals", ("auc_table",), {"rounded": True}, GROUP_BY),
    ("`roc_curve`, 3 decimals", ("roc_curve",), {"rounded": True}, GROUP_BY),
    ("`auc_table`, weighted", ("auc_table",), {"weighted": True}, AUC),
    ("the same, 1% positives", ("auc_table",), {"weighted": True, "rare": True}, AUC),
    ("the aggregate `roc_auc`", ("roc_auc",), {}, AUC),
    ("99 `thresholds`", ("threshold_table", PERCENTS), {}, AUC),
    ("99 `thresholds`, weighted", ("threshold_table", PERCENTS), {"weighted": True}, AUC),
    ("`roc_curve(max_points=200)`", ("roc_curve", ("max_points", 200)), {}, AUC),
    ("`pr_curve(max_points=200)`", ("pr_curve", ("max_points", 200)), {}, AUC),
    ("`operating_point`", ("operating_point",), {}, AUC),
    ("`gains_table`", ("gains_table",), {}, AUC),
    ("`auc_interval`", ("auc_interval",), {}, AUC),
    ("`compare_auc`", ("compare_auc",), {"paired": True}, AUC),
    ("`bias_auc`", ("bias_auc",), {}, AUC),
    ("`disparities`", ("disparities", AT_HALF), {}, RATES),
]


def _group_by(data: Data, engine: str) -> Work:
    if engine == "SQL":
        return query(
            data, f"SELECT {', '.join([*data.by, 's'])}, count(*), sum(y) FROM t GROUP BY ALL"
        )
    return data.load().lazy().group_by(*data.by, "s").agg(pl.len(), pl.col("y").sum()).collect


def _base(name: str, engine: str, data: Data) -> float:
    if name == GROUP_BY:
        return measure(_group_by, replace(data, rounded=True), engine).seconds
    table = ("auc_table",) if name == AUC else ("rate_table", AT_HALF)
    return measure(ENGINES[engine], data, *table).seconds


def _rows() -> Iterator[list[object]]:
    cells = [(engine, Data(segments)) for engine in ENGINES for segments in (1, 10)]
    for title, call, shape, base in JOBS:
        row: list[object] = [title, base]
        for engine, data in cells:
            if not data.by and call[0] in ("bias_auc", "disparities"):
                row.append("needs cohorts")
                continue
            if call[0] == "roc_auc":
                result = measure(any_aggregate, data, engine, "roc_auc")
            else:
                result = measure(ENGINES[engine], replace(data, **shape), *call)
            plain = _base(base, engine, replace(data, rare="rare" in shape))
            row.append(f"{result}, {result.seconds / plain:.1f}×")
        yield row


def _against_fairlearn() -> Iterator[list[object]]:
    cohorts = Data(100, rows=1_000_000)
    theirs = measure(fairlearn, cohorts, limit=200)
    for name, engine in ENGINES.items():
        ours = measure(engine, cohorts, "disparities", AT_HALF)
        yield [name, ours, theirs, f"{theirs.seconds / ours.seconds:.0f}×"]


def run() -> None:
    print_table("What each table costs", ["Table", "Against", *ENGINE_COLUMNS], _rows())
    header = ["Engine", "`disparities`", "fairlearn", "Lead"]
    print_table("A million rows in 100 cohorts", header, _against_fairlearn())
