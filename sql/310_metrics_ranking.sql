-- How well scores rank positives above negatives: the areas, KS and the equal error rate.

CREATE OR REPLACE MACRO _bm_gini(auc) AS 2 * auc - 1;

-- The mean distance from a step of the ROC curve to `max_fpr`, where any part past `max_fpr` counts as 0.
CREATE OR REPLACE MACRO _bm_partial_width(fpr_before, fpr, max_fpr) AS
    CASE
        WHEN fpr_before >= max_fpr THEN 0
        WHEN fpr <= max_fpr THEN max_fpr - (fpr_before + fpr) / 2
        ELSE (max_fpr - fpr_before) ** 2 / (2 * (fpr - fpr_before))
    END;

-- A partial area rescaled so that chance is 0.5 and a perfect ranking 1.
CREATE OR REPLACE MACRO _bm_mcclish(area, max_fpr) AS
    _bm_clip((1 + (area - max_fpr ** 2 / 2) / (max_fpr - max_fpr ** 2 / 2)) / 2, 0, 1);

CREATE OR REPLACE MACRO _bm_check_area_end(max_fpr) AS
    _bm_check_option(
        max_fpr, 'max_fpr', (TRY_CAST(max_fpr AS DOUBLE) > 0 AND TRY_CAST(max_fpr AS DOUBLE) <= 1), 'in (0, 1]'
    );

-- The largest abs(tpr - fpr) along one step. The largest over all steps is KS.
CREATE OR REPLACE MACRO _bm_widest_gap(fpr_before, fpr, tpr_before, tpr) AS
    greatest(tpr - fpr, fpr_before - tpr_before);

-- The lowest value of max(far, frr) along one step. The lowest over all steps is the equal error rate.
CREATE OR REPLACE MACRO _bm_least_worse_error(fpr_before, fpr, tpr_before, tpr) AS
    CASE WHEN fpr IS NOT NULL THEN greatest(
        _bm_ratio(
            fpr_before * (tpr - tpr_before) + (1 - tpr_before) * (fpr - fpr_before), fpr - fpr_before + tpr - tpr_before
        ),
        fpr_before,
        1 - tpr
    ) END;

