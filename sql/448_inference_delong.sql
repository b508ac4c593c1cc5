-- The standard error of an AUC, or of the difference of two on the same rows. As shares of the other class, each
-- class's placements average to the AUC or to one minus it. Their variances give DeLong's standard error, and their
-- sums by cluster Obuchowski's. Both ways end in the same columns. `fewest_units` counts the independent rows, or the
-- clusters, of the class that has fewer.

-- Sampling weights may depend on the score. The variance of a weighted mean then follows the spread of the placements
-- under squared weights. Few rows can understate that, so it counts only where it is larger.

-- The variance of one class's `mean` placement, given its mean square. `by_squares` holds the same two under squared
-- weights, or is NULL. The class needs more than one row. Placements are at most 1, so a spread under 1e-14 is only
-- rounding, and counts as 0.
CREATE OR REPLACE MACRO _bm_variance_of_mean(mean, mean_square, by_squares, size) AS
    CASE WHEN NOT _bm_reaches(1, size) THEN _bm_let(
        mean_square - mean ** 2,
        lambda spread: if(spread < 1e-14, 0, spread / (size - 1) * _bm_let(
            greatest(_bm_ratio(by_squares[2] - 2 * mean * by_squares[1] + mean ** 2, spread), 1),
            lambda excess: excess * _bm_for_few_heavy_rows(excess, size)
        ))
    ) END;

-- Add the number of rows that each segment is worth, and each of its classes.
CREATE OR REPLACE MACRO _bm_with_sizes(totals, weight_kind) AS TABLE
SELECT *, sizes[1] AS positive_size, sizes[2] AS negative_size, sizes[3] AS n
FROM (
    SELECT *, list_transform(
        [
            (positives, positive_squares), (negatives, negative_squares),
            (positives + negatives, positive_squares + negative_squares)
        ],
        lambda sums: _bm_size(sums[1], sums[2], weight_kind)
    ) AS sizes
    FROM query_table(totals)
);

-- One step's part in the mean square of the negatives' placements. A negative's square is a sum over the steps below
-- it.
CREATE OR REPLACE MACRO _bm_negative_square(fpr_before, fpr, tpr_before, tpr) AS
    fpr_before * (2 - tpr - tpr_before) + (fpr - fpr_before) * (4 - 3 * tpr - tpr_before) / 4;

-- One model on independent rows needs no more than the steps of its curve.
-- Here a placement is the share of the other class that a row is ranked wrongly against.
CREATE OR REPLACE MACRO _bm_error_by_steps(steps, weight_kind) AS TABLE
WITH moments AS (
    SELECT
        segment,
        any_value(COLUMNS(['positives', 'negatives', 'positive_squares', 'negative_squares', 'n_missing'])),
        _bm_area_under_roc(fpr_before, fpr, gain) AS auc_a,
        _bm_step_mean(placement ** 2, gain) AS positive_square,
        _bm_step_mean(_bm_negative_square(fpr_before, fpr, tpr_before, tpr), gain) AS negative_square,
        CASE WHEN _bm_is_sampled(any_value(gain), weight_kind) THEN [
            [_bm_step_mean(placement, squared_gain), _bm_step_mean(placement ** 2, squared_gain)],
            [
                _bm_step_mean(squared_fpr_before + squared_fpr, gain) / 2,
                _bm_step_mean(_bm_negative_square(squared_fpr_before, squared_fpr, tpr_before, tpr), gain)
            ]
        ] END AS by_squares
    FROM (SELECT *, (fpr_before + fpr) / 2 AS placement FROM query_table(steps))
    GROUP BY segment
)
SELECT
    * EXCLUDE (by_squares),
    sqrt(
        _bm_variance_of_mean(1 - auc_a, positive_square, by_squares[1], positive_size)
        + _bm_variance_of_mean(1 - auc_a, negative_square, by_squares[2], negative_size)
    ) AS se,
    least(positive_size, negative_size)::DOUBLE AS fewest_units,
    'inf'::DOUBLE AS freedom
FROM _bm_with_sizes('moments', weight_kind);

