-- The counts at each threshold, from the highest to the lowest.
-- There are three ways. Each gives `tp` and `fp` at distinct scores, and what the score adds to them.

-- For the steps alone, ranks do the counting, faster than running sums. A row's rank among all, less that in
-- its own class, is the count of the other class.
CREATE OR REPLACE MACRO _bm_steps_by_rank(unit_rows, totals, with_first_error) AS TABLE
WITH among_all AS (
    SELECT segment, label, score, rank() OVER falling - 1 AS above, cume_dist() OVER falling AS share_reaching
    FROM query_table(unit_rows)
    WHERE label IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC)
    QUALIFY label OR (with_first_error AND score = max(if(label, NULL, score))
        OVER (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
),
in_class AS (
    SELECT *, rank() OVER falling - 1 AS own_above, count(*) OVER falling AS own_reaching
    FROM among_all
    WINDOW falling AS (PARTITION BY segment, if(with_first_error, label, true) ORDER BY above ASC)
    QUALIFY row_number() OVER falling = own_above + 1
),
both_classes AS (
    SELECT c.*, t.* EXCLUDE (segment), round(share_reaching * (positives + negatives)) - own_reaching AS other_reaching
    FROM in_class AS c JOIN query_table(totals) AS t ON c.segment IS NOT DISTINCT FROM t.segment
)
SELECT
    *,
    above + 1 AS place,
    if(label, own_reaching, other_reaching) AS tp,
    if(label, other_reaching, own_reaching) AS fp,
    tp - if(label, own_above, above - own_above) AS positive,
    fp - if(label, above - own_above, own_above) AS negative
FROM both_classes
-- A score that both classes have is given by its positives.
WHERE label OR positive = 0;

-- For all points, one running count of the positives costs less than a second sort.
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

-- Over a tally. For the steps alone, the positives are summed after the other scores are gone.
-- DuckDB sums each frame in another order, so sums of weights wobble in their last digit. For a whole curve,
-- the highest is carried forward, which keeps it from running backwards.
CREATE OR REPLACE MACRO _bm_points_by_sum(tallied, only_steps, with_first_error) AS TABLE
WITH running AS (
    SELECT
        segment,
        score,
        positive,
        negative,
        positive_squares AS squared_positive,
        negative_squares AS squared_negative,
        sum(negative_squares) OVER falling AS squared_fp,
        row_number() OVER falling AS place,
        if(only_steps, NULL, sum(positive) OVER falling) AS tp_sum,
        sum(negative) OVER falling AS fp_sum
    FROM query_table(tallied)
    WHERE score IS NOT NULL
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
    QUALIFY NOT only_steps OR positive > 0 OR (with_first_error AND fp_sum = negative)
)
SELECT
    *,
    if(only_steps, sum(positive) OVER falling, max(if(positive > 0, tp_sum, 0)) OVER falling) AS tp,
    if(only_steps, fp_sum, max(if(negative > 0, fp_sum, 0)) OVER falling) AS fp
FROM running
WINDOW falling AS (PARTITION BY segment ORDER BY place ASC ROWS UNBOUNDED PRECEDING);

-- A running sum, which is exactly the class's total from its lowest score on, and never more.
CREATE OR REPLACE MACRO _bm_up_to(total, lowest_score, running_sum, score) AS
    if(score <= lowest_score, total, least(running_sum, total));

-- From _bm_scored_rows, an opening row for each segment and a row for each of its distinct scores.
-- `place` rises from 0, by ones unless `only_steps`.
-- Every row has its segment's `positives`, `negatives`, their squares and `n_missing`.
-- With a weight, the columns `squared_...` hold three of the counts once more for squared weights.
-- `only_steps` leaves out the scores that no positive has, and `with_first_error` keeps the highest of them.
-- With `bins`, it may leave out the scores that end none of so many bins of equal weight.
-- A branch is empty by a constant condition where it can be, so `scored` is read once if it is NOT MATERIALIZED.
CREATE OR REPLACE MACRO _bm_sweep(scored, only_steps := false, with_first_error := false, bins := NULL) AS TABLE
WITH held AS MATERIALIZED (
    SELECT segment, label, score, is_missing FROM query_table(scored) WHERE NOT _bm_is_weighted(w)
),
-- Without `by`, the key is made a constant again, which spares a sort its partitions.
unit_rows AS NOT MATERIALIZED (
    SELECT held.* REPLACE (_bm_pick(_bm_has_keys(shape), held.segment, true) AS segment) FROM held LEFT JOIN _bm_types(scored) ON true
),
choice AS MATERIALIZED (FROM _bm_tally_pays('unit_rows')),
to_rank AS NOT MATERIALIZED (FROM unit_rows WHERE bins IS NULL AND NOT (FROM choice)),
to_bin AS NOT MATERIALIZED (FROM unit_rows WHERE bins IS NOT NULL AND NOT (FROM choice)),
to_tally AS NOT MATERIALIZED (
    SELECT segment, label, score, is_missing, w FROM query_table(scored) WHERE _bm_is_weighted(w)
    UNION ALL
    SELECT *, 1 FROM unit_rows WHERE (FROM choice)
),
tallied AS MATERIALIZED (FROM _bm_by_score('to_tally') UNION ALL BY NAME FROM _bm_by_equal_bin('to_bin', bins)),
totals AS MATERIALIZED (
    SELECT
        segment,
        count_if(label IS true)::DOUBLE AS positives,
        count_if(label IS false)::DOUBLE AS negatives,
        count_if(is_missing IS true)::BIGINT AS n_missing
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
points AS (
    SELECT *, 0 AS place, 'inf'::DOUBLE AS score, 0 AS positive, 0 AS negative, 0 AS tp, 0 AS fp FROM totals
    UNION ALL BY NAME
    FROM _bm_steps_by_rank('to_rank', 'totals', with_first_error) WHERE only_steps
    UNION ALL BY NAME
    FROM _bm_points_by_count('to_rank', 'totals') WHERE NOT only_steps
    UNION ALL BY NAME
    SELECT t.*, place, score, positive, negative, squared_positive, squared_negative, squared_fp,
        _bm_up_to(positives, lowest_positive, tp, score) AS tp, _bm_up_to(negatives, lowest_negative, fp, score) AS fp
    FROM _bm_points_by_sum('tallied', only_steps, with_first_error) AS s
    JOIN totals AS t ON s.segment IS NOT DISTINCT FROM t.segment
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
    squared_positive,
    squared_negative,
    squared_fp,
    n_missing
FROM points AS p LEFT JOIN _bm_types(scored) ON true;
