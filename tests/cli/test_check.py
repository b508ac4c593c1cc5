"""Requirements hold, are breached, or are unsure, and the exit status says which."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import compas, from_counts, ratings, repeated, synthetic
from statsmodels.stats.proportion import proportion_confint

AUDIT = "--label y --pred p --by g"
HIRING = "--pred p --by g --flag-is favourable"
CAUCASIAN = f"{AUDIT} --reference g=Caucasian"


@pytest.fixture
def check(report):
    return partial(report, subcommand="check")


def statuses(run):
    return {row["cohort"]: row["status"] for row in json.loads(run.out)}


def test_a_breach_names_the_cohort(check):
    """Three intervals share the risk."""
    low, high = proportion_confint(805, 1795, 0.05 / 3, method="wilson")
    run = check(compas(), f"{AUDIT} --require 'fpr<=0.4'")
    assert (run.status, run.out) == (
        3,
        f"FAIL\nbreached fpr<=0.4  African-American (g): 0.4485 ({low:.4f} to {high:.4f}), "
        "on 1,795 negatives\n"
        "1 breached, 0 unsure, 2 holding, by intervals of 98.3333%.\n",
    )


def test_requirements_share_the_risk(check):
    run = check(
        compas(), f"{CAUCASIAN} --require 'FPR <= 40%' --require 'tpr_ratio<2' --format json"
    )
    low, high = proportion_confint(805, 1795, 0.05 / 4, method="wilson")
    (row,) = json.loads(run.out)
    assert row == {
        "requirement": "FPR <= 40%",
        "status": "breached",
        "slice": "g",
        "cohort": "African-American",
        "reference": None,
        "value": pytest.approx(805 / 1795),
        "low": pytest.approx(low),
        "high": pytest.approx(high),
        "n": 1795,
        "small": False,
        "reason": None,
        "within": None,
        "n_missing": 0,
        "cause": None,
        "passes": False,
    }


@pytest.mark.parametrize(
    ("rule", "failed", "status"),
    [
        ("fpr<0.5", {}, 0),
        ("fpr<=0.44", {"African-American": "unsure"}, 0),
        ("recall>=0.6", {"Caucasian": "breached"}, 3),
        ("fpr_ratio<=1.25", {"African-American": "breached"}, 3),
        ("fpr_ratio<=1.9", {"African-American": "unsure"}, 3),
        ("fpr_ratio<=1.95", {"African-American": "unsure"}, 0),
        ("fpr_ratio>=1.5", {}, 0),
        ("fnr_difference>-0.1", {"African-American": "breached"}, 3),
        ("miss_rate_difference>-0.3", {}, 0),
        ("f1>=0.6", {"Caucasian": "breached"}, 3),
        ("mcc>0", {}, 0),
        ("impact_ratio>=0.8", {"Caucasian": "breached"}, 3),
    ],
)
def test_verdicts_and_exit_status(check, rule, failed, status):
    options = f"{CAUCASIAN} --flag-is favourable --require '{rule}' --format json"
    run = check(compas(), options)
    assert (statuses(run), run.status) == (failed, status)
    assert check(compas(), f"{options} --strict").status == (3 if failed else 0)


@pytest.mark.further
def test_a_strict_level_is_shown_as_it_is(check):
    data = pl.DataFrame({"g": np.arange(30_000) % 10_000, "p": 1})
    require = " ".join(f"--require 'impact_ratio>=0.{k}'" for k in range(10, 21))
    run = check(data, f"--pred p --by g --flag-is favourable {require}")
    assert run.out.endswith("by intervals of 99.999955%.\n")


def test_a_small_highest_cohort_is_named_by_check_and_report(report):
    data = pl.concat([from_counts(26, 0, 3, 0, g="a"), from_counts(35, 0, 36, 0, g="b")])
    run = report(data, f"{HIRING} --require 'impact_ratio>=0.8'", "check")
    assert "b (g) against a: 0.5498" in run.out
    assert "The highest rate is that of a small cohort." in run.out
    text = " ".join(report(data, HIRING).out.split())
    assert "is below four fifths of a, which is small (29 rows), at an impact ratio of 0.55" in text


def test_the_previous_model_within_and_everything_on_record(check):
    data = pl.concat(
        from_counts(900, 0, 100, 0, g=g, site=site) for g in "ab" for site in ("x", "y")
    )
    is_lost = (pl.col("g") == "b") & (pl.col("site") == "y") & (pl.row_index() % 10 == 0)
    data = data.with_columns(old="p", p=pl.col("p") * ~is_lost)
    options = f"{AUDIT} --within site --previous old --require 'tpr_change>=-0.06'"
    rows = json.loads(check(data, f"{options} --all --format json").out)
    assert [(row["within"], row["cohort"], row["status"]) for row in rows] == [
        (None, "All rows", "holds"),
        ("x", "All rows", "holds"),
        ("y", "All rows", "holds"),
        ("x", "a", "holds"),
        ("x", "b", "holds"),
        ("y", "a", "holds"),
        ("y", "b", "breached"),
    ]
    assert check(data, options).out.startswith(
        "FAIL\nbreached tpr_change>=-0.06  b (g) in y: -0.09 ("
    )


def test_periods_are_cohorts_or_strata(check):
    row = pl.row_index()
    data = synthetic(6000).with_columns(day=pl.date(2026, row % 3 + 1, row % 28 + 1))
    data = data.with_columns(s=pl.col("s") + 0.3 * (row % 3 == 2))
    options = "--score s --time day --require 'psi<=0.1' --format json"
    assert statuses(check(data, f"{options} --reference day=2026-01-01")) == {
        "2026-03-01": "breached"
    }
    rows = json.loads(check(data, f"{options} --within day --by g --reference g=a --all").out)
    assert {(row["within"], row["status"]) for row in rows} == {
        (f"2026-0{month}-01", "holds") for month in (1, 2, 3)
    }


def test_rows_without_a_label_keep_a_check_from_passing(check):
    data = from_counts(2200, 0, 0, 500).with_columns(y=pl.when(pl.row_index() >= 2000).then("y"))
    options = "--label y --pred p --require 'tpr>=0.8'"
    run = check(data, options)
    assert (run.status, "91% of the rows that it needs were left out" in run.out) == (3, True)
    assert check(data, f"{options} --max-missing 0.95").status == 0


def test_the_answer_leads_and_then_the_rows_that_caused_it(check):
    data = pl.concat([from_counts(70, 0, 20, 0, g="a"), from_counts(8, 0, 2, 0, g="b")])
    lines = check(data, f"{AUDIT} --require 'tpr>=0.8'").out.splitlines()
    assert [line.partition(":")[0] for line in lines[:-1]] == [
        "FAIL",
        "unsure   tpr>=0.8  All rows",
        "These pass",
        "unsure   tpr>=0.8  a (g)",
        "unsure   tpr>=0.8  b (g)",
    ]
    assert lines[1].endswith("The value misses it.")
    assert check(data, f"{AUDIT} --require 'tpr>=0.75'").out.startswith("PASS\nThese pass:\n")


def test_all_rows_are_judged_once_beside_several_columns(check):
    options = f"{AUDIT} --by cohort --require 'tpr>=0.5' --all"
    rows = json.loads(check(synthetic(), f"{options} --format json").out)
    assert [row["slice"] for row in rows] == ["all", *"ggg", *["cohort"] * 3, *["g, cohort"] * 9]
    tp, n = synthetic().filter("y").select(pl.col("p").sum(), pl.len()).row(0)
    assert rows[0]["low"] == pytest.approx(proportion_confint(tp, n, 0.05 / 16, "beta")[0], 1e-3)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (compas().with_columns(one=1), "--by one --reference one=1 --require 'tpr_ratio>=0.7'"),
        (compas().with_columns(p=pl.lit(None, pl.Int8)), "--require 'tpr>=0.1'"),
    ],
    ids=["one cohort", "no predictions"],
)
def test_what_cannot_be_judged_fails(check, data, options):
    assert check(data, f"--label y --pred p {options}").status == 3


@pytest.mark.parametrize(
    ("subcommand", "second"), [("check", "--previous"), ("report", "--challenger")]
)
def test_a_scorecard_needs_its_own_threshold(report, subcommand, second):
    data = synthetic().with_columns(card=100 * pl.col("s"))
    options = f"--label y --score s --threshold 0.5 {second} card"
    options += " --require 'fpr_change<=0.1'" if subcommand == "check" else ""
    run = report(data, options, subcommand)
    assert (run.status, f"Pass {second}-threshold." in run.err) == (2, True)
    assert report(data, f"{options} {second}-threshold 50", subcommand).status == 0


def test_a_closed_pipe_keeps_the_status(tmp_path):
    compas().write_csv(tmp_path / "rows.csv")
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["check", tmp_path / "rows.csv", *AUDIT.split(), "--require", "fpr<=0.4"]
    done = subprocess.run([sys.executable, "-m", "binmetrics", *arguments], stdout=writer)
    os.close(writer)
    assert done.returncode == 3


def test_an_impact_ratio_is_of_the_good_outcome(check):
    run = check(compas(), f"{AUDIT} --flag-is adverse --require 'impact_ratio>=.8' --format json")
    (row,) = json.loads(run.out)
    assert (row["cohort"], row["reference"]) == ("African-American", "Caucasian")
    assert row["value"] == pytest.approx((1522 / 3696) / (1600 / 2454))


@pytest.mark.parametrize(("limit", "status"), [(0.81, None), (0.82, "unsure"), (0.945, "breached")])
def test_an_auc_by_its_interval(check, limit, status):
    """Hanley and McNeil's 0.893 has the limits 0.816 and 0.940."""
    options = f"--label y --score s --require 'roc_auc>={limit}' --format json"
    assert statuses(check(repeated(ratings()), options)).get("All rows") == status


