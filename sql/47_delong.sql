-- The standard error of an AUC, or of the difference of two on the same rows.
-- As shares of the other class, each class's placements average to the AUC or to one minus it. Their variances give
-- DeLong's standard error, and their sums by cluster Obuchowski's.
-- Both ways end in the same columns. `fewest_units` counts the independent rows, or the clusters, of the class that has fewer.

-- From the placements' mean and mean square in one class, of which it needs two rows.
-- Placements are at most 1, so a variance under 1e-14 is what rounding leaves of 0.
CREATE OR REPLACE MACRO _bm_variance_of_mean(mean, mean_square, size) AS
    CASE WHEN NOT _bm_reaches(1, size) THEN if(mean_square - mean ** 2 < 1e-14, 0, mean_square - mean ** 2) / (size - 1) END;

CREATE OR REPLACE MACRO _bm_standard_error(mean, positive_square, positive_size, negative_square, negative_size) AS
    sqrt(_bm_variance_of_mean(mean, positive_square, positive_size)
        + _bm_variance_of_mean(mean, negative_square, negative_size));

-- Adds what a segment's rows, and those of each class, are worth.
CREATE OR REPLACE MACRO _bm_with_sizes(totals, weight_kind) AS TABLE
SELECT *, sizes[1] AS positive_size, sizes[2] AS negative_size, sizes[3] AS n
FROM (
    SELECT *, list_transform(
        [(positives, positive_squares), (negatives, negative_squares), (positives + negatives, positive_squares + negative_squares)],
        lambda sums: _bm_size(sums[1], sums[2], weight_kind)
    ) AS sizes
    FROM query_table(totals)
);

-- One model on independent rows needs no more than the steps of its curve.
CREATE OR REPLACE MACRO _bm_error_by_steps(scored, weight_kind) AS TABLE
-- Of the share of the other class that a row is ranked wrongly against. A negative's square is what the steps below it add up to.
WITH moments AS (
    SELECT
        segment,
        any_value(COLUMNS(['positives', 'negatives', 'positive_squares', 'negative_squares', 'n_missing'])),
        _bm_area_under_roc(fpr_before, fpr, gain) AS auc_a,
        _bm_step_mean(((fpr_before + fpr) / 2) ** 2, gain) AS positive_square,
        _bm_step_mean(fpr_before * (2 - tpr - tpr_before)
            + (fpr - fpr_before) * (4 - 3 * tpr - tpr_before) / 4, gain) AS negative_square
    FROM _bm_steps(scored)
    GROUP BY segment
)
SELECT
    *,
    _bm_standard_error(1 - auc_a, positive_square, positive_size, negative_square, negative_size) AS se,
    least(positive_size, negative_size)::DOUBLE AS fewest_units,
    'inf'::DOUBLE AS freedom
FROM _bm_with_sizes('moments', weight_kind);

-- By segment and unit, from rows with the placements `in_a` and `in_b`. For one model, the second is 0.
CREATE OR REPLACE MACRO _bm_placement_sums(placed) AS TABLE
SELECT
    segment,
    unit,
    count(nullif(is_missing, false)) AS n_missing,
    _bm_count_where(label, w) AS positives,
    _bm_count_where(NOT label, w) AS negatives,
    _bm_count_where(label, w * w) AS positive_squares,
    _bm_count_where(NOT label, w * w) AS negative_squares,
    _bm_count_where(NOT label, w * in_a) AS right_a,
    _bm_count_where(NOT label, w * in_b) AS right_b,
    _bm_count_where(label, w * (in_a - in_b)) AS positive_pairs,
    _bm_count_where(NOT label, w * (in_a - in_b)) AS negative_pairs,
    _bm_count_where(label, w * (in_a - in_b) ** 2) AS positive_gaps,
    _bm_count_where(NOT label, w * (in_a - in_b) ** 2) AS negative_gaps
FROM query_table(placed)
GROUP BY segment, unit;

-- The same for one model, and no rows without clusters.
CREATE OR REPLACE MACRO _bm_cluster_placements(scored) AS TABLE
WITH placed_rows AS (
    SELECT *, _bm_placement(label, w, segment, score) AS in_a, 0::DOUBLE AS in_b FROM query_table(scored) WHERE _bm_is_clustered(unit)
)
FROM _bm_placement_sums('placed_rows');

