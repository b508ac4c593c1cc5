-- Each cohort's proportions against those of a reference cohort.

-- Run _bm_with_evidence on `means`. Each also gets the reference's estimate as `base`, which is NULL in the reference
-- itself, and the `correlation` of the two.
CREATE OR REPLACE MACRO _bm_beside_reference_rates(
    means, units, cohorts, weight_kind, confidence, is_exact := false
) AS TABLE
WITH shared_units AS (FROM _bm_beside_reference(units, cohorts, struct_pack(tp, fp, fn, tn))),
shared_patterns AS (FROM _bm_distinct_clusters('shared_units', reference_part)),
partnered AS MATERIALIZED (
    SELECT
        * REPLACE (
            events AS partner_events,
            among AS partner_among,
            any_value(if(is_reference, counts, NULL)) OVER (PARTITION BY stratum, place) AS partner_counts
        ),
        _bm_mean_size(among, counts, squares, size, weight_kind) AS n
    FROM query_table(means)
),
beside_theirs AS (
    SELECT
        *,
        any_value(if(
            is_reference, struct_insert(estimate, worth := worth, freedom := freedom, variance := variance), NULL
        ))
            OVER (PARTITION BY stratum, place) AS theirs
    FROM _bm_with_evidence('partnered', 'shared_patterns', confidence, is_exact)
)
SELECT
    *,
    theirs['value'] AS reference_value,
    if(is_reference, NULL, theirs) AS base,
    _bm_correlation(covariance, variance, theirs['variance']) AS correlation
FROM beside_theirs;

CREATE OR REPLACE MACRO disparities(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true},
    weight_kind := NULL, reference := NULL, min_size := 0, confidence := 0.95, cluster := {omitted: true},
    metrics := NULL, adjust_for := []
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data',
        {
            cell: _bm_decided_cell(y_true, y_pred, threshold),
            unit: _bm_unit(cluster),
            alike: struct_pack(*COLUMNS(_bm_key_names(adjust_for)))
        },
        weight, "by", _bm_check_predicted_row(y_true, y_pred, threshold, weight),
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_given(min_size, 'min_size') AND _bm_check_size(min_size, 'min_size')
        AND _bm_check_comparison("by", "within", [
            'metric', 'is_reference', 'n', 'small', 'value', 'reference_value', 'difference', 'difference_low',
            'difference_high', 'ratio', 'ratio_low', 'ratio_high', 'p_value', 'p_adjusted', 'n_missing', 'n_clusters',
            'n_unmatched'
        ])
        AND _bm_check_names(adjust_for, 'adjust_for', [])
        AND _bm_check_apart(adjust_for, "by", 'adjust_for and by')
        AND _bm_check_apart(adjust_for, "within", 'adjust_for and within'),
        "within"
    )
),
by_cluster AS (
    SELECT *, true AS alike FROM _bm_compared_counts('checked', _bm_chosen(metrics, _bm_proportion_entries()))
),
by_group AS (FROM _bm_group_counts('checked', _bm_chosen(metrics, _bm_proportion_entries()))),
-- DuckDB plans only the CTE that query_table names, so adjusting costs nothing unless it is asked for.
units AS MATERIALIZED (FROM query_table(if(len(_bm_names(adjust_for)) = 0, 'by_cluster', 'by_group'))),
-- The largest cohort is that with the most labelled rows.
summed AS (SELECT * REPLACE (if(stratum['is_decided'], 0, size) AS size) FROM _bm_summed_counts('units')),
marked AS MATERIALIZED (FROM _bm_with_reference('summed', 'checked', reference, "by")),
proportions AS NOT MATERIALIZED (
    FROM _bm_lone_proportions('marked', _bm_chosen(metrics, _bm_proportion_entries()), weight_kind)
    WHERE _bm_is_counted_for(stratum, name)
),
plain AS (
    SELECT
        *,
        _bm_pooled_z(value, worth, base['value'], base['worth'], correlation) AS z,
        cast_to_type(NULL, n) AS n_unmatched
    FROM _bm_beside_reference_rates('proportions', 'units', 'marked', weight_kind, confidence)
),
adjusted AS (FROM _bm_adjusted_rates('proportions', 'units', weight_kind, confidence)),
compared AS (
    SELECT
        *,
        _bm_ratio_limits(estimate, base, correlation) AS of_ratio,
        _bm_lesser(freedom, base['freedom']) AS least_freedom
    FROM query_table(if(len(_bm_names(adjust_for)) = 0, 'plain', 'adjusted'))
),
tested AS (
    SELECT
        stratum['given'] AS stratum,
        segment,
        place,
        name AS metric,
        is_reference,
        n,
        NOT _bm_reaches(n, _bm_double(min_size)) AS small,
        value,
        reference_value,
        value - reference_value AS difference,
        _bm_difference_low(estimate, base, correlation) AS difference_low,
        _bm_difference_high(estimate, base, correlation) AS difference_high,
        _bm_ratio(value, reference_value) AS ratio,
        of_ratio[1] AS ratio_low,
        of_ratio[2] AS ratio_high,
        _bm_p_value(z, least_freedom) AS p_value,
        n_missing,
        n_clusters,
        n_unmatched
    FROM compared
),
results AS (
    SELECT * EXCLUDE (n_missing, n_clusters, n_unmatched), n_missing, n_clusters, n_unmatched FROM _bm_holm('tested')
)
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE disparities IS
    $$binmetrics: One row per cohort and proportion with its difference from and ratio to a reference cohort, their
    intervals, and p-values.
    Example: FROM disparities('scored', label, score, threshold := 0.5, by := ['age'], reference := '30-59')$$;
