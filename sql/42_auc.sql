-- DeLong's interval for an AUC, and his paired test of two.
-- As shares of the other class, each class's placements average to the AUC or to one minus it, and their
-- variances give its standard error.

-- From the placements' mean and mean square in one class, of which it needs two rows.
-- Placements are at most 1, so a variance under 1e-14 is what rounding leaves of 0.
CREATE OR REPLACE MACRO _bm_variance_of_mean(mean, mean_square, size) AS
    CASE WHEN NOT _bm_reaches(1, size) THEN if(mean_square - mean ** 2 < 1e-14, 0, mean_square - mean ** 2) / (size - 1) END;

CREATE OR REPLACE MACRO _bm_standard_error(mean, positive_square, positive_size, negative_square, negative_size) AS
    sqrt(_bm_variance_of_mean(mean, positive_square, positive_size)
        + _bm_variance_of_mean(mean, negative_square, negative_size));

-- FROM auc_interval(scored, label, score, by := ['region']);
CREATE OR REPLACE MACRO auc_interval(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', ['roc_auc', 'se', 'low', 'high'])
    )
),
-- Of the share of the other class that a row is ranked wrongly against. A negative's square is what the steps below it add up to.
moments AS (
    SELECT
        segment,
        _bm_area_under_roc(fpr_before, fpr, gain) AS roc_auc,
        _bm_step_mean(((fpr_before + fpr) / 2) ** 2, gain) AS positive_square,
        _bm_step_mean(fpr_before * (2 - tpr - tpr_before)
            + (fpr - fpr_before) * (4 - 3 * tpr - tpr_before) / 4, gain) AS negative_square,
        _bm_size(any_value(positives), any_value(positive_squares), weight_kind) AS positive_size,
        _bm_size(any_value(negatives), any_value(negative_squares), weight_kind) AS negative_size
    FROM _bm_steps('checked')
    GROUP BY segment
),
errors AS (
    SELECT *, _bm_standard_error(1 - roc_auc, positive_square, positive_size, negative_square, negative_size) AS se
    FROM moments
),
results AS (
    SELECT segment, 1 AS place, roc_auc, se, _bm_clip(roc_auc - z * se, 0, 1) AS low, _bm_clip(roc_auc + z * se, 0, 1) AS high
    FROM errors, (SELECT _bm_critical_value(confidence) AS z)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE auc_interval IS
    'binmetrics: one row per segment with roc_auc and DeLong''s standard error and interval.';

-- FROM compare_auc(scored, label, score, old_score, by := ['region']);
CREATE OR REPLACE MACRO compare_auc(
    data, y_true, score_a, score_b, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        data, {given_label: _bm_label(y_true), given_a: _bm_double(score_a), given_b: _bm_double(score_b)}, weight, "by",
        _bm_check_label(y_true, 'y_true') AND _bm_check_score(score_a, 'score_a') AND _bm_check_score(score_b, 'score_b')
        AND _bm_check_weight(weight),
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_names("by", 'by', ['auc_a', 'auc_b', 'difference', 'se', 'low', 'high', 'z', 'p_value'])
    )
),
paired AS (
    SELECT
        segment,
        w,
        if(given_a IS NOT NULL AND given_b IS NOT NULL AND w > 0, given_label, NULL) AS label,
        if(label IS NULL, NULL, given_a) AS a,
        if(label IS NULL, NULL, given_b) AS b
    FROM checked
),
placed AS (
    SELECT *, _bm_placement(label, w, segment, a) AS in_a, _bm_placement(label, w, segment, b) AS in_b FROM paired
),
sums AS (
    SELECT
        segment,
        _bm_count_where(label, w) AS positives,
        _bm_count_where(NOT label, w) AS negatives,
        _bm_count_where(label, w * w) AS positive_squares,
        _bm_count_where(NOT label, w * w) AS negative_squares,
        _bm_count_where(NOT label, w * in_a) AS right_a,
        _bm_count_where(NOT label, w * in_b) AS right_b,
        _bm_count_where(label, w * (in_a - in_b) ** 2) AS positive_gaps,
        _bm_count_where(NOT label, w * (in_a - in_b) ** 2) AS negative_gaps
    FROM placed
    GROUP BY segment
),
areas AS (
    SELECT *, _bm_share_of_pairs(right_a, positives, negatives) AS auc_a, _bm_share_of_pairs(right_b, positives, negatives) AS auc_b
    FROM sums
),
errors AS (
    SELECT
        *,
        auc_a - auc_b AS difference,
        _bm_standard_error(
            auc_a - auc_b,
            _bm_ratio(positive_gaps, positives * negatives ** 2), _bm_size(positives, positive_squares, weight_kind),
            _bm_ratio(negative_gaps, negatives * positives ** 2), _bm_size(negatives, negative_squares, weight_kind)
        ) AS se
    FROM areas
),
results AS (
    SELECT
        segment,
        1 AS place,
        auc_a,
        auc_b,
        difference,
        se,
        _bm_clip(difference - critical * se, -1, 1) AS low,
        _bm_clip(difference + critical * se, -1, 1) AS high,
        _bm_ratio(difference, se) AS z,
        _bm_two_sided_p(_bm_ratio(difference, se)) AS p_value
    FROM errors, (SELECT _bm_critical_value(confidence) AS critical)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE compare_auc IS 'binmetrics: DeLong''s paired test of two scores, on the rows that have both.';
