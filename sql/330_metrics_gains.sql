-- What acting on the highest scores first gains, bin by bin.

-- Sweep the rows of _bm_scored_rows, for `bins` bins of equal weight. The point that ends each bin is always there, and
-- others may be.
CREATE OR REPLACE MACRO _bm_bin_points(scored, bins) AS TABLE
WITH held AS MATERIALIZED (FROM _bm_unweighted(scored)),
choice AS MATERIALIZED (FROM _bm_tally_pays('held')),
to_bin AS NOT MATERIALIZED (FROM _bm_to_rank('held', 'choice', scored)),
tallied AS MATERIALIZED (
    FROM _bm_to_sum('held', 'choice', scored) UNION ALL BY NAME FROM _bm_by_equal_bin('to_bin', bins)
),
totals AS MATERIALIZED (FROM _bm_tally_totals('tallied')),
summed_points AS (FROM _bm_points_by_sum('tallied')),
points AS (FROM _bm_up_to_totals('summed_points', 'totals'))
FROM _bm_after_opening_row('points', 'totals', scored) WHERE place > 0;

CREATE OR REPLACE MACRO gains_table(data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_count(bins, 'bins', 1) AND _bm_check_names("by", 'by', [
            'bin', 'threshold', 'n', 'positives', 'positive_rate', 'lift',
            'cumulative_share', 'cumulative_gain', 'cumulative_lift'
        ])
    )
),
binned AS (
    SELECT *, _bm_equal_bin(_bm_ratio(tp + fp - positive - negative, positives + negatives), _bm_double(bins)) AS bin
    FROM _bm_bin_points('checked', _bm_double(bins))
),
bin_ends AS (
    SELECT segment, bin, positive + negative AS n, positive AS found, unnest(extras)
    FROM _bm_bin_totals('binned', {threshold: min(threshold), tp: max(tp), fp: max(fp), fn: min(fn), tn: min(tn)})
),
results AS (
    SELECT
        segment,
        bin AS place,
        bin,
        threshold,
        n,
        found AS positives,
        _bm_ratio(found, n) AS positive_rate,
        _bm_ratio(positive_rate, _bm_prevalence(tp, fp, fn, tn)) AS lift,
        _bm_selection_rate(tp, fp, fn, tn) AS cumulative_share,
        _bm_tpr(tp, fp, fn, tn) AS cumulative_gain,
        _bm_ratio(_bm_ppv(tp, fp, fn, tn), _bm_prevalence(tp, fp, fn, tn)) AS cumulative_lift
    FROM bin_ends
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE gains_table IS
    $$binmetrics: The lift and cumulative gain of bins of equal weight, highest scores first.
    Example: FROM gains_table('scored', label, score, by := ['region'], bins := 20)$$;
