import datetime
import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from calls import INTERVAL_TABLES, call
from engines import ERRORS, DuckDB, Sql, assert_same, assert_same_table
from oracles import (
    Sampled,
    Share,
    critical,
    difference_limits,
    events_and_bases,
    margin,
    obuchowski,
    ratio_limits,
    variance_if_alike,
)
from samples import repeated, synthetic
from scipy import stats
from scipy.special import expit, logit

import binmetrics as bm
from binmetrics._inference.student import student_critical_value, student_p

# Clusters are uneven, span cohorts, and shift the scores of all their rows.
DATA = synthetic(400).with_columns(pl.col("s", "s2") + (pl.col("id") % 5 - 2) / 8)
DATA = DATA.with_columns(p=pl.col("s") >= 0.5, p2=pl.col("s2") >= 0.5, s=(pl.col("s") + 0.5) / 2)
Y, P, P2, S, S2, ID = (DATA[name].to_numpy() for name in ("y", "p", "p2", "s", "s2", "id"))
WEIGHTS = pytest.mark.parametrize(
    ("weight", "kind"), [(None, None), ("k", "frequency"), ("w", "sampling")]
)
UNCERTAIN = pl.selectors.matches("low|high|^se$|^z$|^p_|n_clusters")


def weights(name):
    return DATA[name].to_numpy() if name else np.ones(DATA.height)


def test_students_distribution(con):
    grid = pl.DataFrame({"freedom": np.geomspace(1, 1e6, 25)}).join(
        pl.DataFrame({"t": np.geomspace(0.01, 7, 20)}), how="cross"
    )
    expected = 2 * stats.t.sf(grid["t"], grid["freedom"])
    in_polars = grid.select(student_p(pl.col("t"), pl.col("freedom"))).to_series()
    np.testing.assert_allclose(in_polars, expected, rtol=2e-4)
    assert_same(con.sql("SELECT _bm_p_value(t, freedom) FROM grid").pl().to_series(), in_polars)
    for level in (0.5, 0.95, 1 - 1e-9):
        in_polars = grid.select(student_critical_value(level, pl.col("freedom"))).to_series()
        np.testing.assert_allclose(in_polars, stats.t.isf((1 - level) / 2, grid["freedom"]), 1e-5)
        query = f"WITH given AS (FROM grid) FROM _bm_with_critical('given', {level})"
        assert_same(con.sql(query).pl()["critical"], in_polars)


def test_obuchowskis_variance_of_the_mitotic_figures(all_engines):
    """Tabata et al. (2019), in DIDSR's mitoticFigureCounts: one reader's calls on four slides."""
    counts = [4, 0, 0, 10, 13, 0, 22, 27, 13, 0, 6, 20, 10, 1, 6, 23]
    cells = {
        "id": np.repeat(range(4), 4),
        "y": [1, 0, 1, 0] * 4,
        "s": [1, 1, 0, 0] * 4,
        "k": counts,
    }
    row = all_engines.row("auc_interval", repeated(pl.DataFrame(cells)), "y", "s", cluster="id")
    assert_same(
        [row["roc_auc"], row["se"] ** 2, row["n_clusters"]], [0.76409743, 0.00271257, 4], 1e-8
    )


def test_obuchowskis_mcnemar_statistic_of_the_glands(all_engines):
    """Obuchowski (1998), Statistics in Medicine 17: healthy glands of 21 patients in two scans."""
    # A gland is flagged by scan a, by both (b), by scan b alone (B), or by neither.
    patients = "aab --a --- - --a ---- --- -- -B - --b -- --- -- aa --b --b --a -- - --"
    glands = [
        (i, 0, c in "ab", c in "bB") for i, calls in enumerate(patients.split()) for c in calls
    ]
    data = pl.DataFrame(glands, ["id", "y", "a", "b"], orient="row")
    for cluster, statistic in [(None, 4.5), ("id", 2.86)]:
        table = all_engines.table("compare_rates", data, "y", "a", "b", cluster=cluster)
        assert table["n"][1] == 51
        assert round(stats.chi2.isf(table["p_value"][1], 1), 2) == statistic


