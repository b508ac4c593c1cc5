-- The rows of each cohort, counted once: what the rates need, and what is missing.

-- `needed_by` is a requirement that needs a model's decisions, or NULL if they are not needed.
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

-- Whether `previous` takes the `threshold` of the new model, as it holds scores and has none of its own.
CREATE OR REPLACE MACRO _bm_shares_threshold(previous, threshold, previous_threshold) AS
    _bm_is_omitted(previous_threshold) AND NOT _bm_is_omitted(threshold) AND _bm_is_number(previous);

CREATE OR REPLACE MACRO _bm_check_like_scales(one, other) AS
    _bm_refuse(
        TRY_CAST(one AS DOUBLE) NOT BETWEEN 0 AND 1 OR TRY_CAST(other AS DOUBLE) NOT BETWEEN 0 AND 1,
        'Pass previous_threshold. The two models can share a threshold only if all their scores are from 0 to 1.'
    );

-- The checked rows, with each model's output as `given` and `old`, and its decision as `flag` and `old_flag`.
-- The types of the two columns `..._argument` tell whether those were left out.
-- `flags_for` and `old_flags_for` are the `needed_by` of the two models.
CREATE OR REPLACE MACRO _bm_gate_rows(
    data, y_true, y_pred, threshold, previous, previous_threshold, is_shared,
    flags_for, old_flags_for, weight, "by", argument_checks, "within", row_unit
) AS TABLE
FROM _bm_rows(
    data,
    {
        label: _bm_is_written_null(y_true) OR _bm_label(y_true),
        given: y_pred,
        old: _bm_pick(_bm_is_omitted(previous), NULL::DOUBLE, previous),
        flag: _bm_flag(y_pred, threshold, flags_for),
        old_flag: _bm_flag(previous, _bm_pick(is_shared, threshold, previous_threshold), old_flags_for),
        unit: row_unit,
        given_weight: weight,
        label_argument: _bm_pick(_bm_is_written_null(y_true), {omitted: true}, true),
        previous_argument: previous
    },
    weight,
    "by",
    _bm_check_label(y_true, 'y_true') AND _bm_check_weight(weight)
    AND _bm_check_flags(y_pred, threshold, 'y_pred', 'threshold', flags_for)
    AND CASE
        WHEN is_shared AND old_flags_for IS NOT NULL
            THEN if(_bm_check_score(previous, 'previous'), _bm_check_like_scales(y_pred, previous), NULL)
        ELSE _bm_check_flags(previous, previous_threshold, 'previous', 'previous_threshold', old_flags_for)
    END,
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

-- Give each cohort an `id` from 1, and a `stratum_id`. The id 0 stands for all rows together, and lists every cohort
-- again. A call without keys has that id alone.
CREATE OR REPLACE MACRO _bm_gate_cohorts(cells, has_keys) AS TABLE
WITH found AS (
    SELECT *, row_number() OVER (ORDER BY stratum ASC NULLS LAST, segment ASC NULLS LAST) AS id
    FROM (SELECT DISTINCT stratum, segment FROM query_table(cells))
)
SELECT *, min(id) OVER (PARTITION BY stratum) AS stratum_id FROM found WHERE has_keys
UNION ALL
SELECT stratum, segment, 0, 0 FROM found;

CREATE OR REPLACE MACRO _bm_numbered(unnumbered, cohorts) AS TABLE
SELECT r.* EXCLUDE (stratum, segment), id, stratum_id
FROM query_table(unnumbered) AS r
JOIN query_table(cohorts) AS c ON r.stratum IS NOT DISTINCT FROM c.stratum AND r.segment IS NOT DISTINCT FROM c.segment;

-- Pair each requirement with those whom it judges. Even a gap on empty data gets a line, to fail on.
CREATE OR REPLACE MACRO _bm_judged_cohorts(cohorts, requirements, checked, reference, "by") AS TABLE
WITH real_cohorts AS (FROM query_table(cohorts) WHERE id > 0),
keyed_cohorts AS MATERIALIZED (FROM _bm_with_cohort('real_cohorts', checked, "by")),
compared_by AS (SELECT arg_min(requirement, place) AS asking FROM query_table(requirements) WHERE needs_reference),
candidates AS (SELECT id, segment, 0 AS size FROM real_cohorts, compared_by WHERE asking IS NOT NULL),
first_keys AS (
    SELECT list(first_key::VARCHAR ORDER BY first_key ASC) AS names
    FROM (SELECT DISTINCT struct_extract_at(cohort, 1) AS first_key FROM keyed_cohorts)
    WHERE first_key IS NOT NULL
)
SELECT c.* EXCLUDE (cohort), r.*, needs_reference AND is_reference IS true AS is_reference
FROM keyed_cohorts AS c
LEFT JOIN (SELECT id, is_reference FROM _bm_with_reference('candidates', checked, reference, "by")) USING (id)
CROSS JOIN query_table(requirements) AS r
UNION ALL BY NAME
SELECT needs_cohorts::BIGINT AS id, needs_cohorts::BIGINT AS stratum_id, r.*, false AS is_reference
FROM query_table(requirements) AS r, first_keys
WHERE if(
    needs_reference AND reference IS NULL,
    _bm_refuse(true, _bm_reference_request(requirement, names, "by")),
    NOT needs_cohorts OR NOT EXISTS (FROM keyed_cohorts)
);

-- The groups of cells that a figure draws on, beginning with all of them. Each is looked at alone, as a few missing
-- positives or flagged rows would hide among the rest. The list tells whether this cell is in each.
CREATE OR REPLACE MACRO _bm_in_groups(label, flag, old_flag, drawn_on, is_rate_change) AS [
    true,
    label AND drawn_on && ['tp', 'fn'],
    NOT label AND drawn_on && ['fp', 'tn'],
    flag AND drawn_on && ['tp', 'fp'],
    NOT flag AND drawn_on && ['fn', 'tn'],
    old_flag AND is_rate_change,
    NOT old_flag AND is_rate_change
];

-- An aggregate over cells. It gives the four counts of the decisions `flag`, from the weights `w`.
CREATE OR REPLACE MACRO _bm_weighed_cells(label, flag, w) AS [
    sum(w * (label AND flag)::INTEGER), sum(w * (NOT label AND flag)::INTEGER),
    sum(w * (label AND NOT flag)::INTEGER), sum(w * (NOT label AND NOT flag)::INTEGER)
];

-- Rescale a list of the four counts, so that the classes weigh `share` and 1 - `share`. A NULL share leaves it alone.
CREATE OR REPLACE MACRO _bm_listed_at(counts, share) AS
    list_transform(counts, lambda total, cell: CASE
        WHEN share IS NULL THEN total
        WHEN cell IN (1, 3) THEN share * _bm_ratio(total, counts[1] + counts[3])
        ELSE (1 - share) * _bm_ratio(total, counts[2] + counts[4])
    END);

-- Give a line for each requirement and each cohort that it judges, with what it lacks. `losses` lists, for each group
-- that the figure draws on, the `share` that is left out and the group's `size`. The first is that of all its rows.
-- `with_errors` is a rate, or its change, with each labelled row that has no prediction as an error.
CREATE OR REPLACE MACRO _bm_census(cells, cohorts, requirements, checked, reference, "by", weight_kind) AS TABLE
WITH pooled AS (
    SELECT id, label, flag, old_flag, sum(copies) AS copies, sum(c.w) AS w
    FROM query_table(cells) AS c
    WHERE _bm_is_for_totals(unit)
    GROUP BY id, label, flag, old_flag, c.w IS NULL
),
for_each AS MATERIALIZED (
    SELECT
        id, place, label, flag, old_flag, copies, w, stated,
        if(needs_labels AND kind = 'rate', metric, NULL) AS rate,
        suffix = 'change' AS is_change,
        old_flag IS NOT NULL OR NOT is_change AS is_paired,
        (kind = 'drift' OR flag IS NOT NULL) AND (label IS NOT NULL OR NOT (needs_labels OR kind = 'missing'))
            AND is_paired AS has_inputs,
        _bm_in_groups(
            label, flag, old_flag,
            if(needs_labels, coalesce(if(stated IS NULL, entry['denominator'], NULL), ['tp', 'fp', 'fn', 'tn']), []),
            needs_labels AND needs_old_flags
        ) AS in_groups
    FROM pooled, query_table(requirements)
),
-- A row whose weight is NULL is taken to weigh as much as the others.
of_groups AS (
    SELECT
        id,
        place,
        position,
        _bm_ratio(sum(copies * (w IS NOT NULL)::INTEGER), sum(copies)) AS weighed,
        round(1 - weighed * coalesce(_bm_ratio(sum(w * has_inputs::INTEGER), sum(w)), 1), 12) AS share,
        coalesce(if(_bm_is_sampled(sum(w), weight_kind), NULL, _bm_ratio(sum(w), weighed)), sum(copies)) AS size
    FROM for_each, range(1, 8) AS positions(position)
    WHERE in_groups[position]
    GROUP BY id, place, position
),
lost AS (SELECT id, place, list(struct_pack(share, size) ORDER BY position ASC) AS losses FROM of_groups GROUP BY ALL),
totals AS (
    SELECT
        id,
        place,
        rate,
        stated,
        is_change,
        sum(if(has_inputs AND w IS NOT NULL, 0, copies)) AS n_missing,
        sum(w) AS whole,
        bool_or(flag IS NOT NULL AND w > 0) AS has_scores,
        bool_or(label IS NOT NULL AND flag IS NULL AND w > 0) AS has_unpredicted,
        [
            _bm_weighed_cells(label, coalesce(flag, NOT label), w * is_paired::INTEGER),
            _bm_weighed_cells(label, old_flag, w * is_paired::INTEGER)
        ] AS counts
    FROM for_each
    GROUP BY id, place, rate, stated, is_change
),
with_rates AS (
    SELECT * EXCLUDE (rate, stated, is_change, counts, rates), rates[1] - if(is_change, rates[2], 0) AS with_errors
    FROM (
        SELECT *, list_transform(list_transform(counts, lambda seen: _bm_listed_at(seen, stated)), lambda c:
            CAST(_bm_rates(c[1], c[2], c[3], c[4]) AS MAP(VARCHAR, DOUBLE))[rate]
        ) AS rates
        FROM totals
    )
)
SELECT * EXCLUDE (entry) REPLACE (coalesce(n_missing, 0)::BIGINT AS n_missing)
FROM _bm_judged_cohorts(cohorts, requirements, checked, reference, "by")
LEFT JOIN with_rates USING (id, place)
LEFT JOIN lost USING (id, place);
