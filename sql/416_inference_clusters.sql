-- Rows that are not independent, such as those of one patient.
-- One idea serves every table: sum each row's contribution to an estimate's error within its cluster, then square
-- those sums and add them up. Rows are first summed by segment and `unit`, which without clusters is by segment.

-- True if the unit is a cluster and has usable rows, whose weight is `total`. Otherwise this is NULL.
CREATE OR REPLACE MACRO _bm_is_cluster(unit, total) AS
    CASE WHEN _bm_is_clustered(unit) AND total > 0 THEN
        _bm_refuse(unit IS NULL, 'cluster contains null. Leave those rows out, or give each a cluster of its own.')
    END;

-- The contribution to a mean of a cluster that has `size` of the `whole` weight, and whose values add up to `total`.
CREATE OR REPLACE MACRO _bm_contribution(total, size, mean, whole) AS _bm_ratio(total - mean * size, whole);

-- An aggregate over clusters, each with its `share` of the rows. It gives the number of clusters of equal size that
-- would be as informative.
CREATE OR REPLACE MACRO _bm_equal_clusters(share, copies) AS _bm_ratio(1, sum(copies * share * share));

-- An aggregate over clusters, which gives the variance of a mean. A cluster pulls the mean towards itself by its share,
-- and dividing by 1 - share makes up for that.
CREATE OR REPLACE MACRO _bm_cluster_variance(contribution, share, copies) AS
    sum(copies * _bm_ratio(contribution * contribution, 1 - share));

CREATE OR REPLACE MACRO _bm_freedom(unit, n_clusters, equal_clusters) AS
    CASE WHEN NOT _bm_is_clustered(unit) THEN 'inf'::DOUBLE WHEN n_clusters >= 2 THEN equal_clusters - 1 END;

-- Count a variance under 1e-24 as 0, as rounding can leave that much where all contributions are 0.
CREATE OR REPLACE MACRO _bm_without_rounding(variance) AS if(variance < 1e-24, 0, variance);

-- The correlation of two estimates, or 0 where either does not vary.
CREATE OR REPLACE MACRO _bm_correlation(covariance, variance_a, variance_b) AS
    least(greatest(coalesce(
        _bm_ratio(covariance, sqrt(_bm_without_rounding(variance_a) * _bm_without_rounding(variance_b))), 0
    ), -1), 1);

-- The output column `n_clusters` is NULL without clusters, and 0 for a segment that has no usable row.
CREATE OR REPLACE MACRO _bm_n_clusters(unit, n_clusters) AS
    if(_bm_is_clustered(unit), coalesce(n_clusters, 0), NULL)::BIGINT;
