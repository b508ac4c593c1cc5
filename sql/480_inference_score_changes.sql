-- The difference between two models' aggregates over scores, paired on the rows that have both.

-- The size of each segment's `smaller_class`. `label` must be NULL in unusable rows.
CREATE OR REPLACE MACRO _bm_smaller_classes(labelled, weight_kind) AS TABLE
SELECT segment, least(
    _bm_size(_bm_count_where(label, w), sum(label::DOUBLE * w * w), weight_kind),
    _bm_size(_bm_count_where(NOT label, w), sum((NOT label)::DOUBLE * w * w), weight_kind)
) AS smaller_class
FROM query_table(labelled)
GROUP BY segment;

-- Keep the `given_label`, `new_score` and `old_score` only of the rows that have all three and a weight above 0.
CREATE OR REPLACE MACRO _bm_in_both(two_scores) AS TABLE
SELECT
    segment, unit, w, is_missing, label,
    if(label IS NULL, NULL, new_score) AS first_score, if(label IS NULL, NULL, old_score) AS second_score
FROM (
    SELECT
        *,
        given_label IS NULL OR new_score IS NULL OR old_score IS NULL OR w IS NULL AS is_missing,
        if(NOT is_missing AND w > 0, given_label, NULL) AS label
    FROM query_table(two_scores)
);

-- Each segment's `metric` for `first_score`, less that for `second_score`, in the columns of score_intervals.
-- The last column is the standard error, `se`. Each of `metrics` must have a paired method.
-- The rows are those of _bm_in_both, and `second_placement` is a row's _bm_placement by its second score.
CREATE OR REPLACE MACRO _bm_score_changes(both_scores, second_placement, metrics, weight_kind, confidence) AS TABLE
WITH asked_changes AS MATERIALIZED (FROM _bm_listed_metrics(metrics)),
class_sizes AS (FROM _bm_smaller_classes(both_scores, weight_kind)),
two_placements AS (
    SELECT *, _bm_placement(label, w, segment, first_score) AS in_a, second_placement AS in_b
    FROM query_table(both_scores)
),
area_changes AS (
    SELECT
        a.segment, metric, smaller_class AS n, width * difference AS value, width * a.low AS low,
        width * a.high AS high, n_missing, n_clusters, width * a.se AS se
    FROM _bm_compared_areas('two_placements', weight_kind, confidence) AS a
    JOIN class_sizes AS c ON a.segment IS NOT DISTINCT FROM c.segment
    JOIN asked_changes ON method = 'auc'
),
by_first AS NOT MATERIALIZED (SELECT *, first_score AS score FROM query_table(both_scores)),
by_second AS NOT MATERIALIZED (
    SELECT segment, unit, w, is_missing, label, term AS first_term, second_score AS score
    FROM _bm_precision_terms('by_first')
),
precision_gaps AS (
    SELECT * REPLACE (first_term - term AS term), 'average_precision' AS metric FROM _bm_precision_terms('by_second')
),
loss_gaps AS (
    SELECT *, true AS is_counted, NULL::DOUBLE AS other,
        _bm_loss_of(metric, _bm_given_to(label, first_score))
            - _bm_loss_of(metric, _bm_given_to(label, second_score)) AS term
    FROM query_table(both_scores), (SELECT metric FROM asked_changes WHERE method = 'loss')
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
        g.segment, metric, if(metric = 'average_precision', smaller_class, size) AS n, value,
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
