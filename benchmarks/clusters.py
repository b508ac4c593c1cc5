"""What a million clusters add to each table."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from benchmarks.contenders import Work, query
from benchmarks.costs import AT_HALF, ENGINE_COLUMNS, ENGINES
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

CALLS = [
    ("rate_intervals", AT_HALF),
    ("compare_rates", ("threshold_a", 0.5), ("threshold_b", 1.0)),
    ("disparities", AT_HALF),
    ("auc_interval",),
    ("compare_auc",),
    ("auc_disparities",),
]


def _group_by(data: Data, engine: str) -> Work:
    keys = [*data.by, "c"]
    if engine == "SQL":
        return query(data, f"SELECT {', '.join(keys)}, count(*), sum(y) FROM t GROUP BY ALL")
    return data.load().lazy().group_by(keys).agg(pl.len(), pl.col("y").sum()).collect


def _rows() -> Iterator[list[object]]:
    cells = [(engine, Data(segments, clustered=True)) for engine in ENGINES for segments in (1, 10)]
    yield [
        "GROUP BY segment and cluster",
        *(measure(_group_by, data, engine) for engine, data in cells),
    ]
    for call in CALLS:
        row: list[object] = [f"`{call[0]}`"]
        for engine, data in cells:
            if not data.by and call[0].endswith("disparities"):
                row.append("needs cohorts")
                continue
            shaped = replace(data, paired=call[0].startswith("compare"))
            result = measure(ENGINES[engine], shaped, *call)
            plain = measure(ENGINES[engine], replace(shaped, clustered=False), *call)
            added = (result.seconds - plain.seconds) / measure(_group_by, data, engine).seconds
            row.append(f"{result}, +{added:.1f}×")
        yield row
    multiples = (
        measure(ENGINES[engine], data, "auc_interval").seconds
        / measure(ENGINES[engine], replace(data, clustered=False), "auc_table").seconds
        for engine, data in cells
    )
    yield ["`auc_interval` over `auc_table`", *(f"{multiple:.1f}×" for multiple in multiples)]


def run() -> None:
    print_table("With a million clusters", ["Table", *ENGINE_COLUMNS], _rows())
