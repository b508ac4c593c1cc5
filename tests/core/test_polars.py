"""The expressions in each of Polars' contexts."""

import pickle

import polars as pl
import pytest
from calls import OVER_SCORES
from engines import assert_same
from samples import synthetic

import binmetrics as bm

DATA = synthetic(90).with_row_index("t").with_columns(pl.col("t").cast(pl.Int64))
METRICS = [
    pytest.param(expression, id=f"{expression.meta.output_name()}-{weight}")
    for weight in (None, "w")
    for expression in (
        bm.tp("y", "p", weight=weight),
        bm.mcc("y", "s", threshold=0.5, weight=weight),
        bm.rates("y", "p", weight=weight),
        *(getattr(bm, name)("y", "s", weight=weight) for name in OVER_SCORES),
    )
]


def alone(metric, rows):
    return rows.select(metric).item()


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    if request.param == "eager":
        return lambda query: query(DATA)
    return lambda query: query(DATA.lazy()).collect(engine=request.param)


@pytest.mark.parametrize("metric", METRICS)
def test_contexts(run, metric):
    def results(query):
        return run(query)[:, -1]

    assert_same(results(lambda rows: rows.with_columns(metric)), [alone(metric, DATA)] * 90)
    by_group = {g: alone(metric, DATA.filter(g=g)) for g in "abc"}
    assert_same(
        results(lambda rows: rows.with_columns(metric.over("g"))), [by_group[g] for g in DATA["g"]]
    )
    assert_same(
        results(lambda rows: rows.group_by_dynamic("t", every="30i").agg(metric)),
        [alone(metric, DATA.slice(start, 30)) for start in (0, 30, 60)],
    )
    assert_same(
        results(lambda rows: rows.rolling("t", period="20i").agg(metric))[::11],
        [alone(metric, DATA[max(0, end - 19) : end + 1]) for end in range(0, 90, 11)],
    )


@pytest.mark.parametrize("metric", [bm.tpr("k", "p"), bm.roc_auc("k", "s")])
def test_bad_data_raises_in_every_context(run, metric):
    for query in (
        lambda rows: rows.select(metric.over("g")),
        lambda rows: rows.group_by("g").agg(metric),
        lambda rows: rows.rolling("t", period="20i").agg(metric),
    ):
        with pytest.raises(ValueError, match=r"^binmetrics: y_true"):
            run(query)


def test_columns_can_be_expressions():
    data = pl.DataFrame({"y": ["fraud", "ok", "fraud", "ok", "ok"], "s": [0.9, 0.2, 0.4, 0.6, 0.1]})
    fraud = pl.col("y") == "fraud"
    assert_same(alone(bm.roc_auc(fraud, "s"), data), 5 / 6)
    assert_same(alone(bm.roc_auc(fraud, -pl.col("s"), weight=pl.lit(2)), data), 1 / 6)
    assert alone(bm.fp(fraud, "s", threshold=pl.col("s").median()), data) == 1


def test_constant_inputs_count_once_for_each_row():
    result = DATA.group_by("g").agg(
        pl.len(), bm.positives(pl.lit(1), "p"), bm.roc_auc("y", pl.lit(0.5))
    )
    assert result["positives"].to_list() == result["len"].to_list()
    assert set(result["roc_auc"]) == {0.5}


def test_an_expression_in_a_table_sees_all_rows():
    table = bm.rate_table(DATA, "y", "s", threshold=pl.col("s").median(), by="g")
    assert table.equals(bm.rate_table(DATA, "y", "s", threshold=DATA["s"].median(), by="g"))


def test_a_lazy_table_reads_nothing_until_collected():
    plan = bm.auc_table(DATA.lazy(), "k", "s")
    with pytest.raises(ValueError, match="y_true"):
        plan.select("n").collect()


def test_rates_stream_from_parquet(tmp_path):
    DATA.write_parquet(tmp_path / "rows.parquet")
    rows = pl.scan_parquet(tmp_path / "rows.parquet")
    for query in (
        rows.group_by("g").agg(bm.rates("y", "s", threshold=0.5, weight="w")),
        bm.rate_table(rows, "y", "p", by="g"),
    ):
        graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
        assert "group-by" in graph
        assert "in-memory-map" not in graph


def test_functions_and_expressions_pickle():
    assert pickle.loads(pickle.dumps(bm.recall)) is bm.recall
    assert alone(pickle.loads(pickle.dumps(bm.f1("y", "p"))), DATA) == alone(bm.f1("y", "p"), DATA)


def test_inputs_that_are_all_constant_count_once_for_each_row(run):
    yes = pl.lit(True)
    metrics = [bm.tp(yes, yes), bm.fn(yes, pl.lit(0.2), threshold=0.5, weight=pl.lit(2))]
    metrics += [bm.average_precision(yes, pl.lit(1)), bm.brier_score(yes, pl.lit(0.5))]
    assert run(lambda rows: rows.select(metrics)).row(0) == (90, 180, 1, 0.25)
    assert run(lambda rows: rows.clear().select(metrics)).row(0) == (0, 0, None, None)
    groups = run(lambda rows: rows.group_by("g").agg(pl.len(), *metrics))
    assert groups["tp"].to_list() == groups["len"].to_list()
    assert pl.select(metrics).row(0) == (1, 2, 1, 0.25)
    assert run(lambda rows: bm.rate_table(rows, yes, yes))["n"].item() == 90
    assert run(lambda rows: bm.auc_table(rows.clear(), yes, pl.lit(1)))["n"].item() == 0


def test_inputs_may_have_a_length_of_their_own():
    assert pl.select(bm.tp(pl.lit(DATA["y"]), pl.lit(DATA["p"]))).equals(
        DATA.select(bm.tp("y", "p"))
    )
    some = DATA.select(bm.tp(pl.col("y").head(9), pl.col("p").head(9)))
    assert some.equals(DATA.head(9).select(bm.tp("y", "p")))


@pytest.mark.parametrize(
    ("argument", "metric"),
    [
        ("y_true", bm.confusion_counts(pl.col("y").shuffle(), "p")),
        ("y_pred", bm.tpr("y", pl.col("s").shuffle(), threshold=0.5)),
        ("threshold", bm.f1("y", "s", threshold=pl.col("s").shuffle())),
        ("y_score", bm.roc_auc("y", pl.when(pl.col("p").shuffle()).then(1))),
        ("weight", bm.log_loss("y", "s", weight=pl.col("w").shuffle())),
    ],
)
def test_an_unseeded_shuffle_is_refused(run, argument, metric):
    for query in (lambda rows: rows.select(metric), lambda rows: rows.group_by("g").agg(metric)):
        with pytest.raises(ValueError, match=f"{argument} gives other values.*with_columns"):
            run(query)


def test_a_seeded_shuffle_and_a_tables_are_drawn_once(run):
    shuffled = pl.col("y").shuffle(seed=1)
    expected = DATA.with_columns(shuffled).select(bm.roc_auc("y", "s"))
    assert run(lambda rows: rows.select(bm.roc_auc(shuffled, "s"))).equals(expected)
    row = run(lambda rows: bm.rate_table(rows, pl.col("y").shuffle(), "p")).row(0, named=True)
    assert (row["n"], row["tp"] + row["fn"]) == (90, DATA["y"].sum())
