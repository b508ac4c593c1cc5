-- The test of drift where rows come in clusters. It compares the share of rows up to each edge, or in each category,
-- as `disparities` compares two proportions, and takes the least p-value times the number of comparisons.
-- A cluster that has m of its cohort's weight, and x of it up to an edge where the cohort has p, contributes x - p m.
-- Listing that for every cluster at every edge would not fit in memory. So the products of contributions are
-- multiplied out, into sums that grow only where a cluster has rows.

-- Pass the cohorts on, or raise an error if pairing them and their shared clusters with the reference's bins would not
-- fit in memory.
CREATE OR REPLACE MACRO _bm_refusing_too_many(cohorts, counted) AS TABLE
WITH pairings AS (
    SELECT
        count(DISTINCT [c.segment]) FILTER (NOT is_reference) * count(DISTINCT bin) FILTER (is_reference) AS n_pairings,
        if(grouping(unit) = 0, count(*), 0) AS n_cells
    FROM query_table(counted) AS b
    JOIN query_table(cohorts) AS c
        ON b.stratum IS NOT DISTINCT FROM c.stratum AND b.segment IS NOT DISTINCT FROM c.segment
    WHERE _bm_is_clustered(unit)
    GROUP BY GROUPING SETS ((c.stratum), (c.stratum, unit))
)
FROM query_table(cohorts)
WHERE (
    SELECT _bm_fits_in_memory(
        sum(n_pairings), sum(n_cells),
        'With cluster, these are too many cohorts for so many bins or categories. Use fewer.'
    )
    FROM pairings
);

-- Running sums go through all bins of numbers, but start anew at a category or the nulls.
CREATE OR REPLACE MACRO _bm_run(bin, given_score) AS if(_bm_is_category(given_score), bin, least(bin, 1));

-- Each cluster's cells as `own` shares of its cohort, and those in the reference as `theirs`.
CREATE OR REPLACE MACRO _bm_cluster_parts(cohorts, counted) AS TABLE
WITH of_cohort AS MATERIALIZED (
    SELECT c.stratum, c.segment, unit, bin, is_reference, _bm_ratio(amount, size) AS own
    FROM query_table(counted) AS b
    JOIN query_table(cohorts) AS c
        ON b.stratum IS NOT DISTINCT FROM c.stratum AND b.segment IS NOT DISTINCT FROM c.segment
    WHERE _bm_is_cluster(unit, amount)
)
SELECT stratum, segment, unit, bin, own, 0 AS theirs FROM of_cohort
UNION ALL
SELECT c.stratum, c.segment, c.unit, bin, 0, own
FROM (SELECT DISTINCT stratum, segment, unit FROM of_cohort WHERE NOT is_reference) AS c
JOIN of_cohort AS r ON r.is_reference AND c.stratum IS NOT DISTINCT FROM r.stratum AND c.unit = r.unit;

-- What each bin adds to the sums over clusters of the products x·x, x·m, x·y, x·k and m·y. Here y and k are the
-- cluster's x and m in the reference. The first two give the variance, so they are divided by 1 - m, as in
-- _bm_cluster_variance.
CREATE OR REPLACE MACRO _bm_cluster_steps(parts, drifting) AS TABLE
WITH running AS (
    SELECT
        p.*,
        sum(own) OVER rising AS x,
        sum(theirs) OVER rising AS y,
        sum(own) OVER whole AS m,
        sum(theirs) OVER whole AS k
    FROM query_table(parts) AS p LEFT JOIN _bm_types(drifting) ON true
    WINDOW
        whole AS (PARTITION BY p.stratum, p.segment, p.unit),
        rising AS (
            PARTITION BY p.stratum, p.segment, p.unit, _bm_run(bin, given_score)
            ORDER BY bin ASC, own ASC ROWS UNBOUNDED PRECEDING
        )
)
SELECT
    stratum,
    segment,
    bin,
    sum(_bm_ratio(own * (2 * x - own), 1 - m)) AS xx,
    sum(_bm_ratio(own * m, 1 - m)) AS xm,
    sum(own * y + theirs * x) AS xy,
    sum(own * k) AS xk,
    sum(theirs * m) AS my
FROM running
GROUP BY stratum, segment, bin;

-- Sum each cohort's clusters, and say how many of equal size they are `worth`. `base` has the same for the reference.
CREATE OR REPLACE MACRO _bm_with_clusters(cohorts, parts) AS TABLE
WITH sizes AS (SELECT stratum, segment, unit, sum(own) AS m, sum(theirs) AS k FROM query_table(parts) GROUP BY ALL),
of_sizes AS (
    SELECT
        stratum,
        segment,
        count(*) AS n_clusters,
        _bm_equal_clusters(m, 1) AS worth,
        _bm_cluster_variance(m, m, 1) AS mm,
        sum(m * k) AS mk,
        _bm_freedom(any_value(unit), count(*), worth) AS freedom
    FROM sizes
    GROUP BY stratum, segment
)
SELECT
    s.*,
    is_reference,
    any_value(if(is_reference, struct_pack(worth, mm, freedom), NULL)) OVER (PARTITION BY s.stratum) AS base
FROM of_sizes AS s
JOIN query_table(cohorts) AS c ON s.stratum IS NOT DISTINCT FROM c.stratum AND s.segment IS NOT DISTINCT FROM c.segment;

