-- The figure behind each requirement, from the table that has its interval.
-- Each macro gives the `id` and `place` of its lines, with `n`, `value`, `low`, `high` and `n_clusters`. The plain
-- figures also give their `model`. It reads the `lines` of _bm_census, and the cohorts' numbered `cells` or rows.

-- The output of a `model`. The two sides of a change keep only the rows that have both.
CREATE OR REPLACE MACRO _bm_output_of(model, new, old) AS
    CASE WHEN model = 0 THEN new WHEN new IS NOT NULL AND old IS NOT NULL THEN if(model = 1, new, old) END;

-- The limits of a / b. Where b is 0, it has no value, but still a lower limit. If a Gini's interval reaches below 0 in
-- a, they are the widest that the two intervals allow.
CREATE OR REPLACE MACRO _bm_any_ratio_limits(a, b, correlation) AS
    CASE
        WHEN a['value'] + a['low'] + b['low'] IS NULL OR b['high'] = 0 THEN NULL
        WHEN a['low'] < 0 THEN [
            coalesce(_bm_ratio(a['low'], b['low']), '-inf'::DOUBLE),
            _bm_ratio(a['high'], if(a['high'] > 0, b['low'], b['high']))
        ]
        ELSE [_bm_ratio_low(a, b, correlation), _bm_ratio(1, _bm_ratio_low(b, a, correlation))]
    END;

-- Form a gap or a change from two estimates, as a list of its value and its limits.
CREATE OR REPLACE MACRO _bm_formed(suffix, a, b, correlation) AS
    if(
        suffix = 'ratio',
        list_prepend(_bm_ratio(a['value'], b['value']), _bm_any_ratio_limits(a, b, correlation)),
        [
            -- Two equal figures that were summed in another order must meet a limit of 0.
            if(_bm_reaches(a['value'], b['value']) AND _bm_reaches(b['value'], a['value']), 0, a['value'] - b['value']),
            _bm_mover_low(a, b, correlation),
            0 - _bm_mover_low(b, a, correlation)
        ]
    );

-- Repeat the cells for each line and model of the `wanted` route, in the form that _bm_segment_counts takes. A figure
-- that needs no label uses every row.
CREATE OR REPLACE MACRO _bm_cells_of_lines(lines, cells, wanted) AS TABLE
SELECT
    {stratum_id: l.stratum_id, place: place} AS stratum,
    {id: id, place: place, name: metric, model: model} AS segment,
    unit,
    w,
    true AS is_row,
    2 * if(needs_labels, label, true)::INTEGER + _bm_output_of(model, flag, old_flag)::INTEGER AS cell
FROM query_table(cells)
JOIN (SELECT *, unnest(models) AS model FROM query_table(lines) WHERE route = wanted) AS l USING (id);

-- Repeat the rows for each model that the `wanted` route needs. `subject` numbers the pairs of a cohort and a model.
CREATE OR REPLACE MACRO _bm_rows_of_lines(lines, numbered, wanted) AS TABLE
SELECT
    3 * id + model AS subject, label, unit, given_weight,
    CASE WHEN _bm_check_score(given, 'y_pred') AND (model = 0 OR _bm_check_score(old, 'previous'))
        THEN _bm_output_of(model, _bm_double(given), _bm_double(old))
    END AS output
FROM query_table(numbered)
JOIN (SELECT DISTINCT id, unnest(models) AS model FROM query_table(lines) WHERE route = wanted) USING (id);

-- A proportion with few events gets exact limits in place of Wilson's, as a breach may rest on them.
CREATE OR REPLACE MACRO _bm_rate_figures(lines, cells, metrics, share, weight_kind, confidence) AS TABLE
WITH rate_cells AS (FROM _bm_cells_of_lines(lines, cells, 'rate')),
rate_units AS MATERIALIZED (FROM _bm_segment_counts('rate_cells')),
rate_sums AS (FROM _bm_summed_counts('rate_units')),
rate_patterns AS (FROM _bm_distinct_clusters('rate_units', struct_pack(tp, fp, fn, tn)))
SELECT DISTINCT ON (segment)
    segment['id'] AS id, segment['place'] AS place, segment['model'] AS model, n, value, low, high, n_clusters
