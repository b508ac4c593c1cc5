-- The difference between two models' aggregates over scores, paired on the rows that have both.

-- The size of each segment's `smaller_class`. `label` must be NULL in unusable rows.
CREATE OR REPLACE MACRO _bm_smaller_classes(labelled, weight_kind) AS TABLE
SELECT segment, least(
    _bm_size(_bm_count_where(label, w), sum(label::DOUBLE * w * w), weight_kind),
    _bm_size(_bm_count_where(NOT label, w), sum((NOT label)::DOUBLE * w * w), weight_kind)
) AS smaller_class
FROM query_table(labelled)
GROUP BY segment;

-- Each segment's `metric` for the scores `given`, less that for the scores `old`, in the columns of score_intervals.
-- The last column is the standard error, `se`. Each of `metrics` must have a paired method.
CREATE OR REPLACE MACRO _bm_score_changes(models, metrics, weight_kind, confidence) AS TABLE
WITH both_scores AS NOT MATERIALIZED (
    SELECT
        segment,
        unit,
        CASE WHEN _bm_check_score(given, 'y_pred') AND _bm_check_score(old, 'previous') THEN m.w END AS w,
        m.label IS NULL OR given IS NULL OR old IS NULL OR m.w IS NULL AS is_missing,
        if(NOT is_missing AND m.w > 0, m.label, NULL) AS label,
        _bm_double(_bm_scores_for(metrics, given, 'y_pred')) AS first_score,
        _bm_double(_bm_scores_for(metrics, old, 'previous')) AS second_score
    FROM query_table(models) AS m
),
class_sizes AS (FROM _bm_smaller_classes('both_scores', weight_kind)),
area_changes AS (
    SELECT
        a.segment, metric, smaller_class AS n, width * difference AS value, width * a.low AS low,
        width * a.high AS high, n_missing, n_clusters, width * a.se AS se
    FROM compare_auc(
        'both_scores', label, first_score, second_score, "by" := ['segment'], weight := w,
        weight_kind := coalesce(weight_kind, 'frequency'), confidence := confidence, cluster := unit
    ) AS a JOIN class_sizes AS c ON a.segment IS NOT DISTINCT FROM c.segment
    CROSS JOIN (
        SELECT entry['name'] AS metric, _bm_width_of(entry) AS width
        FROM unnest(_bm_catalog()) AS entries(entry)
        WHERE entry['method'] = 'auc' AND list_contains(metrics, metric)
    )
),
by_first AS NOT MATERIALIZED (SELECT *, if(label IS NULL, NULL, first_score) AS score FROM both_scores),
by_second AS NOT MATERIALIZED (
    SELECT segment, unit, w, is_missing, label, term AS first_term, if(label IS NULL, NULL, second_score) AS score
    FROM _bm_precision_terms('by_first')
),
precision_gaps AS (
    SELECT * REPLACE (first_term - term AS term), 'average_precision' AS metric FROM _bm_precision_terms('by_second')
),
loss_gaps AS (
    SELECT *, true AS is_counted, NULL::DOUBLE AS other,
        _bm_loss_of(metric, _bm_given_to(label, first_score))
            - _bm_loss_of(metric, _bm_given_to(label, second_score)) AS term
    FROM both_scores, unnest(_bm_needing(metrics, 'probabilities')) AS losses(metric)
),
row_gaps AS (
    FROM query_table(
        list_transform(
            list_distinct(list_transform(metrics, lambda name: _bm_entry(name)['method'] = 'precision')),
            lambda is_precision: if(is_precision, 'precision_gaps', 'loss_gaps')
        ),
        true
    )
),
mean_gaps AS (FROM _bm_row_means('row_gaps', weight_kind)),
mean_changes AS (
    SELECT
        g.segment, metric, if(list_contains(_bm_entry(metric)['needs'], 'scores'), smaller_class, size) AS n, value,
        value - critical * se AS low, value + critical * se AS high, n_missing, n_clusters, se
    FROM _bm_with_critical('mean_gaps', confidence) AS g
    JOIN class_sizes AS c ON g.segment IS NOT DISTINCT FROM c.segment
)
-- DuckDB plans only the CTEs that query_table names, so a metric that is not asked for costs nothing.
FROM query_table(
    list_distinct(list_transform(
        metrics, lambda name: if(_bm_entry(name)['method'] = 'auc', 'area_changes', 'mean_changes')
    )),
    true
);
