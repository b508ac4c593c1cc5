-- The figure behind each kind of requirement, from the table that has its interval.
-- Each macro gives the `id` and `place` of its lines, with `n`, `value`, `low`, `high` and `n_clusters`.
-- It reads the `lines` of _bm_census, and the cohorts' numbered `cells` or rows.

-- Repeat the cells for each line of the `wanted` kind, in the form that _bm_segment_counts takes. A figure that needs
-- no label uses every row.
CREATE OR REPLACE MACRO _bm_cells_of_lines(lines, cells, wanted) AS TABLE
SELECT
    {stratum_id: l.stratum_id, place: place} AS stratum,
    {id: id, place: place, name: metric} AS segment,
    unit,
    w,
    true AS is_row,
    2 * if(needs_labels, label, true)::INTEGER + flag::INTEGER AS cell
FROM query_table(cells) JOIN query_table(lines) AS l USING (id)
WHERE kind = wanted;

-- A proportion with few events gets exact limits in place of Wilson's, as a breach may rest on them.
CREATE OR REPLACE MACRO _bm_rate_figures(lines, cells, metrics, weight_kind, confidence) AS TABLE
WITH rate_cells AS (FROM _bm_cells_of_lines(lines, cells, 'rate')),
rate_units AS MATERIALIZED (FROM _bm_segment_counts('rate_cells')),
rate_sums AS (FROM _bm_summed_counts('rate_units')),
rate_patterns AS (FROM _bm_distinct_clusters('rate_units', struct_pack(tp, fp, fn, tn)))
SELECT DISTINCT ON (segment) segment['id'] AS id, segment['place'] AS place, n, value, low, high, n_clusters
FROM _bm_rate_intervals('rate_sums', 'rate_patterns', metrics, weight_kind, confidence, is_exact := true)
WHERE _bm_first_name(metric) = segment['name'];

-- Against a reference whose rate is 0, a ratio has no value, but still a lower limit.
CREATE OR REPLACE MACRO _bm_gap_figures(lines, cells, weight_kind, confidence) AS TABLE
WITH gap_cells AS (FROM _bm_cells_of_lines(lines, cells, 'gap')),
gap_units AS MATERIALIZED (FROM _bm_segment_counts('gap_cells')),
gap_cohorts AS MATERIALIZED (
    SELECT s.*, is_reference, suffix
    FROM _bm_summed_counts('gap_units') AS s
    JOIN query_table(lines) AS l ON s.segment['id'] = id AND s.segment['place'] = place
),
gap_means AS (
    FROM _bm_lone_proportions('gap_cohorts', _bm_names_of(_bm_proportion_entries()), weight_kind)
    WHERE name = segment['name']
),
gaps AS (
    SELECT *, CASE
        WHEN estimate['low'] + base['low'] IS NULL THEN NULL
        WHEN suffix = 'ratio'
            THEN [_bm_ratio_low(estimate, base, correlation), _bm_ratio(1, _bm_ratio_low(base, estimate, correlation))]
        ELSE [_bm_difference_low(estimate, base, correlation), _bm_difference_high(estimate, base, correlation)]
    END AS limits
    FROM _bm_beside_reference_rates('gap_means', 'gap_units', 'gap_cohorts', weight_kind, confidence, is_exact := true)
)
SELECT
    segment['id'] AS id, segment['place'] AS place, n, limits[1] AS low, limits[2] AS high, n_clusters,
    if(suffix = 'ratio', _bm_ratio(g.value, reference_value), g.value - reference_value) AS value
FROM gaps AS g;

-- The lines of one kind, each beside the row of `figures` that has its `id` and `metric`.
CREATE OR REPLACE MACRO _bm_on_lines(figures, lines, wanted) AS TABLE
SELECT place, f.* EXCLUDE (metric)
FROM query_table(figures) AS f JOIN query_table(lines) AS l USING (id, metric)
WHERE kind = wanted;

-- A cohort whose name is NULL must not count as the highest. impact_ratios excludes a cohort with a NULL key, so the
-- key `is_named` is NULL for those.
CREATE OR REPLACE MACRO _bm_impact_figures(lines, cells, is_adverse, weight_kind, confidence) AS TABLE
WITH lucky_cells AS (
    SELECT c.*, flag <> is_adverse AS is_lucky, nullif(NOT has_null_key, false) AS is_named
    FROM query_table(cells) AS c
    JOIN (SELECT DISTINCT id, has_null_key FROM query_table(lines) WHERE kind = 'impact') USING (id)
),
ratios AS (
    SELECT
        id, 'impact_ratio' AS metric, n, impact_ratio AS value, low, high, n_clusters,
        max(if(_bm_reaches(impact_ratio, 1) AND NOT excluded, n, NULL)) OVER (PARTITION BY stratum_id) AS n_highest
    FROM impact_ratios(
        'lucky_cells', is_lucky, "by" := ['id', 'is_named'], "within" := ['stratum_id'], weight := w,
        weight_kind := weight_kind, confidence := confidence, cluster := unit
    )
)
FROM _bm_on_lines('ratios', lines, 'impact');

