-- The rising steps of the ROC curve, one for each score that a positive has. Every area is a sum over them.

-- The steps of rows without weights, for which ranks do the counting faster than running sums. A positive's rank among
-- all rows, less its rank among the positives, is the count of the negatives above it.
CREATE OR REPLACE MACRO _bm_steps_by_rank(unit_rows, totals) AS TABLE
WITH among_all AS (
    SELECT segment, score, rank() OVER falling - 1 AS above, cume_dist() OVER falling AS share_reaching
    FROM query_table(unit_rows)
    WHERE label IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC)
    QUALIFY label
),
among_positives AS (
    SELECT *, rank() OVER falling - 1 AS own_above, count(*) OVER falling AS tp
    FROM among_all
    WINDOW falling AS (PARTITION BY segment ORDER BY above ASC)
    QUALIFY row_number() OVER falling = own_above + 1
)
SELECT
    t.*,
    score,
    above + 1 AS place,
    tp,
    round(share_reaching * (positives + negatives)) - tp AS fp,
    tp - own_above AS positive,
    fp - (above - own_above) AS negative
FROM among_positives AS p JOIN query_table(totals) AS t ON p.segment IS NOT DISTINCT FROM t.segment;

-- The steps of weighted rows, which have the columns of a tally but may repeat a score. Each negative is added to the
-- step at or below it, so that the running sums cover the positives' scores alone.
CREATE OR REPLACE MACRO _bm_steps_by_sum(amounts, totals) AS TABLE
-- The segments are numbered because DuckDB 1 drops the rows of a NULL segment from an ASOF join.
WITH numbers AS MATERIALIZED (SELECT segment, (row_number() OVER ())::UINTEGER AS number FROM query_table(totals)),
numbered AS NOT MATERIALIZED (
    SELECT a.* EXCLUDE (segment), number
    FROM query_table(amounts) AS a JOIN numbers AS n ON a.segment IS NOT DISTINCT FROM n.segment
),
rising AS MATERIALIZED (
    SELECT
        number, score, sum(positive) AS positive, sum(positive_squares) AS squared_positive,
        sum(negative) AS own, sum(negative_squares) AS own_squares
    FROM numbered
    WHERE positive > 0
    GROUP BY number, score
),
-- If DuckDB expects under 64 rows here, it compares each with every step, which on millions would never end.
-- A thousand rows that weigh nothing keep its estimate above that.
others AS NOT MATERIALIZED (
    SELECT number, score, negative, negative_squares FROM numbered WHERE positive = 0
    UNION ALL BY NAME
    SELECT 0::UINTEGER AS number, -range::DOUBLE AS score, 0 AS negative FROM range(1000)
),
landed AS (
    SELECT
        n.number,
        s.score,
        sum(negative) AS passed,
        sum(if(n.score = s.score, negative, 0)) AS tied,
        sum(negative_squares) AS passed_squares,
        sum(if(n.score = s.score, negative_squares, 0)) AS tied_squares
    FROM others AS n ASOF JOIN rising AS s ON n.number = s.number AND n.score >= s.score
    GROUP BY n.number, s.score
)
SELECT
    segment,
    s.* EXCLUDE (number, own, own_squares),
    own + coalesce(tied, 0) AS negative,
    own_squares + coalesce(tied_squares, 0) AS squared_negative,
    row_number() OVER downwards AS place,
    sum(positive) OVER downwards AS tp,
    sum(own + coalesce(passed, 0)) OVER downwards AS fp,
    sum(own_squares + coalesce(passed_squares, 0)) OVER downwards AS squared_fp
FROM rising AS s JOIN numbers USING (number) LEFT JOIN landed AS n ON s.number = n.number AND s.score = n.score
WINDOW downwards AS (PARTITION BY s.number ORDER BY s.score DESC ROWS UNBOUNDED PRECEDING);

-- The rows of _bm_sweep that the areas need: the opening row, and the points whose score a positive has. With a weight,
-- the columns `squared_...` and `..._squares` hold the same counts for squared weights.
CREATE OR REPLACE MACRO _bm_step_points(scored) AS TABLE
WITH held AS MATERIALIZED (
    -- Without a weight, `w` is held in one byte to save memory.
    SELECT segment, label, score, is_missing, _bm_pick(_bm_is_weighted(w), w, 1::TINYINT) AS w FROM query_table(scored)
),
choice AS MATERIALIZED (FROM _bm_tally_pays('held')),
untallied AS NOT MATERIALIZED (FROM _bm_to_rank('held', 'choice', scored)),
to_rank AS NOT MATERIALIZED (FROM untallied WHERE NOT _bm_is_weighted(w)),
to_tally AS NOT MATERIALIZED (FROM held WHERE (FROM choice)),
tallied AS MATERIALIZED (FROM _bm_by_score('to_tally')),
amounts AS NOT MATERIALIZED (
    FROM tallied
    UNION ALL
    SELECT
        segment, score, if(label, w, 0) AS positive, if(NOT label, w, 0) AS negative, positive * w, negative * w,
        (is_missing IS true)::BIGINT
    FROM untallied
    WHERE _bm_is_weighted(w)
),
totals AS MATERIALIZED (FROM _bm_row_totals('to_rank') UNION ALL BY NAME FROM _bm_tally_totals('amounts')),
summed_steps AS (FROM _bm_steps_by_sum('amounts', 'totals')),
points AS (
    FROM _bm_steps_by_rank('to_rank', 'totals') UNION ALL BY NAME FROM _bm_up_to_totals('summed_steps', 'totals')
)
FROM _bm_after_opening_row('points', 'totals', scored);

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
    -- The errors under sampling weights need these three for squared weights too.
    squared_positive AS squared_gain,
    _bm_ratio(squared_fp - squared_negative, negative_squares) AS squared_fpr_before,
    _bm_ratio(squared_fp, negative_squares) AS squared_fpr
FROM _bm_step_points(scored);

-- Average x over the positives. The result is NULL if there are none, or if x is NULL.
CREATE OR REPLACE MACRO _bm_step_mean(x, gain) AS _bm_ratio(sum(gain * x), sum(gain::DOUBLE));

CREATE OR REPLACE MACRO _bm_area_under_roc(fpr_before, fpr, gain) AS
    _bm_clip(1 - _bm_step_mean(fpr_before + fpr, gain) / 2, 0, 1);
