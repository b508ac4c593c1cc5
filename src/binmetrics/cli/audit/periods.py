"""How each period's rates and scores differ from those of the first."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

import binmetrics as bm
from binmetrics.cli.audit.cohorts import RISK, Slice
from binmetrics.cli.audit.gaps import Comparison, measures
from binmetrics.cli.request import Refusal


@dataclass
class Periods:
    part: Slice

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.part.audit.metrics if name not in ("impact_ratio", "ppv")]

    @cached_property
    def first(self) -> object:
        """The first of `--min-size` rows, if there is one."""
        audit = self.part.audit
        rows = audit.frame.drop_nulls(["time", "score" if audit.request.pred is None else "pred"])
        size = pl.col(audit.weight).sum() if audit.weight else pl.len()
        sizes = rows.group_by("time").agg(n=size).filter(pl.col("n") > 0).collect()
        if sizes.is_empty():
            raise Refusal(f"--time {self.part.name!r} is missing in every row that can be used.")
        return sizes.sort(audit.is_small, "time")["time"][0]

    @cached_property
    def rates(self) -> Comparison:
        metrics = [name for name in measures(self.part.audit) if name in self.metrics]
        tests = len(metrics) * max(self.part.cohorts.height - 1, 1)
        return Comparison(self.part, {"time": self.first}, 1 - RISK / tests, metrics)

    @cached_property
    def drift(self) -> pl.DataFrame | None:
        """The stability index as `value`."""
        audit = self.part.audit
        if audit.request.score is None:
            return None
        table: pl.DataFrame = bm.score_drift(
            audit.frame,
            "score",
            by="time",
            reference=self.first,
            weight=audit.weight,
            **audit.design,
        ).collect()
        p_value = pl.when(~audit.is_small, pl.col("time").is_not_null()).then("p_value")
        return table.with_columns(
            p_value=p_value, value="psi", is_small=audit.is_small
        ).with_columns(stands_out=pl.col("p_value") * pl.col("p_value").count() <= RISK)