CREATE OR REPLACE MACRO _bm_rate_change_figures(lines, cells, weight_kind, confidence) AS TABLE
WITH paired_cells AS (
    SELECT c.* REPLACE (if(needs_labels, label, true) AS label), needs_labels
    FROM query_table(cells) AS c
    JOIN (SELECT DISTINCT id, needs_labels FROM query_table(lines) WHERE kind = 'rate_change') USING (id)
),
changes AS (
    FROM compare_rates(
        'paired_cells', label, flag, old_flag, "by" := ['id', 'needs_labels'], weight := w, weight_kind := weight_kind,
        confidence := confidence, cluster := unit
    )
    WHERE needs_labels = (metric <> 'selection_rate')
),
with_complements AS (
    SELECT id, metric, n, difference AS value, low, high, n_clusters FROM changes
    UNION ALL
    SELECT id, MAP {'tpr': 'fnr', 'fpr': 'tnr'}[metric], n, 0 - difference, 0 - high, 0 - low, n_clusters FROM changes
)
FROM _bm_on_lines('with_complements', lines, 'rate_change');

CREATE OR REPLACE MACRO _bm_score_figures(lines, numbered, metrics, weight_kind, confidence) AS TABLE
WITH score_limits AS (
    SELECT * EXCLUDE (n_missing) FROM score_intervals(
        numbered, label, given, metrics := metrics, "by" := ['id'], weight := given_weight, weight_kind := weight_kind,
        confidence := confidence, cluster := unit
    )
)
FROM _bm_on_lines('score_limits', lines, 'score');

CREATE OR REPLACE MACRO _bm_score_change_figures(lines, numbered, metrics, weight_kind, confidence) AS TABLE
WITH two_models AS NOT MATERIALIZED (
    SELECT id AS segment, unit, label, given, old, w FROM query_table(numbered)
),
score_changes AS (
    SELECT segment AS id, * EXCLUDE (segment, n_missing)
    FROM _bm_score_changes('two_models', metrics, weight_kind, confidence)
)
FROM _bm_on_lines('score_changes', lines, 'score_change');

-- The slope leaves out scores of exactly 0 and 1, and `unused` is their share.
CREATE OR REPLACE MACRO _bm_fit_figures(lines, numbered, weight_kind, confidence) AS TABLE
WITH fit_limits AS (
    SELECT
        * EXCLUDE (n_missing),
        1 - _bm_ratio(n, max(if(metric = 'observed_expected', n, NULL)) OVER (PARTITION BY id)) AS unused
    FROM calibration_fit(
        numbered, label, given, "by" := ['id'], weight := given_weight, weight_kind := weight_kind,
        confidence := confidence, cluster := unit
    )
)
FROM _bm_on_lines('fit_limits', lines, 'fit');

-- Give each `id` a `cohort_id` for one kind of requirement. Every stratum's reference gets 0, so that `reference := 0`
-- names them all.
CREATE OR REPLACE MACRO _bm_reference_first(lines, wanted) AS TABLE
SELECT DISTINCT id, stratum_id, if(is_reference, 0, id) AS cohort_id FROM query_table(lines) WHERE kind = wanted;

CREATE OR REPLACE MACRO _bm_area_gap_figures(lines, numbered, cells, weight_kind, confidence) AS TABLE
WITH area_rows AS (FROM query_table(numbered) JOIN _bm_reference_first(lines, 'area_gap') USING (id, stratum_id)),
area_cells AS (SELECT id AS segment, if(flag IS NULL, NULL, label) AS label, w FROM query_table(cells)),
area_gaps AS (
    SELECT id, 'roc_auc' AS metric, smaller_class AS n, difference AS value, low, high, n_clusters
    FROM auc_disparities(
        'area_rows', label, given, "by" := ['cohort_id'], "within" := ['stratum_id'], reference := 0,
        weight := given_weight, weight_kind := weight_kind, confidence := confidence, cluster := unit
    )
    JOIN _bm_reference_first(lines, 'area_gap') USING (stratum_id, cohort_id)
    JOIN _bm_smaller_classes('area_cells', weight_kind) ON segment = id
)
FROM _bm_on_lines('area_gaps', lines, 'area_gap');

CREATE OR REPLACE MACRO _bm_drift_figures(lines, numbered, weight_kind, confidence) AS TABLE
WITH drift_rows AS (FROM query_table(numbered) JOIN _bm_reference_first(lines, 'drift') USING (id, stratum_id)),
drifts AS (
    SELECT id, 'psi' AS metric, n, psi AS value, n_clusters, p_value <= 1 - confidence AS is_shown
    FROM score_drift(
        'drift_rows', given, "by" := ['cohort_id'], "within" := ['stratum_id'], reference := 0, weight := given_weight,
        weight_kind := weight_kind, cluster := unit, count_missing := true
    )
    JOIN _bm_reference_first(lines, 'drift') USING (stratum_id, cohort_id)
)
FROM _bm_on_lines('drifts', lines, 'drift');

-- These figures are always computed, so they also supply, as NULL, the columns that only some other kinds have.
CREATE OR REPLACE MACRO _bm_missing_figures(lines) AS TABLE
SELECT
    id, place, whole AS n, losses[1]['share'] AS value, value AS low, value AS high, NULL::BIGINT AS n_clusters,
    NULL::DOUBLE AS n_highest, NULL::DOUBLE AS unused, NULL::BOOLEAN AS is_shown
FROM query_table(lines)
WHERE kind = 'missing';
