"""Whether each cohort is shown to meet a requirement, is shown not to, or neither."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import polars as pl

from binmetrics._core.arguments import (
    Column,
    Names,
    Threshold,
    WeightKind,
    as_share,
    as_size,
    one_of,
)
from binmetrics._core.arithmetic import reaches
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.table import Frame, Table
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import Estimate, Uncertainty
from binmetrics._verdicts.census import Census
from binmetrics._verdicts.figures import FIGURES, Source
from binmetrics._verdicts.requirements import LEAST_SIZE, Requirement, parse_all
from binmetrics._verdicts.risk import count_tests, shared_confidence

IS_REFERENCE = "It is the reference."
IS_ALONE = "There is no other cohort to compare with."
IS_SMALL = "It rests on too few rows."
SPANS_LIMIT = "The interval spans the limit."

# The verdicts read these columns from a figure. A column that a figure lacks is null.
_READ = {
    **dict.fromkeys(["n", *Estimate._fields], pl.Float64),
    "n_clusters": pl.Int64,
    "n_highest": pl.Float64,  # This is the size of the cohort that an impact ratio is divided by.
    "unused": pl.Float64,  # This is the share of complete rows that the figure could not use.
    "is_shown": pl.Boolean,  # This tells whether a drift is beyond chance.
}


def _figures(census: Census, is_adverse: bool, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give a row for each cohort and requirement, whose position in the list is its `place`.

    Requirements that one table can answer are grouped, so that the table is computed once.
    """
    lines = pl.collect_all(census.of(one) for one in census.requirements)
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for place, (one, cohorts) in enumerate(zip(census.requirements, lines, strict=True)):
        groups[one.kind, one.needs_labels, *cohorts.filter("is_reference")["id"]].append(place)

    def of_group(places: list[int]) -> Iterator[pl.DataFrame]:
        requirements = [census.requirements[place] for place in places]
        references = lines[places[0]].filter("is_reference")["id"].to_list()
        source = Source(census, requirements, references, is_adverse, uncertainty)
        table = FIGURES[requirements[0].kind](source).collect()
        for place, one in zip(places, requirements, strict=True):
            own = table.filter(metric=one.metric)
            if one.kind == "gap":
                own = own.with_columns(**Estimate.read(f"{one.suffix}_").named())
            read = {name: pl.col(name) if name in own else pl.lit(None) for name in _READ}
            figure = own.select("id", **read).cast(pl.Schema(_READ))
            yield (
                lines[place]
                .join(figure, "id", how="left")
                .with_columns(
                    place=place,
                    requirement=pl.lit(one.text),
                    metric=pl.lit(one.name),
                    kind=pl.lit(one.kind),
                    sign=pl.lit(one.sign),
                    limit=one.limit,
                    least_size=one.least_size,
                    needs_cohorts=one.needs_cohorts,
                )
            )

    return pl.concat(line for places in groups.values() for line in of_group(places)).lazy()


def _meets(end: pl.Expr) -> pl.Expr:
    """Tell whether a value, or one end of its interval, meets the row's requirement."""
    sign, limit = pl.col("sign"), pl.col("limit")
    is_on_its_side = pl.when(sign.str.starts_with("<")).then(end < limit).otherwise(end > limit)
    return is_on_its_side | (sign.str.ends_with("=") & (end == limit))


def _first_of(*cases: tuple[pl.Expr, pl.Expr | str]) -> pl.Expr:
    """Give the text of the first case whose condition is true, or null."""
    return pl.coalesce(
        pl.when(condition).then(pl.lit(text) if isinstance(text, str) else text)
        for condition, text in cases
    )


def _judged(figures: pl.LazyFrame, min_size: float | None, max_missing: float) -> pl.LazyFrame:
    """Add the `verdict` and its `reason`.

    A gap counts as small, or as lacking rows, if either its cohort or the reference does.
    """
    value, low, high = Estimate.read()
    kind, n, is_reference = pl.col("kind"), pl.col("n"), pl.col("is_reference")
    family, left_out, is_exact = ["place", "stratum"], pl.col("left_out"), kind == "missing"

    def with_reference(column: pl.Expr) -> list[pl.Expr]:
        return [column, pl.when(is_reference).then(column).max().over(family)]

    least_size = pl.col("least_size") if min_size is None else min_size
    is_small = ~is_exact & ~reaches(pl.min_horizontal(with_reference(n)), least_size)
    is_alone = pl.col("needs_cohorts") & (pl.len().over(family) < 2)
    percent = (100 * left_out).round(9).ceil().cast(pl.Int64)
    lack = pl.when(~is_exact, left_out > max_missing).then(
        pl.format("{}% of the rows that it needs were left out.", percent)
    )
    # A ratio may have no upper limit, and a drift has a test in place of limits.
    low_meets = _meets(low)
    high_meets = _meets(pl.when(low.is_not_null()).then(high.fill_null(math.inf)))
    is_drift = kind == "drift"
    holds = pl.when(is_drift).then(_meets(value)).otherwise(low_meets & high_meets)
    fails = pl.when(is_drift).then(~holds & pl.col("is_shown")).otherwise(~low_meets & ~high_meets)
    verdict = _first_of(
        (is_alone | (is_small & ~is_reference), "unsure"),
        (fails & ~is_reference, "breached"),
        ((holds | is_reference) & lack.is_null(), "holds"),
    ).fill_null("unsure")
    is_unsure = pl.col("verdict") == "unsure"
    reason = _first_of(
        (is_alone, IS_ALONE),
        (is_reference, pl.concat_str(pl.lit(IS_REFERENCE), lack, separator=" ", ignore_nulls=True)),
        (lack.is_not_null(), lack),
        (is_unsure & value.is_null() & low.is_null(), "It is undefined on these rows."),
        (is_small, IS_SMALL),
        (is_unsure & is_drift, "Chance could explain the drift."),
        (is_unsure & low.is_null(), "It has too few rows or clusters for an interval."),
        (~reaches(pl.col("n_highest"), LEAST_SIZE), "The highest rate is that of a small cohort."),
        (is_unsure, SPANS_LIMIT),
    )
    of_reference = pl.when(is_reference).then(None)
    return (
        figures.with_columns(
            n.fill_null(0),
            of_reference.otherwise(pl.col("low", "high")).name.keep(),
            left_out=pl.max_horizontal(*with_reference(left_out), "unused"),
        )
        .with_columns(verdict=verdict)
        .with_columns(reason=reason)
    )


