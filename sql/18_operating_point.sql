-- The best threshold of each segment.

-- The rates of which more is better, by each of their names.
CREATE OR REPLACE MACRO _bm_objectives() AS MAP {
    'tpr': 'tpr', 'tnr': 'tnr', 'ppv': 'ppv', 'npv': 'npv', 'accuracy': 'accuracy', 'balanced_accuracy': 'balanced_accuracy',
    'f1': 'f1', 'mcc': 'mcc', 'cohen_kappa': 'cohen_kappa', 'jaccard_index': 'jaccard_index', 'youden_j': 'youden_j',
    'markedness': 'markedness', 'lr_positive': 'lr_positive', 'diagnostic_odds_ratio': 'diagnostic_odds_ratio',
    'recall': 'tpr', 'sensitivity': 'tpr', 'specificity': 'tnr', 'precision': 'ppv'
};

-- At least `bound`, but for rounding, which in large costs and counts exceeds 1e-12.
CREATE OR REPLACE MACRO _bm_reaches(x, bound) AS x >= bound - greatest(1e-14 * abs(bound), 1e-12);

CREATE OR REPLACE MACRO _bm_meets(x, bound) AS bound IS NULL OR _bm_reaches(x, bound);

-- FROM operating_point(scored, label, score, maximize := 'recall', max_fpr := 0.01);
CREATE OR REPLACE MACRO operating_point(
    data, y_true, y_score, "by" := [], weight := [], maximize := NULL, fp_cost := NULL, fn_cost := NULL,
    min_tpr := NULL, max_fpr := NULL, min_ppv := NULL, max_selection_rate := NULL, max_selected := NULL
) AS TABLE
WITH scored AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_names("by", 'by', list_prepend('threshold', _bm_rate_columns()))
        AND _bm_check_choice(coalesce(maximize::VARCHAR, 'youden_j'), 'maximize', map_keys(_bm_objectives()))
        AND _bm_check_range(fp_cost, 'fp_cost', '[0, inf)', is_optional := true)
        AND _bm_check_range(fn_cost, 'fn_cost', '[0, inf)', is_optional := true)
        AND _bm_check_range(min_tpr, 'min_tpr', '[0, 1]', is_optional := true)
        AND _bm_check_range(max_fpr, 'max_fpr', '[0, 1]', is_optional := true)
        AND _bm_check_range(min_ppv, 'min_ppv', '[0, 1]', is_optional := true)
        AND _bm_check_range(max_selection_rate, 'max_selection_rate', '[0, 1]', is_optional := true)
        AND _bm_check_range(max_selected, 'max_selected', '[0, inf)', is_optional := true)
        AND _bm_refuse(
            (fp_cost IS NULL) <> (fn_cost IS NULL) OR (maximize IS NOT NULL AND fp_cost IS NOT NULL),
            'Pass either maximize, or both fp_cost and fn_cost.'
        )
        AND _bm_refuse(
            maximize IS NULL AND fp_cost IS NULL AND concat(min_tpr, max_fpr, min_ppv, max_selection_rate, max_selected) <> '',
            'A limit needs an objective: pass maximize, or fp_cost and fn_cost.'
        )
    )
),
candidates AS (
    SELECT
        *,
        CASE WHEN tp + fp + fn + tn > 0
            AND _bm_meets(r['tpr'], _bm_double(min_tpr))
            AND _bm_meets(-r['fpr'], -_bm_double(max_fpr))
            AND _bm_meets(r['ppv'], _bm_double(min_ppv))
            AND _bm_meets(-r['selection_rate'], -_bm_double(max_selection_rate))
            AND _bm_meets(-(tp + fp), -_bm_double(max_selected))
        THEN if(
            fp_cost IS NULL,
            struct_extract(r, coalesce(_bm_objectives()[maximize::VARCHAR], 'youden_j')),
            -(_bm_double(fp_cost) * fp + _bm_double(fn_cost) * fn)
        ) END AS objective
    FROM (SELECT *, _bm_rates(tp, fp, fn, tn) AS r FROM _bm_sweep('scored'))
),
-- The opening row stays, to keep a segment that has no best.
contenders AS (
    SELECT segment, shape, place, threshold, tp, fp, fn, tn,
        _bm_reaches(objective, max(objective) OVER (PARTITION BY segment)) AS is_best
    FROM candidates
    WHERE objective IS NOT NULL OR place = 1
),
winners AS (
    SELECT segment, any_value(shape) AS shape, arg_min(struct_pack(threshold, tp, fp, fn, tn), place) FILTER (is_best) AS best
    FROM contenders
    GROUP BY segment
),
described AS (
    SELECT *, _bm_rates(best['tp'], best['fp'], best['fn'], best['tn']) AS all_rates FROM winners
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), best['threshold'] AS threshold, unnest(all_rates)
    FROM described AS d
    ORDER BY d.segment ASC NULLS LAST
);
COMMENT ON MACRO TABLE operating_point IS
    'binmetrics: each segment''s best row of threshold_table, by a rate or by costs, within limits.';
