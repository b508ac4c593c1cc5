import numpy as np
import polars as pl
import pytest
from engines import ERRORS, DuckDB, Sql, assert_same, assert_same_table
from oracles import critical
from samples import from_counts, messy, repeated, synthetic
from sklearn.metrics import average_precision_score
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

import binmetrics as bm

DATA = synthetic(900)
KINDS = [
    ["recall>=0.5", "selection_rate<=60%", "f1>0.3", "fpr_ratio<=1.25", "tnr_difference>-.2"],
    ["impact_ratio>=0.8", "fnr_change<=0.01", "selection_rate_change<.5", "missing_share<=1e-2"],
    ["gini>=0.1", "roc_auc_difference>=-0.1", "psi<=0.1"],
    ["roc_auc_change>=-0.01", "average_precision_change>=0", "log_loss_change<=0", "slope>0.5"],
]
LIMITS = ["n", "value", "low", "high"]


def checked(engine, data, *require, y_true="y", y_pred="p", **options):
    return engine.table("check_limits", data, y_true, y_pred, require=list(require), **options)


def verdicts(engine, data, *require, **options):
    return checked(engine, data, *require, **options)["verdict"].to_list()


def cohorts(**counts):
    return pl.concat(from_counts(*own, g=name) for name, own in counts.items())