CREATE OR REPLACE MACRO auc_table(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, max_fpr := NULL, prevalence := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_area_end(max_fpr) AND _bm_check_prevalence(prevalence)
        AND _bm_check_names("by", 'by', [
            'n', 'n_missing', 'positives', 'negatives', 'roc_auc',
            'average_precision', 'gini', 'ks', 'eer', 'partial_auc'
        ])
    )
),
areas AS (
    SELECT
        segment,
        1 AS place,
        any_value(positives) + any_value(negatives) AS n,
        any_value(n_missing) AS n_missing,
        any_value(positives) AS positives,
        any_value(negatives) AS negatives,
        _bm_area_under_roc(fpr_before, fpr, gain) AS roc_auc,
        _bm_clip(_bm_step_mean(stated_ppv, gain), 0, 1) AS average_precision,
        _bm_gini(roc_auc) AS gini,
        _bm_clip(max(_bm_widest_gap(fpr_before, fpr, tpr_before, tpr)), 0, 1) AS ks,
        _bm_clip(min(_bm_least_worse_error(fpr_before, fpr, tpr_before, tpr)), 0, 1) AS eer,
        _bm_mcclish(
            _bm_step_mean(_bm_partial_width(fpr_before, fpr, _bm_double(max_fpr)), gain), _bm_double(max_fpr)
        ) AS partial_auc
    FROM (
        SELECT *, if(_bm_is_stated(prevalence), _bm_share(stated * tpr, (1 - stated) * fpr), ppv) AS stated_ppv
        FROM (SELECT *, TRY_CAST(prevalence AS DOUBLE) AS stated FROM _bm_steps('checked'))
    )
    GROUP BY segment
),
results AS (
    SELECT * EXCLUDE (whole_size) REPLACE (
        _bm_pick(_bm_is_stated(prevalence), TRY_CAST(prevalence AS DOUBLE) * whole_size, positives) AS positives,
        _bm_pick(_bm_is_stated(prevalence), (1 - TRY_CAST(prevalence AS DOUBLE)) * whole_size, negatives) AS negatives
    )
    FROM (SELECT *, if(positives > 0 AND negatives > 0, n, NULL) AS whole_size FROM areas)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE auc_table IS
    $$binmetrics: One row per segment with its sizes, roc_auc, average_precision, gini, ks, eer and partial_auc, also
    for weights and for data beyond memory.
    Example: FROM auc_table('scored', label, score, by := ['region'], weight := amount, max_fpr := 0.1)$$;

-- The aggregates hold each group in memory. Without weights, the two areas follow from positions alone, which takes
-- less time than listing the steps.

-- Once rows are sorted, their scores only tell which neighbours tie. So an item is one integer, which DuckDB lists
-- faster than a struct: the score's hash, with the label as its last bit. Two scores share those 63 bits once in 1e19.
CREATE OR REPLACE MACRO _bm_item(label, score) AS (hash(score) | 1::UBIGINT) - (NOT label)::UBIGINT;

CREATE OR REPLACE MACRO _bm_is_positive_item(item) AS item & 1::UBIGINT = 1;

CREATE OR REPLACE MACRO _bm_items_tie(a, b) AS xor(a, b) <= 1;

-- Count the pairs of a positive and a negative that tie. A run is the sorted items of one score and class.
CREATE OR REPLACE MACRO _bm_tied_pairs(rising) AS
    _bm_let(
        list_filter(
            rising, lambda item, nth: _bm_items_tie(item, rising[nth - 1]) OR _bm_items_tie(item, rising[nth + 1])
        ),
        lambda items: _bm_let(
            list_filter(range(len(items) + 1), lambda place: items[place] IS DISTINCT FROM items[place + 1]),
            lambda run_ends: coalesce(list_sum(list_transform(run_ends, lambda place, nth: CASE
                WHEN _bm_items_tie(items[place], items[place + 1])
                    THEN (place - run_ends[nth - 1]) * (run_ends[nth + 1] - place)
            END)), 0)
        )
    );

-- The AUC follows from the positives' rank sum, as in the Mann-Whitney test. The order makes a tied pair count as lost,
-- so half of those are added.
CREATE OR REPLACE MACRO _bm_auc_by_rank(y_true, y_score) AS
    _bm_let(
        list(_bm_item(_bm_label(y_true), _bm_double(y_score)) ORDER BY _bm_double(y_score) ASC, _bm_label(y_true) DESC)
            FILTER (y_true IS NOT NULL AND y_score IS NOT NULL),
        lambda rising: _bm_let(
            list_where(range(1, len(rising) + 1), list_transform(rising, lambda item: _bm_is_positive_item(item))),
            lambda ranks: _bm_ratio(
                2 * list_sum(ranks) - len(ranks) * (len(ranks) + 1) + _bm_tied_pairs(rising),
                2 * len(ranks) * (len(rising) - len(ranks))
            )
        )
    );

CREATE OR REPLACE MACRO roc_auc(y_true, y_score, weight := {omitted: true}, max_fpr := NULL) AS
    CASE WHEN _bm_check_area_end(max_fpr) AND _bm_check_group(y_true, y_score, weight) THEN CASE
        WHEN _bm_is_unweighted_group(weight) AND max_fpr IS NULL THEN _bm_auc_by_rank(y_true, y_score)
        -- The whole area is the partial one up to 1.
        ELSE _bm_let(_bm_listed_steps(y_true, y_score, weight, coalesce(_bm_double(max_fpr), 1)), lambda steps: _bm_let(
            _bm_listed_mean(steps, list_transform(
                steps, lambda s: s['gain'] * _bm_partial_width(s['fpr_before'], s['fpr'], s['option'])
            )),
            lambda area: _bm_mcclish(area, steps[1]['option'])
        ))
    END END;
COMMENT ON MACRO roc_auc IS
    $$binmetrics: The chance that a positive outscores a negative, or with max_fpr the standardised partial area,
    computed in memory (for larger data, use auc_table).
    Example: SELECT region, roc_auc(label, score, weight := amount) FROM scored GROUP BY ROLLUP (region)$$;

CREATE OR REPLACE MACRO gini(y_true, y_score, weight := {omitted: true}) AS _bm_gini(roc_auc(y_true, y_score, weight));
COMMENT ON MACRO gini IS
    $$binmetrics: The Gini coefficient, 2 * roc_auc - 1, computed in memory (for larger data, use auc_table).
    Example: SELECT region, gini(label, score) FROM scored GROUP BY region$$;

-- The list has the scores from the highest down, with NULL for a negative, which comes first in its tie.
CREATE OR REPLACE MACRO _bm_precision_by_rank(y_true, y_score) AS
    _bm_let(
        list(if(_bm_label(y_true), _bm_double(y_score), NULL) ORDER BY _bm_double(y_score) DESC, _bm_label(y_true) ASC)
            FILTER (y_true IS NOT NULL AND y_score IS NOT NULL),
        lambda scores: _bm_let(
            list_filter(range(1, len(scores) + 1), lambda place: scores[place] IS NOT NULL),
            lambda places: _bm_let(_bm_step_tps(scores, places), lambda tps: _bm_ratio(
                list_sum(list_transform(
                    tps, lambda tp, nth: (tp - coalesce(tps[nth - 1], 0)) * _bm_ratio(tp, places[tp])
                )),
                len(places)
            ))
        )
    );

CREATE OR REPLACE MACRO average_precision(y_true, y_score, weight := {omitted: true}) AS
    CASE WHEN _bm_check_group(y_true, y_score, weight) THEN CASE
        WHEN _bm_is_unweighted_group(weight) THEN _bm_precision_by_rank(y_true, y_score)
        ELSE _bm_clip_share(_bm_let(
            _bm_listed_steps(y_true, y_score, weight),
            lambda steps: _bm_listed_mean(steps, list_transform(steps, lambda s: s['gain'] * s['ppv']))
        ))
    END END;
COMMENT ON MACRO average_precision IS
    $$binmetrics: The area under the precision-recall curve, computed in memory (for larger data, use auc_table).
    Example: SELECT region, average_precision(label, score) FROM scored GROUP BY region$$;

CREATE OR REPLACE MACRO ks(y_true, y_score, weight := {omitted: true}) AS
    CASE WHEN _bm_check_group(y_true, y_score, weight) THEN _bm_clip_share(list_max(list_transform(
        _bm_listed_steps(y_true, y_score, weight),
        lambda s: _bm_widest_gap(s['fpr_before'], s['fpr'], s['tpr_before'], s['tpr'])
    ))) END;
COMMENT ON MACRO ks IS
    $$binmetrics: The Kolmogorov-Smirnov statistic, the largest abs(tpr - fpr) at any threshold, computed in memory (for
    larger data, use auc_table).
    Example: SELECT region, ks(label, score) FROM scored GROUP BY ROLLUP (region)$$;

CREATE OR REPLACE MACRO eer(y_true, y_score, weight := {omitted: true}) AS
    CASE WHEN _bm_check_group(y_true, y_score, weight) THEN _bm_clip_share(list_min(list_transform(
        _bm_listed_steps(y_true, y_score, weight),
        lambda s: _bm_least_worse_error(s['fpr_before'], s['fpr'], s['tpr_before'], s['tpr'])
    ))) END;
COMMENT ON MACRO eer IS
    $$binmetrics: The equal error rate, where far = frr on the interpolated ROC curve, computed in memory (for larger
    data, use auc_table).
    Example: SELECT region, eer(label, score) FROM scored GROUP BY region$$;
