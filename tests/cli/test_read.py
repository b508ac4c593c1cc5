"""Files as people save them give the clean file's result, or one line that names the cause."""

import gzip
import io
import json
import re
import sys
import tempfile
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


CELLS = [line.split(",") for line in CLEAN.splitlines()]


def with_row_names(separator, header, *more):
    rows = (
        [f'"{n}"', y or "NA", s or "NA", f'"{g}"', *more]
        for n, (y, s, g) in enumerate(CELLS[1:], 1)
    )
    return "\n".join([header, *map(separator.join, rows)]) + "\n"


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
    "mixed ends.csv": CLEAN.replace("\n", "\r\n", 3),
    "quoted title.csv": '"Scores\nof 2026"\r\n5" wide\n\n' + CLEAN,
    "closing separators.csv": CLEAN.replace("\n", ",\n").replace("g,", "g"),
    "exponents.csv": labels("1.000000000000000000e+00", "0.000000000000000000e+00"),
    "signs.csv": labels("+1", "-0"),
    "percent.csv": re.sub(r"0\.\d+", lambda score: f"{100 * float(score[0]):g} %", CLEAN),
    "numpy.csv": "# " + CLEAN,
    "r.csv": with_row_names(",", header='"","y","s","g"'),
    "r table.csv": with_row_names(",", header='"y","s","g"'),
    "r table.txt": with_row_names(" ", header='"y" "s" "g"'),
    "aligned.txt": "".join(
        f"  {y or 'NA':<3}\t{s or 'NA':>6}   {g or chr(34) * 2} \n" for y, s, g in CELLS
    ),
    "r quotes.txt": with_row_names(" ", '"y" "s" "g" "note"', r'"a \"b\" c d"'),
    "years.csv": "y,s,g,2024,2023\n" + labels("yes", "no")[6:].replace("\n", ",1,1\n"),
    "spark.csv": "y,s,g,note\n" + CLEAN[6:].replace("\n", ',"a \\"b\\", c"\n'),
    "twice.csv": "".join(f"{y},{s},{g},{s}\n" for y, s, g in CELLS),
    "wide.csv": "".join(f"{'unused column,' * 9000}{line}\n" for line in CLEAN.splitlines()),
    "late accent.csv": ("x,y,s,g\n" + " " * 2**21 + re.sub("(?m)^", ",", CLEAN[6:])).encode(
        "cp1252"
    ),
    "no suffix": gzip.compress(ROWS.write_ndjson().encode(), mtime=0),
    "records.json": ROWS.write_json(),
    "indented.json": json.dumps(ROWS.to_dicts(), indent=2).encode("utf-8-sig"),
    "pandas.json": ROWS.to_pandas().to_json(),
    "columns.json": json.dumps(ROWS.to_dict(as_series=False)),
    "nan elsewhere.jsonl": ROWS.write_ndjson().replace("}", ', "other": NaN, "a/b": [{}]}'),
    "sparse.jsonl": re.sub(r'"\w":null,|,"\w":null', "", ROWS.write_ndjson()),
    "lines.jsonl": ROWS.write_ndjson().replace('"s":null', '"s":"NA"'),
}


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def results(run):
    assert run.status == 0, run.err
    names = "g", "n", "n_missing", "tp", "fp", "roc_auc"
    return [tuple(row[name] for name in names) for row in json.loads(run.out)]


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.thorough
def test_spellings(cli, name):
    write(name, SPELLINGS[name])
    assert results(cli(f"report '{name}' {OPTIONS}")) == EXPECTED


@pytest.mark.parametrize(
    "name", ["clean.csv", "windows.csv", "[packed].CSV.gz", "records.json", "parquet"]
)
def test_standard_input(cli, monkeypatch, name):
    ROWS.write_parquet("parquet")
    if name in SPELLINGS:
        write(name, SPELLINGS[name])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert results(cli(f"report - {OPTIONS}")) == EXPECTED


def test_names_of_files_and_folders_mean_nothing_more(cli, monkeypatch):
    Path("c0=1").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("c0=1").resolve()))
    Path("g=x").mkdir()
    write("g=x/a1.csv", "y,s,g\n1,1,a\n")
    for content in (CLEAN, SPELLINGS["title.csv"]):
        write("g=x/a[1].csv", content)
        assert results(cli(f"report g=x/a[1].csv {OPTIONS}")) == EXPECTED


