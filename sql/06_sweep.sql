-- Core two: the four counts at every threshold, from the highest to the lowest.

-- The weight of each class at each distinct score of _bm_scored_rows, and one row of totals for each segment.
-- That row's score is NaN, which sorts above +inf, so a window reads the totals with first_value().
CREATE OR REPLACE MACRO _bm_by_score(scored) AS TABLE
SELECT
    segment,
    if(grouping(s.score) = 1, 'NaN', s.score) AS score,
    any_value(shape) AS shape,
    coalesce(sum(label::DOUBLE * w), 0) AS positive,
    coalesce(sum((NOT label)::DOUBLE * w), 0) AS negative,
    sum(label::DOUBLE * w * w) AS positive_squares,
    sum((NOT label)::DOUBLE * w * w) AS negative_squares,
    count(nullif(is_missing, false)) AS n_missing,
    any_value(w) AS w,
    any_value(score_type) AS score_type
FROM query_table(scored) AS s
GROUP BY GROUPING SETS ((segment, s.score), (segment))
HAVING s.score IS NOT NULL OR grouping(s.score) = 1;

CREATE OR REPLACE MACRO _bm_check_thresholds(thresholds) AS
    _bm_refuse(
        thresholds IS NOT NULL AND (
            typeof([thresholds]) NOT LIKE '%][]'
            OR list_bool_or(list_transform(TRY_CAST(thresholds AS DOUBLE[]), lambda t: t IS NULL OR isnan(t)))
            OR typeof([thresholds]) SIMILAR TO '(VARCHAR|BOOLEAN).*'
        ),
        'thresholds must be a list of numbers, none of them NULL or NaN.'
    );

CREATE OR REPLACE MACRO _bm_marks(thresholds) AS list_distinct(list_transform(thresholds, lambda given: _bm_double(given)));

-- Without weights, one window over the bare rows is twice as fast as grouping them first, and needs less memory.
CREATE OR REPLACE MACRO _bm_sweep_by_rank(scored, thresholds) AS TABLE
WITH ties AS (
    SELECT
        segment,
        shape,
        w,
        score,
        dense_rank() OVER falling AS tie,
        rank() OVER falling - 1 AS above,
        count(*) OVER falling AS reaching,
        sum(label::DOUBLE) OVER falling AS hits,
        sum(label::DOUBLE) OVER (falling RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS tied_hits,
        count(nullif(label, false)) OVER whole AS positives,
        count(label) OVER whole AS usable
    FROM query_table(scored)
    WHERE NOT _bm_is_weighted(w) AND thresholds IS NULL
    WINDOW
        falling AS (PARTITION BY segment ORDER BY score DESC NULLS LAST),
        whole AS (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    QUALIFY row_number() OVER falling = above + 1
),
-- The first tie also gives the opening row, and that of unusable rows gives no other.
points AS (
    SELECT *, unnest(CASE WHEN score IS NULL THEN [0][tie:] WHEN tie = 1 THEN [0, 1] ELSE [1] END) AS is_score FROM ties
)
SELECT
    segment,
    shape,
    tie + is_score AS place,
    if(is_score = 1, score, 'inf') AS threshold,
    if(is_score = 1, tied_hits, 0) AS positive,
    if(is_score = 1, reaching - above - tied_hits, 0) AS negative,
    cast_to_type(if(is_score = 1, hits, 0), w) AS tp,
    is_score * reaching - tp AS fp,
    positives - tp AS fn,
    usable - positives - fp AS tn
FROM points;

CREATE OR REPLACE MACRO _bm_sweep_by_sum(scored, thresholds) AS TABLE
WITH scores AS NOT MATERIALIZED (
    FROM _bm_by_score(scored) WHERE _bm_is_weighted(w) OR thresholds IS NOT NULL
),
marked AS (
    SELECT *, NULL::DOUBLE AS mark FROM scores WHERE thresholds IS NULL
    UNION ALL
    SELECT *, unnest(if(isnan(score), list_prepend(NULL, _bm_marks(thresholds)), [NULL]))
    FROM scores WHERE thresholds IS NOT NULL
),
points AS (
    SELECT
        segment,
        shape,
        w,
        mark,
        if(mark IS NULL, score, _bm_in_precision_of(score_type, mark)) AS score,
        if(mark IS NULL, positive, 0) AS positive,
        if(mark IS NULL, negative, 0) AS negative
    FROM marked
),
running AS (
    SELECT
        *,
        sum(if(isnan(score), 0, positive)) OVER falling AS tp_sum,
        sum(if(isnan(score), 0, negative)) OVER falling AS fp_sum,
        first_value(positive) OVER falling AS positive_sum,
        first_value(negative) OVER falling AS negative_sum,
        row_number() OVER falling AS place
    FROM points
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC)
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
    CASE WHEN mark IS NOT NULL THEN mark WHEN isnan(score) THEN 'inf' ELSE score END AS threshold,
    if(place = 1, 0, positive) AS positive,
    if(place = 1, 0, negative) AS negative,
    cast_to_type(tp, w) AS tp,
    cast_to_type(fp, w) AS fp,
    cast_to_type(positives - steady.tp, w) AS fn,
    cast_to_type(negatives - steady.fp, w) AS tn
FROM steady
WHERE thresholds IS NULL OR mark IS NOT NULL;

-- A row for each distinct score after an opening row, or for each of `thresholds`. `place` counts them
-- from 1, and `positive` and `negative` are what a row adds. A segment without usable rows has only zeros.
-- One branch is empty by a constant condition, so `scored` is read once if it is NOT MATERIALIZED.
CREATE OR REPLACE MACRO _bm_sweep(scored, thresholds := NULL) AS TABLE
FROM _bm_sweep_by_rank(scored, thresholds) UNION ALL FROM _bm_sweep_by_sum(scored, thresholds);
