-- The rows of each cohort, counted once: what the rates need, and what is missing.

-- `needed_by` is a requirement that needs a model's decisions, or NULL.
CREATE OR REPLACE MACRO _bm_check_flags(y_pred, threshold, argument, threshold_argument, needed_by) AS
    CASE
        WHEN needed_by IS NULL OR _bm_is_omitted(y_pred) THEN true
        WHEN NOT _bm_is_omitted(threshold) THEN _bm_check_prediction(y_pred, threshold, argument, threshold_argument)
        ELSE _bm_check_label(y_pred, argument, hint := concat(
            ' If it holds scores, the requirement ''', trim(needed_by), ''' needs a ', threshold_argument, '.'
        ))
    END;

-- A row's decision. If no requirement needs decisions, this only tells whether the row has a prediction.
CREATE OR REPLACE MACRO _bm_flag(y_pred, threshold, needed_by) AS
    if(needed_by IS NULL, nullif(y_pred IS NOT NULL, false), _bm_prediction(y_pred, threshold));

CREATE OR REPLACE MACRO _bm_is_written_null(x) AS typeof([x]) = '"NULL"[]';

-- The checked rows, with each model's output as `given` and `old`, and its decision as `flag` and `old_flag`.
-- The types of the two columns `..._argument` tell whether those were left out.
CREATE OR REPLACE MACRO _bm_gate_rows(
    data, y_true, y_pred, threshold, previous, previous_threshold,
    require, weight, "by", argument_checks, "within", cluster
) AS TABLE
FROM _bm_rows(
    data,
    {
        label: _bm_is_written_null(y_true) OR _bm_label(y_true),
        given: y_pred,
        old: _bm_pick(_bm_is_omitted(previous), NULL::DOUBLE, previous),
        flag: _bm_flag(y_pred, threshold, _bm_needing_flags(require, '%')),
        old_flag: _bm_flag(previous, previous_threshold, _bm_needing_flags(require, '%change')),
        unit: _bm_unit(cluster),
        given_weight: weight,
        label_argument: _bm_pick(_bm_is_written_null(y_true), {omitted: true}, true),
        previous_argument: previous
    },
    weight,
    "by",
    _bm_check_label(y_true, 'y_true') AND _bm_check_weight(weight)
    AND _bm_check_flags(y_pred, threshold, 'y_pred', 'threshold', _bm_needing_flags(require, '%'))
    AND _bm_check_flags(
        previous, previous_threshold, 'previous', 'previous_threshold', _bm_needing_flags(require, '%change')
    ),
    argument_checks,
    "within"
);

-- Merge the rows of a cohort that agree in `label`, `flag` and `old_flag` into a cell, with their number as `copies`
-- and their weight as `w`. Sampling weights cannot be added up, so there each row stays a cell of its own.
CREATE OR REPLACE MACRO _bm_gate_cells(checked, weight_kind) AS TABLE
SELECT stratum, segment, label, flag, old_flag, unit, count(*) AS copies, sum(w::DOUBLE) AS w
FROM query_table(checked) AS r
WHERE is_row AND NOT _bm_is_sampled(r.w, weight_kind)
GROUP BY stratum, segment, label, flag, old_flag, unit, r.w IS NULL
UNION ALL
SELECT stratum, segment, label, flag, old_flag, unit, 1, w
FROM query_table(checked)
WHERE is_row AND _bm_is_sampled(w, weight_kind);

-- Give each cohort an `id` and a `stratum_id`. Data without rows has one cohort, whose keys are NULL.
CREATE OR REPLACE MACRO _bm_gate_cohorts(cells) AS TABLE
WITH found AS (
    SELECT DISTINCT stratum, segment, true AS has_rows FROM query_table(cells)
    UNION ALL
    SELECT NULL, NULL, false WHERE NOT EXISTS (FROM query_table(cells))
)
SELECT *, min(id) OVER (PARTITION BY stratum) AS stratum_id
FROM (SELECT *, row_number() OVER (ORDER BY stratum ASC NULLS LAST, segment ASC NULLS LAST) AS id FROM found);

CREATE OR REPLACE MACRO _bm_numbered(unnumbered, cohorts) AS TABLE
SELECT r.* EXCLUDE (stratum, segment), id, stratum_id
FROM query_table(unnumbered) AS r
JOIN query_table(cohorts) AS c ON r.stratum IS NOT DISTINCT FROM c.stratum AND r.segment IS NOT DISTINCT FROM c.segment;

-- An aggregate over the cells in which `among` holds. It gives the share of their weight that has the inputs of a
-- figure. A row that has no weight is taken to weigh as much as the others.
CREATE OR REPLACE MACRO _bm_kept(among, has_inputs, w, copies) AS
    _bm_ratio(sum(copies * among::INTEGER * (w IS NOT NULL)::INTEGER), sum(copies * among::INTEGER))
    * coalesce(_bm_ratio(sum(w * among::INTEGER * has_inputs::INTEGER), sum(w * among::INTEGER)), 1);

-- A line for each cohort and requirement, with `n_missing`, the `left_out` share, the `whole` weight and
-- `is_reference`.
CREATE OR REPLACE MACRO _bm_census(cells, cohorts, requirements, checked, reference, "by") AS TABLE
WITH pooled AS (
    SELECT id, label, flag, old_flag, sum(copies) AS copies, sum(c.w) AS w
    FROM query_table(cells) AS c
    GROUP BY id, label, flag, old_flag, c.w IS NULL
),
for_each AS (
    SELECT
        *,
        (kind = 'drift' OR flag IS NOT NULL) AND (label IS NOT NULL OR NOT (needs_labels OR kind = 'missing'))
            AND (old_flag IS NOT NULL OR suffix <> 'change') AS has_inputs,
        ['tn', 'fp', 'fn', 'tp'][1 + 2 * label::INTEGER + flag::INTEGER] AS cell
    FROM pooled, query_table(requirements)
),
totals AS (
    SELECT
        id,
        place,
        sum(if(has_inputs AND w IS NOT NULL, 0, copies)) AS n_missing,
        -- Missing positives hide among many negatives, so each class that counts is looked at too.
        round(1 - least(
            _bm_kept(true, has_inputs, w, copies),
            _bm_kept((needs_labels AND metric NOT IN ('fpr', 'tnr') AND label), has_inputs, w, copies),
            _bm_kept((needs_labels AND metric NOT IN ('tpr', 'fnr') AND NOT label), has_inputs, w, copies)
        ), 12) AS left_out,
        sum(w) AS whole,
        sum(w * has_inputs::INTEGER) AS usable,
        count(DISTINCT label) FILTER (has_inputs AND w > 0) AS classes,
        bool_or(has_inputs AND w > 0 AND (NOT needs_labels OR cell IN entry['denominator'])) AS has_denominator
    FROM for_each
    GROUP BY id, place
),
every_line AS MATERIALIZED (
    SELECT
        * EXCLUDE (cohort, entry) REPLACE (coalesce(n_missing, 0)::BIGINT AS n_missing),
        if(kind = 'area_gap', classes = 2, has_denominator) IS true AS has_figure
    FROM _bm_with_cohort(cohorts, checked, "by") CROSS JOIN query_table(requirements) LEFT JOIN totals USING (id, place)
),
-- By default the reference is the largest cohort that has the figure, and if possible one whose name is not NULL.
candidates AS (
    SELECT id, place, segment, coalesce(usable, 0) * (merit = max(merit) OVER (PARTITION BY place))::INTEGER AS size
    FROM (
        SELECT
            *,
            2 * bool_or(has_figure) OVER (PARTITION BY place, segment)::INTEGER + (NOT has_null_key)::INTEGER AS merit
        FROM every_line
        WHERE needs_reference AND has_rows
    )
)
SELECT l.*, coalesce(is_reference, false) AS is_reference
FROM every_line AS l
LEFT JOIN _bm_with_reference('candidates', checked, reference, "by", family := place) USING (id, place);
