"""Hold the options of a report, and check that they go together."""

import math
import re
from dataclasses import dataclass
from datetime import date
from typing import ClassVar, Literal

import polars as pl

from binmetrics._core.arguments import WeightKind

PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
SINGLE_COLUMN_ROLES = ["label", "score", "pred", "weight", "cluster", "challenger", "time"]


def _day(text: str, is_last: bool) -> date:
    """Parse a date. A year or a month gives its first day, or its last if `is_last`."""
    parts = text.strip()[:10].split("-")
    first = date(*map(int, [*parts, "1", "1"][:3]))
    length = {1: "1y", 2: "1mo", 3: "1d"}[len(parts)] if is_last else "1d"
    last: date = pl.select(pl.lit(first).dt.offset_by(length).dt.offset_by("-1d")).item()
    return last


@dataclass(frozen=True)
class Options:
    label: str | None = None
    score: str | None = None
    threshold: float | None = None
    pred: str | None = None
    by: tuple[str, ...] = ()
    weight: str | None = None
    weight_kind: WeightKind | None = None
    min_size: int | None = None
    flag_is: Literal["adverse", "favourable"] | None = None
    cluster: str | None = None
    search: tuple[str, ...] = ()
    challenger: str | None = None
    challenger_threshold: float | None = None
    time: str | None = None
    every: str | None = None
    baseline: str | None = None
    adjust_for: tuple[str, ...] = ()
    positive: str | None = None
    negative: tuple[str, ...] = ()
    flagged: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    date_format: str | None = None

    # A report has nothing to show without labels or decisions. The gate can check scores alone.
    needs_labels_or_decisions: ClassVar[bool] = True
    unclear_dates: ClassVar[str] = "Parse it into dates first."

    def spelled(self, name: str) -> str:
        """Write an option's name as the user types it. The command overrides this with flags."""
        return f"{name}="

    def told(self, sentence: str) -> str:
        """Replace each option in braces, such as {min_size}, by its name as the user types it."""
        return re.sub(r"\{(\w+)\}", lambda option: self.spelled(option[1]), sentence)

    def mistake(self, sentence: str) -> Exception:
        return ValueError(self.told(sentence))

    def __post_init__(self) -> None:
        has_tests = self.cluster or self.search or self.challenger or self.time or self.adjust_for
        for is_wrong, sentence in [
            ((self.score is None) == (self.pred is None), "Give either {score} or {pred}."),
            (
                self.threshold is not None and self.score is None,
                "{threshold} applies to {score}, not {pred}.",
            ),
            (math.isnan(self.threshold or 0), "{threshold} must be a number, not NaN."),
            (
                self.needs_labels_or_decisions and not self.label and not self.has_decisions,
                "Give {label}, or {threshold} for impact ratios.",
            ),
            (
                self.positive is not None and not (self.label or self.pred),
                "{positive} needs {label} or {pred}.",
            ),
            (
                self.negative and not (self.label and self.positive is not None),
                "{negative} needs {label} and {positive}.",
            ),
            (self.flagged and self.pred is None, "{flagged} needs {pred}."),
            (
                self.flagged and self.positive is not None and not self.label,
                "Without {label}, give {flagged} alone.",
            ),
            (self.date_format and self.time is None, "{date_format} needs {time}."),
            (self.weight_kind and self.weight is None, "{weight_kind} needs {weight}."),
            (
                self.search and not (self.label and self.has_decisions),
                "{search} needs {label}, and {threshold} or {pred}.",
            ),
            (
                self.adjust_for and not (self.by and self.has_decisions),
                "{adjust_for} needs {by}, and {threshold} or {pred}.",
            ),
            (self.every and self.time is None, "{every} needs {time}."),
            (self.baseline and self.time is None, "{baseline} needs {time}."),
            (math.isnan(self.challenger_threshold or 0), "{challenger_threshold} must not be NaN."),
            (
                self.challenger_threshold is not None
                and not (self.challenger and self.has_decisions),
                "{challenger_threshold} needs {challenger}, and {threshold} or {pred}.",
            ),
            (
                has_tests and not self.has_intervals,
                "With {weight}, intervals need {weight_kind} frequency, sampling or amount.",
            ),
        ]:
            if is_wrong:
                raise self.mistake(sentence)
        self.baseline_days()

    def baseline_days(self) -> tuple[date, date] | None:
        if self.baseline is None:
            return None
        first, dots, last = self.baseline.partition("..")
        try:
            return _day(first, is_last=False), _day(last if dots else first, is_last=True)
        except ValueError:
            raise self.mistake("{baseline} takes FROM..TO, such as 2026-01..2026-03-15.") from None

    @property
    def has_decisions(self) -> bool:
        return self.pred is not None or self.threshold is not None

    @property
    def has_intervals(self) -> bool:
        return self.weight is None or self.weight_kind is not None

    @property
    def has_effective_sizes(self) -> bool:
        return self.weight_kind not in (None, "frequency")

    @property
    def output(self) -> str:
        """Name the role that holds the model's output."""
        return "pred" if self.score is None else "score"

    @property
    def scores(self) -> list[str]:
        """List the roles whose columns hold scores."""
        has_scores = self.score is not None or self.challenger_threshold is not None
        return [role for role in ("score", "challenger") if has_scores and role in self.columns]

    @property
    def period(self) -> str:
        return self.every or "month"

    @property
    def keys(self) -> list[str]:
        return [f"by {i}" for i in range(len(self.by))]

    @property
    def named_keys(self) -> dict[str, str]:
        """Map the role of each column that defines cohorts to the user's name for it."""
        return dict(zip(self.keys, self.by, strict=True))

    @property
    def adjusting(self) -> dict[str, str]:
        """Map the role of each `adjust_for` column to the user's name for it."""
        return {f"adjust_for {i}": name for i, name in enumerate(self.adjust_for)}

    @property
    def grouping(self) -> dict[str, str]:
        """Map role to name for every column that groups rows, and that `cut` may band."""
        return self.named_keys | self.adjusting

    @property
    def identities(self) -> dict[str, str]:
        """Map role to name for the two sides of a pair, which only the gate takes."""
        return {}

    @property
    def features(self) -> list[str]:
        return [f"search {i}" for i in range(len(self.search))]

    @property
    def columns(self) -> dict[str, str]:
        """Map the role of each column to read to the user's name for it.

        Once read, the columns go by their roles, so no name of the user's can clash with ours.
        """
        names = {role: getattr(self, role) for role in SINGLE_COLUMN_ROLES}
        given = {role: name for role, name in names.items() if name is not None}
        features = dict(zip(self.features, self.search, strict=True))
        return given | self.identities | self.grouping | features
