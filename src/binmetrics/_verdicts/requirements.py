"""What a requirement such as "fpr_ratio<=1.25" names and needs. It is never evaluated as code."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal, TypeAlias

import polars as pl

from binmetrics._core.arguments import Names
from binmetrics._core.catalog import CATALOG
from binmetrics._core.metric import Kind, Metric, Need

# A gap or a change is formed from two plain figures of its metric's kind, unless one of these
# methods, which know how the two are correlated, applies.
Route: TypeAlias = Kind | Literal["proportion_gap", "auc_gap", "paired_rate", "paired_score"]

_FORM = re.compile(
    r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d\d?))?\s*(%?)\s*", re.ASCII
)
LEAST_SIZE = 30  # Below this, only the intervals of proportions and of areas are sound.
_LISTED_COHORTS = 5
_PERIOD = re.compile(r"(19|20)\d\d((\d\d){0,2}$|-\d\d?\b|-?[WQ]\d)")


def _suffixes(metric: Metric) -> list[str]:
    if metric.kind not in ("rate", "score", "fit"):
        return [""]
    return ["", "difference", *["ratio"] * metric.has_ratio, "change"]


# This maps each name that a requirement can have to its metric and its suffix.
_NAMES = {
    f"{name}_{suffix}".removesuffix("_"): (metric.name, suffix)
    for name, metric in CATALOG.items()
    for suffix in _suffixes(metric)
}


def _nearest(name: str) -> str:
    """Find the shortest name that holds this one, or else the most alike.

    A known metric that does not take the suffix is its own nearest name.
    """
    metric, _, suffix = name.rpartition("_")
    if metric in CATALOG and suffix in ("difference", "ratio", "change"):
        return metric
    holding = sorted((one for one in _NAMES if name in one), key=lambda one: (len(one), one))
    return (holding or get_close_matches(name, _NAMES, n=1, cutoff=0))[0]


@dataclass(frozen=True)
class Requirement:
    text: str
    name: str  # This is the figure's name as it was written, in lower case.
    metric: str  # This is the metric's main name, never an alias.
    suffix: str  # This is "ratio", "difference", "change" or empty.
    sign: str
    limit: float
    prevalence: float | None = None  # This is None unless the figure depends on a stated one.

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (parts := _FORM.fullmatch(text)):
            raise ValueError(f"The requirement {text!r} must be like 'tpr>=0.8'.")
        name, sign, number, exponent, percent = parts.groups()
        name = name.lower()
        if name not in _NAMES:
            raise ValueError(f"The requirement {text!r} names no figure. Try {_nearest(name)}.")
        limit = float(f"{number}e{int(exponent or 0) - (2 if percent else 0)}")
        requirement = cls(text.strip(), name, *_NAMES[name], sign, limit)
        least, most = requirement.range
        if not least <= limit <= most:
            raise requirement.lacks("a limit that it can reach: 80% is 0.8")
        if requirement.kind == "drift" and not requirement.is_upper:
            raise requirement.lacks("an upper limit")
        return requirement

    def under(self, prevalence: float | None, is_paired: bool) -> "Requirement":
        """Take on the gate's options, or raise if the figure has no interval with them."""
        metric = CATALOG[self.metric]
        if option := metric.lacks_interval(prevalence, is_paired):
            raise ValueError(f"The requirement {self.text!r} cannot be judged with {option}.")
        return self if metric.ignores_prevalence else replace(self, prevalence=prevalence)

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
    def range(self) -> tuple[float, float]:
        least, most = CATALOG[self.metric].range
        if self.suffix == "ratio":
            return 0, math.inf
        return (least - most, most - least) if self.suffix else (least, most)

    @property
    def is_upper(self) -> bool:
        return self.sign.startswith("<")

    @property
    def kind(self) -> Kind:
        return CATALOG[self.metric].kind

    @property
    def route(self) -> Route:
        metric = CATALOG[self.metric]
        if self.suffix == "change" and metric.paired:
            return "paired_rate" if metric.kind == "rate" else "paired_score"
        if self.suffix in ("ratio", "difference") and metric.denominator and not self.prevalence:
            return "proportion_gap"
        return "auc_gap" if (self.suffix, metric.method) == ("difference", "auc") else metric.kind

    def needs(self, *inputs: Need) -> bool:
        return any(one in CATALOG[self.metric].needs for one in inputs)

    @property
    def needs_old_flags(self) -> bool:
        return self.needs_previous and self.needs("flags")

    @property
    def needs_previous(self) -> bool:
        return self.suffix == "change"

    @property
    def needs_reference(self) -> bool:
        return self.suffix in ("ratio", "difference") or self.kind == "drift"

    @property
    def needs_cohorts(self) -> bool:
        return self.needs_reference or self.kind == "impact"

    @property
    def least_size(self) -> int:
        """Give the number of rows that a verdict needs, unless `min_size` is given."""
        is_sound = CATALOG[self.metric].is_sound_at_any_size and self.route != "paired_score"
        return 0 if is_sound else LEAST_SIZE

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
