import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from engines import ERRORS, Polars, assert_same, assert_same_table
from oracles import cautious
from scipy import optimize, special, stats
from statsmodels.stats.proportion import proportion_confint

from binmetrics._inference import calibration_fit

Z = stats.norm.ppf(0.975)


def rows(intercept, slope, n=600, seed=0, spread=1.5):
    """Synthetic rows whose true log odds are `intercept` + `slope` * those of the score."""
    random = np.random.default_rng(seed)
    truth = random.normal(-1, spread, n)
    return pl.DataFrame(
        {
            "y": random.random(n) < special.expit(truth),
            "s": special.expit((truth - intercept) / slope),
            "w": random.lognormal(sigma=0.7, size=n),
            "id": random.integers(0, 40, n),
        }
    )


def fitted(engine, data, **options):
    table = engine.table("calibration_fit", data, "y", "s", **options)
    return table.rows_by_key("metric", named=True, unique=True)


def around(value, margin):
    return {"value": value, "low": value - margin, "high": value + margin}


def models(data, weights=None):
    y, x = data["y"].cast(pl.Float64).to_numpy(), special.logit(data["s"].to_numpy())
    options = {"family": sm.families.Binomial(), "var_weights": weights}
    return sm.GLM(y, np.ones(len(y)), offset=x, **options), sm.GLM(y, sm.add_constant(x), **options)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("intercept", "slope"), [(0, 1), (6, 1), (-3, 0.5), (0, 0.3), (1, 40), (0, -1), (30, 2)]
)
def test_against_statsmodels(all_engines, intercept, slope, weight):
    data = rows(intercept, slope)
    w = data[weight].to_numpy() if weight else np.ones(data.height)
    result = fitted(all_engines, data, weight=weight, weight_kind="sampling")
    offset, free = models(data, w)
    start = [result["intercept"]["value"] + 0.3]  # Its own start is too far off for some of these.
    offset = offset.fit(start, cov_type="HC0", tol=1e-13)
    sandwich, plain = free.fit(cov_type="HC0", tol=1e-13), models(data, w)[1].fit(tol=1e-13)
    influence = plain.resid_response * (free.exog @ plain.cov_params()[1])
    se = max(sandwich.bse[1], plain.bse[1] * np.average(w, weights=w * influence**2) ** 0.5)
    assert_same(result["intercept"], around(offset.params[0], Z * offset.bse[0]), 1e-6)
    assert_same(result["slope"], around(plain.params[1], Z * se), 1e-6)
    assert_same(result["slope"], {"value": plain.params[1], "n": w.sum() ** 2 / (w**2).sum()})


def test_observed_over_expected(all_engines):
    """A Poisson fit with the log of the score as offset gives the ratio and its robust error."""
    data = rows(0.5, 1)
    y, s = data["y"].to_numpy() * 1.0, data["s"].to_numpy()
    poisson = sm.GLM(y, np.ones(len(y)), sm.families.Poisson(), exposure=s).fit(cov_type="HC0")
    of_a_bare_count = (1 - y.mean()) / y.sum()
    size = len(y) / cautious(poisson.bse[0] ** 2 / of_a_bare_count, 1, y.sum(), 10)
    low, high = np.array(proportion_confint(y.mean() * size, size, method="beta")) / s.mean()
    expected = {"value": y.sum() / s.sum(), "low": low, "high": high}
    assert_same(fitted(all_engines, data)["observed_expected"], expected, 2e-5)


def test_one_rare_event_is_no_miscalibration(all_engines):
    """Its exact two-sided p-value is 0.28."""
    row = fitted(all_engines, {"y": [1] + [0] * 149, "s": [0.001] * 150})["observed_expected"]
    low, high = np.array(proportion_confint(1, 150, method="beta")) / 0.001
    assert low / 2 < row["low"] < low < 1
    assert_same(row["high"], high, 0.005)


