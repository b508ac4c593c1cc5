import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from engines import assert_same_table
from reports import page
from samples import from_counts, synthetic

import binmetrics as bm

DATA = synthetic()
MODES = [
    "--label y --score s --threshold 0.5",
    "--label y --score s --weight w --weight-kind sampling",
    "--label y --pred p --weight k --weight-kind frequency",
    "--pred p",
    "--score s --threshold 0.5 --flag-is adverse",
]


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_row_per_slice_with_the_librarys_columns(report, form, weight):
    options = f"{MODES[0]} --by g --by cohort --format {form}" + " --weight w" * bool(weight)
    text = report(DATA, options).out.encode()
    table = pl.read_csv(text) if form == "csv" else pl.DataFrame(json.loads(text))
    slices = {"all": [], "g": ["g"], "cohort": ["cohort"], "g, cohort": ["g", "cohort"]}
    assert table["slice"].unique(maintain_order=True).to_list() == list(slices)
    for name, by in slices.items():
        expected = bm.rate_table(DATA, "y", "s", threshold=0.5, by=by, weight=weight).with_columns(
            bm.auc_table(DATA, "y", "s", by=by, weight=weight)
        )
        assert table.columns == ["slice", "g", "cohort", *expected.columns[len(by) :]]
        actual = table.filter(slice=name).select(expected.columns).cast(expected.schema)
        assert_same_table(actual, expected)


def test_without_a_threshold_only_what_needs_none(report):
    (row,) = json.loads(report(DATA, "--label y --score s --format json").out)
    assert row == {"slice": "all", **bm.auc_table(DATA, "y", "s").row(0, named=True)}


@pytest.mark.parametrize(("flag_is", "ratios"), [("favourable", [1, 0.5]), ("adverse", [1 / 3, 1])])
def test_without_labels_impact_ratios_of_the_good_outcome(report, flag_is, ratios):
    data = pl.concat([from_counts(80, 0, 20, 0, g="a"), from_counts(40, 0, 60, 0, g="b")])
    _, *rows = json.loads(report(data, f"--pred p --by g --flag-is {flag_is} --format json").out)
    assert [row["impact_ratio"] for row in rows] == pytest.approx(ratios)
    assert [row["n_missing"] for row in rows] == [0, 0]


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gives_a_narrow_table_and_a_page(report, mode):
    data = DATA.with_columns(pl.col("g").replace({"a": "long name " * 15, "b": None}))
    run = report(
        data.with_columns(pl.when(pl.col("k") > 0).then(pl.col("s", "p"))),
        f"{mode} --by g --by cohort --html page.html",
    )
    assert max(map(len, run.out.splitlines())) <= 100
    assert "…" not in run.out
    for text in (" ".join(run.out.split()), page().get_text()):
        assert f"left out for a missing value: {(DATA['k'] == 0).sum()} of 300" in text
        assert "(missing)" in text
        assert "* rests on fewer than 30 rows" in text
    assert page().find("svg")


def test_a_small_cohort_can_be_the_highest(report):
    data = pl.concat([from_counts(40, 0, 60, 0, g="a", w=1), from_counts(2, 0, 0, 0, g="b", w=99)])
    run = report(data, "--pred p --by g --weight w --weight-kind sampling --format json")
    assert [row["impact_ratio"] for row in json.loads(run.out)[1:]] == [0.4, 1]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_any_name_and_type_of_cohort(report, form):
    data = DATA.with_columns(pl.duration(days="k").alias("^g.*$"))
    run = report(data, f"--label y --pred p --by '^g.*$' --format {form}")
    assert "^g.*$" in run.out
    assert "3d" in run.out


def test_text_from_the_file_stays_text(report):
    name, values = "=<i>[red]", {"a": "</svg><script>x</script>", "b": "@SUM(1)\x1b[2J", "c": "-5"}
    data, options = (
        DATA.with_columns(pl.col("g").replace(values).alias(name)),
        f"{MODES[0]} --by '{name}'",
    )
    run = report(data, f"{options} --html page.html")
    assert name in run.out
    assert "\x1b" not in run.out
    assert not page().select("script, i")
    assert values["a"] in page().get_text()
    cells = [
        row[:2] for row in csv.reader(io.StringIO(report(data, f"{options} --format csv").out))
    ]
    assert cells[0] == ["slice", f"'{name}"]
    assert cells[2:] == [[f"'{name}", cell] for cell in ("-5", values["a"], "'@SUM(1)\\u001b[2J")]
    rows = json.loads(report(data, f"{options} --format json").out)
    assert {row[name] for row in rows} == {None, *values.values()}


@pytest.mark.further
def test_many_cohorts_keep_the_page_small(report):
    data = synthetic(30_000, segments=range(3000))
    run = report(data, f"{MODES[0]} --by g --html page.html")
    assert "2,800 smaller" in run.out
    assert Path("page.html").stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--label y", "either --score or --pred"),
        ("--label y --pred p --threshold 1", "--threshold applies to --score"),
        ("--score s", "Give --label, or --threshold"),
        ("--label y --score s --threshold high", "--threshold"),
        ("--label y --pred s", "Give it as --score, with a --threshold"),
        ("--label y --pred g --positive 1", "each with --flagged"),
        ("--label y --score s --flagged 1", "--flagged needs --pred"),
        ("--label y --score s --encoding rot13", "not an encoding that Python knows"),
        ("--label y --pred p --weight w", "--weight-kind"),
        ("--label y --pred p --by n --format csv", "also the name of an output column"),
        ("--label y --pred p --html ./rows.parquet", "would overwrite an input"),
        ("--label y --pred p --html nowhere/page.html", "folder that exists"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(report, options, message):
    Path("page.html").write_text("earlier")
    run = report(DATA.with_columns(n=1), options + " --html page.html" * ("--html" not in options))
    assert (run.status > 0, run.out, run.err.count("\n")) == (True, "", 1)
    assert message in run.err
    assert Path("page.html").read_text() == "earlier"
    assert pl.read_parquet("rows.parquet").height == 300
    assert len(list(Path().iterdir())) == 2


def test_sql_version_and_help(cli):
    assert cli("sql").out == bm.sql_script()
    assert bm.__version__ in cli("--version").out
    assert "Examples:" in cli("report --help").out


def test_the_library_does_not_import_the_command_or_arrays():
    heavy = {"binmetrics.cli", "click", "rich", "altair", "numpy", "pandas"}
    code = f"import sys, binmetrics; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert b"report" in subprocess.check_output([sys.executable, "-m", "binmetrics"])
