-- Intervals of the figures at a threshold that the scores themselves decide, called the cut. They are the recall at a
-- false positive rate (the method `budget`), KS (`smirnov`) and the equal error rate (`crossing`).

-- Combine the recall's two margins on one side. One is Wilson's, at the cut. `near` has the other: how far the recall
-- can `move` when the false positive rate moves by its own margin, and its largest single `jump`. Tied rows are flagged
-- all or none, so their jump is added whole.
CREATE OR REPLACE MACRO _bm_recall_reach(of_wilson, near, correlation) AS
    _bm_let(
        coalesce(_bm_ratio(near['jump'] ** 2, near['move']), 0),
        lambda jump: jump + _bm_margin(of_wilson, near['move'] - jump, correlation)
    );

-- Run _bm_with_evidence at each segment's `cut` for each `rule`, which becomes the `stratum`. Place 1 is the tpr and
-- place 2 the fpr. Place 3 only counts the clusters of all rows. A budget does not catch the positives on its cut.
CREATE OR REPLACE MACRO _bm_at_the_cut(scored, cuts, methods, weight_kind, confidence) AS TABLE
WITH flagged AS NOT MATERIALIZED (
    SELECT
        r.* REPLACE (m.rule AS stratum),
        nullif(label IS NOT NULL OR is_missing, false) AS is_row,
        2 * label::INTEGER
            + coalesce(if(label AND m.method = 'budget', score > cut, score >= cut), true)::INTEGER AS cell
    FROM query_table(scored) AS r CROSS JOIN query_table(methods) AS m
    LEFT JOIN query_table(cuts) AS c ON r.segment IS NOT DISTINCT FROM c.segment AND m.rule = c.rule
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

-- Each segment's `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`, for the `asked` metrics that have a cut.
-- The recall has a row for each `budget` in the list `rates`, and a `rule` is a method with its budget.
CREATE OR REPLACE MACRO _bm_cut_intervals(scored, asked, rates, weight_kind, confidence) AS TABLE
WITH cut_methods AS MATERIALIZED (
    SELECT DISTINCT metric, method, if(method = 'budget', rate, NULL) AS budget, concat(method, budget) AS rule
    FROM query_table(asked), unnest(rates) AS given(rate)
    WHERE method IN ('budget', 'smirnov', 'crossing')
),
curve AS MATERIALIZED (
    SELECT
        segment,
        threshold,
        _bm_ratio(positive, positives) AS gain,
        _bm_ratio(tp, positives) AS tpr,
        _bm_ratio(fp, negatives) AS fpr,
        _bm_least_worse_error(_bm_ratio(fp - negative, negatives), fpr, tpr - gain, tpr) AS worse_error
    FROM _bm_sweep(scored)
),
merits AS NOT MATERIALIZED (
    SELECT
        *, if(method = 'smirnov', abs(tpr - fpr), 1 + _bm_lesser(tpr, 1 - fpr)) AS merit,
        _bm_reaches(budget, fpr) AS is_allowed
    FROM curve, cut_methods
),
bests AS (
    SELECT
        segment, method, max(merit) AS best,
        if(method = 'smirnov', best, _bm_clip(min(if(merit IS NULL, NULL, worse_error)), 0, 1)) AS on_curve
    FROM merits
    GROUP BY segment, method
),
best_cuts AS MATERIALIZED (
    SELECT
        m.segment, rule, any_value(on_curve) AS on_curve,
        max(if(if(m.method = 'budget', NOT is_allowed, _bm_reaches(merit, best)), threshold, NULL)) AS cut
    FROM merits AS m JOIN bests AS b ON m.segment IS NOT DISTINCT FROM b.segment AND m.method = b.method
    GROUP BY m.segment, rule
),
at_cut AS MATERIALIZED (
    SELECT
        segment,
        rule,
        any_value(n_missing) AS n_missing,
        min(if(place < 3, n, NULL)) AS n,
        max(n_clusters) AS n_clusters,
        any_value(if(place = 1, estimate, NULL)) AS recall,
        any_value(if(place = 2, estimate, NULL)) AS alarms,
        any_value(if(place = 1, _bm_ratio(critical ** 2, worth), NULL)) AS recall_doubt,
        any_value(if(place = 2, _bm_ratio(critical ** 2, worth), NULL)) AS alarm_doubt,
        sqrt(alarm_doubt * any_value(budget * (1 - budget))) AS play,
        _bm_correlation(
            any_value(if(place = 1, covariance, NULL)),
            any_value(if(place = 1, variance, NULL)),
            any_value(if(place = 2, variance, NULL))
        ) AS correlation
    FROM _bm_at_the_cut(scored, 'best_cuts', 'cut_methods', weight_kind, confidence)
    JOIN (SELECT rule, budget FROM cut_methods) ON stratum = rule
    GROUP BY segment, rule
),
moves AS (
    SELECT
        segment,
        rule,
        {move: sum(near_gain * is_allowed::INTEGER), jump: max(near_gain * is_allowed::INTEGER)} AS below,
        {move: sum(near_gain * (NOT is_allowed)::INTEGER), jump: max(near_gain * (NOT is_allowed)::INTEGER)} AS above
    FROM (
        SELECT p.*, gain * (abs(fpr - budget) <= play)::INTEGER AS near_gain
        FROM merits AS p JOIN at_cut AS c ON p.segment IS NOT DISTINCT FROM c.segment AND p.rule = c.rule
        WHERE method = 'budget'
    )
    GROUP BY segment, rule
),
valued AS (
    SELECT
        c.*, metric, method, budget, below, above,
        if(method = 'budget', if(alarms['value'] IS NULL, NULL, recall['value']), on_curve) AS value
    FROM at_cut AS c
    JOIN cut_methods USING (rule)
    LEFT JOIN moves AS m ON c.segment IS NOT DISTINCT FROM m.segment AND c.rule = m.rule
    LEFT JOIN best_cuts AS b ON c.segment IS NOT DISTINCT FROM b.segment AND c.rule = b.rule
)
SELECT segment, budget, metric, n, value, limits['low'] AS low, limits['high'] AS high, n_missing, n_clusters
FROM (
    SELECT *, CASE method
        -- If the margin of the false positive rate reaches 0, the true threshold may lie above all rows, so the lower
        -- limit is 0.
        WHEN 'budget' THEN {
            value: value,
            low: _bm_clip(value - _bm_recall_reach(value - recall['low'], below, correlation), 0, 1)
                * (play < budget)::INTEGER,
            high: _bm_clip(value + _bm_recall_reach(recall['high'] - value, above, correlation), 0, 1)
        }
        -- KS is a maximum, and so runs high. Its lower limit is Smirnov's, and its upper Newcombe's. With clusters,
        -- each class's margin grows as Student's critical value does.
        WHEN 'smirnov' THEN {
            value: value,
            low: _bm_clip(
                value - sqrt(ln(2 / _bm_two_sided_p(normal)) / 2 * (recall_doubt + alarm_doubt)) / normal, 0, 1
            ),
            high: _bm_greater(value, 0 - if(
                recall['value'] >= alarms['value'],
                _bm_difference_low(alarms, recall, correlation), _bm_difference_low(recall, alarms, correlation)
            ))
        }
        -- Wilson's interval on the class that is less sure bounds the error of both.
        ELSE _bm_wilson(value, _bm_greater(recall_doubt, alarm_doubt))
    END AS limits
    FROM valued, (SELECT _bm_critical_value(confidence) AS normal)
);
