"""Find what changed from a baseline of early periods, in which cohorts and when."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from binmetrics._core.arithmetic import reaches
from binmetrics._core.unstable import row_index
from binmetrics._report.findings.audit import EVERYONE, Audit, Breakdown
from binmetrics._report.options import PERIODS
from binmetrics._verdicts.comparisons import Family, differences, together
from binmetrics._verdicts.risk import CONFIDENCE, shared_confidence

# A baseline of fewer rows, or of fewer in the rarer class, hides all but the largest changes.
_BASELINE_ROWS, _BASELINE_EVENTS = 1000, 100
# The most important metrics come first.
_METRICS = ["roc_auc", "fnr", "fpr", "observed_expected", "prevalence", "psi", "selection_rate"]
# Single periods take half of the section's risk, and pooled periods the other half.
_HALF_THE_RISK = shared_confidence(CONFIDENCE, 2)
_N, _PERIOD, _DIFFERS = pl.col("n"), pl.col("period"), pl.col("result") == "differs"


def _fit(n: pl.Expr, total: pl.Expr) -> pl.Expr:
    """Tell how much of the periods' variation is explained by setting some of them apart.

    Those have `n` rows, and their figures sum to `total` when each is weighted by its rows.
    """
    excess = total - n * (_N * pl.col("own")).sum() / _N.sum()
    return (excess**2 * _N.sum() / (n * (_N.sum() - n))).fill_nan(0)


@dataclass
class Periods:
    part: Breakdown  # The cohorts of this breakdown are the periods.

    @property
    def audit(self) -> Audit:
        return self.part.audit

    @property
    def metrics(self) -> list[str]:
        audit = self.audit
        applies = {
            "observed_expected": audit.has_probabilities,
            "psi": audit.options.score is not None or audit.rows.frame["pred"].has_nulls(),
        }
        return [name for name in _METRICS if applies.get(name, name in audit.metrics)]

    @cached_property
    def baseline(self) -> list[date]:
        """List the baseline's periods: those that the user named, or else the earliest ones.

        By default we take settled periods until they hold enough rows, but never the last period.
        """
        audit, options, n = self.audit, self.audit.options, pl.col("n")
        sizes = self.part.intervals.drop_nulls("time").pivot("metric", index="time", values="n")
        if not sizes["selection_rate"].sum():
            name = self.part.name
            raise ValueError(
                f"{options.spelled('time')} {name!r} is missing in every row that can be used."
            )
        if days := options.baseline_days():
            first = pl.lit(days[0]).dt.truncate(PERIODS[options.period])
            named = sizes.filter(pl.col("time").is_between(first, pl.lit(days[1])))["time"]
            if named.is_empty():
                raise ValueError(f"{options.spelled('baseline')} {options.baseline} holds no rows.")
            return named.to_list()
        settled = sizes.with_columns(
            n=pl.col("prevalence" if audit.has_labels else "selection_rate")
        )
        settled = settled.filter((n > 0) | (n.sum() == 0))
        is_enough = reaches(n.cum_sum(), _BASELINE_ROWS)
        if audit.has_labels:
            is_enough &= reaches(
                pl.min_horizontal(pl.col("tpr", "fpr").cum_sum()), _BASELINE_EVENTS
            )
        # The baseline stops short of half the rows, unless it is still too small to use.
        is_too_much = (n.cum_sum() > n.sum() / 2) & reaches(n.cum_sum() - n, 10 * audit.min_size)
        is_late = is_enough.shift(fill_value=False) | is_too_much | (row_index() == pl.len() - 1)
        return settled.filter(~is_late | (row_index() == 0))["time"].to_list()

    @property
    def keys(self) -> list[str]:
        return [EVERYONE, *self.audit.options.keys]

    @property
    def _dated(self) -> pl.LazyFrame:
        return self.audit.frame.drop_nulls("time")

    def _ratios(self, rows: pl.LazyFrame, key: str) -> Family:
        """Compare observed over expected positives, which a curve with one bin gives."""

        def figures(level: float) -> pl.DataFrame:
            curve = self.audit.calibration_curve(rows, by=[key, "period"], bins=1, confidence=level)
            ratios = curve.filter(pl.col("mean_score") > 0).select(
                key,
                "period",
                "n",
                pl.col("low", "high") / pl.col("mean_score"),
                value=pl.col("positive_rate") / pl.col("mean_score"),
                metric=pl.lit("observed_expected"),
                is_reference=self.baseline[0] == _PERIOD,
            )
            return differences(ratios.lazy(), [key])

        later = rows.filter(self.baseline[0] != _PERIOD).select(key, "period").unique()
        return Family(later.collect().height, figures)

    def _against_the_first(self, rows: pl.LazyFrame, key: str, metrics: list[str]) -> Family:
        """Compare each `period` with the one that is named by the baseline's first day."""
        families = [self._ratios(rows, key)] if "observed_expected" in metrics else []
        if others := [name for name in metrics if name != "observed_expected"]:
            options = {"by": ["period"], "within": [key], "reference": self.baseline[0]}
            families.append(self.audit.gaps(others, rows=rows, **options))
        return together(families)

    @cached_property
    def changes(self) -> dict[str, pl.DataFrame]:
        """Map each key to the comparisons of its cohorts' periods with the pooled baseline.

        A cohort that begins after the baseline has its own first period in that place.
        """
        self.audit.progress("Comparing periods…")
        time, start = pl.col("time"), pl.lit(self.baseline[0])

        def of(key: str) -> Family:
            is_first = time == time.filter(time >= start).min().over(key)
            period = pl.when(time.is_in(self.baseline) | is_first).then(start).otherwise(time)
            return self._against_the_first(
                self._dated.with_columns(period=period), key, self.metrics
            )

        tables = self.audit.judged(list(map(of, self.keys)), _HALF_THE_RISK)
        return {key: table.sort("period") for key, table in zip(self.keys, tables, strict=True)}

    def _likeliest_steps(self, key: str) -> pl.DataFrame:
        """Pick, for each cohort and metric, the `periods` since its likeliest lasting change.

        `choices` counts the starts that it was picked from. It `fits_best` unless the periods that
        differ on their own explain more, as they do after a short incident.
        """
        total = _N * pl.col("own")
        fit = _fit(_N.cum_sum(reverse=True), total.cum_sum(reverse=True)).slice(1)
        sides = (_DIFFERS & (sign * pl.col("value") > 0) for sign in (1, -1))
        incident = pl.max_horizontal(_fit((_N * one).sum(), (total * one).sum()) for one in sides)
        return (
            self.changes[key]
            .filter(pl.col("metric") != "psi", self.baseline[0] <= _PERIOD, total.is_not_null())
            .group_by(key, "metric", maintain_order=True)
            .agg(
                periods=_PERIOD.filter(pl.int_range(pl.len()) > fit.arg_max()),
                choices=pl.len() - 1,
                fits_best=reaches(fit.max(), incident),
            )
            .filter(pl.col("choices") > 0)
        )

    def _pooled(self, key: str, steps: pl.DataFrame) -> Family:
        """Compare the periods since each step with all before it. Each possible start is a test."""
        starts = steps.select(key, "metric", start=pl.col("periods").list.first())
        later = self._dated.filter(pl.col("time") >= self.baseline[0])
        period = (
            pl.when(pl.col("time") >= pl.col("start")).then("start").otherwise(self.baseline[0])
        )

        def of(metric: str) -> Family:
            own = starts.filter(metric=metric).drop("metric").lazy()
            rows = later.join(own, key, nulls_equal=True).with_columns(period=period)
            return self._against_the_first(rows, key, [metric])

        families = together(map(of, starts["metric"].unique(maintain_order=True)))
        return families._replace(tests=int(steps["choices"].sum()))

    def _episodes(self, key: str, lasting: pl.DataFrame | None) -> pl.DataFrame:
        same, is_higher = [key, "metric", "is_higher"], pl.col("value") > 0
        figures = pl.col("n", "n_base", "own", "base", "value", "low", "high")
        left = (pl.len() - pl.int_range(pl.len())).over(key, "metric")
        episodes = (
            self.changes[key]
            .filter(pl.col("cause").is_in(["chance", "missing"]) | _DIFFERS)
            .with_columns(left=left, is_higher=is_higher)
            .filter(_DIFFERS)
            .group_by(same, maintain_order=True)
            .agg(
                figures.last(),
                periods=_PERIOD,
                goes_on=pl.col("left").first() == pl.len(),
                has_ended=pl.col("left").last() > 1,
                is_pooled=False,
            )
        )
        if lasting is not None:
            flags = {"goes_on": True, "has_ended": False, "is_pooled": True}
            steps = lasting.select(key, "metric", figures, "periods", is_higher=is_higher, **flags)
            both = pl.concat([steps, episodes], how="diagonal_relaxed")
            episodes = both.unique(same, keep="first", maintain_order=True)
        lasts = pl.col("goes_on") & (pl.col("periods").list.len() > 1)
        order = pl.col("metric").cast(pl.Enum(_METRICS)), key, "is_higher"
        return episodes.with_columns(lasts=lasts).sort(order, nulls_last=True)

    @cached_property
    def episodes(self) -> dict[str, pl.DataFrame]:
        """Map each key to the `periods` in which a cohort's metric differed in one direction.

        An episode that `is_pooled` has the figures of those periods together, against all before
        them. Any other has those of its latest period, against the baseline.
        """
        steps = {key: own for key in self.keys if (own := self._likeliest_steps(key)).height}
        tables = self.audit.judged(list(map(self._pooled, steps, steps.values())), _HALF_THE_RISK)
        lasting = {
            key: table.filter(_DIFFERS).join(
                steps[key].filter("fits_best"), [key, "metric"], nulls_equal=True
            )
            for key, table in zip(steps, tables, strict=True)
        }
        return {key: self._episodes(key, lasting.get(key)) for key in self.keys}

    @cached_property
    def incidents(self) -> list[date]:
        """List the periods in which some cohort's rates stood out and then went back.

        If more than a quarter of all periods did so, they are not incidents, and none is listed.
        """
        is_rate = pl.col("metric") != "psi"
        passing = (
            episodes.filter(is_rate, "has_ended")["periods"].to_list()
            for key, episodes in self.episodes.items()
            if key != EVERYONE
        )
        periods = sorted({period for lists in passing for own in lists for period in own})
        return periods if 4 * len(periods) <= self.part.cohorts.height else []
