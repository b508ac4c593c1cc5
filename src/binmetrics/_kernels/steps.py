"""The rising steps of the ROC curve, one for each positive. Every area is a sum over them.

Each class is sorted on its own and the positives are looked up among the negatives. Polars sorts
bare values several times faster than it ranks them or sorts rows.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.inputs import Rows
from binmetrics._core.table import as_struct, field
from binmetrics._kernels.pairs import falling_pairs


def falling(rows: Rows, in_class: pl.Expr, *, with_squares: bool = False) -> pl.Expr:
    """List a class's scores, highest first. With weights, each item is a struct that holds both."""
    keep = in_class & rows.output.is_not_null()  # A filter drops null labels and weights itself.
    if rows.weight is None:
        return rows.output.filter(keep).sort(descending=True).implode()
    keep &= rows.weight > 0
    if rows.is_long:  # Segment by segment, packing costs more than it saves.
        pairs = falling_pairs(rows.output.filter(keep), rows.weight.filter(keep))
        weight = field("weight")
        squared = pl.struct(field("score"), weight, square=weight * weight)
        return pairs.list.eval(squared) if with_squares else pairs
    fields = {"score": rows.output, "weight": rows.weight}
    if with_squares and rows.squared.weight is not None:
        fields["square"] = rows.squared.weight
    weighted = as_struct(fields).filter(keep)
    return weighted.sort_by(rows.output.filter(keep), descending=True).implode()


def sorted_classes(rows: Rows, *, with_squares: bool = False) -> pl.Expr:
    """Sort the scores of both classes, in an aggregate that `SortedClass` reads inside `list.agg`.

    The result is a list of one struct, which makes Polars sort once, however often it is used. The
    rows that have each of the `more` weights form a class of that name.
    """
    wanted = {"positives": (rows, rows.label), "negatives": (rows, ~rows.label)}
    wanted |= {name: (replace(rows, weight=one), one > 0) for name, one in rows.more.items()}
    sorts = {name: falling(*own, with_squares=with_squares) for name, own in wanted.items()}
    classes = pl.concat_list(as_struct(sorts))
    if rows.weight is None and not rows.more:
        return classes
    # Likewise, the running weights are summed here once.
    parts = {"": field("score")}
    for amount in ["weight", "square"] if with_squares else ["weight"]:
        parts[f" {amount}s"] = field(amount)
        parts[f" running {amount}"] = pl.lit(0.0).append(field(amount).cum_sum())
    lists = {name: field(name) for name in wanted}
    for name in wanted if rows.weight is not None else rows.more:
        lists |= {name + suffix: field(name).list.eval(part) for suffix, part in parts.items()}
    return classes.list.eval(as_struct(lists))


def listed(name: str) -> pl.Expr:
    """Read the items of one of the lists that `sorted_classes` made."""
    return field(name).explode(empty_as_null=False)


@dataclass(frozen=True)
class SortedClass:
    name: str
    is_weighted: bool
    # A row counts as its weight, or as the square of that.
    amount: Literal["weight", "square"] = "weight"

    @classmethod
    def both(cls, rows: Rows) -> tuple["SortedClass", "SortedClass"]:
        """Give the readers of the positives and of the negatives in `sorted_classes(rows)`."""
        return cls("positives", rows.weight is not None), cls("negatives", rows.weight is not None)

    @property
    def scores(self) -> pl.Expr:
        return listed(self.name)

    @property
    def weights(self) -> pl.Expr | None:
        return listed(f"{self.name} {self.amount}s") if self.is_weighted else None

    @property
    def total(self) -> pl.Expr:
        if self.is_weighted:
            return self._running.last()
        return self.scores.len().cast(pl.Int64)

    @property
    def _running(self) -> pl.Expr:
        return listed(f"{self.name} running {self.amount}")

    def above(self, thresholds: pl.Expr) -> pl.Expr:
        return self._weight_before(thresholds, "left")

    def reaching(self, thresholds: pl.Expr) -> pl.Expr:
        return self._weight_before(thresholds, "right")

    def _weight_before(self, thresholds: pl.Expr, side: Literal["left", "right"]) -> pl.Expr:
        count = self.scores.search_sorted(thresholds, side, descending=True)
        if self.is_weighted:
            return self._running.gather(count)
        return count.cast(pl.Int64)


class Steps(NamedTuple):
    """The ROC curve just before and just after each positive's score.

    Tied positives share a step.
    """

    weight: pl.Expr | None
    fpr_before: pl.Expr
    fpr: pl.Expr
    tpr_before: pl.Expr
    tpr: pl.Expr
    precision: pl.Expr
    # These repeat the first three fields with squared weights. Standard errors under sampling
    # weights need them.
    square: pl.Expr | None = None
    squared_fpr_before: pl.Expr | None = None
    squared_fpr: pl.Expr | None = None

    @classmethod
    def of(cls, rows: Rows, *, with_squares: bool = False) -> "Steps":
        positives, negatives = SortedClass.both(rows)
        at = positives.scores
        steps = cls(
            weight=positives.weights,
            fpr_before=ratio(negatives.above(at), negatives.total),
            fpr=ratio(negatives.reaching(at), negatives.total),
            tpr_before=positives.above(at) / positives.total,
            tpr=positives.reaching(at) / positives.total,
            precision=1 / (1 + negatives.reaching(at) / positives.reaching(at)),
        )
        if not with_squares:
            return steps
        positives, negatives = (replace(one, amount="square") for one in (positives, negatives))
        return steps._replace(
            square=positives.weights,
            squared_fpr_before=ratio(negatives.above(at), negatives.total),
            squared_fpr=ratio(negatives.reaching(at), negatives.total),
        )

    @property
    def by_squares(self) -> "Steps":
        """Give the same steps with squared weights, for the positives and in the fpr."""
        assert self.squared_fpr_before is not None
        assert self.squared_fpr is not None
        return self._replace(
            weight=self.square, fpr_before=self.squared_fpr_before, fpr=self.squared_fpr
        )

    def mean(self, value: pl.Expr) -> pl.Expr:
        """Average `value` over the positives. It is null without positives, or if `value` is."""
        if self.weight is None:
            return value.mean()
        return (self.weight * value).mean() / self.weight.mean()

    def computed(self, classes: pl.Expr) -> tuple[pl.Expr, "Steps"]:
        """Compute all steps once, for formulas that use a value many times.

        Return the list of the steps, and a `Steps` that reads from that list.
        """
        values = {name: value for name, value in self._asdict().items() if value is not None}
        stored = self._replace(**{name: field(name) for name in values})
        return classes.list.eval(pl.struct(**values)), stored
