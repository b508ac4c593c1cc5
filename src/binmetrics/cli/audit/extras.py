"""The tables behind the search, the challenger and calibration."""

from collections.abc import Iterator
from typing import Any

import polars as pl

import binmetrics as bm
from binmetrics.cli.audit.cohorts import RISK, Audit, Slice

SEARCHED = ["fpr", "fnr"]
MOST_FITTED_ROWS, CELLS_PER_LOGIT = 1_000_000, 64


def single_slices(audit: Audit) -> list[Slice]:
    return [part for part in audit.slices if len(part.keys) == 1]


def searches(audit: Audit) -> dict[str, pl.DataFrame]:
    """The features go by the file's names, so the other inputs get names that no file has."""
    features = {audit.rows.names[role]: role for role in audit.request.features}
    roles = {
        "y_true": "label",
        "y_pred": audit.decision,
        "weight": audit.weight,
        "cluster": audit.design["cluster"],
    }
    inputs = {name: f"binmetrics: {name}" for name, role in roles.items() if role is not None}
    rows = audit.frame.select(
        **features, **{hidden: roles[name] for name, hidden in inputs.items()}
    )
    options = {
        "features": list(features),
        "min_size": audit.request.min_size,
        "confidence": 1 - RISK / len(SEARCHED),
        "weight_kind": audit.design["weight_kind"],
        **inputs,
    }
    audit.progress("Searching…")
    return {metric: bm.find_slices(rows, metric=metric, **options).collect() for metric in SEARCHED}


def challenger_threshold(audit: Audit) -> float | None:
    given = audit.request.challenger_threshold
    return audit.request.threshold if given is None else given


def _paired(part: Slice) -> Iterator[pl.DataFrame]:
    audit = part.audit
    if audit.request.has_decisions:
        challenger = audit.selected("challenger", challenger_threshold(audit))
        rates = part.with_intervals(bm.compare_rates, challenger, audit.decision)
        yield rates.filter(
            pl.col("metric").is_in(["selection_rate", *["tpr", "fpr"] * audit.has_labels])
        )
    if audit.has_areas:
        areas = part.with_intervals(bm.compare_auc, "challenger", "score")
        n = part.intervals.filter(metric="roc_auc")["n"]
        yield areas.rename({"auc_a": "value_a", "auc_b": "value_b"}).with_columns(
            n, metric=pl.lit("roc_auc")
        )


def differences(audit: Audit) -> list[tuple[Slice, pl.DataFrame]]:
    """The challenger less the model, as `value`, and whether that `stands_out` among all tests."""
    tables = [(part, pl.concat(_paired(part), how="diagonal")) for part in single_slices(audit)]
    tests = sum(table["p_value"].count() for _, table in tables)
    is_tested = pl.col("p_value").is_not_null() & ~audit.is_small
    columns = {
        "value": pl.col("difference"),
        "is_small": audit.is_small,
        "is_tested": is_tested,
        "stands_out": is_tested & (pl.col("p_value") * tests <= RISK),
    }
    return [(part, table.with_columns(**columns)) for part, table in tables]


def _fits(part: Slice, confidence: float) -> pl.DataFrame:
    """Many plain rows are pooled where scores all but tie, which moves a slope by under 0.001."""
    audit, score = part.audit, pl.col("score").cast(pl.Float64)
    if audit.rows.frame.height <= MOST_FITTED_ROWS or audit.weight or audit.design["cluster"]:
        return part.with_intervals(bm.calibration_fit, "score", confidence=confidence)
    cell = ((score / (1 - score)).log() * CELLS_PER_LOGIT).floor()
    pooled = audit.frame.group_by(*part.keys, "label", cell=cell).agg(score.mean(), pl.len())
    options: dict[str, Any] = {"by": part.keys, "weight": "len", "weight_kind": "frequency"}
    return bm.calibration_fit(pooled.collect(), "label", "score", confidence=confidence, **options)


def calibration(audit: Audit) -> list[tuple[Slice, pl.DataFrame]]:
    """Each interval is widened for them all, and `stands_out` if it leaves out the ideal, 1."""
    parts = single_slices(audit)
    confidence = 1 - RISK / (2 * sum(part.cohorts.height for part in parts))

    def table(part: Slice) -> pl.DataFrame:
        fits = _fits(part, confidence)
        tpr, auc = (part.intervals.filter(metric=metric) for metric in ("tpr", "roc_auc"))
        sizes = tpr.select(*part.keys, smaller_class=auc["n"])
        is_slope = pl.col("metric") == "slope"
        is_tested = pl.col("low").is_not_null() & ~audit.is_small
        return (
            fits.filter(pl.col("metric") != "intercept")
            .join(sizes, part.keys, nulls_equal=True, maintain_order="left")
            .with_columns(n=pl.when(is_slope).then("smaller_class").otherwise("n"))
            .with_columns(
                is_small=audit.is_small,
                is_tested=is_tested,
                stands_out=is_tested & ((pl.col("low") > 1) | (pl.col("high") < 1)),
            )
        )

    return [(part, table(part)) for part in parts]
