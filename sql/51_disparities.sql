-- Each cohort's proportions against those of a reference cohort.

-- FROM disparities(scored, label, score, threshold := 0.5, by := ['age'], reference := '30-59');
CREATE OR REPLACE MACRO disparities(
    data, y_true, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, weight_kind := NULL,
    reference := NULL, min_size := 0, confidence := 0.95
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        data, y_true, y_pred, threshold, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_given(min_size, 'min_size') AND _bm_check_size(min_size, 'min_size')
        AND _bm_check_comparison("by", "within", [
            'metric', 'is_reference', 'n', 'small', 'value', 'reference_value', 'difference', 'difference_low',
            'difference_high', 'ratio', 'ratio_low', 'ratio_high', 'p_value', 'p_adjusted'
        ]),
        "within"
    )
),
counts AS (SELECT *, (tp + fn) + (fp + tn) AS size FROM _bm_segment_counts('checked')),
marked AS (FROM _bm_with_reference('counts', 'checked', reference, "by")),
proportions AS (
    SELECT stratum, segment, place, metric, is_reference, value, _bm_size(total, total_of_squares, weight_kind) AS n
    FROM _bm_proportions('marked')
),
beside_reference AS (
    SELECT
        *,
        max(if(is_reference, n, NULL)) OVER family AS reference_n,
        max(if(is_reference, value, NULL)) OVER family AS reference_value
    FROM proportions
    WINDOW family AS (PARTITION BY stratum, place)
),
estimates AS (
    SELECT
        *,
        _bm_wilson(value, n, z) AS own,
        if(is_reference OR value IS NULL, NULL, _bm_wilson(reference_value, reference_n, z)) AS base
    FROM beside_reference, (SELECT _bm_critical_value(confidence) AS z)
),
tested AS (
    SELECT
        stratum,
        segment,
        place,
        metric,
        is_reference,
        n,
        NOT _bm_reaches(n, _bm_double(min_size)) AS small,
        value,
        reference_value,
        value - reference_value AS difference,
        _bm_difference_low(own, base) AS difference_low,
        _bm_difference_high(own, base) AS difference_high,
        _bm_ratio(value, reference_value) AS ratio,
        if(base['value'] > 0, _bm_ratio_low(own, base), NULL) AS ratio_low,
        if(base['value'] > 0, _bm_ratio(1, _bm_ratio_low(base, own)), NULL) AS ratio_high,
        if(is_reference, NULL, _bm_two_sided_p(_bm_pooled_z(value, n, reference_value, reference_n))) AS p_value
    FROM estimates
),
results AS (FROM _bm_holm('tested'))
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE disparities IS
    'binmetrics: one row per cohort and proportion with its difference from and ratio to a reference cohort, their intervals, and p-values.';
