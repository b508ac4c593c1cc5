-- Each cohort's proportions against the reference's, among rows that agree in other columns.
-- Rows that agree form a group, whose key is `alike`. Mantel and Haenszel weigh a group by m·r / (m + r), where m rows
-- are the cohort's and r the reference's. So each row counts by the other side's share of its group, which is its
-- `factor`. The columns of the reference's side start with `their_`.

-- The rows of _bm_compared_counts, for each group apart.
CREATE OR REPLACE MACRO _bm_group_counts(checked, metrics) AS TABLE
WITH in_groups AS NOT MATERIALIZED (
    SELECT * REPLACE ({cluster_key: unit, alike: alike} AS unit) FROM query_table(checked)
)
SELECT * REPLACE (unit['cluster_key'] AS unit), unit['alike'] AS alike FROM _bm_compared_counts('in_groups', metrics);

-- Repeat each unit for each proportion, with its `events`, its `total` and their squared weights.
CREATE OR REPLACE MACRO _bm_units_by_rate(units, rates, weight_kind) AS TABLE
SELECT
    u.stratum,
    u.segment,
    place,
    alike,
    u.unit,
    is_reference,
    _bm_dot(r.events, [tp, fp, fn, tn]) AS events,
    _bm_dot(among, [tp, fp, fn, tn]) AS total,
    _bm_is_sampled(tp, weight_kind) AS is_sampled,
    if(
        is_sampled, _bm_dot(among, [u.squares['tp'], u.squares['fp'], u.squares['fn'], u.squares['tn']]), total
    ) AS squares
FROM query_table(units) AS u
JOIN query_table(rates) AS r ON u.stratum IS NOT DISTINCT FROM r.stratum AND u.segment IS NOT DISTINCT FROM r.segment
WHERE total > 0;

-- Sum each cohort's groups, beside the reference's sums in the same group. Those are NULL where it has no rows.
CREATE OR REPLACE MACRO _bm_matched_groups(rate_units) AS TABLE
WITH group_sums AS (
    SELECT
        stratum, segment, place, alike, is_reference, is_sampled, sum(COLUMNS(['events', 'total', 'squares'])) AS '\0'
    FROM query_table(rate_units)
    GROUP BY stratum, segment, place, alike, is_reference, is_sampled
)
SELECT
    *,
    total + their_total AS group_total,
    their_total / group_total AS factor,
    total / group_total AS their_factor,
    (events + their_events) / group_total AS group_rate
FROM (
    SELECT
        *,
        max(if(is_reference, events, NULL)) OVER same_group AS their_events,
        max(if(is_reference, total, NULL)) OVER same_group AS their_total,
        max(if(is_reference, squares, NULL)) OVER same_group AS their_squares
    FROM group_sums
    WINDOW same_group AS (PARTITION BY stratum, place, alike)
);

-- The share of a group that is left to estimate a variance, as estimating its rate uses up one row. Under sampling
-- weights, that row has the typical weight, squares / total.
CREATE OR REPLACE MACRO _bm_unused(squares, total, group_total, is_sampled) AS
    1 - if(is_sampled, squares / total / group_total, 1 / greatest(group_total, 2));

-- A group's part in the variance of one side's rate. It sums the squared distances of the rows from what the pooled gap
-- predicts. `departure` is the group's own gap less the pooled gap.
CREATE OR REPLACE MACRO _bm_side_spread(events, total, squares, factor, departure, group_total, is_sampled) AS
    _bm_ratio(
        factor ** 2 * squares * (events / total * (1 - events / total) + (factor * departure) ** 2),
        _bm_unused(squares, total, group_total, is_sampled)
    );

-- Pool each cohort's groups. `chance` is the gap's variance if there is no gap, and `variances` those of the two rates.
CREATE OR REPLACE MACRO _bm_pooled_groups(matched) AS TABLE
WITH with_departures AS (
    SELECT
        *,
        events / total - their_events / their_total AS gap,
        gap - sum(factor * total * gap) OVER cohort / sum(factor * total) OVER cohort AS departure
    FROM query_table(matched)
    WINDOW cohort AS (PARTITION BY stratum, segment, place)
)
SELECT
    stratum,
    segment,
    place,
    sum(factor * total) AS pooled_weight,
    _bm_share(sum(factor * events), sum(factor * (total - events))) AS value,
    _bm_share(sum(their_factor * their_events), sum(their_factor * (their_total - their_events))) AS their_value,
    _bm_ratio(pooled_weight ** 2, sum(factor ** 2 * squares)) AS kish,
    _bm_ratio(pooled_weight ** 2, sum(their_factor ** 2 * their_squares)) AS their_kish,
    _bm_ratio(sum(_bm_ratio(
        group_rate * (1 - group_rate) * (factor ** 2 * squares + their_factor ** 2 * their_squares),
        _bm_unused(squares + their_squares, group_total, group_total, is_sampled)
    )), pooled_weight ** 2) AS chance,
    list_transform([
        sum(_bm_side_spread(events, total, squares, factor, departure, group_total, is_sampled)),
        sum(_bm_side_spread(their_events, their_total, their_squares, their_factor, departure, group_total, is_sampled))
    ], lambda spread: _bm_ratio(spread, pooled_weight ** 2)) AS variances,
    [sum(if(factor IS NULL, 0, total)), sum(if(factor IS NULL, 0, squares))] AS matched_sums,
    [sum(if(factor IS NULL, total, 0)), sum(if(factor IS NULL, squares, 0))] AS unmatched_sums
