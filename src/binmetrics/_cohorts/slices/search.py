"""The sums of every slice, from counting the cells of each pair of features once.

A slice is two conditions, `a` and `b`, on different features, or the same condition twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from binmetrics._cohorts.slices.conditions import SCHEMA, levels_and_conditions
from binmetrics._cohorts.slices.contrasts import Sums
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.inputs import Rows

SUM = pl.col(Sums._fields).sum()


@dataclass(frozen=True)
class Search:
    frame: pl.DataFrame  # `is_error`, any `weight` and `cluster`, and each feature's level
    conditions: pl.DataFrame  # `id`, `feature`, `first`, `last`, `text` and the struct `condition`
    n_features: int

    @classmethod
    def of(cls, rows: pl.DataFrame, bins: int) -> "Search":
        """From the same, with the features' values in the struct `features`."""
        weights, levels, conditions = rows.get_column("weight", default=None), [], []
        for number, column in enumerate(rows["features"].struct.unnest()):
            own_levels, own = levels_and_conditions(column, weights, bins)
            levels.append(own_levels.alias(f"level {number}"))
            listed = pl.DataFrame(own, SCHEMA, orient="row")
            conditions.append(listed.with_columns(feature=number, column=pl.lit(column.name)))
        described = pl.concat(conditions).select(
            "feature",
            "first",
            "last",
            "text",
            condition=pl.struct("column", "value", "low", "high"),
        )
        return cls(
            rows.drop("features").with_columns(levels), described.with_row_index("id"), len(levels)
        )

    @property
    def sums(self) -> dict[str, pl.Expr]:
        weight = pl.col("weight") if "weight" in self.frame else None
        return Sums.of(Rows(pl.col("is_error"), pl.col("is_error"), weight, NO_PROBLEM)).named()

    def _cells(self, features: list[tuple[int, ...]]) -> pl.LazyFrame:
        def cells(numbers: tuple[int, ...]) -> pl.LazyFrame:
            sides = dict(zip("ab", numbers, strict=False))
            levels = [pl.col(f"level {k}").alias(f"level_{side}") for side, k in sides.items()]
            numbered = {f"feature_{side}": number for side, number in sides.items()}
            return self.frame.lazy().group_by(levels).agg(**self.sums).with_columns(**numbered)

        return pl.concat(cells(numbers).collect() for numbers in features).lazy()

    def _joined_into(self, side: str, cells: pl.LazyFrame) -> pl.LazyFrame:
        """The cells with the levels of one side added up into conditions."""
        levels = pl.int_ranges("first", pl.col("last") + 1, dtype=pl.UInt16)
        keys = {f"feature_{side}": pl.col("feature"), f"level_{side}": levels}
        members = self.conditions.lazy().select(pl.col("id").alias(side), **keys)
        inside = cells.join(members.explode(f"level_{side}", empty_as_null=False), list(keys))
        return inside.drop(keys).group_by(pl.exclude(Sums._fields)).agg(SUM)

    def singles(self) -> pl.LazyFrame:
        cells = self._cells([(number,) for number in range(self.n_features)])
        return self._joined_into("a", cells).with_columns(b="a")

    def pairs(self) -> pl.LazyFrame:
        cells = self._cells(list(combinations(range(self.n_features), 2)))
        return self._joined_into("b", self._joined_into("a", cells))

    def described(self, slices: pl.LazyFrame) -> pl.LazyFrame:
        """With the columns of each side's condition, such as `first_a`."""
        for side in "ab":
            conditions = self.conditions.lazy().select(pl.all().name.suffix(f"_{side}"))
            slices = slices.join(conditions, left_on=side, right_on=f"id_{side}")
        return slices

    def members(self, slices: pl.DataFrame) -> Iterator[pl.Expr]:
        """For each of these described slices, whether a row is in it."""
        for row in slices.iter_rows(named=True):
            yield pl.all_horizontal(
                pl.col(f"level {row[f'feature_{side}']}").is_between(
                    row[f"first_{side}"], row[f"last_{side}"]
                )
                for side in "ab"
            )
