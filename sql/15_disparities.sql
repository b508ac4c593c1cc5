-- Each cohort's proportions against those of a reference cohort.

-- A struct is matched against all `by` columns, and a bare value against the only one.
-- A value of another type matches nothing, which is then reported as such.
CREATE OR REPLACE MACRO _bm_is_named(reference, cohort, "by") AS
    try(reference IS NOT DISTINCT FROM struct_extract(
        {whole: cohort, bare: struct_extract_at(cohort, 1), nothing: NULL},
        CASE WHEN typeof([reference]) LIKE 'STRUCT%' THEN 'whole' WHEN len(_bm_names("by")) = 1 THEN 'bare' ELSE 'nothing' END
    )) IS true;

-- FROM disparities(scored, label, score, threshold := 0.5, by := ['age'], reference := '30-59');
CREATE OR REPLACE MACRO disparities(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := [], weight := [], weight_kind := NULL,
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
marked AS (
    SELECT
        stratum, segment, stratum_shape, shape, tp, fp, fn, tn, squares,
        if(
            reference IS NULL,
            rank() OVER (ORDER BY size DESC, segment ASC NULLS LAST) = 1,
            _bm_is_named(reference, cohort, "by")
        ) AS is_reference
    FROM counts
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
        n < min_size - 1e-9 AS small,
        value,
        reference_value,
        value - reference_value AS difference,
        _bm_difference_low(own, base) AS difference_low,
        0 - _bm_difference_low(base, own) AS difference_high,
        _bm_ratio(value, reference_value) AS ratio,
        if(base['value'] > 0, _bm_ratio_low(own, base), NULL) AS ratio_low,
        if(base['value'] > 0, 1 / _bm_ratio_low(base, own), NULL) AS ratio_high,
        p_value,
        if(p_value IS NULL, NULL, least(highest_p, 1)) AS p_adjusted
    FROM adjusted AS a
    ORDER BY a.stratum ASC NULLS LAST, a.segment ASC NULLS LAST, a.place ASC
);
COMMENT ON MACRO TABLE disparities IS
    'binmetrics: one row per cohort and proportion with its difference from and ratio to a reference cohort, their intervals, and p-values.';
