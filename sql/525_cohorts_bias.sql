-- The AUC inside each cohort, and the AUCs of its rows against those of the other cohorts.

CREATE OR REPLACE MACRO bias_auc(data, y_true, y_score, "by" := [], "within" := [], weight := {omitted: true}) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_comparison("by", "within", ['n', 'subgroup_auc', 'bpsn_auc', 'bnsp_auc', 'n_missing']), "within"
    )
),
held AS MATERIALIZED (SELECT stratum, segment, label, score, w, is_missing::TINYINT AS missing FROM checked),
choice AS MATERIALIZED (FROM _bm_tally_pays('held')),
to_rank AS NOT MATERIALIZED (FROM held WHERE NOT _bm_is_weighted(w) AND NOT (FROM choice)),
to_sum AS NOT MATERIALIZED (
    FROM held WHERE _bm_is_weighted(w) AND NOT (FROM choice)
    UNION ALL
    SELECT stratum, segment, label, score, _bm_count(sum(w)), sum(missing)::BIGINT
    FROM held
    WHERE (FROM choice)
    GROUP BY stratum, segment, label, score
),
cohorts AS (
    SELECT
        stratum,
        segment,
        _bm_count_where(label, size) AS positives,
        _bm_count_where(NOT label, size) AS negatives,
        _bm_count_where(label, everyone) AS wrong_pairs,
        _bm_count_where(NOT label, everyone) AS right_pairs,
        _bm_count_where(NOT label, inside) AS right_inside,
        _bm_count(sum(missing)) AS n_missing
    FROM (FROM _bm_cohort_placements_by_rank('to_rank') UNION ALL FROM _bm_cohort_placements_by_sum('to_sum'))
    GROUP BY stratum, segment
),
beside_others AS (
    SELECT
        *,
        sum(positives) OVER (PARTITION BY stratum) - positives AS other_positives,
        sum(negatives) OVER (PARTITION BY stratum) - negatives AS other_negatives,
        _bm_product(positives, negatives) - right_inside AS wrong_inside
    FROM cohorts
),
-- A cohort's pairs with the other cohorts are its pairs with everyone, less those inside the cohort.
results AS (
    SELECT
        stratum,
        segment,
        1 AS place,
        positives + negatives AS n,
        _bm_share_of_pairs(right_inside, positives, negatives) AS subgroup_auc,
        _bm_share_of_pairs(right_pairs - right_inside, other_positives, negatives) AS bpsn_auc,
        1 - _bm_share_of_pairs(wrong_pairs - wrong_inside, positives, other_negatives) AS bnsp_auc,
        n_missing
    FROM beside_others
)
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE bias_auc IS
    $$binmetrics: One row per cohort with its own AUC, and those of its negatives (bpsn) and positives (bnsp) against
    the other cohorts.
    Example: FROM bias_auc('scored', label, score, by := ['age'])$$;