@pytest.mark.parametrize(
    ("counts", "options", "status"),
    [
        ((0, 20, 0, 0), "--require 'fpr<=0.4'", "breached"),
        ((0, 20, 0, 0), "--require 'fpr<=0.4' --min-size 30", "unsure"),
        ((0, 0, 0, 20), "--require 'fpr<=0.4'", None),
        ((0, 4, 0, 0), "--require 'fpr<=0.2'", "breached"),
        ((0, 1, 0, 40), "--require 'fpr<=0'", "breached"),
        ((9, 0, 9, 0), "--require 'fpr<=0.4'", "unsure"),  # no negatives
        ((1, 8, 8, 1), "--require 'mcc>=0.5'", "unsure"),
    ],
)
def test_few_rows(check, counts, options, status):
    run = check(from_counts(*counts), f"--label y --pred p {options} --format json")
    assert statuses(run).get("All rows") == status


@pytest.mark.parametrize(
    ("hired", "failed"),
    [
        ({"a": (2, 23), "b": (24, 0)}, {"a": "breached"}),
        ({"a": (100, 200), "b": (28, 1)}, {"a": "breached"}),
        ({"a": (100, 400), "b": (250, 250), "c": (1, 0)}, {"a": "breached", "b": "unsure"}),
    ],
)
def test_impact_ratios_with_a_small_cohort_on_top(check, hired, failed):
    data = pl.concat(from_counts(yes, 0, no, 0, g=g) for g, (yes, no) in hired.items())
    found = statuses(check(data, f"{HIRING} --require 'impact_ratio>=0.8' --format json"))
    assert {name: found[name] for name in found if name != "c"} == failed


