"""Whether scores are too high or too low, and too sure or not sure enough, with intervals."""

from typing import NamedTuple

import polars as pl

from binmetrics._core.arguments import Column, Keys, WeightKind
from binmetrics._core.arithmetic import ratio
from binmetrics._core.checks import NO_PROBLEM, passes
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, probability_rows
from binmetrics._core.table import Frame, Table, as_struct, joined, prefixed, stacked
from binmetrics._inference.auc import logit
from binmetrics._inference.binomial import with_exact_limits
from binmetrics._inference.clusters import Part, check_clusters, n_clusters
from binmetrics._inference.formulas import Estimate, Uncertainty, greater
from binmetrics._inference.logistic import Fitted, fit, of_segment, summary
from binmetrics._inference.means import ALL_ALIKE, for_rare_events, rarer, with_share_size
from binmetrics._inference.sampling import cautious
from binmetrics._inference.tuned import RATIO_DOUBT

_LONG_SEGMENT = 50_000  # Segments of more rows are fitted on a summary.
# A summary is too coarse for a steeper slope, or for logits that reach less far from their middle.
_STEEPEST, _LEAST_REACH = 4, 0.25


def _numbered(table: Table[Frame], rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the segments, and the usable rows with their `segment` number and logit `x`."""
    table = table.with_frame(table.frame.collect().lazy())
    table.frame.select(passes(rows.problem)).collect()
    segments = table.per_segment(NO_PROBLEM, n_missing=rows.n_missing).collect()
    frame = table.frame.with_columns(segment=pl.lit(0, pl.get_index_type()))
    if table.keys:
        numbers = segments.lazy().select(table.keys).with_row_index("segment")
        frame = table.frame.join(numbers, table.keys, nulls_equal=True)
    columns = {"label": rows.label, "score": rows.output}
    if rows.weight is not None:
        columns["weight"] = rows.weight
    score = pl.col("score")
    usable = (
        frame.filter(rows.is_usable)
        .select("segment", pl.selectors.by_name("cluster", require_all=False), **columns)
        .with_columns(x=pl.when(score > 0, score < 1).then(logit(score)))
        .collect()
    )
    if "cluster" in usable:
        usable.select(check_clusters())
    return segments, usable


def _weighted(value: pl.Expr, rows: pl.DataFrame, power: int = 1) -> pl.Expr:
    if "weight" not in rows:
        return value.sum()
    return (value.cast(pl.Float64) * pl.col("weight") ** power).sum()


def _totals(rows: pl.DataFrame, n_segments: int, uncertainty: Uncertainty) -> pl.DataFrame:
    """Sum each segment's rows. The `fit_` sums leave out scores of 0 and 1, which have no logit."""
    label, score, x = pl.col("label"), pl.col("score"), pl.col("x")
    sums = {"logits": _weighted(x, rows), "n_rows": pl.len()}
    for prefix, is_in in {"": score.is_not_null(), "fit_": x.is_not_null()}.items():
        sums |= prefixed(
            prefix,
            total=_weighted(is_in, rows),
            squares=_weighted(is_in, rows, power=2),
            observed=_weighted(is_in & label, rows),
            expected=_weighted(is_in * score, rows),
        )
    for name, in_class in {"positive": label, "negative": ~label}.items():
        own = pl.when(in_class).then(x)
        sums |= {f"lowest_{name}": own.min(), f"highest_{name}": own.max()}
        sums[f"{name}s"] = _weighted(in_class, rows)
        sums[f"{name}_squares"] = _weighted(in_class, rows, power=2)
    numbers = pl.LazyFrame().select(segment=pl.int_range(n_segments, dtype=pl.get_index_type()))
    sizes = {
        prefix + "n": uncertainty.size(
            *(pl.col(prefix + name).fill_null(0) for name in ("total", "squares"))
        )
        for prefix in ("", "fit_")
    }
    return (
        joined(numbers, rows.lazy().group_by("segment").agg(**sums), ["segment"])
        .pipe(with_share_size, uncertainty)
        .with_columns(
            **sizes,
            centre=ratio(pl.col("logits"), pl.col("fit_total")),
            observed_expected=ratio(pl.col("observed"), pl.col("expected")),
        )
        .collect()
    )


def _with_fits(rows: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Add the two logistic fits: one for the intercept, and one with a free slope.

    Both need both classes. The slope also needs that no threshold separates the classes.
    """
    overlap = (pl.col("lowest_positive") < pl.col("highest_negative")) & (
        pl.col("lowest_negative") < pl.col("highest_positive")
    )
    has_both = (pl.col("lowest_positive") + pl.col("lowest_negative")).is_not_null()
    observed, expected = (
        logit(pl.col(name) / pl.col("fit_total")) for name in ("fit_observed", "fit_expected")
    )
    reach = (pl.max_horizontal("^highest_.*$") - pl.min_horizontal("^lowest_.*$")) / 2
    offset = totals.select(
        level=pl.col("centre") + observed - expected, slope=1.0, reach=reach, is_open=has_both
    )
    free = totals.select(level=observed, slope=0.0, reach=reach, is_open=overlap.fill_null(False))
    is_smooth = (reach >= _LEAST_REACH) & (pl.col("slope").abs() <= _STEEPEST)
    rows = _centred(rows, totals).drop_nulls("x")
    return totals.with_columns(
        *fit(rows, free, is_free=True),
        offset_level=fit(rows, offset, is_free=False)["level"],
    ).with_columns(is_smooth=~has_both | is_smooth.fill_null(False))


def _centred(rows: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("x") - of_segment(totals["centre"]))


def _fitted(
    rows: pl.DataFrame, n_segments: int, uncertainty: Uncertainty
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each segment's totals and fits, and the rows whose sums give their errors."""
    if rows.height > _LONG_SEGMENT * n_segments:
        brief = summary(rows)
        # Clusters and sampling weights are lost in a summary, but the fits do not need them.
        summed = rows if uncertainty.is_clustered or uncertainty.is_sampled else brief
        fits = _with_fits(brief, _totals(summed, n_segments, uncertainty))
        if fits["is_smooth"].all():
            return fits, summed
    return _with_fits(rows, _totals(rows, n_segments, uncertainty)), rows


class _Term(NamedTuple):
    """A row's part in an estimate, whose error is the total `residual` over the `information`."""

    is_in: pl.Expr
    residual: pl.Expr
    information: pl.Expr


def _terms(rows: pl.LazyFrame, fits: pl.DataFrame) -> tuple[pl.LazyFrame, dict[str, _Term]]:
    """Give the rows with the columns that the terms read, and each metric's `_Term`."""
    label, score, x = pl.col("label"), pl.col("score"), pl.col("x")
    rows, offset = Fitted.at(rows, of_segment(fits["offset_level"]) + x, "offset")
    rows, free = Fitted.at(rows, of_segment(fits["level"]) + of_segment(fits["slope"]) * x, "free")
    lever = pl.col("lever")
    return rows.with_columns(lever=x - of_segment(fits["pivot"])), {
        "observed_expected": _Term(
            score.is_not_null(), label - of_segment(fits["observed_expected"]) * score, score
        ),
        "intercept": _Term(x.is_not_null(), offset.residual, offset.information),
        "slope": _Term(x.is_not_null(), free.residual * lever, free.information * lever * lever),
    }


def _spreads(rows: pl.DataFrame, fits: pl.DataFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give the `information` and the sandwich `variance` of each segment and `metric`."""
    columns, sums, metrics = dict[str, pl.Expr](), dict[str, pl.Expr](), []
    staged, terms = _terms(rows.lazy(), fits)
    for metric, term in terms.items():
        columns |= prefixed(f"{metric} ", **term._asdict())
        is_in, residual, information = (pl.col(f"{metric} {name}") for name in _Term._fields)
        own = {
            "information": _weighted(information, rows),
            "plain_squares": _weighted(residual * residual, rows),
            "squares": _weighted(residual * residual, rows, 2 if uncertainty.is_sampled else 1),
        }
        if uncertainty.is_clustered:
            own |= {"residual": _weighted(residual, rows), "is_in": is_in.any()}
        sums |= prefixed(f"{metric} ", **own)
        metrics.append(
            as_struct(
                {name: pl.col(f"{metric} {name}") for name in own} | {"metric": pl.lit(metric)}
            )
        )
    unit = ["segment", "cluster"] if uncertainty.is_clustered else ["segment"]
    summed = staged.with_columns(**columns).group_by(unit).agg(**sums)
    units, information = stacked(summed, *metrics), pl.col("information")
    sums_of_units = pl.col("information", "squares", "plain_squares")
    if not uncertainty.is_clustered:
        variance = ratio(pl.col("squares"), information * information)
        return units.select(
            "segment", "metric", sums_of_units, variance=variance, freedom=None, worth=None
        )
    whole, part = information.sum().over("segment", "metric"), Part.read("")
    parts = units.with_columns(
        **Part(ratio(pl.col("residual"), whole), ratio(information, whole)).named(""), copies=1
    )
    count = pl.col("is_in").sum()
    return parts.group_by("segment", "metric").agg(
        sums_of_units.sum(),
        variance=part.variance,
        worth=part.worth,
        freedom=pl.when(count >= 2).then(part.worth - 1),
        n_clusters=count,
    )


def _ratio_size(prevalence: pl.Expr, uncertainty: Uncertainty) -> pl.Expr:
    """Give the number of independent rows that observed over expected is worth.

    Scores that explain the labels make its variance less than that of a bare count, and clusters
    make it more. A few events can understate the variance, so it is raised towards a bare count's.
    """
    size, suffix = pl.col("share_size"), "_squares" if uncertainty.is_sampled else "s"
    of_positives, of_negatives = pl.col(f"positive{suffix}"), pl.col(f"negative{suffix}")
    bare = (1 - prevalence) ** 2 * of_positives + prevalence**2 * of_negatives
    seen = ratio(pl.col("variance") * pl.col("expected") ** 2, bare)
    events = size * rarer(prevalence)
    has_both = pl.when(prevalence * (1 - prevalence) > ALL_ALIKE)
    size = pl.coalesce(
        has_both.then(size / cautious(seen, pl.lit(1), events, RATIO_DOUBT)), "worth", size
    )
    if not uncertainty.is_clustered:
        return size
    variance = pl.col("variance") * (pl.col("expected") / pl.col("total")) ** 2
    return for_rare_events(size, rarer(prevalence), variance, pl.col("worth").fill_null(size))


def _wald(value: pl.Expr, variance: pl.Expr) -> Estimate:
    margin = pl.col("critical") * variance.sqrt()
    return Estimate(value, value - margin, value + margin)


def _results(table: Table[Frame], uncertainty: Uncertainty) -> pl.LazyFrame:
    segments, rows = _numbered(table, probability_rows(**table.inputs))
    fits, rows = _fitted(rows, segments.height, uncertainty)
    fits, rows = fits.hstack(segments), _centred(rows, fits)

    metric, variance = pl.col("metric"), pl.col("variance")
    mean_score = pl.col("expected") / pl.col("total")
    prevalence = (pl.col("observed") / pl.col("total")).clip(0, 1)
    # With few events the sandwich variance is too small, so the slope gets at least the model's.
    typical_weight = ratio(pl.col("squares"), pl.col("plain_squares"))
    by_model = ratio(typical_weight, pl.col("information"))
    estimates = {
        "observed_expected": Estimate(
            *(ratio(share, mean_score) for share in Estimate.read("prevalence_"))
        ),
        "intercept": _wald(pl.col("offset_level") - pl.col("centre"), variance),
        "slope": _wald(pl.col("slope"), greater(variance, by_model)),
    }
    # Each row of the result takes the value and the limits of its own metric.
    chosen = {
        column: pl.coalesce(
            pl.when(metric == name).then(estimate.named()[column])
            for name, estimate in estimates.items()
        )
        for column in Estimate._fields
    }
    metrics = pl.LazyFrame({"metric": list(estimates)})
    each = fits.lazy().drop("squares").join(metrics, how="cross", maintain_order="left_right")
    return (
        joined(each, _spreads(rows, fits, uncertainty), ["segment", "metric"])
        .with_columns(
            critical=uncertainty.critical_value(pl.col("freedom")),
            ratio_size=_ratio_size(prevalence, uncertainty),
        )
        .pipe(
            with_exact_limits, prevalence, pl.col("ratio_size"), pl.col("critical"), "prevalence_"
        )
        .select(
            *table.keys,
            "metric",
            n=pl.when(metric == "observed_expected").then("n").otherwise("fit_n"),
            **chosen,
            n_missing="n_missing",
            n_clusters=n_clusters(uncertainty.is_clustered),
        )
    )


@takes_other_frames
def calibration_fit(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    confidence: float = 0.95,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """Observed over expected positives, and the calibration intercept and slope, with intervals.

    Calibrated scores give 1, 0 and 1. The intercept is that of a logistic fit with the score's
    logit as offset, and the slope that of a free fit on the logit: under 1, scores are too extreme.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1. The fits leave out exactly 0 and 1.
        by: Columns or expressions whose values name the segments. They come first in the result.
        confidence: The intervals' level, between 0 and 1.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        Three rows per segment: `metric`, `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`.
        The fits are null with one class or if they do not converge, as the slope does not where a
        threshold separates the classes.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 0, 0, 1, 1, 1, 0], "s": [0.1] * 4 + [0.9] * 4})
    >>> bm.calibration_fit(rows, "y", "s").select("metric", pl.col("value").round(3).abs()).rows()
    [('observed_expected', 1.0), ('intercept', 0.0), ('slope', 0.5)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight, cluster=cluster)
    return table.estimates(lambda held: _results(held, uncertainty))