CREATE OR REPLACE MACRO _bm_placement_totals(units) AS TABLE
SELECT segment, cast_to_type(NULL, any_value(unit)) AS unit, _bm_count(sum(COLUMNS(* EXCLUDE (segment, unit)))) AS '\0'
FROM query_table(units)
GROUP BY segment;

-- Each cluster's contributions to the area, among the positives and among the negatives.
CREATE OR REPLACE MACRO _bm_area_parts(units) AS TABLE
SELECT
    c.segment,
    c.unit,
    _bm_ratio(c.positives, t.positives) AS positive_share,
    _bm_ratio(c.negatives, t.negatives) AS negative_share,
    -- A positive's placement counts the pairs in the wrong order.
    -_bm_ratio(_bm_contribution(c.positive_pairs, c.positives, _bm_ratio(t.positive_pairs, t.positives), t.positives), t.negatives) AS a,
    _bm_ratio(_bm_contribution(c.negative_pairs, c.negatives, _bm_ratio(t.negative_pairs, t.negatives), t.negatives), t.positives) AS b
FROM query_table(units) AS c JOIN _bm_placement_totals(units) AS t ON c.segment IS NOT DISTINCT FROM t.segment
WHERE _bm_is_cluster(c.unit, c.positives + c.negatives);

CREATE OR REPLACE MACRO _bm_unbiased(total, n_clusters) AS total * _bm_ratio(nullif(n_clusters, 0), n_clusters - 1);

-- From _bm_placement_sums.
CREATE OR REPLACE MACRO _bm_error_by_placements(units, weight_kind) AS TABLE
WITH of_clusters AS (
    SELECT
        segment,
        count(*) AS n_clusters,
        least(count_if(positive_share > 0), count_if(negative_share > 0)) AS fewest_clusters,
        _bm_ratio(1, greatest(sum(positive_share ** 2), sum(negative_share ** 2))) AS equal_clusters,
        _bm_unbiased(sum(a * a), count_if(positive_share > 0)) + _bm_unbiased(sum(b * b), count_if(negative_share > 0))
            + 2 * _bm_unbiased(sum(a * b), count(*)) AS variance
    FROM _bm_area_parts(units)
    GROUP BY segment
),
both_areas AS (
    SELECT *, _bm_share_of_pairs(right_a, positives, negatives) AS auc_a, _bm_share_of_pairs(right_b, positives, negatives) AS auc_b
    FROM _bm_placement_totals(units)
)
SELECT
    t.* EXCLUDE (unit),
    if(_bm_is_clustered(unit), sqrt(_bm_without_rounding(variance)), _bm_standard_error(
        auc_a - auc_b,
        _bm_ratio(positive_gaps, positives * negatives ** 2), positive_size,
        _bm_ratio(negative_gaps, negatives * positives ** 2), negative_size
    )) AS se,
    fewest_clusters::DOUBLE AS fewest_units,
    -- A cluster that holds most of a class hides its own error, and so leaves little freedom.
    if(_bm_is_clustered(unit), least(c.n_clusters - 1, equal_clusters * (equal_clusters - 1)), 'inf'::DOUBLE) AS freedom,
    _bm_n_clusters(unit, c.n_clusters) AS n_clusters
FROM _bm_with_sizes('both_areas', weight_kind) AS t LEFT JOIN of_clusters AS c ON t.segment IS NOT DISTINCT FROM c.segment;

-- One model's area, `auc_a`, with its error and `critical`. `units` holds the _bm_cluster_placements of `scored`.
CREATE OR REPLACE MACRO _bm_one_area(scored, units, weight_kind, confidence) AS TABLE
WITH independent AS NOT MATERIALIZED (FROM query_table(scored) WHERE NOT _bm_is_clustered(unit)),
errors AS (FROM _bm_error_by_steps('independent', weight_kind) UNION ALL BY NAME FROM _bm_error_by_placements(units, weight_kind))
FROM _bm_with_critical('errors', confidence);
