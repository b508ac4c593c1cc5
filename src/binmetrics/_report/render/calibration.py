"""Write the section on whether scores are right as probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._report.findings.calibration import Calibration, calibrations
from binmetrics._report.render.pictures import calibration_with_bands
from binmetrics._report.render.section import (
    Section,
    clear_rows,
    grids_of,
    place,
    standing_out,
    summed_up,
    untested,
)
from binmetrics._report.render.words import count, percent, points, several, which_model, word_list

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
        scores = f"scores{which_model(part.audit, 'of')}"
        return f"As probabilities, {scores} are {self.adjective} {place(part, row)}: {evidence}."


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
        is_told = fits.filter(result="differs").select(part.keys)
        off = bins.filter(result="differs").join(is_told, part.keys, how="anti", nulls_equal=True)
        worst = off.sort("p_value", maintain_order=True).unique(
            part.keys, keep="first", maintain_order=True
        )
        for row in worst.sort(part.keys, nulls_last=True).to_dicts():
            yield part, row


def _in_a_bin(part: Breakdown, row: Row) -> str:
    return (
        f"As probabilities, some scores{which_model(part.audit, 'of')} are off {place(part, row)}: "
        f"of {count(row['n'])} rows with a mean score of {percent(row['mean_score'])}, "
        f"{percent(row['value'])} are positives."
    )


def _all_clear(overall: Calibration) -> Iterator[str]:
    """Say which of the level, the slope and the bins were tested, and what they leave room for."""
    fits = clear_rows(overall.fits, ["observed_expected", "slope"])
    names = {"observed_expected": "their level", "slope": "their slope"}
    tested = [f"{names[name]} ({count(rows['n'][0])} rows)" for name, rows in fits.items()]
    rooms = []
    for level in fits.get("observed_expected", pl.DataFrame()).to_dicts():
        limits = f"{level['low']:.2f} to {level['high']:.2f}"
        rooms.append(f" Positives could still be {limits} times as many as the scores predict.")
    for bins in clear_rows(overall.bins, ["positive_rate"]).values():
        size, room = bins.select(pl.sum("n"), pl.max("room")).row(0)
        tested.append(
            f"{bins.height} of {several(overall.bins.height, 'bin')} ({count(size)} rows)"
        )
        rooms.append(f" A bin could be off by up to {points(room)}.")
    if tested:
        yield (
            f"We found no sign that the scores{which_model(overall.part.audit, 'of')} are off as "
            f"probabilities in {word_list(tested)}.{''.join(rooms)}"
        )


def _untested_bins(calibrated: list[Calibration]) -> Iterator[str]:
    for part, _, bins in calibrated:
        if few := bins.filter(cause="few_rows").height:
            where = "overall" if part.is_overall else f"by {part.name}"
            total = several(bins.height, "bin")
            yield f"Calibration could not be tested in {few} of {total} {where}."


def calibration_section(audit: Audit) -> Section:
    calibrated = calibrations(audit)
    tables = [BreakdownTable(one.part, one.fits) for one in calibrated]
    kinds = [summed_up(standing_out(tables, fault.applies), fault.sentence) for fault in _FAULTS]
    kinds.append(summed_up(list(_bent(calibrated)), _in_a_bin))
    findings = [finding for kind in kinds for finding in kind.findings]
    sentences = [kind.sentence for kind in kinds if kind.findings]
    answer = sentences[:1]
    sentences = sentences or list(_all_clear(calibrated[0]))
    everything, fitted = calibrated[0].fits["n"]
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
        f"Calibration{which_model(audit, 'of')}",
        findings,
        answer,
        sentences,
        [*untested(tables, "Calibration"), *_untested_bins(calibrated)],
        grids_of(tables, {name: (heading, "{:.2f}".format) for name, heading in columns.items()}),
        explanation,
        lambda: calibration_with_bands(calibrated[0].bins),
    )