FROM _bm_rate_intervals('rate_sums', 'rate_patterns', metrics, weight_kind, confidence, true, share)
WHERE _bm_first_name(metric) = segment['name'];

CREATE OR REPLACE MACRO _bm_gap_figures(lines, cells, weight_kind, confidence) AS TABLE
WITH gap_cells AS (FROM _bm_cells_of_lines(lines, cells, 'proportion_gap')),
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
    SELECT *, _bm_formed(suffix, estimate, if(is_reference, estimate, base), correlation) AS formed
    FROM _bm_beside_reference_rates('gap_means', 'gap_units', 'gap_cohorts', weight_kind, confidence, is_exact := true)
)
SELECT
    segment['id'] AS id, segment['place'] AS place, n, formed[1] AS value, formed[2] AS low, formed[3] AS high,
    n_clusters
FROM gaps;

-- The lines of one route, each beside the row of `figures` that has its `id` and `metric`.
CREATE OR REPLACE MACRO _bm_on_lines(figures, lines, wanted) AS TABLE
SELECT place, f.* EXCLUDE (metric)
FROM query_table(figures) AS f JOIN query_table(lines) AS l USING (id, metric)
WHERE route = wanted;

-- The same for the figures of _bm_rows_of_lines.
CREATE OR REPLACE MACRO _bm_subjects_on_lines(figures, lines, wanted) AS TABLE
SELECT id, place, subject % 3 AS model, f.* EXCLUDE (subject, metric, n_missing)
FROM query_table(figures) AS f JOIN query_table(lines) AS l ON subject // 3 = id AND f.metric = l.metric
WHERE route = wanted AND list_contains(models, model);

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

CREATE OR REPLACE MACRO _bm_rate_change_figures(lines, cells, metrics, weight_kind, confidence) AS TABLE
WITH changes AS (
    SELECT id, metric, n, difference AS value, low, high, n_clusters
    FROM compare_rates(
        cells, label, flag, old_flag, "by" := ['id'], weight := w, weight_kind := weight_kind,
        confidence := confidence, cluster := unit, metrics := metrics
    )
)
FROM _bm_on_lines('changes', lines, 'paired_rate');

CREATE OR REPLACE MACRO _bm_score_figures(lines, numbered, metrics, max_fpr, weight_kind, confidence) AS TABLE
WITH score_rows AS NOT MATERIALIZED (FROM _bm_rows_of_lines(lines, numbered, 'score')),
-- This step keeps the long expression in `metrics` from being planned again in each check of the scores.
-- Only model 0 must be probabilities, as the change of a loss has a route of its own.
model_scores AS NOT MATERIALIZED (
    SELECT * REPLACE (if(subject % 3 = 0, _bm_scores_for(metrics, output, 'y_pred'), output) AS output) FROM score_rows
),
checked_scores AS NOT MATERIALIZED (
    FROM _bm_scored_rows('model_scores', label, output, given_weight, ['subject'], true, row_unit := _bm_unit(unit))
),
score_results AS (
    SELECT * EXCLUDE (budget)
    FROM _bm_score_intervals('checked_scores', metrics, [_bm_double(max_fpr)], weight_kind, confidence)
),
score_limits AS (FROM _bm_result('score_results', 'checked_scores'))
FROM _bm_subjects_on_lines('score_limits', lines, 'score');

CREATE OR REPLACE MACRO _bm_score_change_figures(lines, numbered, metrics, weight_kind, confidence) AS TABLE
WITH two_models AS NOT MATERIALIZED (
    SELECT id AS segment, unit, label, given, old, w FROM query_table(numbered)
),
score_changes AS (
    SELECT segment AS id, * EXCLUDE (segment, n_missing)
    FROM _bm_score_changes('two_models', metrics, weight_kind, confidence)
)
FROM _bm_on_lines('score_changes', lines, 'paired_score');

-- The slope and the intercept leave out scores of exactly 0 and 1, and `unused` is their share.
CREATE OR REPLACE MACRO _bm_fit_figures(lines, numbered, weight_kind, confidence) AS TABLE
WITH fit_rows AS NOT MATERIALIZED (FROM _bm_rows_of_lines(lines, numbered, 'fit')),
fit_limits AS (
    SELECT *, 1 - _bm_ratio(n, max(if(metric = 'observed_expected', n, NULL)) OVER (PARTITION BY subject)) AS unused
    FROM calibration_fit(
        'fit_rows', label, output, "by" := ['subject'], weight := given_weight, weight_kind := weight_kind,
        confidence := confidence, cluster := unit
    )
)
FROM _bm_subjects_on_lines('fit_limits', lines, 'fit');

