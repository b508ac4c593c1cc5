"""Several models in one Polars aggregate, and expressions as the keys of a table."""

import polars as pl
import polars.selectors as cs
import pytest
from calls import AT_THRESHOLD, BUDGETS, COHORT_TABLES, OVER_SCORES, TABLES, call
from engines import Polars, assert_same, assert_same_table
from samples import synthetic
from sklearn import metrics

import binmetrics as bm

DATA = synthetic().with_columns(pl.col("s2").clip(0, 1))
CAN = hasattr(pl, "pipe_with_dtype")
several = pytest.mark.skipif(not CAN, reason="This Polars cannot take several columns.")


@several
@pytest.mark.parametrize("name", ["tp", "f1", "fbeta", "rates", *OVER_SCORES, *BUDGETS])
def test_each_model_gets_a_column_of_its_name(name):
    options = {"threshold": 0.5} if name in AT_THRESHOLD else BUDGETS.get(name, {})
    options = options | ({"beta": 2} if name == "fbeta" else {"weight": "w"})
    together = [getattr(bm, name)("y", cs.starts_with("s"), **options)]
    apart = [getattr(bm, name)("y", model, **options).alias(model) for model in ("s", "s2")]
    for query in (
        DATA.select,
        lambda values: DATA.lazy().group_by("g").agg(values).sort("g").collect(),
        lambda values: DATA.select(value.over("g") for value in values),
    ):
        assert_same_table(query(together), query(apart))


@several
def test_models_can_be_named_by_keyword_and_renamed():
    areas = bm.roc_auc(y_true="y", y_score=pl.col("s", "s2")).name.suffix("_auc")
    expected = {f"{s}_auc": metrics.roc_auc_score(DATA["y"], DATA[s]) for s in ("s", "s2")}
    assert_same(DATA.select(areas).row(0, named=True), expected)


@several
def test_mistakes_with_several_models_have_short_messages():
    with pytest.raises(ValueError, match="max_fpr must be"):
        bm.roc_auc("y", cs.float(), max_fpr=2)
    with pytest.raises(ValueError, match=r"\Abinmetrics: y_score must be numeric.{,50}\Z"):
        DATA.select(bm.roc_auc("y", pl.col("s", "g")))
    with pytest.raises(pl.exceptions.ColumnNotFoundError) as caught:
        DATA.select(bm.roc_auc("label", pl.col("s", "s2")))
    assert len(str(caught.value)) < 600


@pytest.mark.skipif(CAN, reason="This Polars can take several columns.")
def test_an_older_polars_says_so_in_a_line():
    with pytest.raises(ValueError, match=r"\APolars \S+ cannot take several columns.*\Z"):
        bm.roc_auc("y", pl.col("s", "s2"))


def test_a_selector_may_be_reduced_to_one_score():
    value = DATA.select(bm.roc_auc("y", pl.max_horizontal(cs.starts_with("s")))).item()
    assert_same(value, metrics.roc_auc_score(DATA["y"], DATA.select("s", "s2").max_horizontal()))


HEAVY = (pl.col("w") > pl.col("w").median()).alias("heavy")
UPPER = pl.col("g").str.to_uppercase()


@pytest.mark.parametrize("name", TABLES)
def test_a_key_may_be_an_expression(name):
    given, stored = {"by": [UPPER, HEAVY]}, {"by": ["g", "heavy"]}
    if name in COHORT_TABLES:
        given, stored = {"by": [HEAVY], "within": UPPER}, {"by": "heavy", "within": "g"}
    engine = Polars(lazy=True)
    expected = call(engine, name, DATA.with_columns(UPPER, HEAVY), **stored)
    assert_same_table(call(engine, name, DATA, **given), expected)


@pytest.mark.parametrize("reference", [True, {"heavy": True}])
@pytest.mark.parametrize(
    "table",
    [
        lambda data, **keys: bm.disparities(data, "y", "p", adjust_for="p2", **keys),
        lambda data, **keys: bm.check_limits(data, "y", "p", require="fpr_ratio<=2", **keys),
    ],
)
def test_expressions_with_a_reference_and_from_pandas(table, reference):
    stored = DATA.with_columns(UPPER, HEAVY)
    expected = table(stored, by="heavy", within="g", reference=reference)
    keys = {"by": HEAVY, "within": UPPER, "reference": reference}
    assert_same_table(table(DATA, **keys), expected)
    assert_same_table(pl.from_pandas(table(DATA.to_pandas(), **keys)), expected, check_dtypes=False)


def test_a_pandas_category_is_restored_only_as_it_stands():
    frame = DATA.to_pandas().astype({"k": "category"})
    assert bm.rate_table(frame, "y", "p", by=pl.col("k"))["k"].dtype == "category"
    parity = bm.rate_table(frame, "y", "p", by=pl.when(pl.col("k") > 1).then(pl.col("k") % 2))["k"]
    assert (parity.dtype, parity.dropna().tolist()) == ("Int64", [0, 1])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"by": ["g", UPPER]}, "'g' twice"),
        ({"by": "g", "within": UPPER}, "by and within both name 'g'"),
        ({"by": HEAVY.alias("n")}, "also an output column"),
        ({"by": cs.string()}, "by takes no selector"),
        ({"by": [1]}, "an expression or a list of them, not int"),
    ],
)
def test_bad_keys(keys, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bm.bias_auc(DATA, "y", "s", **keys)