def test_equal_clusters_have_statsmodels_robust_error(all_engines):
    data = DATA.sort("id").with_columns(id=pl.row_index() // 10)
    fit = sm.OLS(data["p"].to_numpy() * 1.0, np.ones(400)).fit(
        cov_type="cluster", cov_kwds={"groups": data["id"].to_numpy()}
    )
    row = all_engines.row(
        "rate_intervals", data, "y", "p", cluster="id", metrics=["selection_rate"]
    )
    # Wilson's limits are the shares that lie so many of their own standard errors away.
    p, low = row["value"], row["low"]
    se = (p - low) / critical(39) * math.sqrt(p * (1 - p) / (low * (1 - low)))
    assert_same(se, float(fit.bse[0]), 1e-5)


@WEIGHTS
def test_proportions(all_engines, weight, kind):
    table = all_engines.table(
        "rate_intervals", DATA, "y", "p", weight=weight, weight_kind=kind, cluster="id"
    )
    for row, (event, base) in zip(table.to_dicts(), events_and_bases(Y, P).values(), strict=True):
        w = weights(weight) * base
        share = Share.of(event, w, Sampled.of(Y, P, weights(weight), kind), ID)
        expected = {"low": share.low, "high": share.high, "n_clusters": len(set(ID[w > 0]))}
        assert_same(row, expected, 1e-6)


def test_rows_that_are_all_alike_are_worth_their_clusters(all_engines):
    data = DATA.with_columns(p="y")
    row = all_engines.row("rate_intervals", data, "y", "p", cluster="id", metrics=["tpr"])
    assert_same(row["low"], Share.of(Y, Y * 1.0, cluster=ID).low, 1e-6)
    assert row["low"] < 0.7


@WEIGHTS
def test_paired_rates(all_engines, weight, kind):
    options = {"weight": weight, "weight_kind": kind, "cluster": "id"}
    for row in all_engines.table("compare_rates", DATA, "y", "p", "p2", **options).to_dicts():
        (first, base), (second, _) = (events_and_bases(Y, p)[row["metric"]] for p in (P, P2))
        w = weights(weight) * base
        sampled = Sampled.of(first, second, w, kind)
        a, b = (Share.of(event, w, sampled, ID) for event in (first, second))
        net, count = np.bincount(ID, w * (first * 1.0 - second)), len(set(ID[w > 0]))
        statistic = (count - 1) / count * net.sum() ** 2 / (net @ net)
        statistic /= variance_if_alike(first, second, w) if sampled else 1
        assert_same([row["low"], row["high"]], difference_limits(a, b, a.correlation(b)), 1e-6)
        assert_same(row, {"p_value": stats.chi2.sf(statistic, 1), "n_clusters": count})


@WEIGHTS
def test_cohorts_that_share_clusters(all_engines, weight, kind):
    options = {"weight": weight, "weight_kind": kind, "cluster": "id", "reference": "b"}
    table = all_engines.table("disparities", DATA, "y", "p", by="g", **options)
    for row in table.filter(~pl.col("is_reference")).to_dicts():
        event, base = events_and_bases(Y, P)[row["metric"]]
        a, b = (
            Share.of(event, w * base, Sampled.of(Y, P, w, kind), ID)
            for w in (weights(weight) * (DATA["g"] == name).to_numpy() for name in (row["g"], "b"))
        )
        r, pooled = a.correlation(b), np.average([a.value, b.value], weights=[a.size, b.size])
        assert_same(
            [row["difference_low"], row["difference_high"]], difference_limits(a, b, r), 1e-6
        )
        assert_same([row["ratio_low"], row["ratio_high"]], ratio_limits(a, b, r), 1e-6)
        se = math.sqrt(pooled * (1 - pooled)) * margin(a.size**-0.5, b.size**-0.5, r)
        p = 2 * stats.t.sf(abs(a.value - b.value) / se, min(a.freedom, b.freedom))
        is_testable = min(a.size, b.size) * min(pooled, 1 - pooled) >= 5
        assert_same(row["p_value"], p if is_testable else None, 2e-4)
    assert table["p_value"].count() > 5


@WEIGHTS
def test_areas(all_engines, weight, kind):
    options, ends = {"weight": weight, "weight_kind": kind, "cluster": "id"}, np.array([-1, 1])
    auc, se, _, count, freedom = obuchowski(Y, weights(weight), ID, S)
    half = critical(freedom) * se
    for method, limits in {
        "logit": expit(logit(auc) + ends * half / (auc * (1 - auc))),
        "wald": auc + ends * half,
    }.items():
        row = all_engines.row("auc_interval", DATA, "y", "s", method=method, **options)
        assert_same(list(row.values()), [auc, se, *limits, 0, count], 1e-7)

    gap, se, _, count, freedom = obuchowski(Y, weights(weight), ID, S, S2)
    row = all_engines.row("compare_auc", DATA, "y", "s", "s2", **options)
    assert_same(
        list(row.values())[2:7], [gap, se, *(gap + ends * critical(freedom) * se), gap / se], 1e-7
    )
    assert math.isclose(row["p_value"], 2 * stats.t.sf(abs(gap / se), freedom), rel_tol=2e-4)


@pytest.mark.parametrize("name", INTERVAL_TABLES)
@pytest.mark.thorough
class TestEveryTable:
    def test_engines_agree_and_no_estimate_changes(self, all_engines, name):
        data = DATA.with_columns(
            pl.when(pl.col("w") > 0.2).then("y"), pl.when(pl.col("w") < 4).then("g")
        )
        options = {"by": ["g", "cohort"], "weight": "k"}
        plain = call(all_engines, name, data, **options)
        clustered = call(all_engines, name, data, cluster="id", **options)
        estimates = ~(UNCERTAIN | pl.selectors.matches("could_be_best"))
        assert_same_table(clustered.select(estimates), plain.select(estimates))
        assert (plain["n_clusters"].count(), clustered["n_clusters"].null_count()) == (0, 0)

    def test_rows_that_are_their_own_clusters_are_independent(self, tables, name):
        data = synthetic(6000).with_row_index("row")
        plain, own = (call(tables, name, data, by="g", cluster=c) for c in (None, "row"))
        for low in pl.selectors.expand_selector(plain, pl.selectors.ends_with("low")):
            width = pl.col(low.replace("low", "high")) - pl.col(low)
            ratios = own.select(width).to_series() / plain.select(width).to_series()
            assert_same([ratios.min(), ratios.max()], [1.0, 1.0], 0.006)

    def test_copies_within_a_cluster_add_nothing(self, tables, name):
        twice = repeated(DATA.with_columns(k=2))
        # Each row is there twice to begin with, so that no figure is held to its number of rows.
        few, many = (
            call(tables, name, pl.concat([twice] * k), by="g", cluster="id") for k in (3, 5)
        )
        if name == "score_intervals":  # The lower limit of that one allows for one more row.
            few, many = (t.filter(pl.col("metric") != "average_precision") for t in (few, many))
        assert_same_table(many.select(UNCERTAIN), few.select(UNCERTAIN))

    def test_one_cluster_or_none_gives_nulls(self, all_engines, name):
        data = DATA.with_columns(pl.when(pl.col("g") != "c").then(pl.col("s", "p")), id=1)
        table = call(all_engines, name, data, by="g", cluster="id")
        assert table.select(UNCERTAIN).drop("n_clusters").count().sum_horizontal().item() == 0
        assert set(table.select("g", "n_clusters").rows()) == {("a", 1), ("b", 1), ("c", 0)}
        assert call(all_engines, name, DATA.clear(), by="g", cluster="id").schema == table.schema

    def test_a_null_cluster_is_an_error_on_usable_rows_alone(self, tables, name):
        data = DATA.with_columns(pl.when(pl.col("k") > 0).then("id"))
        with pytest.raises(ERRORS, match=r"cluster contains null\. Leave those rows out"):
            call(tables, name, data, by="g", cluster="id")
        options = {"by": "g", "cluster": "id", "weight": "k"}
        assert_same_table(call(tables, name, data, **options), call(tables, name, DATA, **options))

    def test_bad_rows_are_still_refused(self, tables, name):
        with pytest.raises(ERRORS, match="y_true must be Boolean"):
            call(tables, name, DATA.with_columns(y="k"), by="g", cluster="id")


@pytest.mark.parametrize("name", ["disparities", "auc_disparities"])
@pytest.mark.thorough
def test_clusters_and_cohorts_of_any_type(tables, name):
    def figures(cluster, cohort):
        data = DATA.with_columns(id=cluster, cohort=cohort)
        table = call(tables, name, data, by="cohort", within="p2", cluster="id")
        return table.drop("cohort")

    number, cohort = pl.col("id"), pl.when(pl.col("cohort") != "x").then("cohort")
    expected = figures(number, cohort)
    for cluster in [
        number.cast(pl.String).cast(pl.Categorical),
        number.cast(pl.Float64).replace(3, math.nan),
        datetime.date(2026, 1, 1) + pl.duration(days=number),
        pl.struct(a=number // 5, b=(number % 5).replace(0, None)),
    ]:
        assert_same_table(figures(cluster, cohort), expected)
    assert_same_table(figures(pl.struct(pl.concat_list(number)), pl.struct(cohort)), expected)


@pytest.mark.parametrize("name", INTERVAL_TABLES)
def test_polars_computes_each_input_once(name):
    seen = []

    def counted(values):
        seen.append(len(values))
        return values

    class Lazy:
        def table(self, name, data, label, *columns, **options):
            label = pl.col(label).map_batches(counted, pl.Boolean, is_elementwise=True)
            return getattr(bm, name)(data.lazy(), label, *columns, **options).collect()

    call(Lazy(), name, DATA, by="g", cluster=pl.col("id") // 2)
    assert sum(seen) == DATA.height


@pytest.mark.parametrize("cluster", ["'id'", "['id', 'g']"])
def test_a_name_in_quotes_is_no_cluster_in_sql(con, cluster):
    with pytest.raises(ERRORS, match="write it without quotes"):
        DuckDB(con).table("auc_interval", DATA, "y", "s", cluster=Sql(cluster))


@pytest.mark.parametrize("name", INTERVAL_TABLES)
@pytest.mark.thorough
def test_a_cluster_that_holds_most_rows_widens_every_interval(all_engines, name):
    data = synthetic(2000).with_columns(id=pl.row_index().clip(0, 100))
    plain, clustered = (call(all_engines, name, data, by="g", cluster=c) for c in (None, "id"))
    low = next(column for column in plain.columns if column.endswith("low"))
    width = pl.col(low.replace("low", "high")) - pl.col(low)
    assert (clustered.select(width) / plain.select(width)).to_series().min() > 2


def test_so_does_one_that_holds_all_positives(all_engines):
    data = DATA.with_columns(id=pl.when("y").then(-1).otherwise(pl.row_index()))
    table = all_engines.table(
        "rate_intervals", data, "y", "p", cluster="id", metrics=["mcc", "cohen_kappa"]
    )
    assert (table["high"] - table["low"]).min() > 0.5


@WEIGHTS
def test_engines_agree_on_rare_events(all_engines, weight, kind):
    data = DATA.with_columns(y=pl.col("y") & (pl.col("id") % 9 == 2), s=pl.col("s") / 20)
    options = {"by": "g", "weight": weight, "weight_kind": kind, "cluster": "id"}
    all_engines.table("score_intervals", data, "y", "s", metrics=["brier_score"], **options)
    all_engines.table("calibration_fit", data, "y", "s", **options)
    all_engines.table("disparities", data, "y", "p", adjust_for=["p2"], **options)