-- Give each `id` a `cohort_id` for one route. Every stratum's reference gets 0, so that `reference := 0`
-- names them all.
CREATE OR REPLACE MACRO _bm_reference_first(lines, wanted) AS TABLE
SELECT DISTINCT id, stratum_id, if(is_reference, 0, id) AS cohort_id FROM query_table(lines) WHERE route = wanted;

CREATE OR REPLACE MACRO _bm_area_gap_figures(lines, numbered, cells, weight_kind, confidence) AS TABLE
WITH area_rows AS (FROM query_table(numbered) JOIN _bm_reference_first(lines, 'auc_gap') USING (id, stratum_id)),
area_cells AS (SELECT id AS segment, if(flag IS NULL, NULL, label) AS label, w FROM query_table(cells)),
area_gaps AS (
    SELECT id, smaller_class AS n, difference, low, high, n_clusters
    FROM auc_disparities(
        'area_rows', label, given, "by" := ['cohort_id'], "within" := ['stratum_id'], reference := 0,
        weight := given_weight, weight_kind := weight_kind, confidence := confidence, cluster := unit
    )
    JOIN _bm_reference_first(lines, 'auc_gap') USING (stratum_id, cohort_id)
    JOIN _bm_smaller_classes('area_cells', weight_kind) ON segment = id
)
-- The span of a difference ends at the width of the metric's range, which is 2 for a Gini.
SELECT id, place, n, span[2] * difference AS value, span[2] * g.low AS low, span[2] * g.high AS high, n_clusters
FROM area_gaps AS g JOIN query_table(lines) USING (id)
WHERE route = 'auc_gap';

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

-- These figures are always computed, so they also supply, as NULL, the columns that only some other routes have.
CREATE OR REPLACE MACRO _bm_missing_figures(lines) AS TABLE
SELECT
    id, place, whole AS n, losses[1]['share'] AS value, value AS low, value AS high, NULL::BIGINT AS n_clusters,
    NULL::DOUBLE AS n_highest, NULL::DOUBLE AS unused, NULL::BOOLEAN AS is_shown, NULL::INTEGER AS model
FROM query_table(lines)
WHERE kind = 'missing';

-- Put each line beside its figure. A gap or a change with no route of its own is formed here from two plain figures,
-- as if they were independent.
CREATE OR REPLACE MACRO _bm_with_figures(lines, figures) AS TABLE
WITH sides AS (
    SELECT
        *,
        struct_pack(value, low, high) AS own,
        if(
            suffix = 'change',
            max(if(model = 2, struct_insert(own, n := n, unused := unused), NULL)) OVER (PARTITION BY place, id),
            max(if(is_reference AND suffix <> '', struct_insert(own, n := NULL, unused := unused), NULL))
                OVER (PARTITION BY place, stratum_id)
        ) AS other,
        -- A ratio drops the part of a Gini's interval that is below 0.
        if(suffix = 'ratio', 0, '-inf'::DOUBLE) AS lowest,
        {
            value: _bm_greater(other['value'], lowest),
            low: _bm_greater(other['low'], lowest),
            high: _bm_greater(other['high'], lowest)
        } AS base
    FROM query_table(lines) LEFT JOIN query_table(figures) USING (id, place)
    QUALIFY model IS DISTINCT FROM 2
),
formed AS (
    SELECT
        *,
        if(suffix <> '' AND route = kind, _bm_formed(suffix, own, base, 0), [value, low, high]) AS figure,
        if(suffix IN ('difference', 'change'), span[2], 'inf'::DOUBLE) AS widest
    FROM sides
)
SELECT * EXCLUDE (own, other, lowest, base, figure, widest) REPLACE (
    coalesce(least(n, other['n']), 0) AS n,
    greatest(unused, other['unused']) AS unused,
    figure[1] AS value,
    if(is_reference, NULL, _bm_clip(figure[2], -widest, widest)) AS low,
    if(is_reference, NULL, _bm_clip(figure[3], -widest, widest)) AS high
)
FROM formed;
