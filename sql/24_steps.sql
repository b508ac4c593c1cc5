-- The rising steps of the ROC curve, one for each score that a positive has. Every area is a sum over them.

-- The curve just before and just after each step, whose `gain` is its positives' weight.
-- The opening row is no step: it keeps every segment in the result.
CREATE OR REPLACE MACRO _bm_steps(scored) AS TABLE
SELECT
    segment,
    place,
    positives,
    negatives,
    n_missing,
    positive_squares,
    negative_squares,
    positive AS gain,
    if(place > 0, _bm_ratio(fp - negative, negatives), NULL) AS fpr_before,
    if(place > 0, _bm_ratio(fp, negatives), NULL) AS fpr,
    if(place > 0, _bm_ratio(tp - positive, positives), NULL) AS tpr_before,
    if(place > 0, _bm_ratio(tp, positives), NULL) AS tpr,
    _bm_ppv(tp, fp, fn, tn) AS ppv,
    -- Three of these once more for squared weights, which the errors under sampling weights need.
    squared_positive AS squared_gain,
    _bm_ratio(squared_fp - squared_negative, negative_squares) AS squared_fpr_before,
    _bm_ratio(squared_fp, negative_squares) AS squared_fpr
FROM _bm_sweep(scored, only_steps := true);

-- The average over positives: NULL if there are none, or if x is NULL.
CREATE OR REPLACE MACRO _bm_step_mean(x, gain) AS _bm_ratio(sum(gain * x), sum(gain::DOUBLE));

CREATE OR REPLACE MACRO _bm_area_under_roc(fpr_before, fpr, gain) AS
    _bm_clip(1 - _bm_step_mean(fpr_before + fpr, gain) / 2, 0, 1);
