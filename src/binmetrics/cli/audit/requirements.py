"""Whether each cohort is shown to meet a requirement, is shown not to, or neither."""

import math
import operator
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import click
import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit.cohorts import RISK, Audit, Row, Slice
from binmetrics.cli.audit.gaps import has_events
from binmetrics.cli.request import Refusal, Request

_FORM = re.compile(
    r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*(%?)\s*", re.ASCII
)
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _measured(name: str) -> tuple[str, str]:
    """The metric that a name refers to, and "ratio", "difference", "impact" or nothing."""
    metric, _, gap = name.rpartition("_")
    if name == "impact_ratio":
        return "selection_rate", "impact"
    if name == "roc_auc":
        return name, ""
    if name in CATALOG and CATALOG[name].formula:
        return CATALOG[name].name, ""
    if gap in ("ratio", "difference") and metric in CATALOG and CATALOG[metric].denominator:
        return CATALOG[metric].name, gap
    raise click.UsageError(
        f"--require knows no {name!r}. It takes roc_auc, impact_ratio, a proportion's _ratio or "
        f"_difference, or a rate: {', '.join(rate.name for rate in CATALOG.rates)}."
    )


@dataclass(frozen=True)
class Requirement:
    text: str
    metric: str
    gap: str
    sign: str
    limit: float
    min_size: int

    @classmethod
    def parse(cls, text: str, request: Request, has_min_size: bool) -> "Requirement":
        """A proportion's interval is sound at any size, so it has no least one by default."""
        if not (parts := _FORM.fullmatch(text)):
            raise click.UsageError(
                f"--require {text!r} must be like 'tpr>=0.8', in quotes for the shell."
            )
        name, sign, number, percent = parts.groups()
        metric, gap = _measured(name.lower())
        limit = float(Decimal(number) / (100 if percent else 1))
        least, most = {"difference": (-1, 1), "ratio": (0, math.inf)}.get(
            gap, CATALOG[metric].range
        )
        for is_wrong, need in [
            (not least <= limit <= most, "a limit that it can reach: 80% is 0.8"),
            (metric != "selection_rate" and not request.label, "--label"),
            (metric == "roc_auc" and request.score is None, "--score"),
            (metric not in ("roc_auc", "prevalence") and not request.has_decisions, "--threshold"),
            (gap and not request.by, "--by"),
            (not request.has_intervals, "--weight-kind frequency or sampling"),
        ]:
            if is_wrong:
                raise click.UsageError(f"--require {text!r} needs {need}.")
        min_size = 0 if CATALOG[metric].denominator and not has_min_size else request.min_size
        return cls(text.strip(), metric, gap, sign, limit, min_size)

    def slices(self, audit: Audit) -> list[Slice]:
        """Impact ratios alone count unlabelled rows too, and turn an adverse flag round."""
        if self.gap == "impact" and audit.has_labels:
            audit = Audit(
                audit.rows, replace(audit.request, label=None, positive=None), audit.progress
            )
        elif self.gap != "impact" and audit.counts_unflagged:
            audit = Audit(audit.rows, replace(audit.request, flag_is=None), audit.progress)
        return audit.slices[1:] if self.gap else audit.slices

    def count_tests(self, part: Slice) -> float:
        """As any cohort could have been the highest, every pair is a test of an impact ratio."""
        count = part.cohorts.height
        return count * (count - 1) / 2 if self.gap == "impact" else count - bool(self.gap)

    def _estimates(self, part: Slice, confidence: float) -> pl.DataFrame:
        """Each cohort's `figure`, `low` and `high`, and whether it `has_rows` enough."""
        audit, is_large = part.audit, reaches(pl.col("n"), self.min_size)
        if self.metric == "roc_auc":
            areas = part.auc_intervals(part.rate_intervals(), confidence)
            return areas.with_columns(figure="value", has_rows=is_large)
        if not self.gap:
            rates = part.rate_intervals(metrics=self.metric, confidence=confidence)
            return rates.with_columns(figure="value", has_rows=is_large)
        bases = [part.reference]
        if self.gap == "impact":
            # A small cohort that happens to be the highest must not hide a gap between large ones.
            highest = (part.most_selected(size) for size in (audit.request.min_size, self.min_size))
            bases = [*{part.key(base): base for base in highest if base}.values()] or bases
        return pl.concat(self._gaps(part, base, confidence) for base in bases)

    def _gaps(self, part: Slice, base: Row, confidence: float) -> pl.DataFrame:
        audit, is_large = part.audit, reaches(pl.col("n"), self.min_size)
        measure = "difference" if self.gap == "difference" else "ratio"
        options: dict[str, Any] = {"reference": base, "confidence": confidence}
        gaps = part.with_intervals(bm.disparities, audit.decision, **options).filter(
            metric=self.metric
        )
        low, high = pl.col(f"{measure}_low"), pl.col(f"{measure}_high")
        if measure == "ratio" and gaps["reference_value"][0] == 0:
            # The ratio has no value, but is at least the lowest rate over the reference's highest.
            rates = part.rate_intervals(metrics=self.metric, confidence=confidence)
            low = pl.lit(rates["low"] / rates["high"].filter(gaps["is_reference"]).item())
            high = pl.lit(math.inf)
        return gaps.with_columns(
            figure=measure,
            low=low,
            high=high,
            has_rows=is_large & (is_large & pl.col("is_reference")).any(),
            against=pl.lit(part.cohort(base)),
        ).filter(~pl.col("is_reference"))

    def verdicts(self, part: Slice, confidence: float) -> pl.DataFrame:
        meets_low, meets_high = (
            _SIGNS[self.sign](pl.col(end), self.limit) for end in ("low", "high")
        )
        is_breached = ~meets_low & ~meets_high
        allows_none = not self.gap and self.limit in (0, 1)  # One event then proves a breach.
        if CATALOG[self.metric].denominator and not allows_none:
            is_breached &= has_events(pl.lit(self.sign.startswith("<")))
        status = (
            pl.when("has_rows", meets_low, meets_high)
            .then(pl.lit("holds"))
            .when("has_rows", is_breached)
            .then(pl.lit("breached"))
            .otherwise(pl.lit("unsure"))
        )
        table = self._estimates(part, confidence).with_columns(status=status)
        severity = pl.col("status").cast(pl.Enum(["breached", "unsure", "holds"])).to_physical()
        table = table.filter(pl.row_index().over(part.keys) == severity.arg_min().over(part.keys))
        return table.select(
            requirement=pl.lit(self.text),
            status="status",
            slice=pl.lit(", ".join(part.columns)),
            cohort=pl.Series(map(part.cohort, table.to_dicts()), dtype=pl.String),
            reference=pl.col("against") if self.gap else pl.lit(None, pl.String),
            value="figure",
            low="low",
            high="high",
            n="n",
            small=~pl.col("has_rows"),
            noun=pl.lit(
                "of the rarer class" if self.metric == "roc_auc" else CATALOG[self.metric].noun
            ),
        )


def judge(audit: Audit, requirements: list[Requirement]) -> tuple[pl.DataFrame, float]:
    """Every verdict, and the level of the intervals at which they share the risk."""
    cases = [(one, part) for one in requirements for part in one.slices(audit)]
    confidence = 1 - RISK / max(sum(one.count_tests(part) for one, part in cases), 1)
    tables = []
    for one, part in cases:
        tables.append(one.verdicts(part, confidence))
        if tables[-1].is_empty():
            raise Refusal(
                f"--require {one.text!r} compares cohorts, and {part.name!r} has only one."
            )
    return pl.concat(tables), confidence
