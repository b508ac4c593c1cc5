-- Figures of the four counts that are means over rows, and how many rows each is worth. A proportion is such a mean.
-- With clusters it is worth fewer rows than it has, and gets the interval of that many independent rows. Here the
-- counts are a list, [tp, fp, fn, tn]. Two more lists define a mean: `events` holds the value of a row in each cell,
-- and `among` whether that cell's rows count.

-- The dot product is written out, because list_inner_product raises on a NULL in any row's list, even of a row that is
-- not asked for.
CREATE OR REPLACE MACRO _bm_dot(a, b) AS (a[1] * b[1] + a[3] * b[3]) + (a[2] * b[2] + a[4] * b[4]);

CREATE OR REPLACE MACRO _bm_squares_dot(a, b) AS
    list_sum(list_transform(list_zip(a, b), lambda pair: pair[1] * pair[1] * pair[2]));

CREATE OR REPLACE MACRO _bm_mask(cells) AS
    list_transform(['tp', 'fp', 'fn', 'tn'], lambda cell: (cell IN cells)::DOUBLE);

-- Each proportion's `name`, and its `place` in the catalog.
CREATE OR REPLACE MACRO _bm_proportions() AS TABLE
SELECT rate['name'] AS name, place, _bm_mask(rate['numerator']) AS events, _bm_mask(rate['denominator']) AS among
FROM unnest(_bm_catalog()) WITH ORDINALITY AS listed(rate, place)
WHERE rate['denominator'] IS NOT NULL;

-- The proportions that `names` lists by any of their names, each under that `name` and at its `place` in the list.
CREATE OR REPLACE MACRO _bm_named_proportions(names) AS TABLE
SELECT given AS name, listed.place, events, among
FROM unnest(names) WITH ORDINALITY AS listed(given, place)
JOIN _bm_proportions() AS p ON p.name = _bm_first_name(given);

-- Sum the units of _bm_segment_counts into each segment's `counts`, `squares`, `size` and `n_rows`. `more` holds
-- further aggregates, and comes back as `extras`. Later steps read only the type of `unit`.
CREATE OR REPLACE MACRO _bm_summed_counts(units, more := NULL) AS TABLE
SELECT
    stratum,
    segment,
    cast_to_type(NULL, any_value(unit)) AS unit,
    sum(copies * n_missing)::BIGINT AS n_missing,
    [sum(copies * tp), sum(copies * fp), sum(copies * fn), sum(copies * tn)]::DOUBLE[] AS counts,
    list_transform(
        [
            sum(copies * squares['tp']), sum(copies * squares['fp']),
            sum(copies * squares['fn']), sum(copies * squares['tn'])
        ],
        lambda total: coalesce(total, 0)::DOUBLE
    ) AS squares,
    _bm_count(sum(copies * ((tp + fn) + (fp + tn)))) AS size,
    sum(copies * n_rows) AS n_rows,
    more AS extras
FROM query_table(units)
WHERE _bm_is_for_totals(unit)
GROUP BY stratum, segment;

-- Merge clusters with equal counts into one row with their number of `copies`. Without weights, few rows remain.
-- `partner` holds the same cluster's counts for the figure that this one is compared with.
CREATE OR REPLACE MACRO _bm_distinct_clusters(units, partner) AS TABLE
SELECT stratum, segment, copies, [tp, fp, fn, tn]::DOUBLE[] AS counts,
    [
        coalesce(theirs['tp'], 0), coalesce(theirs['fp'], 0), coalesce(theirs['fn'], 0), coalesce(theirs['tn'], 0)
    ]::DOUBLE[] AS partner_counts
FROM (
    SELECT stratum, segment, tp, fp, fn, tn, partner AS theirs, sum(copies)::DOUBLE AS copies
    FROM query_table(units)
    WHERE if(_bm_is_for_clusters(unit), _bm_is_cluster(unit, tp + fp + fn + tn), false)
    GROUP BY ALL
);

CREATE OR REPLACE MACRO _bm_mean(events, among, counts) AS _bm_ratio(_bm_dot(events, counts), _bm_dot(among, counts));

-- The number of rows to show for a mean, which is Kish's size for sampling weights. Only the type of `size` is read.
CREATE OR REPLACE MACRO _bm_mean_size(among, counts, squares, size, weight_kind) AS
    _bm_let(
        {total: cast_to_type(_bm_dot(among, counts), size), of_squares: _bm_dot(among, squares)},
        lambda sums: _bm_size(sums['total'], sums['of_squares'], weight_kind)
    );

-- What a weight of 1 in each cell contributes to a mean.
CREATE OR REPLACE MACRO _bm_cell_contributions(events, among, counts) AS
    _bm_let(
        {mean: _bm_mean(events, among, counts), whole: _bm_dot(among, counts)},
        lambda m: list_transform(
            list_zip(events, among), lambda cell: _bm_contribution(cell[1], cell[2], m['mean'], m['whole'])
        )
    );

-- The rows that a mean is worth if they are independent.
CREATE OR REPLACE MACRO _bm_independent_size(events, among, counts, squares, n_rows, size, weight_kind) AS
    _bm_let(_bm_dot(among, counts), lambda all_rows: if(
        _bm_is_sampled(size, weight_kind),
        _bm_let(_bm_kish(all_rows, _bm_dot(among, squares)), lambda kish_size: _bm_rows_worth(
            _bm_weights(counts, squares, n_rows), _bm_cell_contributions(events, among, counts), all_rows, kish_size
        )),
        all_rows
    ));

