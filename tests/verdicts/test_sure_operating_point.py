"""`operating_point` with a `confidence`."""

import math
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, Polars, assert_same, assert_same_table
from samples import messy, repeated, synthetic
from statsmodels.stats.proportion import proportion_confint

import binmetrics as bm
from benchmarks import thresholds

CELLS = {  # These are the events of each rate, and the other rows of its denominator.
    "tpr": (["tp"], ["fn"]),
    "fpr": (["fp"], ["tn"]),
    "ppv": (["tp"], ["fp"]),
    "npv": (["tn"], ["fn"]),
    "selection_rate": (["tp", "fp"], ["fn", "tn"]),
}
GOALS = [
    ("tpr", {"min_ppv": 0.6}),
    ("tpr", {"max_fpr": 0.02}),
    ("tpr", {"max_fpr": 0.3}),
    ("tnr", {"min_tpr": 0.9}),
    ("tnr", {"min_npv": 0.9}),
    ("tpr", {"max_selection_rate": 0.2}),
    ("tpr", {"min_tpr": 0.2, "min_ppv": 0.55, "max_fpr": 0.2}),
]


def graded(sizes=(20, 150, 600, 2000)):
    random, g = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    y = random.random(len(g)) < 0.3
    s = (random.normal(size=len(g)) + 1.5 * y).round(2)
    return pl.DataFrame({"g": g, "y": y, "s": s, "k": random.integers(0, 4, len(g))})


def is_sure(row, limit, bound, risk, exact=False):
    events, others = (sum(row[cell] for cell in cells) for cells in CELLS[limit[4:]])
    if events + others == 0:
        return False
    method = "beta" if exact or min(events, others) < 100 else "wilson"
    low, high = proportion_confint(events, events + others, 2 * risk, method)
    return high <= bound if limit.startswith("max") else low >= bound


def best_by_definition(rows, maximize, limits, risk):
    steps = (b for a, b in pairwise(rows) if b["tp"] > a["tp"] or b["fp"] > a["fp"] == 0)
    rows = [rows[0], *steps]
    sure = [row for row in rows if all(is_sure(row, *one, risk) for one in limits.items())]
    for limit in limits.keys() & {"min_ppv", "min_npv"}:
        bound, name = limits[limit], limit[4:]
        hopeful = [row for row in rows if (row[name] or 0) >= bound]
        sizes = [sum(row[cell] for cells in CELLS[name] for cell in cells) for row in hopeful]
        chances = 1 + 1.5 * math.log(max(sizes, default=1) / math.log(risk, bound))
        stricter = risk / max(min(chances, len({row["tp"] for row in rows}) - 1), 1)
        trusted = []
        for passes, run in groupby(rows, partial(is_sure, limit=limit, bound=bound, risk=risk)):
            run = list(run)
            if passes and any(is_sure(row, limit, bound, stricter, exact=True) for row in run):
                trusted += run
        sure = [row for row in sure if row in trusted]
    return max(
        sure,
        key=lambda row: (row[maximize], -row["fp"], row["tp"]),
        default={"threshold": None, "tp": None},
    )


@pytest.mark.parametrize(("maximize", "limits"), GOALS)
def test_the_best_of_the_thresholds_whose_intervals_meet_the_limits(all_engines, maximize, limits):
    options = {"by": "g", "maximize": maximize, "confidence": 0.95}
    table = all_engines.table("operating_point", graded(), "y", "s", **options, **limits)
    every = bm.threshold_table(graded(), "y", "s", by="g").partition_by("g")
    risk = 0.05 / len(limits)
    expected = [best_by_definition(rows.to_dicts(), maximize, limits, risk) for rows in every]
    assert_same(table.to_dicts(), expected)
    assert expected[-1]["threshold"] is not None


@pytest.mark.parametrize("kind", ["frequency", "sampling"])
@pytest.mark.parametrize(
    ("limit", "requirement"), [({"min_ppv": 0.3}, "ppv>=0.3"), ({"max_fpr": 0.1}, "fpr<=0.1")]
)
def test_it_is_the_lowest_threshold_that_the_gate_passes(all_engines, kind, limit, requirement):
    """The gate's intervals are two-sided, so its 90% is 95% here."""
    data = graded([1000]).with_columns(w=pl.col("k") * pl.when("y").then(0.7).otherwise(2.1))
    weights = {"weight": "w", "weight_kind": kind}
    options = {"maximize": "tpr", "confidence": 0.95} | weights | limit
    best = all_engines.row("operating_point", data, "y", "s", **options)
    cuts = data.filter("y", pl.col("w") > 0).select(cut=pl.col("s").unique())

    def verdict(threshold):
        options = {"require": requirement, "threshold": threshold, "confidence": 0.9, "min_size": 0}
        return bm.check_limits(data, "y", "s", **options, **weights)["verdict"].item()

    assert verdict(best["threshold"]) == "holds"
    assert verdict(cuts.filter(pl.col("cut") < best["threshold"])["cut"].max()) == "unsure"


