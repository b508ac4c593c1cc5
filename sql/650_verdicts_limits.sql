-- Whether all rows, and each cohort, pass each requirement.

-- The figures of all `lines`. DuckDB 2 plans only the routes that are required.
CREATE OR REPLACE MACRO _bm_figures(
    lines, cells, numbered, require, flag_is, max_fpr, share, weight_kind, confidence
) AS TABLE
WITH of_rate AS (FROM _bm_rate_figures(lines, cells, share, weight_kind, confidence)),
of_proportion AS (FROM _bm_proportion_figures(lines, cells, weight_kind, confidence)),
of_score AS (
    FROM _bm_score_figures(
        lines, numbered, _bm_required_metrics(require, ['score', 'auc_gap'], 'roc_auc'), max_fpr, weight_kind,
        confidence
    )
),
of_fit AS (FROM _bm_fit_figures(lines, numbered, weight_kind, confidence)),
of_impact AS (FROM _bm_impact_figures(lines, cells, flag_is::VARCHAR = 'adverse', weight_kind, confidence)),
of_paired_rate AS (FROM _bm_rate_change_figures(lines, cells, weight_kind, confidence)),
of_paired_score AS (
    FROM _bm_score_change_figures(
        lines, numbered, _bm_required_metrics(require, ['paired_score'], 'roc_auc'), weight_kind, confidence
    )
),
of_drift AS (FROM _bm_drift_figures(lines, numbered, weight_kind, confidence)),
of_missing AS (FROM _bm_missing_figures(lines)),
correlated AS (FROM _bm_area_correlations(lines, numbered, weight_kind)),
uncorrelated AS (SELECT 0::BIGINT AS id, 0::BIGINT AS place, 0::DOUBLE AS area_correlation WHERE false)
SELECT * EXCLUDE (area_correlation) REPLACE (coalesce(correlation, area_correlation, 0) AS correlation)
FROM query_table(
    list_distinct(
        list_transform(
            _bm_required_figures(require, share), lambda f: 'of_' || _bm_source(f['entry'], f['route'], share)
        ) || ['of_missing']
    ),
    true
)
LEFT JOIN query_table(if(_bm_required_metrics(require, ['auc_gap'], '') = [''], 'uncorrelated', 'correlated'))
    USING (id, place);

CREATE OR REPLACE MACRO _bm_verdict_columns() AS [
    'requirement', 'verdict', 'reason', 'metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters', 'is_overall',
    'cause', 'passes'
];

CREATE OR REPLACE MACRO check_limits(
    data, y_true, y_pred, require := NULL, threshold := {omitted: true}, "by" := [], "within" := [], reference := NULL,
    previous := {omitted: true}, previous_threshold := {omitted: true}, flag_is := NULL, min_size := NULL,
    max_missing := 0.1, weight := {omitted: true}, confidence := 0.95, weight_kind := NULL, cluster := {omitted: true},
    strict := false, max_fpr := NULL, prevalence := NULL, pair := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data)), _bm_needing_flags(require)),
gate_rows AS NOT MATERIALIZED (
    FROM _bm_gate_rows(
        '_bm_data', y_true, y_pred, threshold, previous, previous_threshold,
        _bm_shares_threshold(previous, threshold, previous_threshold),
        -- A threshold also tells the flagged rows from the others, where labels are missing.
        if(_bm_is_number(y_pred) AND NOT _bm_is_omitted(threshold), 'threshold', "binmetrics: flags for"),
        "binmetrics: old flags for", weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_size(min_size, 'min_size')
        AND _bm_check_given(max_missing, 'max_missing') AND _bm_check_share(max_missing, 'max_missing')
        AND _bm_check_choice(coalesce(flag_is::VARCHAR, 'adverse'), 'flag_is', ['favourable', 'adverse'])
        AND _bm_check_boolean(strict, 'strict') AND _bm_check_prevalence(prevalence)
        AND _bm_check_keys("by", "within", _bm_verdict_columns(), _bm_verdict_columns()),
        "within", _bm_unit_or_pair(cluster, pair)
    )
),
gate_requirements AS MATERIALIZED (FROM _bm_requirements(require, 'gate_rows', "by", flag_is, max_fpr, prevalence)),
gate_repeated AS NOT MATERIALIZED (FROM _bm_by_identity('gate_rows')),
gate_counts AS MATERIALIZED (FROM _bm_gate_cells('gate_repeated', weight_kind)),
gate_cohorts AS MATERIALIZED (
    FROM _bm_gate_cohorts('gate_counts', len(_bm_names("by") || _bm_names("within")) > 0)
),
gate_cells AS MATERIALIZED (FROM _bm_numbered('gate_counts', 'gate_cohorts')),
gate_numbered AS NOT MATERIALIZED (FROM _bm_numbered('gate_rows', 'gate_cohorts') WHERE is_row),
gate_lines AS MATERIALIZED (
    FROM _bm_census('gate_cells', 'gate_cohorts', 'gate_requirements', 'gate_rows', reference, "by", weight_kind)
),
gate_level AS MATERIALIZED (SELECT _bm_shared_confidence(confidence, tests) FROM _bm_count_tests('gate_lines')),
gate_figures AS (
    FROM _bm_figures(
        'gate_lines', 'gate_cells', 'gate_numbered', require,
        flag_is, max_fpr, prevalence, coalesce(weight_kind, 'frequency'), (FROM gate_level)
    )
),
results AS (
    SELECT
        j.stratum, j.segment, place, requirement, verdict, reason, name AS metric,
        cast_to_type(n, w) AS n, value, low, high, n_missing, _bm_n_clusters(unit, n_clusters) AS n_clusters,
        id = 0 AS is_overall, cause, passes
    FROM _bm_ruled('gate_lines', 'gate_figures', min_size, max_missing, (FROM gate_level), strict) AS j
    LEFT JOIN (SELECT w, unit FROM _bm_types('gate_rows')) ON true
    WHERE _bm_check_kind_given(w, weight_kind)
)
FROM _bm_cohort_result('results', 'gate_rows', leads := is_overall);
COMMENT ON MACRO TABLE check_limits IS
    $$binmetrics: A release gate, with a row that passes or fails for each requirement in all rows and in each cohort.
    Example: FROM check_limits('scored', label, score, require := ['tpr>=0.5', 'fpr_ratio<=1.25'], threshold := 0.5,
        by := ['age'], reference := '30-59')$$;
