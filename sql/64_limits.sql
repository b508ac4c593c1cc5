-- Whether each cohort is shown to meet a requirement, is shown not to, or neither.

CREATE OR REPLACE MACRO _bm_meets(x, sign, bound) AS
    if(sign ^@ '<', x < bound, x > bound) OR (ends_with(sign, '=') AND x = bound);

-- Add to each of `lines` its figure, its `verdict` and the `reason`. A gap also counts as resting on too few rows, or
-- as leaving out too many, if its reference does.
CREATE OR REPLACE MACRO _bm_judged(lines, figures, min_size, max_missing) AS TABLE
WITH beside_figures AS (
    SELECT * REPLACE (coalesce(n, 0) AS n, if(is_reference, NULL, low) AS low, if(is_reference, NULL, high) AS high)
    FROM query_table(lines) LEFT JOIN query_table(figures) USING (id, place)
),
facts AS (
    SELECT
        *,
        needs_cohorts AND count(*) OVER family < 2 AS is_alone,
        kind <> 'missing' AND NOT _bm_reaches(
            least(n, max(if(is_reference, n, NULL)) OVER family), coalesce(_bm_double(min_size), least_size)
        ) AS is_small,
        greatest(left_out, max(if(is_reference, left_out, NULL)) OVER family, unused) AS most_left_out,
        -- A ratio may have no upper limit, and a drift has a test in place of limits.
        _bm_meets(if(kind = 'drift', value, low), sign, bound) AS low_meets,
        _bm_meets(if(kind = 'drift', value, coalesce(high, low + 'inf'::DOUBLE)), sign, bound) AS high_meets
    FROM beside_figures
    WINDOW family AS (PARTITION BY place, stratum_id)
),
verdicts AS (
    SELECT
        *,
        if(
            kind <> 'missing' AND most_left_out > _bm_double(max_missing),
            ceil(round(100 * most_left_out, 9))::BIGINT || '% of the rows that it needs were left out.',
            NULL
        ) AS lack,
        CASE
            WHEN is_alone OR is_small AND NOT is_reference THEN 'unsure'
            WHEN NOT (is_reference OR low_meets OR high_meets) AND (kind <> 'drift' OR is_shown) THEN 'breached'
            WHEN (is_reference OR low_meets AND high_meets) AND lack IS NULL THEN 'holds'
            ELSE 'unsure'
        END AS verdict
    FROM facts
)
SELECT *, CASE
    WHEN is_alone THEN 'There is no other cohort to compare with.'
    WHEN is_reference THEN concat_ws(' ', 'It is the reference.', lack)
    WHEN lack IS NOT NULL THEN lack
    WHEN verdict = 'unsure' AND value IS NULL AND low IS NULL THEN 'It is undefined on these rows.'
    WHEN is_small THEN 'It rests on too few rows.'
    WHEN verdict = 'unsure' AND kind = 'drift' THEN 'Chance could explain the drift.'
    WHEN verdict = 'unsure' AND low IS NULL THEN 'It has too few rows or clusters for an interval.'
    WHEN NOT _bm_reaches(n_highest, 30) THEN 'The highest rate is that of a small cohort.'
    WHEN verdict = 'unsure' THEN 'The interval spans the limit.'
END AS reason
FROM verdicts;

