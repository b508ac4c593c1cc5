-- What all table macros share: checked rows at the start, and the shape of the result at the end.
-- Any number of `by` columns travel between the two as one value, `segment`, and those of `within` as `stratum`.
-- No SQL is built from strings.

-- query_table splits a name at its dots, so anything but [[database.]schema.]table is quoted, as a path.
-- Each public macro reads its `data` itself, in the CTE `_bm_data`. DuckDB 2 sees a recursion if a macro opens a view
-- that calls the same macro, so the macros that all tables share must not be the ones to open it.
CREATE OR REPLACE MACRO _bm_sources(data) AS
    list_transform(_bm_names(data), lambda source: if(
        contains(source, '"') OR regexp_full_match(source, '[^./\\]+(\.[^./\\]+){0,2}'), source, '"' || source || '"'
    ));

-- A struct cannot be empty, so the struct of key columns ends with a constant field, which results drop.
CREATE OR REPLACE MACRO _bm_key_names(names) AS list_append(_bm_names(names), 'binmetrics: all rows');

CREATE OR REPLACE MACRO _bm_stratum_names(names) AS list_append(_bm_names(names), 'binmetrics: all cohorts');

-- The value to group and sort by. A single column is taken out of its struct, as it then sorts twice as fast.
CREATE OR REPLACE MACRO _bm_key(shape, names) AS
    _bm_pick(len(_bm_names(names)) = 0, true, _bm_pick(len(_bm_names(names)) = 1, struct_extract_at(shape, 1), shape));

CREATE OR REPLACE MACRO _bm_has_keys(shape) AS typeof([shape]) LIKE '%, %';

-- Turn the result of _bm_key back into the struct of its columns. Only the type of `shape` is read.
CREATE OR REPLACE MACRO _bm_columns(key, shape) AS
    cast_to_type(
        _bm_pick(typeof([key]) = typeof([shape]), key, _bm_pick(_bm_has_keys(shape), row(key, true), row(true))),
        shape
    );

-- Check the rows of `data`, and return each one's weight `w` and the fields of `inputs`. Every table macro starts here.
-- `shape` is the struct of the `by` columns and `segment` its key. `stratum_shape` and `stratum` are those of `within`.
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
    FROM query_table(_bm_sources(data)),
        (SELECT true AS "binmetrics: all rows", true AS "binmetrics: all cohorts" WHERE argument_checks)
    -- Without `by` there is one segment even if there are no rows.
    UNION ALL BY NAME
    SELECT {"binmetrics: all rows": true} AS by_all WHERE len(_bm_names("by")) = 0
),
-- COLUMNS lists columns in the table's order. The common type of several structs lists fields as they first appear, so
-- casting to it restores the order in which the user named them.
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

-- Check rows of labels and predictions, and give each its `cell` of the confusion table and its `unit`.
CREATE OR REPLACE MACRO _bm_predicted_rows(
    data, y_true, y_pred, threshold, weight, "by", argument_checks, "within" := [], row_unit := NULL::BOOLEAN
) AS TABLE
FROM _bm_rows(
    data, {cell: _bm_cell(y_true, y_pred, threshold), unit: row_unit}, weight, "by",
    _bm_check_predicted_row(y_true, y_pred, threshold, weight), argument_checks, "within"
);

-- Check rows of labels and scores. `label` and `score` are NULL unless the row is usable, and `given_score` keeps the
-- scores' own type.
CREATE OR REPLACE MACRO _bm_scored_rows(
    data, y_true, y_score, weight, "by", argument_checks, "within" := [], row_unit := NULL::BOOLEAN
) AS TABLE
SELECT
    segment,
    shape,
    stratum,
    stratum_shape,
    is_row AND (given_label IS NULL OR given_score IS NULL OR w IS NULL) AS is_missing,
    CASE WHEN given_score IS NOT NULL AND w > 0 THEN given_label END AS label,
    CASE WHEN given_label IS NOT NULL AND w > 0 THEN _bm_double(given_score) END AS score,
    w,
    given_score,
    unit
FROM _bm_rows(
    data,
    {given_label: _bm_label(y_true), given_score: y_score, unit: row_unit},
    weight, "by", _bm_check_scored_row(y_true, y_score, weight), argument_checks, "within"
);

-- This has the columns of `checked` and no rows. A query joins it to learn their types without reading anything.
CREATE OR REPLACE MACRO _bm_types(checked) AS TABLE FROM query_table(checked) WHERE false;

-- Finish a table: put the user's `by` columns before those of `results`, and sort by `segment` and `place`.
CREATE OR REPLACE MACRO _bm_result(results, checked) AS TABLE
SELECT * NOT LIKE 'binmetrics: all %' FROM (
    SELECT unnest(_bm_columns(r.segment, types.shape)), r.* EXCLUDE (segment, place)
    FROM query_table(results) AS r LEFT JOIN _bm_types(checked) AS types ON true
    ORDER BY r.segment ASC NULLS LAST, r.place ASC
);

-- Finish a table as _bm_result does, with the `within` columns first. The rows for which `leads` holds come first.
CREATE OR REPLACE MACRO _bm_cohort_result(results, checked, leads := false) AS TABLE
SELECT * NOT LIKE 'binmetrics: all %' FROM (
    SELECT
        unnest(_bm_columns(r.stratum, types.stratum_shape)),
        unnest(_bm_columns(r.segment, types.shape)),
        r.* EXCLUDE (stratum, segment, place)
    FROM query_table(results) AS r LEFT JOIN _bm_types(checked) AS types ON true
    ORDER BY NOT leads ASC, r.stratum ASC NULLS LAST, r.segment ASC NULLS LAST, r.place ASC
);