def _check_needs(requirements: Sequence[Requirement], **given: object) -> None:
    for one in requirements:
        needs = {
            "y_true": one.needs_labels,
            "by": one.needs_cohorts,
            "previous": one.needs_previous,
        }
        for argument, is_needed in needs.items():
            if is_needed and not given[argument]:
                raise one.lacks(argument)


@takes_other_frames
def check_limits(
    data: Frame,
    y_true: Column | None,
    y_pred: Column,
    *,
    require: Names,
    threshold: Threshold | None = None,
    by: Names | None = None,
    within: Names | None = None,
    reference: object = None,
    previous: Column | None = None,
    previous_threshold: Threshold | None = None,
    flag_is: Literal["favourable", "adverse"] = "favourable",
    min_size: float | None = None,
    max_missing: float = 0.1,
    weight: Column | None = None,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """A release gate: whether each requirement holds in each cohort, is breached, or is unsure.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, Boolean or all 0 or 1. None if no requirement needs them.
        y_pred: The scores, or decisions that are Boolean or 0 and 1.
        require: One or more requirements, such as "tpr>=0.5", "fpr_ratio<=1.25" or
            "roc_auc_change>=-0.01".
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        by: One or more columns whose values name the cohorts.
        within: Columns inside whose values the cohorts are compared separately.
        reference: A cohort's value, or a dict of all `by` columns. The default is the largest
            cohort that has the figure.
        previous: The scores or decisions of the model that a `_change` is measured from.
        previous_threshold: Its threshold. The default is `threshold`.
        flag_is: "adverse" if an impact ratio should compare those who were not flagged.
        min_size: The rows that a verdict needs. By default a proportion needs none, and others 30.
        max_missing: The share of its rows that a figure may lack, and still hold.
        weight: Each row's weight. Weight 3 is three rows.
        confidence: The chance of no false breach in the whole call, between 0 and 1.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per cohort and requirement: `requirement`, `verdict` ("holds", "unsure" or
        "breached"), `reason`, `metric`, `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`.
        A figure that is null is unsure, and `reason` is null where there is nothing to add.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 1, 1]})
    >>> bm.check_limits(rows, "y", "p", require=["tpr>=0.5", "fpr<=0.2"])["verdict"].to_list()
    ['unsure', 'breached']
    """
    uncertainty, requirements = (
        Uncertainty.of(confidence, weight, weight_kind, cluster),
        parse_all(require),
    )
    is_adverse = one_of(flag_is, "flag_is", ("favourable", "adverse")) == "adverse"
    least = None if min_size is None else as_size(min_size, "min_size")
    max_missing = as_share(max_missing, "max_missing")
    table: Table[Frame] = Table.of(
        data,
        by,
        within,
        y_true=pl.lit(True) if y_true is None else y_true,
        y_pred=y_pred,
        threshold=threshold,
        previous=pl.lit(True) if previous is None else previous,
        previous_threshold=threshold if previous_threshold is None else previous_threshold,
        weight=weight,
        cluster=cluster,
    )
    _check_needs(
        requirements, y_true=y_true is not None, by=table.by, previous=previous is not None
    )

    def verdicts(table: Table[Frame]) -> pl.LazyFrame:
        census = Census(table, requirements, reference, uncertainty)
        cohorts = census.cohorts
        tests = count_tests(requirements, cohorts.height, cohorts["stratum"].n_unique())
        shared = replace(uncertainty, confidence=shared_confidence(uncertainty.confidence, tests))
        judged = _judged(_figures(census, is_adverse, shared), least, max_missing)
        return judged.with_columns(n_clusters(uncertainty.is_clustered)).sort("id", "place")

    return table.estimates(verdicts, "requirement", "verdict", "reason")