-- The figures of all `lines`. DuckDB 2 plans only the kinds that are required.
CREATE OR REPLACE MACRO _bm_figures(lines, cells, numbered, require, flag_is, weight_kind, confidence) AS TABLE
WITH of_rate AS (
    FROM _bm_rate_figures(
        lines, cells, _bm_required_metrics(require, _bm_all_names_of(_bm_catalog()), '') || ['tpr'],
        weight_kind, confidence
    )
),
of_gap AS (FROM _bm_gap_figures(lines, cells, weight_kind, confidence)),
of_impact AS (FROM _bm_impact_figures(lines, cells, flag_is::VARCHAR = 'adverse', weight_kind, confidence)),
of_rate_change AS (FROM _bm_rate_change_figures(lines, cells, weight_kind, confidence)),
of_score AS (
    FROM _bm_score_figures(
        lines, numbered, _bm_required_metrics(require, _bm_score_metrics(), ''), weight_kind, confidence
    )
),
of_score_change AS (
    FROM _bm_score_change_figures(
        lines, numbered, _bm_required_metrics(require, _bm_score_metrics(), '_change'), weight_kind, confidence
    )
),
of_area_gap AS (FROM _bm_area_gap_figures(lines, numbered, cells, weight_kind, confidence)),
of_fit AS (FROM _bm_fit_figures(lines, numbered, weight_kind, confidence)),
of_drift AS (FROM _bm_drift_figures(lines, numbered, weight_kind, confidence)),
of_missing AS (FROM _bm_missing_figures(lines))
FROM query_table(
    list_transform(list_distinct(_bm_required_kinds(require) || ['missing']), lambda kind: 'of_' || kind), true
);

CREATE OR REPLACE MACRO _bm_verdict_columns() AS
    ['requirement', 'verdict', 'reason', 'metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters'];

CREATE OR REPLACE MACRO check_limits(
    data, y_true, y_pred, require := NULL, threshold := {omitted: true}, "by" := [], "within" := [], reference := NULL,
    previous := {omitted: true}, previous_threshold := {omitted: true}, flag_is := 'favourable', min_size := NULL,
    max_missing := 0.1, weight := {omitted: true}, confidence := 0.95, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH gate_rows AS NOT MATERIALIZED (
    FROM _bm_gate_rows(
        data, y_true, y_pred, threshold, previous,
        _bm_pick(_bm_is_omitted(previous_threshold), threshold, previous_threshold), require, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_size(min_size, 'min_size')
        AND _bm_check_given(max_missing, 'max_missing') AND _bm_check_share(max_missing, 'max_missing')
        AND _bm_check_choice(flag_is, 'flag_is', ['favourable', 'adverse'])
        AND _bm_check_keys("by", "within", _bm_verdict_columns(), _bm_verdict_columns()),
        "within", cluster
    )
),
gate_requirements AS MATERIALIZED (FROM _bm_requirements(require, 'gate_rows', "by")),
gate_counts AS MATERIALIZED (FROM _bm_gate_cells('gate_rows', weight_kind)),
gate_cohorts AS MATERIALIZED (FROM _bm_gate_cohorts('gate_counts')),
gate_cells AS MATERIALIZED (FROM _bm_numbered('gate_counts', 'gate_cohorts')),
gate_numbered AS NOT MATERIALIZED (FROM _bm_numbered('gate_rows', 'gate_cohorts') WHERE is_row),
gate_lines AS MATERIALIZED (
    FROM _bm_census('gate_cells', 'gate_cohorts', 'gate_requirements', 'gate_rows', reference, "by")
),
gate_level AS MATERIALIZED (
    SELECT _bm_shared_confidence(confidence, tests) FROM _bm_count_tests('gate_requirements', 'gate_cohorts')
),
gate_figures AS (
    FROM _bm_figures(
        'gate_lines', 'gate_cells', 'gate_numbered', require,
        flag_is, coalesce(weight_kind, 'frequency'), (FROM gate_level)
    )
),
results AS (
    SELECT
        j.stratum, j.segment, place, requirement, verdict, reason, name AS metric,
        cast_to_type(n, w) AS n, value, low, high, n_missing, _bm_n_clusters(unit, n_clusters) AS n_clusters
    FROM _bm_judged('gate_lines', 'gate_figures', min_size, max_missing) AS j
    LEFT JOIN (SELECT w, unit FROM _bm_types('gate_rows')) ON true
    WHERE _bm_check_kind_given(w, weight_kind)
)
FROM _bm_cohort_result('results', 'gate_rows');
COMMENT ON MACRO TABLE check_limits IS
    $$binmetrics: One row per cohort and requirement with its verdict: holds, unsure or breached.
    Example: FROM check_limits('scored', label, score, require := ['tpr>=0.5', 'fpr_ratio<=1.25'], threshold := 0.5,
        by := ['age'])$$;
