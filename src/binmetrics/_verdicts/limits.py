"""Whether each cohort is shown to meet a requirement, is shown not to, or neither."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from binmetrics._core.arguments import (
    Column,
    Keys,
    Names,
    Pair,
    Threshold,
    WeightKind,
    as_boolean,
    as_prevalence,
    as_share,
    as_size,
    one_of,
)
from binmetrics._core.catalog import CATALOG
from binmetrics._core.frames import bins_other_frames
from binmetrics._core.identities import pair_columns
from binmetrics._core.table import Frame, Table
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.scores import checked_max_fpr
from binmetrics._verdicts.census import Census
from binmetrics._verdicts.figures import with_figures
from binmetrics._verdicts.requirements import Requirement, parse_all
from binmetrics._verdicts.risk import count_tests, shared_confidence
from binmetrics._verdicts.rulings import ruled


def _check_needs(requirements: Sequence[Requirement], **given: object) -> None:
    for one in requirements:
        needs = {
            "y_true": one.needs("labels"),
            "by": one.needs_cohorts,
            "previous": one.needs_previous,
        }
        for argument, is_needed in needs.items():
            if is_needed and not given[argument]:
                raise one.lacks(argument)
        if one.kind == "impact" and not given["flag_is"]:
            raise one.lacks("flag_is: 'adverse' if a flag harms, or 'favourable' if it helps")


def _drifting(given: Mapping[str, Any]) -> object:
    return (
        given["y_pred"] if any(one.kind == "drift" for one in parse_all(given["require"])) else None
    )


@bins_other_frames(_drifting)
def check_limits(
    data: Frame,
    y_true: Column | None,
    y_pred: Column,
    *,
    require: Names,
    threshold: Threshold | None = None,
    by: Keys | None = None,
    within: Keys | None = None,
    reference: object = None,
    previous: Column | None = None,
    previous_threshold: Threshold | None = None,
    flag_is: Literal["favourable", "adverse"] | None = None,
    min_size: float | None = None,
    max_missing: float = 0.1,
    weight: Column | None = None,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
    strict: bool = False,
    max_fpr: float | None = None,
    prevalence: float | None = None,
    pair: Pair | None = None,
) -> Frame:
    """A release gate: whether all rows, and each cohort, pass each requirement.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, Boolean or all 0 or 1. None if no requirement needs them.
        y_pred: The scores, or decisions that are Boolean or 0 and 1.
        require: One or more requirements, such as "tpr>=0.5", "fpr_ratio<=1.25" or
            "roc_auc_change>=-0.01".
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the cohorts are compared separately.
        reference: The cohort that a `_ratio`, a `_difference` or `psi` compares with, which they
            need: its value, or a dict of all `by` columns.
        previous: The scores or decisions of the model that a `_change` is measured from.
        previous_threshold: Its threshold. Two models whose scores are all from 0 to 1 may share
            `threshold`.
        flag_is: Whether a flag harms or helps, which `impact_ratio` needs.
        min_size: The rows that a verdict needs. By default a proportion or an area needs none, and
            other figures 30.
        max_missing: The share of its rows that a figure may lack, and still hold.
        weight: Each row's weight. Weight 3 is three rows.
        confidence: The chance of no false breach in the whole call, between 0 and 1.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.
        strict: Pass only what is shown to hold.
        max_fpr: The highest false positive rate that `tpr_at_fpr` allows, from 0 to 1.
        prevalence: The share of positives in production. The predictive values are given at it, and
            other figures that depend on it are refused.
        pair: In place of `cluster`, the two identities that each row compares, such as
            ("probe", "gallery"). Only proportions take it.

    Returns:
        One row per requirement for all rows, unless it compares cohorts, and then one per cohort
        and requirement: `requirement`, `verdict` ("holds", "unsure" or "breached"), `reason`,
        `metric`, `n`, `value`, `low`, `high`, `n_missing`, `n_clusters`, `is_overall`, `cause` and
        `passes`. Release if every row passes. A figure that is null is unsure. `cause` is a code
        for programs and `reason` a sentence for people, and each is null where there is nothing to
        add.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 1, 1, 1, 1, 1]})
    >>> gate = bm.check_limits(rows, "y", "p", require=["tpr>=0.3", "fpr<=0.2"])
    >>> gate.select("verdict", "passes").rows()
    [('holds', True), ('breached', False)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster if pair is None else pair)
    prevalence, strict = as_prevalence(prevalence), as_boolean(strict, "strict")
    requirements = [one.under(prevalence, pair is not None) for one in parse_all(require)]
    if flag_is is not None:
        one_of(flag_is, "flag_is", ("favourable", "adverse"))
    checked_max_fpr(max_fpr, [CATALOG[one.metric] for one in requirements])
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
        previous_threshold=previous_threshold,
        weight=weight,
        cluster=cluster,
        **pair_columns(pair, cluster),
    )
    given = {"y_true": y_true is not None, "previous": previous is not None}
    _check_needs(requirements, **given, by=table.by, flag_is=flag_is)

    def verdicts(table: Table[Frame]) -> pl.LazyFrame:
        census = Census(table, requirements, reference, uncertainty)
        cohorts = census.cohorts
        tests = count_tests(requirements, cohorts.height, cohorts["stratum"].n_unique())
        shared = replace(uncertainty, confidence=shared_confidence(uncertainty.confidence, tests))
        figures = with_figures(census, shared, flag_is == "adverse", max_fpr)
        rulings = ruled(figures, least, max_missing, shared.confidence, strict)
        return rulings.with_columns(n_clusters(uncertainty.is_clustered)).sort("id", "place")

    appended = {"is_overall": pl.Boolean, "cause": pl.String, "passes": pl.Boolean}
    texts = {"requirement": pl.String, "verdict": pl.String, "reason": pl.String}
    return table.estimates(verdicts, texts, **appended)
