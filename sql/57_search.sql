-- The sums of every slice, from counting the cells of each pair of features once.
-- A slice is two conditions, `a` and `b`, on different features, or the same condition twice.

-- Without a weight the squares are the counts, which spares two sums.
CREATE OR REPLACE MACRO _bm_error_sums(is_error, w) AS
    if(
        _bm_is_weighted(any_value(w)),
        _bm_added(is_error::DOUBLE * w, (NOT is_error)::DOUBLE * w, is_error::DOUBLE * w * w, (NOT is_error)::DOUBLE * w * w),
        _bm_let([sum(is_error::DOUBLE), count(*) - sum(is_error::DOUBLE)], lambda counts: counts || counts)
    );

CREATE OR REPLACE MACRO _bm_total_sums(sums) AS _bm_added(sums[1], sums[2], sums[3], sums[4]);

-- A feature is paired with itself, and with a `depth` of 2 with those after it.
CREATE OR REPLACE MACRO _bm_cells(levelled, profiles, depth) AS TABLE
SELECT feature_a, feature_b, levels[feature_a] AS level_a, levels[feature_b] AS level_b, _bm_error_sums(is_error, w) AS sums
FROM query_table(levelled), (
    SELECT f.feature::UTINYINT AS feature_a, g.feature::UTINYINT AS feature_b
    FROM query_table(profiles) AS f, query_table(profiles) AS g
    WHERE f.position = g.position OR (f.position < g.position AND _bm_double(depth) = 2)
)
GROUP BY feature_a, feature_b, level_a, level_b;

-- The levels of one side are added up into conditions, and then those of the other.
CREATE OR REPLACE MACRO _bm_slices(counted, described) AS TABLE
WITH members AS MATERIALIZED (
    SELECT id, feature, first + step::UBIGINT AS level FROM query_table(described), range((last - first)::BIGINT + 1) AS steps(step)
),
halves AS (
    SELECT id AS a, feature_a = feature_b AS is_single, feature_b, if(is_single, 0, level_b) AS level_b, _bm_total_sums(sums) AS sums
    FROM query_table(counted) JOIN members ON feature_a = feature AND level_a = level
    GROUP BY ALL
)
SELECT a, a AS b, sums FROM halves WHERE is_single
UNION ALL
SELECT a, id, _bm_total_sums(sums) FROM halves JOIN members ON feature_b = feature AND level_b = level WHERE NOT is_single GROUP BY a, id;

-- `a` and `b` are rows of _bm_conditions.
CREATE OR REPLACE MACRO _bm_is_member(levels, a, b) AS
    levels[a['feature']] BETWEEN a['first'] AND a['last'] AND levels[b['feature']] BETWEEN b['first'] AND b['last'];
