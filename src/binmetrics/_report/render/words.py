"""Format numbers for a reader, and write the sentences about all rows."""

import math
from collections.abc import Sequence
from datetime import date

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import ROUNDING
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics._report.dataset import Dataset
from binmetrics._report.findings.audit import Audit, Row
from binmetrics._report.names import printable, shown
from binmetrics._report.options import PERIODS, Options

_ON_THE_BOUND = 1e-12  # A share this close to 0 or 1 differs from it only by rounding.
_MOST_NOTES = 40
_TITLES = {
    "prevalence": "base rate",
    "roc_auc": "AUC",
    "observed_expected": "ratio of observed to expected",
    "psi": "drift",
    "slope": "slope",
}
# The names from `calendar` would follow the locale, and the sentences are English.
_MONTHS = [
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
]


def count(n: float) -> str:
    return f"{n:,.0f}" if n >= 100 or n == int(n) else f"{n:.3g}"


def percent(share: float) -> str:
    """Format a share with one decimal, or with more if it would round to 0% or 100%."""
    distance = min(share, 1 - share)
    decimals = (
        1 if distance < _ON_THE_BOUND else min(max(1, -math.floor(math.log10(distance)) - 1), 6)
    )
    return f"{share:.{decimals}%}"


def points(difference: float) -> str:
    """Format the size of a gap between two shares, in percentage points."""
    return percent(min(abs(difference), 1)).replace("%", " points")


def signed_points(difference: float) -> str:
    return ("-" if difference < -_ON_THE_BOUND else "+") + points(difference).removesuffix(
        " points"
    )


def impact(ratio: float) -> str:
    """Format an impact ratio with three decimals, or more if it would round up to four fifths."""
    is_below = ratio < FOUR_FIFTHS * (1 - ROUNDING)
    texts = (f"{ratio:.{decimals}f}" for decimals in range(3, 11))
    return next(text for text in texts if not is_below or float(text) < FOUR_FIFTHS)


def title(metric: str, audit: Audit | None = None) -> str:
    """Name a metric in a sentence. The selection rate counts flags, unless a direction is known."""
    if metric == "selection_rate" and audit is not None and "impact_ratio" not in audit.metrics:
        return "share flagged"
    return _TITLES.get(metric, CATALOG[metric].title.lower())


def figure(metric: str, value: float) -> str:
    if CATALOG[metric].denominator:
        return percent(min(value, 1))
    return f"{value:.2f}" if metric == "observed_expected" else f"{value:.3f}"


def heading(metric: str, audit: Audit) -> str:
    """Name a metric on a chart as the sentences do."""
    name = title(metric, audit)
    return name[0].upper() + name[1:]


def both_sides(row: Row) -> tuple[str, str]:
    """Give the two figures that a comparison is between, each with its own count."""
    own, base = (figure(row["metric"], row[side]) for side in ("own", "base"))
    return f"{own} of {count(row['n'])}", f"{base} of {count(row['n_base'])}"


def which_model(audit: Audit, preposition: str) -> str:
    """Name the model, in a report that also has a challenger."""
    name = audit.names[audit.options.output]
    return "" if audit.options.challenger is None else f" {preposition} {name}"


def several(n: float, one: str, more: str = "") -> str:
    return f"{count(n)} {one if n == 1 else more or one + 's'}"


def size_of_gap(metric: str, size: float) -> str:
    return points(size) if CATALOG[metric].denominator else figure(metric, size)


def period_name(day: date, every: str) -> str:
    names = {
        "week": f"the week of {day}",
        "month": f"{_MONTHS[day.month - 1]} {day.year}",
        "quarter": f"Q{(day.month + 2) // 3} {day.year}",
        "year": str(day.year),
    }
    return names.get(every, str(day))


def period_names(days: Sequence[date], every: str) -> str:
    """Name some periods. A run of more than two is named by its first and its last."""
    span = pl.date_range(days[0], days[-1], PERIODS[every], eager=True)
    if len(days) == span.len() > 2:
        return f"{period_name(days[0], every)} to {period_name(days[-1], every)}"
    return word_list([period_name(day, every) for day in days], 5)


