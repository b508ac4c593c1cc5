"""Python, SQL, the reference page and these tests know the same functions."""

import inspect
import re
from itertools import product

import duckdb
import polars as pl
import pytest
from calls import ALIASES, AT_THRESHOLD, BUDGETS, OVER_SCORES, PUBLIC, RATES, TABLES
from pages import ROOT

import binmetrics as bm
from benchmarks.__main__ import TUNED
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._inference import tuned


@pytest.fixture(scope="module")
def macros(con):
    query = "SELECT function_name, parameters, comment FROM duckdb_functions() WHERE NOT internal"
    return {name: (parameters, comment) for name, parameters, comment in con.sql(query).fetchall()}


def test_sql_has_the_same_names(macros):
    public = {name for name in macros if not name.startswith("_bm_")}
    assert public == PUBLIC | {"binmetrics_version", "binmetrics_help"}


def test_sql_has_the_same_arguments(macros):
    for name in PUBLIC:
        assert macros[name][0] == list(inspect.signature(getattr(bm, name)).parameters), name


def test_no_macro_is_written_twice():
    names = re.findall(r"^CREATE OR REPLACE MACRO (\S+?)\(", bm.sql_script(), flags=re.MULTILINE)
    assert len(names) > 100
    assert {name for name in names if names.count(name) > 1} == set()


def test_no_macro_shadows_a_built_in(macros):
    with duckdb.connect() as bare:
        built_in = bare.sql("SELECT function_name FROM duckdb_functions()").fetchall()
    assert not set(macros) & {name for (name,) in built_in}


def test_the_reference_has_the_same_names():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    first_cells = re.findall(r"^\| (`.*?) \|", page, flags=re.MULTILINE)
    assert {name for cell in first_cells for name in re.findall(r"`(\w+)", cell)} == PUBLIC


def test_the_reference_says_which_table_takes_which_argument():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    header, _, *rows = page[page.index("| Tables | `by` |") :].split("\n\n")[0].splitlines()
    arguments, listed = re.findall(r"`(\w+)`", header), {}
    for row in rows:
        names, *cells = row.strip("|").split("|")
        taken = {argument for argument, cell in zip(arguments, cells, strict=True) if "yes" in cell}
        listed |= dict.fromkeys(re.findall(r"`(\w+)`", names), taken)
    parameters = {name: inspect.signature(getattr(bm, name)).parameters for name in PUBLIC}
    assert listed == {
        name: {*own} & {*arguments} for name, own in parameters.items() if "data" in own
    }


def test_every_rate_reaches_its_range_and_stays_in_it():
    tables = pl.DataFrame(product([0, 1e-9, 1.0], repeat=4), Counts._fields, orient="row")
    for metric in CATALOG.rates:
        values = tables.select(metric.of(Counts.read())).to_series().clip(-1e6, 1e6)
        least, most = metric.range
        assert (values.min(), values.max()) == pytest.approx((least, min(most, 1e6))), metric.name


def test_the_tests_know_every_name():
    assert {
        *AT_THRESHOLD,
        *OVER_SCORES,
        *BUDGETS,
        *TABLES,
        "rates_from_counts",
        "confusion_cell",
        "bootstrap",
        "find_slices",
        "check_limits",
    } == PUBLIC


def test_sql_has_the_same_catalog(con):
    [(entries, fields)] = con.sql("SELECT _bm_catalog(), _bm_rates(1, 2, 4, 8)").fetchall()
    assert list(fields)[4:] == [entry["name"] for entry in entries][: len(RATES)] == RATES
    assert {entry["name"] for entry in entries} == {metric.name for metric in CATALOG.values()}
    counts = Counts(*(pl.lit(fields[cell]) for cell in Counts._fields))
    for entry in entries:
        metric = CATALOG[entry["name"]]
        for fact in ("kind", "method", "paired"):
            assert entry[fact] == getattr(metric, fact)
        assert (entry["needs"], entry["parts"] or []) == (list(metric.needs), list(metric.parts))
        assert entry["better"] == metric.better
        assert bool(entry["ignores_prevalence"]) == metric.ignores_prevalence
        assert tuple(entry["range"] or (0, 1)) == metric.range
        assert (entry["aliases"] or []) == [a for a, name in ALIASES.items() if name == metric.name]
        size = pl.select(metric.size(counts)).item() if metric.denominator else 0
        assert sum(fields[cell] for cell in entry["denominator"] or []) == size
        events = sum(fields[cell] for cell in entry["numerator"] or [])
        assert events == pytest.approx(fields.get(metric.name, 0) * size)


def test_the_better_direction_is_that_of_a_better_model():
    good, bad = Counts(*map(pl.lit, (8, 2, 2, 8))), Counts(*map(pl.lit, (3, 7, 7, 3)))
    for metric in CATALOG.rates:
        change = pl.select((metric.of(good) - metric.of(bad)).sign()).item()
        assert change == {"higher": 1, "lower": -1, None: 0}[metric.better], metric.name


def test_sql_files_are_named_after_their_layer_and_module():
    layers = ["core", "kernels", "metrics", "inference", "cohorts", "verdicts"]
    only_in_sql = {"version", "help", "lookups", "prevalence", "lists"}
    files = [file.stem.split("_", 2) for file in (ROOT / "sql").glob("*.sql")]
    assert len({number for number, _, _ in files}) == len(files)
    for number, layer, name in files:
        assert (len(number), layer) == (3, layers[int(number[0]) - 1])
        modules = {path.stem for path in (ROOT / "src" / "binmetrics" / f"_{layer}").rglob("*")}
        assert (name in modules) != (name in only_in_sql), name


def test_both_engines_have_the_same_tuned_numbers(con):
    numbers = {name: value for name, value in vars(tuned).items() if name.isupper()}
    assert {name for names in TUNED.values() for name in names} == set(numbers)
    calls = ", ".join(f"_bm_{name.lower()}()" for name in numbers)
    assert con.sql(f"SELECT {calls}").fetchall() == [tuple(numbers.values())]


@pytest.mark.skipif(pl.__version__ < "2", reason="Polars 1 marks more as unstable.")
def test_what_polars_marks_as_unstable_stays_in_one_module():
    unstable = {"collect(engine", "pl.collect_all", "polars.io.plugins"}
    for prefix, module in {"pl": pl, "cs": pl.selectors}.items():
        for name in module.__all__:
            summary = (getattr(module, name).__doc__ or "").partition("Parameters\n")[0]
            if "**unstable**" in summary:
                unstable.add(f"{prefix}.{name}")
    assert {"pl.Int128", "pl.row_index"} <= unstable
    pattern = "|".join(rf"\b{re.escape(name)}\b" for name in unstable)
    files = (ROOT / "src").rglob("*.py")
    using = [one.name for one in files if re.search(pattern, one.read_text(encoding="utf-8"))]
    assert using == ["unstable.py"]


def test_sql_lines_stay_within_120_characters():
    for file in [*(ROOT / "sql").glob("*.sql"), ROOT / "src" / "binmetrics" / "_dbt.sql"]:
        lines = file.read_text(encoding="utf-8").splitlines()
        assert [line for line in lines if len(line) > 120] == [], file.name


def test_the_catalog_knows_which_rates_ignore_prevalence():
    seen, rarer = Counts(*map(pl.lit, (8, 3, 2, 7))), Counts(*map(pl.lit, (8, 30, 2, 70)))
    for metric in CATALOG.rates:
        is_same = pl.select(metric.of(seen).is_close(metric.of(rarer))).item()
        assert is_same == metric.ignores_prevalence, metric.name
