"""Files as people save them give the clean file's result, or one line that names the cause."""

import gzip
import json
import unicodedata
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

CLEAN = "y,s,g\n1,0.9,Süd\n0,0.5,Süd\n1,0.25,Süd\n0,0.125,01\n1,0.5,01\n,0.5,NA\n0,,NA\n1,0.75,\n"
ROWS = pl.read_csv(CLEAN.encode(), schema_overrides={"g": pl.String})
OPTIONS = "--label y --score s --threshold 0.5 --by g --format json"
EXPECTED = [
    # g, n, n_missing, tp, fp, roc_auc
    (None, 6, 2, 3, 1, 13 / 16),
    ("01", 2, 0, 1, 0, 1),
    ("NA", 0, 2, 0, 0, None),
    ("Süd", 3, 0, 1, 1, 0.5),
    (None, 1, 0, 1, 0, None),
]


def labels(yes, no):
    return CLEAN.replace("\n1,", f"\n{yes},").replace("\n0,", f"\n{no},")


SPELLINGS = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": 'Scores, by region, "final", of 2026\n\n' + CLEAN,
    "empty rows.csv": CLEAN.replace("01\n", "01\n\n,,\n,\n  \n"),
    "na.csv": CLEAN.replace("\n,", "\nNA,").replace(",,", ", n/a ,"),
    "header.csv": CLEAN.replace("y,s,g", " Y,S ,g"),
    "floats.csv": labels("1.0", "0.0"),
    "booleans.csv": labels("TRUE", "false"),
    "yes.csv": labels("Yes", " NO"),
    "[packed].CSV.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "lines.jsonl": ROWS.write_ndjson().replace('"s":null', '"s":"NA"'),
}


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def results(run):
    assert run.status == 0, run.err
    names = "g", "n", "n_missing", "tp", "fp", "roc_auc"
    return [tuple(row[name] for name in names) for row in json.loads(run.out)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(cli, name):
    write(name, SPELLINGS[name])
    assert results(cli(f"report '{name}' {OPTIONS}")) == EXPECTED


def test_a_glob_of_files_that_differ_in_order_and_types(cli):
    ROWS[:3].cast({"y": pl.Boolean, "s": pl.Float32}).write_parquet("part-1.parquet")
    ROWS[3:].select("g", "y", S="s").write_parquet("part-2.parquet")
    assert results(cli(f"report part-*.parquet part-1.parquet {OPTIONS}")) == EXPECTED


def test_a_workbook_with_a_title_and_scores_that_differ_late(cli):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        rows = ROWS.with_columns(0.5 + (pl.col("s") - 0.5) / 1e11).rows()
        for number, row in enumerate([["Scores"], [], ROWS.columns, *rows]):
            sheet.write_row(
                number, 1, ["NA" if row[:1] == (None,) and c is None else c for c in row]
            )
    assert results(cli(f"report book.xlsx {OPTIONS}")) == EXPECTED


def test_spellings_of_a_cohort_are_one_with_a_note(cli):
    other = " " + unicodedata.normalize("NFD", "SÜD")
    write("rows.csv", CLEAN.replace("Süd", other, 1))
    run = cli(f"report rows.csv {OPTIONS}")
    assert results(run) == EXPECTED
    assert "merged" in run.err


@pytest.mark.parametrize(("yes", "no"), [("fraud", "ok"), ("2", "1"), ("0", "1"), ("Mild", "None")])
def test_positive(cli, yes, no):
    write("rows.csv", CLEAN.replace("\n1,", "\nX,").replace("\n0,", f"\n{no},").replace("X", yes))
    assert results(cli(f"report rows.csv {OPTIONS} --positive {yes.upper()}")) == EXPECTED


@pytest.mark.parametrize(
    ("flagged", "passed", "counts"),
    [("fraud", "ok", (1, 1)), ("yes", "no", (1, 1)), ("ok", "ok", (0, 0))],
)
def test_decisions_are_spelt_as_labels_or_as_yes_and_no(cli, flagged, passed, counts):
    write("rows.csv", f"y,p\nfraud,{flagged}\nok,{flagged}\nok,{passed}\n")
    (row,) = json.loads(
        cli("report rows.csv --label y --pred p --positive fraud --format json").out
    )
    assert (row["tp"], row["fp"]) == counts


def test_whole_numbers_are_one_cohort_in_any_type(cli):
    for name, dtype in [("a", pl.Int64), ("b", pl.Float64)]:
        ROWS.with_columns(g=pl.lit(7, dtype)).write_parquet(f"{name}.parquet")
    assert [row[:2] for row in results(cli(f"report *.parquet {OPTIONS}"))] == [
        (None, 12),
        ("7", 12),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode() + "1,1,Süd\n".encode("cp1252"), "not valid UTF-8"),
        (CLEAN + '1,1,"a\n0,0,b\n1,1,c"\n', "stray quote"),
    ],
)
def test_doubtful_text_gets_a_note(cli, content, message):
    write("rows.csv", content)
    assert message in cli(f"report rows.csv {OPTIONS}").err