@pytest.mark.parametrize("require", KINDS, ids=lambda require: require[0])
@pytest.mark.parametrize(
    "options",
    [{"weight": "w", "weight_kind": "sampling"}, {"cluster": "id", "within": "half"}],
    ids=["sampling", "clusters"],
)
@pytest.mark.thorough
def test_engines_agree_on_messy_rows(all_engines, require, options):
    score, row = (pl.col("s").cast(pl.Float64) + 3) / 8, pl.row_index()
    data = pl.concat([messy(0, 6)] * 9).with_columns(
        s=score, s2=pl.when(row % 50 > 0).then(score.reverse()), id=row % 17, half=row % 2
    )
    models = {"y_pred": "s", "threshold": 0.4, "previous": "s2", "max_missing": 0.3}
    cohort = {"by": "g", "reference": "segment 1", "flag_is": "adverse"}
    table = checked(all_engines, data, *require, **cohort, **models, **options)
    assert table["passes"].null_count() == 0
    assert table.filter(verdict="unsure")["cause"].null_count() == 0
    table = table.filter(is_overall=False)
    assert table["requirement"].to_list() == require * (table.height // len(require))
    assert table.filter(verdict="unsure")["reason"].null_count() == 0
    assert table["low"].count() > 3


@pytest.mark.further
def test_the_figures_are_those_of_the_tables_at_the_shared_level(all_engines):
    """Three cohorts and all rows make four tests of a figure, and two of a gap."""
    data = synthetic(9000)
    options = {"by": "g", "cluster": "id"}
    level = options | {"confidence": 1 - 0.05 / (4 * 4 + 3 * 2)}
    data = data.with_columns(id=pl.row_index() // 2, p=pl.col("s") >= 0.5)
    rates = bm.rate_intervals(data, "y", "p", metrics="tpr", **level)
    gaps = bm.disparities(data, "y", "p", metrics="fpr", reference="b", **level)
    changes = bm.compare_rates(data, "y", "p", "p2", metrics="fpr", **level)
    expected = {
        "tpr>0": rates,
        "brier_score<1": bm.score_intervals(data, "y", "s", metrics="brier_score", **level),
        "observed_expected<1": bm.calibration_fit(data, "y", "s", **level)[::3],
        "specificity_change>0": changes.with_columns(
            value=-pl.col("difference"), low=-pl.col("high"), high=-pl.col("low")
        ),
        "fpr_ratio<1": gaps.with_columns(value="ratio", low="ratio_low", high="ratio_high"),
        "impact_ratio>0": bm.impact_ratios(data, ~pl.col("p"), **level).rename(
            {"impact_ratio": "value"}
        ),
        "roc_auc_difference>0": bm.auc_disparities(
            data, "y", "s", reference="b", **level
        ).with_columns(value="difference", n=rates["n"]),
    }
    models = {"y_pred": "s", "threshold": 0.5, "previous": "p2", "previous_threshold": 1}
    data = data.cast({"p2": pl.Int8})
    table = checked(
        all_engines, data, *expected, reference="b", flag_is="adverse", **models, **options
    )
    for text, own in expected.items():
        columns = [*LIMITS, "n_clusters"]
        in_cohorts = table.filter(requirement=text, is_overall=False)
        assert_same_table(in_cohorts.select(columns), own.select(columns))
    overall = table.head(4)
    assert overall["requirement"].to_list() == list(expected)[:4]
    assert (overall["g"].null_count(), table["is_overall"].sum()) == (4, 4)
    alone = {"confidence": 1 - 4 * (1 - level["confidence"]), "cluster": "id"}
    assert_same_table(
        overall.drop("g"), checked(all_engines, data, *list(expected)[:4], **models, **alone)
    )


def test_changes_are_paired(all_engines):
    data = synthetic(120).with_columns(s2=pl.when(pl.col("k") > 0).then("s2"))
    require = ["roc_auc_change>0", "brier_score_change<0", "average_precision_change>0"]
    auc, brier, precision = checked(
        all_engines, data, *require, y_pred="s", previous="s2", confidence=0.85
    ).to_dicts()
    paired = bm.compare_auc(data, "y", "s", "s2").row(0, named=True)
    assert_same(auc, {"value": paired["difference"], "low": paired["low"]})
    y, s, s2 = (data.drop_nulls()[name].to_numpy() for name in ("y", "s", "s2"))
    low, high = DescrStatsW((y - s) ** 2 - (y - s2) ** 2).zconfint_mean()
    assert_same(brier, {"n": len(y), "low": low, "high": high, "n_missing": 120 - len(y)})

    def gain(w):
        return np.subtract(*(average_precision_score(y, one, sample_weight=w) for one in (s, s2)))

    value = gain(np.ones(len(y)))
    slopes = np.array([gain(1 + h) - value for h in 1e-6 * np.eye(len(y))]) / 1e-6
    margin = critical(np.inf) * (slopes @ slopes * y.sum() / (y.sum() - 1)) ** 0.5
    assert_same(precision, {"n": y.sum(), "value": value, "high": value + margin}, 1e-5)


@pytest.mark.parametrize(
    ("counts", "require", "options", "verdict"),
    [
        ((0, 4, 0, 0), "fpr<=0.2", {}, "breached"),
        ((0, 4, 0, 0), "fpr<=0.2", {"min_size": 5}, "unsure"),
        ((0, 0, 0, 20), "fpr<=0.4", {}, "holds"),
        ((0, 1, 0, 149), "fpr<=0.001", {}, "unsure"),  # Wilson's lower limit is 0.0012.
        ((0, 1, 0, 40), "fpr<=0", {}, "breached"),
        ((9, 0, 9, 0), "fpr<=0.4", {}, "unsure"),
        ((1, 8, 8, 1), "mcc>=0.5", {}, "unsure"),
        ((1, 8, 8, 1), "mcc>=0.5", {"min_size": 0}, "breached"),
    ],
)
def test_few_rows(all_engines, counts, require, options, verdict):
    assert verdicts(all_engines, from_counts(*counts), require, **options) == [verdict]


def test_few_events_get_exact_limits(all_engines):
    table = checked(all_engines, from_counts(30, 300, 10, 700), "tpr>0.5", "fpr<0.5")
    assert_same(table.row(0)[6:8], proportion_confint(30, 40, 0.025, "beta"), 1e-3)
    assert_same(table.row(1)[6:8], proportion_confint(300, 1000, 0.025, "wilson"))


def test_versions_are_compared_inside_each_channel(all_engines):
    def recalls(channel, **versions):
        return cohorts(**{k: (v[0], 0, v[1], 0) for k, v in versions.items()}).with_columns(
            channel=pl.lit(channel)
        )

    data = pl.concat(
        [
            recalls("app", old=(450, 50), new=(300, 200)),
            recalls("web", old=(800, 1200), new=(1200, 800)),
        ]
    )
    options = {"by": "g", "reference": "old"}
    assert verdicts(all_engines, data, "tpr_difference>=-0.02", **options) == ["holds"] * 2
    table = checked(all_engines, data, "tpr_difference>=-0.02", within="channel", **options)
    assert table.filter(verdict="breached").select("channel", "g").rows() == [("app", "new")]


def test_rows_that_wait_for_their_label(all_engines):
    """Fraud is labelled first, which flatters precision and inflates the share that is flagged."""
    waiting = from_counts(0, 85, 0, 9815).with_columns(y=pl.lit(None, pl.Int64))
    data = pl.concat([from_counts(55, 0, 5, 40), waiting])
    require = ["ppv>=0.9", "selection_rate<=0.02", "tnr<=0.5", "missing_share<=0.99"]
    table = checked(all_engines, data, *require)
    assert table["verdict"].to_list() == ["unsure", "holds", "breached", "holds"]
    ppv, tnr = (f"{share}% of the rows that it needs were left out." for share in (99, 100))
    assert_same(table, {"reason": [ppv, None, tnr, None], "n_missing": [9900, 0, 9900, 9900]})
    assert_same(table["value"], [1.0, 0.014, 1.0, 0.99])
    assert verdicts(all_engines, data, "ppv>=0.9", max_missing=1) == ["holds"]
    without_labels = checked(all_engines, data, "missing_share<=0", y_true=None)
    assert_same(without_labels, {"verdict": ["holds"], "n": [10_000]})


def test_positives_without_a_score_do_not_hide_among_the_negatives(all_engines):
    counts = {"y": [1, 1, 0], "p": [1, None, 0], "k": [200, 2000, 98_000]}
    options = {"weight": "k", "weight_kind": "frequency"}
    table = checked(all_engines, counts, "tpr>=0.8", "fpr<=0.1", **options)
    assert table["verdict"].to_list() == ["unsure", "holds"]
    assert table["reason"][0].startswith("91% of the rows")


def test_a_gap_cannot_hold_on_a_reference_that_lacks_its_rows(all_engines):
    data = cohorts(a=(900, 0, 100, 0), b=(450, 0, 50, 0))
    data = data.with_columns(p=pl.when((pl.col("g") == "b") | (pl.row_index() % 5 > 0)).then("p"))
    assert verdicts(all_engines, data, "tpr_ratio>=0.5", by="g", reference="a") == ["unsure"] * 2


def test_a_gap_is_small_if_its_reference_is(all_engines):
    data = cohorts(a=(0, 1, 0, 19), b=(0, 900, 0, 100))
    options = {"by": "g", "reference": "a"}
    assert verdicts(all_engines, data, "fpr_ratio<=2", **options)[1] == "breached"
    table = checked(all_engines, data, "fpr_ratio<=2", min_size=21, **options)
    assert table.select("verdict", "cause").row(1) == ("unsure", "few_rows")


def test_a_value_on_the_limit_meets_it_only_with_an_equals_sign(all_engines):
    require = [f"missing_share{sign}0" for sign in ("<=", "<", ">=", ">")]
    assert verdicts(all_engines, DATA, *require) == ["holds", "breached"] * 2


def test_a_ratio_to_a_reference_without_events_has_a_lower_limit(all_engines):
    data = cohorts(a=(0, 0, 0, 1000), b=(0, 300, 0, 300), c=(0, 0, 0, 300))
    table = checked(all_engines, data, "fpr_ratio<=1.25", by="g", reference="a")
    assert_same(
        table[1:], {"verdict": ["breached", "unsure"], "value": [None] * 2, "high": [None] * 2}
    )


def test_a_small_cohort_on_top_hides_no_breach_and_is_told(all_engines):
    data = cohorts(a=(18, 0, 11, 0), b=(5000, 0, 5000, 0), c=(3600, 0, 6400, 0))
    options = {"y_true": None, "by": "g", "flag_is": "favourable"}
    row = checked(all_engines, data, "impact_ratio>=0.8", **options).row(2, named=True)
    reason = "The highest rate is that of a small cohort."
    assert_same(row, {"verdict": "breached", "value": 0.36 / (18 / 29), "reason": reason})


@pytest.mark.parametrize(
    ("rows", "moved", "verdict"), [(400, 5, "holds"), (400, 200, "breached"), (30, 5, "unsure")]
)
def test_drift_counts_nulls_and_allows_for_chance(all_engines, rows, moved, verdict):
    counts = {"g": list("aabb"), "s": [0.5, None] * 2, "k": [rows, 4, rows - moved, 4 + moved]}
    data = repeated(pl.DataFrame(counts))
    options = {"y_true": None, "y_pred": "s", "by": "g", "reference": "a"}
    assert verdicts(all_engines, data, "psi<=0.05", **options)[1] == verdict


def test_drift_takes_its_share_of_the_risk(all_engines):
    """Each later cohort alone has a p-value between 0.01 and 0.05."""
    counts = {"g": sorted("abcdef" * 2), "s": [0, 1] * 6, "k": [100, 100, *[78, 122] * 5]}
    data = repeated(pl.DataFrame(counts))
    options = {"y_true": None, "y_pred": "s", "by": "g", "reference": "a"}
    assert verdicts(all_engines, data.head(400), "psi<=0.01", **options)[1] == "breached"
    assert verdicts(all_engines, data, "psi<=0.01", **options)[1:] == ["unsure"] * 5


def test_a_slope_cannot_hold_on_the_few_scores_that_are_not_sure(all_engines):
    sure = from_counts(800, 200, 200, 800).select(y=pl.col("y") == 1, s=pl.col("p") * 1.0)
    table = checked(all_engines, pl.concat([sure, DATA.select("y", "s")]), "slope>0.5", y_pred="s")
    assert_same(table, {"verdict": ["unsure"], "n": [900]})
    assert table["low"].item() > 0.5


@pytest.mark.parametrize(
    ("require", "options", "message"),
    [
        ("tpr", {}, "'tpr' must be like"),
        ("tpr>=1; DROP TABLE t", {}, "DROP TABLE t' must be like"),
        ("mcc_ratio>=1", {}, "'mcc_ratio>=1' names no figure"),
        ("psi_change>=0", {"previous": "p2"}, "'psi_change>=0' names no figure"),
        ("tpr_at_fpr>=0.5", {"y_pred": "s"}, "tpr_at_fpr needs max_fpr"),
        ("roc_auc>=0.5", {"y_pred": "s", "max_fpr": 0.1}, "no other metric takes it"),
        ("tpr>=80", {}, "'tpr>=80' needs a limit that it can reach: 80% is 0.8"),
        ("psi>=0.1", {"by": "g"}, "'psi>=0.1' needs an upper limit"),
        ("tpr>=0.5", {"y_true": None}, "'tpr>=0.5' needs y_true"),
        ("tpr_ratio>=0.5", {}, "'tpr_ratio>=0.5' needs by"),
        ("tpr_change>=0", {}, "'tpr_change>=0' needs previous"),
        ("tpr>=0.5", {"y_pred": "s"}, "'tpr>=0.5' needs a threshold"),
        ("tpr_change>=0", {"previous": "s"}, "'tpr_change>=0' needs a previous_threshold"),
        ("log_loss_change<0", {"y_pred": "s", "previous": "w"}, "previous must hold probabilities"),
        ("tpr>=0.5", {"y_true": "k"}, "y_true must be Boolean"),
        ("tpr>=0.5", {"weight": "w"}, "needs weight_kind"),
        ("tpr>=0.5", {"confidence": 95}, "confidence must"),
        ("tpr>=0.5", {"max_missing": 10}, "max_missing must"),
        ("tpr>=0.5", {"flag_is": "bad"}, "flag_is must be one of"),
        ("tpr>=0.5", {"strict": "yes"}, "strict must be"),
        ("tpr_ratio>=0.5", {"by": "g", "reference": "z"}, "occurs nowhere"),
    ],
)
def test_mistakes_are_named(tables, require, options, message):
    with pytest.raises(ERRORS, match=message):
        checked(tables, DATA, require, **options)


def test_no_requirement_is_a_mistake(tables):
    with pytest.raises(ERRORS, match="require must list at least one"):
        checked(tables, DATA)


def test_sql_takes_expressions_and_one_bare_requirement(con):
    columns = Sql("k > 1"), Sql("s > (SELECT median(s) FROM test_rows)")
    table = DuckDB(con).table("check_limits", DATA, *columns, require=" TPR >= 40 % ")
    flagged = pl.col("s") > pl.col("s").median()
    assert_same_table(table, bm.check_limits(DATA, pl.col("k") > 1, flagged, require="TPR >= 40 %"))
