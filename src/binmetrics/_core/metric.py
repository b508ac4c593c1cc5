"""What is known about a metric, and the catalog that holds it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, cast

import polars as pl

from binmetrics._core.arguments import Names, one_of
from binmetrics._core.counts import Aggregate, Counts, Formula, as_aggregate

Direction: TypeAlias = Literal["higher", "lower"]


class Denominator(NamedTuple):
    """The rows that a proportion is a share of, such as the positives for recall."""

    size: Formula
    noun: str


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    heading: str  # This is the title, shortened to fit a column.
    better: Direction | None = None  # This is None if neither direction is better.
    formula: Formula | None = None  # Only a rate has a formula over the four counts.
    denominator: Denominator | None = None  # Only a proportion has a denominator.
    range: tuple[float, float] = (0, 1)  # These are the least and the most that it can be.

    def of(self, counts: Counts) -> pl.Expr:
        assert self.formula, f"{self.name} is no rate"
        return self.formula(counts.as_floats()).alias(self.name)

    @property
    def noun(self) -> str:
        """Name the rows that the metric is computed from, such as "positives"."""
        return self.denominator.noun if self.denominator else "rows"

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
        better: Direction | None = None,
        denominator: Denominator | None = None,
        heading: str | None = None,
        range: tuple[float, float] = (0, 1),
    ) -> Callable[[Formula], Aggregate]:
        """Make a decorator that adds a formula to the catalog, and returns its public aggregate."""

        def enter(formula: Formula) -> Aggregate:
            name = formula.__name__
            metric = Metric(name, title, heading or title, better, formula, denominator, range)
            self.add(metric)
            return as_aggregate(metric.of, like=formula)

        return enter

    def alias(self, of: Aggregate, title: str) -> Callable[[Callable[[], None]], Aggregate]:
        """Make a decorator that gives a rate another name.

        It decorates an empty function, so that editors find a docstring under that name.
        """

        def enter(stub: Callable[[], None]) -> Aggregate:
            self[stub.__name__] = replace(self[of.__name__], title=title)
            return as_aggregate(self[of.__name__].of, like=stub)

        return enter

    @property
    def rates(self) -> list[Metric]:
        """List each rate once, without its aliases, in the order of the `rates` struct."""
        return [metric for name, metric in self.items() if metric.formula and name == metric.name]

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
