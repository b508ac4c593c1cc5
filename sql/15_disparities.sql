-- Each cohort's proportions against those of a reference cohort.

-- The fields of a struct as text, by their names in lower case.
CREATE OR REPLACE MACRO _bm_texts(fields) AS (
    SELECT map([UNPACK(lower(alias(COLUMNS(*))))], [UNPACK(COLUMNS(*)::VARCHAR)]) FROM (SELECT unnest(fields))
);

-- `reference` as such a map. A bare value is that of the first `by` column.
CREATE OR REPLACE MACRO _bm_wanted(reference, "by") AS
    if(
        typeof([reference]) LIKE 'STRUCT%',
        _bm_texts(_bm_pick(typeof([reference]) LIKE 'STRUCT%', reference, {unused: true})),
        map([coalesce(_bm_lower_names("by")[1], '')], [reference::VARCHAR])
    );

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

-- The rows of _bm_cohort_counts with `is_named`, which holds for one cohort at most.
CREATE OR REPLACE MACRO _bm_named_cohorts(counts, reference, "by") AS TABLE
SELECT
    unnest("binmetrics: counts"),
    list_sort(map_keys("binmetrics: wanted")) = list_sort(_bm_lower_names("by")) AND list_bool_and(list_value(UNPACK(
        _bm_is_wanted(COLUMNS(_bm_cohort_names("by")), alias(COLUMNS(_bm_cohort_names("by"))), "binmetrics: wanted")
    ))) AS is_named
FROM (SELECT unnest(cohort), c AS "binmetrics: counts" FROM query_table(counts) AS c),
    (SELECT _bm_wanted(reference, "by") AS "binmetrics: wanted");

-- FROM disparities(scored, label, score, threshold := 0.5, by := ['age'], reference := '30-59');
CREATE OR REPLACE MACRO disparities(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, weight_kind := NULL,
    reference := NULL, min_size := 0, confidence := 0.95
) AS TABLE
WITH counts AS (
    SELECT *, sum((tp + fn) + (fp + tn)) OVER (PARTITION BY segment) AS size
    FROM _bm_cohort_counts(
        data, y_true, y_pred, threshold, weight, "by", "within",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_range(min_size, 'min_size', '[0, inf)')
        AND _bm_check_comparison("by", "within", [
            'metric', 'is_reference', 'n', 'small', 'value', 'reference_value', 'difference', 'difference_low',
            'difference_high', 'ratio', 'ratio_low', 'ratio_high', 'p_value', 'p_adjusted'
        ])
    )
),
sized AS (
    SELECT *, _bm_reaches(size, max(size) OVER ()) AS is_largest FROM _bm_named_cohorts('counts', reference, "by")
),
marked AS (
    SELECT
        stratum, segment, stratum_shape, shape, tp, fp, fn, tn, squares,
        if(reference IS NULL, rank() OVER (ORDER BY is_largest DESC, segment ASC NULLS LAST) = 1, is_named) AS is_reference
    FROM sized
),
cohorts AS (
    FROM marked
    QUALIFY _bm_refuse(
        NOT bool_or(is_reference) OVER (),
        'reference ' || reference::VARCHAR || ' occurs nowhere. For several by columns, it is a struct of them all.'
    )
),
beside_reference AS (
    SELECT
        *,
        max(if(is_reference, n, NULL)) OVER family AS reference_n,
        max(if(is_reference, value, NULL)) OVER family AS reference_value
    FROM _bm_proportions('cohorts', weight_kind)
    WINDOW family AS (PARTITION BY stratum, place)
),
estimates AS (
    SELECT
        *,
        _bm_wilson(value, n, z) AS own,
        if(is_reference OR value IS NULL, NULL, _bm_wilson(reference_value, reference_n, z)) AS base,
        if(is_reference, NULL, _bm_two_sided_p(_bm_pooled_z(value, n, reference_value, reference_n))) AS p_value
    FROM beside_reference, (SELECT _bm_critical_value(confidence) AS z)
),
-- Holm: a p-value times the number of tests that are no smaller, and never below an earlier one.
scaled AS (
    SELECT *, p_value * count(p_value) OVER (PARTITION BY stratum, place ORDER BY p_value DESC NULLS LAST) AS scaled_p
    FROM estimates
),
adjusted AS (
    SELECT *, max(scaled_p) OVER (PARTITION BY stratum, place ORDER BY p_value ASC NULLS LAST) AS highest_p FROM scaled
)
SELECT * EXCLUDE ("binmetrics: all cohorts", "binmetrics: all rows") FROM (
    SELECT
        unnest(_bm_columns(stratum, stratum_shape)),
        unnest(_bm_columns(segment, shape)),
        metric,
        is_reference,
        n,
        NOT _bm_reaches(n, _bm_double(min_size)) AS small,
        value,
        reference_value,
        value - reference_value AS difference,
        _bm_difference_low(own, base) AS difference_low,
        0 - _bm_difference_low(base, own) AS difference_high,
        _bm_ratio(value, reference_value) AS ratio,
        if(base['value'] > 0, _bm_ratio_low(own, base), NULL) AS ratio_low,
        if(base['value'] > 0, _bm_ratio(1, _bm_ratio_low(base, own)), NULL) AS ratio_high,
        p_value,
        if(p_value IS NULL, NULL, least(highest_p, 1)) AS p_adjusted
    FROM adjusted AS a
    ORDER BY a.stratum ASC NULLS LAST, a.segment ASC NULLS LAST, a.place ASC
);
COMMENT ON MACRO TABLE disparities IS
    'binmetrics: one row per cohort and proportion with its difference from and ratio to a reference cohort, their intervals, and p-values.';
