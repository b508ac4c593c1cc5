-- The sums of every slice, from counting the cells of each pair of features once.
-- A slice is two conditions, `a` and `b`, on different features, or the same condition twice.

-- Without a weight the squares are the counts, which spares two sums.
CREATE OR REPLACE MACRO _bm_error_sums(is_error, w) AS
    if(
        _bm_is_weighted(any_value(w)),
        _bm_added(
            is_error::DOUBLE * w, (NOT is_error)::DOUBLE * w, is_error::DOUBLE * w * w, (NOT is_error)::DOUBLE * w * w
        ),
        _bm_let([sum(is_error::DOUBLE), count(*) - sum(is_error::DOUBLE)], lambda counts: counts || counts)
    );

CREATE OR REPLACE MACRO _bm_total_sums(sums) AS _bm_added(sums[1], sums[2], sums[3], sums[4]);

CREATE OR REPLACE MACRO _bm_own_cells(levelled) AS TABLE
SELECT feature, level, _bm_error_sums(is_error, w) AS sums
FROM (SELECT generate_subscripts(levels, 1) AS feature, unnest(levels) AS level, is_error, w FROM query_table(levelled))
GROUP BY feature, level;

-- Each condition's `id` and `feature`, with each `level` that it selects.
CREATE OR REPLACE MACRO _bm_members(described) AS TABLE
SELECT id, feature, first + unnest(range((last - first)::BIGINT + 1))::UBIGINT AS level FROM query_table(described);

-- List the pairs of features to search, in batches of about a million slices. All pairs together can have a hundred
-- million.
CREATE OR REPLACE MACRO _bm_feature_pairs(described, depth) AS TABLE
WITH sizes AS (SELECT feature, position, count(*) AS n_conditions FROM query_table(described) GROUP BY ALL)
SELECT feature_a, feature_b, dense_rank() OVER (ORDER BY n_slices // 1000000 ASC) AS batch
FROM (
    SELECT f.feature AS feature_a, g.feature AS feature_b,
        sum(f.n_conditions * g.n_conditions) OVER (ORDER BY f.position ASC, g.position ASC) AS n_slices
    FROM sizes AS f, sizes AS g
    WHERE f.position < g.position AND _bm_double(depth) = 2
);

-- Sum each slice of the `chosen_pairs` of features that holds any row. Running sums go along the bins of `b`, so that a
-- range of bins is the difference of two of them. The four sums are columns here, as a list for each slice would take
-- much longer.
CREATE OR REPLACE MACRO _bm_pair_slices(levelled, chosen_pairs, described, listed) AS TABLE
WITH pair_cells AS (
    SELECT feature_a, feature_b, levels[feature_a] AS level_a, levels[feature_b] AS level_b,
        _bm_error_sums(is_error, w) AS sums
    FROM query_table(levelled), query_table(chosen_pairs)
    GROUP BY feature_a, feature_b, level_a, level_b
),
ends AS (
    SELECT feature, last, last - unnest(range(if(is_run, last, 1)::BIGINT))::UBIGINT AS level
    FROM (SELECT DISTINCT feature, last, is_run FROM query_table(described))
),
running_cells AS (
    SELECT feature_a, level_a, feature_b, last, _bm_total_sums(sums) AS sums
    FROM pair_cells JOIN ends ON feature_b = feature AND level_b = level
    GROUP BY feature_a, level_a, feature_b, last
),
running AS MATERIALIZED (
    SELECT id AS a, feature_b, last,
        sum(sums[1]) AS errors, sum(sums[2]) AS others, sum(sums[3]) AS error_squares, sum(sums[4]) AS other_squares
    FROM running_cells JOIN query_table(listed) ON feature_a = feature AND level_a = level
    GROUP BY id, feature_b, last
)
SELECT
    through.a,
    id AS b,
    _bm_left_over(through.errors, coalesce(earlier.errors, 0)) AS errors,
    _bm_left_over(through.others, coalesce(earlier.others, 0)) AS others,
    _bm_left_over(through.error_squares, coalesce(earlier.error_squares, 0)) AS error_squares,
    _bm_left_over(through.other_squares, coalesce(earlier.other_squares, 0)) AS other_squares
FROM running AS through
JOIN (
    SELECT id, feature, last, CASE WHEN is_run AND first > 1 THEN first - 1 END AS previous FROM query_table(described)
) AS c ON through.feature_b = c.feature AND through.last = c.last
LEFT JOIN running AS earlier ON earlier.a = through.a AND earlier.feature_b = c.feature AND earlier.last = c.previous;

-- `a` and `b` are rows of _bm_conditions.
CREATE OR REPLACE MACRO _bm_is_member(levels, a, b) AS
    levels[a['feature']] BETWEEN a['first'] AND a['last'] AND levels[b['feature']] BETWEEN b['first'] AND b['last'];