-- Sum the two models' placements, `in_a` and `in_b`, by segment and unit. For one model, `in_b` is 0. `gap` is their
-- difference as a share of the other class, or NULL where no moments under squared weights are needed.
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
    _bm_count_where(NOT label, w * (in_a - in_b) ** 2) AS negative_gaps,
    sum(if(label, w * w * gap, NULL)) AS positive_moment_1,
    sum(if(label, w * w * gap * gap, NULL)) AS positive_moment_2,
    sum(if(label, NULL, w * w * gap)) AS negative_moment_1,
    sum(if(label, NULL, w * w * gap * gap)) AS negative_moment_2
FROM query_table(placed)
GROUP BY segment, unit;

-- Sum one model's placements by cluster. Without clusters this has no rows.
CREATE OR REPLACE MACRO _bm_cluster_placements(scored) AS TABLE
WITH placed_rows AS (
    SELECT *, _bm_placement(label, w, segment, score) AS in_a, 0::DOUBLE AS in_b, NULL::DOUBLE AS gap
    FROM query_table(scored)
    WHERE _bm_is_clustered(unit)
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
    -_bm_ratio(
        _bm_contribution(c.positive_pairs, c.positives, _bm_ratio(t.positive_pairs, t.positives), t.positives),
        t.negatives
    ) AS a,
    _bm_ratio(
        _bm_contribution(c.negative_pairs, c.negatives, _bm_ratio(t.negative_pairs, t.negatives), t.negatives),
        t.positives
    ) AS b
FROM query_table(units) AS c JOIN _bm_placement_totals(units) AS t ON c.segment IS NOT DISTINCT FROM t.segment
WHERE _bm_is_cluster(c.unit, c.positives + c.negatives);

CREATE OR REPLACE MACRO _bm_unbiased(total, n_clusters) AS total * _bm_ratio(nullif(n_clusters, 0), n_clusters - 1);

CREATE OR REPLACE MACRO _bm_by_squares(moments, squares, weight_kind) AS
    if(_bm_is_sampled(squares, weight_kind), list_transform(moments, lambda moment: _bm_ratio(moment, squares)), NULL);

-- Each segment's areas, and the standard error of their difference, from the units of _bm_placement_sums.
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
    SELECT
        *, _bm_share_of_pairs(right_a, positives, negatives) AS auc_a,
        _bm_share_of_pairs(right_b, positives, negatives) AS auc_b
    FROM _bm_placement_totals(units)
)
SELECT
    t.* EXCLUDE (unit),
    if(_bm_is_clustered(unit), sqrt(_bm_without_rounding(variance)), sqrt(
        _bm_variance_of_mean(
            auc_b - auc_a, _bm_ratio(positive_gaps, positives * negatives ** 2),
            _bm_by_squares([positive_moment_1, positive_moment_2], positive_squares, weight_kind), positive_size
        ) + _bm_variance_of_mean(
            auc_a - auc_b, _bm_ratio(negative_gaps, negatives * positives ** 2),
            _bm_by_squares([negative_moment_1, negative_moment_2], negative_squares, weight_kind), negative_size
        )
    )) AS se,
    fewest_clusters::DOUBLE AS fewest_units,
    -- A cluster that holds most of a class hides its own error, so the degrees of freedom are cut.
    if(
        _bm_is_clustered(unit), least(c.n_clusters - 1, equal_clusters * (equal_clusters - 1)), 'inf'::DOUBLE
    ) AS freedom,
    _bm_n_clusters(unit, c.n_clusters) AS n_clusters
FROM _bm_with_sizes('both_areas', weight_kind) AS t
LEFT JOIN of_clusters AS c ON t.segment IS NOT DISTINCT FROM c.segment;

-- The steps of the ROC curve if the rows have no clusters. With clusters this has no rows.
CREATE OR REPLACE MACRO _bm_independent_steps(scored) AS TABLE
WITH independent AS NOT MATERIALIZED (FROM query_table(scored) WHERE NOT _bm_is_clustered(unit))
FROM _bm_steps('independent');

-- One model's area, `auc_a`, with its error and `critical`, from _bm_independent_steps and _bm_cluster_placements.
CREATE OR REPLACE MACRO _bm_one_area(steps, units, weight_kind, confidence) AS TABLE
WITH errors AS (
    FROM _bm_error_by_steps(steps, weight_kind) UNION ALL BY NAME FROM _bm_error_by_placements(units, weight_kind)
)
FROM _bm_with_critical('errors', confidence);
