-- What acting on the highest scores first gains, bin by bin.

-- FROM gains_table(scored, label, score, by := ['region'], bins := 20);
CREATE OR REPLACE MACRO gains_table(data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10) AS TABLE
WITH scored AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_integer(bins, 'bins', 1) AND _bm_check_names("by", 'by', [
            'bin', 'threshold', 'n', 'positives', 'positive_rate', 'lift',
            'cumulative_share', 'cumulative_gain', 'cumulative_lift'
        ])
    )
),
-- Tied scores stay in the bin where they start. The allowance keeps a start exactly on an edge from depending on rounding.
totals AS (
    SELECT
        segment,
        least(floor(_bm_ratio(tp + fp - positive - negative, tp + fp + fn + tn) * _bm_double(bins) + _bm_rounding()) + 1,
            _bm_double(bins))::BIGINT AS bin,
        any_value(shape) AS shape,
        min(threshold) AS threshold,
        cast_to_type(sum(positive) + sum(negative), max(tp)) AS n,
        cast_to_type(sum(positive), max(tp)) AS positives,
        _bm_rates(max(tp), max(fp), min(fn), min(tn)) AS r
    FROM _bm_sweep('scored')
    WHERE place > 1
    GROUP BY segment, bin
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT
        unnest(_bm_columns(segment, shape)),
        bin,
        threshold,
        n,
        positives,
        _bm_ratio(positives, n) AS positive_rate,
        _bm_ratio(_bm_ratio(positives, n), r['prevalence']) AS lift,
        r['selection_rate'] AS cumulative_share,
        r['tpr'] AS cumulative_gain,
        _bm_ratio(r['ppv'], r['prevalence']) AS cumulative_lift
    FROM totals AS t
    ORDER BY t.segment ASC NULLS LAST, t.bin ASC
);
COMMENT ON MACRO TABLE gains_table IS
    'binmetrics: each segment in bins of equal weight, highest scores first, with lift and cumulative gain.';
