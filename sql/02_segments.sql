-- Segments: any number of columns travel through a query as one struct, and no SQL is built from strings.
-- A struct cannot be empty, so it ends with a constant field such as "binmetrics: all rows", which results drop.

CREATE OR REPLACE MACRO _bm_names(names) AS
    CASE WHEN typeof([names]) = 'VARCHAR[]' THEN [names::VARCHAR] ELSE coalesce(names::VARCHAR[], []) END;

CREATE OR REPLACE MACRO _bm_key_names(names) AS list_append(_bm_names(names), 'binmetrics: all rows');

CREATE OR REPLACE MACRO _bm_stratum_names(names) AS list_append(_bm_names(names), 'binmetrics: all cohorts');

-- DuckDB ignores case in names, and would rename the second of two equal columns in silence.
CREATE OR REPLACE MACRO _bm_lower_names(names) AS list_transform(_bm_names(names), lambda name: lower(name));

CREATE OR REPLACE MACRO _bm_check_names(names, argument, outputs) AS
    _bm_refuse(
        list_has_any(_bm_lower_names(names), outputs),
        argument || ' names ''' || list_intersect(_bm_lower_names(names), outputs)[1]
        || ''', which is also an output column: rename it.'
    )
    AND _bm_refuse(list_unique(_bm_lower_names(names)) < len(_bm_names(names)), argument || ' names a column twice.');

-- What to group and sort by. A single column goes bare, as it then sorts twice as fast.
CREATE OR REPLACE MACRO _bm_key(shape, names) AS
    struct_extract(
        {none: true, bare: struct_extract_at(shape, 1), whole: shape},
        CASE len(_bm_names(names)) WHEN 0 THEN 'none' WHEN 1 THEN 'bare' ELSE 'whole' END
    );

-- query_table splits a name at its dots, so anything but [[database.]schema.]table is quoted, as a path.
CREATE OR REPLACE MACRO _bm_sources(data) AS
    list_transform(_bm_names(data), lambda source: if(
        contains(source, '"') OR regexp_full_match(source, '[^./\\]+(\.[^./\\]+){0,2}'), source, '"' || source || '"'
    ));

-- The checked rows of `data`, as `w` and the fields of `inputs`. Every table macro starts here.
-- `shape` is the struct of `by` and `segment` its key; `stratum_shape` and `stratum` are those of `within`.
CREATE OR REPLACE MACRO _bm_rows(data, inputs, weight, "by", row_checks, argument_checks, "within" := []) AS TABLE
WITH packed AS (
    SELECT
        inputs AS fields,
        -- Everything depends on the weight, so no filter can be moved ahead of the checks.
        CASE WHEN row_checks THEN _bm_weight(weight) END AS w,
        true AS is_row,
        struct_pack(*COLUMNS(_bm_key_names("by"))) AS by_all,
        struct_pack(*COLUMNS(_bm_key_names("by")[:1])) AS by_one,
        struct_pack(*COLUMNS(_bm_key_names("by")[:2])) AS by_two,
        struct_pack(*COLUMNS(_bm_key_names("by")[:3])) AS by_three,
        struct_pack(*COLUMNS(_bm_stratum_names("within"))) AS within_all,
        struct_pack(*COLUMNS(_bm_stratum_names("within")[:1])) AS within_one,
        struct_pack(*COLUMNS(_bm_stratum_names("within")[:2])) AS within_two,
        struct_pack(*COLUMNS(_bm_stratum_names("within")[:3])) AS within_three
    FROM query_table(_bm_sources(data)), (SELECT true AS "binmetrics: all rows", true AS "binmetrics: all cohorts" WHERE argument_checks)
    -- Without `by` there is one segment even if there are no rows.
    UNION ALL BY NAME
    SELECT {"binmetrics: all rows": true} AS by_all WHERE len(_bm_names("by")) = 0
),
-- COLUMNS gives the table's order. The common type of structs lists fields as they first appear, which restores the user's.
keyed AS (
    SELECT
        cast_to_type(by_all, coalesce(by_one, by_two, by_three, by_all)) AS shape,
        cast_to_type(within_all, coalesce(within_one, within_two, within_three, within_all)) AS stratum_shape,
        is_row,
        w,
        fields
    FROM packed
)
SELECT _bm_key(shape, "by") AS segment, shape, _bm_key(stratum_shape, "within") AS stratum, stratum_shape,
    is_row, w, unnest(fields)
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
CREATE OR REPLACE MACRO _bm_scored_rows(data, y_true, y_score, weight, "by", argument_checks, "within" := []) AS TABLE
SELECT
    segment,
    shape,
    stratum,
    stratum_shape,
    is_row AND (given_label IS NULL OR given_score IS NULL OR w IS NULL) AS is_missing,
    CASE WHEN given_score IS NOT NULL AND w > 0 THEN given_label END AS label,
    CASE WHEN given_label IS NOT NULL AND w > 0 THEN given_score END AS score,
    w,
    score_type
FROM _bm_rows(
    data,
    {given_label: _bm_label(y_true), given_score: _bm_double(y_score), score_type: typeof(y_score)},
    weight, "by", _bm_check_scored_row(y_true, y_score, weight), argument_checks, "within"
);
