"""The rising steps of the ROC curve, one for each positive. Every area is a sum over them.

Each class is sorted on its own and the positives are looked up among the negatives. Polars sorts
bare values several times faster than it ranks them or sorts rows.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.inputs import Rows
from binmetrics._core.table import field


def falling(rows: Rows, in_class: pl.Expr) -> pl.Expr:
    """The list of a class's scores, highest first: bare, or in structs with their weights."""
    keep = in_class & rows.output.is_not_null()  # A filter drops null labels and weights itself.
    if rows.weight is None:
        return rows.output.filter(keep).sort(descending=True).implode()
    keep &= rows.weight > 0
    weighted = pl.struct(score=rows.output, weight=rows.weight).filter(keep)
    return weighted.sort_by(rows.output.filter(keep), descending=True).implode()


def sorted_classes(rows: Rows) -> pl.Expr:
    """An aggregate that sorts both classes, for `SortedClass` to read inside `list.agg`.

    It is a list of one struct: that makes Polars sort once, however often the result is used.
    """
    positives, negatives = falling(rows, rows.label), falling(rows, ~rows.label)
    classes = pl.concat_list(pl.struct(positives=positives, negatives=negatives))
    if rows.weight is None:
        return classes
    # Likewise, the running weights are summed here once.
    parts = {"": field("score"), " weights": field("weight")}
    parts[" running"] = pl.lit(0.0).append(field("weight").cum_sum())
    lists = [
        field(name).list.eval(part).alias(name + suffix)
        for name in ("positives", "negatives")
        for suffix, part in parts.items()
    ]
    return classes.list.eval(pl.struct(lists))


def listed(name: str) -> pl.Expr:
    """The items of one of the lists in `sorted_classes`."""
    return field(name).explode(empty_as_null=False)


@dataclass(frozen=True)
class SortedClass:
    name: str
    is_weighted: bool

    @classmethod
    def both(cls, rows: Rows) -> tuple["SortedClass", "SortedClass"]:
        """The positives and the negatives of `sorted_classes(rows)`."""
        return cls("positives", rows.weight is not None), cls("negatives", rows.weight is not None)

    @property
    def scores(self) -> pl.Expr:
        return listed(self.name)

    @property
    def weights(self) -> pl.Expr | None:
        return listed(f"{self.name} weights") if self.is_weighted else None

    @property
    def total(self) -> pl.Expr:
        if self.is_weighted:
            return listed(f"{self.name} running").last()
        return self.scores.len().cast(pl.Int64)

    def above(self, thresholds: pl.Expr) -> pl.Expr:
        return self._weight_before(thresholds, "left")

    def reaching(self, thresholds: pl.Expr) -> pl.Expr:
        return self._weight_before(thresholds, "right")

    def _weight_before(self, thresholds: pl.Expr, side: Literal["left", "right"]) -> pl.Expr:
        count = self.scores.search_sorted(thresholds, side, descending=True)
        if self.is_weighted:
            return listed(f"{self.name} running").gather(count)
        return count.cast(pl.Int64)


class Steps(NamedTuple):
    """The curve just before and just after each positive's score. Tied positives share a step."""

    weight: pl.Expr | None
    fpr_before: pl.Expr
    fpr: pl.Expr
    tpr_before: pl.Expr
    tpr: pl.Expr
    precision: pl.Expr

    @classmethod
    def of(cls, rows: Rows) -> "Steps":
        positives, negatives = SortedClass.both(rows)
        at = positives.scores
        return cls(
            weight=positives.weights,
            fpr_before=ratio(negatives.above(at), negatives.total),
            fpr=ratio(negatives.reaching(at), negatives.total),
            tpr_before=positives.above(at) / positives.total,
            tpr=positives.reaching(at) / positives.total,
            precision=1 / (1 + negatives.reaching(at) / positives.reaching(at)),
        )

    def mean(self, value: pl.Expr) -> pl.Expr:
        """The average over positives: null if there are none, or if `value` is null."""
        if self.weight is None:
            return value.mean()
        return (self.weight * value).mean() / self.weight.mean()

    def computed(self, classes: pl.Expr) -> tuple[pl.Expr, "Steps"]:
        """A list of all steps, and how to read it: for formulas that use a value many times."""
        values = {name: value for name, value in self._asdict().items() if value is not None}
        stored = self._replace(**{name: field(name) for name in values})
        return classes.list.eval(pl.struct(**values)), stored