def test_a_false_positive_that_is_yet_to_come_weighs_as_negatives_do(all_engines):
    """100 positives lead. Beside negatives of weight 10, they show as much as 10 rows would."""
    y = [1] * 100 + [0] * 200 + [1] * 5
    data = {"y": y, "s": [3] * 100 + [2] * 200 + [1] * 5, "w": [1 if one else 10 for one in y]}

    def threshold(least, kind):
        options = {"maximize": "tpr", "weight": "w", "weight_kind": kind, "confidence": 0.95}
        best = all_engines.row("operating_point", data, "y", "s", min_ppv=least, **options)
        return best["threshold"]

    assert threshold(0.97, "frequency") == 3
    assert threshold(0.05 ** (1 / 10), "sampling") is None
    assert threshold(0.2, "sampling") == 3


def test_light_rows_below_heavy_ones_keep_their_squares(all_engines):
    data = graded([600]).with_columns(w=pl.when(pl.col("s") > 1).then(1e9).otherwise(1.0))
    options = {"maximize": "tnr", "min_npv": 0.8, "weight": "w", "weight_kind": "sampling"}
    best = all_engines.row("operating_point", data, "y", "s", confidence=0.95, **options)
    assert best["threshold"] >= data.filter("y", pl.col("s") <= 1)["s"].max()


def test_frequency_weights_are_repeats_and_sampling_weights_have_no_scale(tables):
    def best(data, **weights):
        options = {"by": "g", "maximize": "tpr", "min_ppv": 0.6, "confidence": 0.9} | weights
        return tables.table("operating_point", data, "y", "s", **options)

    counted = best(graded(), weight="k", weight_kind="frequency")
    assert_same_table(counted, best(repeated(graded())), check_dtypes=False)
    sampled = best(graded().with_columns(w=1e-6), weight="w", weight_kind="sampling")
    assert_same(sampled["threshold"], best(graded())["threshold"])


def test_many_tied_rows(all_engines):
    """So many ties are tallied first."""
    data = graded([30_000]).with_columns(pl.col("s").round(1))
    options = {"maximize": "tpr", "confidence": 0.95, "min_ppv": 0.9}
    best = all_engines.row("operating_point", data, "y", "s", **options)
    every = bm.threshold_table(data, "y", "s").to_dicts()
    assert_same(best, best_by_definition(every, "tpr", {"min_ppv": 0.9}, 0.05))


@pytest.mark.parametrize("weights", [{}, {"weight": "w", "weight_kind": "sampling"}])
@pytest.mark.parametrize("limit", [{"min_ppv": 0.2}, {"min_npv": 0.1, "max_selection_rate": 0.9}])
def test_small_and_empty_segments_keep_their_rows(all_engines, weights, limit):
    options = {"by": "g", "fp_cost": 1, "fn_cost": 2} | weights | limit
    plain = Polars(lazy=True).table("operating_point", messy(1, 60), "y", "s", **options)
    sure = all_engines.table("operating_point", messy(1, 60), "y", "s", confidence=0.8, **options)
    assert sure.schema == plain.schema
    assert_same_table(sure.select("g", "n_missing"), plain.select("g", "n_missing"))
    assert (sure["cost"] >= plain["cost"] - 1e-9).all()
    assert plain["cost"].null_count() < sure["cost"].null_count() < len(sure)
    options |= {"by": None, "confidence": 0.8}
    assert all_engines.row("operating_point", messy(1).clear(), "y", "s", **options)["tp"] is None


