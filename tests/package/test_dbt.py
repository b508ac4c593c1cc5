"""The example project, and further tests in a copy of it, run by dbt itself."""

import json
import shutil
import subprocess
from pathlib import Path

import duckdb
import polars as pl
import pytest
from engines import DuckDB
from pages import ROOT
from statsmodels.stats.proportion import proportion_confint

import binmetrics as bm

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(not shutil.which("dbt"), reason="These need dbt-duckdb on PATH."),
]
LOANS = pl.read_csv(ROOT / "examples" / "loans.csv")
ODD = 'it\'s "a"; --'


@pytest.fixture
def build(cli):
    """Runs `dbt build` on the example with these files added. Gives its output and results."""
    shutil.copytree(ROOT / "examples", "examples")
    project = Path("examples/dbt")

    def run(*options, **files):
        for name, text in {"macros/binmetrics.sql": cli("sql --dbt").out, **files}.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            ["dbt", "build", *options], cwd=project, capture_output=True, text=True
        )
        saved = project / "target" / "run_results.json"
        results = json.loads(saved.read_text())["results"] if saved.exists() else []
        tests = (one for one in results if one["unique_id"].startswith("test."))
        return done, {
            one["unique_id"].split(".")[2]: (one["status"], one["failures"]) for one in tests
        }

    return run


def schema(model, **tests):
    listed = [{"binmetrics_check": {"name": k, "arguments": v}} for k, v in tests.items()]
    return json.dumps({"models": [{"name": model, "data_tests": listed}]})


def test_the_example_has_one_test_that_fails(build):
    good = LOANS.filter(pl.col("month") < "2025-11", defaulted=0)
    counts = good.group_by("month", "channel").agg((pl.col("risk") >= 0.2).sum(), pl.len())
    lows, _ = proportion_confint(counts["risk"], counts["len"], 0.05 / (counts.height + 1), "beta")
    done, results = build()
    assert done.returncode == 1
    assert results == {
        "no_worse_than_the_old_model": ("pass", 0),
        "scores_have_not_drifted": ("pass", 0),
        "ranks_well_every_month": ("pass", 0),
        "flags_few_good_applicants": ("fail", (lows > 0.22).sum()),
    }


def test_limits_options_and_names(build):
    """Each of two sites finds 40 of 100 positives, with ten people behind them."""
    name = '"' + ODD.replace('"', '""') + '"'
    model = f"""
        SELECT i // 200 AS {name}, i % 2 = 0 AS "select", i % 200 < 80 AS p,
            i // 20 AS person, 100 AS k, if(i % 200 < 80, 0.9, 0.1) AS "the score"
        FROM range(400) AS rows(i)
    """
    recall = {"y_true": "select", "y_pred": "p", "by": ODD}
    tests = {
        "breached": recall | {"require": "recall>=0.6"},
        "holding": recall | {"require": ["recall>=0.2"], "strict": True},
        "unsure": recall | {"require": "recall>=0.39"},
        "strict": recall | {"require": "recall>=0.39", "strict": True},
        "clustered": recall | {"require": "recall>=0.6", "cluster": "person"},
        "weighted": recall | {"require": "recall<=0.38", "weight": "k", "weight_kind": "frequency"},
        "of_auc": recall | {"y_pred": "the score", "require": ["roc_auc>=0.6", "roc_auc<=0.9"]},
        "exponents": recall
        | {"y_pred": "the score", "threshold": "2e-1", "require": "tpr>=.6", "confidence": "9e-1"},
        "paired": recall | {"require": "recall>=0.6", "pair": ["person", "person"]},
        "rare": recall | {"require": "ppv>=0.3", "prevalence": "1e-2"},
        "unknown": recall | {"require": "it's>=0.5"},
    }
    done, results = build(**{"models/odd.sql": model, "models/odd.yml": schema("odd", **tests)})
    assert [results[name][1] for name in tests] == [3, 0, 0, 3, 1, 3, 3, 3, 1, 3, None]
    assert "must be like 'tpr>=0.8'" in done.stdout


@pytest.mark.parametrize(
    "model",
    [
        "FROM '../transactions.csv' WHERE false",
        "SELECT label, region, NULL::DOUBLE AS score FROM '../transactions.csv'",
    ],
    ids=["no rows", "null scores"],
)
def test_a_model_that_cannot_be_judged_fails(build, model):
    auc = {"y_true": "label", "y_pred": "score", "require": "roc_auc>=0.7"}
    drift = {"y_pred": "score", "require": "psi<=0.1", "by": "region", "reference": "north"}
    files = {"models/bad.sql": model, "models/bad.yml": schema("bad", auc=auc, drift=drift)}
    done, results = build("--select", "bad", **files)
    assert (done.returncode, results["auc"][0], results["drift"][0]) == (1, "fail", "fail")


