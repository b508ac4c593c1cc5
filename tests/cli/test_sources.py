"""Missing values, dates, typed files and workbooks as other tools write them."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
import zipfile
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import binmetrics as bm

ROWS = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
OPTIONS = "--label y --score p --format json"


def rows_of(run, *names):
    assert run.status == 0, run.err
    return [tuple(row[name] for name in names) for row in json.loads(run.out)]


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("word", [".", "NA", "n/a", "#N/A", "NULL", "<NA>", "\\N", " "])
def test_each_spelling_is_missing_in_each_role(cli, word):
    write(
        "a.csv", f"y,p,w,c\n1,.9,1,a\n0,.1,1,b\n{word},.5,1,c\n1,{word},1,d\n1,.5,{word},{word}\n"
    )
    run = cli(f"report a.csv {OPTIONS} --weight w --positive 1")
    assert rows_of(run, "n", "n_missing") == [(2, 3)]
    assert "'c' is missing in 1 rows" in cli(f"report a.csv {OPTIONS} --cluster c").err


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_clusters_that_python_left_empty(report, dtype):
    data = ROWS.with_columns(c=pl.Series(["Nat", "None", "nan", "null"], dtype=dtype))
    assert "'c' is missing in 3 rows" in report(data, f"{OPTIONS} --cluster c").err


def test_values_that_the_user_names(cli, report):
    write("weka.csv", "y,p\n1:yes,0.9\n2:no,0.2\n1:?,0.7\n1:?,0.95\n")
    options = f"weka.csv {OPTIONS} --positive 1:yes"
    assert "whether '1:?', '2:no' in 'y' should count as negative" in cli(f"report {options}").err
    run = cli(f"report {options} --missing '1:?'")
    assert rows_of(run, "n", "n_missing", "roc_auc") == [(2, 2, 1)]
    data = {
        "y": [1, 0, -9, 1, 0],
        "p": [0.9, 0.1, 0.5, -999, float("nan")],
        "g": ["a", "UNK"] * 2 + ["a"],
    }
    missing = "--missing -9 --missing -999 --missing nan --missing unk"
    run = report(pl.DataFrame(data), f"{OPTIONS} --by g {missing}")
    assert rows_of(run, "g", "n", "n_missing") == [(None, 2, 3), ("a", 1, 2), (None, 1, 1)]


@pytest.mark.parametrize(
    ("options", "negatives"),
    [
        ("", None),
        ("--negative legit", None),
        ("--missing pending", 1),
        ("--negative legit --missing pending", 1),
        ("--negative LEGIT --negative pending", 3),
        ("--negative '*'", 3),
    ],
)
def test_a_third_label_is_never_taken_as_negative(cli, options, negatives):
    write("a.csv", "y,p\nfraud,.9\nlegit,.8\npending,.1\npending,.1\n")
    run = cli(f"report a.csv {OPTIONS} --positive fraud {options}")
    if negatives is None:
        assert (run.status, "'pending' in 'y' should count as negative" in run.err) == (1, True)
    else:
        assert rows_of(run, "negatives") == [(negatives,)]


def test_rows_of_types_under_the_header(cli):
    write("a.tab", "y\tp\nchurn stay\tcontinuous\nclass\tmeta\nstay\t0.29\nchurn\t0.41\n")
    said = cli(f"report a.tab {OPTIONS} --positive churn").err
    assert ("rows of types or units" in said, "--missing" in said) == (True, False)


def test_a_threshold_in_percent_on_a_column_of_percentages(cli):
    write("a.csv", "y,p\n1,90%\n0,60%\n")
    run = cli(f"check a.csv {OPTIONS} --threshold 50 --require 'fpr<=0.9'")
    assert (run.status, "90% is 0.9, in a threshold too" in run.err) == (1, True)


def test_prose_may_span_lines(cli):
    write("a.csv", 'y,p,text\n1,0.9,"Dear all,\nred, green, blue\n1, 2, 3"\n0,0.1,b\n')
    assert rows_of(cli(f"report a.csv {OPTIONS}"), "n") == [(2,)]


def test_a_partition_of_nulls(cli):
    for value in ("NULL", "a"):
        Path(f"out/g={value}").mkdir(parents=True)
        ROWS.write_parquet(f"out/g={value}/0.parquet")
    assert rows_of(cli(f"report out {OPTIONS} --by g"), "g") == [(None,), ("a",), (None,)]


def test_a_tally_without_its_weights(report):
    tally, options = bm.tally(ROWS, "y", "p"), "--label y_true --score y_score"
    run = report(tally, options)
    assert (run.status, "add --weight weight" in run.err) == (1, True)
    assert not report(tally, f"{options} --weight weight --weight-kind frequency").err


def days(run):
    """The periods that `check` made cohorts of."""
    return [date.fromisoformat(day) for (day,) in rows_of(run, "cohort")[1:]]


BY_DAY = "--pred p --time t --every day --require 'selection_rate>=0' --all --format json"
JANUARY_15, FEBRUARY_1 = date(2026, 1, 15), date(2026, 2, 1)


@pytest.mark.parametrize(
    ("value", "expected", "note"),
    [
        (1768521599, JANUARY_15, "seconds since 1970, in UTC"),
        (1768435200.5, JANUARY_15, "seconds"),
        (1768435200000, JANUARY_15, "milliseconds"),
        ("1768435200000000", JANUARY_15, "microseconds"),
        (1768435200000000000, JANUARY_15, "nanoseconds"),
        (202602, FEBRUARY_1, "years and months, so 202602 is 2026-02-01"),
        (2024, date(2024, 1, 1), "read as years"),
        (202601151030, JANUARY_15, "dates and times"),
        (46037.75, JANUARY_15, "a spreadsheet's days"),
        ("15JAN2026", JANUARY_15, ""),
        ("15JAN26:10:00:00", JANUARY_15, ""),
        ("20260201T100000Z", FEBRUARY_1, ""),
        ("01.02.2026", FEBRUARY_1, ""),
        ("01.02.2026 10:00", FEBRUARY_1, ""),
        ("01.15.2026", JANUARY_15, ""),
    ],
)
def test_dates(report, value, expected, note):
    run = report(pl.DataFrame({"p": 1, "t": [value]}), BY_DAY, "check")
    assert days(run) == [expected]
    assert (note in run.err, bool(run.err)) == (True, bool(note))


@pytest.mark.parametrize(
    ("value", "form", "expected"),
    [
        ("01/02/2026", "%d/%m/%Y", FEBRUARY_1),
        ("02/01/2026 10:30", "%m/%d/%Y", FEBRUARY_1),
        ("02/01/2026 10:30", "%m/%d/%Y %H:%M", FEBRUARY_1),
        ("02.01.2026", "%m.%d.%Y", FEBRUARY_1),
        ("2026-W03", "%G-W%V", date(2026, 1, 12)),
        ("Feb-26", "%b-%y", FEBRUARY_1),
        (260115, "%y%m%d", JANUARY_15),
    ],
)
def test_a_date_format(report, value, form, expected):
    data = pl.DataFrame({"p": 1, "t": [value]})
    assert days(report(data, f"{BY_DAY} --date-format '{form}'", "check")) == [expected]


@pytest.mark.parametrize(
    ("value", "option", "message"),
    [
        ("01/03/2026", "", "could swap. Say how it is written with --date-format"),
        ("26.03.01", "", "could swap"),
        (FEBRUARY_1, "--date-format %d/%m/%Y", "was already read as dates"),
        ("01/13/2026", "--date-format %d/%m/%Y", "'01/13/2026', which does not fit"),
        ("01/03/26", "--date-format %d/%m/%Y", "'01/03/26', which does not fit"),
    ],
)
def test_dates_that_need_a_format(report, value, option, message):
    assert (
        message in report(pl.DataFrame({"p": 1, "t": [value]}), f"{BY_DAY} {option}", "check").err
    )


@pytest.mark.parametrize("form", ["parquet", "feather"])
@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.to_datetime(["2026-02-01T01:00+05:30"]), FEBRUARY_1),
        (pd.to_datetime(["2026-01-15T23:00-03:30"]), JANUARY_15),
        *(
            (
                period := pd.period_range("2026-02-18", periods=1, freq=unit),
                period.start_time.date[0],
            )
            for unit in "DWMQY"
        ),
    ],
)
def test_the_times_of_pandas(cli, form, times, expected):
    getattr(pd.DataFrame({"p": 1, "t": times}), f"to_{form}")(f"rows.{form}")
    assert days(cli(f"check rows.{form} {BY_DAY}")) == [expected]
    assert rows_of(cli(f"report rows.{form} --pred p --format json"), "n") == [(1,)]


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream"])
def test_arrow_files(cli, writer):
    getattr(ROWS, writer)("rows", compression="zstd")
    assert rows_of(cli(f"report rows {OPTIONS}"), "roc_auc") == [(0.75,)]


def test_uuids(cli):
    key = str(uuid.UUID(int=2**100 + 7))
    rows = f"SELECT 1 AS y, 1 AS p, '{key}'::UUID AS u"
    duckdb.connect().execute(f"COPY ({rows}) TO 'a.parquet'")
    assert rows_of(cli(f"report a.parquet {OPTIONS} --by u --cluster u"), "u") == [(None,), (key,)]


def test_merged_cells(cli):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("notes").merge_range("A1:A9", "About")
        sheet = book.add_worksheet("rows")
        sheet.merge_range("AA1:AC1", "A title")
        sheet.write_row("AA2", ["g", "y", "p"])
        sheet.merge_range("AA3:AA5", "a")
        sheet.merge_range("AA6:AA7", "b")
        sheet.write_column("AB3", [1, 0, 0, 1, 0, 1])
        sheet.write_column("AC3", [0.9, 0.1, 0.2, None, None, 0.3])
        sheet.merge_range("AC6:AC7", 0.5)
    assert rows_of(cli(f"report book.xlsx {OPTIONS} --by g"), "g", "n", "roc_auc")[1:] == [
        ("a", 3, 1),
        ("b", 2, 0.5),
        (None, 1, None),
    ]


def binmetrics(*arguments, **options):
    command = [sys.executable, "-m", "binmetrics", *arguments, *OPTIONS.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_a_workbook_with_a_chart_and_numbers_as_text(cli):
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet, chart = book.add_worksheet("rows"), book.add_chart({"type": "line"})
        cells = [["y", "p"], [1, "0,861"], [1, 0.4], [0, "0,600"], [0, 1.125], [1, 2]]
        for number, row in enumerate(cells):
            sheet.write_row(number, 0, row)
        chart.add_series({"values": "=rows!$B$2:$B$3"})
        book.add_chartsheet().set_chart(chart)
    out, err = binmetrics("report", "book.xlsx").communicate()
    assert (json.loads(out)[0]["roc_auc"], err) == (0.5, b"")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.dta", "a Stata file, which is not read. Save it as Parquet or CSV"),
        ("stata", "a Stata file"),
        ("a.sav", "an SPSS file"),
        ("a.sas7bdat", "a SAS file"),
        ("a.arff", "a Weka ARFF file"),
        ("a.zip", "an archive, which is not read. Unpack it"),
        ("zip", "If it is a zip archive, unpack it"),
    ],
)
def test_formats_that_are_named(cli, name, message):
    if "zip" in name:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("rows.csv", ROWS.write_csv())
    else:
        ROWS.to_pandas().to_stata(name, version=117 if name == "stata" else 114)
    assert message in cli(f"report {name} {OPTIONS}").err


def test_the_page_never_replaces_standard_input(cli, monkeypatch):
    ROWS.write_csv("in.csv")
    with Path("in.csv").open(encoding="utf-8") as source:
        monkeypatch.setattr(sys, "stdin", source)
        assert "would overwrite an input" in cli(f"report - {OPTIONS} --html in.csv").err
    assert pl.read_csv("in.csv").equals(ROWS)


def test_a_failed_write_names_its_path(report, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    assert "No space left on device: 'page.html'" in report(ROWS, f"{OPTIONS} --html page.html").err


def test_the_terminal_does_not_change_the_table(report, monkeypatch):
    plain = report(ROWS, "--label y --score p --threshold 0.5").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    assert report(ROWS, "--label y --score p --threshold 0.5").out == plain


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_and_leaves_no_copy(tmp_path, number):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with binmetrics("report", "-", stdin=subprocess.PIPE, env=environment) as process:
        while process.poll() is None and not list(tmp_path.glob("*/piped")):
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert not list(tmp_path.iterdir())