FROM with_departures
GROUP BY stratum, segment, place;

-- Each cluster's sums on both sides of each matched group.
CREATE OR REPLACE MACRO _bm_paired_clusters(rate_units, matched) AS TABLE
WITH in_clusters AS (FROM query_table(rate_units) WHERE _bm_is_cluster(unit, total)),
facts AS (
    SELECT stratum, segment, place, alike, factor, their_factor, group_rate, group_total
    FROM query_table(matched)
    WHERE factor IS NOT NULL
),
either_side AS (
    SELECT g.*, unit, events, total, 0 AS their_events, 0 AS their_total
    FROM in_clusters AS c JOIN facts AS g ON c.stratum IS NOT DISTINCT FROM g.stratum AND c.place = g.place
        AND c.alike IS NOT DISTINCT FROM g.alike AND c.segment IS NOT DISTINCT FROM g.segment
    UNION ALL
    SELECT g.*, unit, 0, 0, events, total
    FROM in_clusters AS c JOIN facts AS g ON c.stratum IS NOT DISTINCT FROM g.stratum AND c.place = g.place
        AND c.alike IS NOT DISTINCT FROM g.alike AND c.is_reference
)
SELECT * EXCLUDE (events, total, their_events, their_total), sum(COLUMNS('^(their_)?(events|total)$')) AS '\0'
FROM either_side
GROUP BY stratum, segment, place, alike, unit, factor, their_factor, group_rate, group_total;

-- The gap's `variance`, from each cluster's distances from what its groups' rates and the pooled gap predict.
CREATE OR REPLACE MACRO _bm_adjusted_variances(pairs, pooled) AS TABLE
WITH distances AS (
    SELECT
        c.*,
        pooled_weight,
        events - total * (group_rate + (value - their_value) * factor) AS own,
        their_events - their_total * (group_rate - (value - their_value) * their_factor) AS theirs,
        -- A cluster pulls its group's rate towards its own, which this makes up for.
        coalesce(_bm_ratio(1, _bm_root(1 - (total + their_total) / group_total)), 1) - 1 AS pull,
        pull * (own + theirs) / (total + their_total) * (factor * total - their_factor * their_total) AS hidden
    FROM query_table(pairs) AS c JOIN query_table(pooled) AS p
        ON c.stratum IS NOT DISTINCT FROM p.stratum AND c.segment IS NOT DISTINCT FROM p.segment AND c.place = p.place
),
cluster_parts AS (
    SELECT
        stratum,
        segment,
        place,
        sum((factor * own - their_factor * theirs + hidden) / pooled_weight) AS contribution,
        sum((factor ** 2 * total + their_factor ** 2 * their_total) / pooled_weight) AS joint_share,
        sum(factor * total / pooled_weight) AS share,
        sum(their_factor * their_total / pooled_weight) AS their_share
    FROM distances
    GROUP BY stratum, segment, place, unit
)
SELECT
    stratum,
    segment,
    place,
    _bm_cluster_variance(contribution, joint_share, 1) AS variance,
    [count_if(share > 0), count_if(their_share > 0)] AS cluster_counts,
    [_bm_equal_clusters(share, 1), _bm_equal_clusters(their_share, 1)] AS equal_clusters
FROM cluster_parts
GROUP BY stratum, segment, place;

-- How many times smaller the `variance` is than that of a rate without groups. The variance has a floor, because even
-- where the groups all but decide the outcome, one row may go against its group.
CREATE OR REPLACE MACRO _bm_gain(rate, one_row, variance) AS
    _bm_let(rate * (1 - rate) * one_row, lambda without_groups: CASE
        WHEN without_groups > 0 THEN without_groups / greatest(variance, least(without_groups, one_row ** 2))
        ELSE 1
    END);

