-- AUCs inside each cohort, and across its border.

-- Both sources give, for each cohort and class, its `size` and its summed rivals among `everyone` and `inside` the cohort.

-- This is _bm_rows_above with its counts taken after the sum, which is far cheaper.
CREATE OR REPLACE MACRO _bm_rivals_by_rank(scored) AS TABLE
WITH among_all AS (
    SELECT *, rank() OVER falling AS place, cume_dist() OVER falling AS share
    FROM query_table(scored)
    WHERE NOT _bm_is_weighted(w)
    WINDOW falling AS (PARTITION BY stratum ORDER BY score DESC NULLS LAST)
),
among_kin AS (
    SELECT
        *,
        place - rank() OVER in_class AS others_above,
        cume_dist() OVER in_class AS class_share,
        rank() OVER in_cohort - 1 AS cohort_above,
        cume_dist() OVER in_cohort AS cohort_share
    FROM among_all
    WINDOW
        in_class AS (PARTITION BY stratum, label ORDER BY place ASC),
        in_cohort AS (PARTITION BY stratum, segment ORDER BY place ASC)
)
SELECT
    stratum,
    segment,
    label,
    any_value(stratum_shape) AS stratum_shape,
    any_value(shape) AS shape,
    cast_to_type(count(*), any_value(w)) AS size,
    round(
        sum(others_above) + sum(share) * sum(count(*)) OVER (PARTITION BY stratum)
        - sum(class_share) * sum(count(*)) OVER (PARTITION BY stratum, label)
    ) / 2 AS everyone,
    round(sum(cohort_above) + sum(cohort_share) * sum(count(*)) OVER (PARTITION BY stratum, segment)
        - count(*) ** 2) / 2 AS inside
FROM among_kin
GROUP BY stratum, segment, label;

CREATE OR REPLACE MACRO _bm_rivals_by_sum(scored) AS TABLE
SELECT stratum, segment, label, any_value(stratum_shape), any_value(shape),
    _bm_count(sum(w)), sum(w * everyone), sum(w * inside)
FROM (
    SELECT *, _bm_rivals(label, w, stratum, score) AS everyone, _bm_weight_above(label, w, stratum, segment, score) AS inside
    FROM query_table(scored)
    WHERE _bm_is_weighted(w)
)
GROUP BY stratum, segment, label;

-- FROM bias_auc(scored, label, score, by := ['age']);
CREATE OR REPLACE MACRO bias_auc(data, y_true, y_score, "by" := [], "within" := [], weight := {omitted: true}) AS TABLE
WITH scored AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_comparison("by", "within", ['n', 'subgroup_auc', 'bpsn_auc', 'bnsp_auc']), "within"
    )
),
cohorts AS (
    SELECT
        stratum,
        segment,
        any_value(stratum_shape) AS stratum_shape,
        any_value(shape) AS shape,
        _bm_count_where(label, size) AS positives,
        _bm_count_where(NOT label, size) AS negatives,
        _bm_count_where(label, everyone) AS wrong_pairs,
        _bm_count_where(NOT label, everyone) AS right_pairs,
        _bm_count_where(NOT label, inside) AS right_inside
    FROM (FROM _bm_rivals_by_rank('scored') UNION ALL FROM _bm_rivals_by_sum('scored'))
    GROUP BY stratum, segment
),
beside_others AS (
    SELECT
        *,
        sum(positives) OVER (PARTITION BY stratum) - positives AS other_positives,
        sum(negatives) OVER (PARTITION BY stratum) - negatives AS other_negatives
    FROM cohorts
)
-- Pairs with everyone, less those inside the cohort, are the pairs with the others.
SELECT * EXCLUDE ("binmetrics: all cohorts", "binmetrics: all rows") FROM (
    SELECT
        unnest(_bm_columns(stratum, stratum_shape)),
        unnest(_bm_columns(segment, shape)),
        positives + negatives AS n,
        _bm_share_of_pairs(right_inside, positives, negatives) AS subgroup_auc,
        _bm_share_of_pairs(right_pairs - right_inside, other_positives, negatives) AS bpsn_auc,
        1 - _bm_share_of_pairs(wrong_pairs - (_bm_product(positives, negatives) - right_inside),
            positives, other_negatives) AS bnsp_auc
    FROM beside_others AS c
    ORDER BY c.stratum ASC NULLS LAST, c.segment ASC NULLS LAST
);
COMMENT ON MACRO TABLE bias_auc IS
    'binmetrics: one row per cohort with its own AUC, and those of its negatives (bpsn) and positives (bnsp) against the other cohorts.';
