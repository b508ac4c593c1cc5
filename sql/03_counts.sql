-- Core one: the four counts of a confusion table.

-- 0 for tn, 1 for fp, 2 for fn, 3 for tp.
CREATE OR REPLACE MACRO _bm_cell(y_true, y_pred, threshold) AS
    (2 * _bm_label(y_true)::TINYINT) | _bm_prediction(y_pred, threshold)::TINYINT;

-- x as a BIGINT if `example` is an integer, else as a DOUBLE.
CREATE OR REPLACE MACRO _bm_count_like(x, example) AS
    cast_to_type(x, struct_extract(
        {whole: 0::BIGINT, fraction: 0::DOUBLE},
        CASE WHEN typeof([example]) LIKE '%INT%' THEN 'whole' ELSE 'fraction' END
    ));

-- A sum of weights as a count: 0 for no rows, and BIGINT where sum() gives HUGEINT.
CREATE OR REPLACE MACRO _bm_count(total) AS _bm_let(total, lambda t: _bm_count_like(coalesce(t, 0), t));

CREATE OR REPLACE MACRO _bm_count_where(condition, w) AS _bm_count(sum(condition::INTEGER * w));

-- What one row, checked, adds to the count of these cells.
CREATE OR REPLACE MACRO _bm_weight_in(first_cell, last_cell, y_true, y_pred, threshold, weight) AS
    CASE WHEN _bm_check_predicted_row(y_true, y_pred, threshold, weight)
        THEN (_bm_cell(y_true, y_pred, threshold) BETWEEN first_cell AND last_cell)::INTEGER * _bm_weight(weight)
    END;

-- NULL, not NaN or infinity, where the denominator is 0.
CREATE OR REPLACE MACRO _bm_ratio(numerator, denominator) AS numerator / nullif(denominator, 0);

-- Unlike least() and greatest(), this keeps NULL.
CREATE OR REPLACE MACRO _bm_clip(x, low, high) AS CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END;

-- Each count holds exactly one aggregate, which is what lets it take OVER (...).

-- SELECT tp(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tp(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(3, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tp IS 'binmetrics: true positives, the positives that were predicted positive.';

-- SELECT fp(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fp(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(1, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fp IS 'binmetrics: false positives, the negatives that were predicted positive.';

-- SELECT fn(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fn(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(2, 2, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fn IS 'binmetrics: false negatives, the positives that were predicted negative.';

-- SELECT tn(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tn(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(0, 0, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tn IS 'binmetrics: true negatives, the negatives that were predicted negative.';

-- SELECT positives(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO positives(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(2, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO positives IS 'binmetrics: usable rows with a positive label, tp + fn.';

-- SELECT negatives(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO negatives(y_true, y_pred, threshold := [], weight := []) AS
    _bm_count(sum(_bm_weight_in(0, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO negatives IS 'binmetrics: usable rows with a negative label, fp + tn.';

-- SELECT unnest(confusion_counts(label, score, threshold := 0.5)) FROM scored;
CREATE OR REPLACE MACRO confusion_counts(y_true, y_pred, threshold := [], weight := []) AS
    _bm_let(
        {
            checked: count(_bm_check_predicted_row(y_true, y_pred, threshold, weight)),
            tp: _bm_count_where(_bm_cell(y_true, y_pred, threshold) = 3, _bm_weight(weight)),
            fp: _bm_count_where(_bm_cell(y_true, y_pred, threshold) = 1, _bm_weight(weight)),
            fn: _bm_count_where(_bm_cell(y_true, y_pred, threshold) = 2, _bm_weight(weight)),
            tn: _bm_count_where(_bm_cell(y_true, y_pred, threshold) = 0, _bm_weight(weight))
        },
        lambda c: {tp: c['tp'], fp: c['fp'], fn: c['fn'], tn: c['tn']}
    );
COMMENT ON MACRO confusion_counts IS 'binmetrics: a struct of tp, fp, fn and tn.';