IDS = "y,s,g\n" + "".join(f"1,0.5,{i}\n" for i in range(10_001))


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", CLEAN, "--by h", "no column 'h'. Its columns are 'y', 's', 'g'"),
        ("a.csv", CLEAN.replace("y,s,g", "y,s,s"), "", "more than one column is called 's'"),
        ("a.csv", CLEAN.replace("0.25", "high"), "", "holds 'high', which is not a number"),
        ("a.csv", CLEAN.replace("0.25", "NaN"), "", "holds 'nan', which is not a number"),
        ("a.csv", 'y,s,g\n1,"1,234",a\n0,12,a\n', "", "'1,234', which could have a decimal comma"),
        ("a.csv", "y;s;g\n1;1.234;a\n0;0,5;a\n", "", "'0,5', which could have a decimal comma"),
        ("a.csv", "y,s,g,w\n1,1,a,-2\n", "--weight w", "'-2.0', which cannot be a weight"),
        ("a.csv", labels("fraud", "ok"), "", "holds 'fraud', 'ok'. Say which is positive"),
        ("a.csv", labels("fraud", "ok"), "--positive bad", "'bad' never occurs"),
        ("a.csv", CLEAN, "--reference g=Nord", "never occurs. The cohorts are '01', 'NA', 'Süd'"),
        ("a.csv", CLEAN, "--reference Süd", "must be COL=VALUE"),
        ("a.csv", CLEAN + "NaN,1,a\n", "--positive 1", "'NaN', which is not a label"),
        ("a.json", ROWS.write_json(), "", "not JSON Lines"),
        ("a.csv", CLEAN, "--by G", "twice"),
        ("a.csv", "", "", "empty"),
        ("a.csv", "y,s,g\n", "", "no rows"),
        ("a.csv", "y,s,g\n1,,a\n", "", "All 1 rows have a missing value"),
        ("a.csv", "Title\n" + CLEAN[:-4], "", "line 10 does not have the header's 3 cells"),
        ("a.csv", CLEAN + '1,0.5,"Sü', "", "truncated"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "", "truncated"),
        ("a.parquet", b"PAR1" + bytes(40), "", "truncated"),
        ("a.parquet", b"", "", "empty"),
        ("a.xlsx", b"PK\x03\x04", "", "truncated"),
        ("a.jsonl", ROWS.write_ndjson()[:-5], "", "truncated"),
        ("a.jsonl", '{"y": 1, "s": [1], "g": "a"}', "", "not single values"),
        ("a.csv", IDS, "", "10,001 cohorts, more than 10,000. That is probably an ID column"),
        ("a.csv", CLEAN, "b.csv", "No file matches b.csv"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(cli, name, content, options, message):
    write(name, content)
    run = cli(f"report {name} {OPTIONS} {options}")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
