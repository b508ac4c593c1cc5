-- The counts at each threshold, from the highest to the lowest.
-- There are three ways. Each gives, for distinct scores, `tp` and `fp`, and what the score adds to them.

-- Without weights, ranks do the counting, faster than running sums. A row's rank among all, less that in its
-- own class, is the count of the other class.
CREATE OR REPLACE MACRO _bm_points_by_rank(unit_rows, totals, only_steps, with_first_error) AS TABLE
WITH among_all AS (
    SELECT
        segment,
        label,
        score,
        dense_rank() OVER falling AS place,
        rank() OVER falling - 1 AS above,
        cume_dist() OVER falling AS share_reaching
    FROM query_table(unit_rows)
    WHERE label IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC)
    QUALIFY label OR NOT only_steps OR (with_first_error AND score = max(if(label, NULL, score))
        OVER (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
),
in_class AS (
    SELECT *, rank() OVER falling - 1 AS own_above, count(*) OVER falling AS own_reaching
    FROM among_all
    WINDOW falling AS (PARTITION BY segment, label ORDER BY above ASC)
    QUALIFY row_number() OVER falling = own_above + 1
),
both_classes AS (
    SELECT c.*, t.* EXCLUDE (segment), round(share_reaching * (positives + negatives)) - own_reaching AS other_reaching
    FROM in_class AS c JOIN query_table(totals) AS t ON c.segment IS NOT DISTINCT FROM t.segment
)
SELECT
    *,
    if(label, own_reaching, other_reaching) AS tp,
    if(label, other_reaching, own_reaching) AS fp,
    tp - if(label, own_above, above - own_above) AS positive,
    fp - if(label, above - own_above, own_above) AS negative
FROM both_classes
-- A score that both classes have is given by its positives.
WHERE label OR positive = 0;

-- For the steps of a tally, only the negatives need a running sum over all scores.
CREATE OR REPLACE MACRO _bm_steps_by_sum(tallied, with_first_error) AS TABLE
WITH among_all AS (
    SELECT segment, score, positive, negative, row_number() OVER falling AS place, sum(negative) OVER falling AS fp
    FROM query_table(tallied)
    WHERE score IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
    QUALIFY positive > 0 OR (with_first_error AND fp = negative)
)
SELECT *, sum(positive) OVER (PARTITION BY segment ORDER BY place ASC ROWS UNBOUNDED PRECEDING) AS tp FROM among_all;

-- DuckDB sums each frame in another order, so sums of weights wobble in their last digit. Carrying the
-- highest forward keeps a curve from running backwards.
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
SELECT *, max(if(positive > 0, tp_sum, 0)) OVER falling AS tp, max(if(negative > 0, fp_sum, 0)) OVER falling AS fp
FROM running
WINDOW falling AS (PARTITION BY segment ORDER BY place ASC ROWS UNBOUNDED PRECEDING);

-- A running sum, which is exactly the class's total from its lowest score on, and never more.
CREATE OR REPLACE MACRO _bm_up_to(total, lowest_score, running_sum, score) AS
    if(score <= lowest_score, total, least(running_sum, total));

-- From _bm_scored_rows, an opening row for each segment and a row for each of its distinct scores.
-- `place` counts them from 0. Every row has its segment's `positives`, `negatives`, their squares and `n_missing`.
-- `only_steps` leaves out the scores that no positive has, and `with_first_error` keeps the highest of them.
-- A branch is empty by a constant condition where it can be, so `scored` is read once if it is NOT MATERIALIZED.
CREATE OR REPLACE MACRO _bm_sweep(scored, only_steps := false, with_first_error := false) AS TABLE
WITH unit_rows AS MATERIALIZED (
    SELECT segment, label, score, is_missing FROM query_table(scored) WHERE NOT _bm_is_weighted(w)
),
to_rank AS NOT MATERIALIZED (FROM unit_rows),
to_tally AS NOT MATERIALIZED (
    SELECT segment, label, score, is_missing, w FROM query_table(scored) WHERE _bm_is_weighted(w)
),
tallied AS MATERIALIZED (FROM _bm_by_score('to_tally')),
totals AS MATERIALIZED (
    SELECT
        segment,
        count(nullif(label, false))::DOUBLE AS positives,
        count(nullif(label, true))::DOUBLE AS negatives,
        count(nullif(is_missing, false)) AS n_missing
    FROM to_rank
    GROUP BY segment
    UNION ALL BY NAME
    SELECT
        segment,
        sum(positive) AS positives,
        sum(negative) AS negatives,
        sum(n_missing)::BIGINT AS n_missing,
        sum(positive_squares) AS positive_squares,
        sum(negative_squares) AS negative_squares,
        min(if(positive > 0, score, NULL)) AS lowest_positive,
        min(if(negative > 0, score, NULL)) AS lowest_negative
    FROM tallied
    GROUP BY segment
),
summed AS (
    FROM _bm_steps_by_sum('tallied', with_first_error) WHERE only_steps
    UNION ALL BY NAME
    FROM _bm_points_by_sum('tallied') WHERE NOT only_steps
),
points AS (
    SELECT *, 0 AS place, 'inf'::DOUBLE AS score, 0 AS positive, 0 AS negative, 0 AS tp, 0 AS fp FROM totals
    UNION ALL BY NAME
    FROM _bm_points_by_rank('to_rank', 'totals', only_steps, with_first_error)
    UNION ALL BY NAME
    SELECT t.*, place, score, positive, negative,
        _bm_up_to(positives, lowest_positive, tp, score) AS tp, _bm_up_to(negatives, lowest_negative, fp, score) AS fp
    FROM summed AS s JOIN totals AS t ON s.segment IS NOT DISTINCT FROM t.segment
)
SELECT
    p.segment,
    place,
    p.score AS threshold,
    cast_to_type(positive, w) AS positive,
    cast_to_type(negative, w) AS negative,
    cast_to_type(tp, w) AS tp,
    cast_to_type(fp, w) AS fp,
    cast_to_type(positives - p.tp, w) AS fn,
    cast_to_type(negatives - p.fp, w) AS tn,
    cast_to_type(positives, w) AS positives,
    cast_to_type(negatives, w) AS negatives,
    positive_squares,
    negative_squares,
    n_missing
FROM points AS p LEFT JOIN _bm_types(scored) ON true;
