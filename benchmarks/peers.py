"""Both engines beside the fastest peer, on each shape of data."""

from contextlib import suppress

from benchmarks import agreement
from benchmarks.contenders import PEERS, bare_sort, export, polars, sql
from benchmarks.data import Data
from benchmarks.harness import Result, in_new_process, measure, print_table, shown

ONE, MANY = Data(), Data(1000)
JOBS = {
    "tpr": [ONE, MANY, Data(10, rows=1000)],
    "roc_auc": [ONE, MANY, Data(rounded=True), Data(weighted=True), Data(1000, weighted=True)],
    "average_precision": [ONE, MANY],
    "roc_curve": [Data(k, rounded=tied) for tied in (False, True) for k in (1, 10, 1000)],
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
        "weighted": data.weighted,
        f"{data.rows:,} rows": data.rows != Data().rows,
    }
    return ", ".join(word for word, applies in words.items() if applies) or "distinct"


def _row(job: str, data: Data) -> list[object]:
    in_polars, in_sql = measure(polars, data, job), measure(sql, data, job)
    name, peer = fastest_peer(data, job)
    exported = measure(export, data).seconds + peer.seconds
    sorts = ["", ""]
    if job != "tpr" and not (data.rounded or data.weighted):
        sorts = [shown(measure(bare_sort, data, engine).seconds) for engine in ("Polars", "SQL")]
    return [
        *(f"`{job}`", _shape(data), f"{data.segments:,}"),
        *(in_polars, sorts[0], f"{name} {peer}", f"{peer.seconds / in_polars.seconds:.1f}×"),
        *(in_sql, sorts[1], f"{exported / in_sql.seconds:.1f}×"),
    ]


def _check_all() -> None:
    for job, shapes in JOBS.items():
        for data in shapes:
            agreement.check(data, job)


def run() -> None:
    in_new_process(_check_all)
    header = ["Job", "Scores", "Segments", "Polars", "Its sort", "Fastest peer", "Lead"]
    rows = (_row(job, data) for job, shapes in JOBS.items() for data in shapes)
    print_table("Beside other libraries", [*header, "SQL", "Its sort", "Lead"], rows)
