"""Both engines beside every peer, on each shape of data."""

from collections.abc import Iterator

from benchmarks.contenders import (
    PEERS,
    polars,
    polars_by_tally,
    polars_table,
    sql,
    sql_aggregate,
    sql_by_tally,
    sql_table,
)
from benchmarks.data import Data
from benchmarks.harness import Result, check_agreement, measure, print_table

SEGMENTS = (1, 10, 1000, 100_000)
SHAPES = {
    "distinct": {},
    "3 decimals": {"rounded": True},
    "distinct, weighted": {"weighted": True},
    "3 decimals, weighted": {"rounded": True, "weighted": True},
}
JOBS = {
    "tpr": ["distinct", "distinct, weighted"],
    "roc_auc": list(SHAPES),
    "average_precision": ["distinct", "3 decimals", "distinct, weighted"],
    "roc_curve": ["distinct", "3 decimals"],
}


def peer_results(data: Data, job: str) -> dict[str, Result | None]:
    results = {name: measure(peer, data, job, limit=12) for name, peer in PEERS.items()}
    for name, result in results.items():
        if result is not None:
            check_agreement(measure(polars, data, job), result, f"{name}'s {job}")
    return results


def fastest_peer(data: Data, job: str) -> Result:
    return min(filter(None, peer_results(data, job).values()), key=lambda result: result.seconds)


def _row(job: str, shape: str, segments: int) -> list[object]:
    data = Data(segments, **SHAPES[shape])
    ours = [measure(polars, data, job), measure(sql, data, job)]
    check_agreement(*ours, f"SQL's {job}")
    leads = [f"{fastest_peer(data, job).seconds / result.seconds:.1f}×" for result in ours]
    return [shape, f"{segments:,}", *ours, *peer_results(data, job).values(), *leads]


def _other_ways() -> Iterator[list[object]]:
    for title, contender, arguments, shape in [
        ("Polars `auc_table`, all columns", polars_table, ["auc_table"], "distinct"),
        ("SQL `auc_table`, all columns", sql_table, ["auc_table"], "distinct"),
        ("SQL aggregate `roc_auc`", sql_aggregate, ["roc_auc"], "distinct"),
        ("Polars `tally` first", polars_by_tally, [], "3 decimals"),
        ("Polars `tally` first", polars_by_tally, [], "3 decimals, weighted"),
        ("SQL `tally` first", sql_by_tally, [], "3 decimals"),
    ]:
        cells = []
        for segments in SEGMENTS[:3]:
            data = Data(segments, **SHAPES[shape])
            ours, theirs = measure(contender, data, *arguments), fastest_peer(data, "roc_auc")
            check_agreement(ours, theirs, "the fastest peer")
            cells.append(f"{ours}, {theirs.seconds / ours.seconds:.1f}×")
        yield [title, shape, *cells]


def run() -> None:
    header = ["Scores", "Segments", "Polars", "SQL", *PEERS, "Polars' lead", "SQL's lead"]
    for job, shapes in JOBS.items():
        rows = (_row(job, shape, segments) for shape in shapes for segments in SEGMENTS)
        print_table(f"`{job}`", header, rows)
    header = ["Way", "Scores", "No segments", "10", "1,000"]
    print_table("Other ways to `roc_auc`, and their lead", header, _other_ways())
