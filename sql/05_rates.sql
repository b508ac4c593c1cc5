-- The rates together, as a struct or a table.

CREATE OR REPLACE MACRO _bm_rate_names() AS list_transform(_bm_catalog(), lambda rate: rate['name']);

-- The fields of _bm_rates, which a segment column must not be named after.
CREATE OR REPLACE MACRO _bm_rate_columns() AS ['tp', 'fp', 'fn', 'tn'] || _bm_rate_names();

-- SELECT region, unnest(rates(label, score, threshold := 0.5)) FROM scored GROUP BY region;
CREATE OR REPLACE MACRO rates(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_rates(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO rates IS 'binmetrics: a struct of tp, fp, fn, tn and every rate, from one pass over the rows.';

-- SELECT rates_from_counts(70, 30, 30, 170).mcc;
CREATE OR REPLACE MACRO rates_from_counts(tp, fp, fn, tn) AS
    CASE WHEN _bm_check_amount(tp, 'tp') AND _bm_check_amount(fp, 'fp')
        AND _bm_check_amount(fn, 'fn') AND _bm_check_amount(tn, 'tn')
    THEN _bm_let(
        list_transform([tp, fp, fn, tn], lambda given: _bm_count_like(given, given)),
        lambda c: _bm_rates(c[1], c[2], c[3], c[4])
    ) END;
COMMENT ON MACRO rates_from_counts IS 'binmetrics: the rates struct, row by row, from counts that you already have.';

-- SELECT fbeta(label, score, beta := 2, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fbeta(y_true, y_pred, beta, threshold := {omitted: true}, weight := {omitted: true}) AS
    CASE WHEN _bm_check_range(beta, 'beta', '[0, 1e100]') THEN _bm_let(
        struct_insert(confusion_counts(y_true, y_pred, threshold, weight), b := _bm_double(beta)),
        lambda c: _bm_f_score(c['tp'], c['fp'], c['fn'], c['b'])
    ) END;
COMMENT ON MACRO fbeta IS 'binmetrics: the F score in which recall matters beta times as much as precision.';

-- The four counts of each segment, and in `squares` the same for squared weights.
CREATE OR REPLACE MACRO _bm_segment_counts(
    data, y_true, y_pred, threshold, weight, "by", argument_checks, "within" := []
) AS TABLE
SELECT
    stratum,
    segment,
    any_value(stratum_shape) AS stratum_shape,
    any_value(shape) AS shape,
    count(is_row) - count(cell + w) AS n_missing,
    _bm_count_where(cell = 3, w) AS tp,
    _bm_count_where(cell = 1, w) AS fp,
    _bm_count_where(cell = 2, w) AS fn,
    _bm_count_where(cell = 0, w) AS tn,
    if(_bm_is_weighted(any_value(w)), [
        _bm_count_where(cell = 3, w * w), _bm_count_where(cell = 1, w * w),
        _bm_count_where(cell = 2, w * w), _bm_count_where(cell = 0, w * w)
    ], NULL) AS squares
FROM _bm_rows(
    data, {cell: _bm_cell(y_true, y_pred, threshold)}, weight, "by",
    _bm_check_predicted_row(y_true, y_pred, threshold, weight), argument_checks, "within"
)
GROUP BY stratum, segment;

-- FROM rate_table(scored, label, score, threshold := 0.5, by := ['region']);
CREATE OR REPLACE MACRO rate_table(data, y_true, y_pred, "by" := [], threshold := {omitted: true}, weight := {omitted: true}) AS TABLE
WITH counts AS (
    SELECT *, _bm_rates(tp, fp, fn, tn) AS all_rates
    FROM _bm_segment_counts(
        data, y_true, y_pred, threshold, weight, "by",
        _bm_check_names("by", 'by', ['n', 'n_missing'] || _bm_rate_columns())
    )
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), (tp + fn) + (fp + tn) AS n, n_missing, unnest(all_rates)
    FROM counts
    ORDER BY counts.segment ASC NULLS LAST
);
COMMENT ON MACRO TABLE rate_table IS 'binmetrics: one row per segment with n, n_missing, the four counts and every rate.';
