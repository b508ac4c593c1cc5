"""Say in plain words how much of a gap remains after adjusting."""

from collections.abc import Iterator

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Audit, Row
from binmetrics._report.findings.gaps import Gap
from binmetrics._report.render.words import count, percent, points, signed_points, word_list


def _columns(audit: Audit) -> str:
    return word_list([audit.names[role] for role in audit.options.adjusting], 50)


def _between(low: float, high: float) -> str:
    return f"{points(low).removesuffix(' points')} to {points(high)}"


def _what_remains(gap: Gap, row: Row) -> str:
    plain = gap.worse["value"] - gap.better["value"]
    # Signs are set so that the unadjusted gap is positive, and a gap that reverses is negative.
    sign, was = 1 if plain > 0 else -1, points(plain)
    left = sign * row["difference"]
    low, high = sorted([sign * row["difference_low"], sign * row["difference_high"]])
    if high < 0:
        return (
            f"reverses, from {was} to {points(left)} the other way. "
            f"The data allows {_between(high, low)} that way."
        )
    if left < 0 and points(left) != points(0):
        change = f"turns from {was} to {points(left)} the other way"
    elif points(left) == was:
        change = f"stays at {was}"
    else:
        change = f"{'grows' if left > abs(plain) else 'shrinks'} from {was} to {points(left)}"
    if low > 0:
        return f"{change}. The data allows {_between(low, high)}, so a gap remains."
    doubt = "all of it" if high >= abs(plain) else "a smaller one"
    return (
        f"{change}. The data allows {signed_points(low)} to {signed_points(high)} points, "
        f"so there may be no gap, or {doubt} may remain."
    )


def remainder(gap: Gap, row: Row) -> str:
    """Describe the adjusted gap in `row`, or say why there is none."""
    audit, noun, other = gap.part.audit, CATALOG[gap.metric].noun, gap.part.cohort(gap.better)
    if not row["n"]:
        return (
            f"None of this cohort's {noun} agree in {_columns(audit)} with any in {other}, "
            "so the gap could not be adjusted."
        )
    unmatched = f"All of this cohort's {noun} had a match."
    if row["n_unmatched"]:
        share = percent(row["n_unmatched"] / (row["n"] + row["n_unmatched"]))
        basis = ", by effective size," if audit.options.has_effective_sizes else ""
        unmatched = f"{share} of this cohort's {noun}{basis} had no match, and are left out."
    if row["small"] or row["difference_low"] is None:
        few = (
            f"{noun} ({count(row['n'])})"
            if row["small"]
            else "clusters"
            if audit.options.cluster
            else noun
        )
        return (
            f"Too few {few} agree in {_columns(audit)} with any in {other} to adjust the gap. "
            + unmatched
        )
    return (
        f"Among {noun} that agree in {_columns(audit)}, the gap from {other} "
        f"{_what_remains(gap, row)} {unmatched}"
    )


def about_adjusting(audit: Audit, has_findings: bool) -> Iterator[str]:
    """Say what adjusting cannot tell, and which columns may match better in bands."""
    if not audit.options.adjust_for:
        return
    if not has_findings:
        yield (
            f"No gap in a rate was found, so none was adjusted for {_columns(audit)}. "
            "A gap that shows only after adjusting was not looked for."
        )
        return
    yield (
        f"Whether {_columns(audit)} may excuse a gap is a judgement that the numbers cannot make. "
        "A column that stands in for the cohort, or records past unfairness, hides a real gap. "
        "So each finding stands, and its adjusted gap is told beside it, with a 95% interval."
    )
    for role in audit.options.adjusting:
        if numbers := audit.rows.many_numbers(role):
            yield (
                f"Rows match only if they have the very same {audit.names[role]}, which has "
                f"{numbers:,} values. If many had no match, band it with "
                f"{audit.options.spelled('cut')}."
            )
