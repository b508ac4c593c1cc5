"""The law of the catalog: each metric goes through everything that takes one, in both engines."""

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic

import binmetrics as bm
from binmetrics._core.catalog import CATALOG
from binmetrics._core.metric import Metric

DATA = synthetic(900).with_columns(
    pl.col("s", "s2").clip(0.01, 0.99), id=pl.row_index() // 3, h=pl.row_index() % 2
)
KINDS = {kind: CATALOG.of_kind(kind) for kind in ("rate", "score", "fit")}
MAX_FPR = 0.2
LIMITS = ["value", "low", "high"]
DESIGNS = [
    {},
    pytest.param({"weight": "w", "weight_kind": "sampling"}, marks=pytest.mark.thorough),
    pytest.param({"cluster": "id"}, marks=pytest.mark.thorough),
]


def intervals(engine, kind, data, output="s", **options):
    names = [metric.name for metric in KINDS[kind]]
    name, more = {
        "rate": ("rate_intervals", {"metrics": names, "threshold": 0.5}),
        "score": ("score_intervals", {"metrics": names, "max_fpr": MAX_FPR}),
        "fit": ("calibration_fit", {}),
    }[kind]
    return engine.table(name, data, "y", output, **more, **options)


@pytest.mark.parametrize("kind", ["rate", "score"])
def test_the_aggregate_the_table_and_the_interval_agree(all_engines, kind):
    limits = intervals(all_engines, kind, DATA).rows_by_key("metric", named=True, unique=True)
    table = all_engines.row("rate_table", DATA, "y", "s", threshold=0.5)
    table |= all_engines.row("auc_table", DATA, "y", "s")
    table |= all_engines.row("calibration_table", DATA, "y", "s")
    for metric in KINDS[kind]:
        options = {"threshold": 0.5} if kind == "rate" else {}
        options |= {"max_fpr": MAX_FPR} if "max_fpr" in metric.needs else {}
        value, row = all_engines.value(metric.name, DATA, "y", "s", **options), limits[metric.name]
        assert_same([row["value"], table.get(metric.name, value)], [value, value])
        assert metric.range[0] <= row["low"] < value < row["high"] <= metric.range[1]


def test_an_interval_at_a_prevalence_is_around_the_tables_value(all_engines):
    names = [one.name for one in CATALOG.rates if not one.lacks_interval(0.01, is_paired=False)]
    options = {"threshold": 0.5, "prevalence": 0.01}
    table = all_engines.row("rate_table", DATA, "y", "s", **options)
    limits = all_engines.table("rate_intervals", DATA, "y", "s", metrics=names, **options)
    assert_same(limits["value"], [table[name] for name in names])
    assert limits.select(pl.col("value").is_between("low", "high").all()).item()


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: next(iter(design), "plain"))
@pytest.mark.parametrize("kind", KINDS)
def test_every_form_of_requirement(all_engines, kind, design):
    """A gap or a change has the value of its two sides, and MOVER's limits unless it is paired."""
    data = DATA.with_columns(pl.when(pl.row_index() % 40 > 0).then("s2"))
    forms = [
        (metric, suffix)
        for metric in KINDS[kind]
        for suffix in ["", "_difference", "_change", *["_ratio"] * metric.has_ratio]
    ]
    options = {"by": "h", "reference": 0, "threshold": 0.5, "previous": "s2", **design}
    options |= {"max_fpr": MAX_FPR} if kind == "score" else {}
    require = [f"{metric.name}{suffix}>=0" for metric, suffix in forms]
    gate = all_engines.table("check_limits", data, "y", "s", require=require, **options)
    assert gate.filter(pl.col("h").ne_missing(0))["high"].null_count() == 0

    tests = sum(1 if suffix in ("_difference", "_ratio") else 3 for _, suffix in forms)
    level = design | {"by": "h", "confidence": 1 - 0.05 / tests}
    polars, paired = all_engines.engines[0], data.drop_nulls("s2")
    plain, new, old = (
        intervals(polars, kind, rows, output, **level).rows_by_key(["metric", "h"], named=True)
        for rows, output in [(data, "s"), (paired, "s"), (paired, "s2")]
    )
    for (metric, suffix), row in zip(forms, gate.filter(h=1).to_dicts(), strict=True):
        (a,), (b,) = plain[metric.name, 1], plain[metric.name, 0]
        if suffix == "_change":
            (a,), (b,) = new[metric.name, 1], old[metric.name, 1]
        values = {"": a["value"], "_ratio": a["value"] / b["value"]}
        assert_same(row["value"], values.get(suffix, a["value"] - b["value"]))
        assert row["low"] < row["value"] < row["high"]
        # A rate's limits in the gate are exact ones.
        is_general = not (metric.paired if suffix == "_change" else metric.method == "auc")
        if kind != "rate" and suffix in ("_difference", "_change") and is_general:
            margin = np.hypot(a["value"] - a["low"], b["high"] - b["value"])
            assert_same(row["low"], row["value"] - margin)


