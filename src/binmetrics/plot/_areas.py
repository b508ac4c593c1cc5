"""Add AUCs, bands and prevalences to curves, from a second table called `areas`."""

from dataclasses import replace

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics.plot._estimates import Estimates
from binmetrics.plot._lines import in_order
from binmetrics.plot._shared import MOST_LINES, ChartInput, Families, Segments, collected, data_of

_AUC_TABLE = ["n", "positives", "roc_auc"]
_WITH_AUCS = "auc_table, score_intervals or auc_interval"


def _beside(curves: Segments, areas: Segments, made_by: str) -> pl.DataFrame:
    """Give the row of `areas` for each curve, in the curves' order."""
    rows = data_of(areas.frame).filter(pl.col("segment").is_in(curves.names))
    if areas.title != curves.title or sorted(rows["segment"]) != sorted(curves.names):
        raise ValueError(f"areas must be the {made_by} of the same segments as the curves.")
    return rows.sort(pl.col("segment").cast(pl.Enum(curves.names)))


def prevalences(curves: Segments, areas: ChartInput) -> pl.DataFrame:
    counts = Segments.of(collected(areas), _AUC_TABLE, "auc_table", MOST_LINES)
    prevalence = ratio(pl.col("positives"), pl.col("n"))
    return _beside(curves, counts, "auc_table").select("segment", prevalence=prevalence)


def band_of(table: pl.DataFrame, curves: Segments | None = None) -> Segments | None:
    """Read `tpr`, `low` and `high` at each `fpr`, if the table has recalls at a list of rates."""
    if not {"max_fpr", "metric"} <= {*table.columns}:
        return None
    columns = ["max_fpr", "metric", "value", "low", "high"]
    band = in_order(table.drop_nulls("max_fpr"), columns, "score_intervals")
    if curves and (band.title != curves.title or {*band.names} != {*curves.names}):
        raise ValueError("areas must be the score_intervals of the same segments as the curves.")
    points = band.frame.select("segment", "low", "high", fpr="max_fpr", tpr="value")
    return replace(band, frame=points)


def _aucs(curves: Segments, areas: pl.DataFrame) -> pl.DataFrame:
    """Give each curve's `value`, `low` and `high`. The limits are null for an `auc_table`."""
    if {*_AUC_TABLE} <= {*areas.columns}:
        rows = _beside(curves, Segments.of(areas, _AUC_TABLE, "auc_table", MOST_LINES), "auc_table")
        return rows.select(value="roc_auc", low=None, high=None)
    if "low" in areas.columns:
        estimates = Estimates.of(areas, "roc_auc")
        if estimates.metric == "roc_auc" and estimates.shape.figure != "difference":
            rows = _beside(curves, estimates.segments(MOST_LINES), _WITH_AUCS)
            return rows.select("value", "low", "high")
    raise ValueError(f"areas must be the result of {_WITH_AUCS}.")


def _label(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "AUC undefined"
    limits = "" if low is None or high is None else f" ({low:.3f} to {high:.3f})"
    return f"AUC {value:.3f}{limits}"


def _span(aucs: pl.Series) -> str:
    defined = [f"{auc:.3f}" for auc in aucs.drop_nulls().sort()] or ["undefined"]
    return " to ".join(dict.fromkeys([defined[0], defined[-1]]))


def _with_spans(families: Families, aucs: pl.Series) -> Families:
    """Add to each family's name the lowest and highest AUC of its curves."""
    of_curve = pl.Series(list(families.of_segment.values()))
    spans = {name: _span(aucs.filter(of_curve == name)) for name in families.names}
    labels = {curve: f"{name}: AUCs {spans[name]}" for curve, name in families.of_segment.items()}
    return replace(families, of_segment=labels)


def with_aucs(curves: Segments, areas: ChartInput) -> tuple[Segments, str]:
    """Put the AUCs in the legend where there is one, and otherwise in a note."""
    aucs = _aucs(curves, collected(areas))
    if curves.families:
        return replace(curves, families=_with_spans(curves.families, aucs["value"])), ""
    if curves.is_crowd:
        return curves, f"AUC {_span(aucs['value'])}"
    labels = [_label(*auc) for auc in aucs.rows()]
    if not curves.title:
        return curves, labels[0]
    names = [f"{name}: {label}" for name, label in zip(curves.names, labels, strict=True)]
    frame = curves.frame.with_columns(pl.col("segment").replace_strict(curves.names, names))
    return replace(curves, frame=frame, names=names), ""