-- The variance of the share p. One under 1e-12 of its sum of squares is only rounding, and counts as 0.
CREATE OR REPLACE MACRO _bm_share_variance(p, xx, xm, mm) AS
    _bm_let(xx - 2 * p * xm + p * p * mm, lambda variance: if(variance > 1e-12 * xx, variance, 0));

-- Describe one side of a comparison, the cohort or the reference. `room` is how much 1 / size would grow if the rows of
-- each cluster were all alike.
CREATE OR REPLACE MACRO _bm_side(p, n, variance, worth) AS {
    n: n::DOUBLE,
    row_variance: p * (1 - p),
    size: _bm_clustered_size(n, p * (1 - p), variance, worth),
    room: _bm_ratio(1, worth) - _bm_ratio(1, n),
    has_room: NOT _bm_reaches(worth, n)
};

-- The side whose share is nearer to 0 or 1 may lack the few clusters that hold most events.
-- Its rows are taken to be at least as alike within a cluster as those of the other side.
CREATE OR REPLACE MACRO _bm_careful_size(side, other) AS
    CASE WHEN other['has_room'] AND NOT _bm_reaches(side['row_variance'], other['row_variance'])
        THEN least(side['size'], _bm_let(
            (_bm_ratio(1, other['size']) - 1 / other['n']) / other['room'],
            lambda likeness: _bm_ratio(1, 1 / side['n'] + _bm_clip(likeness, 0, 1) * side['room'])
        ))
        ELSE side['size']
    END;

-- Each cohort's `n_clusters` and `p_value`. Without clusters there are no rows.
CREATE OR REPLACE MACRO _bm_clustered_drift(cohorts, counted, pairs, drifting) AS TABLE
WITH cluster_parts AS MATERIALIZED (FROM _bm_cluster_parts(cohorts, counted)),
clusters AS MATERIALIZED (FROM _bm_with_clusters(cohorts, 'cluster_parts')),
steps AS MATERIALIZED (FROM _bm_cluster_steps('cluster_parts', drifting)),
reference_steps AS (
    SELECT stratum, bin, xx AS yy, xm AS yk
    FROM steps AS s
    SEMI JOIN clusters AS c
        ON is_reference AND s.stratum IS NOT DISTINCT FROM c.stratum AND s.segment IS NOT DISTINCT FROM c.segment
),
each_bin AS (
    SELECT
        b.stratum, b.segment, b.bin, _bm_run(b.bin, given_score) AS run, n, reference_n,
        share AS p, reference_share AS q, xx, xm, xy, xk, my, yy, yk
    FROM query_table(pairs) AS b
    LEFT JOIN steps AS s
        ON b.stratum IS NOT DISTINCT FROM s.stratum AND b.segment IS NOT DISTINCT FROM s.segment AND b.bin = s.bin
    LEFT JOIN reference_steps AS r ON b.stratum IS NOT DISTINCT FROM r.stratum AND b.bin = r.bin
    LEFT JOIN _bm_types(drifting) AS types ON true
    WHERE _bm_is_clustered(types.unit)
),
up_to_edge AS (
    SELECT
        stratum, segment, n, reference_n,
        sum(coalesce(COLUMNS(['p', 'q', 'xx', 'xm', 'xy', 'xk', 'my', 'yy', 'yk']), 0))
            OVER (PARTITION BY stratum, segment, run ORDER BY bin ASC ROWS UNBOUNDED PRECEDING) AS '\0'
    FROM each_bin
),
varying AS (
    SELECT
        c.*, n, reference_n,
        if(_bm_reaches(p, 1), 1, p) AS a,
        if(_bm_reaches(q, 1), 1, q) AS e,
        _bm_share_variance(p, xx, xm, mm) AS variance,
        _bm_share_variance(q, yy, yk, base['mm']) AS reference_variance,
        xy - q * xk - p * my + p * q * mk AS covariance
    FROM up_to_edge AS u
    JOIN clusters AS c ON u.stratum IS NOT DISTINCT FROM c.stratum AND u.segment IS NOT DISTINCT FROM c.segment
),
sides AS (
    SELECT
        *,
        _bm_side(a, n, variance, worth) AS own,
        _bm_side(e, reference_n, reference_variance, base['worth']) AS theirs
    FROM varying
),
sized AS (
    SELECT
        *,
        _bm_careful_size(own, theirs) AS size,
        _bm_careful_size(theirs, own) AS reference_size,
        _bm_correlation(covariance, variance, reference_variance) AS correlation
    FROM sides
),
tests AS (
    -- The shares of two bins add up to 1, so they are one comparison.
    SELECT stratum, segment, max(abs(z)) AS z, if(count(*) > 2, count(z), 1) AS n_tests
    -- The rule of five expected events counts rows here. If it counted clusters, ten clusters that had all moved far
    -- would leave no edge to test.
    FROM (SELECT *, _bm_pooled_z(a, size, e, reference_size, correlation, least(n, reference_n)) AS z FROM sized)
    GROUP BY stratum, segment
)
SELECT
    c.stratum,
    c.segment,
    n_clusters,
    _bm_let(_bm_p_value(z, _bm_lesser(freedom, base['freedom'])) * n_tests, lambda p: _bm_clip(p, 0, 1)) AS p_value
FROM clusters AS c
LEFT JOIN tests AS t ON c.stratum IS NOT DISTINCT FROM t.stratum AND c.segment IS NOT DISTINCT FROM t.segment;
