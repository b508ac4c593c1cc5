-- The standard error of a figure that is a sum over rows, divided by the weight of some of them.
-- A loss is such a figure, over all rows. So is average precision, over the positives.

-- The mean squared contribution of a row. `sums` lists three weighted sums: of the squared terms, of the terms of the
-- counted rows, and of the counted rows themselves.
CREATE OR REPLACE MACRO _bm_row_spread(mean, sums) AS
    _bm_let(
        _bm_ratio(sums[1] - 2 * mean * sums[2], sums[3]) + mean * mean,
        lambda spread: if(spread < 1e-14 * mean * mean, 0, spread)
    );

-- Each segment's `value`, `se`, `freedom`, `size`, `n_missing` and `n_clusters` for each `metric`.
-- A row has a `term`, which is NULL if it is unusable, and `is_counted` if its weight is in the divisor, `whole`.
-- The result also has the weighted sum of the rows' `other` value, and its highest.
CREATE OR REPLACE MACRO _bm_row_means(terms, weight_kind) AS TABLE
WITH unit_sums AS MATERIALIZED (
    SELECT
        segment,
        metric,
        unit,
        count(nullif(is_missing, false)) AS n_missing,
        count(term) AS n_rows,
        sum(w * term) AS total,
        _bm_count_where(is_counted AND term IS NOT NULL, w) AS whole,
        sum(w * term * term) AS square,
        sum(w * term * is_counted::INTEGER) AS product,
        sum((is_counted AND term IS NOT NULL)::DOUBLE * w * w) AS squared_whole,
        sum(term * term * w * w) AS squared_square,
        sum(term * w * w * is_counted::INTEGER) AS squared_product,
        sum(w * other) AS other_total,
        max(other) AS other_highest
    FROM query_table(terms)
    GROUP BY segment, metric, unit
),
segment_sums AS MATERIALIZED (
    SELECT *, _bm_ratio(total, whole) AS value, _bm_size(whole, squared_whole, weight_kind) AS size
    FROM (
        SELECT
            segment,
            metric,
            cast_to_type(NULL, any_value(unit)) AS unit,
            max(other_highest) AS other_highest,
            _bm_count(sum(COLUMNS(* EXCLUDE (segment, metric, unit, other_highest)))) AS '\0'
        FROM unit_sums
        GROUP BY segment, metric
    )
),
of_clusters AS (
    SELECT
        segment,
        metric,
        count(*) AS all_clusters,
        count_if(share > 0) AS counted_clusters,
        _bm_equal_clusters(share, 1) AS equal_clusters,
        _bm_cluster_variance(contribution, share, 1) AS variance
    FROM (
        SELECT
            c.segment,
            c.metric,
            _bm_contribution(c.total, c.whole, s.value, s.whole) AS contribution,
            _bm_ratio(c.whole, s.whole) AS share
        FROM unit_sums AS c JOIN segment_sums AS s ON c.segment IS NOT DISTINCT FROM s.segment AND c.metric = s.metric
        WHERE _bm_is_cluster(c.unit, c.n_rows)
    )
    GROUP BY segment, metric
),
spreads AS (
    SELECT
        *,
        _bm_row_spread(value, [square, product, whole]) AS spread,
        _bm_row_spread(value, [squared_square, squared_product, squared_whole]) AS by_squares,
        coalesce(if(_bm_is_sampled(whole, weight_kind), _bm_ratio(by_squares, spread), 1), 1) AS excess
    FROM segment_sums
)
SELECT
    s.* EXCLUDE (unit),
    sqrt(CASE
        WHEN _bm_is_clustered(unit) THEN if(counted_clusters >= 2, _bm_without_rounding(variance), NULL)
        WHEN NOT _bm_reaches(1, size) THEN spread * excess * _bm_for_few_heavy_rows(excess, size) / (size - 1)
    END) AS se,
    _bm_freedom(unit, counted_clusters, equal_clusters) AS freedom,
    _bm_n_clusters(unit, all_clusters) AS n_clusters
FROM spreads AS s LEFT JOIN of_clusters AS c ON s.segment IS NOT DISTINCT FROM c.segment AND s.metric = c.metric;
