-- Keep the slices that chance does not explain, and drop those that repeat a stronger one. DuckDB cannot tell how large
-- these tables are, and might cross two lookups before it joins them to the slices. LEFT JOIN and MATERIALIZED keep the
-- joins in the order in which they are written.

-- Whether z is significant in a one-sided test, with Bonferroni's correction for `n_tested` slices.
CREATE OR REPLACE MACRO _bm_is_significant(z, freedom, n_tested, confidence) AS
    CASE WHEN z > 0 THEN _bm_p_value(z, freedom) / 2 * n_tested <= _bm_risk(confidence) ELSE false END;

-- Find the slices that would be significant if rows were independent. A pair of conditions is tested against all other
-- rows, and also inside each of its two conditions, which are its parents. `weakest_z` is the least z of those three
-- tests. `totals` has the sums of all rows as `whole`, and `w` and `is_sampled`.
CREATE OR REPLACE MACRO _bm_candidates(
    levelled, counted, described, listed, totals, depth, min_size, weight_kind, confidence
) AS TABLE
WITH RECURSIVE singles AS MATERIALIZED (
    SELECT id, _bm_total_sums(sums) AS sums
    FROM query_table(counted) JOIN query_table(listed) USING (feature, level)
    GROUP BY id
),
tested_singles AS MATERIALIZED (
    SELECT id AS a, id AS b, sums
    FROM singles, query_table(totals)
    WHERE _bm_reaches(_bm_size_of(sums, w, weight_kind), _bm_double(min_size))
),
-- No pair can be significant below this z, which would be needed even if only the single conditions were tested.
bar AS MATERIALIZED (
    SELECT 0.999 * _bm_critical_value(1 - _bm_clip(risk, 1e-12, 1)) AS least_z,
        whole[1] AS all_errors, whole[2] AS all_others, is_sampled
    FROM (SELECT 2 * _bm_risk(confidence) / greatest(count(*), 1) AS risk FROM tested_singles),
        query_table(totals)
),
feature_pairs AS MATERIALIZED (FROM _bm_feature_pairs(described, depth)),
-- A batch at a time bounds the memory. Its slices that cannot be significant become one row, which counts them.
batches(batch, slice, copies) AS (
    SELECT 0::BIGINT, {a: a, b: b, sums: sums}, 1::BIGINT FROM tested_singles
    UNION ALL
    SELECT 0, NULL, 0
    UNION ALL (
        WITH next_pairs AS MATERIALIZED (FROM feature_pairs WHERE batch = (SELECT max(batch) + 1 FROM batches)),
        parents AS (SELECT id, sums[1] AS all_errors, sums[2] AS all_others FROM singles),
        sized AS (
            SELECT *, if(is_sampled, _bm_kish(errors + others, error_squares + other_squares), errors + others) AS n,
                n > 0 AND _bm_reaches(n, _bm_double(min_size)) AS is_tested
            FROM _bm_pair_slices(levelled, 'next_pairs', described, listed), bar
        ),
        judged AS (
            SELECT
                sized.*,
                CASE WHEN is_tested THEN CASE
                    WHEN _bm_may_reach(least_z, n, errors, others, f.all_errors, f.all_others)
                    AND _bm_may_reach(least_z, n, errors, others, g.all_errors, g.all_others)
                    AND _bm_may_reach(least_z, n, errors, others, sized.all_errors, sized.all_others)
                    THEN (a::BIGINT << 32) + b
                END END AS promising
            FROM sized LEFT JOIN parents AS f ON a = f.id LEFT JOIN parents AS g ON b = g.id
        )
        SELECT
            (SELECT max(batch) FROM next_pairs),
            CASE WHEN promising IS NOT NULL THEN
                {a: min(a), b: min(b), sums: _bm_added(errors, others, error_squares, other_squares)}
            END,
            sum(is_tested::INTEGER)::BIGINT
        FROM judged
        GROUP BY promising
    )
),
all_batches AS MATERIALIZED (FROM batches),
contrasted AS (
    SELECT s.*, _bm_contrasts([[s.sums, whole], [s.sums, parent_a.sums], [s.sums, parent_b.sums]], is_sampled) AS zs
    FROM (SELECT unnest(slice) FROM all_batches WHERE slice IS NOT NULL) AS s
    LEFT JOIN singles AS parent_a ON a = parent_a.id LEFT JOIN singles AS parent_b ON b = parent_b.id,
        query_table(totals)
),
scored AS MATERIALIZED (SELECT a, b, sums, zs[1] AS z, if(a = b, z, list_min(zs)) AS weakest_z FROM contrasted)
FROM scored, (SELECT sum(copies)::BIGINT AS n_tested FROM all_batches)
WHERE _bm_is_significant(weakest_z, 'inf'::DOUBLE, n_tested, confidence);

