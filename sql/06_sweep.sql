-- Core two: the four counts at every threshold, from the highest to the lowest.

-- The weight of each class at each distinct score of _bm_scored_rows. Unusable rows gather at a NULL score.
CREATE OR REPLACE MACRO _bm_by_score(scored) AS TABLE
SELECT
    segment,
    score,
    any_value(shape) AS shape,
    coalesce(sum(label::DOUBLE * w), 0) AS positive,
    coalesce(sum((NOT label)::DOUBLE * w), 0) AS negative,
    sum(label::DOUBLE * w * w) AS positive_squares,
    sum((NOT label)::DOUBLE * w * w) AS negative_squares,
    count_if(is_missing)::BIGINT AS n_missing,
    any_value(w) AS w,
    any_value(score_type) AS score_type
FROM query_table(scored)
GROUP BY segment, score;

CREATE OR REPLACE MACRO _bm_check_thresholds(thresholds) AS
    _bm_refuse(
        thresholds IS NOT NULL AND (
            typeof([thresholds]) NOT LIKE '%][]'
            OR list_bool_or(list_transform(TRY_CAST(thresholds AS DOUBLE[]), lambda t: t IS NULL OR isnan(t)))
            OR typeof([thresholds]) SIMILAR TO '(VARCHAR|BOOLEAN).*'
        ),
        'thresholds must be a list of numbers, none of them NULL or NaN.'
    );

-- A row for each distinct score after an opening row, or for each of `thresholds`. `place` counts them
-- from 1, and `positive` and `negative` are what a row adds. A segment without usable rows has only zeros.
CREATE OR REPLACE MACRO _bm_sweep(scored, thresholds := NULL) AS TABLE
WITH scores AS (
    FROM _bm_by_score(scored)
),
-- Weightless rows at which to read the counts. NaN sorts above +inf, as the opening row must.
marks AS (
    SELECT segment, shape, w, _bm_double(given) AS mark, coalesce(_bm_in_precision_of(score_type, mark), 'NaN') AS score
    FROM (SELECT segment, any_value(shape) AS shape, any_value(w) AS w, any_value(score_type) AS score_type FROM scores GROUP BY ALL),
        (SELECT DISTINCT unnest(coalesce(thresholds, [NULL])) AS given)
),
running AS (
    SELECT
        *,
        sum(positive) OVER falling AS tp_sum,
        sum(negative) OVER falling AS fp_sum,
        sum(positive) OVER whole AS positive_sum,
        sum(negative) OVER whole AS negative_sum,
        row_number() OVER falling AS place,
        count(*) OVER whole AS n_points
    FROM (
        SELECT segment, shape, w, NULL AS mark, score, positive, negative FROM scores WHERE score IS NOT NULL
        UNION ALL
        SELECT segment, shape, w, mark, score, 0, 0 FROM marks
    )
    WINDOW
        falling AS (PARTITION BY segment ORDER BY score DESC),
        whole AS (PARTITION BY segment ORDER BY score DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),
-- DuckDB sums each frame in another order, so sums of weights wobble in their last digit. Carrying the
-- highest forward keeps a curve from running backwards, and ends it on exactly its total.
steady AS (
    SELECT
        *,
        if(_bm_is_weighted(w), max(if(positive > 0, tp_sum, 0)) OVER falling, tp_sum) AS tp,
        if(_bm_is_weighted(w), max(if(negative > 0, fp_sum, 0)) OVER falling, fp_sum) AS fp,
        if(_bm_is_weighted(w), max(if(positive > 0, tp_sum, 0)) OVER whole, positive_sum) AS positives,
        if(_bm_is_weighted(w), max(if(negative > 0, fp_sum, 0)) OVER whole, negative_sum) AS negatives
    FROM running
    WINDOW
        falling AS (PARTITION BY segment ORDER BY score DESC),
        whole AS (PARTITION BY segment ORDER BY score DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT
    segment,
    shape,
    place,
    n_points,
    CASE WHEN mark IS NOT NULL THEN mark WHEN isnan(score) THEN 'inf' ELSE score END AS threshold,
    positive,
    negative,
    cast_to_type(tp, w) AS tp,
    cast_to_type(fp, w) AS fp,
    cast_to_type(positives - steady.tp, w) AS fn,
    cast_to_type(negatives - steady.fp, w) AS tn
FROM steady
WHERE thresholds IS NULL OR mark IS NOT NULL;
