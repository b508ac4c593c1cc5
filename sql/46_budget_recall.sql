-- The interval of the recall at a false positive rate, whose threshold is an estimate too.
-- One margin is Wilson's, at that threshold. The other is how far the recall moves when the false positive rate
-- moves by its own margin.

-- Combine the two margins on one side. `near` has how far the recall can `move` on that side, and its largest single
-- `jump`. Tied rows are flagged all or none, so their jump is added whole.
CREATE OR REPLACE MACRO _bm_recall_reach(of_wilson, near, correlation) AS
    _bm_let(
        coalesce(_bm_ratio(near['jump'] ** 2, near['move']), 0),
        lambda jump: jump + _bm_margin(of_wilson, near['move'] - jump, correlation)
    );

-- Run _bm_with_evidence at each segment's `cut`. Place 1 is the tpr of the scores above the cut, and place 2 the fpr of
-- those at or above it. Place 3 only counts the clusters of all rows.
CREATE OR REPLACE MACRO _bm_at_the_cut(scored, cuts, weight_kind, confidence) AS TABLE
WITH flagged AS NOT MATERIALIZED (
    SELECT
        r.*,
        nullif(label IS NOT NULL OR is_missing, false) AS is_row,
        2 * label::INTEGER + coalesce(if(label, score > cut, score >= cut), true)::INTEGER AS cell
    FROM query_table(scored) AS r LEFT JOIN query_table(cuts) AS c ON r.segment IS NOT DISTINCT FROM c.segment
),
cut_units AS MATERIALIZED (FROM _bm_segment_counts('flagged')),
cut_patterns AS (FROM _bm_distinct_clusters('cut_units', struct_pack(tp, fp, fn, tn))),
cut_sums AS (FROM _bm_summed_counts('cut_units')),
cut_means AS NOT MATERIALIZED (
    SELECT
        * REPLACE (_bm_mask(['fp']) AS partner_events, _bm_mask(['fp', 'tn']) AS partner_among),
        _bm_mean_size(among, counts, squares, size, weight_kind) AS n
    FROM _bm_lone_proportions('cut_sums', ['tpr', 'fpr', 'accuracy'], weight_kind)
)
FROM _bm_with_evidence('cut_means', 'cut_patterns', confidence);

-- Each segment's recall at `max_fpr`, as `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`.
CREATE OR REPLACE MACRO _bm_recall_at(scored, max_fpr, weight_kind, confidence) AS TABLE
WITH curve AS MATERIALIZED (
    SELECT
        segment,
        threshold,
        _bm_ratio(positive, positives) AS gain,
        _bm_ratio(fp, negatives) AS fpr,
        _bm_reaches(max_fpr, fpr) AS is_allowed
    FROM _bm_sweep(scored)
),
highest_spared AS (SELECT segment, max(if(NOT is_allowed, threshold, NULL)) AS cut FROM curve GROUP BY segment),
at_cut AS MATERIALIZED (
    SELECT
        segment,
        any_value(n_missing) AS n_missing,
        min(if(place < 3, n, NULL)) AS n,
        max(n_clusters) AS n_clusters,
        any_value(if(place = 1, estimate, NULL)) AS recall,
        any_value(if(place = 2, value, NULL)) AS cut_fpr,
        any_value(if(place = 2, critical * sqrt(_bm_ratio(max_fpr * (1 - max_fpr), worth)), NULL)) AS play,
        _bm_correlation(
            any_value(if(place = 1, covariance, NULL)),
            any_value(if(place = 1, variance, NULL)),
            any_value(if(place = 2, variance, NULL))
        ) AS correlation
    FROM _bm_at_the_cut(scored, 'highest_spared', weight_kind, confidence)
    GROUP BY segment
),
moves AS (
    SELECT
        segment,
        {move: sum(near_gain * is_allowed::INTEGER), jump: max(near_gain * is_allowed::INTEGER)} AS below,
        {move: sum(near_gain * (NOT is_allowed)::INTEGER), jump: max(near_gain * (NOT is_allowed)::INTEGER)} AS above
    FROM (
        SELECT p.*, gain * (abs(fpr - max_fpr) <= play)::INTEGER AS near_gain
        FROM curve AS p JOIN at_cut AS c ON p.segment IS NOT DISTINCT FROM c.segment
    )
    GROUP BY segment
)
SELECT
    c.segment,
    n,
    if(cut_fpr IS NULL, NULL, recall['value']) AS value,
    -- If the margin of the false positive rate reaches 0, the true threshold may lie above all rows, so the lower limit
    -- is 0.
    _bm_clip(value - _bm_recall_reach(value - recall['low'], below, correlation), 0, 1)
        * (play < max_fpr)::INTEGER AS low,
    _bm_clip(value + _bm_recall_reach(recall['high'] - value, above, correlation), 0, 1) AS high,
    n_missing,
    n_clusters
FROM at_cut AS c LEFT JOIN moves AS m ON c.segment IS NOT DISTINCT FROM m.segment;
