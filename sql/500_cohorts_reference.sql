-- Cohorts by their columns, and the choice of the one that the others are compared with.

-- A struct needs a field, even in a query that is about to refuse an empty `by`.
CREATE OR REPLACE MACRO _bm_cohort_names(names) AS
    if(len(_bm_names(names)) = 0, _bm_key_names(names), _bm_names(names));

-- Unpack the `by` columns of each row of `cohorts`. The whole row comes along as one struct, under a name that no
-- column of the user's has.
CREATE OR REPLACE MACRO _bm_unpacked(cohorts, checked) AS TABLE
SELECT unnest(_bm_columns(c.segment, types.shape)), c AS "binmetrics: row"
FROM query_table(cohorts) AS c LEFT JOIN _bm_types(checked) AS types ON true;

-- The rows of `cohorts` with `cohort`, the struct of their `by` columns, and `has_null_key`.
CREATE OR REPLACE MACRO _bm_with_cohort(cohorts, checked, "by") AS TABLE
SELECT
    unnest("binmetrics: row"),
    struct_pack(*COLUMNS(_bm_cohort_names("by"))) AS cohort,
    list_count(list_value(UNPACK(COLUMNS(_bm_cohort_names("by"))::VARCHAR))) < len(_bm_names("by")) AS has_null_key
FROM _bm_unpacked(cohorts, checked);

-- Turn `reference` into one row with a map from each field's name, in lower case, to its value as text. A value that is
-- no struct belongs to the first `by` column. `reference` is made a column first, as it may be a subquery.
CREATE OR REPLACE MACRO _bm_wanted_texts(reference, "by") AS TABLE
WITH argument AS (SELECT reference AS given),
fields AS (SELECT unnest(_bm_pick(_bm_is_struct(given), given, {unused: true})) FROM argument),
texts AS (SELECT map([UNPACK(lower(alias(COLUMNS(*))))], [UNPACK(COLUMNS(*)::VARCHAR)]) AS by_name FROM fields)
SELECT if(_bm_is_struct(given), by_name, map([coalesce(_bm_lower_names("by")[1], '')], [given::VARCHAR]))
    AS "binmetrics: wanted"
FROM argument, texts;

-- Whether `text`, read in the type of `own`, is that value. A cast would round '1.4' to 1, and a time to its date.
CREATE OR REPLACE MACRO _bm_spells(text, own) AS
    CASE
        WHEN text IS NULL OR own IS NULL THEN text IS NULL AND own IS NULL
        WHEN _bm_is_number(own) AND text IN ('true', 'false') THEN _bm_double(own) = (text = 'true')::INTEGER
        WHEN _bm_is_number(own) AND TRY_CAST(text AS DOUBLE) <> TRY_CAST(own::VARCHAR AS DOUBLE) THEN false
        WHEN typeof(own) = 'DATE' AND TRY_CAST(text AS TIMESTAMP) <> TRY_CAST(own::VARCHAR AS TIMESTAMP) THEN false
        ELSE coalesce(try(cast_to_type(text, own)) = own, false)
    END;

CREATE OR REPLACE MACRO _bm_is_wanted(own, name, wanted) AS _bm_spells(wanted[lower(name)], own);

-- Add `is_reference` to the rows of `cohorts`. The reference is the cohort that `reference` names, or else the one
-- whose `size` is the largest over all strata. A tie goes to the first in sort order.
CREATE OR REPLACE MACRO _bm_with_reference(cohorts, checked, reference, "by") AS TABLE
WITH named AS (
    SELECT
        unnest("binmetrics: row"),
        list_sort(map_keys("binmetrics: wanted")) = list_sort(_bm_lower_names("by"))
        AND list_bool_and(list_value(UNPACK(
            _bm_is_wanted(COLUMNS(_bm_cohort_names("by")), alias(COLUMNS(_bm_cohort_names("by"))), "binmetrics: wanted")
        ))) AS is_named
    FROM _bm_unpacked(cohorts, checked), _bm_wanted_texts(reference, "by")
),
sized AS (SELECT *, sum(size) OVER (PARTITION BY segment) AS whole_size FROM named),
compared AS (SELECT *, _bm_reaches(whole_size, max(whole_size) OVER ()) AS is_largest FROM sized)
SELECT
    * EXCLUDE (is_named, whole_size, is_largest),
    if(reference IS NULL, rank() OVER (ORDER BY is_largest DESC, segment ASC NULLS LAST) = 1, is_named) AS is_reference
FROM compared
QUALIFY _bm_refuse(
    reference IS NOT NULL AND NOT bool_or(is_named) OVER (),
    'reference ' || reference::VARCHAR || ' occurs nowhere. For several by columns, it is a struct of them all.'
);

-- Add to each row of `units` the `part` that the same cluster has in the reference cohort, as `reference_part`. It is
-- NULL if the cluster has no rows there.
CREATE OR REPLACE MACRO _bm_beside_reference(units, cohorts, part) AS TABLE
SELECT own.*, reference_part
FROM query_table(units) AS own
LEFT JOIN (
    SELECT stratum, unit, part AS reference_part
    FROM query_table(units) AS u
    SEMI JOIN query_table(cohorts) AS c
        ON c.is_reference AND u.stratum IS NOT DISTINCT FROM c.stratum AND u.segment IS NOT DISTINCT FROM c.segment
) AS theirs ON own.stratum IS NOT DISTINCT FROM theirs.stratum AND own.unit = theirs.unit;
