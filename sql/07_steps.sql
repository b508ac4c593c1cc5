-- The rising steps of the ROC curve. Every area is a sum over them.
-- Both sources give `gain`, the positives' weight, and the counts just before and after their score.
-- Rows with no gain are no steps: they keep every segment in the result.

-- Without weights, ranks do the counting, several times faster than running sums.
CREATE OR REPLACE MACRO _bm_steps_by_rank(scored) AS TABLE
WITH among_all AS (
    SELECT
        segment,
        shape,
        label,
        is_missing,
        row_number() OVER falling AS place,
        rank() OVER falling - 1 AS above,
        cume_dist() OVER falling AS share_reaching
    FROM query_table(scored)
    WHERE NOT _bm_is_weighted(w)
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC NULLS LAST)
    -- Negatives have done their job. The last rows stay, to tell how many there were.
    QUALIFY label IS NOT false OR share_reaching = 1
)
SELECT
    segment,
    shape,
    (label IS true)::BIGINT AS gain,
    rank() OVER falling - 1 AS tp_before,
    count(*) OVER falling AS tp,
    above - tp_before AS fp_before,
    (share_reaching * max(place) OVER whole)::BIGINT - tp AS fp,
    count(nullif(label, false)) OVER whole AS positives,
    max(place) OVER whole - count(if(label IS false, NULL, 1)) OVER whole AS negatives,
    (is_missing IS true)::BIGINT AS n_missing,
    NULL AS positive_squares,
    NULL AS negative_squares
FROM among_all
WINDOW
    falling AS (PARTITION BY segment ORDER BY if(label, above, NULL) ASC NULLS LAST),
    whole AS (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);

-- With weights, only the negatives need a running sum over all scores.
CREATE OR REPLACE MACRO _bm_steps_by_sum(scored) AS TABLE
WITH among_all AS (
    SELECT *, sum(if(isnan(score), 0, negative))
        OVER (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS fp_sum
    FROM _bm_by_score(scored)
    WHERE _bm_is_weighted(w)
    QUALIFY positive > 0 OR isnan(score)
),
among_positives AS (
    SELECT
        *,
        if(isnan(score), 0, positive) AS added,
        sum(if(isnan(score), 0, positive)) OVER by_score AS tp_sum,
        first_value(positive) OVER by_score AS positive_sum,
        first_value(negative) OVER by_score AS negative_sum
    FROM among_all
    WINDOW by_score AS (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
)
SELECT
    segment,
    shape,
    cast_to_type(added, w) AS gain,
    cast_to_type(tp_sum - added, w) AS tp_before,
    cast_to_type(tp_sum, w) AS tp,
    cast_to_type(fp_sum - negative, w) AS fp_before,
    cast_to_type(fp_sum, w) AS fp,
    cast_to_type(positive_sum, w) AS positives,
    cast_to_type(negative_sum, w) AS negatives,
    if(isnan(score), n_missing, 0) AS n_missing,
    if(isnan(score), positive_squares, 0) AS positive_squares,
    if(isnan(score), negative_squares, 0) AS negative_squares
FROM among_positives;

-- One branch is empty by a constant condition, so `scored` is read once if it is NOT MATERIALIZED.
CREATE OR REPLACE MACRO _bm_steps(scored) AS TABLE
SELECT
    segment,
    shape,
    gain,
    positives,
    negatives,
    n_missing,
    positive_squares,
    negative_squares,
    if(gain > 0, _bm_ratio(fp_before, negatives), NULL) AS fpr_before,
    if(gain > 0, _bm_ratio(fp, negatives), NULL) AS fpr,
    if(gain > 0, _bm_ratio(tp_before, positives), NULL) AS tpr_before,
    if(gain > 0, _bm_ratio(tp, positives), NULL) AS tpr,
    if(gain > 0, _bm_share(tp, fp), NULL) AS ppv
FROM (FROM _bm_steps_by_rank(scored) UNION ALL FROM _bm_steps_by_sum(scored));

-- The average over positives: NULL if there are none, or if x is NULL.
CREATE OR REPLACE MACRO _bm_step_mean(x, gain) AS _bm_ratio(sum(gain * x), sum(gain::DOUBLE));

CREATE OR REPLACE MACRO _bm_area_under_roc(fpr_before, fpr, gain) AS
    _bm_clip(1 - _bm_step_mean(fpr_before + fpr, gain) / 2, 0, 1);
