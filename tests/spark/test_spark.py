"""Real Spark, with two executor processes on loopback, against Polars."""

import math
import shutil
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from calls import COHORT_TABLES, TABLES
from engines import assert_same_table
from pages import BLOCK, ROOT, failed_examples
from samples import synthetic

import binmetrics as bm

pyspark = pytest.importorskip("pyspark", reason="The Spark tests need the spark extra, and Java.")
spark = pytest.importorskip("binmetrics.spark")
pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(not shutil.which("java"), reason="The Spark tests need Java."),
    pytest.mark.filterwarnings("ignore:::pyspark", "ignore::ResourceWarning"),
]

KEY = "a.b `c`"
DATA = synthetic().with_columns(
    pl.when(pl.col("g") != "c").then("y"),
    pl.when(pl.col("w") > 0.2).then(pl.col("s").replace(0.5, math.inf)),
    pl.when(pl.col("w") < 4).then("g").alias(KEY),
    k=pl.when(pl.col("k") < 3).then("k"),
)


@pytest.fixture(scope="module")
def session():
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        environment.setenv("SPARK_SCALA_VERSION", "2.13")
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        environment.setenv("PYSPARK_PYTHON", sys.executable)
        options = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
        builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
        with builder.config(map=options).getOrCreate() as started:
            yield started


def rows_of(session, data):
    return session.createDataFrame(data.to_arrow()).repartition(4)


def assert_as_polars(session, name, data, *columns, **options):
    function, rows = getattr(bm, name), rows_of(session, data)
    if hasattr(spark, name):
        result = getattr(spark, name)(rows, *columns, **options)
    else:
        result = spark.per_segment(function, rows, *columns, **options)
    assert_same_table(pl.DataFrame(result.toArrow()), function(data, *columns, **options))


def test_the_examples_in_the_docs(session, capsys):
    page = (ROOT / "docs" / "spark.md").read_text(encoding="utf-8")
    names = {"spark": session, "bm": bm, "pl": pl}
    for _, code in BLOCK.findall(page):
        exec(code.replace("examples/", f"{ROOT}/examples/"), names)
    rows = pl.read_csv(ROOT / "examples" / "transactions.csv")
    auc = bm.auc_table(rows, "label", "score", by="region")["roc_auc"][0]
    assert str(auc)[:12] in capsys.readouterr().out

    new, old = pl.col("score") >= 0.5, pl.col("old_score") >= 0.5
    options, gate = {"by": "age", "cluster": "customer"}, names["rules"] | {"previous": old}
    for name, expected in {
        "gate": bm.check_limits(rows, "label", new, **gate, **options),
        "gaps": bm.disparities(rows, "label", new, **options),
        "paired": bm.compare_rates(rows, "label", new, old, **options),
        "rates": bm.rate_intervals(rows, "label", new, **options),
    }.items():
        assert_same_table(names[name], expected, check_dtypes=False)


@pytest.mark.parametrize("name", spark.__all__)
def test_the_docstrings_example(session, name):
    assert not failed_examples(getattr(spark, name), spark=session)


def test_two_executors_do_the_work(session):
    def process(_):
        time.sleep(0.5)
        return Path.cwd()  # each executor has a folder of its own

    tasks = session.sparkContext.parallelize(range(8), 8).map(process)
    assert any(len(set(tasks.collect())) == 2 for _ in range(10))


@pytest.mark.parametrize("name", ["rate_table", "auc_table", "tally"])
@pytest.mark.parametrize("options", [{}, {"by": [KEY, "p2"], "weight": "k"}])
@pytest.mark.parametrize("data", [DATA, DATA.clear()], ids=["rows", "no rows"])
def test_tables(session, name, options, data):
    assert_as_polars(session, name, data, "y", "s", **TABLES[name][1], **options)


@pytest.mark.parametrize(
    "name",
    [n for n, (columns, _) in TABLES.items() if len(columns) == 2 and n not in COHORT_TABLES],
)
def test_any_table_per_segment(session, name):
    options = {k: v for k, v in TABLES[name][1].items() if k != "weight_kind"}
    data = DATA.with_columns(pl.col("s").clip(0, 1), p=pl.col("p").cast(pl.Int8))
    assert_as_polars(session, name, data, *TABLES[name][0], by="g", **options)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(6, 3)])
def test_scores_on_the_grid_and_the_threshold(session, dtype):
    scores = pl.Series([f"{k / 1000:.3f}" for k in range(-300, 1001)]).cast(dtype)
    data = pl.DataFrame({"y": 1, "s": scores, "t": 0.7})
    assert_as_polars(session, "tally", data, "y", "s", decimals=2)
    assert_as_polars(session, "rate_table", data, "y", "s", threshold="t")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [2, 0]}, "y_true must be Boolean"),
        ({"y": ["1", "0"]}, "y_true must be Boolean"),
        ({"y": [None, 0], "s": [math.nan, 0.5]}, "y_score contains NaN"),
        ({"s": ["1", "0"]}, "y_score must be numeric"),
        ({"s": [None, 0.5], "w": [-1, 1]}, "weight must not be"),
        ({"w": [math.nan, 1.0]}, "weight must not be"),
    ],
)
def test_bad_data(session, columns, message):
    rows = rows_of(session, pl.DataFrame({"y": [1, 0], "s": [1, 0], "w": [1, 1]} | columns))
    with pytest.raises(
        (ValueError, pyspark.errors.PySparkException), match=f"binmetrics: {message}"
    ):
        spark.tally(rows, "y", "s", weight="w").count()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (bm.bias_auc, {"by": "g"}, "compares segments"),
        (bm.score_drift, {"by": "g", "reference": "a"}, r"^score_drift compares .*F.lit\(True\)"),
        (bm.compare_auc, {"score_b": "s2"}, "^compare_auc needs columns .* on the rows.$"),
        (bm.compare_models, {"scores": ["s", "s2"]}, "^compare_models needs columns"),
        (bm.roc_auc, {}, "^roc_auc is an expression"),
        (bm.auc_interval, {"weight": "w", "weight_kind": "sampling"}, "no other kind survives"),
        (bm.auc_interval, {"cluster": "id"}, "does not survive"),
        (bm.auc_interval, {"weight": "w"}, "needs weight_kind"),
        (bm.auc_table, {"max_fpr": 2}, "max_fpr must be in"),
        (bm.auc_table, {"by": "nope"}, "nope"),
        (bm.auc_table, {"by": "n"}, "also an output column"),
    ],
)
def test_bad_arguments_raise_at_the_call(session, function, options, message):
    rows = rows_of(session, DATA.with_columns(n=1))
    with pytest.raises(ValueError, match=message):
        spark.per_segment(function, rows, "y", "s", **options)


@pytest.mark.parametrize("zone", ["UTC", "Etc/UTC", "Europe/Berlin"])
def test_timestamps_as_keys_in_any_session_zone(session, zone):
    hour = pl.datetime(2026, 1, 1, pl.col("p").cast(pl.Int8), time_zone="UTC")
    data = synthetic().with_columns(hour=hour, nested=pl.struct(hour=hour))
    session.conf.set("spark.sql.session.timeZone", zone)
    try:
        assert_as_polars(session, "auc_table", data, "y", "s", by=["hour", "nested"])
    finally:
        session.conf.unset("spark.sql.session.timeZone")
