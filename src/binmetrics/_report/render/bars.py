"""Lay out a dot and a bar for each cohort. Names go above the bars, so that they can wrap."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics._report.findings.audit import Breakdown, Row
from binmetrics._report.render.axes import Axis, number_label, percent_label
from binmetrics._report.render.grid import Keys, chosen
from binmetrics._report.render.words import figure, heading, impact

MOST_BARS = 24  # A chart has more bars only if more cohorts have a finding.
_DRAWN = ("value", "low", "high")
_CAPTIONS = {
    "fpr": "The share of negatives that were flagged.",
    "fnr": "The share of positives that were not flagged.",
    "ppv": "The share of flagged rows that are positives.",
    "selection_rate": "The share that was selected.",
    "impact_ratio": (
        "That share divided by the highest cohort's, with intervals that allow for the many "
        "comparisons. The dashed line is four fifths."
    ),
    "roc_auc": "How often a positive outscores a negative. 0.5 is chance and 1 is perfect.",
}


class Bar(NamedTuple):
    name: str
    text: str
    # Each position is in percent of the width, and is None if its figure is undefined.
    dot: float | None
    low: float | None
    high: float | None
    kind: str  # This is the CSS class: "found", "small" or empty.


class Bars(NamedTuple):
    title: str
    caption: str
    bars: list[Bar]
    axis: Axis
    guide: float | None


def _bar(part: Breakdown, row: Row, axis: Axis, shown: Callable[[float], str], found: Keys) -> Bar:
    text = "-"
    if row["value"] is not None:
        text = shown(row["value"]) + ("*" if row["is_small"] else "")
    dot, low, high = (None if row[name] is None else axis.place(row[name]) for name in _DRAWN)
    kind = "found" if part.key(row) in found else "small" if row["is_small"] else ""
    return Bar(part.cohort(row), text, dot, low, high, kind)


def _bars(part: Breakdown, metric: str, cohorts: list[Row], found: Keys) -> Bars:
    is_ratio, is_share = metric == "impact_ratio", CATALOG[metric].denominator is not None
    rows = [part.estimate(row, "selection_rate" if is_ratio else metric) for row in cohorts]
    if is_ratio:
        limits = part.impact.select(*part.keys, *_DRAWN)
        ratios = {part.key(row): row for row in limits.to_dicts()}
        rows = [row | ratios[part.key(row)] for row in rows]
    covered = [row[name] for row in rows for name in _DRAWN]
    if metric != "roc_auc":
        covered += [0, 1] if is_ratio else [0]
    axis = Axis.around("", covered, percent_label if is_share else number_label)
    shown = impact if is_ratio else partial(figure, metric)
    bars = [_bar(part, row, axis, shown, found) for row in rows]
    guide = None
    if is_ratio:
        guide = axis.place(FOUR_FIFTHS)
        ticks = (0, FOUR_FIFTHS, axis.highest)
        axis = axis._replace(labels={tick: number_label(tick) for tick in ticks})
    caption = _CAPTIONS[metric]
    if is_ratio and part.audit.has_labels:
        lucky = "not flagged" if part.audit.options.flag_is == "adverse" else "flagged"
        caption = caption.replace("That share", f"The share that was {lucky},")
    if metric == "selection_rate" and not part.audit.options.flag_is:
        caption = caption.replace("selected", "flagged")
    if metric in part.audit.biased:
        caption += " It is biased, as labels depend on the decision."
    if len(bars) < part.cohorts.height:
        caption += f" This shows {len(bars)} of {part.cohorts.height:,} cohorts."
    return Bars(heading(metric, part.audit), caption, bars, axis, guide)


def bar_charts(
    part: Breakdown, involved: Keys, worse: dict[str, Keys], most: int
) -> Iterator[Bars]:
    """Yield a chart for each metric that is worth drawing.

    `worse` maps each metric to the cohorts with a finding on it. Precision is drawn only if it has
    a finding.
    """
    cohorts = chosen(part, min(max(MOST_BARS, len(involved) + 2), most), involved)
    has_labels = part.audit.has_labels
    for metric in part.audit.metrics:
        found = worse.get(metric if has_labels else "selection_rate", [])
        if found or not has_labels or metric in ("fpr", "fnr", "roc_auc"):
            yield _bars(part, metric, cohorts, found)
    if has_labels and part.audit.options.has_decisions and part.audit.options.flag_is:
        yield _bars(part, "impact_ratio", cohorts, [])