@pytest.mark.parametrize(("flagged", "status"), [(300, "breached"), (0, "unsure")])
def test_a_ratio_to_a_reference_without_events(check, flagged, status):
    data = pl.concat([from_counts(0, 0, 0, 1000, g="a"), from_counts(0, flagged, 0, 300, g="b")])
    run = check(data, f"{AUDIT} --reference g=a --require 'fpr_ratio<=1.25' --format json")
    assert statuses(run) == {"b": status}


@pytest.mark.parametrize("label", ["", "--label y"])
def test_the_selection_rate_is_always_of_flags(check, label):
    options = f"--pred p {label} --flag-is adverse --require 'selection_rate<=0.2' --strict"
    assert check(from_counts(5, 5, 95, 95), options).status == 0


def test_missing_values_are_counted(check):
    data = from_counts(50, 0, 0, 50).with_columns(p=pl.when(y=1).then("p"))
    run = check(data, "--label y --pred p --require 'tpr>=0.5'")
    assert (run.status, run.err) == (3, "'p' is missing in 50 of 100 rows, which are left out.\n")


def test_clusters_widen_the_interval(check):
    data = repeated(from_counts(0, 24, 0, 26).with_columns(k=40, id=pl.row_index()))
    options = "--label y --pred p --require 'fpr<=0.4' --format json"
    found = [statuses(check(data, f"{options} {more}")) for more in ("", "--cluster id")]
    assert found == [{"All rows": "breached"}, {"All rows": "unsure"}]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (AUDIT, 2, "--require"),
        (f"{AUDIT} --require tpr", 2, "must be like 'tpr>=0.8'"),
        (f'{AUDIT} --require \'tpr>=open("made","w")\'', 2, "must be like 'tpr>=0.8'"),
        (f"{AUDIT} --require 'tpr>=80'", 2, "80% is 0.8"),
        (f"{AUDIT} --require 'mcc_ratio>=1'", 2, "'mcc_ratio>=1' names no figure"),
        (f"{AUDIT} --require 'roc_auc>=0.7'", 2, "needs --score"),
        ("--pred p --require 'tpr>=0.7'", 2, "needs --label"),
        ("--label y --pred p --require 'tpr_ratio>=0.7'", 2, "needs --by"),
        (f"{AUDIT} --require 'fpr_ratio<=1.25'", 2, "needs --reference g=VALUE"),
        (f"{CAUCASIAN} --by h --require 'fpr_ratio<=1.25'", 2, "needs --reference h=VALUE"),
        (f"{CAUCASIAN} --by h --reference h=A --require 'psi<=1'", 1, "g=Caucasian and h=A, so"),
        (f"{AUDIT} --require 'impact_ratio>=0.8'", 2, "needs --flag-is"),
        (f"{AUDIT} --require 'tpr_change>=0'", 2, "needs --previous"),
        (f"{AUDIT} --require 'tpr>0' --previous-threshold 1", 2, "needs --previous"),
        ("--label y --pred q --require 'tpr>=0.7'", 1, "no column 'q'"),
    ],
)
def test_errors_keep_their_statuses(check, options, status, message):
    run = check(compas().with_columns(h=pl.col("g").str.head(1)), options)
    assert (run.status, run.out, message in run.err) == (status, "", True)
    assert not Path("made").exists()
