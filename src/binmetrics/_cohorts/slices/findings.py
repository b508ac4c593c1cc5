"""Testing all slices, and keeping those that chance does not explain and that repeat no other.

A slice of two conditions is a pair. Its parents are the two slices of one condition each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import NormalDist

import polars as pl

from binmetrics._cohorts.slices.contrasts import Sums, may_reach, with_z
from binmetrics._cohorts.slices.search import OWN, SUM, Search
from binmetrics._core.arithmetic import reaches
from binmetrics._inference.clusters import Part
from binmetrics._inference.formulas import Uncertainty, two_sided_p, wilson
from binmetrics._inference.means import clustered_size

_SPARE = 50  # We examine this many findings beyond `top`, as some will turn out to repeat others.
_ROWS_AT_ONCE = 4_000_000  # This bounds the memory where rows are copied for each of their slices.
WHOLE = Sums.read("whole_")
IS_SINGLE = pl.col("a") == pl.col("b")


@dataclass(frozen=True)
class Findings:
    search: Search
    uncertainty: Uncertainty
    depth: int
    min_size: float

    @cached_property
    def _whole(self) -> pl.LazyFrame:
        return self.search.frame.select(**self.search.sums).select(**OWN.named("whole_")).lazy()

    @cached_property
    def _singles(self) -> pl.DataFrame:
        return self.search.singles()

    def _is_significant(self, p_value: pl.Expr) -> pl.Expr:
        """Apply Bonferroni's correction to the one side of a two-sided p-value that counts."""
        return (p_value < 1) & (p_value / 2 * pl.col("n_tested") <= 1 - self.uncertainty.confidence)

    def _p_value(self, z: pl.Expr) -> pl.Expr:
        """Give the p-value of `z`, after shrinking it to allow for the slice's clusters."""
        return self.uncertainty.p_value(z * pl.col("shrinkage"), pl.col("freedom"))

    def _promising(self, tested: pl.DataFrame, least_tested: int) -> pl.DataFrame:
        """Add each slice's `z` against all other rows, and its `weakest` z.

        For a pair, that is the least of `z` and its z inside each parent. Slices are dropped if
        they would not be significant even with only `least_tested` tests in all.
        """
        least_z = -NormalDist().inv_cdf(min((1 - self.uncertainty.confidence) / least_tested, 0.5))
        slices = tested.lazy().join(self._whole, how="cross")
        slices = slices.filter(may_reach(least_z, OWN, WHOLE, self.uncertainty))
        for side in "ab":
            parents = self._singles.lazy().select(pl.col("a").alias(side), **OWN.named(f"{side}_"))
            slices = slices.join(parents, side).filter(
                IS_SINGLE | may_reach(least_z, OWN, Sums.read(f"{side}_"), self.uncertainty)
            )
        for name, prefix in {"z": "whole_", "z_a": "a_", "z_b": "b_"}.items():
            slices = with_z(slices, name, OWN, Sums.read(prefix), self.uncertainty)
        weakest = pl.when(IS_SINGLE).then("z").otherwise(pl.min_horizontal("z", "z_a", "z_b"))
        scored = slices.select("a", "b", *Sums._fields, "z", weakest=weakest)
        # The factor keeps rounding from dropping a slice that is only just significant.
        return scored.filter(pl.col("weakest") > 0.999 * least_z).collect()

    def _candidates(self) -> pl.DataFrame:
        """Find the slices that stand out overall and inside each parent, ignoring any clusters."""
        n_tested, promising = 0, []
        for slices in chain([self._singles], self.search.pairs() if self.depth == 2 else []):
            tested = slices.filter(reaches(OWN.size(self.uncertainty), self.min_size))
            n_tested += tested.height
            promising.append(self._promising(tested, max(n_tested, 1)))
        counted = pl.concat(promising).lazy().with_columns(n_tested=pl.lit(n_tested, pl.Int64))
        candidates = counted.filter(self._is_significant(two_sided_p(pl.col("weakest")))).collect()
        return self.search.described(candidates, "feature")

    def _cluster_spreads(self, candidates: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield, in batches, how each candidate's rate of errors varies among its clusters."""
        own, whole = Sums.read("cluster_"), OWN.errors + OWN.others
        part = Part.of(own.errors, own.errors + own.others, OWN.rate, whole)
        for features, slices in candidates.group_by("feature_a", "feature_b"):
            cells = self.search.cells(features, "cluster")
            for batch in slices.iter_slices(max(_ROWS_AT_ONCE // cells.height, 1)):
                numbered = batch.lazy().with_row_index("candidate")
                yield (
                    numbered.select("candidate", "a", "b")
                    .join(self.search.levels("a"), "a")
                    .join(self.search.levels("b"), "b")
                    .join(cells.lazy(), ["level_a", "level_b"])
                    .group_by("candidate", "cluster")
                    .agg(pl.col("errors", "others").sum().name.prefix("cluster_"))
                    .join(numbered, "candidate")
                    .with_columns(copies=1)
                    .group_by("candidate")
                    .agg(
                        pl.col("a", "b").first(),
                        variance=part.variance,
                        equal_clusters=part.worth,
                        n_clusters=part.n_clusters,
                    )
                    .drop("candidate")
                    .collect()
                )

    def _with_size(self, candidates: pl.DataFrame) -> pl.LazyFrame:
        """Add the independent rows that a slice is worth, `size`, and its z's `shrinkage`."""
        worth = OWN.with_missed_others(WHOLE, self.uncertainty).n
        slices = candidates.lazy().join(self._whole, how="cross")
        if not self.uncertainty.is_clustered or candidates.is_empty():
            unknown = pl.lit(None, pl.Float64)
            return slices.with_columns(
                size=worth, shrinkage=1.0, freedom=unknown, n_clusters=unknown
            )
        row_variance, equal_clusters = OWN.rate * (1 - OWN.rate), pl.col("equal_clusters")
        size = clustered_size(worth, row_variance, pl.col("variance"), equal_clusters)
        return (
            slices.join(pl.concat(self._cluster_spreads(candidates)).lazy(), ["a", "b"])
            .with_columns(
                size=size,
                freedom=pl.when(pl.col("n_clusters") >= 2).then(equal_clusters - 1),
            )
            .with_columns(shrinkage=(pl.col("size") / worth).sqrt())
        )

    def _ranked(self) -> pl.DataFrame:
        """Give each significant slice a `rank`, strongest evidence first.

        Of equals, a slice of one condition comes before a pair, and then the earlier feature wins.
        """
        z, p_value = pl.col("z") * pl.col("shrinkage"), pl.col("p_value")
        return (
            self._with_size(self._candidates())
            .drop(pl.selectors.starts_with("whole_"))
            .filter(self._is_significant(self._p_value(pl.col("weakest"))))
            .with_columns(p_value=self._p_value(pl.col("z")))
            .sort(
                p_value.clip(1e-300).log().round(6),
                -z.round(6),
                ~IS_SINGLE,
                "feature_a",
                "feature_b",
                "a",
                "b",
            )
            .with_row_index("rank")
            .collect()
        )

    def _unbeaten_singles(self, ranked: pl.LazyFrame) -> pl.LazyFrame:
        """Give the ranks of the one-condition slices that no better-ranked slice overlaps.

        Two slices overlap here if a condition of each selects the same level of the same feature.
        """
        levels, level = self.search.levels("a"), ["feature_a", "level_a"]
        best_rank = pl.col("best_rank").min()
        # A pair competes through both of its conditions, so each is listed as `a`.
        conditions = pl.concat(ranked.select(best_rank="rank", a=side) for side in "ab")
        best_by_condition = conditions.group_by("a").agg(best_rank)
        best_by_level = best_by_condition.join(levels, "a").group_by(level).agg(best_rank)
        singles = ranked.filter(IS_SINGLE).select("a", "rank")
        rivals = singles.join(levels, "a").join(best_by_level, level)
        best_rival = rivals.group_by("rank").agg(best_rank)
        return best_rival.filter(pl.col("rank") == pl.col("best_rank")).select("rank")

    def _unbeaten_pairs(self, ranked: pl.LazyFrame) -> pl.LazyFrame:
        """Give the ranks of the two-condition slices that win every cell that they cover.

        A cell is one level of each of two features. Of the pairs that cover a cell, the winner is
        the one whose weakest test has the largest z. The rank would be a poor judge, as it favours
        the pair that is most like one of its conditions alone.
        """
        weakest_z = (pl.col("weakest") * pl.col("shrinkage")).round(6)
        pairs = ranked.filter(~IS_SINGLE).select("a", "b", "rank", weakest_z=weakest_z)
        pairs = pairs.sort(-pl.col("weakest_z"), "rank").with_row_index("place").collect().lazy()
        # Conditions are spread into levels one side at a time, which keeps the joins small.
        winners = pairs.select("a", "b", "place")
        for side in "ab":
            covered = winners.join(self.search.levels(side), side).drop(side)
            winners = covered.group_by(pl.exclude("place")).agg(pl.col("place").min())
        wins = pairs.join(winners.group_by("place").agg(n_cells_won=pl.len()), "place").collect()
        width_a, width_b = (pl.col(f"last_{side}") - pl.col(f"first_{side}") + 1 for side in "ab")
        described = self.search.described(wins, "first", "last").lazy()
        return described.filter(pl.col("n_cells_won") == width_a * width_b).select("rank")

    def _shared_rows(self, findings: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield the sums of the rows that each `stronger` finding shares with each weaker one."""
        ranks = findings["rank"].to_list()
        members = map(pl.Expr.alias, self.search.members(findings), map(str, ranks))
        patterns = self.search.frame.lazy().group_by(members).agg(**self.search.sums)
        listed = pl.concat_list(pl.when(str(rank)).then(rank) for rank in ranks).list.drop_nulls()
        ranked = patterns.with_columns(rank=listed.cast(pl.List(findings["rank"].dtype))).collect()
        for stronger in ranks:
            yield (
                ranked.lazy()
                .filter(str(stronger))
                .select("rank", *Sums._fields)
                .explode("rank", empty_as_null=False)
                .filter(pl.col("rank") > stronger)
                .group_by("rank")
                .agg(SUM.name.prefix("shared_"))
                .with_columns(stronger=pl.lit(stronger, findings["rank"].dtype))
                .collect()
            )

    def _without_repeats(self, findings: pl.DataFrame) -> pl.DataFrame:
        """Drop each finding that only repeats a stronger one.

        Such a finding stands out neither among the stronger one's rows, nor among all other rows.
        """
        if findings.height < 2:
            return findings
        shared, stronger = Sums.read("shared_"), Sums.read("stronger_")
        pairs = (
            pl.concat(self._shared_rows(findings))
            .lazy()
            .join(findings.lazy(), "rank")
            .join(findings.lazy().select(stronger="rank", **OWN.named("stronger_")), "stronger")
        )
        pairs = with_z(pairs, "inside", shared, stronger, self.uncertainty)
        pairs = with_z(
            pairs, "outside", OWN.without(shared), WHOLE.without(stronger), self.uncertainty
        )
        repeats = pairs.filter(
            ~self._is_significant(self._p_value(pl.max_horizontal("inside", "outside")))
        )
        return findings.lazy().join(repeats, "rank", "anti").sort("rank").collect()

    def strongest(self, top: int) -> pl.DataFrame:
        """Give the `top` findings, with their conditions and the limits of their rate of errors."""
        ranked = self._ranked().lazy()
        unbeaten = pl.concat([self._unbeaten_singles(ranked), self._unbeaten_pairs(ranked)])
        finalists = ranked.join(unbeaten, "rank", "semi").join(self._whole, how="cross")
        found = self._without_repeats(finalists.sort("rank").head(top + _SPARE).collect()).head(top)
        interval = wilson(OWN.rate, pl.col("size"), pl.col("critical"))
        return (
            self.search.described(found, "text", "condition")
            .with_columns(critical=self.uncertainty.critical_value(pl.col("freedom")))
            .with_columns(n=OWN.size(self.uncertainty), **interval.named())
        )
