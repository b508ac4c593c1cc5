"""What the errors at a threshold cost.

A cost that is a column becomes a further weight of its class, of which each unit costs 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from binmetrics._core.arguments import Column, WeightKind, as_column, as_size
from binmetrics._core.checks import first_problem, problem_if
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import Rows, amount
from binmetrics._core.table import field


@dataclass(frozen=True)
class Costs:
    given: dict[str, float]  # This has `fp_cost` and `fn_cost`, or neither.
    columns: dict[str, Column]

    @classmethod
    def of(
        cls,
        fp_cost: float | Column | None,
        fn_cost: float | Column | None,
        maximize: str | None,
        weight: Column | None,
        weight_kind: WeightKind | None,
    ) -> "Costs":
        if fp_cost is None and fn_cost is None:
            return cls({}, {})
        if maximize is not None or fp_cost is None or fn_cost is None:
            raise ValueError("Pass either maximize, or both fp_cost and fn_cost.")
        costs = {"fp_cost": fp_cost, "fn_cost": fn_cost}
        columns = {name: one for name, one in costs.items() if isinstance(one, str | pl.Expr)}
        if weight is not None and weight_kind in (None, "amount"):
            for name, column in columns.items():
                if as_column(column, name).meta.eq(as_column(weight, "weight")):
                    raise ValueError(
                        f"{name} is also the weight, so it would count twice. Leave out weight."
                    )
        given = {name: 1 if name in columns else as_size(one, name) for name, one in costs.items()}
        return cls(given, columns)

    def added_to(self, rows: Rows) -> Rows:
        """Check the columns on the usable rows, and add each as one of the `more` weights."""
        for name in self.columns:
            cost = amount(name, name, where=rows.is_usable)
            has_null = (cost.value.is_null() & rows.is_usable).any()
            problem = first_problem(
                cost.problem, problem_if(has_null, f"{name} contains null. Fill it in.")
            )
            in_class = rows.label == (name == "fn_cost")
            weighed = cost.value if rows.weight is None else cost.value * rows.weight
            more = {name: pl.when(in_class & rows.is_usable).then(weighed).otherwise(0.0)}
            rows = replace(
                rows, problem=first_problem(rows.problem, problem), more={**rows.more, **more}
            )
        return rows

    def _priced(self, c: Counts, read: Callable[[str], pl.Expr]) -> Counts:
        """Put the sums of the cost columns in place of the counts of their classes."""
        if "fn_cost" in self.columns:
            c = c._replace(tp=read("fn_cost"), fn=read("total fn_cost") - read("fn_cost"))
        return c._replace(fp=read("fp_cost")) if "fp_cost" in self.columns else c

    def relative(self, counts: Counts, totals: Counts, prevalence: float | None) -> pl.Expr:
        """Give a listed point's cost as a share of that of flagging nobody, whatever the scale."""
        c = self._priced(counts, field).at(prevalence, totals)
        fp_cost, fn_cost = self.given.values()
        if fn_cost == 0:
            return c.fp * 0.0  # Among equals, the fewest false positives win anyway.
        share = (fp_cost / fn_cost * c.fp + c.fn) / c.positives
        return pl.when(c.positives == 0).then(0.0).otherwise(share)

    def total(self, prevalence: float | None) -> pl.Expr:
        if not self.given:
            return pl.lit(None, pl.Float64)
        c = self._priced(Counts.read(), pl.col).as_floats().at(prevalence, Counts.read())
        return self.given["fp_cost"] * c.fp + self.given["fn_cost"] * c.fn
