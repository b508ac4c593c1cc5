-- How far each cohort's scores have moved from those of a reference cohort.

-- Each cohort's bins, between the edges that are given or the reference's quantiles. All rows count as `positive`.
CREATE OR REPLACE MACRO _bm_drift_cells(scored, reference, "by", bins) AS TABLE
WITH for_quantiles AS MATERIALIZED (SELECT stratum, segment, score, w, is_missing FROM query_table(scored) WHERE NOT _bm_is_list(bins)),
present AS (SELECT DISTINCT segment, 0 AS size FROM for_quantiles),
named AS (SELECT segment FROM _bm_with_reference('present', scored, reference, "by") WHERE is_reference),
in_reference AS NOT MATERIALIZED (
    SELECT r.stratum AS segment, types.stratum_shape AS shape, true AS label, r.score, r.w, r.is_missing
    FROM for_quantiles AS r SEMI JOIN named ON r.segment IS NOT DISTINCT FROM named.segment LEFT JOIN _bm_types(scored) AS types ON true
    WHERE r.score IS NOT NULL
),
with_edges AS (
    SELECT r.*, edges
    FROM for_quantiles AS r LEFT JOIN _bm_quantile_edges('in_reference', _bm_double(bins)) AS q ON r.stratum IS NOT DISTINCT FROM q.segment
    UNION ALL
    SELECT stratum, segment, score, w, is_missing, _bm_as_edges(_bm_given_edges(bins), given_score)
    FROM query_table(scored)
    WHERE _bm_is_list(bins)
)
SELECT
    stratum,
    segment,
    _bm_bin_between(edges, score, coalesce(len(_bm_given_edges(bins)), _bm_double(bins))) AS bin,
    _bm_count_where(score IS NOT NULL, w) AS amount,
    coalesce(sum((score IS NOT NULL)::DOUBLE * w * w), 0) AS squares,
    sum(score * w) AS scores,
    count(nullif(is_missing, false)) AS n_missing
FROM with_edges
GROUP BY stratum, segment, bin;

-- Each cohort's `psi`, over the bins in which it or its reference has rows.
CREATE OR REPLACE MACRO _bm_stability(compared, counted) AS TABLE
WITH filled AS (
    SELECT c.stratum, c.segment, bin, is_reference, _bm_ratio(amount, size) AS share
    FROM query_table(counted) AS b JOIN query_table(compared) AS c ON b.stratum IS NOT DISTINCT FROM c.stratum AND b.segment IS NOT DISTINCT FROM c.segment
    WHERE amount > 0
),
sides AS (
    SELECT stratum, segment, bin, share FROM filled
    UNION ALL BY NAME
    SELECT c.stratum, c.segment, bin, share AS expected
    FROM query_table(compared) AS c JOIN filled AS f ON f.is_reference AND c.stratum IS NOT DISTINCT FROM f.stratum
),
shares AS (
    SELECT c.stratum, c.segment, coalesce(share, _bm_ratio(0.5, n)) AS a, coalesce(expected, _bm_ratio(0.5, reference_n)) AS e
    FROM (SELECT stratum, segment, max(share) AS share, max(expected) AS expected FROM sides GROUP BY stratum, segment, bin) AS s
    JOIN query_table(compared) AS c ON s.stratum IS NOT DISTINCT FROM c.stratum AND s.segment IS NOT DISTINCT FROM c.segment
    WHERE n > 0 AND reference_n > 0
)
SELECT stratum, segment, sum((a - e) * (ln(a) - ln(e))) AS psi, count(*) - 1 AS freedom FROM shares GROUP BY stratum, segment;

-- Small bins make the index run larger than chi-squared, which the second factor makes up for.
CREATE OR REPLACE MACRO _bm_drift_p(psi, n, reference_n, freedom) AS
    _bm_let(
        _bm_let(_bm_ratio(1, n) + _bm_ratio(1, reference_n), lambda scale: psi / scale / (1 + (freedom + 1) * scale / 2)),
        lambda statistic: _bm_chi_squared_p(statistic, freedom)
    );

-- FROM score_drift(scored, score, by := ['day'], reference := '2026-03-01');
CREATE OR REPLACE MACRO score_drift(
    data, y_score, "by" := [], reference := NULL, "within" := [], bins := 10, weight := {omitted: true}, weight_kind := NULL
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, true, y_score, weight, "by",
        _bm_check_comparison("by", "within", ['is_reference', 'n', 'n_missing', 'mean_score', 'psi', 'p_value'])
        AND _bm_refuse(reference IS NULL, 'reference must name the cohort to compare with, such as the first month.')
        AND _bm_check_bins(bins, 2, '1000') AND _bm_check_uncertainty(weight_kind, 0.95),
        "within"
    )
),
cells AS MATERIALIZED (FROM _bm_drift_cells('checked', reference, "by", bins)),
sums AS (
    SELECT
        stratum, segment, _bm_count(sum(amount)) AS size, _bm_size(size, sum(squares), weight_kind) AS n, sum(n_missing)::BIGINT AS n_missing,
        nullif(_bm_ratio(sum(scores), size), 'NaN') AS mean_score
    FROM cells
    GROUP BY stratum, segment
),
marked AS MATERIALIZED (
    SELECT *, max(if(is_reference, n, NULL)) OVER (PARTITION BY stratum) AS reference_n FROM _bm_with_reference('sums', 'checked', reference, "by")
),
results AS (
    SELECT
        m.stratum, m.segment, 1 AS place, is_reference, n, n_missing, mean_score, psi,
        if(is_reference, NULL, _bm_drift_p(psi, n, reference_n, freedom)) AS p_value
    FROM marked AS m
    LEFT JOIN _bm_stability('marked', 'cells') AS s ON m.stratum IS NOT DISTINCT FROM s.stratum AND m.segment IS NOT DISTINCT FROM s.segment
)
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE score_drift IS
    'binmetrics: one row per cohort with the population stability index of its scores against a reference cohort, and a p-value.';