@pytest.mark.parametrize("form", ["parquet", "csv", "json"])
@pytest.mark.parametrize("pattern", ["out", "'out/*'"])
def test_a_folder_as_spark_writes_it(cli, form, pattern):
    for (g,), part in ROWS.partition_by("g", as_dict=True, include_key=False).items():
        folder = Path(
            "out", "g=" + {None: "__HIVE_DEFAULT_PARTITION__", "Süd": "S%C3%BCd"}.get(g, g)
        )
        folder.mkdir(parents=True)
        getattr(part, "write_ndjson" if form == "json" else f"write_{form}")(
            folder / f"part-0.{form}"
        )
        write(folder / f"part-1.{form}", "")
        write(folder / f".part-0.{form}.crc", b"crc\0")
        write(folder / f"part-2.{form}.gz", gzip.compress(b""))
    write("out/_SUCCESS", "")
    Path("out/_temporary").mkdir()
    write("out/_temporary/part-0.csv", CLEAN)
    Path("out/g=01").rename("elsewhere")
    Path("out/g=01").symlink_to("../elsewhere")
    assert results(cli(f"report {pattern} {OPTIONS}")) == EXPECTED
    Path("out/_delta_log").mkdir()
    for folder in ("out", "out/g=NA", "."):
        assert "is a Delta table" in cli(f"report {folder} {OPTIONS}").err


@pytest.mark.parametrize("separator", ["\t", ",", " ", ";"])
@pytest.mark.parametrize("above", ["", "# made by a script\n"])
def test_no_header(cli, separator, above):
    lines = ["1 1", "1 1", "0 0", "1 0", "0 1", "0 1", "1 1", "0 0"]
    write("rows.txt", above + "\n".join(lines).replace(" ", separator))
    for options in ("--label 0 --pred 1", "--label 1 --pred 2", "--label y --pred p"):
        run = cli(f"report rows.txt {options}")
        assert (run.status, "There seems to be no header: pass --no-header" in run.err) == (1, True)
    run = cli("report rows.txt --no-header --label 1 --pred 2 --format json")
    (row,) = json.loads(run.out)
    assert (row["n"], row["fpr"], row["fnr"]) == (8, 1 / 2, 1 / 4)
    assert ("skipped 1 line above" in run.err) == bool(above)
    assert f"in line {1 + bool(above)}, column 1 is '1', 2 is '1'" in run.err


@pytest.mark.parametrize(
    ("row", "score"),
    [("{y},{s},a|b", 2), ("{y},2026-01-01 10:00,{s}", 3), ('{y},"a \\"b\\", c",{s}', 3)],
)
def test_the_separator_without_a_header(cli, row, score):
    rows = [(1, 0.9), (0, 0.6), (1, 0.4), (0, 0.1)]
    write("rows.txt", "".join(row.format(y=y, s=s) + "\n" for y, s in rows))
    run = cli(f"report rows.txt --no-header --label 1 --score {score} --format json")
    assert json.loads(run.out)[0]["roc_auc"] == 3 / 4


@pytest.mark.parametrize(("header", "score"), [("y,2024,2023", "2024"), ("y,1.0,0.0", "1.0")])
def test_a_number_can_name_a_column(cli, header, score):
    write("rows.csv", f"{header}\nyes,.9,.1\nno,.6,.4\nyes,.4,.6\nno,.1,.9\n")
    run = cli(f"report rows.csv --label y --score {score} --format json")
    assert (json.loads(run.out)[0]["roc_auc"], run.err) == (3 / 4, "")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (",y,p,g\n0,1,.9,a\n1,0,.6,a\n2,0,.6,a\n", "--pred d", "Its columns are 'y', 'p', 'g'"),
        ("y,p,a long name\n1,1,a b c\n0,1,d e f\n", "--pred d", "are 'y', 'p', 'a long name'"),
        ("0,1\n1,1\n0,1\n", "--label 1 --pred 2", "after all, its columns are '0', '1'"),
        ("A 0,9\nB 0,6\n", "--no-header --score 2 --threshold 1", "commas or blanks"),
        ("d\nHigh\nLow\nTotal\n", "--pred d --flagged High", "'Total', which marks a total"),
        ("d\nHigh\nLow\nd\nLow\n", "--pred d --flagged High", "'d', which repeats the header"),
        ("d\nHigh\nLow\n?\n", "--pred d --flagged High", "count as not flagged: '?', 'Low'"),
        ("y,p\n0,0\n1,0\n1,0\n2,1\n", "--label y --score p --positive 2", "whether '0', '1' in"),
        ("y,p\n01,1\n1,0\n2,0\n", "--label y --score p --positive 01", "whether '1', '2' in"),
    ],
)
def test_what_is_said_of_an_odd_table(cli, content, options, message):
    write("rows.csv", content)
    assert message in cli(f"report rows.csv {options}").err


def test_a_long_object_of_columns(cli):
    rows = pl.concat([ROWS] * 5000)
    write("rows.json", rows.to_pandas().to_json())
    assert results(cli(f"report rows.json {OPTIONS}"))[0] == (
        None,
        30000,
        10000,
        15000,
        5000,
        13 / 16,
    )


