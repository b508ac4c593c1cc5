"""The two promises: a release's programs keep working, and what it stored still opens.

BINMETRICS_RELEASES lists folders into which a release is installed, as `.ci/run` does. A folder
that also holds an older DuckDB is asked only for what it stores.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
import pytest
import released_program
from engines import assert_same, assert_same_table
from pages import ROOT

import binmetrics as bm
from binmetrics import plot

RELEASES = list(filter(None, os.environ.get("BINMETRICS_RELEASES", "").split(os.pathsep)))
WITH_OLD_DUCKDB = [release for release in RELEASES if Path(release, "duckdb").exists()]
pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(not RELEASES, reason="These need BINMETRICS_RELEASES."),
]


class Correction(NamedTuple):
    """Results that CHANGELOG.md says were wrong. Their columns stay, and their values may move."""

    calls: str  # a pattern for the names that the program saves them under
    columns: str  # a pattern too
    rows: pl.Expr = pl.lit(True)


UNCERTAIN = "low$|high$|^se$|^z$|^p_"
NOT_MET = Correction("^$", "")  # The program has no rows on which such a result moves.
CORRECTIONS = {
    "sampling weights are sized by cell": Correction(
        "^1[1-5] .* (options|by position)|^report 1 (csv|json)", UNCERTAIN
    ),
    "gaps in AUC are guarded near 1": Correction("auc_disparities", UNCERTAIN),
    "verdicts have exact limits on few events, and allow for a picked cohort": Correction(
        "^check", UNCERTAIN
    ),
    "observed over expected has exact limits": Correction(
        "calibration_fit", UNCERTAIN, pl.col("metric") == "observed_expected"
    ),
    "all rows take their share of the risk": Correction("check_limits", f"{UNCERTAIN}|reason"),
    "an AUC's interval is guarded by default": Correction(
        "^13 auc_interval|auc_interval.* defaults", "low|high"
    ),
    "rare events in few clusters are worth less": Correction(
        "^(20|21|24|26|29) .* (options|by position)", UNCERTAIN
    ),
    "an infinite ratio has a lower limit": NOT_MET,
    "compared selection rates count rows without a label": NOT_MET,
    "no threshold wins a tie if another beats it": NOT_MET,
    "replicates that all agree or all miss give no interval": NOT_MET,
}


class Break(NamedTuple):
    """A change that can stop a program. Its name is that of its upgrade step in CHANGELOG.md."""

    calls: str  # a pattern for the names of the results that it changes
    error: str | None = None  # what those calls now raise
    alike: Callable[[pl.DataFrame], pl.DataFrame] = lambda table: table  # what stays the same


def _of_cohorts(table):
    return table.filter(is_overall=False) if "is_overall" in table.columns else table


BREAKS = {
    "The gate guesses no reference": Break("without reference", "needs a reference"),
    "The gate guesses no direction": Break("without flag_is", "needs flag_is"),
    "Only probabilities share a threshold": Break("without previous_t", "Pass previous_threshold"),
    "The gate has a row for all the data": Break("check_limits", alike=_of_cohorts),
    # The fifth command has no reference, so it gives no rows and another status.
    "The command and dbt fail on any row that does not pass": Break(
        "^exit statuses|^check 4",
        alike=lambda table: (
            table.filter(pl.row_index() != 4) if table.width == 1 else pl.DataFrame()
        ),
    ),
    # The program takes this upgrade step itself, and all rows are then one more failure.
    "dbt's `binmetrics_limit` is gone": Break("^dbt", alike=lambda table: table.select("status")),
    "A third label is not taken as negative": Break("without negative", "count as negative"),
    "A query guesses less about text files": Break("without a cast", "explicit cast"),
    "Three notes are now errors": Break("without a share", "90% is 0.9"),
    "A weight always needs its kind for limits": Break("without weight_kind", "needs weight_kind"),
    # The program takes this step itself too.
    "A budget with a weight needs its kind": Break("^$"),
    # The program makes none of these calls.
    "SQL's `cluster` takes no list": Break("^$"),
    "A table's misspelt column is only a `ValueError`": Break("^$"),
    "`ks`, `eer` and `confusion_cell` are macros of ours": Break("^$"),
    "SQL's `average_precision` refuses `OVER`": Break("^$"),
    "A selector names an aggregate's result": Break("^$"),
}


def without_corrections(name, table):
    for calls, columns, rows in CORRECTIONS.values():
        if re.search(calls, name):
            table = table.with_columns(pl.when(~rows).then(pl.selectors.matches(columns)))
    return table


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """What the program saved under each release and today, all run side by side."""
    folders = {release: tmp_path_factory.mktemp("saved") for release in ["", *RELEASES]}
    runs = [
        subprocess.Popen(
            [sys.executable, released_program.__file__, folder]
            + (["--only-store"] if release in WITH_OLD_DUCKDB else []),
            env=os.environ | {"PYTHONPATH": release},
        )
        for release, folder in folders.items()
    ]
    assert [run.wait() for run in runs] == [0] * len(runs)
    return folders


@pytest.fixture
def today(folders):
    return folders[""]


@pytest.fixture(params=RELEASES)
def released(request, folders):
    assert (folders[request.param] / "version").read_text() != bm.__version__
    return folders[request.param]


@pytest.mark.parametrize("released", sorted({*RELEASES} - {*WITH_OLD_DUCKDB}), indirect=True)
def test_calls_give_the_released_columns_and_values(released, today):
    files = sorted(released.glob("*.parquet"))
    assert len(files) > 90
    for file in files:
        tables = [pl.read_parquet(folder / file.name) for folder in (released, today)]
        breaks = [one for one in BREAKS.values() if re.search(one.calls, file.stem)]
        if errors := [one.error for one in breaks if one.error]:
            assert ("error" in tables[0], errors[0] in tables[1]["error"][0]) == (False, True)
            continue
        for one in breaks:
            tables = list(map(one.alike, tables))
        expected, actual = (without_corrections(file.stem, table) for table in tables)
        try:
            assert_same_table(actual[:, : expected.width], expected)
        except AssertionError as error:
            error.add_note(file.stem)
            raise


def test_the_changelog_has_each_upgrade_step():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    table = changelog.partition("### Breaks\n")[2].partition("\n\n")[0].splitlines()[2:]
    assert [row.split(" | ")[0].removeprefix("| ") for row in table] == list(BREAKS)


def test_the_program_meets_every_exit_status_and_dbt_verdict(today):
    assert set(pl.read_parquet(today / "exit statuses.parquet")["status"]) == {0, 1, 2, 3}
    if shutil.which("dbt"):
        assert pl.read_parquet(today / "dbt.parquet")["status"].to_list() == [
            "fail",
            "pass",
            "pass",
        ]


def test_parameters_keep_their_names_places_and_defaults(released, today):
    old, new = (json.loads((one / "signatures.json").read_text()) for one in (released, today))
    assert len(old) > 130
    # None still means tpr wherever "tpr" could be drawn, which the next test holds it to.
    old["binmetrics.plot.intervals"][1] = "metric POSITIONAL_OR_KEYWORD None"
    if "binmetrics.check_limits" in old:  # The gate guesses no direction.
        old["binmetrics.check_limits"].remove("flag_is KEYWORD_ONLY 'favourable'")
        old["binmetrics.report"].remove("min_size KEYWORD_ONLY 30")  # None still marks under 30.
    for name, parameters in old.items():
        in_order = [one for one in parameters if "KEYWORD_ONLY" not in one]
        assert new[name][: len(in_order)] == in_order, name
        assert set(parameters) <= set(new[name]), name


def test_the_chart_of_intervals_still_draws_tpr_by_default():
    table = bm.rate_intervals(released_program.rows(), "label", "score", threshold=0.5, by="region")
    for rows in (table, table.reverse()):
        assert plot.intervals(rows).to_dict() == plot.intervals(rows, "tpr").to_dict()


def test_a_stored_database_opens_works_and_upgrades(released, tmp_path):
    rows = released_program.rows()
    areas = bm.auc_table(rows, "label", "score", by="region").select("region", "n", "roc_auc")
    recall = rows.select(bm.recall("label", "score", threshold=0.5))
    fits = bm.calibration_fit(rows, "label", "score")
    of_tally = "auc_table(tallied, y_true, y_score, by := ['region'], weight := weight)"

    def check(con):
        assert con.table("scored").pl().equals(rows)
        assert_same(con.sql("FROM areas").fetchall(), areas.rows())
        if (released / "version").read_text() != "0.1.0":
            assert_same(con.sql("FROM fits").pl()["value"], fits["value"])
        assert_same(con.sql("FROM recalls").fetchall(), recall.rows())
        assert_same(con.sql(f"SELECT region, n, roc_auc FROM {of_tally}").fetchall(), areas.rows())

    file = shutil.copy(released / "stored.duckdb", tmp_path)
    with duckdb.connect(file, read_only=True) as con:
        check(con)
        bm.install(con)
        check(con)
    with duckdb.connect(file) as con:
        bm.install(con, persist=True)
    with duckdb.connect(file) as con:
        check(con)
        assert con.sql("SELECT binmetrics_version()").fetchall() == [(bm.__version__,)]
        con.execute(f"EXPORT DATABASE '{tmp_path / 'export'}'")
    with duckdb.connect() as con:
        bm.install(con)
        con.execute("SET lambda_syntax = 'ENABLE_SINGLE_ARROW'")  # for a file from DuckDB 1
        con.execute(f"IMPORT DATABASE '{tmp_path / 'export'}'")
        bm.install(con, persist=True)
        check(con)


def test_a_saved_tally_gives_the_rows_results(released):
    tally, rows = pl.read_parquet(released / "tally.saved"), released_program.rows()
    assert_same_table(
        bm.auc_table(tally, "y_true", "y_score", by="region", weight="weight"),
        bm.auc_table(rows, "label", "score", by="region"),
        check_dtypes=False,
    )