-- Repeat each segment of _bm_summed_counts for each proportion in `names`. Each row is a mean for _bm_with_evidence
-- that is compared with no other.
CREATE OR REPLACE MACRO _bm_lone_proportions(segments, names, weight_kind) AS TABLE
SELECT
    *,
    NULL::DOUBLE[] AS partner_events,
    NULL::DOUBLE[] AS partner_among,
    counts AS partner_counts,
    _bm_mean(events, among, counts) AS value,
    CASE WHEN NOT _bm_is_weighted(size) OR _bm_check_kind_given(size, weight_kind) AND _bm_check_total(size)
        THEN _bm_independent_size(events, among, counts, squares, n_rows, size, weight_kind)
    END AS independent_size
FROM query_table(segments), _bm_named_proportions(names);

-- The rows that a share of events is worth. `counts` and `squares` list the events, then the other rows.
CREATE OR REPLACE MACRO _bm_share_size(counts, squares, n_rows, size, weight_kind) AS
    _bm_independent_size(
        [1, 0, 0, 0], [1, 0, 1, 0], [counts[1], 0, counts[2], 0]::DOUBLE[], [squares[1], 0, squares[2], 0]::DOUBLE[],
        n_rows, size, weight_kind
    );

-- How many of its `n` rows a mean is worth, if its clusters give it this `variance`.
-- Rows that are all alike show no variance, so a cluster is taken to be no more than a row.
CREATE OR REPLACE MACRO _bm_clustered_size(n, row_variance, variance, equal_clusters) AS
    if(n IS NULL, NULL, least(n, if(row_variance < 1e-14, equal_clusters, _bm_ratio(row_variance, variance))));

-- Move a _bm_clustered_size towards the number of equal clusters, if few of them hold the events. A sample that missed
-- the worst clusters shows both too low a `rate` and too little variance. The size goes halfway, on the log scale,
-- where _bm_few_clusters() equal ones would hold the events. The high power spares events that are spread more
-- widely. Without clusters, the size stays.
CREATE OR REPLACE MACRO _bm_for_rare_events(size, rate, variance, equal_clusters) AS
    size * least(_bm_ratio(equal_clusters, size), 1) ** (1 / (1 + coalesce(
        _bm_ratio(1, (_bm_few_clusters() * (_bm_ratio(1, equal_clusters) + _bm_ratio(variance, rate ** 2))) ** 6), 0
    )));

-- The lesser of a share and the rest, or 1 for a mean that is no share.
CREATE OR REPLACE MACRO _bm_rarer(share) AS least(share, 1 - share, 1);

-- Add to each of `means` Wilson's `estimate`, the independent rows that it is `worth`, `freedom` and `critical`. With
-- clusters, add its `variance` and its `covariance` with its partner too. `place` tells a segment's means apart.
-- With `is_exact`, a proportion of few events gets exact limits in place of Wilson's.
CREATE OR REPLACE MACRO _bm_with_evidence(means, clusters, confidence, is_exact := false) AS TABLE
WITH by_cell AS (
    SELECT
        stratum,
        segment,
        place,
        among,
        _bm_dot(among, counts) AS all_rows,
        _bm_cell_contributions(events, among, counts) AS own,
        _bm_cell_contributions(partner_events, partner_among, partner_counts) AS partner,
        _bm_squares_dot(own, counts) * all_rows AS row_variance
    FROM query_table(means)
),
parts AS (
    SELECT
        m.*,
        copies,
        _bm_dot(own, counts) AS contribution,
        _bm_dot(partner, partner_counts) AS partner_contribution,
        _bm_ratio(_bm_dot(among, counts), all_rows) AS share
    FROM query_table(clusters) AS c
    JOIN by_cell AS m ON c.stratum IS NOT DISTINCT FROM m.stratum AND c.segment IS NOT DISTINCT FROM m.segment
),
spreads AS (
    SELECT
        stratum,
        segment,
        place,
        any_value(row_variance) AS row_variance,
        sum(copies * (share > 0)::INTEGER) AS n_clusters,
        -- This counts the clusters that a row is in on average: 1, or up to 2 in pairs of identities.
        round(sum(copies * share), 12) AS overlap,
        _bm_equal_clusters(share, copies) * overlap AS equal_clusters,
        -- An identity that is in every row leaves no two rows independent.
        overlap = 1 OR NOT _bm_reaches(max(share), 1) AS varies,
        _bm_cluster_variance(contribution, share, copies) AS variance,
        sum(copies * contribution * partner_contribution) AS covariance
    FROM parts
    GROUP BY stratum, segment, place
),
sized AS (
    SELECT
        m.*,
        _bm_n_clusters(unit, s.n_clusters) AS n_clusters,
        variance,
        covariance,
        _bm_clustered_size(independent_size, row_variance, variance, equal_clusters) AS seen_size,
        _bm_for_rare_events(seen_size, _bm_rarer(value), variance, equal_clusters) AS worth,
        _bm_freedom(unit, if(varies, s.n_clusters, 1), equal_clusters) AS freedom
    FROM query_table(means) AS m
    LEFT JOIN spreads AS s
        ON m.stratum IS NOT DISTINCT FROM s.stratum AND m.segment IS NOT DISTINCT FROM s.segment AND m.place = s.place
),
by_wilson AS (
    SELECT *, _bm_wilson(value, k) AS estimate
    FROM (SELECT *, _bm_ratio(critical * critical, worth) AS k FROM _bm_with_critical('sized', confidence))
),
exact AS (
    SELECT * REPLACE (
        if(worth * least(value, 1 - value) < _bm_few_events(), _bm_clopper_pearson(value, worth, critical), estimate)
            AS estimate
    )
    FROM by_wilson
)
FROM query_table(if(is_exact, 'exact', 'by_wilson'));
