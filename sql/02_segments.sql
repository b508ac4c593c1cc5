-- Segments: any number of columns travel through a query as one struct, and no SQL is built from strings.
-- A struct cannot be empty, so it ends with the constant field "binmetrics: all rows", which results drop.

CREATE OR REPLACE MACRO _bm_names(names) AS
    CASE WHEN typeof([names]) = 'VARCHAR[]' THEN [names::VARCHAR] ELSE coalesce(names::VARCHAR[], []) END;

CREATE OR REPLACE MACRO _bm_key_names(names) AS list_append(_bm_names(names), 'binmetrics: all rows');

-- DuckDB ignores case in names, and would rename the second of two equal columns in silence.
CREATE OR REPLACE MACRO _bm_lower_names(names) AS list_transform(_bm_names(names), lambda name: lower(name));

CREATE OR REPLACE MACRO _bm_check_names(names, argument, outputs) AS
    _bm_refuse(
        list_has_any(_bm_lower_names(names), outputs),
        argument || ' names ''' || list_intersect(_bm_lower_names(names), outputs)[1]
        || ''', which is also an output column: rename it.'
    )
    AND _bm_refuse(list_unique(_bm_lower_names(names)) < len(_bm_names(names)), argument || ' names a column twice.');

-- The checked rows of `data`, as `segment`, `shape`, `w` and the fields of `inputs`. Every table macro starts here.
-- `shape` is the struct. `segment` is the key: a single column goes bare, as it then sorts twice as fast.
CREATE OR REPLACE MACRO _bm_rows(data, inputs, weight, "by", row_checks, argument_checks) AS TABLE
WITH packed AS (
    SELECT
        inputs AS fields,
        -- Everything depends on the weight, so no filter can be moved ahead of the checks.
        CASE WHEN row_checks THEN _bm_weight(weight) END AS w,
        true AS is_row,
        struct_pack(*COLUMNS(_bm_key_names("by"))) AS in_table_order,
        struct_pack(*COLUMNS(_bm_key_names("by")[:1])) AS first_one,
        struct_pack(*COLUMNS(_bm_key_names("by")[:2])) AS first_two,
        struct_pack(*COLUMNS(_bm_key_names("by")[:3])) AS first_three
    FROM query_table(data), (SELECT true AS "binmetrics: all rows" WHERE argument_checks)
    -- Without `by` there is one segment even if there are no rows.
    UNION ALL BY NAME
    SELECT {"binmetrics: all rows": true} AS in_table_order WHERE len(_bm_names("by")) = 0
),
-- The common type of structs lists fields as they first appear, which restores the order of `by`.
keyed AS (
    SELECT
        cast_to_type(in_table_order, coalesce(first_one, first_two, first_three, in_table_order)) AS shape,
        is_row,
        w,
        fields
    FROM packed
)
SELECT
    struct_extract(
        {bare: struct_extract_at(shape, 1), whole: shape},
        CASE WHEN len(_bm_names("by")) <= 1 THEN 'bare' ELSE 'whole' END
    ) AS segment,
    shape,
    is_row,
    w,
    unnest(fields)
FROM keyed;

-- A segment as the struct of its columns. Only the type of `shape` is read, so DuckDB never carries it along.
CREATE OR REPLACE MACRO _bm_columns(segment, shape) AS
    cast_to_type(struct_extract(
        {several: segment, one: row(segment, true), none: row(true)},
        CASE
            WHEN typeof([segment]) = typeof([shape]) THEN 'several'
            WHEN typeof([shape]) LIKE '%, %' THEN 'one'
            ELSE 'none'
        END
    ), shape);

-- The same for scores, with `label`, `score` and `w`. The first two are NULL unless the row is usable.
CREATE OR REPLACE MACRO _bm_scored_rows(data, y_true, y_score, weight, "by", argument_checks) AS TABLE
SELECT
    segment,
    shape,
    is_row AND (given_label IS NULL OR given_score IS NULL OR w IS NULL) AS is_missing,
    CASE WHEN given_score IS NOT NULL AND w > 0 THEN given_label END AS label,
    CASE WHEN given_label IS NOT NULL AND w > 0 THEN given_score END AS score,
    w,
    score_type
FROM _bm_rows(
    data,
    {given_label: _bm_label(y_true), given_score: _bm_double(y_score), score_type: typeof(y_score)},
    weight, "by", _bm_check_scored_row(y_true, y_score, weight), argument_checks
);
