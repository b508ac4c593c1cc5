"""A leaderboard of models, and which of them the paired data rule out as the best."""

from dataclasses import replace

import polars as pl

from binmetrics._core.arguments import Column, Keys, Names, WeightKind, as_lazy, as_names
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.checks import passes, problem_if
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, probability, score, scored_rows
from binmetrics._core.table import Frame, Table, check_present, joined, ordered, over
from binmetrics._inference.delong import class_sizes
from binmetrics._inference.formulas import Estimate, Uncertainty, greater, lesser, mover_difference
from binmetrics._inference.score_changes import score_changes
from binmetrics._inference.scores import checked_max_fpr, score_intervals
from binmetrics._inference.student import student_critical_value
from binmetrics._inference.tuned import FEWEST_WITHOUT_ERROR
from binmetrics._verdicts.risk import shared_confidence

_MOST_MODELS = 20


def _common_rows(table: Table[Frame], models: dict[str, str], metric: str) -> pl.LazyFrame:
    """Check each model's scores, and make them null on the rows that any model lacks."""
    rule = probability if "probabilities" in CATALOG[metric].needs else score
    scores = {column: rule(column, f"The model {name!r}") for column, name in models.items()}
    problems = []
    for column, name in models.items():
        rows = Rows.of("y_true", scores[column], table.inputs["weight"])
        is_unusable = (pl.len() > 0) & ~rows.is_usable.any()
        message = f"The model {name!r} has no usable row: one with a score, a label and any weight."
        problems += [rows.problem, problem_if(is_unusable, message)]
    frame = table.frame.collect().lazy()
    frame.select(passes(*problems)).collect()
    is_common = pl.all_horizontal(pl.col(models).is_not_null())
    common = {column: pl.when(is_common).then(one.value) for column, one in scores.items()}
    return frame.with_columns(**common).collect().lazy()


def _ranked(estimates: pl.LazyFrame, keys: list[str], metric: str) -> pl.LazyFrame:
    """Sort each segment's models, best first. Those that tie share a `tier`, counted from 0."""
    # Adding 2 lets areas near 0 tie too, as rounding is judged relative to the size.
    merit = -pl.col("value") if CATALOG[metric].better == "lower" else 2 + pl.col("value")
    starts_tier = ~reaches(merit, merit.shift(1)).fill_null(True)
    tiers = estimates.sort(merit, descending=True).with_columns(
        tier=over(starts_tier.cum_sum(), keys)
    )
    return ordered(tiers.sort("tier", "position"), keys).with_columns(
        best=over(pl.col("column").first(), keys)
    )


def _against_the_best(
    table: Table[Frame], ranked: pl.LazyFrame, columns: list[str], metric: str, level: Uncertainty
) -> pl.LazyFrame:
    """Pair each model with the best one, in the segments where it is not that one itself."""
    best = pl.col("best")
    winners = ranked.filter(pl.col("column") == best).select(*table.keys, best)
    best_score = pl.coalesce(pl.when(best == column).then(column) for column in columns)
    rows = joined(table.frame, winners, table.keys).with_columns(best_score=best_score).collect()

    def gaps(column: str) -> pl.DataFrame:
        beaten = table.with_frame(rows.lazy().filter(best != column))
        changes = score_changes(beaten, (column, "best_score"), metric, level)
        gap = pl.col("value", "low", "high", "se").name.prefix("gap_")
        return changes.select(*table.keys, gap, column=pl.lit(column)).collect()

    return pl.concat(map(gaps, columns)).lazy()


