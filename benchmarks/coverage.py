"""How often each 95% interval holds the true value, and each test fires on nothing."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from scipy.stats import binom

import binmetrics as bm
from benchmarks.designs import CLUSTERED, INDEPENDENT, MAX_FPR, SAMPLED, Design
from benchmarks.harness import print_table
from binmetrics._core.catalog import CATALOG
from binmetrics._verdicts.comparisons import of_the_gate

TRIALS, BOOTSTRAP_TRIALS, REPLICATES = 1000, 500, 200
DERIVED = [metric.name for metric in CATALOG.rates if not metric.denominator]
FORMED = {("p", "p2"): ["f1", "mcc"], ("s", "s2"): ["gini", "average_precision", "ks", "eer"]}
COHORTS = {"by": "is_base", "within": "trial", "reference": True}

Percents = Iterator[tuple[str, pl.Series]]  # for each table, a percentage for each of its metrics


def _percents(table: pl.DataFrame, event: pl.Expr) -> pl.Series:
    """The share of trials with the event, among those that have an interval or a test."""
    if "metric" not in table.columns:
        table = table.with_columns(metric=pl.lit("roc_auc"))
    return table.group_by("metric").agg(percent=100 * event.mean())["percent"].drop_nulls()


def _covered(table: pl.DataFrame, truth: dict[str, float], prefix: str = "") -> pl.Series:
    true_value = pl.col("metric").replace_strict(truth, return_dtype=pl.Float64)
    return _percents(table, true_value.is_between(prefix + "low", prefix + "high"))


def covered(design: Design, trials: int = TRIALS) -> Percents:
    own, reference, second = (design.truth(gaps) for gaps in (0, 1, -1))
    between_models = {name: own[name] - second[name] for name in own}
    differences = {name: own[name] - reference[name] for name in own}
    ratios = {name: own[name] / reference[name] for name in own if reference[name]}

    rows = design.rows(trials)
    one = rows.filter(is_base=False)
    alone, cohorts = {"by": "trial"} | design.options, COHORTS | design.options

    yield "`rate_intervals`, proportions", _covered(bm.rate_intervals(one, "y", "p", **alone), own)
    derived = bm.rate_intervals(one, "y", "p", metrics=DERIVED, **alone)
    yield "`rate_intervals`, other rates", _covered(derived, own)
    for method in ("wald", "logit"):
        areas = bm.auc_interval(one, "y", "s", method=method, **alone)
        yield f"`auc_interval`, {method}", _covered(areas, own)
    yield "`calibration_fit`", _covered(bm.calibration_fit(one, "y", "probability", **alone), own)
    paired = bm.compare_rates(one, "y", "p", "p2", **alone)
    yield "`compare_rates`", _covered(paired, between_models)
    yield "`compare_auc`", _covered(bm.compare_auc(one, "y", "s", "s2", **alone), between_models)
    gaps = bm.disparities(rows, "y", "p", **cohorts)
    yield "`disparities`, difference", _covered(gaps, differences, "difference_")
    yield "`disparities`, ratio", _covered(gaps, ratios, "ratio_")
    yield "`auc_disparities`", _covered(bm.auc_disparities(rows, "y", "s", **cohorts), differences)


def covered_over_scores(design: Design, trials: int = TRIALS) -> Percents:
    rows, options = design.rows(trials).filter(is_base=False), {"by": "trial"} | design.options
    ranks = ["roc_auc", "average_precision", "tpr_at_fpr", "ks", "eer"]
    losses = ["brier_score", "log_loss"]
    table = pl.concat(
        [
            bm.score_intervals(rows, "y", "s", metrics=ranks, max_fpr=MAX_FPR, **options),
            bm.score_intervals(rows, "y", "probability", metrics=losses, **options),
        ]
    )
    for name in ranks + losses:
        yield f"`score_intervals`, `{name}`", _covered(table.filter(metric=name), design.truth())


def covered_requirements(design: Design, trials: int = TRIALS) -> Percents:
    """The gaps and changes that the gate forms from two intervals, each at a level of 95%."""
    rows, (own, reference, second) = design.rows(trials).lazy(), map(design.truth, (0, 1, -1))
    cohorts = {"by": ["is_base"], "within": ["trial"], "reference": True}
    for suffix, truth in {
        "difference": {name: own[name] - reference[name] for name in own},
        "ratio": {name: own[name] / reference[name] for name in own if reference[name]},
        "change": {name: own[name] - second[name] for name in own},
    }.items():
        percents = []
        for (new, old), names in FORMED.items():
            require = [
                f"{name}_{suffix}>=0" for name in names if (name, suffix) != ("mcc", "ratio")
            ]
            data, options = rows, cohorts
            if suffix == "change":
                data, options = rows.filter(is_base=False), {"by": ["trial"], "previous": old}
            family = of_the_gate(data, "y", new, require, **options, **design.options)
            percents.append(_covered(family.figures(0.95).filter(~pl.col("is_reference")), truth))
        yield f"`check_limits`, `_{suffix}`", pl.concat(percents)


def covered_bins(design: Design, trials: int = TRIALS) -> Percents:
    """The probabilities are the true ones, so a bin's band should hold its mean score."""
    rows = design.rows(trials).filter(is_base=False)
    bins = bm.calibration_curve(
        rows, "y", "probability", by="trial", bins=4, strategy="quantile", **design.options
    )
    holds = pl.col("mean_score").is_between("low", "high")
    yield "`calibration_curve`", _percents(bins.rename({"bin": "metric"}), holds)


