-- Gaps between the highest and the lowest cohort: the fairness criteria, and impact ratios.

-- FROM fairness_summary(scored, label, score, threshold := 0.5, by := ['age', 'region'], min_size := 30);
CREATE OR REPLACE MACRO fairness_summary(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, min_size := 0
) AS TABLE
WITH counts AS MATERIALIZED (
    FROM _bm_cohort_counts(
        data, y_true, y_pred, threshold, weight, "by", "within",
        _bm_check_range(min_size, 'min_size', '[0, inf)') AND _bm_check_cohorts("by", "within")
        AND _bm_check_names("by", 'by', []) AND _bm_check_names("within", 'within', [
            'criterion', 'difference', 'ratio', 'metric', 'lowest', 'highest',
            'n_lowest', 'n_highest', 'n_cohorts', 'n_cohorts_left_out'
        ])
    )
),
-- Without `within` each criterion has a row even if there are no cohorts.
cohorts AS (
    FROM counts
    UNION ALL BY NAME
    SELECT true AS is_filler WHERE len(_bm_names("within")) = 0 AND NOT EXISTS (FROM counts)
),
compared AS (
    SELECT stratum, segment, stratum_shape, cohort, metric, tp, total AS n,
        if(_bm_reaches(total, _bm_double(min_size)), value, NULL) AS rate
    FROM _bm_proportions('cohorts', 'frequency')
    WHERE metric IN ('selection_rate', 'tpr', 'fpr', 'ppv')
),
placed AS (
    SELECT *, _bm_reaches(min(rate) OVER family, rate) AS is_lowest, _bm_reaches(rate, max(rate) OVER family) AS is_highest
    FROM compared
    WINDOW family AS (PARTITION BY stratum, metric)
),
gaps AS (
    SELECT
        stratum,
        metric,
        any_value(stratum_shape) AS stratum_shape,
        count(rate) AS n_cohorts,
        count(tp) - count(rate) AS n_cohorts_left_out,
        if(count(rate) >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_lowest), NULL) AS low,
        if(count(rate) >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_highest), NULL) AS high,
        if(count(rate) >= 2, max(rate) - min(rate), NULL) AS difference,
        if(count(rate) >= 2, _bm_ratio(min(rate), max(rate)), NULL) AS own_ratio
    FROM placed
    GROUP BY stratum, metric
),
-- Equalized odds has two gaps. It shows the wider, an undefined one being the widest, with the smaller ratio.
criteria AS (
    SELECT *, if(count(own_ratio) OVER sides = count(*) OVER sides, min(own_ratio) OVER sides, NULL) AS ratio
    FROM gaps JOIN (VALUES
        (1, 'demographic_parity', 'selection_rate'),
        (2, 'equal_opportunity', 'tpr'),
        (3, 'predictive_equality', 'fpr'),
        (4, 'predictive_parity', 'ppv'),
        (5, 'equalized_odds', 'tpr'),
        (5, 'equalized_odds', 'fpr')
    ) AS known(place, criterion, metric) USING (metric)
    WINDOW sides AS (PARTITION BY stratum, place)
    QUALIFY row_number() OVER (PARTITION BY stratum, place
        ORDER BY coalesce(difference, 2) + if(metric = 'tpr', _bm_rounding(), 0) DESC) = 1
)
SELECT * EXCLUDE ("binmetrics: all cohorts") FROM (
    SELECT
        unnest(_bm_columns(stratum, stratum_shape)),
        criterion,
        difference,
        ratio,
        metric,
        low['cohort'] AS lowest,
        high['cohort'] AS highest,
        low['n'] AS n_lowest,
        high['n'] AS n_highest,
        n_cohorts,
        n_cohorts_left_out
    FROM criteria AS c
    ORDER BY c.stratum ASC NULLS LAST, c.place ASC
);
COMMENT ON MACRO TABLE fairness_summary IS
    'binmetrics: one row per fairness criterion with the gap between the lowest and the highest cohort.';

-- FROM impact_ratios(applications, hired, by := ['sex'], min_share := 0.02);
CREATE OR REPLACE MACRO impact_ratios(
    data, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, min_share := 0
) AS TABLE
WITH cohorts AS (
    SELECT
        *,
        _bm_share(tp, fn) AS selection_rate,
        _bm_ratio(tp + fn, sum(tp + fn) OVER (PARTITION BY stratum)) AS share
    FROM _bm_cohort_counts(
        data, true, y_pred, threshold, weight, "by", "within",
        _bm_check_range(min_share, 'min_share', '[0, 1]') AND _bm_check_comparison("by", "within", [
            'n', 'share', 'selected', 'selection_rate', 'impact_ratio', 'below_four_fifths', 'excluded'
        ])
    )
),
marked AS (
    SELECT *, has_null_key OR NOT _bm_reaches(coalesce(share, 0), _bm_double(min_share)) AS excluded FROM cohorts
),
impacts AS (
    SELECT *, _bm_ratio(selection_rate, max(if(excluded, NULL, selection_rate)) OVER (PARTITION BY stratum)) AS impact_ratio
    FROM marked
)
SELECT * EXCLUDE ("binmetrics: all cohorts", "binmetrics: all rows") FROM (
    SELECT
        unnest(_bm_columns(stratum, stratum_shape)),
        unnest(_bm_columns(segment, shape)),
        tp + fn AS n,
        share,
        tp AS selected,
        selection_rate,
        impact_ratio,
        NOT _bm_reaches(impact_ratio, 0.8) AS below_four_fifths,
        excluded
    FROM impacts AS i
    ORDER BY i.stratum ASC NULLS LAST, i.segment ASC NULLS LAST
);
COMMENT ON MACRO TABLE impact_ratios IS
    'binmetrics: each cohort''s selection rate over the highest, for decisions whose outcomes are unknown.';
