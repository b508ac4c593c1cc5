"""Both engines beside the fastest peer, on each shape of data."""

from contextlib import suppress

from benchmarks import agreement
from benchmarks.contenders import PEERS, export, polars, sql
from benchmarks.data import Data
from benchmarks.harness import Result, in_new_process, measure, print_table, shown

DISTINCT = [Data(segments) for segments in (1, 10, 1000)]
TIED = [Data(segments, rounded=True) for segments in (1, 10, 1000)]
WEIGHTED = [Data(segments, weighted=True) for segments in (1, 1000)]
RARE = [Data(rare=True, weighted=weighted) for weighted in (False, True)]
OTHERS = [Data(100_000), Data(1000, windowed=True), Data(10, rows=1000)]
JOBS = {
    "tpr": [*DISTINCT, *WEIGHTED, *OTHERS],
    "roc_auc": [*DISTINCT, *TIED, *WEIGHTED, *RARE, Data(rounded=True, weighted=True), *OTHERS],
    "average_precision": [*DISTINCT, *TIED, *WEIGHTED, *RARE],
    "roc_curve": [*DISTINCT, *TIED],
}


def fastest_peer(data: Data, job: str) -> tuple[str, Result]:
    """A peer is stopped once it is far behind another."""
    results: dict[str, Result] = {}
    for name, peer in PEERS.items():
        limit = min((2 * result.seconds + 0.5 for result in results.values()), default=90)
        with suppress(TimeoutError):
            if result := measure(peer, data, job, limit=limit):
                results[name] = result
    return min(results.items(), key=lambda named: named[1].seconds)


def _shape(data: Data) -> str:
    words = {
        "3 decimals": data.rounded,
        "1% positives": data.rare,
        "weighted": data.weighted,
        "`over`": data.windowed,
        f"{data.rows:,} rows": data.rows != Data().rows,
    }
    return ", ".join(word for word, applies in words.items() if applies) or "distinct"


def _row(job: str, data: Data) -> list[object]:
    in_polars, in_sql = measure(polars, data, job), measure(sql, data, job)
    name, peer = fastest_peer(data, job)
    exported = measure(export, data).seconds + peer.seconds
    return [
        *(_shape(data), f"{data.segments:,}"),
        *(in_polars, f"{name} {peer}", f"{peer.seconds / in_polars.seconds:.1f}×"),
        *(in_sql, shown(exported), f"{exported / in_sql.seconds:.1f}×"),
    ]


def _check_all() -> None:
    for job, shapes in JOBS.items():
        for data in shapes:
            agreement.check(data, job)


def run() -> None:
    in_new_process(_check_all)
    header = [
        "Scores",
        "Segments",
        "Polars",
        "Fastest peer",
        "Lead",
        "SQL",
        "Export and peer",
        "Lead",
    ]
    for job, shapes in JOBS.items():
        print_table(f"`{job}`", header, (_row(job, data) for data in shapes))
