"""From each line's figure to its `verdict`, the `cause` of that, and whether it `passes`.

A line is one requirement in one cohort, or in all rows. A gap counts as small, or as lacking rows,
if either its cohort or the reference does.
"""

import math

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, ratio, reaches
from binmetrics._inference.binomial import with_exact_limits
from binmetrics._inference.formulas import Estimate
from binmetrics._inference.student import normal_critical_value
from binmetrics._verdicts.requirements import LEAST_SIZE

_VALUE, _LOW, _HIGH = Estimate.read()
_KIND, _N, _CAUSE = pl.col("kind"), pl.col("n"), pl.col("cause")
_IS_REFERENCE, _IS_DRIFT = pl.col("is_reference"), _KIND == "drift"
# At a stated prevalence, a few errors decide a predictive value, however many rows it has. It is
# vague if its interval reaches past the limit by this factor in odds.
_VAGUE_ODDS = 4
_FAMILY = ["place", "stratum"]
# A drift has a test in place of limits, and `is_shown` is its outcome.
IS_TESTED = pl.col("is_shown").is_not_null() | _LOW.is_not_null()
DIFFERS = pl.max_horizontal(_LOW - pl.col("neutral"), pl.col("neutral") - _HIGH) > ROUNDING


def _meets(end: pl.Expr) -> pl.Expr:
    """Tell whether a value, or one end of its interval, meets the line's requirement."""
    sign, limit = pl.col("sign"), pl.col("limit")
    is_on_its_side = pl.when(sign.str.starts_with("<")).then(end < limit).otherwise(end > limit)
    return is_on_its_side | (sign.str.ends_with("=") & (end == limit))


def first_of(*cases: tuple[pl.Expr, pl.Expr | str | None]) -> pl.Expr:
    """Give the text of the first case whose condition is true, or null."""
    result = pl.lit(None, pl.String)
    for condition, text in reversed(cases):
        value = text if isinstance(text, pl.Expr) else pl.lit(text, pl.String)
        result = pl.when(condition).then(value).otherwise(result)
    return result


def _of_reference(column: pl.Expr) -> pl.Expr:
    return pl.when(_IS_REFERENCE).then(column).max().over(_FAMILY)


def _with_losses(lines: pl.LazyFrame, confidence: float) -> pl.LazyFrame:
    """Add the largest share of any group that is `left_out`, and the least that it `surely` is."""
    lines, losses = lines.cache(), pl.col("losses")
    unscored = pl.when(_IS_DRIFT, ~pl.col("has_scores")).then(1.0).otherwise("unused")
    unused = pl.struct(share=unscored, size=losses.list.first().struct.field("size"))
    groups = lines.select("id", "place", losses=pl.concat_list(losses, unused))
    groups = groups.explode("losses", empty_as_null=False).unnest("losses")
    share, size = pl.col("share"), pl.col("size")
    largest = (
        groups.filter(share > 0, size > 0)
        .pipe(with_exact_limits, share, size, normal_critical_value(confidence), "")
        .group_by("id", "place")
        .agg(left_out=share.max(), surely=_LOW.max())
    )
    return lines.join(largest, ["id", "place"], how="left")


def _with_facts(lines: pl.LazyFrame, min_size: float | None, max_missing: float) -> pl.LazyFrame:
    def most(column: pl.Expr) -> pl.Expr:
        return pl.max_horizontal(column, _of_reference(column))

    is_exact, suffix, own = _KIND == "missing", pl.col("suffix"), pl.col("with_errors")
    least_size = pl.col("least_size") if min_size is None else min_size
    with_errors = (
        pl.when(suffix == "ratio")
        .then(ratio(own, _of_reference(own)))
        .when(suffix == "difference")
        .then(own - _of_reference(own))
        .otherwise(own)
    )
    reach = pl.max_horizontal(_VALUE - _LOW, _HIGH - _VALUE)
    lacks_predictions = (
        most(pl.col("has_unpredicted")) & ~_IS_REFERENCE & _meets(_VALUE) & ~_meets(with_errors)
    )
    # The figure's own interval tells how far chance could move it.
    surely_misses = ~_meets(with_errors - reach) & ~_meets(with_errors + reach)
    # A ratio to a rate of 0 has no value, and is infinite if its lower limit is above 0.
    measured = pl.coalesce(_VALUE, pl.when(suffix == "ratio", _LOW > 0).then(math.inf))
    limit = pl.col("limit")
    is_vague = (
        pl.when(pl.col("sign").str.starts_with("<"))
        .then(_HIGH * (1 - limit) > _VAGUE_ODDS * limit * (1 - _HIGH))
        .otherwise(limit * (1 - _LOW) > _VAGUE_ODDS * _LOW * (1 - limit))
    )
    facts = {
        "is_vague": pl.col("is_rescaled") & is_vague,
        "is_alone": pl.col("needs_cohorts") & (pl.len().over(_FAMILY) < 2),
        "is_small": ~is_exact & ~reaches(pl.min_horizontal(_N, _of_reference(_N)), least_size),
        "has_no_scores": _IS_DRIFT & most(~pl.col("has_scores")),
        "lacks_rows": ~is_exact & (most(pl.col("left_out")) > max_missing),
        "lacks_predictions": lacks_predictions,
        "surely_lacks": (most(pl.col("surely")) > max_missing)
        | (lacks_predictions & surely_misses),
        "misses": ~_meets(measured),
        "differs": DIFFERS,
        "is_tested": IS_TESTED,
    }
    return lines.with_columns(
        _N.fill_null(0), pl.when(~_IS_REFERENCE).then(pl.col("low", "high")).name.keep()
    ).with_columns(
        left_out=most(pl.col("left_out")),
        **{name: fact.fill_null(False) for name, fact in facts.items()},
    )