@pytest.mark.parametrize("column", [0, 1])
def test_a_workbook_without_a_header(cli, column):
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([[1, 1, 1], [0, 1, 1], [1, 0, 1]]):
            sheet.write_row(number, column, row)
    run = cli("report book.xlsx --no-header --label 1 --pred 2 --format json")
    assert "first column is empty" in run.err if column else json.loads(run.out)[0]["fn"] == 1


@pytest.mark.parametrize("encoding", ["cp850", "shift-jis", "utf-16-le", "utf-32"])
def test_an_encoding_is_named_and_never_guessed(cli, encoding):
    names = ["「東」", "「西」、＝"] if encoding == "shift-jis" else ["Mühle", "Möhle"]  # noqa: RUF001
    write(
        "rows.csv",
        "y,s,g\n0,.1,{0}\n1,.9,{0}\n0,.2,{1}\n1,.7,{1}\n".format(*names).encode(encoding),
    )
    if encoding != "utf-32":  # which starts with a mark
        run = cli(f"report rows.csv {OPTIONS}")
        assert (run.status, "--encoding" in run.err) == (1, True)
    run = cli(f"report rows.csv {OPTIONS} --encoding {encoding}")
    assert {row[0] for row in results(run)} == {None, *names}


def test_valid_utf_8_is_never_taken_for_windows_text(cli):
    write("rows.csv", "y,s,g\n" + "0,0.648,ÄÖÜ\n" * 50)
    assert results(cli(f"report rows.csv {OPTIONS}"))[1][0] == "ÄÖÜ"


def test_one_of_two_columns_with_the_same_name(cli):
    write("rows.csv", "y,s,g,s\n1,1,a,0\n0,0,a,1\n")
    assert "Ask for 's#1' or 's#2'" in cli(f"report rows.csv {OPTIONS}").err
    runs = (cli(f"report rows.csv --label y --score 's#{k}' --format json") for k in (1, 2))
    assert [json.loads(run.out)[0]["roc_auc"] for run in runs] == [1, 0]


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ("--label y --flagged high", {"tp": 1, "fp": 1}),
        ("--label y --flagged High --flagged Medium --positive 0", {"tp": 1, "fp": 2}),
        ("--flagged Medium", {"selected": 1}),
        ("--positive Medium", {"selected": 1}),
    ],
)
def test_flagged(cli, options, counts):
    write("rows.csv", "y,band\n1,High\n0,Low\n1,Medium\n0,High\n")
    (row,) = json.loads(cli(f"report rows.csv --pred band {options} --format json").out)
    assert {name: row[name] for name in counts} == counts
    for advised in ("", "--label y", "--label y --positive 1"):
        assert "each with --flagged" in cli(f"report rows.csv --pred band {advised}").err
    assert "'Hihg' never occurs" in cli("report rows.csv --pred band --flagged Hihg").err


def test_plus_and_minus_one(cli):
    write("rows.csv", "y,p\n+1,1\n-1,-1\n+1,-1\n-1,1\n")
    (row,) = json.loads(cli("report rows.csv --label y --pred p --positive 1 --format json").out)
    assert [row[cell] for cell in ("tp", "fp", "fn", "tn")] == [1] * 4


def test_a_percentage_reaches_the_threshold_that_it_equals(cli):
    write("rows.csv", "s\n" + "".join(f"{k}%\n" for k in range(100)))
    for k in (7, 29, 35, 57):
        run = cli(f"report rows.csv --score s --threshold {k / 100} --format json")
        assert json.loads(run.out)[0]["selected"] == 100 - k


def test_error_cells_are_counted(cli):
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(
            [["y", "s", "g"], [1, 0.9, "a"], [0, 0.1, "a"], [1, None, "a"]], 2
        ):
            sheet.write_row(number, 1, row)
        for row, column, error in [(5, 2, "#DIV/0!"), (6, 2, "#N/A"), (3, 5, "#REF!")]:
            sheet.write_formula(row, column, "=1/0", None, error)
    run = cli(f"report book.xlsx {OPTIONS}")
    assert results(run)[0][1:3] == (2, 2)
    assert run.err == (
        "book.xlsx: error cells, such as #DIV/0!, in 's': 2, from row 6. They count as missing.\n"
    )


@pytest.mark.parametrize("option", ["--score g", "--threshold=0.5", "--format csv"])
def test_an_option_given_twice(cli, option):
    run = cli(f"report rows.csv {OPTIONS} {option}")
    assert (run.status, run.err) == (
        2,
        f"Error: {re.split('[ =]', option)[0]} takes one value, and was given twice.\n",
    )


