"""The checkout's times as multiples of the last release's, to catch what became slower."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from benchmarks import costs
from benchmarks.contenders import Work, query
from benchmarks.data import CACHE, Data
from benchmarks.harness import measure, print_table

RELEASE = "defeaa9"
EVERY_KIND = (
    *costs.GATE,
    *("f1>=0.1", "average_precision>=0.1", "brier_score<=0.5", "slope>=0.5", "psi<=0.2"),
    *("impact_ratio>=0.8", "missing_share<=0.1", "roc_auc_difference>=-0.1"),
    *("tpr_change>=-0.1", "roc_auc_change>=-0.1"),
)
GATE_OPTIONS = {"previous": "s2", "previous_threshold": 1, "flag_is": "adverse", "reference": 0}
JOBS = {
    **costs.RELEASED,
    **{f"{title}, 1,000 rows": own for title, own in costs.SMALL.items()},
    "`check_limits`: every kind, 1,000 rows": costs.job(
        "check_limits", costs.FEW, require=EVERY_KIND, threshold=0.5, **GATE_OPTIONS
    ),
}


def _multiple(*call: Any) -> str:
    """A new process takes its path from this one, and so imports the release."""
    now = measure(*call)
    sys.path.insert(0, str(CACHE / RELEASE / "src"))
    try:
        return f"{now.seconds / measure(*call, RELEASE).seconds:.2f}×"
    finally:
        sys.path.pop(0)


def _aggregate(data: Data) -> Work:
    return query(data, "SELECT roc_auc(y, s) FROM t")


def _between_calls() -> Iterator[list[str]]:
    areas = costs.timed(costs.job("auc_table", Data()), "SQL")
    multiple = measure(_aggregate, Data()).seconds / areas.seconds
    yield ["SQL's aggregate `roc_auc`", "SQL `auc_table`", f"{multiple:.2f}×"]
    in_polars, in_sql = (costs.timed(costs.LEADERBOARD, engine) for engine in costs.ENGINES)
    multiple = in_sql.seconds / in_polars.seconds
    yield ["SQL `compare_models`", "Polars", f"{multiple:.2f}×, in {in_sql.gigabytes:.1f} GB"]
    yield ["`report`, saved as a page", "the release", _multiple(costs.report, Data())]


def run() -> None:
    folder = CACHE / RELEASE
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    print_table("Ratios to keep", ["Job", "Against", "Takes"], _between_calls())
    rows = (
        [title, *(_multiple(costs.table, own.data, engine, own) for engine in costs.ENGINES)]
        for title, own in JOBS.items()
    )
    print_table("Against the release", ["Call", *costs.ENGINES], rows)
