-- What the fairness tables share.

CREATE OR REPLACE MACRO _bm_check_cohorts("by", "within") AS
    _bm_refuse(len(_bm_names("by")) = 0, 'by must name at least one column: the cohorts to compare.')
    AND _bm_refuse(
        list_has_any(_bm_lower_names("by"), _bm_lower_names("within")),
        'by and within both name ''' || list_intersect(_bm_lower_names("by"), _bm_lower_names("within"))[1] || '''.'
    );

CREATE OR REPLACE MACRO _bm_check_comparison("by", "within", outputs) AS
    _bm_check_cohorts("by", "within") AND _bm_check_names("by", 'by', outputs)
        AND _bm_check_names("within", 'within', outputs);

-- A struct needs a field, even in a query that is about to refuse an empty `by`.
CREATE OR REPLACE MACRO _bm_cohort_names(names) AS _bm_key_names(names)[:greatest(len(_bm_names(names)), 1)];

-- _bm_segment_counts, with `cohort`, the struct of the `by` columns alone, and `has_null_key`.
CREATE OR REPLACE MACRO _bm_cohort_counts(data, y_true, y_pred, threshold, weight, "by", "within", argument_checks) AS TABLE
SELECT
    unnest("binmetrics: counts"),
    struct_pack(*COLUMNS(_bm_cohort_names("by"))) AS cohort,
    list_count(list_value(UNPACK(COLUMNS(_bm_cohort_names("by"))::VARCHAR))) < len(_bm_names("by")) AS has_null_key
FROM (
    SELECT
        unnest(_bm_columns(segment, shape)),
        struct_pack(stratum, segment, stratum_shape, shape, tp, fp, fn, tn, squares) AS "binmetrics: counts"
    FROM _bm_segment_counts(data, y_true, y_pred, threshold, weight, "by", argument_checks, "within")
);
