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
    data, y_true, y_score, "by" := [], weight := {omitted: true}, max_fpr := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_option(max_fpr, 'max_fpr', (_bm_double(max_fpr) > 0 AND _bm_double(max_fpr) <= 1), 'in (0, 1]')
        AND _bm_check_names("by", 'by', [
            'n', 'n_missing', 'positives', 'negatives', 'roc_auc',
            'average_precision', 'gini', 'ks', 'eer', 'partial_auc'
        ])
    )
),
results AS (
    SELECT
        segment,
        1 AS place,
        any_value(positives) + any_value(negatives) AS n,
        any_value(n_missing) AS n_missing,
        any_value(positives) AS positives,
        any_value(negatives) AS negatives,
        _bm_area_under_roc(fpr_before, fpr, gain) AS roc_auc,
        _bm_clip(_bm_step_mean(ppv, gain), 0, 1) AS average_precision,
        _bm_gini(roc_auc) AS gini,
        _bm_clip(max(greatest(tpr - fpr, fpr_before - tpr_before)), 0, 1) AS ks,
        _bm_clip(min(_bm_least_worse_error(fpr_before, fpr, tpr_before, tpr)), 0, 1) AS eer,
        _bm_mcclish(
            _bm_step_mean(_bm_partial_width(fpr_before, fpr, _bm_double(max_fpr)), gain), _bm_double(max_fpr)
        ) AS partial_auc
    FROM _bm_steps('checked')
    GROUP BY segment
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE auc_table IS
    $$binmetrics: One row per segment with its sizes, roc_auc, average_precision, gini, ks, eer and partial_auc, also
    for weights and for data beyond memory.
    Example: FROM auc_table('scored', label, score, by := ['region'], weight := amount, max_fpr := 0.1)$$;

-- The aggregates below sort each group as a list in memory, and take no weight.

CREATE OR REPLACE MACRO _bm_is_usable(y_true, y_score) AS
    CASE WHEN _bm_check_scored_row(y_true, y_score, []) THEN y_true IS NOT NULL AND y_score IS NOT NULL END;

-- The sum of the positions at which `labels` is true.
CREATE OR REPLACE MACRO _bm_rank_sum(labels) AS
    list_sum(list_transform(labels, lambda label, i: label::BIGINT * i))::DOUBLE;

-- The AUC follows from the positives' rank sum, as in the Mann-Whitney test. Ties are broken once for the positives and
-- once against them, so that they count half.
CREATE OR REPLACE MACRO roc_auc(y_true, y_score) AS
    _bm_let(
        {
            steady: count(_bm_check_steady_row(y_true, y_score)),
            best: list(_bm_label(y_true) ORDER BY _bm_double(y_score) ASC, _bm_label(y_true) ASC)
                FILTER (_bm_is_usable(y_true, y_score)),
            worst: list(_bm_label(y_true) ORDER BY _bm_double(y_score) ASC, _bm_label(y_true) DESC)
                FILTER (_bm_is_usable(y_true, y_score)),
            positives: count_if(_bm_label(y_true) AND y_score IS NOT NULL)::DOUBLE
        },
        lambda g: _bm_ratio(
            _bm_rank_sum(g['best']) + _bm_rank_sum(g['worst']) - g['positives'] * (g['positives'] + 1),
            2 * g['positives'] * (len(g['best']) - g['positives'])
        )
    );
COMMENT ON MACRO roc_auc IS
    $$binmetrics: The chance that a positive outscores a negative, computed in memory (for weights, max_fpr or larger
    data, use auc_table).
    Example: SELECT region, roc_auc(label, score) FROM scored GROUP BY ROLLUP (region)$$;

CREATE OR REPLACE MACRO gini(y_true, y_score) AS _bm_gini(roc_auc(y_true, y_score));
COMMENT ON MACRO gini IS
    $$binmetrics: The Gini coefficient, 2 * roc_auc - 1, computed in memory (for weights or larger data, use auc_table).
    Example: SELECT region, gini(label, score) FROM scored GROUP BY region$$;

-- `falling` lists the scores from the highest down, with NULL for a negative, which comes first in its tie. Keep the
-- positives, each with the number of rows down to it, and with whether it is the last of its tie.
CREATE OR REPLACE MACRO _bm_listed_positives(falling) AS
    list_filter(
        list_transform(
            list_zip(falling, falling[2:]),
            lambda this_and_next, position: {
                is_positive: this_and_next[1] IS NOT NULL,
                ends_tie: this_and_next[1] IS DISTINCT FROM this_and_next[2],
                selected: position
            }
        ),
        lambda item: item['is_positive']
    );

-- Turn _bm_listed_positives into steps: how many positives (tp) and rows (selected) reach each positive's score.
CREATE OR REPLACE MACRO _bm_listed_steps(positives) AS
    list_filter(
        list_transform(
            positives, lambda item, position: {ends_tie: item['ends_tie'], selected: item['selected'], tp: position}
        ),
        lambda item: item['ends_tie']
    );

-- Average the steps' precision, each weighted by the positives that it adds to the step before.
CREATE OR REPLACE MACRO _bm_mean_precision(steps) AS
    _bm_ratio(
        list_sum(list_transform(
            list_zip(steps, list_prepend(NULL, steps), true),
            lambda this_and_last: (this_and_last[1]['tp'] - coalesce(this_and_last[2]['tp'], 0))
                * _bm_ratio(this_and_last[1]['tp'], this_and_last[1]['selected'])
        )),
        steps[-1]['tp']
    );

CREATE OR REPLACE MACRO average_precision(y_true, y_score) AS
    _bm_let(
        _bm_let(
            list(
                if(_bm_label(y_true), _bm_double(y_score), NULL)
                ORDER BY _bm_double(y_score) DESC, _bm_label(y_true) ASC
            ) FILTER (CASE WHEN _bm_check_steady_row(y_true, y_score) THEN _bm_is_usable(y_true, y_score) END),
            lambda falling: _bm_listed_steps(_bm_listed_positives(falling))
        ),
        lambda steps: _bm_mean_precision(steps)
    );
COMMENT ON MACRO average_precision IS
    $$binmetrics: The area under the precision-recall curve, computed in memory (for weights or larger data, use
    auc_table).
    Example: SELECT region, average_precision(label, score) FROM scored GROUP BY region$$;

-- ks and eer are aggregates in Polars, but columns of auc_table in SQL. The macros of those names only raise an error
-- that says so, and never replace a user's own macro.
CREATE OR REPLACE MACRO _bm_only_a_column(name) AS
    _bm_refuse(
        count(*) >= 0, concat('In SQL, ', name, ' is a column: SELECT ', name, ' FROM auc_table(data, label, score).')
    );

CREATE MACRO IF NOT EXISTS ks(y_true, y_score, weight := NULL) AS _bm_only_a_column('ks');

CREATE MACRO IF NOT EXISTS eer(y_true, y_score, weight := NULL) AS _bm_only_a_column('eer');