def _unpaired_gaps(ranked: pl.LazyFrame, strict: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Subtract the best model's `strict` estimate from each other's, taken as independent."""
    is_best = pl.col("column") == pl.col("best")
    own = Estimate.read("strict_")
    best = Estimate(*(over(pl.when(is_best).then(end).max(), keys) for end in own))
    gap = Estimate(*(pl.when(~is_best).then(end) for end in mover_difference(own, best, 0)))
    estimates = strict.select(*keys, "column", **Estimate.read().named("strict_"))
    return joined(ranked, estimates, [*keys, "column"]).with_columns(**gap.named("gap_"))


def _rare_units(table: Table[Frame], column: str, metric: str, level: Uncertainty) -> pl.LazyFrame:
    """Give each segment's `units`, the number of rows that its rarer class is worth.

    Average precision weighs positives against negatives, so where those were down-sampled, it takes
    several positives to match one of them.
    """
    sizes = class_sizes(table, scored_rows("y_true", column, table.inputs["weight"]), level)
    counts = [pl.col("positive_size"), pl.col("negative_size")]
    if CATALOG[metric].method == "precision":
        counts.append(ratio(pl.col("positives"), pl.col("negatives")) * pl.col("negative_size"))
    return sizes.select(*table.keys, units=pl.min_horizontal(counts))


def _gap_limits(metric: str, n_models: int, level: Uncertainty) -> dict[str, pl.Expr]:
    """Widen the gap's limits to Student's, with degrees of freedom from the rarer class's `units`.

    That class decides how well the standard error is known. The limits of just two AUCs stay as
    `compare_auc` gives them, since a single rival spends only half the risk.
    """
    gap, low, high, se = (pl.col(f"gap_{name}") for name in ("value", "low", "high", "se"))
    units = pl.col("units")
    has_limits = (se > 0) | reaches(pl.min_horizontal(units, "n_clusters"), FEWEST_WITHOUT_ERROR)
    if (CATALOG[metric].method, n_models) != ("auc", 2):
        margin = student_critical_value(level.confidence, units - 1) * se
        low, high = lesser(low, gap - margin), greater(high, gap + margin)
        has_limits &= reaches(units, 2)
    widest = CATALOG[metric].width
    low, high = low.clip(-widest, widest), high.clip(-widest, widest)
    return {"gap_low": pl.when(has_limits).then(low), "gap_high": pl.when(has_limits).then(high)}


def _judged(paired: pl.LazyFrame) -> pl.LazyFrame:
    """Add the difference from the best, its limits, and whether they include 0."""
    gap, low, high = Estimate.read("gap_")
    is_tied, is_defined = pl.col("tier") == 0, pl.col("value").is_not_null()
    excludes_zero = (pl.col("difference_low") > 0) | (pl.col("difference_high") < 0)
    return paired.with_columns(
        difference=pl.when(is_defined).then(pl.when(is_tied).then(0.0).otherwise(gap)),
        # Rounding must not rule out a model that ties with the best.
        difference_low=pl.when(is_tied, low > 0).then(0.0).otherwise(low),
        difference_high=pl.when(is_tied, high < 0).then(0.0).otherwise(high),
    ).with_columns(could_be_best=pl.when(is_defined).then(~excludes_zero.fill_null(False)))


@takes_other_frames
def compare_models(
    data: Frame,
    y_true: Column,
    *,
    scores: Names,
    metric: str = "roc_auc",
    by: Keys | None = None,
    weight: Column | None = None,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
    max_fpr: float | None = None,
) -> Frame:
    """Rank models on the rows that all of them scored, and say which could be the best.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        scores: The names of 2 to 20 columns, each with a model's scores. Of models that tie, the
            one named first comes first. The losses need probabilities.
        metric: Any of the metrics of `score_intervals`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        confidence: The level of `low` and `high`, and the chance that a segment's truly best
            model keeps `could_be_best`.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.
        max_fpr: The highest false positive rate that "tpr_at_fpr" allows, from 0 to 1.

    Returns:
        One row per segment and model, best first: `model`, the columns of `score_intervals`,
        `difference` (its value less the best's), `difference_low`, `difference_high` and
        `could_be_best`, which is false where those limits exclude 0, and null where the value is.
        Paired limits are null, and rule nothing out, where a class has under two rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = {"y": [1, 0, 1, 0] * 20, "old": [4, 3, 2, 1] * 20, "new": [4, 2, 3, 1] * 20}
    >>> board = bm.compare_models(pl.DataFrame(rows), "y", scores=["old", "new"])
    >>> board.select("model", "value", "difference", "could_be_best").rows()
    [('new', 1.0, 0.0, True), ('old', 0.75, -0.25, False)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    entry = CATALOG.choose(metric, "metric", CATALOG.of_kind("score"))
    checked_max_fpr(max_fpr, [entry])
    names = as_names(scores, "scores")
    if not 2 <= len(names) <= _MOST_MODELS:
        raise ValueError(f"scores must name from 2 to {_MOST_MODELS} columns, not {len(names)}.")
    check_present(as_lazy(data), names, "scores")
    models = {f"score {position}": name for position, name in enumerate(names)}
    table = Table.of(data, by, None, y_true=y_true, weight=weight, cluster=cluster, **models)
    # Each rival could beat the truly best model by chance. That takes one side of an interval, so
    # two rivals use up the risk of one interval.
    level = shared_confidence(uncertainty.confidence, (len(names) - 1) / 2)

    def leaderboard(table: Table[Frame]) -> pl.LazyFrame:
        table = table.with_frame(_common_rows(table, models, metric))
        rows = table.frame.collect()

        def estimates(confidence: float) -> pl.LazyFrame:
            return pl.concat(
                score_intervals(
                    rows,
                    "y_true",
                    column,
                    metrics=metric,
                    max_fpr=max_fpr,
                    by=table.keys,
                    weight=table.inputs["weight"],
                    confidence=confidence,
                    weight_kind=weight_kind,
                    cluster=None if cluster is None else "cluster",
                ).with_columns(model=pl.lit(name), column=pl.lit(column), position=position)
                for position, (column, name) in enumerate(models.items())
            ).lazy()

        ranked = _ranked(estimates(confidence), table.keys, metric)
        if not entry.paired:
            return _judged(_unpaired_gaps(ranked, estimates(level), table.keys))
        shared = replace(uncertainty, confidence=level)
        gaps = _against_the_best(table, ranked, list(models), metric, shared)
        units = _rare_units(table, next(iter(models)), metric, shared)
        paired = joined(joined(ranked, gaps, [*table.keys, "column"]), units, table.keys)
        return _judged(paired.with_columns(**_gap_limits(metric, len(models), shared)))

    differences = dict.fromkeys(["difference", "difference_low", "difference_high"], pl.Float64)
    return table.estimates(
        leaderboard, {"model": pl.String}, **differences, could_be_best=pl.Boolean
    )
