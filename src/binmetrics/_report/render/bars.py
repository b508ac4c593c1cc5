"""A dot and a bar for each cohort, under its name, which can so wrap at any width."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Row, Slice
from binmetrics._report.render.axes import Axis, as_number, as_share
from binmetrics._report.render.grid import Keys, chosen
from binmetrics._report.render.words import figure, impact

MOST_BARS = 24  # unless more cohorts have a finding
_CAPTIONS = {
    "fpr": "The share of negatives that were flagged.",
    "fnr": "The share of positives that were not flagged.",
    "ppv": "The share of flagged rows that are positives.",
    "selection_rate": "The share that was selected.",
    "impact_ratio": "That share over the highest. The dashed line is four fifths.",
    "roc_auc": "How often a positive outscores a negative. 0.5 is chance and 1 is perfect.",
}


class Bar(NamedTuple):
    name: str
    text: str
    places: list[float]  # of the value, then of any limits, in percent of the width
    kind: str  # "found", "small" or nothing


class Bars(NamedTuple):
    title: str
    caption: str
    bars: list[Bar]
    axis: Axis
    guide: float | None


def _bars(part: Slice, metric: str, cohorts: list[Row], found: Keys) -> Bars:
    is_ratio, is_share = metric == "impact_ratio", CATALOG[metric].denominator is not None
    rows = [part.estimate(row, "selection_rate" if is_ratio else metric) for row in cohorts]
    figures = [[row["value"], row["low"], row["high"]] for row in rows]
    if is_ratio:
        limits = part.impact_ratios().select(*part.keys, metric, "low", "high")
        ratios = limits.rows_by_key(part.keys, unique=True)
        keys = (part.key(row) if part.keys[1:] else part.key(row)[0] for row in rows)
        figures = [list(ratios[key]) for key in keys]
    always = [] if metric == "roc_auc" else [0, is_ratio]
    axis = Axis.around("", chain(always, *figures), as_share if is_share else as_number)
    shown = impact if is_ratio else partial(figure, metric)
    bars = [
        Bar(
            part.cohort(row),
            "-" if numbers[0] is None else shown(numbers[0]) + "*" * row["is_small"],
            [axis.place(number) for number in numbers if number is not None],
            "small" if row["is_small"] else "found" if part.key(row) in found else "",
        )
        for row, numbers in zip(rows, figures, strict=True)
    ]
    guide = None
    if is_ratio:
        guide = axis.place(0.8)
        axis = axis._replace(labels={tick: as_number(tick) for tick in (0, 0.8, axis.highest)})
    caption = _CAPTIONS[metric]
    if is_ratio and part.audit.has_labels:
        lucky = "not flagged" if part.audit.options.flag_is == "adverse" else "flagged"
        caption = caption.replace("That share", f"The share that was {lucky},")
    if len(bars) < part.cohorts.height:
        caption += f" This shows {len(bars)} of {part.cohorts.height:,} cohorts."
    return Bars(CATALOG[metric].title, caption, bars, axis, guide)


def bar_charts(part: Slice, involved: Keys, worse: dict[str, Keys], most: int) -> Iterator[Bars]:
    """`worse` has the cohorts with a finding on each measure. Precision is drawn only for those."""
    cohorts = chosen(part, min(max(MOST_BARS, len(involved) + 2), most), involved)
    has_labels = part.audit.has_labels
    for metric in part.audit.metrics:
        found = worse.get(metric if has_labels else "selection_rate", [])
        if found or not has_labels or metric in ("fpr", "fnr", "roc_auc"):
            yield _bars(part, metric, cohorts, found)
    if has_labels and part.audit.options.has_decisions:
        yield _bars(part, "impact_ratio", cohorts, [])
