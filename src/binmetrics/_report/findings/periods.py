"""Find what changed from a baseline of early periods, in which cohorts and when."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import reaches
from binmetrics._report.findings.audit import EVERYONE, EXCLUDES_ZERO, Audit, Breakdown, level
from binmetrics._report.options import PERIODS

# A baseline of fewer rows, or of fewer in the rarer class, hides all but the largest changes.
_BASELINE_ROWS, _BASELINE_EVENTS = 1000, 100
# The most important metrics come first.
_METRICS = ["roc_auc", "prevalence", "observed_expected", "psi", "selection_rate", "fpr", "fnr"]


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
        is_too_much = (n.cum_sum() > n.sum() / 2) & reaches(n.cum_sum() - n, 10 * options.min_size)
        is_late = is_enough.shift(fill_value=False) | is_too_much | (pl.row_index() == pl.len() - 1)
        return settled.filter(~is_late | (pl.row_index() == 0))["time"].to_list()

    @cached_property
    def _frame(self) -> pl.LazyFrame:
        """Add a column `period`, in which the baseline is one period, named by its first day."""
        time = pl.col("time")
        period = pl.when(time.is_in(self.baseline)).then(pl.lit(self.baseline[0])).otherwise(time)
        return self.audit.frame.drop_nulls("time").with_columns(period=period)

    def _differences(self, key: str, confidence: float) -> pl.DataFrame:
        """Compare each period with the baseline, inside each cohort of `key`.

        We ask `check_limits` to require no change, which gives each difference its interval, and
        drift its test.
        """
        audit, names = self.audit, [name for name in self.metrics if name != "observed_expected"]
        requirements = {
            "psi<=0" if name == "psi" else f"{name}_difference<=0": name for name in names
        }
        output: Any = "score" if audit.options.score else audit.decision
        verdicts = bm.check_limits(
            self._frame,
            "label",
            output,
            require=list(requirements),
            threshold=audit.options.threshold,
            by="period",
            within=key,
            reference=self.baseline[0],
            min_size=0,
            confidence=confidence,
            **audit.design,
        ).collect()
        metric, value = pl.col("metric"), pl.col("value")
        table = verdicts.with_columns(metric=pl.col("requirement").replace(requirements))
        # `check_limits` counts flagged rows and this report counts unflagged ones, so signs flip.
        if audit.counts_unflagged and audit.options.score:
            is_rate = metric == "selection_rate"
            table = table.with_columns(
                pl.when(is_rate).then(-pl.col(old)).otherwise(new).alias(new)
                for new, old in {"value": "value", "low": "high", "high": "low"}.items()
            )
        is_drift, is_breached = metric == "psi", pl.col("verdict") == "breached"
        return table.select(
            key, "period", "metric", "n", "value", "low", "high",
            has_test=pl.when(is_drift).then(value.is_not_null()).otherwise(pl.col("low").is_not_null()),
            differs=pl.when(is_drift).then(is_breached).otherwise(EXCLUDES_ZERO),
        )  # fmt: skip

    def _ratios(self, key: str, confidence: float) -> pl.DataFrame:
        """Compare each period's ratio of observed to expected positives with the baseline's.

        A calibration curve with one bin gives the ratio. It differs if the two intervals do not
        overlap.
        """
        curve = bm.calibration_curve(
            self._frame,
            "label",
            "score",
            by=[key, "period"],
            bins=1,
            confidence=confidence,
            **self.audit.design,
        )
        ratios = curve.filter(pl.col("mean_score") > 0).with_columns(
            pl.col("positive_rate", "low", "high") / pl.col("mean_score")
        )

        def at_first(name: str) -> pl.Expr:
            return pl.when(period=self.baseline[0]).then(name).max().over(key)

        low, high = pl.col("low") - at_first("high"), pl.col("high") - at_first("low")
        return ratios.select(
            key, "period", pl.lit("observed_expected").alias("metric"), "n",
            value=pl.col("positive_rate") - at_first("positive_rate"), low=low, high=high,
            has_test=low.is_not_null(), differs=(low > 0) | (high < 0),
        ).collect()  # fmt: skip

    @cached_property
    def changes(self) -> dict[str, pl.DataFrame]:
        """Map each key to its cohorts' changes in each later period, marked if they stand out."""
        audit, metrics = self.audit, self.metrics
        keys = [EVERYONE, *audit.options.keys]
        later = max(self.part.cohorts["time"].count() - len(self.baseline), 1)
        cells = {
            part.keys[0]: part.cohorts.height * later for part in audit.breakdowns[: len(keys)]
        }
        tests = len(metrics) * sum(cells.values())
        differenced = len(metrics) - ("observed_expected" in metrics)

        def tables(key: str) -> Iterator[pl.DataFrame]:
            yield self._differences(key, level(tests, cells[key] * differenced))
            if "observed_expected" in metrics:
                yield self._ratios(key, level(tests))

        def marked(key: str) -> pl.DataFrame:
            is_baseline = pl.col("period") == self.baseline[0]
            base_is_small = (is_baseline & audit.is_small).any().over(key, "metric")
            is_tested = pl.col("has_test") & ~audit.is_small & ~base_is_small
            return (
                pl.concat(tables(key), how="vertical_relaxed")
                .with_columns(is_tested=is_tested, is_small=audit.is_small)
                .filter(~is_baseline)
                .with_columns(stands_out=pl.col("is_tested") & pl.col("differs").fill_null(False))
            )

        audit.progress("Comparing periods…")
        return {key: marked(key) for key in keys}

    def baseline_figures(self, key: str) -> pl.DataFrame:
        """Give each cohort's `value` of each metric in the baseline."""
        audit = self.audit.of_rows(pl.col("time").is_in(self.baseline))
        part, columns = Breakdown(audit, [key]), [key, "metric", "value"]
        figures = [part.intervals.select(columns)]
        if "observed_expected" in self.metrics:
            level_of = pl.col("prevalence") / pl.col("mean_score")
            table = bm.calibration_table(
                audit.frame, "label", "score", by=key, weight=audit.design["weight"]
            )
            figures.append(
                table.select(key, metric=pl.lit("observed_expected"), value=level_of).collect()
            )
        return pl.concat(figures)

    @cached_property
    def episodes(self) -> dict[str, pl.DataFrame]:
        """Map each key to its episodes, with the figures of each episode's latest period.

        An episode is all the `periods` in which one cohort's metric stood out in one direction. It
        `lasts` if it has several, they are most of the periods since its start, and one of them is
        among the last two.
        """

        def of(key: str, changes: pl.DataFrame) -> pl.DataFrame:
            tested, period = changes.filter("is_tested").sort("period"), pl.col("period")
            left = pl.len() - pl.row_index()
            return (
                tested.with_columns(periods_left=left.over(key, "metric"))
                .filter("stands_out")
                .group_by(key, "metric", is_higher=pl.col("value") > 0, maintain_order=True)
                .agg(
                    pl.col("n", "value", "low", "high").last(),
                    periods=period,
                    lasts=(pl.len() >= 2)
                    & (2 * pl.len() > pl.col("periods_left").first())
                    & (pl.col("periods_left").last() <= 2),
                    has_ended=pl.col("periods_left").last() > 1,
                )
                .sort(pl.col("metric").cast(pl.Enum(_METRICS)), key, "is_higher", nulls_last=True)
            )

        return {key: of(key, changes) for key, changes in self.changes.items()}

    @cached_property
    def incidents(self) -> list[date]:
        """List the periods in which some cohort's rates stood out and then went back.

        If more than a quarter of all periods did so, they are not incidents, and none is listed.
        """
        is_rate = pl.col("metric") != "psi"
        passing = (
            episodes.filter(is_rate, "has_ended", ~pl.col("lasts"))["periods"].to_list()
            for key, episodes in self.episodes.items()
            if key != EVERYONE
        )
        periods = sorted({period for lists in passing for own in lists for period in own})
        return periods if 4 * len(periods) <= self.part.cohorts.height else []