def test_days_are_added_and_late_labels_reach_them(build):
    def labels_by(today):
        build("--select", "daily", "--target", "file", "--vars", json.dumps({"today": today}))
        with duckdb.connect("examples/dbt/loans.duckdb") as con:
            return con.sql("SELECT payment, day::VARCHAR AS day, label FROM labelled").pl()

    early, late = labels_by("2026-03-10"), labels_by("2026-03-20")
    payments = pl.read_csv(ROOT / "examples" / "transactions.csv")
    assert late["payment"].n_unique() == late.height == (payments["day"] <= "2026-03-20").sum()
    assert early["label"].has_nulls()
    assert not late.join(early, "payment", how="semi")["label"].has_nulls()


def test_all_four_ways_give_the_same_verdicts(build, cli, con):
    require = ["tpr>=0.45", "fpr_ratio<=1.25", "roc_auc_change>=0.03", "impact_ratio>=0.7"]
    arguments = {"require": require, "threshold": 0.5, "by": "age", "previous": "old_score"}
    arguments |= {"cluster": "customer", "flag_is": "adverse", "reference": {"age": "60+"}}
    rows = pl.read_csv("examples/transactions.csv")

    def as_set(table):
        return set(table.select("age", "requirement", "verdict", "cause", "passes").rows())

    expected = as_set(bm.check_limits(rows, "label", "score", **arguments))
    assert {row[2:] for row in expected} >= {
        ("holds", None, True),
        ("unsure", "chance", True),
        ("breached", None, False),
    }
    assert (
        as_set(DuckDB(con).table("check_limits", rows, "label", "score", **arguments)) == expected
    )

    run = cli(
        "check examples/transactions.csv --label label --score score --threshold 0.5 --by age "
        "--previous old_score --cluster customer --flag-is adverse --reference age=60+ --all "
        "--format json " + " ".join(f"--require '{text}'" for text in require)
    )
    listed = pl.DataFrame(json.loads(run.out), infer_schema_length=None).with_columns(
        age=pl.when(slice="age").then("cohort"), verdict="status"
    )
    assert (run.status, as_set(listed)) == (3, expected)

    arguments |= {"y_true": "label", "y_pred": "score"}
    files = {
        "models/paid.sql": "FROM '../transactions.csv'",
        "models/paid.yml": schema("paid", gate=arguments),
    }
    build("--select", "paid", "--target", "file", "--store-failures", **files)
    with duckdb.connect("examples/dbt/loans.duckdb") as stored:
        failures = stored.sql("FROM main_dbt_test__audit.gate").pl()
    assert as_set(failures) == {row for row in expected if not row[-1]}


def test_a_read_only_profile_uses_the_stored_macros(build):
    with duckdb.connect("examples/dbt/own.duckdb") as con:
        con.register("loans", LOANS.filter(pl.col("month") < "2025-11")).execute(
            "CREATE TABLE settled AS FROM loans"
        )
    output = {"type": "duckdb", "path": "own.duckdb"}
    outputs = {"writes": output, "reads": output | {"config_options": {"access_mode": "read_only"}}}
    files = {"profiles.yml": json.dumps({"loans": {"target": "reads", "outputs": outputs}})}
    one_test = "--select", "ranks_well_every_month"
    done, _ = build(*one_test, **files)
    assert "read-only and lacks the macros" in done.stdout
    for target in outputs:
        done, results = build(*one_test, "--target", target, **files)
        assert (done.returncode, results) == (0, {"ranks_well_every_month": ("pass", 0)})


def test_the_hook_leaves_a_users_macro_alone(build):
    with duckdb.connect("examples/dbt/own.duckdb") as con:
        con.execute("CREATE MACRO accuracy(x) AS 7")
    profiles = (ROOT / "examples/dbt/profiles.yml").read_text().replace(":memory:", "own.duckdb")
    done, _ = build(**{"profiles.yml": profiles})
    assert "not binmetrics' own: accuracy" in done.stdout
    with duckdb.connect("examples/dbt/own.duckdb") as con:
        assert con.sql("SELECT accuracy(1)").fetchall() == [(7,)]
