"""What is known about a metric, and the catalog that holds it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import polars as pl

from binmetrics._core.arguments import Names, one_of
from binmetrics._core.counts import Aggregate, Counts, Formula, as_aggregate

Direction: TypeAlias = Literal["higher", "lower"]
# Each kind of metric has one table: rate_intervals, score_intervals, calibration_fit,
# impact_ratios, score_drift, or the gate's own count of what is missing.
Kind: TypeAlias = Literal["rate", "score", "fit", "impact", "drift", "missing"]
Need: TypeAlias = Literal["labels", "flags", "scores", "probabilities", "max_fpr"]
Method: TypeAlias = Literal[
    "wilson",
    "union",
    "f1",
    "difference",
    "half_difference",
    "ratio",
    "odds_ratio",
    "agreement",
    "auc",
    "precision",
    "budget",
    "smirnov",
    "crossing",
    "loss",
    "fit",
    "highest",
    "chi_squared",
    "exact",
]


class Denominator(NamedTuple):
    """The rows that a proportion is a share of, such as the positives for recall."""

    size: Formula
    noun: str


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    title: str
    heading: str | None = None  # This is the title, if it must be shortened to fit a column.
    kind: Kind
    needs: tuple[Need, ...]
    method: Method  # This says how its interval is found.
    # These are the rates whose intervals the method starts from. A predictive value starts from its
    # two only at a stated prevalence.
    parts: tuple[str, ...] = ()
    ignores_prevalence: bool = False  # This is true if rescaling a class leaves the metric alone.
    # This is the metric whose paired test compares two models on ours. For a rate, it is the rate
    # itself, or 1 minus it.
    paired: str | None = None
    better: Direction | None = None  # This is None if neither direction is better.
    ideal: float | None = None  # This is the best value, if neither direction is better.
    range: tuple[float, float] = (0, 1)  # These are the least and the most that it can be.
    formula: Formula | None = None  # Only a rate has a formula over the four counts.
    denominator: Denominator | None = None  # Only a proportion has a denominator.

    def __post_init__(self) -> None:
        is_proportion = self.denominator is not None
        if self.kind == "rate" and (self.method == "wilson") != is_proportion:
            raise TypeError(f"{self.name} needs a denominator, or else a method for its interval.")
        if self.kind == "rate" and not (is_proportion or self.parts):
            raise TypeError(f"{self.name} needs the parts that its method starts from.")

    @property
    def is_sound_at_any_size(self) -> bool:
        return self.method in ("wilson", "auc", "precision", "highest", "exact")

    @property
    def has_ratio(self) -> bool:
        """Tell whether two values can be divided. A Gini can be negative, but is so quoted."""
        return self.range[0] >= 0 or self.method == "auc"

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0]

    @property
    def is_predictive_value(self) -> bool:
        return bool(self.denominator and self.parts)

    def lacks_interval(self, prevalence: float | None, is_paired: bool) -> str | None:
        """Name the option, if any, with which this metric has no interval."""
        if prevalence is not None and not (self.ignores_prevalence or self.is_predictive_value):
            return "prevalence"
        return "pair" if is_paired and not self.denominator and self.kind != "missing" else None

    def of(
        self, counts: Counts, prevalence: float | None = None, totals: Counts | None = None
    ) -> pl.Expr:
        assert self.formula, f"{self.name} is no rate"
        stated = None if self.ignores_prevalence else prevalence
        return self.formula(counts.as_floats().at(stated, totals)).alias(self.name)

    @property
    def noun(self) -> str:
        """Name the rows that the metric is computed from, such as "positives"."""
        if self.denominator:
            return self.denominator.noun
        return "rows of the rarer class" if "scores" in self.needs else "rows"

    def size(self, counts: Counts) -> pl.Expr:
        """Count the rows that the metric is computed from: its denominator, or else all rows."""
        return self.denominator.size(counts) if self.denominator else counts.n


class Catalog(dict[str, Metric]):
    """Metrics by each of their names. An alias differs from its metric in title alone."""

    def add(self, *metrics: Metric) -> None:
        self.update({metric.name: metric for metric in metrics})

    def rate(
        self,
        title: str,
        *,
        needs: tuple[Need, ...] = ("labels", "flags"),
        method: Method = "wilson",
        **facts: Any,
    ) -> Callable[[Formula], Aggregate]:
        """Make a decorator that adds a formula to the catalog, and returns its public aggregate."""

        def enter(formula: Formula) -> Aggregate:
            known = {"name": formula.__name__, "title": title, "formula": formula, **facts}
            metric = Metric(kind="rate", needs=needs, method=method, **known)
            self.add(metric)
            return as_aggregate(metric.of, formula, needs)

        return enter

    def alias(self, of: Aggregate, title: str) -> Callable[[Callable[[], None]], Aggregate]:
        """Make a decorator that gives a rate another name.

        It decorates an empty function, so that editors find a docstring under that name.
        """

        def enter(stub: Callable[[], None]) -> Aggregate:
            self[stub.__name__] = replace(self[of.__name__], title=title)
            return as_aggregate(self[of.__name__].of, stub, self[of.__name__].needs)

        return enter

    def of_kind(self, kind: Kind) -> list[Metric]:
        """List each metric of a kind once, without its aliases."""
        return [one for name, one in self.items() if one.kind == kind and name == one.name]

    @property
    def rates(self) -> list[Metric]:
        """List the rates in the order of the `rates` struct."""
        return self.of_kind("rate")

    @property
    def proportions(self) -> list[Metric]:
        return [metric for metric in self.rates if metric.denominator]

    def choose(self, name: object, argument: str, among: list[Metric]) -> Metric:
        """Look up the metric that a user names, or raise an error that lists the choices."""
        names = [metric.name for metric in among]
        aliases = [alias for alias, of in self.items() if of.name in names and alias != of.name]
        return self[one_of(name, argument, names + aliases)]

    def choose_several(self, metrics: Names | None, among: list[Metric]) -> list[str]:
        """Check the argument `metrics`, and give its names as written. None stands for all."""
        if metrics is None:
            return [metric.name for metric in among]
        is_several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
        names = list(metrics) if is_several else [cast(str, metrics)]
        if not names:
            raise ValueError("metrics must name at least one metric.")
        for name in names:
            self.choose(name, "each of metrics", among)
        return names
