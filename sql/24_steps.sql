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

-- The steps of a tally. Each score that no positive has is added to the step below it, so that the running sums cover
-- the positives' scores alone.
CREATE OR REPLACE MACRO _bm_steps_by_sum(tallied) AS TABLE
WITH rising AS NOT MATERIALIZED (FROM query_table(tallied) WHERE positive > 0),
-- If DuckDB expects under 64 rows here, it compares each with every step, which on millions would never end.
-- A thousand rows that weigh nothing keep its estimate above that.
others AS NOT MATERIALIZED (
    SELECT segment, score, negative, negative_squares FROM query_table(tallied) WHERE positive = 0
    UNION ALL BY NAME
    SELECT -range::DOUBLE AS score, 0 AS negative FROM range(1000)
),
between_steps AS (
    SELECT n.segment, s.score, sum(n.negative) AS passed, sum(n.negative_squares) AS passed_squares
    FROM others AS n ASOF JOIN rising AS s ON n.segment IS NOT DISTINCT FROM s.segment AND n.score > s.score
    GROUP BY n.segment, s.score
)
SELECT
    s.segment,
    s.score,
    positive,
    negative,
    row_number() OVER downwards AS place,
    sum(positive) OVER downwards AS tp,
    sum(negative + coalesce(passed, 0)) OVER downwards AS fp,
    positive_squares AS squared_positive,
    negative_squares AS squared_negative,
    sum(negative_squares + coalesce(passed_squares, 0)) OVER downwards AS squared_fp
FROM rising AS s LEFT JOIN between_steps AS b ON s.segment IS NOT DISTINCT FROM b.segment AND s.score = b.score
WINDOW downwards AS (PARTITION BY s.segment ORDER BY s.score DESC ROWS UNBOUNDED PRECEDING);

-- From _bm_scored_rows, the opening row of _bm_sweep and those of its points whose score a positive has.
-- With a weight, the columns `squared_...` and `..._squares` hold counts once more for squared weights.
CREATE OR REPLACE MACRO _bm_step_points(scored) AS TABLE
WITH held AS MATERIALIZED (FROM _bm_unweighted(scored)),
choice AS MATERIALIZED (FROM _bm_tally_pays('held')),
to_rank AS NOT MATERIALIZED (FROM _bm_to_rank('held', 'choice', scored)),
tallied AS MATERIALIZED (FROM _bm_to_sum('held', 'choice', scored)),
totals AS MATERIALIZED (FROM _bm_row_totals('to_rank') UNION ALL BY NAME FROM _bm_tally_totals('tallied')),
summed_steps AS (FROM _bm_steps_by_sum('tallied')),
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
    -- Three of these once more for squared weights, which the errors under sampling weights need.
    squared_positive AS squared_gain,
    _bm_ratio(squared_fp - squared_negative, negative_squares) AS squared_fpr_before,
    _bm_ratio(squared_fp, negative_squares) AS squared_fpr
FROM _bm_step_points(scored);

-- The average over positives: NULL if there are none, or if x is NULL.
CREATE OR REPLACE MACRO _bm_step_mean(x, gain) AS _bm_ratio(sum(gain * x), sum(gain::DOUBLE));

CREATE OR REPLACE MACRO _bm_area_under_roc(fpr_before, fpr, gain) AS
    _bm_clip(1 - _bm_step_mean(fpr_before + fpr, gain) / 2, 0, 1);