def test_clusters_by_their_definition(all_engines):
    data = rows(0.5, 0.7)
    result, cluster = fitted(all_engines, data, cluster="id"), data["id"].to_numpy()
    for name, model in zip(["intercept", "slope"], models(data), strict=True):
        best = model.fit(tol=1e-13)
        influence = model.exog @ best.cov_params()[-1]
        parts = np.bincount(cluster, best.resid_response * influence)
        shares = np.bincount(cluster, best.mu * (1 - best.mu) * influence**2) / best.bse[-1] ** 2
        margin = stats.t.ppf(0.975, 1 / (shares**2).sum() - 1) * max(
            (parts**2 / (1 - shares)).sum() ** 0.5, best.bse[-1] * (name == "slope")
        )
        assert_same(result[name], around(best.params[-1], margin) | {"n_clusters": 40}, 1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_rare_events_and_wild_scores(all_engines, seed):
    """Newton's plain steps overshoot here. The fits must still solve their equations."""
    random = np.random.default_rng(seed)
    x = np.clip(random.standard_cauchy(3000) * 3, -600, 30)
    y = random.random(3000) < special.expit(-7 + 0.3 * x)
    s = special.expit(x)
    x, result = special.logit(s), fitted(all_engines, {"y": y, "s": s})

    def residuals(slope):
        level = optimize.brentq(lambda a: (y - special.expit(a + slope * x)).sum(), -900, 900)
        return level, y - special.expit(level + slope * x)

    assert_same(result["intercept"]["value"], residuals(1)[0], 1e-8)
    assert_same(
        result["slope"]["value"], optimize.brentq(lambda b: residuals(b)[1] @ x, 0, 9), 1e-8
    )


@pytest.mark.parametrize(
    ("y", "s", "has_intercept"),
    [
        pytest.param([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], True, id="separated"),
        pytest.param([1, 1, 0, 0], [0.1, 0.2, 0.3, 0.4], True, id="reversed"),
        pytest.param([0, 0, 1, 1], [0.1, 0.2, 0.2, 0.4], True, id="separated but for a tie"),
        pytest.param([0, 1, 0, 1], [0.3] * 4, True, id="constant"),
        pytest.param([1, 1, 1, 1], [0.1, 0.2, 0.3, 0.4], False, id="one class"),
        pytest.param([0, 1, 1, 1], [0.0, 0.2, 0.3, 0.4], False, id="one class with a logit"),
    ],
)
def test_no_slope(all_engines, y, s, has_intercept):
    result = fitted(all_engines, {"y": y, "s": s})
    assert_same(result["slope"], dict.fromkeys(["value", "low", "high"]))
    assert_same(result["observed_expected"]["value"], sum(y) / sum(s))
    if has_intercept:
        shifted = special.expit(special.logit(s) + result["intercept"]["value"])
        assert_same(shifted.sum(), float(sum(y)))
    else:
        assert result["intercept"]["value"] is None


def test_one_row_out_of_order_gives_a_steep_slope(all_engines):
    y = np.arange(400) >= 200
    y[[199, 200]] = True, False
    data = pl.DataFrame({"y": y, "s": np.linspace(0.2, 0.8, 400)})
    expected = sm.Logit(y, models(data)[1].exog).fit(disp=0, maxiter=99).params[1]
    assert expected > 100
    assert_same(fitted(all_engines, data)["slope"]["value"], expected, 1e-8)


def test_no_events_still_bound_the_ratio(all_engines):
    row = fitted(all_engines, {"y": [0] * 100, "s": [0.2] * 100})["observed_expected"]
    high = proportion_confint(0, 100, method="beta")[1] / 0.2
    assert_same(row, {"value": 0.0, "low": 0.0, "high": high}, 0.002)


def test_sure_scores_count_in_the_ratio_alone(all_engines):
    data = rows(0, 1).select("y", "s")
    sure = pl.concat([data, pl.DataFrame({"y": [True, False, True], "s": [0.0, 1.0, 1.0]})])
    table, without = (all_engines.table("calibration_fit", one, "y", "s") for one in (sure, data))
    assert table["n"].to_list() == [603, 600, 600]
    assert_same(table["value"][0], sure["y"].sum() / sure["s"].sum())
    assert_same_table(table[1:], without[1:])


@pytest.mark.parametrize(("score", "message"), [(1.5, "probabilities"), (math.nan, "NaN")])
def test_bad_scores(tables, score, message):
    with pytest.raises(ERRORS, match=message):
        fitted(tables, {"y": [1, 0], "s": [0.5, score]})


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("slope", [0.5, 3.5, 5000], ids=["spread", "steep", "within one cell"])
def test_a_long_segment_gives_the_same_from_its_summary(monkeypatch, weight, slope):
    data, options = rows(0.3, slope, n=60_000), {"weight": weight, "weight_kind": "frequency"}
    result = fitted(Polars(lazy=True), data, **options)
    best = models(data, data[weight].to_numpy() if weight else None)[1].fit(tol=1e-13)
    assert_same(result["slope"]["value"], best.params[1])
    certain = pl.concat([data, data.head(50).with_columns(s=(pl.row_index() % 2).cast(pl.Float64))])
    summarised = fitted(Polars(lazy=True), certain, **options)
    monkeypatch.setattr(calibration_fit, "_LONG_SEGMENT", 10**6)
    assert_same(summarised, fitted(Polars(lazy=True), certain, **options), 1e-8)
