-- The best threshold of each segment.

CREATE OR REPLACE MACRO _bm_objectives() AS list_filter(_bm_catalog(), lambda rate: rate['better'] = 'higher');

-- Neighbouring thresholds share most of their rounding, so objectives can be told apart more finely than sums.
CREATE OR REPLACE MACRO _bm_is_best(objective, best) AS objective >= best - 1e-12 * greatest(abs(best), 1);

-- As a share of the cost of flagging nobody, which frees it of the scale of weights and costs.
CREATE OR REPLACE MACRO _bm_relative_cost(fp, fn, positives, fp_cost, fn_cost) AS
    CASE WHEN fn_cost > 0 AND positives > 0 THEN (fp_cost / fn_cost * fp + fn) / positives ELSE 0 END;

CREATE OR REPLACE MACRO _bm_is_within(x, bound) AS bound IS NULL OR _bm_reaches(bound, x);

-- FROM operating_point(scored, label, score, maximize := 'recall', max_fpr := 0.01);
CREATE OR REPLACE MACRO operating_point(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, maximize := NULL, fp_cost := NULL, fn_cost := NULL,
    min_tpr := NULL, max_fpr := NULL, min_ppv := NULL, max_selection_rate := NULL, max_selected := NULL, min_npv := NULL
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_names("by", 'by', ['threshold', 'n_missing'] || _bm_rate_columns())
        AND _bm_check_choice(coalesce(maximize::VARCHAR, 'youden_j'), 'maximize', _bm_all_names_of(_bm_objectives()))
        AND _bm_check_size(fp_cost, 'fp_cost')
        AND _bm_check_size(fn_cost, 'fn_cost')
        AND _bm_check_share(min_tpr, 'min_tpr')
        AND _bm_check_share(max_fpr, 'max_fpr')
        AND _bm_check_share(min_ppv, 'min_ppv')
        AND _bm_check_share(max_selection_rate, 'max_selection_rate')
        AND _bm_check_size(max_selected, 'max_selected')
        AND _bm_check_share(min_npv, 'min_npv')
        AND _bm_refuse(
            (fp_cost IS NULL) <> (fn_cost IS NULL) OR (maximize IS NOT NULL AND fp_cost IS NOT NULL),
            'Pass either maximize, or both fp_cost and fn_cost.'
        )
        AND _bm_refuse(
            maximize IS NULL AND fp_cost IS NULL AND concat(min_tpr, max_fpr, min_ppv, max_selection_rate, max_selected, min_npv) <> '',
            'A limit needs an objective: pass maximize, or fp_cost and fn_cost.'
        )
    )
),
-- A score that only negatives have is no better than the one above it, unless a rate is undefined until then.
candidates AS (
    SELECT
        *,
        CASE WHEN positives + negatives > 0
            -- A lower limit is one on what is missing, so that 1 allows no error at all.
            AND _bm_is_within(1 - _bm_tpr(tp, fp, fn, tn), 1 - _bm_double(min_tpr))
            AND _bm_is_within(_bm_fpr(tp, fp, fn, tn), _bm_double(max_fpr))
            AND _bm_is_within(1 - _bm_ppv(tp, fp, fn, tn), 1 - _bm_double(min_ppv))
            AND _bm_is_within(1 - _bm_npv(tp, fp, fn, tn), 1 - _bm_double(min_npv))
            AND _bm_is_within(_bm_selection_rate(tp, fp, fn, tn), _bm_double(max_selection_rate))
            AND _bm_is_within(tp + fp, _bm_double(max_selected))
        THEN if(
            fp_cost IS NULL,
            struct_extract(_bm_rates(tp, fp, fn, tn), coalesce(_bm_first_name(maximize::VARCHAR), 'youden_j')),
            -_bm_relative_cost(fp, fn, positives, _bm_double(fp_cost), _bm_double(fn_cost))
        ) END AS objective
    FROM _bm_sweep('checked', only_steps := true, with_first_error := true)
),
-- The opening row stays, to keep a segment that has no best.
contenders AS (
    SELECT segment, place, threshold, tp, fp, fn, tn, n_missing,
        _bm_is_best(objective, max(objective) OVER (PARTITION BY segment)) AS is_best
    FROM candidates
    WHERE objective IS NOT NULL OR place = 0
),
winners AS (
    SELECT segment, arg_min(struct_pack(threshold, tp, fp, fn, tn), place) FILTER (is_best) AS best, any_value(n_missing) AS n_missing
    FROM contenders
    GROUP BY segment
),
results AS (
    SELECT
        segment, 1 AS place, best['threshold'] AS threshold, unnest(all_rates), n_missing,
        _bm_double(fp_cost) * best['fp'] + _bm_double(fn_cost) * best['fn'] AS cost
    FROM (SELECT *, _bm_rates(best['tp'], best['fp'], best['fn'], best['tn']) AS all_rates FROM winners)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE operating_point IS
    'binmetrics: each segment''s best row of threshold_table, by a rate or by costs, within limits.';