def word_list(items: Sequence[str], most: int = 8) -> str:
    """Join items as "a, b and c", with semicolons if the items themselves have commas."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    comma = "; " if any(", " in item for item in items) else ", "
    return " and ".join(filter(None, [comma.join(shown[:-1]), *shown[-1:]]))


def missing_values(rows: Dataset, options: Options) -> list[str]:
    groups = [*options.named_keys, *options.features, "time"]
    effects = dict.fromkeys(groups, "form a group of their own")
    effects |= dict.fromkeys(options.adjusting, "match each other where gaps are adjusted")
    effects["challenger"] = "are left out of its comparison"
    sentences = (
        f"{rows.names[role]!r} is missing in {count:,} of {rows.frame.height:,} rows, which "
        f"{effects.get(role, 'are left out')}."
        for role, count in rows.frame.null_count().row(0, named=True).items()
        if count
    )
    return list(dict.fromkeys(sentences))


def about_the_data(audit: Audit) -> list[str]:
    """Say what is missing in each column, and what was assumed while reading it."""
    sentences = [
        *missing_values(audit.rows, audit.options),
        *map(printable, audit.rows.notes[:_MOST_NOTES]),
    ]
    if further := len(audit.rows.notes[_MOST_NOTES:]):
        sentences.append(f"And {further:,} more notes.")
    return sentences


def independence(audit: Audit) -> str:
    if audit.options.cluster is not None:
        return f"Intervals and findings allow for rows with the same {audit.names['cluster']}."
    return audit.options.told(
        "Rows are taken as independent. If one person or case has several, the intervals are too "
        "narrow: name that column with {cluster}."
    )


def legend(audit: Audit, marks: str) -> list[str]:
    """Explain those of the `marks` that the tables of cohorts and of periods share."""
    meanings = {
        "*": f"rests on fewer than {audit.min_size} rows",
        "?": "is biased, as labels depend on the decision",
    }
    return [f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks]


def mark_of_gaps(audit: Audit) -> str:
    return "! " + ("marks a finding" if audit.has_labels else "is below four fifths of the highest")


def definitions(audit: Audit) -> list[str]:
    """Say what positive and flagged mean for these rows, and how many were left out."""
    names, options, overall = audit.names, audit.options, audit.overall
    sentences = []
    if audit.has_labels:
        sentences.append(
            f"Positives are the rows where {names['label']} is "
            f"{shown(audit.rows.positives['label'])}; "
            "the rest are negatives."
        )
    if options.pred is not None:
        sentences.append(
            f"A row is flagged when {names['pred']} is {shown(audit.rows.positives['pred'])}."
        )
    elif options.threshold is not None:
        sentences.append(
            f"A row is flagged when {names['score']} is at least {options.threshold:.15g}."
        )
    if "impact_ratio" in audit.metrics:
        sentences.append(
            f"Selected means {'not flagged' if audit.counts_unflagged else 'flagged'}."
        )
    if audit.weight:
        sentences.append(f"Sizes and rates are weighted by {names['weight']}.")
    left_out = f"{overall['n_missing']:,} of {audit.rows.frame.height:,}"
    if not audit.unsettled:
        return [*sentences, f"Rows left out for a missing value: {left_out}."]
    lacking = audit.rows.frame["label"].null_count()
    waiting = audit.frame.select(pl.col("label").null_count()).collect().item() - lacking
    return [
        *sentences,
        f"Rows left out of the figures that need labels: {left_out}. Of those, {lacking:,} lack a "
        f"label, and {waiting:,} have one in a period whose labels are still arriving.",
    ]


def _for_validators(audit: Audit) -> list[str]:
    """State the Gini coefficient, which is the AUC rescaled, and any Brier score."""

    def told(name: str, value: float | None, low: float | None, high: float | None) -> list[str]:
        limits = "" if low is None else f" ({low:.3f} to {high:.3f})"
        return [] if value is None else [f"The {name} is {value:.3f}{limits}."]

    overall, ends = audit.breakdowns[0], ("value", "low", "high")
    auc = overall.estimate(audit.overall, "roc_auc")
    sentences = told(
        "Gini coefficient", *(None if auc[end] is None else 2 * auc[end] - 1 for end in ends)
    )
    if audit.has_probabilities:
        brier = bm.score_intervals(
            audit.frame, "label", "score", metrics="brier_score", **audit.design
        ).collect()
        sentences += told("Brier score", *brier.select(ends).row(0))
    return sentences


def summary(audit: Audit) -> list[str]:
    def share(metric: str, sentence: str) -> list[str]:
        row = audit.breakdowns[0].estimate(audit.overall, metric)
        if row["value"] is None or metric in audit.biased:
            return []
        return [sentence.format(value=percent(row["value"]), n=count(row["n"]))]

    if not audit.has_labels:
        verb = "selected" if audit.options.flag_is else "flagged"
        return share("selection_rate", f"{{value}} of {{n}} rows were {verb}.")
    sentences = share("prevalence", "{value} of {n} rows are positives.")
    if audit.biased and audit.options.has_decisions:
        sentences += share("selection_rate", "{value} of {n} rows were flagged.")
        sentences += share("ppv", "{value} of {n} flagged rows with a label are positives.")
    if audit.options.has_decisions:
        sentences += share("tpr", "{value} of {n} positives were flagged.")
        sentences += share("fpr", "{value} of {n} negatives were flagged.")
    if audit.has_areas and not audit.biased:
        sentences += share("roc_auc", "A positive outscores a negative {value} of the time.")
        sentences += _for_validators(audit)
    if audit.options.has_effective_sizes:
        sentences.append(
            "Those are effective sizes: the number of unweighted rows that would be as precise."
        )
    return sentences
