-- How far each cohort's scores have moved from those of a reference cohort.

CREATE OR REPLACE MACRO score_drift(
    data, y_score, "by" := [], reference := NULL, "within" := [], bins := 10, weight := {omitted: true},
    weight_kind := NULL, cluster := {omitted: true}, count_missing := false
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_drifting_rows(
        '_bm_data', y_score, weight, "by",
        _bm_check_comparison("by", "within", [
            'is_reference', 'n', 'n_missing', 'mean_score', 'psi', 'p_value', 'p_adjusted', 'n_clusters'
        ])
        AND _bm_refuse(reference IS NULL, 'reference must name the cohort to compare with, such as the first month.')
        AND _bm_check_boolean(count_missing, 'count_missing')
        AND _bm_check_bins(bins, 2, '1000') AND _bm_check_uncertainty(weight_kind, 0.95),
        "within", _bm_unit(cluster), bins
    )
),
cells AS MATERIALIZED (
    SELECT *, amount > 0 AND (bin > 0 OR TRY_CAST(count_missing AS BOOLEAN)) AS is_counted
    FROM _bm_drift_cells('checked', reference, "by", bins, weight_kind)
),
counted_cells AS NOT MATERIALIZED (FROM cells WHERE is_counted),
sums AS (
    SELECT
        stratum,
        segment,
        _bm_count(sum(amount) FILTER (is_counted)) AS size,
        _bm_size(size, sum(squares) FILTER (is_counted), weight_kind) AS n,
        sum(n_missing)::BIGINT AS n_missing,
        nullif(_bm_ratio(sum(scores), sum(amount) FILTER (bin > 0)), 'NaN') AS mean_score
    FROM cells
    GROUP BY stratum, segment
),
beside_reference AS MATERIALIZED (
    SELECT *, max(if(is_reference, n, NULL)) OVER (PARTITION BY stratum) AS reference_n
    FROM _bm_with_reference('sums', 'checked', reference, "by")
),
marked AS MATERIALIZED (FROM _bm_refusing_too_many('beside_reference', 'counted_cells')),
paired AS NOT MATERIALIZED (FROM _bm_paired_bins('marked', 'counted_cells', weight_kind)),
tested AS (
    SELECT
        m.stratum, m.segment, 1 AS place, is_reference, n, n_missing, mean_score, psi,
        if(is_reference, NULL, if(_bm_is_clustered(types.unit), c.p_value, s.p_value)) AS p_value,
        _bm_n_clusters(types.unit, c.n_clusters) AS n_clusters
    FROM marked AS m
    LEFT JOIN _bm_stability('paired') AS s
        ON m.stratum IS NOT DISTINCT FROM s.stratum AND m.segment IS NOT DISTINCT FROM s.segment
    LEFT JOIN _bm_clustered_drift('marked', 'counted_cells', 'paired', 'checked') AS c
        ON m.stratum IS NOT DISTINCT FROM c.stratum AND m.segment IS NOT DISTINCT FROM c.segment
    LEFT JOIN _bm_types('checked') AS types ON true
),
results AS (SELECT * EXCLUDE (n_clusters), n_clusters FROM _bm_holm('tested'))
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE score_drift IS
    $$binmetrics: One row per cohort with the stability index of a number or category against a reference, and a test.
    Example: FROM score_drift('scored', score, by := ['day'], reference := '2026-03-01')$$;