def test_a_gini_has_twice_the_gaps_and_changes_of_the_auc(all_engines):
    require = [
        f"{name}_{form}>=0" for form in ("difference", "change") for name in ("roc_auc", "gini")
    ]
    options = {"require": require, "by": "h", "reference": 0, "previous": "s2", "cluster": "id"}
    gate = all_engines.table("check_limits", DATA, "y", "s", **options).filter(h=1).select(LIMITS)
    assert_same_table(gate[1::2], gate[::2] * 2)


def test_a_ratio_of_ginis_allows_for_a_negative_one(all_engines):
    data = DATA.with_columns(s=pl.when(h=1).then(pl.col("s").shuffle(0)).otherwise("s"))
    options = {"require": "gini_ratio>=0.8", "by": "h"}
    gini = bm.score_intervals(data, "y", "s", metrics="gini", by="h")
    row = all_engines.table("check_limits", data, "y", "s", reference=0, **options).row(
        1, named=True
    )
    assert_same(row, {"verdict": "breached", "low": gini["low"][1] / gini["low"][0]})
    # The reference's interval now reaches below 0, and the other cohort's scores are reversed.
    weak = data.with_columns(
        s=pl.when(h=0).then(-pl.col("s")).otherwise(pl.col("s") + pl.col("y") / 50)
    )
    gini = bm.score_intervals(weak, "y", "s", metrics="gini", by="h")
    assert gini["low"][1] < 0 < gini["value"][1]
    gate = all_engines.table("check_limits", weak, "y", "s", reference=1, **options)
    expected = {"verdict": "breached", "low": -np.inf, "high": gini["high"][0] / gini["high"][1]}
    assert_same(gate.row(0, named=True), expected)


@pytest.mark.parametrize("name", ["slope_change", "intercept_difference"])
def test_the_rows_that_the_other_side_cannot_use_count_as_missing(all_engines, name):
    certain = pl.when(pl.row_index() % 3 == 0).then(pl.col("s").round()).otherwise("s")
    data = DATA.with_columns(s2=certain, s=pl.when(h=0).then(certain).otherwise("s"))
    options = {"by": "h", "reference": 0, "previous": "s2", "require": f"{name}>=-9"}
    row = all_engines.table("check_limits", data, "y", "s", **options).row(-1, named=True)
    assert_same(row, {"h": 1, "verdict": "unsure", "cause": "missing"})


def test_only_the_model_that_has_a_loss_needs_probabilities(all_engines):
    options = {"require": ["ks_change>=-1", "brier_score<=1", "log_loss<=9"], "previous": "s2"}
    gate = all_engines.table(
        "check_limits", DATA.with_columns(s2=100 * pl.col("s")), "y", "s", **options
    )
    assert_same(gate.row(0, named=True), {"value": 0.0, "passes": True})


@pytest.mark.parametrize("metric", KINDS["score"], ids=lambda metric: metric.name)
def test_every_score_has_a_leaderboard(all_engines, metric):
    data = synthetic(6000).with_columns(s2=pl.col("s").shuffle(0), s3="s")
    options = {"max_fpr": MAX_FPR} if "max_fpr" in metric.needs else {}
    models = ["s2", "s", "s3"]
    board = all_engines.table(
        "compare_models", data, "y", scores=models, metric=metric.name, **options
    )
    values = [data.select(getattr(bm, metric.name)("y", one, **options)).item() for one in models]
    assert_same(board, {"model": ["s", "s3", "s2"], "could_be_best": [True, True, False]})
    assert_same(board["difference"], [0.0, 0.0, values[0] - values[1]])


def test_paired_rates_take_aliases_and_complements(all_engines):
    table = all_engines.table(
        "compare_rates", DATA, "y", "p", "p2", metrics=["recall", "fnmr", "fmr", "specificity"]
    )
    complements = table[::2].select(
        1 - pl.col("value_a"), low=-pl.col("high"), high=-pl.col("low"), p_value="p_value"
    )
    assert_same(table[1::2].select("value_a", "low", "high", "p_value").rows(), complements.rows())


def test_a_rate_can_do_without_the_column_that_it_does_not_need(engine):
    data = {"y": [1, 0, None, 0], "s": [0.9, None, 0.8, 0.1]}
    assert_same(engine.value("selection_rate", data, None, "s", threshold=0.5), 2 / 3)
    assert_same(engine.value("prevalence", data, "y", None), 1 / 3)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("auc", "roc_auc"),
        ("recal", "recall"),
        ("mcc_ratio", "mcc"),
        ("fpr_raito", "fpr_ratio"),
        ("gini_chnage", "gini_change"),
        ("breir_score", "brier_score"),
    ],
)
def test_an_unknown_requirement_gets_the_nearest_name(tables, name, nearest):
    with pytest.raises(ERRORS, match=rf"'{name}>=0' names no figure\. Try {nearest}\."):
        tables.table("check_limits", DATA, "y", "p", require=f"{name}>=0")


def test_an_entry_that_lacks_a_piece_is_an_error():
    with pytest.raises(TypeError, match="needs a denominator, or else a method"):
        CATALOG.rate("Trial")(lambda counts: counts.tp)
    with pytest.raises(TypeError, match="'needs' and 'method'"):
        Metric(name="trial", title="Trial", kind="score")
