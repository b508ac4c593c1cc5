-- Core one: the four counts of a confusion table.

-- 0 for tn, 1 for fp, 2 for fn, 3 for tp.
CREATE OR REPLACE MACRO _bm_cell(y_true, y_pred, threshold) AS
    (2 * _bm_label(y_true)::TINYINT) | _bm_prediction(y_pred, threshold)::TINYINT;

-- x as a BIGINT if `example` is an integer, else as a DOUBLE.
CREATE OR REPLACE MACRO _bm_count_like(x, example) AS
    cast_to_type(x, _bm_pick(typeof([example]) LIKE '%INT%', 0::BIGINT, 0::DOUBLE));

-- A sum of weights as a count: 0 for no rows, and BIGINT where sum() gives HUGEINT.
CREATE OR REPLACE MACRO _bm_count(total) AS _bm_let(total, lambda t: _bm_count_like(coalesce(t, 0), t));

CREATE OR REPLACE MACRO _bm_count_where(condition, w) AS _bm_count(sum(condition::INTEGER * w));

-- What one row, checked, adds to the count of these cells.
CREATE OR REPLACE MACRO _bm_weight_in(first_cell, last_cell, y_true, y_pred, threshold, weight) AS
    CASE WHEN _bm_check_predicted_row(y_true, y_pred, threshold, weight)
        THEN (_bm_cell(y_true, y_pred, threshold) BETWEEN first_cell AND last_cell)::INTEGER * _bm_weight(weight)
    END;

-- NULL, not NaN or infinity, where the denominator is 0. A bare / is safe only on a DOUBLE that is not 0:
-- under the integer_division setting, it drops the fraction of integers and raises on 0.
CREATE OR REPLACE MACRO _bm_ratio(numerator, denominator) AS numerator::DOUBLE / nullif(denominator, 0);

-- Unlike least() and greatest(), this keeps NULL.
CREATE OR REPLACE MACRO _bm_clip(x, low, high) AS CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END;

-- Each count holds exactly one aggregate, which is what lets it take OVER (...).

-- SELECT tp(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tp(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(3, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tp IS 'binmetrics: true positives, the positives that were predicted positive.';

-- SELECT fp(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fp(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(1, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fp IS 'binmetrics: false positives, the negatives that were predicted positive.';

-- SELECT fn(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fn(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(2, 2, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fn IS 'binmetrics: false negatives, the positives that were predicted negative.';

-- SELECT tn(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tn(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(0, 0, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tn IS 'binmetrics: true negatives, the negatives that were predicted negative.';

-- SELECT positives(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO positives(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(2, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO positives IS 'binmetrics: usable rows with a positive label, tp + fn.';

-- SELECT negatives(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO negatives(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(0, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO negatives IS 'binmetrics: usable rows with a negative label, fp + tn.';

-- Summing Booleans is twice as fast as summing weights of 1.
CREATE OR REPLACE MACRO _bm_total(condition, weight) AS
    coalesce(sum(_bm_pick(_bm_is_omitted(weight), condition, condition::DOUBLE * _bm_double(weight))), 0);

-- SELECT unnest(confusion_counts(label, score, threshold := 0.5)) FROM scored;
CREATE OR REPLACE MACRO confusion_counts(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        {
            checked: count(_bm_check_predicted_row(y_true, y_pred, threshold, weight) AND _bm_check_steady(weight, 'weight')),
            -- Cheaper than _bm_check_steady on each of the three, as the cell is computed anyway.
            steady: _bm_refuse_unsteady(
                count_if(_bm_cell(y_true, y_pred, threshold) IS DISTINCT FROM _bm_cell(y_true, y_pred, threshold)) > 0,
                'y_true, y_pred or threshold'
            ),
            counts: {
                tp: _bm_total(_bm_cell(y_true, y_pred, threshold) = 3, weight),
                fp: _bm_total(_bm_cell(y_true, y_pred, threshold) = 1, weight),
                fn: _bm_total(_bm_cell(y_true, y_pred, threshold) = 2, weight),
                tn: _bm_total(_bm_cell(y_true, y_pred, threshold) = 0, weight)
            }
        },
        lambda c: cast_to_type(c['counts'], _bm_pick(
            _bm_is_weighted(c['counts']['tp']), c['counts'], NULL::STRUCT(tp BIGINT, fp BIGINT, fn BIGINT, tn BIGINT)
        ))
    );
COMMENT ON MACRO confusion_counts IS 'binmetrics: a struct of tp, fp, fn and tn.';
