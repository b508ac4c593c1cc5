"""Write the section on a second model, the challenger."""

from functools import partial
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._report.findings.challenger import (
    challenger_threshold,
    compared_metrics,
    differences,
)
from binmetrics._report.render.section import (
    Section,
    Tables,
    grids_of,
    place,
    standing_out,
    summed_up,
    untested,
)
from binmetrics._report.render.words import (
    count,
    figure,
    signed_points,
    size_of_gap,
    title,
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
    """Say whether the challenger is better overall, and in how many cohorts it is worse."""
    gains, losses = (standing_out(tables[:1], side) for side in (_MERIT > 0, _MERIT < 0))
    if gains and losses:
        overall = "Overall it is better in some ways and worse in others"
    elif gains or losses:
        overall = f"Overall it is {'better' if gains else 'worse'}"
    else:
        overall = "Overall it is not shown to be better or worse"
    worse = {place(part, row) for part, row in standing_out(tables[1:], _MERIT < 0)}
    if worse and not losses:
        cohorts = "cohorts" if len(worse) > 1 else "cohort"
        return f"{overall}, but it is worse in {len(worse)} {cohorts}."
    return f"{overall}."


def _all_clear(tables: Tables, metrics: list[str]) -> str:
    overall = tables[0].table.filter("is_tested")
    rooms = [
        f"{size_of_gap(row['metric'], max(-row['low'], row['high']))} in {title(row['metric'])}"
        for row in overall.to_dicts()
    ]
    audit, compared = tables[0].part.audit, word_list([title(name) for name in metrics])
    return (
        f"Chance could explain every difference in {compared}, on {count(audit.overall['n'])} "
        f"rows. Over all rows, a difference of up to {word_list(rooms)} could have been missed, "
        "and in a cohort a larger one."
    )


def _difference(claim: str, part: Breakdown, row: Row) -> str:
    own, other = (figure(row["metric"], row[name]) for name in ("value_a", "value_b"))
    return f"It {claim} {place(part, row)}: {own} against {other}."


def challenger_section(audit: Audit) -> Section:
    name, metrics, value = audit.names["challenger"], compared_metrics(audit), pl.col("value")
    tables = [
        BreakdownTable(part, table.with_columns(is_gain=_MERIT > 0))
        for part, table in differences(audit)
    ]
    words = _WORDS if audit.has_labels else {"selection_rate": _SELECTED}
    kinds = []
    for metric in metrics:
        up, down = ("higher", "lower") if metric == "roc_auc" else ("more", "fewer")
        for side, where in {up: value > 0, down: value < 0}.items():
            found = standing_out(tables, where, pl.col("metric") == metric)
            kinds.append(summed_up(found, partial(_difference, words[metric].claim.format(side))))
    findings = [finding for kind in kinds for finding in kind.findings]
    sentences = [kind.sentence for kind in kinds if kind.findings]
    if tables[0].table["is_tested"].any():
        sentences = sentences or [_all_clear(tables, metrics)]
        sentences = [_in_sum(tables), *sentences] if audit.has_labels else sentences
    not_tested = untested(tables, "the challenger")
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
        + "Of the differences that chance does not explain, + marks a gain and ! marks the rest. "
        "These intervals are widened to allow for the many comparisons."
    )
    columns = {
        metric: (words[metric].heading, "{:+.3f}".format if metric == "roc_auc" else signed_points)
        for metric in metrics
    }
    grids = grids_of(tables, columns)
    return Section(
        "challenger", f"The challenger, {name}", findings, sentences, not_tested, grids, explanation
    )
