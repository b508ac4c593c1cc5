-- From all slices to those that chance does not explain, with one for each cause.

-- Bonferroni's, from a two-sided p-value of which one side counts.
CREATE OR REPLACE MACRO _bm_is_significant(z, freedom, n_tested, confidence) AS
    CASE WHEN z > 0 THEN _bm_p_value(z, freedom) / 2 * n_tested <= 1 - _bm_double(confidence) ELSE false END;

-- Those that stand out, overall and inside each parent, if rows are independent. `totals` has the `whole`, `w` and `unit`.
CREATE OR REPLACE MACRO _bm_candidates(all_slices, described, totals, min_size, weight_kind, confidence) AS TABLE
WITH tested AS (
    SELECT *, count(*) OVER () AS n_tested
    FROM (SELECT *, _bm_size_of(sums, w, weight_kind) AS n FROM query_table(all_slices), query_table(totals))
    WHERE _bm_reaches(n, _bm_double(min_size))
),
singles AS (SELECT a AS id, sums FROM query_table(all_slices) WHERE a = b),
contrasted AS (
    SELECT t.*, _bm_contrasts([[t.sums, whole], [t.sums, parent_a.sums], [t.sums, parent_b.sums]], weight_kind) AS zs
    FROM tested AS t JOIN singles AS parent_a ON a = parent_a.id JOIN singles AS parent_b ON b = parent_b.id
),
screened AS (
    FROM (SELECT *, zs[1] AS z, if(a = b, z, list_min(zs)) AS weakest FROM contrasted)
    WHERE _bm_is_significant(weakest, 'inf'::DOUBLE, n_tested, confidence)
)
SELECT s.* REPLACE (of_a AS a, of_b AS b), (s.a, s.b) AS segment
FROM screened AS s JOIN query_table(described) AS of_a ON s.a = of_a.id JOIN query_table(described) AS of_b ON s.b = of_b.id;

-- Those that still do when z shrinks by the slice's design effect, by `rank`. Of equals, one condition comes before
-- two, then the earlier feature. A slice stands as a segment whose ppv is its rate of errors.
CREATE OR REPLACE MACRO _bm_ranked(promising, levelled, weight_kind, confidence) AS TABLE
WITH slice_units AS (
    SELECT
        true AS stratum, segment, r.unit, 1 AS copies,
        sum(is_error::DOUBLE * r.w) AS tp, sum((NOT is_error)::DOUBLE * r.w) AS fp, 0 AS fn, 0 AS tn
    FROM query_table(levelled) AS r, query_table(promising)
    WHERE _bm_is_clustered(r.unit) AND _bm_is_member(levels, a, b)
    GROUP BY segment, r.unit
),
slice_patterns AS (FROM _bm_distinct_clusters('slice_units', struct_pack(tp, fp, fn, tn))),
slice_means AS (
    SELECT
        *, true AS stratum, 1 AS place, _bm_error_rate(sums) AS value, [sums[1], sums[2], 0, 0] AS counts, events AS partner_events,
        among AS partner_among, counts AS partner_counts, _bm_worth(sums, weight_kind) AS independent_size
    FROM query_table(promising), (SELECT events, among FROM _bm_proportions() WHERE name = 'ppv')
),
shrunk AS (
    SELECT *, sqrt(least(worth / _bm_worth(sums, weight_kind), 1)) AS shrinkage
    FROM _bm_with_evidence('slice_means', 'slice_patterns', confidence)
),
confirmed AS (
    SELECT a, b, sums, whole, n, estimate, n_tested, n_clusters, shrinkage, freedom, round(weakest * shrinkage, 6) AS sharpness,
        z * shrinkage AS shrunk_z, _bm_p_value(shrunk_z, freedom) AS p_value
    FROM shrunk
    WHERE _bm_is_significant(weakest * shrinkage, freedom, n_tested, confidence)
)
SELECT *, row_number() OVER (
    ORDER BY round(ln(greatest(p_value, 1e-300)), 6) ASC, round(shrunk_z, 6) DESC, a['id'] <> b['id'] ASC,
        a['position'] ASC, b['position'] ASC, a['text'] COLLATE "binary" ASC, b['text'] COLLATE "binary" ASC
) AS rank
FROM confirmed;

CREATE OR REPLACE MACRO _bm_overlaps(a, b) AS a['feature'] = b['feature'] AND a['first'] <= b['last'] AND a['last'] >= b['first'];

-- Drops a slice if each of its conditions overlaps one of the same stronger slice.
-- Of two pairs that is the one with the higher `weakest` z, and not the one most like its parent.
CREATE OR REPLACE MACRO _bm_without_overlaps(by_rank) AS TABLE
FROM query_table(by_rank) AS own
ANTI JOIN (SELECT rank, sharpness, unnest([a, b]) AS one, unnest([b, a]) AS other FROM query_table(by_rank)) AS stronger
    ON _bm_overlaps(a, one) AND if(
        a['id'] = b['id'], stronger.rank < own.rank, _bm_overlaps(b, other) AND (-stronger.sharpness, stronger.rank) < (-own.sharpness, own.rank)
    );

-- Drops a proxy: a slice that stands out neither inside a stronger one nor outside it.
CREATE OR REPLACE MACRO _bm_without_repeats(finalists, levelled, weight_kind, confidence) AS TABLE
WITH patterns AS (
    SELECT list_transform(list_filter(listed, lambda f: _bm_is_member(levels, f['a'], f['b'])), lambda f: f['rank']) AS ranks,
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
    SELECT own.*, own.shrinkage * list_max(_bm_contrasts(
        [[shared, stronger.sums], [_bm_without(own.sums, shared), _bm_without(own.whole, stronger.sums)]], weight_kind
    )) AS z
    FROM shared_rows JOIN query_table(finalists) AS own USING (rank) JOIN query_table(finalists) AS stronger ON stronger_rank = stronger.rank
)
FROM query_table(finalists) WHERE rank NOT IN (SELECT rank FROM contrasted WHERE NOT _bm_is_significant(z, freedom, n_tested, confidence));