def covered_extremes(design: Design, trials: int = TRIALS) -> Percents:
    """Of eight cohorts, half are like the reference, whose rates are the highest."""
    rows = design.rows(trials // 4 * 4).with_columns(
        trial=pl.col("trial") // 4, copy=pl.col("trial") % 4
    )
    if design.rows_each > 1:
        rows = rows.with_columns(cluster=pl.struct("copy", "cluster"))
    options = {"by": ["is_base", "copy"], "within": "trial"} | design.options
    own, reference = design.truth(), design.truth(1)
    impact = own["selection_rate"] / reference["selection_rate"]
    ratios = bm.impact_ratios(rows, "p", **options).filter(is_base=False)
    yield "`impact_ratios`", _percents(ratios, pl.lit(impact).is_between("low", "high"))
    gaps = bm.fairness_summary(rows, "y", "p", **options)
    widest = {name: abs(own[name] - reference[name]) for name in own}
    gaps = gaps.filter(pl.col("criterion") != "equalized_odds")
    yield "`fairness_summary`", _covered(gaps, widest, "difference_")


def _bootstrapped(design: Design) -> Percents:
    rows = design.rows(BOOTSTRAP_TRIALS).filter(is_base=False)
    weight = "w" if design.skew or design.thinned else None
    options = {"by": "trial", "cluster": design.options["cluster"], "replicates": REPLICATES}
    intervals = pl.concat(
        bm.bootstrap(rows, one, **options).with_columns(metric=pl.lit(one.meta.output_name()))
        for one in (bm.f1("y", "p", weight=weight), bm.average_precision("y", "s", weight=weight))
    )
    yield "`bootstrap`", _covered(intervals, design.truth())


def _coverage(design: Design) -> Percents:
    for simulate in (
        covered,
        covered_over_scores,
        covered_requirements,
        covered_bins,
        covered_extremes,
    ):
        yield from simulate(design)


def alarms(design: Design, trials: int = TRIALS) -> Percents:
    """A trial whose test is null raises no alarm."""
    rows = design.rows(trials)
    one, others = rows.filter(is_base=False), ~pl.col("is_reference")
    alone, cohorts = {"by": "trial"} | design.options, COHORTS | design.options
    tables = {
        "`compare_rates`": bm.compare_rates(one, "y", "p", "p2", **alone),
        "`compare_auc`": bm.compare_auc(one, "y", "s", "s2", **alone),
        "`disparities`": bm.disparities(rows, "y", "p", **cohorts).filter(others),
        "`auc_disparities`": bm.auc_disparities(rows, "y", "s", **cohorts).filter(others),
    }
    for name, table in tables.items():
        yield name, _percents(table, (pl.col("p_value") < 0.05).fill_null(False))


def false_alarms(design: Design, trials: int = TRIALS) -> Percents:
    yield from alarms(design.without_gaps, trials)
    rows = design.rows(trials).filter(is_base=False)
    bins = bm.calibration_curve(rows, "y", "probability", by="trial", **design.options)
    least = bins.group_by("trial").agg(pl.col("p_adjusted").min())
    yield "`calibration_curve`, any bin", _percents(least, pl.col("p_adjusted") < 0.05)


def few_events(rows: int, expected: np.ndarray) -> pl.DataFrame:
    """For equal scores, the exact chance that observed over expected lies `above` or `below` 1."""
    outcomes = pl.DataFrame({"expected": expected}).join(
        pl.DataFrame({"events": np.arange(min(rows, 100) + 1)}), how="cross"
    )
    events, score = pl.col("events"), pl.col("expected") / rows
    tallies = pl.concat(
        outcomes.with_columns(y=label, s=score, k=events if label else rows - events)
        for label in (True, False)
    )
    ratios = bm.calibration_fit(
        tallies, "y", "s", by=outcomes.columns, weight="k", weight_kind="frequency"
    ).filter(metric="observed_expected")
    percent = pl.lit(100 * binom.pmf(ratios["events"], rows, ratios["expected"] / rows))
    misses = {"above": percent * (pl.col("low") > 1), "below": percent * (pl.col("high") < 1)}
    return ratios.select("expected", **misses).group_by("expected").sum()


def _print(title: str, designs: dict[str, Design], simulate: Callable[[Design], Percents]) -> None:
    def as_range(percents: pl.Series) -> str:
        ends = (f"{percent:.1f}" for percent in (percents.min(), percents.max()))
        return " to ".join(dict.fromkeys(ends))

    columns = [dict(simulate(design)) for design in designs.values()]
    rows = ([name, *(as_range(column[name]) for column in columns)] for name in columns[0])
    print_table(title, ["Table", *designs], rows)


def run() -> None:
    kinds = {"Independent rows": INDEPENDENT, "One in ten kept of": SAMPLED, "Clusters": CLUSTERED}
    for kind, designs in kinds.items():
        _print(f"{kind}: coverage in percent", designs, _coverage)
        _print(f"{kind}: percent of false alarms", designs, false_alarms)
    # Resampling is slow, so it gets only the designs that show where it starts to fall short.
    names = ("500 rows", "30 rows", "100 clusters", "10 clusters")
    resampled = {name: (INDEPENDENT | CLUSTERED)[name] for name in names}
    _print("F1 and average precision: coverage in percent", resampled, _bootstrapped)
    worst = few_events(1000, np.geomspace(0.1, 50, 200)).max().select("above", "below")
    print_table(
        "Observed over expected on 0.1 to 50 expected events: the most misses, in percent",
        worst.columns,
        worst.select(pl.all().round(1)).rows(),
    )
