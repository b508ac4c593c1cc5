"""The ratios that binmetrics holds itself to."""

from collections.abc import Iterator
from itertools import chain

from benchmarks.contenders import (
    fairlearn,
    only_sorting,
    polars,
    polars_table,
    sql,
    sql_table,
    textbook_sql,
)
from benchmarks.data import Data
from benchmarks.harness import Result, check_agreement, measure, print_table, verdict
from benchmarks.peers import SEGMENTS, fastest_peer, peer_results

ONE, THOUSAND = Data(), Data(1000)
ENGINES = {"Polars": polars, "SQL": sql}
TABLE_ENGINES = {"Polars": polars_table, "SQL": sql_table}
AT_HALF = ("threshold", 0.5)


def faster(job: str, ours: Result, against: str, theirs: Result, target: float) -> list[object]:
    check_agreement(ours, theirs, against)
    lead = theirs.seconds / ours.seconds
    return [
        job,
        ours,
        against,
        theirs,
        f"{lead:.1f}× as fast",
        f"≥ {target}" + verdict(lead >= target),
    ]


def costs(job: str, ours: Result, against: str, base: Result, target: float) -> list[object]:
    cost = ours.seconds / base.seconds
    return [
        job,
        ours,
        against,
        base,
        f"{cost:.1f}× the time",
        f"≤ {target}" + verdict(cost <= target),
    ]


def _core() -> Iterator[list[object]]:
    recall = peer_results(THOUSAND, "tpr")["polarbearings"]
    for name, engine in ENGINES.items():
        one_rate = measure(engine, THOUSAND, "tpr")
        yield faster(f"{name} `tpr`, 1,000 segments", one_rate, "polarbearings", recall, 3)
        all_rates = measure(engine, THOUSAND, "rates")
        yield costs(f"{name} `rates`, 1,000 segments", all_rates, "`tpr`", one_rate, 2)
    for job, data, target in [("no segments", ONE, 2), ("1,000 segments", THOUSAND, 1.5)]:
        ours, theirs = measure(polars, data, "roc_auc"), fastest_peer(data, "roc_auc")
        yield faster(f"Polars `roc_auc`, {job}", ours, "the fastest peer", theirs, target)
    for job, data, target in [
        ("roc_auc", Data(1000, weighted=True), 3),
        ("average_precision", THOUSAND, 2.5),
        ("roc_curve", THOUSAND, 3),
    ]:
        ours, theirs = measure(polars, data, job), peer_results(data, job)["polarbearings"]
        title = f"Polars {'weighted ' * data.weighted}`{job}`, 1,000 segments"
        yield faster(title, ours, "polarbearings", theirs, target)
    ours, theirs = measure(sql, THOUSAND, "roc_auc"), measure(textbook_sql, THOUSAND)
    yield faster("SQL `roc_auc` of `auc_table`, 1,000 segments", ours, "textbook SQL", theirs, 1.5)


def _against_sorting() -> Iterator[list[object]]:
    for data in map(Data, SEGMENTS):
        ours, sorting = measure(polars, data, "roc_auc"), measure(only_sorting, data)
        yield costs(f"Polars `roc_auc`, {_segments(data)}", ours, "only sorting", sorting, 1.5)


def _segments(data: Data) -> str:
    return f"{data.segments:,} segments" if data.by else "no segments"


def _tables() -> Iterator[list[object]]:
    cohorts = Data(100, rows=1_000_000)
    theirs = measure(fairlearn, cohorts, limit=200)
    for name, engine in TABLE_ENGINES.items():
        ours = measure(engine, cohorts, "disparities", AT_HALF)
        title = f"{name} `disparities`, 1 million rows, 100 cohorts"
        yield faster(title, ours, "fairlearn", theirs, 300)
        for table, base, options, segments, target in [
            ("disparities", "rate_table", [AT_HALF], (10, 1000), 1.5),
            ("auc_interval", "auc_table", [], (10, 1000), 2),
            ("bias_auc", "auc_table", [], (10, 1000), 2),
            ("operating_point", "roc_curve", [], (1000,), 1.5),
        ]:
            for data in map(Data, segments):
                ours, theirs_alone = (measure(engine, data, t, *options) for t in (table, base))
                title = f"{name} `{table}`, {_segments(data)}"
                yield costs(title, ours, f"`{base}`", theirs_alone, target)


def _growth() -> Iterator[list[object]]:
    for segments in (1, 1000):
        sizes = Data(segments, rows=1_000_000), Data(segments)
        for name, contender, job in [
            ("only sorting the scores", only_sorting, ()),
            *((f"{name} `roc_auc`", engine, ("roc_auc",)) for name, engine in ENGINES.items()),
        ]:
            small, large = (measure(contender, data, *job) for data in sizes)
            yield [name, f"{segments:,}", small, large, f"{large.seconds / small.seconds:.1f}×"]


HEADER = ["Job", "binmetrics", "Against", "That takes", "Ratio", "Target"]


def core() -> None:
    print_table("Rates, areas and curves", HEADER, chain(_core(), _against_sorting()))
    print_table("Growth", ["Job", "Segments", "1 million rows", "10 million", "Growth"], _growth())


def tables() -> None:
    print_table("Tables built on the two cores", HEADER, _tables())
