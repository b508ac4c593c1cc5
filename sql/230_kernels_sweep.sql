-- The counts at each threshold, from the highest to the lowest. A point has `tp` and `fp` at its `score`, the
-- `positive` and `negative` weight that this score adds to them, and its segment's totals.

-- Each segment's totals, from rows without weights.
CREATE OR REPLACE MACRO _bm_row_totals(unit_rows) AS TABLE
SELECT
    segment,
    count_if(label IS true)::DOUBLE AS positives,
    count_if(label IS false)::DOUBLE AS negatives,
    count_if(is_missing IS true)::BIGINT AS n_missing
FROM query_table(unit_rows)
GROUP BY segment;

-- Each segment's totals, from a tally, with the lowest score of each class.
CREATE OR REPLACE MACRO _bm_tally_totals(tallied) AS TABLE
SELECT
    segment,
    sum(positive) AS positives,
    sum(negative) AS negatives,
    sum(n_missing)::BIGINT AS n_missing,
    sum(positive_squares) AS positive_squares,
    sum(negative_squares) AS negative_squares,
    min(if(positive > 0, score, NULL)) AS lowest_positive,
    min(if(negative > 0, score, NULL)) AS lowest_negative
FROM query_table(tallied)
GROUP BY segment;

-- The points of rows without weights. One running count of the positives costs less than a second sort.
CREATE OR REPLACE MACRO _bm_points_by_count(unit_rows, totals) AS TABLE
WITH ties AS (
    SELECT
        segment,
        score,
        dense_rank() OVER falling AS place,
        rank() OVER falling - 1 AS above,
        cume_dist() OVER falling AS share_reaching,
        sum(label::DOUBLE) OVER falling AS tp,
        sum(label::DOUBLE) OVER (falling RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS positive
    FROM query_table(unit_rows)
    WHERE label IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC)
    QUALIFY row_number() OVER falling = above + 1
)
SELECT
    ties.*,
    t.* EXCLUDE (segment),
    round(share_reaching * (positives + negatives)) - tp AS fp,
    tp + fp - above - positive AS negative
FROM ties JOIN query_table(totals) AS t ON ties.segment IS NOT DISTINCT FROM t.segment;

-- The points of a tally. DuckDB adds up each window in another order, so a running sum of weights can fall in its last
-- digit. Taking the highest so far keeps a curve from running backwards.
CREATE OR REPLACE MACRO _bm_points_by_sum(tallied) AS TABLE
WITH running AS (
    SELECT
        segment,
        score,
        positive,
        negative,
        row_number() OVER falling AS place,
        sum(positive) OVER falling AS tp_sum,
        sum(negative) OVER falling AS fp_sum
    FROM query_table(tallied)
    WHERE score IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
)
SELECT
    *,
    max(if(positive > 0, tp_sum, 0)) OVER falling AS tp,
    max(if(negative > 0, fp_sum, 0)) OVER falling AS fp
FROM running
WINDOW falling AS (PARTITION BY segment ORDER BY place ASC ROWS UNBOUNDED PRECEDING);

-- Add their segment's `totals` to the `points`. Rounding must not leave a running sum off its class's total, so the sum
-- is capped there, and equals the total from that class's lowest score on.
CREATE OR REPLACE MACRO _bm_up_to_totals(points, totals) AS TABLE
SELECT
    p.* REPLACE (
        if(score <= lowest_positive, positives, least(tp, positives)) AS tp,
        if(score <= lowest_negative, negatives, least(fp, negatives)) AS fp
    ),
    t.* EXCLUDE (segment)
FROM query_table(points) AS p JOIN query_table(totals) AS t ON p.segment IS NOT DISTINCT FROM t.segment;

-- Put an opening row before each segment's `points`, and give all four counts the type of the weights in `scored`.
CREATE OR REPLACE MACRO _bm_after_opening_row(points, totals, scored) AS TABLE
SELECT
    p.* EXCLUDE (score, positive, negative, tp, fp, positives, negatives),
    p.score AS threshold,
    cast_to_type(COLUMNS(['positive', 'negative', 'tp', 'fp', 'positives', 'negatives']), w) AS '\0',
    cast_to_type(p.positives - p.tp, w) AS fn,
    cast_to_type(p.negatives - p.fp, w) AS tn
FROM (
    SELECT *, 0 AS place, 'inf'::DOUBLE AS score, 0 AS positive, 0 AS negative, 0 AS tp, 0 AS fp
    FROM query_table(totals)
    UNION ALL BY NAME
    FROM query_table(points)
) AS p
LEFT JOIN _bm_types(scored) ON true;

-- Sweep the rows of _bm_scored_rows: each segment gets an opening row, and a point for each distinct score. `place`
-- counts them from 0.
CREATE OR REPLACE MACRO _bm_sweep(scored) AS TABLE
WITH held AS MATERIALIZED (FROM _bm_unweighted(scored)),
choice AS MATERIALIZED (FROM _bm_tally_pays('held')),
to_rank AS NOT MATERIALIZED (FROM _bm_to_rank('held', 'choice', scored)),
tallied AS MATERIALIZED (FROM _bm_to_sum('held', 'choice', scored)),
totals AS MATERIALIZED (FROM _bm_row_totals('to_rank') UNION ALL BY NAME FROM _bm_tally_totals('tallied')),
summed_points AS (FROM _bm_points_by_sum('tallied')),
points AS (
    FROM _bm_points_by_count('to_rank', 'totals') UNION ALL BY NAME FROM _bm_up_to_totals('summed_points', 'totals')
)
FROM _bm_after_opening_row('points', 'totals', scored);
