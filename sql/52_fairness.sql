-- Gaps between the highest and the lowest cohort: the fairness criteria, and impact ratios.

-- FROM fairness_summary(scored, label, score, threshold := 0.5, by := ['age', 'region'], min_size := 30);
CREATE OR REPLACE MACRO fairness_summary(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, min_size := 0
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        data, y_true, y_pred, threshold, weight, "by",
        _bm_check_given(min_size, 'min_size') AND _bm_check_size(min_size, 'min_size') AND _bm_check_cohorts("by", "within")
        AND _bm_check_names("by", 'by', []) AND _bm_check_names("within", 'within', [
            'criterion', 'difference', 'ratio', 'metric', 'lowest', 'highest',
            'n_lowest', 'n_highest', 'n_cohorts', 'n_cohorts_left_out'
        ]),
        "within"
    )
),
counts AS MATERIALIZED (FROM _bm_segment_counts('checked')),
-- Without `within` each criterion has a row even if there are no cohorts.
named AS (
    FROM _bm_with_cohort('counts', 'checked', "by")
    UNION ALL BY NAME
    SELECT true AS is_filler WHERE len(_bm_names("within")) = 0 AND NOT EXISTS (FROM counts)
),
listed AS (SELECT *, [coalesce(tp, 0), coalesce(fp, 0), coalesce(fn, 0), coalesce(tn, 0)]::DOUBLE[] AS cells FROM named),
compared AS (
    SELECT
        stratum,
        segment,
        cohort,
        is_filler,
        name AS metric,
        cast_to_type(_bm_dot(among, cells), tp) AS n,
        if(_bm_reaches(n, _bm_double(min_size)), _bm_mean(events, among, cells), NULL) AS rate
    FROM listed, _bm_proportions()
    WHERE name IN ('selection_rate', 'tpr', 'fpr', 'ppv')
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
        count(rate) AS n_cohorts,
        count(*) - count(is_filler) - n_cohorts AS n_cohorts_left_out,
        if(n_cohorts >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_lowest), NULL) AS low,
        if(n_cohorts >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_highest), NULL) AS high,
        if(n_cohorts >= 2, max(rate) - min(rate), NULL) AS difference,
        if(n_cohorts >= 2, _bm_ratio(min(rate), max(rate)), NULL) AS own_ratio
    FROM placed
    GROUP BY stratum, metric
),
-- Equalized odds has two gaps. It shows the wider, with the smaller ratio. An undefined gap is the widest, and of equals tpr's wins.
criteria AS (
    SELECT *, if(bool_and(own_ratio IS NOT NULL) OVER sides, min(own_ratio) OVER sides, NULL) AS ratio
    FROM gaps JOIN (VALUES
        (1, 'demographic_parity', 'selection_rate'),
        (2, 'equal_opportunity', 'tpr'),
        (3, 'predictive_equality', 'fpr'),
        (4, 'predictive_parity', 'ppv'),
        (5, 'equalized_odds', 'tpr'),
        (5, 'equalized_odds', 'fpr')
    ) AS known(place, criterion, metric) USING (metric)
    WINDOW sides AS (PARTITION BY stratum, place)
    QUALIFY row_number() OVER (
        sides ORDER BY difference + if(metric = 'tpr', _bm_rounding(), 0) DESC NULLS FIRST, metric = 'tpr' DESC
    ) = 1
),
-- Here the strata are the segments of the result.
results AS (
    SELECT
        stratum AS segment,
        place,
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
    FROM criteria
),
strata AS NOT MATERIALIZED (SELECT stratum_shape AS shape FROM _bm_types('checked'))
FROM _bm_result('results', 'strata');
COMMENT ON MACRO TABLE fairness_summary IS
    'binmetrics: one row per fairness criterion with the gap between the lowest and the highest cohort.';

-- FROM impact_ratios(applications, hired, by := ['sex'], min_share := 0.02);
CREATE OR REPLACE MACRO impact_ratios(
    data, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, min_share := 0
) AS TABLE
-- With every label true, tp is the selected and fn the rest.
WITH checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        data, true, y_pred, threshold, weight, "by",
        _bm_check_given(min_share, 'min_share') AND _bm_check_share(min_share, 'min_share') AND _bm_check_comparison("by", "within", [
            'n', 'share', 'selected', 'selection_rate', 'impact_ratio', 'below_four_fifths', 'excluded', 'n_missing'
        ]),
        "within"
    )
),
counts AS (FROM _bm_segment_counts('checked')),
shares AS (
    SELECT
        *,
        _bm_selection_rate(tp, fp, fn, tn) AS selection_rate,
        _bm_ratio(tp + fn, sum(tp + fn) OVER (PARTITION BY stratum)) AS share
    FROM _bm_with_cohort('counts', 'checked', "by")
),
marked AS (
    SELECT *, has_null_key OR NOT _bm_reaches(coalesce(share, 0), _bm_double(min_share)) AS excluded FROM shares
),
results AS (
    SELECT
        stratum,
        segment,
        1 AS place,
        tp + fn AS n,
        share,
        tp AS selected,
        selection_rate,
        _bm_ratio(selection_rate, max(if(excluded, NULL, selection_rate)) OVER (PARTITION BY stratum)) AS impact_ratio,
        NOT _bm_reaches(impact_ratio, 0.8) AS below_four_fifths,
        excluded,
        n_missing
    FROM marked
)
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE impact_ratios IS
    'binmetrics: each cohort''s selection rate over the highest, for decisions whose outcomes are unknown.';
