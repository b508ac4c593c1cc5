"""The sums of every slice, from counting the cells of each pair of features once.

A slice is two conditions, `a` and `b`, on different features, or the same condition twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from binmetrics._cohorts.slices.conditions import SCHEMA, levels_and_conditions
from binmetrics._cohorts.slices.contrasts import Sums
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.inputs import Rows
from binmetrics._core.unstable import row_index

OWN = Sums.read()
SUM = pl.col(Sums._fields).sum()
_SLICES_AT_ONCE = 500_000  # This bounds the memory, as there can be a hundred times as many.


@dataclass(frozen=True)
class Search:
    # Each row has `is_error`, any `weight` and `cluster`, and each feature's level.
    frame: pl.DataFrame
    conditions: pl.DataFrame  # They are numbered by `id`, in the order of `feature` and `text`.
    n_features: int

    @classmethod
    def of(cls, rows: pl.DataFrame, bins: int) -> "Search":
        """Prepare rows that have `is_error`, and the features' values in the struct `features`."""
        weights, levels, conditions = rows.get_column("weight", default=None), [], []
        for number, column in enumerate(rows["features"].struct.unnest()):
            own_levels, own = levels_and_conditions(column, weights, bins)
            levels.append(own_levels.alias(f"level {number}"))
            listed = pl.DataFrame(own, SCHEMA, orient="row")
            conditions.append(listed.with_columns(feature=number, column=pl.lit(column.name)))
        described = (
            pl.concat(conditions)
            .sort("feature", "text")
            .select(
                "feature",
                "first",
                "last",
                "text",
                id=row_index(),
                is_run=pl.col("low").is_not_null(),
                condition=pl.struct("column", "value", "low", "high"),
            )
        )
        return cls(rows.drop("features").with_columns(levels), described, len(levels))

    @property
    def sums(self) -> dict[str, pl.Expr]:
        weight = pl.col("weight") if "weight" in self.frame else None
        return Sums.of(Rows(pl.col("is_error"), pl.col("is_error"), weight, NO_PROBLEM)).named()

    def side(self, side: str, *columns: str | pl.Expr) -> pl.LazyFrame:
        """Name the conditions' columns for one side, such as `a` for `id` and `first_a`."""
        suffixed = pl.exclude("id").name.suffix(f"_{side}")
        chosen = self.conditions.lazy().select("id", *columns)
        return chosen.select(pl.col("id").alias(side), suffixed)

    def levels(self, side: str) -> pl.LazyFrame:
        """List the levels that each condition selects.

        For side "a": `a`, `feature_a` and `level_a`.
        """
        levels = pl.int_ranges("first", pl.col("last") + 1, dtype=pl.UInt16).alias("level")
        return self.side(side, "feature", levels).explode(f"level_{side}", empty_as_null=False)

    def cells(self, features: tuple[int, ...], *keys: str) -> pl.DataFrame:
        """Sum the rows by `keys` and by the levels of one feature, or of two."""
        sides = dict(zip("ab", features, strict=False))
        levels = [pl.col(f"level {k}").alias(f"level_{side}") for side, k in sides.items()]
        numbered = {f"feature_{side}": number for side, number in sides.items()}
        sums = self.frame.lazy().group_by(*levels, *keys).agg(**self.sums)
        return sums.with_columns(**numbered).collect()

    def singles(self) -> pl.DataFrame:
        cells = pl.concat(self.cells((number,)) for number in range(self.n_features))
        inside = cells.lazy().join(self.levels("a"), ["feature_a", "level_a"])
        return inside.group_by("a").agg(SUM).with_columns(b="a").collect()

    def _pairs(self, features: list[tuple[int, int]]) -> pl.DataFrame:
        """Sum the slices of these pairs of features.

        We keep running sums along the bins of `b`, so that a run of bins is the difference of two
        sums.
        """
        ends = self.conditions.lazy().select(
            feature_b="feature",
            level_b=pl.int_ranges(
                pl.when("is_run").then(1).otherwise("last"), pl.col("last") + 1, dtype=pl.UInt16
            ),
            last_b="last",
        )
        running = (
            pl.concat(map(self.cells, features))
            .lazy()
            .join(ends.unique().explode("level_b", empty_as_null=False), ["feature_b", "level_b"])
            .group_by("feature_a", "level_a", "feature_b", "last_b")
            .agg(SUM)
            .join(self.levels("a"), ["feature_a", "level_a"])
            .group_by("a", "feature_b", "last_b")
            .agg(SUM)
            .collect()
            .lazy()
        )
        previous = pl.when(pl.col("is_run"), pl.col("first") > 1).then(pl.col("first") - 1)
        before = running.select("a", "feature_b", previous_b="last_b", **OWN.named("before_"))
        return (
            running.join(
                self.side("b", "feature", "last", previous.alias("previous")),
                ["feature_b", "last_b"],
            )
            .join(before, ["a", "feature_b", "previous_b"], "left")
            .fill_null(0)
            .select("a", "b", **OWN.without(Sums.read("before_")).named())
            .filter(OWN.errors + OWN.others > 0)
            .collect()
        )

    def pairs(self) -> Iterator[pl.DataFrame]:
        """Yield, in batches, the sums of every slice of two features that holds any row."""
        sizes = self.conditions.group_by("feature", maintain_order=True).len()
        n_slices = pl.col("len").cast(pl.Int64) * pl.col("len_right")
        features = (
            sizes.join(sizes, how="cross")
            .filter(pl.col("feature") < pl.col("feature_right"))
            .select("feature", "feature_right", batch=n_slices.cum_sum() // _SLICES_AT_ONCE)
        )
        for batch in features.partition_by("batch", include_key=False):
            yield self._pairs(batch.rows())

    def described(self, slices: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Add these columns of each side's condition, such as `first_a` for "first"."""
        for side in "ab":
            own = self.conditions.select(pl.col(columns).name.suffix(f"_{side}"))
            slices = slices.with_columns(own[slices[side]])
        return slices

    def members(self, slices: pl.DataFrame) -> Iterator[pl.Expr]:
        """Yield, for each of these slices, an expression that tells whether a row is in it."""
        for row in self.described(slices, "feature", "first", "last").iter_rows(named=True):
            yield pl.all_horizontal(
                pl.col(f"level {row[f'feature_{side}']}").is_between(
                    row[f"first_{side}"], row[f"last_{side}"]
                )
                for side in "ab"
            )
