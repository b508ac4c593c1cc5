-- Intervals for the rates that are proportions, and paired comparisons of two models' rates.

-- FROM rate_intervals(scored, label, score, threshold := 0.5, by := ['region']);
CREATE OR REPLACE MACRO rate_intervals(
    data, y_true, y_pred, "by" := [], threshold := {omitted: true}, weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        data, y_true, y_pred, threshold, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', ['metric', 'n', 'value', 'low', 'high'])
    )
),
counts AS (FROM _bm_segment_counts('checked')),
sized AS (SELECT *, _bm_size(total, total_of_squares, weight_kind) AS n FROM _bm_proportions('counts')),
results AS (
    SELECT segment, place, metric, n, unnest(_bm_wilson(value, n, z)) FROM sized, (SELECT _bm_critical_value(confidence) AS z)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE rate_intervals IS
    'binmetrics: one row per segment and proportion with its denominator and Wilson interval.';

CREATE OR REPLACE MACRO _bm_determinant(tp, fp, fn, tn) AS _bm_product(tp, tn) - _bm_product(fp, fn);

-- Phi, with Newcombe's continuity correction where it is positive.
CREATE OR REPLACE MACRO _bm_paired_correlation(phi, determinant, n) AS
    coalesce(phi * if(determinant > 0, greatest(1 - _bm_ratio(n, 2 * determinant), 0), 1), 0);

-- FROM compare_rates(scored, label, score >= 0.5, old_score >= 0.5, by := ['region']);
CREATE OR REPLACE MACRO compare_rates(
    data, y_true, pred_a, pred_b, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        data, {label: _bm_label(y_true), a: _bm_label(pred_a), b: _bm_label(pred_b)}, weight, "by",
        _bm_check_label(y_true, 'y_true') AND _bm_check_label(pred_a, 'pred_a') AND _bm_check_label(pred_b, 'pred_b')
        AND _bm_check_weight(weight),
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_names("by", 'by', ['metric', 'n', 'value_a', 'value_b', 'difference', 'low', 'high', 'p_value'])
    )
),
cells AS (
    SELECT segment, label, a, b, _bm_count(sum(w)) AS total, sum(_bm_product(w, w)) AS squares
    FROM checked
    GROUP BY segment, label, a, b
),
-- For each metric, whether a row counts, and whether it is an event for each model.
events AS (
    SELECT segment, total, squares, unnest([
        {place: 1, metric: 'tpr', counts: label, in_a: a, in_b: b},
        {place: 2, metric: 'fpr', counts: NOT label, in_a: a, in_b: b},
        {place: 3, metric: 'accuracy', counts: label IS NOT NULL, in_a: a = label, in_b: b = label},
        {place: 4, metric: 'selection_rate', counts: label IS NOT NULL, in_a: a, in_b: b}
    ], recursive := true)
    FROM cells
),
agreement AS (
    SELECT
        segment,
        place,
        metric,
        _bm_count_where(counts AND in_a AND in_b, total) AS both_models,
        _bm_count_where(counts AND in_a AND NOT in_b, total) AS only_a,
        _bm_count_where(counts AND in_b AND NOT in_a, total) AS only_b,
        _bm_count_where(counts AND NOT in_a AND NOT in_b, total) AS neither,
        _bm_count_where(counts AND in_a IS NOT NULL AND in_b IS NOT NULL, squares) AS all_squares
    FROM events
    GROUP BY segment, place, metric
),
sized AS (
    SELECT *, _bm_size(all_cells, all_squares, weight_kind) AS n
    FROM (SELECT *, (both_models + only_a) + (only_b + neither) AS all_cells FROM agreement)
),
-- `scale` turns weights into the rows that they are worth.
estimates AS (
    SELECT
        *,
        _bm_ratio(n, all_cells) AS scale,
        _bm_wilson(_bm_share(both_models + only_a, only_b + neither), n, z) AS a,
        _bm_wilson(_bm_share(both_models + only_b, only_a + neither), n, z) AS b,
        _bm_paired_correlation(
            _bm_mcc(both_models, only_b, only_a, neither), _bm_determinant(both_models, only_b, only_a, neither) * scale * scale, n
        ) AS phi
    FROM sized, (SELECT _bm_critical_value(confidence) AS z)
),
results AS (
    SELECT
        segment,
        place,
        metric,
        n,
        a['value'] AS value_a,
        b['value'] AS value_b,
        a['value'] - b['value'] AS difference,
        _bm_difference_low(a, b, phi) AS low,
        _bm_difference_high(a, b, phi) AS high,
        _bm_two_sided_p((only_a - only_b) * sqrt(_bm_ratio(scale, only_a + only_b))) AS p_value
    FROM estimates
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE compare_rates IS
    'binmetrics: two models'' tpr, fpr, accuracy and selection_rate on the same rows, with Newcombe''s paired interval and McNemar''s test.';