def test_a_gzip_that_expands_too_far(cli, monkeypatch):
    write("rows.csv.gz", gzip.compress(CLEAN.encode() + b"1,1,a\n" * 500_000))
    monkeypatch.setattr("binmetrics.cli.read.text.ALWAYS_UNPACKED", 10**6)
    assert "expands more than 100 times" in cli(f"report rows.csv.gz {OPTIONS}").err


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
        ("Scores\n\nof 2026\n" + CLEAN, "skipped 2 lines above the table, from 'Scores'"),
        (SPELLINGS["r table.csv"], "the row's name: in line 2, column y is '1', s is '0.9'"),
        (SPELLINGS["percent.csv"], "'s' holds percentages, so 90% is 0.9"),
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
        ("a.csv", CLEAN.replace("0.25", "high"), "", "holds 'high', which is not a number"),
        (
            "a.csv",
            CLEAN.replace("0.25", "NaN"),
            "",
            "in line 4, column 's' holds 'NaN', which is not a number",
        ),
        ("a.csv", 'y,s,g\n1,"1,234",a\n0,12,a\n', "", "'1,234', which could have a decimal comma"),
        ("a.csv", "y;s;g\n1;1.234;a\n0;0,5;a\n", "", "'0,5', which could have a decimal comma"),
        ("a.csv", "y,s,g,w\n1,1,a,-2\n", "--weight w", "'-2', which cannot be a weight"),
        ("a.csv", labels("fraud", "ok"), "", "holds 'fraud', 'ok'. Say which is positive"),
        ("a.csv", labels("fraud", "ok"), "--positive bad", "'bad' never occurs"),
        (
            "a.csv",
            CLEAN,
            "--reference g=Nord",
            "never occurs. The cohorts of 'g' are '01', 'NA', 'Süd'",
        ),
        ("a.csv", CLEAN, "--reference Süd", "must be COL=VALUE"),
        ("a.csv", CLEAN + "NaN,1,a\n", "--positive 1", "'NaN', which is not a label"),
        ("a.json", CLEAN, "", "not JSON"),
        ("a.csv", CLEAN + '1,1,"a\n0,0,b\n1,1,c"\n', "", "the stray quote"),
        ("a.csv", 'y,s,g,x\n1,1,a,"a\n0,0,b,b\n1,1,c,c"\n', "", "the stray quote"),
        (
            "a.csv",
            CLEAN.replace("0.25", "25%"),
            "",
            "line 2, column 's' holds '0.9', which has no %",
        ),
        (
            "a.csv",
            "\n" + CLEAN + "\n4,3.5,\n",
            "--positive 1",
            "line 12, column 'y' holds '4', which is the sum",
        ),
        ("a.csv", CLEAN + "2,1,a\n1,1,a\n", "", "line 10, column 'y' holds '2', which alone"),
        ("a.csv", CLEAN * 3, "", "line 10, column 'y' holds 'y'"),
        ("a.csv", CLEAN.replace("y,s", "s,y"), "", "look like scores. --label takes"),
        ("a.csv", "y,s,g\n1,0,9,a\n1,0,8,a\n0,0,1,a\n", "", "line 2 does not have the header's 3"),
        ("a.csv", "g,y,s\na,1,0,9\nb,0,0,15\nc,0,0,1\n", "", "If it has a decimal comma"),
        ("a.csv", CLEAN.encode("cp1252"), "--encoding utf-8", "not valid utf-8. Name its encoding"),
        ("a.csv", CLEAN.encode() + b"1,1,a\n" * 200_000 + b"1,1,\xfc\n", "", "not valid utf-8"),
        (
            "a.csv",
            "y,s,g" + ",x" * 50_000 + "\n",
            "",
            "50,003 columns, more than the limit of 50,000",
        ),
        (
            "a.csv",
            CLEAN + "1,1," + "a" * 10**7 + "\n",
            "",
            "line 10 is longer than the limit of 10 MB",
        ),
        (
            "a.csv",
            CLEAN + "1,1,a\n" * 90 + "1,1," + "a" * 10**7 + "\n",
            "",
            "line 100 is longer than the limit",
        ),
        ("a.csv", CLEAN, "--by G", "twice"),
        ("a.csv", "", "", "empty"),
        ("a.csv", "y,s,g\n", "", "no rows"),
        ("a.csv", "y,s,g\n1,,a\n", "", "All 1 rows have a missing value"),
        ("a.csv", "Title\n" + CLEAN[:-4], "", "line 10 does not have the header's 3 cells"),
        ("a.csv", CLEAN + '1,0.5,"Sü', "", "truncated"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "", "truncated"),
        ("a.parquet", b"PAR1" + bytes(40), "", "truncated"),
        ("a.parquet", b"", "", "empty"),
        ("a.csv.bz2", b"BZh9\x81", "", "an archive, which is not read. Unpack it"),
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
