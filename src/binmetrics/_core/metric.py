"""What is known about a metric, and the catalog that holds it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, cast

import polars as pl

from binmetrics._core.arguments import Names, one_of
from binmetrics._core.counts import Aggregate, Counts, Formula, as_aggregate

Direction: TypeAlias = Literal["higher", "lower"]


class Denominator(NamedTuple):
    """The rows of which a proportion is a share."""

    size: Formula
    noun: str


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    heading: str  # the title, short enough for a column
    better: Direction | None = None  # None if it only describes
    formula: Formula | None = None  # None if it is no rate
    denominator: Denominator | None = None  # None if it is no proportion
    range: tuple[float, float] = (0, 1)  # the least and the most that it can be

    def of(self, counts: Counts) -> pl.Expr:
        assert self.formula, f"{self.name} is no rate"
        return self.formula(counts.as_floats()).alias(self.name)

    @property
    def noun(self) -> str:
        """What the rows that it rests on are called."""
        return self.denominator.noun if self.denominator else "rows"

    def size(self, counts: Counts) -> pl.Expr:
        """How many rows it rests on."""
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
        """Enters a formula over the counts, and makes it a public aggregate."""

        def enter(formula: Formula) -> Aggregate:
            name = formula.__name__
            metric = Metric(name, title, heading or title, better, formula, denominator, range)
            self.add(metric)
            return as_aggregate(metric.of, like=formula)

        return enter

    def alias(self, of: Aggregate, title: str) -> Callable[[Callable[[], None]], Aggregate]:
        """Another name. It is written as an empty function, so that editors find its docstring."""

        def enter(stub: Callable[[], None]) -> Aggregate:
            self[stub.__name__] = replace(self[of.__name__], title=title)
            return as_aggregate(self[of.__name__].of, like=stub)

        return enter

    @property
    def rates(self) -> list[Metric]:
        """Each rate once, in the order of the `rates` struct."""
        return [metric for name, metric in self.items() if metric.formula and name == metric.name]

    @property
    def proportions(self) -> list[Metric]:
        return [metric for metric in self.rates if metric.denominator]

    def choose(self, name: object, argument: str, among: list[Metric]) -> Metric:
        """The metric that a user names, by any of its names, or an error that lists them."""
        names = [metric.name for metric in among]
        aliases = [alias for alias, of in self.items() if of.name in names and alias != of.name]
        return self[one_of(name, argument, names + aliases)]

    def choose_several(self, metrics: Names | None, among: list[Metric]) -> list[str]:
        """Check the argument `metrics`, and give its names as written. None stands for them all."""
        if metrics is None:
            return [metric.name for metric in among]
        is_several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
        names = list(metrics) if is_several else [cast(str, metrics)]
        if not names:
            raise ValueError("metrics must name at least one metric.")
        for name in names:
            self.choose(name, "each of metrics", among)
        return names
