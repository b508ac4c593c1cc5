"""Write the section on whether scores are right as probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._report.findings.calibration import Calibration, calibrations
from binmetrics._report.render.pictures import calibration_with_bands
from binmetrics._report.render.section import (
    Section,
    grids_of,
    place,
    standing_out,
    summed_up,
    untested,
)
from binmetrics._report.render.words import count, percent, points

_LEVEL = "there are {value:.2f} times as many positives as they predict"
_SLOPE = "their slope is {value:.2f}, and should be 1"
_VALUE, _IS_SLOPE = pl.col("value"), pl.col("metric") == "slope"


class _Fault(NamedTuple):
    """A fault is one way in which a fit can be wrong, with the words that describe it."""

    applies: pl.Expr
    adjective: str
    evidence: str  # This template is filled from the fit's row.

    def sentence(self, part: Breakdown, row: Row) -> str:
        evidence = self.evidence.format_map(row)
        return f"As probabilities, scores are {self.adjective} {place(part, row)}: {evidence}."


_FAULTS = [
    _Fault(~_IS_SLOPE & (_VALUE > 1), "too low", _LEVEL),
    _Fault(~_IS_SLOPE & (_VALUE < 1), "too high", _LEVEL),
    _Fault(_IS_SLOPE & (_VALUE <= 0), "unrelated to the outcome, or reversed,", _SLOPE),
    _Fault(_IS_SLOPE & _VALUE.is_between(0, 1, "none"), "overconfident", _SLOPE),
    _Fault(_IS_SLOPE & (_VALUE > 1), "too cautious", _SLOPE),
]


def _bent(calibrated: list[Calibration]) -> Iterator[tuple[Breakdown, Row]]:
    """Yield the worst bin of each cohort that has a faulty bin, but no fault in level or slope."""
    for part, fits, bins in calibrated:
        is_told = fits.filter("stands_out").select(part.keys)
        off = bins.filter("stands_out").join(is_told, part.keys, how="anti", nulls_equal=True)
        worst = off.sort("p_value", maintain_order=True).unique(
            part.keys, keep="first", maintain_order=True
        )
        for row in worst.sort(part.keys, nulls_last=True).to_dicts():
            yield part, row | {"metric": "positive_rate", "value": row["positive_rate"]}


def _in_a_bin(part: Breakdown, row: Row) -> str:
    return (
        f"As probabilities, some scores are off {place(part, row)}: of {count(row['n'])} rows with "
        f"a mean score of {percent(row['mean_score'])}, {percent(row['value'])} are positives."
    )


def _all_clear(overall: Calibration) -> Iterator[str]:
    level = overall.fits.row(0, named=True)
    if not level["is_tested"]:
        return
    score = pl.col("mean_score")
    widest = pl.max_horizontal(pl.col("high") - score, score - pl.col("low")).max()
    room = overall.bins.filter("is_tested").select(widest).item()
    yield (
        "We found no sign that the scores are off as probabilities, in their level, their slope "
        f"or any bin, on {count(level['n'])} rows. Positives could still be {level['low']:.2f} to "
        f"{level['high']:.2f} times as many as the scores predict"
        + ("." if room is None else f", and a bin could be off by up to {points(room)}.")
    )


def calibration_section(audit: Audit) -> Section:
    calibrated = calibrations(audit)
    tables = [BreakdownTable(one.part, one.fits) for one in calibrated]
    kinds = [summed_up(standing_out(tables, fault.applies), fault.sentence) for fault in _FAULTS]
    kinds.append(summed_up(list(_bent(calibrated)), _in_a_bin))
    findings = [finding for kind in kinds for finding in kind.findings]
    sentences = [kind.sentence for kind in kinds if kind.findings]
    sentences = sentences or list(_all_clear(calibrated[0]))
    everything, fitted = calibrated[0].fits["n_fitted"]
    if not audit.rows.frame["score"].is_between(0, 1, "none").all():
        sentences.append(
            f"The slope rests on {count(fitted)} of {count(everything)} rows, as it cannot use "
            "scores of exactly 0 or 1."
        )
    columns = {"observed_expected": "Observed over expected", "slope": "Slope"}
    explanation = (
        "If scores are meant as probabilities, both figures should be 1. The first is the number "
        "of positives divided by the number that the scores predict. A slope under 1 means that "
        "the scores are overconfident. Each bin of scores is tested too. ! marks what chance does "
        "not explain. These intervals are widened to allow for the many comparisons."
    )
    return Section(
        "calibration",
        "Calibration",
        findings,
        sentences,
        untested(tables, "calibration"),
        grids_of(tables, {name: (heading, "{:.2f}".format) for name, heading in columns.items()}),
        explanation,
        lambda: calibration_with_bands(calibrated[0].bins),
    )
