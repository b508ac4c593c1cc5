-- The figure behind each requirement, from the table that has its interval.
-- Each macro gives the `id` and `place` of its lines, with `n`, `value`, `low`, `high` and `n_clusters`. The plain
-- figures also give their `model`. It reads the `lines` of _bm_census, and the cohorts' numbered `cells` or rows.
-- A proportion of few events gets exact limits in place of Wilson's, as a breach may rest on those events.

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

-- Repeat the cells for each line and model of the `wanted` source, in the form that _bm_segment_counts takes. A figure
-- that needs no label uses every row.
CREATE OR REPLACE MACRO _bm_cells_of_lines(lines, cells, wanted) AS TABLE
SELECT
    {stratum_id: l.stratum_id, place: place} AS stratum,
    {id: id, place: place, model: model, name: metric, is_reference: is_reference} AS segment,
    unit,
    w,
    true AS is_row,
    2 * if(needs_labels, label, true)::INTEGER + _bm_output_of(model, flag, old_flag)::INTEGER AS cell
FROM query_table(cells)
JOIN (SELECT *, unnest(models) AS model FROM query_table(lines) WHERE source = wanted) AS l USING (id);

-- Check the scores of a model, which some figures need to be probabilities.
CREATE OR REPLACE MACRO _bm_model_output(x, argument, is_probability) AS
    CASE WHEN _bm_check_score(x, argument) THEN _bm_double(if(is_probability, _bm_probability(x, argument), x)) END;

-- Repeat the rows for each model that the `wanted` source needs, in the form of _bm_scored_rows. A `segment` numbers a
-- pair of a cohort and a model.
CREATE OR REPLACE MACRO _bm_rows_of_lines(lines, numbered, wanted) AS TABLE
WITH outputs AS NOT MATERIALIZED (
    SELECT
        3 * id + model AS segment, label AS given_label, unit, w,
        _bm_model_output(given, 'y_pred', is_probability) AS new_score,
        if(model = 0, NULL, _bm_model_output(old, 'previous', is_probability)) AS old_score
    FROM query_table(numbered)
    JOIN (
        SELECT id, model, bool_or(needs_probabilities) AS is_probability
        FROM (SELECT id, unnest(models) AS model, needs_probabilities FROM query_table(lines) WHERE source = wanted)
        GROUP BY id, model
    ) USING (id)
)
SELECT
    segment, unit, w, NULL::STRUCT(segment BIGINT, all_rows BOOLEAN) AS shape, true AS stratum,
    given_label IS NULL OR output IS NULL OR w IS NULL AS is_missing,
    if(output IS NOT NULL AND w > 0, given_label, NULL) AS label,
    if(given_label IS NOT NULL AND w > 0, output, NULL) AS score
FROM (SELECT *, _bm_output_of(segment % 3, new_score, old_score) AS output FROM outputs);

CREATE OR REPLACE MACRO _bm_rate_figures(lines, cells, share, weight_kind, confidence) AS TABLE
WITH rate_cells AS (FROM _bm_cells_of_lines(lines, cells, 'rate')),
rate_units AS MATERIALIZED (FROM _bm_segment_counts('rate_cells')),
rate_sums AS (FROM _bm_summed_counts('rate_units')),
rate_patterns AS (FROM _bm_distinct_clusters('rate_units', struct_pack(tp, fp, fn, tn)))
SELECT segment['id'] AS id, segment['place'] AS place, segment['model'] AS model, n, value, low, high, n_clusters
FROM _bm_rate_intervals(
    'rate_sums', 'rate_patterns', (SELECT list(DISTINCT metric) FROM query_table(lines) WHERE source = 'rate'),
    weight_kind, confidence, is_exact := true, share := share
)
WHERE metric = segment['name'];

-- A proportion that is compared with a reference also gets its `correlation` with that.
CREATE OR REPLACE MACRO _bm_proportion_figures(lines, cells, weight_kind, confidence) AS TABLE
WITH gap_cells AS (FROM _bm_cells_of_lines(lines, cells, 'proportion')),
gap_units AS MATERIALIZED (FROM _bm_segment_counts('gap_cells')),
gap_cohorts AS MATERIALIZED (SELECT *, segment['is_reference'] AS is_reference FROM _bm_summed_counts('gap_units')),
gap_means AS (
    FROM _bm_lone_proportions('gap_cohorts', _bm_names_of(_bm_proportion_entries()), weight_kind)
    WHERE name = segment['name']
)
SELECT
    segment['id'] AS id, segment['place'] AS place, segment['model'] AS model, n, unnest(estimate), n_clusters,
    correlation
