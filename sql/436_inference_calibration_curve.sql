-- Each bin's rate of positives, with a band and a test against its mean score.

-- Count each bin as _bm_segment_counts does, with the bin as stratum, its positives as tp and its negatives as fn. The
-- rows are read again only for clusters and sampling weights, as the bins' totals are otherwise enough.
CREATE OR REPLACE MACRO _bm_bin_counts(scored, filled, bins, strategy, weight_kind) AS TABLE
WITH needing_rows AS NOT MATERIALIZED (
    FROM query_table(scored) WHERE (_bm_is_clustered(unit) OR _bm_is_sampled(w, weight_kind)) AND label IS NOT NULL
),
binned_rows AS (
    SELECT segment, bin AS stratum, unit, w, true AS is_row, 2 + label::INTEGER AS cell
    FROM _bm_with_bin('needing_rows', bins, strategy)
)
FROM _bm_segment_counts('binned_rows')
UNION ALL BY NAME
SELECT f.segment, bin AS stratum, 1 AS copies, positives AS tp, n - positives AS fn, 0 AS fp, 0 AS tn
FROM query_table(filled) AS f LEFT JOIN _bm_types(scored) ON true
WHERE NOT (_bm_is_clustered(unit) OR _bm_is_sampled(w, weight_kind));

CREATE OR REPLACE MACRO calibration_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10, strategy := 'uniform',
    confidence := 0.95, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_calibration_rows(
        '_bm_data', y_true, y_score, weight, "by", bins, strategy,
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', [
            'bin', 'n', 'positives', 'mean_score', 'positive_rate', 'lower_edge', 'upper_edge', 'low', 'high',
            'p_value', 'p_adjusted', 'n_clusters'
        ]),
        _bm_unit(cluster)
    )
),
used_bins AS (FROM _bm_calibration_bins('checked', bins, strategy) WHERE n > 0),
filled_bins AS MATERIALIZED (FROM _bm_with_edges('used_bins', bins, strategy)),
units AS MATERIALIZED (FROM _bm_bin_counts('checked', 'filled_bins', bins, strategy, weight_kind)),
patterns AS (FROM _bm_distinct_clusters('units', struct_pack(tp, fp, fn, tn))),
summed AS (FROM _bm_summed_counts('units')),
bin_rates AS NOT MATERIALIZED (FROM _bm_lone_proportions('summed', ['tpr'], weight_kind)),
evidence AS (
    SELECT
        b.*, value, freedom, critical, n_clusters, counts, squares, _bm_mean_share(scores, b.n) AS mean_score,
        _bm_is_sampled(e.size, weight_kind) AND worth IS NOT NULL AS is_sampled,
        -- A bin that lacks a class may have missed its heavy rows, whose weight the other bins show.
        if(is_sampled, least(
            worth,
            if(counts[1] = 0, b.n * _bm_ratio(sum(counts[1]) OVER all_bins, sum(squares[1]) OVER all_bins), NULL),
            if(counts[3] = 0, b.n * _bm_ratio(sum(counts[3]) OVER all_bins, sum(squares[3]) OVER all_bins), NULL)
        ), worth) AS band_size
    FROM filled_bins AS b JOIN _bm_with_evidence('bin_rates', 'patterns', confidence) AS e
        ON b.segment IS NOT DISTINCT FROM e.segment AND b.bin = e.stratum
    WINDOW all_bins AS (PARTITION BY b.segment)
),
-- The test uses the variance that the bin would have if its mean score were right. In that variance, the typical weight
-- of the rarer class counts the most.
if_calibrated AS (
    SELECT *, least(band_size, if(is_sampled, n / (
        (1 - mean_score) * _bm_ratio(squares[1], counts[1]) + mean_score * _bm_ratio(squares[3], counts[3])
    ), NULL)) AS worth
    FROM evidence
),
tested AS (
    SELECT *, segment AS stratum, 1 AS place, _bm_clopper_pearson(value, band_size, critical) AS band
    FROM _bm_with_binomial_test('if_calibrated', mean_score)
),
results AS (
    SELECT
        segment, bin AS place, bin, n, positives, mean_score, value AS positive_rate, lower_edge, upper_edge,
        band['low'] AS low, band['high'] AS high, p_value, p_adjusted, n_clusters
    FROM _bm_holm('tested')
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE calibration_curve IS
    $$binmetrics: One row per non-empty bin with its mean score, its rate of positives, a band and a test.
    Example: FROM calibration_curve('scored', label, score, by := ['region'], strategy := 'quantile')$$;
