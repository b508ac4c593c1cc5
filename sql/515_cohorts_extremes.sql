-- Limits for the gap between a cohort's rate and the highest of all cohorts. The limit that can prove a gap shares its
-- risk among all pairs of cohorts, as chance could have made any pair the widest. The limit that caps the gap needs no
-- correction, as only the truly widest pair matters to it.

-- A rate with too few clusters for an interval could lie anywhere from 0 to 1.
CREATE OR REPLACE MACRO _bm_or_anywhere(e) AS
    {value: e['value'], low: coalesce(e['low'], 0), high: coalesce(e['high'], 1)};

-- Whether a rate is among the first three of its family, once it has gone this `share` of the way to its `bound`.
CREATE OR REPLACE MACRO _bm_leads_by(rate, bound, share, family, segment) AS
    row_number() OVER (
        PARTITION BY family ORDER BY rate + share * (bound - rate) DESC NULLS LAST, segment ASC NULLS LAST
    ) <= 3;

-- Only the cohorts that lead by some mix of their rate and one of two limits can give an extreme limit.
CREATE OR REPLACE MACRO _bm_leads(rate, one, other, family, segment) AS
    rate IS NOT NULL AND (
        _bm_leads_by(rate, one, 0.25, family, segment) OR _bm_leads_by(rate, one, 1, family, segment)
        OR _bm_leads_by(rate, other, 0.25, family, segment) OR _bm_leads_by(rate, other, 1, family, segment)
    );

-- Add two intervals to each of `means`: `plain` at the given confidence, and `picked`, which shares the risk among all
-- pairs of cohorts.
CREATE OR REPLACE MACRO _bm_picked_rates(means, units, confidence) AS TABLE
WITH cluster_patterns AS (FROM _bm_distinct_clusters(units, struct_pack(tp, fp, fn, tn))),
counted_rivals AS (
    SELECT * EXCLUDE (critical), count_if(is_rival) OVER (PARTITION BY stratum, place)::DOUBLE AS rivals
    FROM _bm_with_evidence(means, 'cluster_patterns', confidence)
),
among_pairs AS (SELECT *, greatest(rivals * (rivals - 1) / 2, 1) * sides AS n_pairs FROM counted_rivals)
SELECT
    *,
    estimate['low'] IS NOT NULL AS has_limits,
    _bm_or_anywhere(estimate) AS plain,
    -- At so high a confidence, Wilson's limits are too narrow for a cohort with few events.
    _bm_let(
        if(n_pairs > 1, _bm_clopper_pearson(value, worth, critical), estimate), lambda e: _bm_or_anywhere(e)
    ) AS picked
FROM _bm_with_critical('among_pairs', 1 - _bm_risk(confidence) / n_pairs);

-- Add to each of `means` its limits against whichever rival is truly highest: `ratio_low`, `ratio_high`,
-- `difference_low` and `difference_high`, where the difference is the rival's lead. With `only_the_lowest`, they are
-- NULL for cohorts that cannot be lowest. A mean `is_rival` if it can be the highest. Its `sides` is the number of
-- rates from which the widest gap is then picked, which share the risk too.
CREATE OR REPLACE MACRO _bm_against_the_highest(means, units, confidence, only_the_lowest := false) AS TABLE
WITH numbered_rates AS MATERIALIZED (
    SELECT
        *,
        row_number() OVER () AS id,
        _bm_leads(rival_rate, plain['high'], picked['low'], family, segment) AS is_highest,
        if(
            only_the_lowest, _bm_leads(-rival_rate, -plain['low'], -picked['high'], family, segment), value IS NOT NULL
        ) AS is_compared
    FROM (
        SELECT *, if(is_rival, value, NULL) AS rival_rate, struct_pack(stratum, place) AS family
        FROM _bm_picked_rates(means, units, confidence)
    )
),
cluster_parts AS MATERIALIZED (
    SELECT
        id, r.stratum, place, u.unit, is_highest, is_compared,
        _bm_dot(_bm_cell_contributions(events, among, counts), [tp, fp, fn, tn]) AS part
    FROM (SELECT id, stratum, segment, place, is_highest, is_compared, events, among, counts FROM numbered_rates) AS r
    JOIN query_table(units) AS u
        ON r.stratum IS NOT DISTINCT FROM u.stratum AND r.segment IS NOT DISTINCT FROM u.segment
    WHERE _bm_is_clustered(u.unit) AND (is_highest OR is_compared)
),
covariances AS (
    SELECT own.id AS own_id, rival.id AS rival_id, sum(own.part * rival.part) AS shared
    FROM cluster_parts AS own JOIN cluster_parts AS rival
        ON own.stratum IS NOT DISTINCT FROM rival.stratum AND own.place = rival.place AND own.unit = rival.unit
    WHERE own.is_compared AND rival.is_highest
    GROUP BY ALL
),
pairs AS (
    SELECT
        own.id, own.plain AS a, own.picked AS picked_a, rival.plain AS b, rival.picked AS picked_b,
        _bm_correlation(shared, own.variance, rival.variance) AS r
    FROM numbered_rates AS own
    JOIN numbered_rates AS rival ON own.stratum IS NOT DISTINCT FROM rival.stratum AND own.place = rival.place
    LEFT JOIN covariances ON own_id = own.id AND rival_id = rival.id
    WHERE own.is_compared AND rival.is_highest AND own.id <> rival.id
)
FROM numbered_rates LEFT JOIN (
    SELECT
        id,
        min(_bm_ratio_low(a, b, r)) AS ratio_low,
        _bm_ratio(1, max(_bm_ratio_low(picked_b, picked_a, r))) AS ratio_high,
        max(_bm_difference_low(picked_b, picked_a, r)) AS difference_low,
        max(_bm_difference_high(b, a, r)) AS difference_high
    FROM pairs
    GROUP BY id
) USING (id);
