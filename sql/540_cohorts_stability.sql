-- The population stability index, and its test for independent rows.

-- Pair each cohort's bins with the reference's. A bin is listed if either side has rows in it, unless a side has no
-- rows at all. Each side has a `share`, the `n_rows` behind it, and their `heft`: what they weigh against that side's
-- typical row. All three are NULL on a side that has no rows in the bin.
CREATE OR REPLACE MACRO _bm_paired_bins(cohorts, counted, weight_kind) AS TABLE
WITH in_bin AS (
    SELECT stratum, segment, bin, sum(amount) AS amount, _bm_ratio(nullif(sum(squares), 0), sum(amount)) AS typical
    FROM query_table(counted)
    GROUP BY stratum, segment, bin
),
filled AS MATERIALIZED (
    SELECT
        c.stratum, c.segment, bin, is_reference, n, reference_n,
        _bm_ratio(amount, size) AS share,
        if(_bm_is_sampled(size, weight_kind), _bm_ratio(amount, typical), amount) AS n_rows,
        if(_bm_is_sampled(size, weight_kind), _bm_ratio(typical * n, size), 1) AS heft
    FROM in_bin AS b
    JOIN query_table(cohorts) AS c
        ON b.stratum IS NOT DISTINCT FROM c.stratum AND b.segment IS NOT DISTINCT FROM c.segment
    WHERE n > 0 AND reference_n > 0
),
expected AS NOT MATERIALIZED (
    SELECT stratum, bin, share AS reference_share, n_rows AS reference_rows, heft AS reference_heft
    FROM filled
    WHERE is_reference
)
-- The pairs of a cohort and a bin can far outnumber the rows, so they stream through a join and are never held.
SELECT c.segment, c.n, c.reference_n, e.*, share, n_rows, heft
FROM query_table(cohorts) AS c
JOIN expected AS e ON c.stratum IS NOT DISTINCT FROM e.stratum AND c.n > 0
LEFT JOIN filled AS f
    ON c.stratum IS NOT DISTINCT FROM f.stratum AND c.segment IS NOT DISTINCT FROM f.segment AND e.bin = f.bin
UNION ALL BY NAME
SELECT f.* EXCLUDE (is_reference)
FROM filled AS f ANTI JOIN expected AS e ON f.stratum IS NOT DISTINCT FROM e.stratum AND f.bin = e.bin;

-- The share of its side that one row in the bin has. Few rows may have missed the heavy ones, so their heft is moved
-- towards the other side's if that is `heavier`.
CREATE OR REPLACE MACRO _bm_row_share(heft, n_rows, n, heavier) AS
    _bm_ratio(coalesce(_bm_cautious(heft, heavier, n_rows, _bm_drift_doubt()), heavier), n);

-- A side that has no rows in the bin counts as half a row.
CREATE OR REPLACE MACRO _bm_psi_term(share, reference_share, one_row, reference_row) AS
    (coalesce(share, one_row / 2) - coalesce(reference_share, reference_row / 2))
    * (ln(coalesce(share, one_row / 2)) - ln(coalesce(reference_share, reference_row / 2)));

-- Each cohort's `psi` and its `p_value`.
CREATE OR REPLACE MACRO _bm_stability(pairs) AS TABLE
WITH scaled AS (
    SELECT
        *,
        coalesce(share, 0) AS a,
        coalesce(reference_share, 0) AS e,
        coalesce(greatest(heft, reference_heft), 1) AS heavier,
        _bm_row_share(heft, n_rows, n, heavier) AS one_row,
        _bm_row_share(reference_heft, reference_rows, reference_n, heavier) AS reference_row
    FROM query_table(pairs)
),
terms AS (
    SELECT
        stratum,
        segment,
        sum(_bm_psi_term(share, reference_share, _bm_ratio(1, n), _bm_ratio(1, reference_n))) AS psi,
        sum(_bm_psi_term(share, reference_share, one_row, reference_row) / scale) AS scaled_psi,
        sum((a - e) / scale) AS gap,
        sum((a * reference_row + e * one_row) / scale / scale) AS information,
        sum(scale) AS scales,
        count(*) - 1 AS freedom
    FROM (SELECT *, one_row + reference_row AS scale FROM scaled)
    GROUP BY stratum, segment
),
statistics AS (
    SELECT
        *,
        -- Chance in a bin of heavy rows moves all other shares together. Where all rows weigh the same, this is 0.
        _bm_ratio(gap, information) * gap AS common_move,
        -- Small bins make the index run larger than chi-squared, which the divisor makes up for.
        greatest(scaled_psi - common_move, 0) / (1 + scales / 2) AS statistic
    FROM terms
)
SELECT stratum, segment, psi, _bm_chi_squared_p(statistic, freedom) AS p_value FROM statistics;
