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

CREATE OR REPLACE MACRO _bm_steps_by_sum(scored) AS TABLE
SELECT
    segment,
    shape,
    cast_to_type(positive, w) AS gain,
    cast_to_type(sum(positive) OVER by_score - positive, w) AS tp_before,
    cast_to_type(sum(positive) OVER by_score, w) AS tp,
    cast_to_type(sum(negative) OVER by_score - negative, w) AS fp_before,
    cast_to_type(sum(negative) OVER by_score, w) AS fp,
    cast_to_type(sum(positive) OVER all_scores, w) AS positives,
    cast_to_type(sum(negative) OVER all_scores, w) AS negatives,
    coalesce(n_missing, 0) AS n_missing,
    positive_squares,
    negative_squares
FROM _bm_by_score(scored)
WHERE _bm_is_weighted(w)
WINDOW
    by_score AS (PARTITION BY segment ORDER BY score DESC NULLS LAST),
    all_scores AS (by_score ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);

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
    if(gain > 0, tp_before / positives, NULL) AS tpr_before,
    if(gain > 0, tp / positives, NULL) AS tpr,
    if(gain > 0, _bm_share(tp, fp), NULL) AS ppv
FROM (FROM _bm_steps_by_rank(scored) UNION ALL FROM _bm_steps_by_sum(scored));

-- The average over positives: NULL if there are none, or if x is NULL.
CREATE OR REPLACE MACRO _bm_step_mean(x, gain) AS _bm_ratio(sum(gain * x), sum(gain::DOUBLE));

CREATE OR REPLACE MACRO _bm_area_under_roc(fpr_before, fpr, gain) AS
    _bm_clip(1 - _bm_step_mean(fpr_before + fpr, gain) / 2, 0, 1);