FROM _bm_beside_reference_rates('gap_means', 'gap_units', 'gap_cohorts', weight_kind, confidence, is_exact := true);

-- The lines of one source, each beside the row of `figures` that has its `metric`, and its `id` as the segment.
CREATE OR REPLACE MACRO _bm_on_lines(figures, lines, wanted) AS TABLE
SELECT id, l.place, f.* EXCLUDE (segment, metric)
FROM query_table(figures) AS f JOIN query_table(lines) AS l ON f.segment = id AND f.metric = l.metric
WHERE source = wanted;

-- The same for the figures of _bm_rows_of_lines.
CREATE OR REPLACE MACRO _bm_subjects_on_lines(figures, lines, wanted) AS TABLE
SELECT id, l.place, f.segment % 3 AS model, f.* EXCLUDE (segment, place, metric, n_missing)
FROM query_table(figures) AS f JOIN query_table(lines) AS l ON f.segment // 3 = id AND f.metric = l.metric
WHERE source = wanted AND list_contains(models, model);

-- Every label counts as true, so that tp has the rows with the good outcome.
CREATE OR REPLACE MACRO _bm_impact_figures(lines, cells, is_adverse, weight_kind, confidence) AS TABLE
WITH lucky_cells AS (
    SELECT
        stratum_id AS stratum, {id: id, has_null_key: has_null_key} AS segment, unit, w, true AS is_row,
        2 + (flag <> is_adverse)::INTEGER AS cell
    FROM query_table(cells)
    JOIN (SELECT DISTINCT id, has_null_key FROM query_table(lines) WHERE kind = 'impact') USING (id)
),
lucky_units AS MATERIALIZED (FROM _bm_segment_counts('lucky_cells')),
lucky_cohorts AS (SELECT *, segment['has_null_key'] AS has_null_key FROM _bm_summed_counts('lucky_units')),
ratios AS (
    SELECT
        segment['id'] AS segment, 'impact_ratio' AS metric, n, impact_ratio AS value, low, high, n_clusters,
        max(if(_bm_reaches(impact_ratio, 1) AND NOT excluded, n, NULL)) OVER (PARTITION BY stratum) AS n_highest
    FROM _bm_impact_ratios('lucky_cohorts', 'lucky_units', 0, weight_kind, confidence)
)
FROM _bm_on_lines('ratios', lines, 'impact');

CREATE OR REPLACE MACRO _bm_rate_change_figures(lines, cells, weight_kind, confidence) AS TABLE
WITH two_flags AS NOT MATERIALIZED (
    SELECT
        id AS segment, unit, w, true AS is_row,
        4 * coalesce(label::INTEGER, 2) + 2 * flag::INTEGER + old_flag::INTEGER AS cell
    FROM query_table(cells)
),
changes AS (
    SELECT segment, metric, n, difference AS value, low, high, n_clusters
    FROM _bm_rate_changes(
        'two_flags', (SELECT list(DISTINCT metric) FROM query_table(lines) WHERE source = 'paired_rate'), weight_kind,
        confidence
    )
)
FROM _bm_on_lines('changes', lines, 'paired_rate');

CREATE OR REPLACE MACRO _bm_score_figures(lines, numbered, metrics, max_fpr, weight_kind, confidence) AS TABLE
WITH score_rows AS NOT MATERIALIZED (FROM _bm_rows_of_lines(lines, numbered, 'score')),
score_limits AS (
    SELECT * EXCLUDE (budget)
    FROM _bm_score_intervals('score_rows', metrics, [_bm_double(max_fpr)], weight_kind, confidence)
)
FROM _bm_subjects_on_lines('score_limits', lines, 'score');

