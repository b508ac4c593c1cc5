"""Write the section on a second model, the challenger."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._report.findings.challenger import (
    challenger_threshold,
    compared_metrics,
    differences,
    is_the_same,
)
from binmetrics._report.render.section import (
    Section,
    Tables,
    clear_rows,
    grids_of,
    place,
    standing_out,
    summed_up,
    untested,
    what_could_be_missed,
    what_was_tested,
)
from binmetrics._report.render.words import (
    count,
    figure,
    several,
    signed_points,
    word_list,
)


class _Wording(NamedTuple):
    heading: str
    claim: str  # The braces take a word such as "more" or "lower".


_SELECTED = _Wording("Selected", "selects {} rows")
_WORDS = {
    "selection_rate": _Wording("Flagged", "flags {} rows"),
    "tpr": _Wording("Positives flagged", "catches {} positives"),
    "fpr": _Wording("False pos. rate", "wrongly flags {} negatives"),
    "roc_auc": _Wording("AUC", "has a {} AUC"),
}
_SIGNS = {name: {"higher": 1, "lower": -1, None: 0}[CATALOG[name].better] for name in _WORDS}
_MERIT = pl.col("value") * pl.col("metric").replace_strict(_SIGNS)  # It is above 0 for a gain.


def _in_sum(tables: Tables) -> str:
    """Say whether the challenger is better overall, and in which cohorts it is worse."""
    gains, losses = (standing_out(tables[:1], side) for side in (_MERIT > 0, _MERIT < 0))
    if gains and losses:
        overall = "Overall it is better in some ways and worse in others"
    elif gains or losses:
        overall = f"Overall it is {'better' if gains else 'worse'}"
    else:
        overall = "Overall it is not shown to be better or worse"
    found = standing_out(tables[1:], _MERIT < 0)
    worse = list(dict.fromkeys(place(part, row).removeprefix("in ") for part, row in found))
    if worse and not losses:
        return (
            f"{overall}, but it is worse in {several(len(worse), 'cohort')}: {word_list(worse, 5)}."
        )
    return f"{overall}."


def _all_clear(overall: BreakdownTable, metrics: list[str]) -> Iterator[str]:
    audit = overall.part.audit
    if clear := clear_rows(overall.table, metrics):
        yield (
            f"Chance could explain every difference in {what_was_tested(clear, audit)}. Over all "
            f"rows, a difference of up to {what_could_be_missed(clear, audit, pl.max('room'))} "
            "could have been missed, and in a cohort a larger one."
        )


def _difference(claim: str, part: Breakdown, row: Row) -> str:
    own, other = (figure(row["metric"], row[name]) for name in ("own", "base"))
    return f"It {claim} {place(part, row)}: {own} against {other}."


def challenger_section(audit: Audit) -> Section:
    name, metrics, value = audit.names["challenger"], compared_metrics(audit), pl.col("value")
    tables = [
        BreakdownTable(part, table.with_columns(is_gain=_MERIT > 0))
        for part, table in differences(audit)
    ]
    words = {"selection_rate": _SELECTED} if "impact_ratio" in audit.metrics else _WORDS
    kinds = []
    for metric in metrics:
        up, down = ("higher", "lower") if metric == "roc_auc" else ("more", "fewer")
        for side, where in {up: value > 0, down: value < 0}.items():
            found = standing_out(tables, where, pl.col("metric") == metric)
            kinds.append(summed_up(found, partial(_difference, words[metric].claim.format(side))))
    findings = [finding for kind in kinds for finding in kind.findings]
    sentences = [kind.sentence for kind in kinds if kind.findings]
    not_tested, answer = list(untested(tables, "The challenger")), []
    paired = audit.rows.frame.select(audit.options.output, "challenger").drop_nulls().height
    if paired and is_the_same(audit):
        sentences = [f"They are the same on all {count(paired)} rows that have both."]
        answer = [
            f"The challenger, {name}, equals the model on the {count(paired)} rows with both."
        ]
    elif sentences := sentences or list(_all_clear(tables[0], metrics)):
        sentences = [_in_sum(tables), *sentences] if audit.has_labels else sentences
        answer = [f"The challenger, {name}: {sentences[0]}"]
    if missing := audit.rows.frame["challenger"].null_count():
        rows = f"{missing:,} of {audit.rows.frame.height:,} rows"
        not_tested.append(
            f"The challenger has no value in {rows}, which its comparison leaves out."
        )
    threshold = challenger_threshold(audit)
    flags = ""
    if threshold is not None:
        flags = f"The challenger flags a row when its score is at least {threshold:.15g}. "
    explanation = (
        f"Each figure is that of {name} minus the model's, on the rows that have both. "
        + ("Rates are in percentage points. " if audit.options.has_decisions else "")
        + flags
        + "Of the differences that chance does not explain, ✓ marks a gain and ! marks the rest. "
        "These intervals are widened to allow for the many comparisons."
    )
    columns = {
        metric: (words[metric].heading, "{:+z.3f}".format if metric == "roc_auc" else signed_points)
        for metric in metrics
    }
    grids = grids_of(tables, columns)
    section = Section(
        "challenger",
        f"The challenger, {name}",
        findings,
        answer,
        sentences,
        not_tested,
        grids,
        explanation,
    )
    return section._replace(is_urgent=True)