-- Measure how each slice's rate of errors varies among its clusters. Without clusters this has no rows.
CREATE OR REPLACE MACRO _bm_cluster_spreads(promising, levelled, described, listed) AS TABLE
WITH RECURSIVE unit_rows AS MATERIALIZED (
    SELECT levels, dense_rank() OVER (ORDER BY unit ASC) AS number, is_error::DOUBLE * w AS errors, w::DOUBLE AS total
    FROM query_table(levelled)
    WHERE _bm_is_clustered(unit)
),
-- A batch at a time bounds the memory, as a row is copied for each of its slices.
queued AS MATERIALIZED (
    SELECT
        a, b, f.feature AS feature_a, g.feature AS feature_b,
        _bm_slice_error_rate(sums) AS rate, sums[1] + sums[2] AS all_rows,
        row_number() OVER (ORDER BY f.feature ASC, g.feature ASC, a ASC, b ASC) AS candidate,
        (candidate - 1) // at_once + 1 AS batch
    FROM query_table(promising)
    LEFT JOIN query_table(described) AS f ON a = f.id LEFT JOIN query_table(described) AS g ON b = g.id,
        (SELECT 2000000 // greatest(count(*), 1) + 1 AS at_once FROM unit_rows HAVING count(*) > 0)
),
spreads(batch, a, b, n_clusters, equal_clusters, variance) AS (
    SELECT 0::BIGINT, NULL::INTEGER, NULL::INTEGER, NULL::BIGINT, NULL::DOUBLE, NULL::DOUBLE
    UNION ALL (
        WITH next_slices AS MATERIALIZED (FROM queued WHERE batch = (SELECT max(batch) + 1 FROM spreads)),
        covered AS MATERIALIZED (
            SELECT candidate, feature_a, feature_b, f.level AS level_a, g.level AS level_b
            FROM next_slices
            LEFT JOIN query_table(listed) AS f ON a = f.id LEFT JOIN query_table(listed) AS g ON b = g.id
        ),
        placed_rows AS MATERIALIZED (
            SELECT feature_a, feature_b, levels[feature_a] AS level_a, levels[feature_b] AS level_b,
                number, errors, total
            FROM unit_rows, (SELECT DISTINCT feature_a, feature_b FROM next_slices)
        ),
        slice_units AS (
            SELECT candidate, sum(errors) AS errors, sum(total) AS total
            FROM placed_rows JOIN covered USING (feature_a, feature_b, level_a, level_b)
            GROUP BY candidate, number
        )
        SELECT
            batch, a, b, count(*), _bm_equal_clusters(total / all_rows, 1),
            _bm_cluster_variance(_bm_contribution(errors, total, rate, all_rows), total / all_rows, 1)
        FROM slice_units JOIN next_slices USING (candidate)
        GROUP BY batch, a, b
    )
)
SELECT * EXCLUDE (batch) FROM spreads WHERE batch > 0;

-- Shrink each slice's z to allow for its clusters, and `rank` the slices that are still significant. In a tie, one
-- condition comes before two, and then the earlier feature. A slice is worth `size` independent rows.
CREATE OR REPLACE MACRO _bm_ranked(promising, levelled, described, listed, totals, confidence) AS TABLE
WITH with_spreads AS (
    SELECT
        *,
        _bm_with_missed_others(sums, whole, is_sampled)['n'] AS worth,
        _bm_slice_error_rate(sums) * (1 - _bm_slice_error_rate(sums)) AS row_variance
    FROM query_table(promising) LEFT JOIN _bm_cluster_spreads(promising, levelled, described, listed) USING (a, b),
        query_table(totals)
),
shrunk AS MATERIALIZED (
    SELECT
        a, b, sums, z, weakest_z, n_tested, n_clusters,
        _bm_clustered_size(worth, row_variance, variance, equal_clusters) AS size,
        sqrt(size / worth) AS shrinkage,
        _bm_freedom(unit, n_clusters, equal_clusters) AS freedom
    FROM with_spreads
),
confirmed AS (
    SELECT *, _bm_p_value(z * shrinkage, freedom) AS p_value
    FROM shrunk
    WHERE _bm_is_significant(weakest_z * shrinkage, freedom, n_tested, confidence)
)
SELECT confirmed.*, (f.last - f.first + 1) * (g.last - g.first + 1) AS n_cells, row_number() OVER (
    ORDER BY round(ln(greatest(p_value, 1e-300)), 6) ASC, round(z * shrinkage, 6) DESC, a <> b ASC,
        f.position ASC, g.position ASC, a ASC, b ASC
) AS rank
FROM confirmed LEFT JOIN query_table(described) AS f ON a = f.id LEFT JOIN query_table(described) AS g ON b = g.id;

-- The ranks of the single conditions to keep. One is dropped if a slice with a better rank, single or pair, selects any
-- of the same levels of its feature.
CREATE OR REPLACE MACRO _bm_unbeaten_singles(by_rank, listed) AS TABLE
WITH best_with_condition AS (
    SELECT id, min(rank) AS best_rank FROM (SELECT rank, unnest([a, b]) AS id FROM query_table(by_rank)) GROUP BY id
),
best_on_level AS (
    SELECT feature, level, min(best_rank) AS best_rank
    FROM best_with_condition JOIN query_table(listed) USING (id)
    GROUP BY ALL
)
SELECT rank
FROM query_table(by_rank)
JOIN (
    SELECT id, min(best_rank) AS best_rank
    FROM query_table(listed) JOIN best_on_level USING (feature, level)
    GROUP BY id
) ON a = id
WHERE a = b AND rank = best_rank;

-- The ranks of the pairs to keep. Two pairs on the same features overlap if they share a cell, which is one level of
-- each feature. Each cell is won by the pair whose weakest test has the largest z, and a pair is kept only if it wins
-- all its cells. Going by rank would favour the pair that is most like one of its conditions alone.
CREATE OR REPLACE MACRO _bm_unbeaten_pairs(by_rank, listed) AS TABLE
WITH placed AS MATERIALIZED (
    SELECT a, b, rank, n_cells, row_number() OVER (ORDER BY round(weakest_z * shrinkage, 6) DESC, rank ASC) AS place
    FROM query_table(by_rank)
    WHERE a <> b
),
-- The winners are found one feature at a time, which spares listing every cell of every pair.
level_winners AS (
    SELECT feature AS feature_a, level AS level_a, b, min(place) AS place
    FROM placed JOIN query_table(listed) ON a = id
    GROUP BY feature, level, b
),
cell_winners AS (
    SELECT min(place) AS place
    FROM level_winners JOIN query_table(listed) ON b = id
    GROUP BY feature_a, level_a, feature, level
)
SELECT rank
FROM (SELECT place, count(*) AS n_cells_won FROM cell_winners GROUP BY place) JOIN placed USING (place)
WHERE n_cells_won = n_cells;

-- Drop each slice that only reflects a stronger one. It is kept if its rows do significantly worse than the others
-- inside the stronger slice, or than the others outside it. It must pass that test against every stronger slice with
-- which it shares rows.
CREATE OR REPLACE MACRO _bm_without_repeats(finalists, levelled, confidence) AS TABLE
WITH patterns AS (
    SELECT
        list_transform(list_filter(listed, lambda f: _bm_is_member(levels, f['a'], f['b'])), lambda f: f['rank'])
            AS ranks,
        _bm_error_sums(is_error, w) AS sums
    FROM query_table(levelled), (
        SELECT list({rank: rank, a: {feature: a['feature'], first: a['first'], last: a['last']},
            b: {feature: b['feature'], first: b['first'], last: b['last']}}) AS listed
        FROM query_table(finalists)
        HAVING count(*) > 1
    )
    GROUP BY ranks
),
shared_rows AS (
    SELECT rank, stronger_rank, _bm_total_sums(sums) AS shared
    FROM (SELECT *, unnest(ranks) AS stronger_rank FROM (SELECT *, unnest(ranks) AS rank FROM patterns))
    WHERE stronger_rank < rank
    GROUP BY rank, stronger_rank
),
contrasted AS (
    SELECT own.rank, own.freedom, own.n_tested, own.shrinkage * list_max(_bm_contrasts(
        [[shared, stronger.sums], [_bm_without(own.sums, shared), _bm_without(own.whole, stronger.sums)]],
        own.is_sampled
    )) AS z
    FROM shared_rows LEFT JOIN query_table(finalists) AS own USING (rank)
    LEFT JOIN query_table(finalists) AS stronger ON stronger_rank = stronger.rank
)
FROM query_table(finalists)
WHERE rank NOT IN (SELECT rank FROM contrasted WHERE NOT _bm_is_significant(z, freedom, n_tested, confidence));
