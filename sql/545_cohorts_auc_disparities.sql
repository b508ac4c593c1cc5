-- Each cohort's AUC against that of a reference cohort.

-- The z of two AUCs: their gap, divided by the standard error that its interval implies on the side that faces 0. Both
-- estimates have their limits at the usual level of 95%, so that `confidence` cannot move the test.
CREATE OR REPLACE MACRO _bm_auc_z(a, b, correlation) AS
    _bm_let(
        if(a['value'] > b['value'], [a, b], [b, a]),
        lambda falling: _bm_critical_value(0.95) * _bm_ratio(
            falling[1]['value'] - falling[2]['value'],
            falling[1]['value'] - falling[2]['value'] - _bm_difference_low(falling[1], falling[2], correlation)
        )
    );

CREATE OR REPLACE MACRO auc_disparities(
    data, y_true, y_score, "by" := [], "within" := [], weight := {omitted: true}, weight_kind := NULL,
    reference := NULL, min_size := 0, confidence := 0.95, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_given(min_size, 'min_size')
        AND _bm_check_size(min_size, 'min_size')
        AND _bm_check_comparison("by", "within", [
            'is_reference', 'n', 'small', 'roc_auc', 'reference_auc',
            'difference', 'low', 'high', 'p_value', 'p_adjusted',
            'n_missing', 'n_clusters'
        ]),
        "within", _bm_unit(cluster)
    )
),
-- The kernels group by `segment` alone, so the stratum is packed into it.
one_key AS NOT MATERIALIZED (SELECT * REPLACE (struct_pack(stratum, segment) AS segment) FROM checked),
rises AS (FROM _bm_independent_steps('one_key')),
clusters AS MATERIALIZED (FROM _bm_cluster_placements('one_key')),
areas AS (
    SELECT
        unnest(segment),
        positives + negatives AS size,
        n,
        least(positive_size, negative_size) AS smaller_class,
        struct_insert(
            _bm_guarded_interval(auc_a, se, critical, fewest_units, confidence),
            usual := _bm_guarded_interval(auc_a, se, _bm_critical_value(0.95), fewest_units, 0.95),
            se := se,
            freedom := freedom
        ) AS own,
        n_missing,
        n_clusters
    FROM _bm_one_area('rises', 'clusters', weight_kind, confidence)
),
marked AS MATERIALIZED (
    SELECT *, any_value(if(is_reference, own, NULL)) OVER (PARTITION BY stratum) AS theirs
    FROM _bm_with_reference('areas', 'checked', reference, "by")
),
contributions AS (SELECT unnest(segment), unit, a + b AS contribution FROM _bm_area_parts('clusters')),
covariances AS (
    SELECT stratum, segment, sum(contribution * reference_part) AS covariance
    FROM _bm_beside_reference('contributions', 'marked', contribution)
    GROUP BY stratum, segment
),
correlated AS (
    SELECT
        m.*, if(is_reference, NULL, theirs) AS base,
        _bm_correlation(covariance, own['se'] ** 2, theirs['se'] ** 2) AS correlation
    FROM marked AS m
    LEFT JOIN covariances AS c ON m.stratum IS NOT DISTINCT FROM c.stratum AND m.segment IS NOT DISTINCT FROM c.segment
),
tested AS (
    SELECT
        stratum,
        segment,
        1 AS place,
        is_reference,
        n,
        NOT _bm_reaches(smaller_class, _bm_double(min_size)) AS small,
        own['value'] AS roc_auc,
        theirs['value'] AS reference_auc,
        own['value'] - theirs['value'] AS difference,
        _bm_difference_low(own, base, correlation) AS low,
        _bm_difference_high(own, base, correlation) AS high,
        _bm_p_value(z, least_freedom) AS p_value,
        n_missing,
        n_clusters
    FROM (
        SELECT
            *,
            _bm_auc_z(own['usual'], base['usual'], correlation) AS z,
            _bm_lesser(own['freedom'], base['freedom']) AS least_freedom
        FROM correlated
    )
),
results AS (SELECT * EXCLUDE (n_missing, n_clusters), n_missing, n_clusters FROM _bm_holm('tested'))
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE auc_disparities IS
    $$binmetrics: One row per cohort with its AUC, its difference from that of a reference cohort, an interval and
    p-values.
    Example: FROM auc_disparities('scored', label, score, by := ['age'], reference := '30-59')$$;
