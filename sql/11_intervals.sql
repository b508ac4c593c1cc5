-- Intervals for the rates that are proportions, and paired comparisons of two models' rates.

-- The sum of those of the four counts that `cells` names.
CREATE OR REPLACE MACRO _bm_sum_of(cells, tp, fp, fn, tn) AS
    (if('tp' IN cells, tp, 0) + if('fn' IN cells, fn, 0)) + (if('fp' IN cells, fp, 0) + if('tn' IN cells, tn, 0));

-- From _bm_segment_counts, a row per proportion with `metric`, its `place` in the catalog, `value`,
-- its denominator as the `total` weight, and `n`, the rows that this is worth.
CREATE OR REPLACE MACRO _bm_proportions(counts, weight_kind) AS TABLE
WITH rates AS (
    SELECT * EXCLUDE (tp, fp, fn, tn, all_rates), unnest(all_rates)
    FROM (SELECT *, _bm_rates(tp, fp, fn, tn) AS all_rates FROM query_table(counts))
),
catalog AS (
    SELECT unnest(rate), place FROM unnest(_bm_catalog()) WITH ORDINALITY AS listed(rate, place)
),
totals AS (
    SELECT *, _bm_sum_of(denominator, tp, fp, fn, tn) AS total,
        _bm_sum_of(denominator, squares[1], squares[2], squares[3], squares[4]) AS total_of_squares
    FROM rates UNPIVOT INCLUDE NULLS (value FOR metric IN (COLUMNS(_bm_rate_names())))
    JOIN catalog ON metric = name AND denominator IS NOT NULL
)
SELECT *, _bm_size(total, total_of_squares, weight_kind) AS n FROM totals;

CREATE OR REPLACE MACRO _bm_determinant(tp, fp, fn, tn) AS _bm_product(tp, tn) - _bm_product(fp, fn);

-- FROM rate_intervals(scored, label, score, threshold := 0.5, by := ['region']);
CREATE OR REPLACE MACRO rate_intervals(
    data, y_true, y_pred, "by" := [], threshold := {omitted: true}, weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH counts AS (
    FROM _bm_segment_counts(
        data, y_true, y_pred, threshold, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', ['metric', 'n', 'value', 'low', 'high'])
    )
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), metric, n, unnest(_bm_wilson(value, n, z))
    FROM _bm_proportions('counts', weight_kind) AS p, (SELECT _bm_critical_value(confidence) AS z)
    ORDER BY p.segment ASC NULLS LAST, p.place ASC
);
COMMENT ON MACRO TABLE rate_intervals IS
    'binmetrics: one row per segment and proportion with its denominator and Wilson interval.';

-- Phi, with Newcombe's continuity correction where it is positive.
CREATE OR REPLACE MACRO _bm_paired_correlation(phi, determinant, n) AS
    coalesce(phi * if(determinant > 0, greatest(1 - _bm_ratio(n, 2 * determinant), 0), 1), 0);

-- FROM compare_rates(scored, label, score >= 0.5, old_score >= 0.5, by := ['region']);
CREATE OR REPLACE MACRO compare_rates(
    data, y_true, pred_a, pred_b, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95
) AS TABLE
WITH cells AS (
    SELECT segment, any_value(shape) AS shape, label, a, b, _bm_count(sum(w)) AS total, sum(_bm_product(w, w)) AS squares
    FROM _bm_rows(
        data, {label: _bm_label(y_true), a: _bm_label(pred_a), b: _bm_label(pred_b)}, weight, "by",
        _bm_check_label(y_true, 'y_true') AND _bm_check_label(pred_a, 'pred_a') AND _bm_check_label(pred_b, 'pred_b')
        AND _bm_check_weight(weight),
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_names("by", 'by', ['metric', 'n', 'value_a', 'value_b', 'difference', 'low', 'high', 'p_value'])
    )
    GROUP BY segment, label, a, b
),
-- The models' confusion table against each other, in which a stands for the label.
events AS (
    SELECT
        *,
        unnest(range(4)) AS place,
        unnest(['tpr', 'fpr', 'accuracy', 'selection_rate']) AS metric,
        unnest([
            if(label, _bm_cell(a, b, []), NULL),
            if(NOT label, _bm_cell(a, b, []), NULL),
            _bm_cell(a = label, b = label, []),
            if(label IS NOT NULL, _bm_cell(a, b, []), NULL)
        ]) AS cell
    FROM cells
),
agreement AS (
    SELECT
        segment,
        place,
        metric,
        any_value(shape) AS shape,
        _bm_count_where(cell = 3, total) AS both_models,
        _bm_count_where(cell = 2, total) AS only_a,
        _bm_count_where(cell = 1, total) AS only_b,
        _bm_count_where(cell = 0, total) AS neither,
        _bm_count_where(cell >= 0, total) AS all_cells,
        _bm_count_where(cell >= 0, squares) AS all_squares
    FROM events
    GROUP BY segment, place, metric
),
sized AS (
    SELECT *, _bm_size(all_cells, all_squares, weight_kind) AS n
    FROM agreement
),
estimates AS (
    SELECT
        *,
        _bm_ratio(n, all_cells) AS scale,
        _bm_wilson(_bm_prevalence(both_models, only_b, only_a, neither), n, z) AS a,
        _bm_wilson(_bm_selection_rate(both_models, only_b, only_a, neither), n, z) AS b,
        _bm_paired_correlation(
            _bm_mcc(both_models, only_b, only_a, neither), _bm_determinant(both_models, only_b, only_a, neither) * scale * scale, n
        ) AS phi
    FROM sized, (SELECT _bm_critical_value(confidence) AS z)
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT
        unnest(_bm_columns(segment, shape)),
        metric,
        n,
        a['value'] AS value_a,
        b['value'] AS value_b,
        a['value'] - b['value'] AS difference,
        _bm_difference_low(a, b, phi) AS low,
        0 - _bm_difference_low(b, a, phi) AS high,
        _bm_two_sided_p((only_a - only_b) * sqrt(_bm_ratio(scale, only_a + only_b))) AS p_value
    FROM estimates AS e
    ORDER BY e.segment ASC NULLS LAST, e.place ASC
);
COMMENT ON MACRO TABLE compare_rates IS
    'binmetrics: two models'' tpr, fpr, accuracy and selection_rate on the same rows, with Newcombe''s paired interval and McNemar''s test.';