def test_only_limits_that_can_fail_share_the_risk(tables):
    def best(**more):
        options = {"by": "g", "maximize": "tpr", "max_fpr": 0.2, "confidence": 0.9} | more
        return tables.table("operating_point", graded(), "y", "s", **options)

    assert_same_table(best(max_selected=1e6, min_tpr=0, max_selection_rate=1), best())
    assert best(min_tpr=0.01)["tp"].sum() < best()["tp"].sum()
    assert best(max_selected=50).select(pl.col("tp") + pl.col("fp")).max().item() == 50


def test_no_sample_shows_perfection_and_the_opening_row_needs_rows_too(all_engines):
    """No false positive among 100 negatives bounds their rate at 2.95%."""
    data = {"y": [1] * 100 + [0] * 100, "s": [1] * 100 + [0] * 100}

    def threshold(**options):
        best = all_engines.row("operating_point", data, "y", "s", confidence=0.95, **options)
        return best["threshold"]

    for limit in [{"min_tpr": 1}, {"max_fpr": 0}, {"max_fpr": 0.029}]:
        assert threshold(maximize="tpr", **limit) is None
    assert threshold(maximize="tpr", max_fpr=0.03) == 1
    assert threshold(maximize="tpr", max_selection_rate=0.1) == math.inf


def test_a_low_confidence_never_loosens_a_limit(all_engines):
    def recall(confidence):
        options = {"by": "g", "maximize": "tpr", "max_fpr": 0.3, "confidence": confidence}
        return all_engines.table("operating_point", graded(), "y", "s", **options)["tpr"]

    at_one_half = recall(0.5)
    assert_same(recall(0.01), at_one_half)
    assert (at_one_half <= recall(None)).all()
    assert at_one_half[-1] == recall(None)[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 0.9}, "confidence needs a limit on a rate"),
        ({"confidence": 0.9, "max_selected": 5}, "confidence needs a limit on a rate"),
        ({"confidence": 0.9, "min_ppv": 0.5, "weight": "w"}, "A weight needs weight_kind"),
        ({"weight_kind": "survey"}, "weight_kind must be one of"),
        *(({"confidence": c, "min_ppv": 0.5}, r"must be in \(0, 1\)") for c in (0, 1, 95)),
    ],
)
def test_bad_arguments(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("operating_point", synthetic(), "y", "s", maximize="tpr", **options)


@pytest.mark.parametrize("confidence", [None, 0.95])
def test_sql_takes_the_confidence_as_a_parameter(con, confidence):
    con.register("graded", graded().to_arrow())
    call = "operating_point(graded, y, s, maximize := 'tpr', min_ppv := 0.6, confidence := ?)"
    best = bm.operating_point(
        graded(), "y", "s", maximize="tpr", min_ppv=0.6, confidence=confidence
    )
    assert con.execute(f"FROM {call}", [confidence]).fetchall()[0][0] == best["threshold"].item()


@pytest.mark.parametrize(
    "data", ["2,000 rows", "2,000, 2% positives", "1,900, one negative in ten kept"]
)
@pytest.mark.thorough
def test_a_threshold_is_found_and_keeps_its_promise(data):
    missed, found = thresholds.outcomes(thresholds.WITHIN_REACH[data][0], 0.95, trials=500)
    assert 1 <= missed <= 7
    assert found >= 95


@pytest.mark.parametrize("limit", [{"min_ppv": 0.301}, {"min_npv": 0.701}])
def test_a_search_through_noise_finds_no_threshold(all_engines, limit):
    """Each threshold is another chance to pass, and some would in a fifth of the trials."""
    random, trial = np.random.default_rng(0), np.repeat(range(1000), 400)
    data = {"trial": trial, "y": random.random(len(trial)) < 0.3, "s": random.random(len(trial))}
    options = {"by": "trial", "maximize": "f1", "confidence": 0.95} | limit
    assert all_engines.table("operating_point", data, "y", "s", **options)["tp"].count() <= 70


def test_a_sure_head_does_not_vouch_for_a_flat_tail(all_engines):
    """The top 1% are positives and the rest 59% so, which gives 60% down to the top 41%."""
    random, trial = np.random.default_rng(0), np.repeat(range(300), 2000)
    rank = random.random(len(trial))
    data = {"trial": trial, "y": (rank < 0.01) | (random.random(len(trial)) < 0.59), "s": -rank}
    options = {"by": "trial", "maximize": "tpr", "confidence": 0.95, "min_ppv": 0.6}
    found = all_engines.table("operating_point", data, "y", "s", **options)["threshold"]
    assert (found.count() > 280, (found < -0.41).sum() <= 21) == (True, True)