def _verdict() -> pl.Expr:
    # A ratio may have no upper limit, and a drift has a test in place of limits.
    low_meets = _meets(_LOW)
    high_meets = _meets(pl.when(_LOW.is_not_null()).then(_HIGH.fill_null(math.inf)))
    holds = pl.when(_IS_DRIFT).then(_meets(_VALUE)).otherwise(low_meets & high_meets)
    fails = pl.when(_IS_DRIFT).then(~holds & pl.col("is_shown")).otherwise(~low_meets & ~high_meets)
    return first_of(
        (pl.col("is_alone") | (pl.col("is_small") & ~_IS_REFERENCE), "unsure"),
        (fails & ~_IS_REFERENCE, "breached"),
        ((holds | _IS_REFERENCE) & ~pl.col("lacks"), "holds"),
    ).fill_null("unsure")


def _cause() -> pl.Expr:
    return first_of(
        (pl.col("verdict") == "holds", pl.when(_IS_REFERENCE).then(pl.lit("reference"))),
        (pl.col("verdict") == "breached", None),
        (pl.col("is_alone"), "alone"),
        (pl.col("lacks"), "missing"),
        (_VALUE.is_null() & _LOW.is_null(), "undefined"),
        (pl.col("is_small") | ~pl.col("is_tested"), "few_rows"),
        (pl.lit(True), "chance"),
    )


def _objections() -> dict[str, pl.Expr]:
    """Name the ways in which an unsure line can fail to pass."""
    misses, is_chance = pl.col("misses"), _CAUSE == "chance"
    is_judged = ~pl.col("is_small") & ~pl.col("is_alone") & ~_IS_REFERENCE
    is_compared = is_judged & (pl.col("is_tested") | (pl.col("verdict") == "holds"))
    is_thin = pl.col("is_vague") | ~reaches(_N, LEAST_SIZE)
    objections = {
        "doubts_all_rows": pl.col("is_overall") & (~is_chance | misses | is_thin),
        "lacks_too_much": (_CAUSE == "missing") & pl.col("surely_lacks"),
        "has_real_gap": is_judged & misses & pl.col("differs"),
        "compares_none": pl.col("needs_cohorts") & ~is_compared.any().over("place"),
    }
    return {name: (pl.col("verdict") == "unsure") & one for name, one in objections.items()}


def _reason() -> pl.Expr:
    percent = (100 * pl.col("left_out")).round(9).ceil().cast(pl.Int64)
    lack = first_of(
        (pl.col("has_no_scores"), "One side has no scores."),
        (pl.col("lacks_rows"), pl.format("{}% of the rows that it needs were left out.", percent)),
        (
            pl.col("lacks_predictions"),
            "It misses the limit once the rows without a prediction count as errors.",
        ),
    )
    explanation = first_of(
        (_CAUSE == "alone", "There is no other cohort to compare with."),
        (pl.col("lacks"), lack),
        (_CAUSE == "undefined", "It is undefined on these rows."),
        ((_CAUSE == "few_rows") & pl.col("is_small"), "It rests on too few rows."),
        (_CAUSE == "few_rows", "It has too few rows or clusters for an interval."),
        (~reaches(pl.col("n_highest"), LEAST_SIZE), "The highest rate is that of a small cohort."),
        ((_CAUSE == "chance") & _IS_DRIFT, "Chance could explain the drift."),
        (_CAUSE == "chance", "The interval spans the limit."),
    )
    objection = first_of(
        (
            pl.col("has_real_gap"),
            "The value misses the limit, and the difference is beyond chance.",
        ),
        (pl.col("compares_none") & (_CAUSE != "alone"), "No cohort could be compared."),
        (~pl.col("doubts_all_rows") | (_CAUSE != "chance"), None),
        (pl.col("misses"), "The value misses it."),
        (pl.col("is_vague"), "It reaches far past it."),
        (pl.lit(True), f"It rests on under {LEAST_SIZE} rows."),
    )
    role = first_of((_IS_REFERENCE & ~pl.col("is_alone"), "It is the reference."))
    sentences = pl.concat_str(role, explanation, objection, separator=" ", ignore_nulls=True)
    return sentences.replace("", None)


def ruled(
    lines: pl.LazyFrame, min_size: float | None, max_missing: float, confidence: float, strict: bool
) -> pl.LazyFrame:
    """Add `verdict`, `cause`, `passes` and `reason` to lines that have their figures."""
    objections, passing = _objections(), ["holds"] if strict else ["holds", "unsure"]
    return (
        _with_facts(_with_losses(lines, confidence), min_size, max_missing)
        .with_columns(lacks=pl.any_horizontal("has_no_scores", "lacks_rows", "lacks_predictions"))
        .with_columns(verdict=_verdict())
        .with_columns(cause=_cause())
        .with_columns(**objections)
        .with_columns(
            passes=pl.col("verdict").is_in(passing) & ~pl.any_horizontal(*objections),
            reason=_reason(),
        )
    )