-- Compute the adjusted rates from the units of _bm_group_counts. The result has the columns of
-- _bm_beside_reference_rates, and `z`.
CREATE OR REPLACE MACRO _bm_adjusted_rates(means, units, weight_kind, confidence) AS TABLE
WITH plain_rates AS MATERIALIZED (
    SELECT *, max(if(is_reference, discount, NULL)) OVER (PARTITION BY stratum, place) AS their_discount
    FROM (
        -- Weights that depend on the outcome make rows worth less. That `discount` is taken from the unadjusted rate.
        SELECT *, least(
            _bm_ratio(independent_size, _bm_mean_size(among, counts, squares, size, weight_kind)), 1
        ) AS discount
        FROM query_table(means)
    )
),
rate_units AS MATERIALIZED (FROM _bm_units_by_rate(units, 'plain_rates', weight_kind)),
matched_groups AS MATERIALIZED (FROM _bm_matched_groups('rate_units')),
pooled_groups AS MATERIALIZED (FROM _bm_pooled_groups('matched_groups')),
cluster_pairs AS (FROM _bm_paired_clusters('rate_units', 'matched_groups')),
pooled_rates AS (
    SELECT
        r.* EXCLUDE (value),
        p.* EXCLUDE (stratum, segment, place),
        v.* EXCLUDE (stratum, segment, place),
        (p.value * kish + their_value * their_kish) / (kish + their_kish) AS pooled_rate
    FROM plain_rates AS r
    LEFT JOIN pooled_groups AS p
        ON r.stratum IS NOT DISTINCT FROM p.stratum AND r.segment IS NOT DISTINCT FROM p.segment AND r.place = p.place
    LEFT JOIN _bm_adjusted_variances('cluster_pairs', 'pooled_groups') AS v
        ON r.stratum IS NOT DISTINCT FROM v.stratum AND r.segment IS NOT DISTINCT FROM v.segment AND r.place = v.place
),
-- Each rate has a row for the cohort, which is side 1, and one for the reference.
both_sides AS (
    SELECT
        *,
        [value, their_value][side] AS rate,
        rate * (1 - rate) AS row_variance,
        [kish, their_kish][side] AS side_kish,
        side_kish * [discount, their_discount][side] AS plain_size,
        plain_size * _bm_gain(rate, 1 / side_kish, variances[side]) AS side_size,
        plain_size * _bm_gain(pooled_rate, 1 / kish + 1 / their_kish, chance) AS size_in_test,
        row_variance / side_size AS independent
    FROM pooled_rates, (VALUES (1), (2)) AS sides(side)
),
-- With clusters, the sizes of both sides are reduced until they give the variance that the clusters show.
shrunk AS (
    SELECT
        *,
        variance * _bm_ratio(independent, sum(independent) OVER (PARTITION BY stratum, segment, place)) AS clustered,
        _bm_clustered_size(side_size, row_variance, clustered, equal_clusters[side]) AS seen_size,
        _bm_clustered_size(size_in_test, row_variance, clustered, equal_clusters[side]) AS seen_in_test,
        _bm_for_rare_events(seen_size, _bm_rarer(rate), clustered, equal_clusters[side]) AS worth,
        _bm_for_rare_events(seen_in_test, _bm_rarer(rate), clustered, equal_clusters[side]) AS tested_size,
        _bm_freedom(unit, cluster_counts[side], equal_clusters[side]) AS freedom
    FROM both_sides
),
with_limits AS (
    SELECT
        *,
        _bm_wilson(rate, _bm_ratio(critical * critical, worth)) AS estimate,
        min(least(plain_size, tested_size)) OVER same_rate AS fewest,
        last(struct_insert(estimate, tested_size := tested_size, freedom := freedom)) OVER same_rate AS theirs
    FROM _bm_with_critical('shrunk', confidence)
    WINDOW same_rate AS (
        PARTITION BY stratum, segment, place ORDER BY side ASC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
)
SELECT
    *,
    their_value AS reference_value,
    if(is_reference, NULL, theirs) AS base,
    0::DOUBLE AS correlation,
    _bm_pooled_z(value, tested_size, base['value'], base['tested_size'], 0, fewest) AS z,
    _bm_size(cast_to_type(coalesce(matched_sums[1], 0), size), matched_sums[2], weight_kind) AS n,
    _bm_size(cast_to_type(coalesce(unmatched_sums[1], 0), size), unmatched_sums[2], weight_kind) AS n_unmatched,
    _bm_n_clusters(unit, cluster_counts[1]) AS n_clusters
FROM with_limits
WHERE side = 1;
