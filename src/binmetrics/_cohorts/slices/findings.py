"""From all slices to those that chance does not explain, with one for each cause."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from binmetrics._cohorts.slices.contrasts import Sums, with_z
from binmetrics._cohorts.slices.search import SUM, Search
from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._inference.formulas import Uncertainty, two_sided_p
from binmetrics._inference.means import Figure, Sample, with_evidence

_SPARE = 50  # findings beyond `top` that are examined, as some will turn out to repeat others
OWN, WHOLE = Sums.read(), Sums.read("whole_")


def _as_counts(sums: Sums) -> tuple[Counts, Counts]:
    """A table whose `ppv` is the rate of errors, and its squares."""
    zero = sums.errors * 0
    return Counts(sums.errors, sums.others, zero, zero), Counts(
        sums.error_squares, sums.other_squares, zero, zero
    )


def _overlaps(side: str) -> pl.Expr:
    first, last, feature = (f"{name}_{side}" for name in ("first", "last", "feature"))
    return (
        (pl.col(feature) == pl.col(f"{feature}_right"))
        & (pl.col(first) <= pl.col(f"{last}_right"))
        & (pl.col(last) >= pl.col(f"{first}_right"))
    )


def _without_overlaps(ranked: pl.DataFrame) -> pl.DataFrame:
    """Drops a slice if each of its conditions overlaps one of the same stronger slice.

    Of two pairs that is the one with the higher `weakest` z, and not the one most like its parent.
    """
    names = ("feature", "first", "last")
    sharpest_first = ranked.lazy().sort(-(pl.col("weakest") * pl.col("shrinkage")).round(6), "rank")
    as_given = sharpest_first.with_row_index("place").select(
        "rank", "place", *(f"{name}_{side}" for name in names for side in "ab")
    )
    swapped = as_given.rename(
        {f"{name}_{x}": f"{name}_{y}" for name in names for x, y in ("ab", "ba")}
    )
    either_way = pl.concat([as_given, swapped], how="diagonal")
    overlapped = as_given.join(either_way, "feature_a", coalesce=False).filter(
        _overlaps("a"),
        pl.when(pl.col("feature_a") == pl.col("feature_b"))
        .then(pl.col("rank_right") < pl.col("rank"))
        .otherwise(_overlaps("b") & (pl.col("place_right") < pl.col("place"))),
    )
    return ranked.lazy().join(overlapped, "rank", "anti").sort("rank").collect()


@dataclass(frozen=True)
class Findings:
    search: Search
    uncertainty: Uncertainty
    depth: int
    min_size: float

    @cached_property
    def _whole(self) -> pl.LazyFrame:
        return self.search.frame.select(**self.search.sums).select(**OWN.named("whole_")).lazy()

    def _is_significant(self, p_value: pl.Expr) -> pl.Expr:
        """Bonferroni's, from a two-sided p-value of which one side counts."""
        return (p_value < 1) & (p_value / 2 * pl.col("n_tested") <= 1 - self.uncertainty.confidence)

    def _p_value(self, z: pl.Expr) -> pl.Expr:
        """After `_with_evidence`, with z shrunk by the slice's design effect."""
        return self.uncertainty.p_value(z * pl.col("shrinkage"), pl.col("freedom"))

    def _candidates(self) -> pl.DataFrame:
        """Those that stand out, overall and inside each parent, if rows are independent."""
        singles = self.search.singles().collect().lazy()
        tested = [singles]
        if self.depth == 2 and self.search.n_features > 1:
            tested.append(self.search.pairs())
        slices = (
            pl.concat(tested, how="diagonal")
            .filter(reaches(OWN.size(self.uncertainty), self.min_size))
            .with_columns(n_tested=pl.len().cast(pl.Int64))
            .join(self._whole, how="cross")
        )
        slices = with_z(slices, "z", OWN, WHOLE, self.uncertainty)
        for side in "ab":
            parents = singles.select(pl.col("a").alias(side), **OWN.named(f"{side}_"))
            slices = with_z(
                slices.join(parents, side),
                f"z_{side}",
                OWN,
                Sums.read(f"{side}_"),
                self.uncertainty,
            )
        weakest = (
            pl.when(pl.col("a") == pl.col("b"))
            .then("z")
            .otherwise(pl.min_horizontal("z", "z_a", "z_b"))
        )
        screened = slices.with_columns(weakest=weakest).filter(
            pl.col("weakest") > 0, self._is_significant(two_sided_p(pl.col("weakest")))
        )
        return self.search.described(screened).with_row_index("candidate").collect()

    def _clusters(self, candidates: pl.DataFrame) -> pl.LazyFrame:
        rows = self.search.frame.lazy()
        counts, _ = _as_counts(OWN)

        def of_slice(number: int, is_member: pl.Expr) -> pl.LazyFrame:
            clusters = rows.filter(is_member).group_by("cluster").agg(**self.search.sums)
            return clusters.select(
                "cluster", candidate=pl.lit(number, pl.get_index_type()), **counts.named("cluster_")
            )

        members = [*self.search.members(candidates), pl.lit(False)]  # The last lends its types.
        return pl.concat(map(of_slice, range(len(members)), members), parallel=False)

    def _with_evidence(self, candidates: pl.DataFrame) -> pl.LazyFrame:
        counts, squares = _as_counts(OWN)
        mean = Sample.read().mean(CATALOG["ppv"], self.uncertainty)
        n, mean = mean.n, mean._replace(n=OWN.worth(self.uncertainty), cells=None)
        evidence = with_evidence(
            candidates.lazy().with_columns(**counts.named(), **squares.named("squared_")),
            self._clusters(candidates) if self.uncertainty.is_clustered else None,
            ["candidate"],
            [Figure({"n": n}, {"": mean}, {"n_clusters": mean.part.n_clusters})],
            self.uncertainty,
        )
        return evidence.with_columns(
            shrinkage=(pl.col("size") / OWN.worth(self.uncertainty)).clip(0, 1).sqrt()
        )

    def _ranked(self) -> pl.DataFrame:
        """Strongest first. Of equals, one condition comes before two, then the earlier feature."""
        z, p_value, is_pair = (
            pl.col("z") * pl.col("shrinkage"),
            pl.col("p_value"),
            pl.col("a") != pl.col("b"),
        )
        return (
            self._with_evidence(self._candidates())
            .filter(self._is_significant(self._p_value(pl.col("weakest"))))
            .with_columns(p_value=self._p_value(pl.col("z")))
            .sort(
                p_value.clip(1e-300).log().round(6),
                -z.round(6),
                is_pair,
                "feature_a",
                "feature_b",
                "text_a",
                "text_b",
            )
            .with_row_index("rank")
            .collect()
        )

    def _shared_rows(self, findings: pl.DataFrame) -> pl.LazyFrame:
        """The sums of the rows that each finding, `rank`, shares with each `stronger` one."""
        ranks = (
            pl.when(one).then(rank)
            for one, rank in zip(self.search.members(findings), findings["rank"], strict=True)
        )
        columns = [
            rank.cast(pl.get_index_type()).alias(f"rank {i}") for i, rank in enumerate(ranks)
        ]
        patterns = self.search.frame.lazy().group_by(columns).agg(**self.search.sums)
        listed = pl.concat_list(pl.selectors.starts_with("rank ")).list.drop_nulls()
        return (
            patterns.select(*Sums._fields, rank=listed, stronger=listed)
            .explode("rank", empty_as_null=False)
            .explode("stronger", empty_as_null=False)
            .filter(pl.col("stronger") < pl.col("rank"))
            .group_by("rank", "stronger")
            .agg(SUM.name.prefix("shared_"))
        )

    def _without_repeats(self, findings: pl.DataFrame) -> pl.DataFrame:
        """Drops a proxy: a slice that stands out neither inside a stronger one nor outside it."""
        if findings.height < 2:
            return findings
        shared, stronger = Sums.read("shared_"), Sums.read("stronger_")
        pairs = (
            self._shared_rows(findings)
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
        return self._without_repeats(_without_overlaps(self._ranked()).head(top + _SPARE)).head(top)