CREATE OR REPLACE MACRO _bm_score_change_figures(lines, numbered, metrics, weight_kind, confidence) AS TABLE
WITH two_scores AS NOT MATERIALIZED (
    SELECT
        id AS segment, unit, w, label AS given_label,
        _bm_model_output(given, 'y_pred', is_probability) AS new_score,
        _bm_model_output(old, 'previous', is_probability) AS old_score
    FROM query_table(numbered),
        (SELECT bool_or(needs_probabilities) AS is_probability FROM query_table(lines) WHERE source = 'paired_score')
),
two_models AS NOT MATERIALIZED (FROM _bm_in_both('two_scores')),
score_changes AS (
    SELECT * EXCLUDE (n_missing, se) FROM _bm_score_changes(
        'two_models', _bm_placement(label, w, segment, second_score), metrics, weight_kind, confidence
    )
)
FROM _bm_on_lines('score_changes', lines, 'paired_score');

-- The slope and the intercept leave out scores of exactly 0 and 1, and `unused` is their share.
CREATE OR REPLACE MACRO _bm_fit_figures(lines, numbered, weight_kind, confidence) AS TABLE
WITH fit_rows AS NOT MATERIALIZED (FROM _bm_rows_of_lines(lines, numbered, 'fit')),
fit_limits AS (
    SELECT *, 1 - _bm_ratio(n, max(if(metric = 'observed_expected', n, NULL)) OVER (PARTITION BY segment)) AS unused
    FROM _bm_calibration_fits('fit_rows', weight_kind, confidence)
)
FROM _bm_subjects_on_lines('fit_limits', lines, 'fit');

-- The correlation of each cohort's AUC with its reference's. Without clusters this has no rows.
CREATE OR REPLACE MACRO _bm_area_correlations(lines, numbered, weight_kind) AS TABLE
WITH area_rows AS NOT MATERIALIZED (FROM _bm_rows_of_lines(lines, numbered, 'score') WHERE segment % 3 = 0),
area_clusters AS MATERIALIZED (FROM _bm_cluster_placements('area_rows')),
area_cohorts AS MATERIALIZED (
    SELECT id, place, {place: place, id: stratum_id} AS stratum, e.segment, is_reference, se
    FROM query_table(lines) JOIN _bm_error_by_placements('area_clusters', weight_kind) AS e ON e.segment = 3 * id
    WHERE route = 'auc_gap'
),
area_parts AS (
    SELECT c.*, unit, a + b AS contribution FROM _bm_area_parts('area_clusters') JOIN area_cohorts AS c USING (segment)
)
SELECT id, place, _bm_correlation(
    sum(contribution * reference_part[1]), any_value(se) ** 2, any_value(reference_part[2]) ** 2
) AS area_correlation
FROM _bm_beside_reference('area_parts', 'area_cohorts', [contribution, se])
GROUP BY id, place;

-- Every stratum's reference gets the `cohort_id` 0, so that `reference := 0` names them all.
CREATE OR REPLACE MACRO _bm_drift_figures(lines, numbered, weight_kind, confidence) AS TABLE
WITH drifting AS (
    SELECT DISTINCT id, stratum_id, if(is_reference, 0, id) AS cohort_id FROM query_table(lines) WHERE source = 'drift'
),
drift_rows AS (FROM query_table(numbered) JOIN drifting USING (id, stratum_id)),
drifts AS (
    SELECT id AS segment, 'psi' AS metric, n, psi AS value, n_clusters, p_value <= 1 - confidence AS is_shown
    FROM score_drift(
        'drift_rows', given, "by" := ['cohort_id'], "within" := ['stratum_id'], reference := 0, weight := given_weight,
        weight_kind := weight_kind, cluster := unit, count_missing := true
    )
    JOIN drifting USING (stratum_id, cohort_id)
)
FROM _bm_on_lines('drifts', lines, 'drift');

-- These figures are always computed, so they also supply, as NULL, the columns that only some other routes have.
CREATE OR REPLACE MACRO _bm_missing_figures(lines) AS TABLE
SELECT
    id, place, whole AS n, losses[1]['share'] AS value, value AS low, value AS high, NULL::BIGINT AS n_clusters,
    NULL::DOUBLE AS n_highest, NULL::DOUBLE AS unused, NULL::BOOLEAN AS is_shown, NULL::INTEGER AS model,
    NULL::DOUBLE AS correlation
FROM query_table(lines)
WHERE kind = 'missing';

-- Put each line beside its figure. A gap, or a change with no route of its own, is formed here from two plain figures.
-- They are taken as independent unless they have a `correlation`.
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
        if(
            suffix <> '' AND route NOT LIKE 'paired%',
            _bm_formed(suffix, own, base, correlation),
            [value, low, high]
        ) AS figure,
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
