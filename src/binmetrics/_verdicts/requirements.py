"""What a requirement such as "fpr_ratio<=1.25" names and needs. It is never evaluated as code."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from binmetrics._core.arguments import Names
from binmetrics._core.catalog import CATALOG, OVER_SCORES

# Each kind of figure comes from one table.
Kind: TypeAlias = Literal[
    "rate",
    "gap",
    "impact",
    "rate_change",
    "score",
    "area_gap",
    "score_change",
    "fit",
    "drift",
    "missing",
]

_FORM = re.compile(
    r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d\d?))?\s*(%?)\s*", re.ASCII
)
_OWN_KINDS: dict[str, Kind] = {
    "impact_ratio": "impact",
    "observed_expected": "fit",
    "slope": "fit",
    "psi": "drift",
    "missing_share": "missing",
}
COMPLEMENTS = {"fnr": "tpr", "tnr": "fpr"}
_PAIRED_RATES = ["tpr", "fpr", "accuracy", "selection_rate", *COMPLEMENTS]
_PAIRED_SCORES = ["roc_auc", "average_precision", "brier_score", "log_loss"]
_AREAS = ["roc_auc", "gini", "average_precision"]
LEAST_SIZE = 30  # Below this, only the intervals of proportions and of areas are sound.
_LISTED_COHORTS = 5
_PERIOD = re.compile(r"(19|20)\d\d((\d\d){0,2}$|-\d\d?\b|-?[WQ]\d)")


def _kind(metric: str, suffix: str) -> Kind | None:
    entry = CATALOG[metric]
    if not suffix:
        is_score = entry in OVER_SCORES and metric != "tpr_at_fpr"
        return "rate" if entry.formula else "score" if is_score else _OWN_KINDS.get(metric)
    if suffix == "change":
        is_rate, is_score = metric in _PAIRED_RATES, metric in _PAIRED_SCORES
        return "rate_change" if is_rate else "score_change" if is_score else None
    if entry.denominator and suffix in ("ratio", "difference"):
        return "gap"
    return "area_gap" if (metric, suffix) == ("roc_auc", "difference") else None


@dataclass(frozen=True)
class Requirement:
    text: str
    name: str  # This is the figure's name as it was written, in lower case.
    kind: Kind
    metric: str  # This is the metric's main name, never an alias.
    suffix: str  # This is "ratio", "difference", "change" or empty.
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (parts := _FORM.fullmatch(text)):
            raise ValueError(f"The requirement {text!r} must be like 'tpr>=0.8'.")
        name, sign, number, exponent, percent = parts.groups()
        name = name.lower()
        base, _, suffix = (name, "", "") if name in CATALOG else name.rpartition("_")
        if base not in CATALOG or not (kind := _kind(CATALOG[base].name, suffix)):
            raise ValueError(
                f"The requirement {text!r} names no figure. It takes a rate or a metric of "
                "score_intervals, some with _ratio, _difference or _change, or one of "
                "impact_ratio, observed_expected, slope, psi and missing_share."
            )
        limit = float(f"{number}e{int(exponent or 0) - (2 if percent else 0)}")
        requirement = cls(text.strip(), name, kind, CATALOG[base].name, suffix, sign, limit)
        least, most = requirement._range
        if not least <= limit <= most:
            raise requirement.lacks("a limit that it can reach: 80% is 0.8")
        if kind == "drift" and not requirement.is_upper:
            raise requirement.lacks("an upper limit")
        return requirement

    def lacks(self, what: str) -> ValueError:
        return ValueError(f"The requirement {self.text!r} needs {what}.")

    def lacks_reference(self, cohorts: pl.Series, option: str) -> ValueError:
        """Ask for a reference among these sorted `cohorts`. Only for periods is one suggested."""
        names = [repr(name) for name in cohorts.head(_LISTED_COHORTS).cast(pl.String)]
        request = f"{option}: the cohort to compare with"
        if names and _PERIOD.match(names[0].strip("'")):
            return self.lacks(f"{request}, such as the earliest period, {names[0]}")
        listed = f". The cohorts include {', '.join(names)}" if names else ""
        return self.lacks(f"{request}, or for periods the earliest{listed}")

    @property
    def _range(self) -> tuple[float, float]:
        least, most = CATALOG[self.metric].range
        if self.suffix == "ratio":
            return 0, math.inf
        return (least - most, most - least) if self.suffix else (least, most)

    @property
    def is_upper(self) -> bool:
        return self.sign.startswith("<")

    @property
    def needs_labels(self) -> bool:
        return self.metric not in ("selection_rate", "impact_ratio", "psi", "missing_share")

    @property
    def needs_flags(self) -> bool:
        return self.kind in ("rate", "gap", "impact", "rate_change") and self.metric != "prevalence"

    @property
    def needs_scores(self) -> bool:
        return self.kind in ("score", "area_gap", "score_change", "fit")

    @property
    def needs_previous(self) -> bool:
        return self.suffix == "change"

    @property
    def needs_reference(self) -> bool:
        return self.kind in ("gap", "area_gap", "drift")

    @property
    def needs_cohorts(self) -> bool:
        return self.needs_reference or self.kind == "impact"

    @property
    def least_size(self) -> int:
        """Give the number of rows that a verdict needs, unless `min_size` is given."""
        is_sound = CATALOG[self.metric].denominator or self.kind in ("impact", "missing")
        return 0 if is_sound or (self.metric in _AREAS and not self.needs_previous) else LEAST_SIZE

    @property
    def neutral(self) -> float | None:
        """Give the value of a gap or a change where nothing differs."""
        if self.suffix == "ratio" or self.kind == "impact":
            return 1
        return 0 if self.suffix else None


def parse_all(require: Names) -> list[Requirement]:
    texts = [require] if isinstance(require, str) else require
    if not isinstance(texts, Iterable) or not (texts := list(texts)):
        raise ValueError("require must list at least one requirement, such as 'tpr>=0.8'.")
    return [Requirement.parse(str(text)) for text in texts]
