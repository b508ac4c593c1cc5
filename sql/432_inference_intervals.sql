-- An interval for every rate. Most of those that are no proportions are built from the intervals of proportions.

-- The odds of an estimate, with half a row added to each count.
CREATE OR REPLACE MACRO _bm_odds(e) AS (e['value'] * e['worth'] + 0.5) / ((1 - e['value']) * e['worth'] + 0.5);

CREATE OR REPLACE MACRO _bm_log_odds_margin(e) AS
    e['critical'] * sqrt(1 / (e['value'] * e['worth'] + 0.5) + 1 / ((1 - e['value']) * e['worth'] + 0.5));

-- The limits of an odds ratio. Capping the margin at 600 keeps them finite.
CREATE OR REPLACE MACRO _bm_odds_ratio_limits(a, b, correlation) AS
    _bm_let(
        {odds_ratio: _bm_odds(a) / _bm_odds(b), margin: _bm_let(
            list_transform([a, b], lambda one: _bm_log_odds_margin(one)), lambda m: _bm_margin(m[1], m[2], correlation)
        )},
        lambda o: list_transform([-1, 1], lambda side: o['odds_ratio'] * exp(side * _bm_clip(o['margin'], 0, 600)))
    );

-- Allow for half an event fewer among a handful, where Wilson's limit is too far from 0.
CREATE OR REPLACE MACRO _bm_for_a_handful(e) AS
    _bm_let(
        list_transform([[e['value'], e['low']], [1 - e['value'], 1 - e['high']]], lambda side: _bm_let(
            [greatest(side[1] - _bm_ratio(0.5, e['worth']), 0), _bm_ratio(e['critical'] ** 2, e['worth'])],
            lambda x: if(side[1] * e['worth'] < _bm_handful(), least(_bm_wilson_low(x[1], x[2]), side[2]), side[2])
        )),
        lambda lows: {value: e['value'], low: lows[1], high: 1 - lows[2]}
    );

-- The limits of a predictive value, from those of the likelihood ratio a / b and the `prior` odds, by Bayes' rule.
CREATE OR REPLACE MACRO _bm_predictive_limits(a, b, correlation, prior) AS
    _bm_let(
        _bm_let(
            list_transform([a, b], lambda one: _bm_for_a_handful(one)),
            lambda wide: list_transform(
                [1, 2], lambda own: _bm_ratio_low(wide[own], wide[3 - own], correlation) * if(own = 1, prior, 1 / prior)
            )
        ),
        lambda least_odds: if(
            a['low'] + b['low'] IS NULL, NULL, [least_odds[1] / (1 + least_odds[1]), 1 / (1 + least_odds[2])]
        )
    );

-- List the means that each rate in `metrics` needs. Side 0 gives the rate's size: it is the proportion itself, or else
-- accuracy, which counts all rows. Sides 1 and 2 are the means of its recipe. At a prevalence, `class_share` is that of
-- the class that a predictive value counts.
CREATE OR REPLACE MACRO _bm_wanted_means(metrics, share) AS TABLE
WITH bases AS (
    SELECT name, events, among FROM _bm_proportions()
    UNION ALL
    VALUES
        ('jaccard_index', [1, 0, 0, 0], [1, 1, 1, 0]),
        ('mcc', NULL, [1, 1, 1, 1]),
        ('cohen_kappa', NULL, [1, 1, 1, 1])
),
wanted AS (
    SELECT
        position,
        metric,
        entry,
        entry['name'] AS name,
        CASE WHEN _bm_is_predictive_value(entry) THEN if(entry['numerator'] && ['tp', 'fn'], share, 1 - share) END
            AS class_share,
        if(class_share IS NULL, entry['method'], 'predictive') AS method,
        if(method = 'wilson', [], entry['parts']) AS recipe
    FROM (
        SELECT *, _bm_entry(metric) AS entry
        FROM unnest(metrics) WITH ORDINALITY AS listed(metric, position)
    )
),
sides AS (
    SELECT
        *, unnest(list_prepend(if(entry['denominator'] IS NULL, 'accuracy', name), recipe)) AS base,
        unnest(range(len(recipe) + 1)) AS side
    FROM wanted
)
SELECT
    3 * position + side AS place, position, side, metric, sides.name, method, class_share, base, own.events, own.among,
    partner.events AS partner_events, partner.among AS partner_among
FROM sides JOIN bases AS own ON own.name = base LEFT JOIN bases AS partner ON partner.name = recipe[2];

-- Compute the rows of rate_intervals for `metrics`, from the segments of _bm_summed_counts.
CREATE OR REPLACE MACRO _bm_rate_intervals(
    segments, clusters, metrics, weight_kind, confidence, is_exact := false, share := NULL
) AS TABLE
WITH listed_means AS (FROM query_table(segments), _bm_wanted_means(metrics, TRY_CAST(share AS DOUBLE))),
any_means AS (
    SELECT
        *,
        counts AS partner_counts,
        if(_bm_is_agreement(base), NULL, _bm_mean(events, among, counts)) AS value,
        _bm_mean_size(among, counts, squares, size, weight_kind) AS n,
        _bm_independent_size(events, among, counts, squares, n_rows, size, weight_kind) AS independent_size
    FROM (
        SELECT * EXCLUDE (shares, agreement, slopes)
            REPLACE (coalesce(slopes, events) AS events, coalesce(_bm_agreement_among(slopes, shares), among) AS among)
        FROM _bm_with_slopes('listed_means', counts)
    )
),
evidence AS (
    SELECT *, struct_insert(estimate, worth := worth, critical := critical, variance := variance) AS e
    FROM _bm_with_evidence('any_means', clusters, confidence, is_exact)
),
gathered AS (
    SELECT
        segment,
        position,
        metric,
        name,
        any_value(method) AS method,
        any_value(class_share) AS class_share,
        any_value(counts) AS counts,
        any_value(n_missing) AS n_missing,
        any_value(n) FILTER (side = 0) AS n,
        any_value(n_clusters) FILTER (side = 0) AS n_clusters,
        arg_max(e, side) FILTER (side < 2) AS a,
        any_value(e) FILTER (side = 2) AS b,
        any_value(covariance) FILTER (side = 1) AS covariance,
        name AS base
    FROM evidence
    GROUP BY segment, position, metric, name
),
valued AS (
    SELECT
        * EXCLUDE (rate),
        _bm_correlation(covariance, a['variance'], b['variance']) AS correlation,
        if(class_share IS NULL, rate[name], _bm_share(class_share * a['value'], (1 - class_share) * b['value']))
            AS value
    FROM (
        SELECT *, _bm_rates(tp, fp, fn, tn)::MAP(VARCHAR, DOUBLE) AS rate
        FROM (
            SELECT *, counts[1] AS tp, counts[2] AS fp, counts[3] AS fn, counts[4] AS tn
            FROM _bm_with_slopes('gathered', _bm_smoothed(counts, a['worth']))
        )
    )
),
limited AS (
    SELECT
        *,
        method IN ('ratio', 'odds_ratio') AS is_ratio,
        [_bm_difference_low(a, b, correlation), _bm_difference_high(a, b, correlation)] AS of_difference,
        CASE
            WHEN method = 'f1' THEN list_transform([a['low'], a['high']], lambda jaccard: 2 * jaccard / (1 + jaccard))
            WHEN method = 'half_difference' THEN list_transform(of_difference, lambda youden: (1 + youden) / 2)
            WHEN method = 'difference' THEN of_difference
            WHEN method = 'ratio' THEN _bm_ratio_limits(a, b, correlation)
            WHEN share IS NOT NULL AND method = 'predictive'
                THEN _bm_predictive_limits(a, b, correlation, class_share / (1 - class_share))
            -- If all rows are flagged, or none, the ratio is 0 / 0 and the rows say nothing about it.
            WHEN method = 'odds_ratio'
                THEN if(tp + fp > 0 AND fn + tn > 0, _bm_odds_ratio_limits(a, b, correlation), NULL)
            WHEN method IN ('wilson', 'union') THEN [a['low'], a['high']]
            WHEN method IS DISTINCT FROM 'agreement' THEN _bm_no_method(name)
            WHEN tp + fn > 0 AND fp + tn > 0
                THEN _bm_agreement_limits(agreement, slopes, shares, a['worth'], a['critical'])
        END AS limits
    FROM valued
)
-- The limits are widened to include the value, as the counts that some recipes add could leave it outside. A ratio
-- that has no value because it is infinite keeps its lower limit.
SELECT
    segment, position AS place, metric, n, value,
    _bm_lesser(limits[1], coalesce(value, if(is_ratio, 'inf'::DOUBLE, NULL))) AS low,
    _bm_greater(limits[2], value) AS high,
    n_missing, n_clusters
FROM limited;

CREATE OR REPLACE MACRO rate_intervals(
    data, y_true, y_pred, "by" := [], threshold := {omitted: true},
    weight := {omitted: true}, weight_kind := NULL, confidence := 0.95,
    cluster := {omitted: true}, metrics := NULL, prevalence := NULL, pair := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        '_bm_data', y_true, y_pred, threshold, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_prevalence(prevalence)
        AND _bm_check_names("by", 'by', ['metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters']),
        row_unit := _bm_unit_or_pair(cluster, pair)
    )
),
repeated AS NOT MATERIALIZED (FROM _bm_by_identity('checked')),
units AS MATERIALIZED (FROM _bm_segment_counts('repeated')),
summed AS (FROM _bm_summed_counts('units')),
patterns AS (FROM _bm_distinct_clusters('units', struct_pack(tp, fp, fn, tn))),
of_metrics AS (
    SELECT i.*
    FROM _bm_rate_intervals(
        'summed', 'patterns',
        if(metrics IS NULL, _bm_proportions_at_prevalence(), _bm_chosen(metrics, _bm_entries('rate'))),
        weight_kind, confidence, share := prevalence
    ) AS i
    LEFT JOIN _bm_types('checked') ON true
    WHERE _bm_let(
        _bm_lacks_interval(_bm_entry(metric), prevalence, unit),
        lambda option: _bm_refuse(option IS NOT NULL, metric || ' has no interval with ' || option || '.')
    )
),
proportions AS NOT MATERIALIZED (
    SELECT *, _bm_mean_size(among, counts, squares, size, weight_kind) AS n
    FROM _bm_lone_proportions('summed', _bm_names_of(_bm_proportion_entries()), weight_kind)
),
of_proportions AS (
    SELECT segment, place, name AS metric, n, unnest(estimate), n_missing, n_clusters
    FROM _bm_with_evidence('proportions', 'patterns', confidence)
)
-- DuckDB plans only the CTE that is named, and `of_proportions` takes it half the time of `of_metrics`.
FROM _bm_result(if(metrics IS NULL AND prevalence IS NULL, 'of_proportions', 'of_metrics'), 'checked');
COMMENT ON MACRO TABLE rate_intervals IS $$binmetrics: One row per segment and rate with its size and interval.
    Example: FROM rate_intervals('scored', label, score, threshold := 0.5, cluster := customer,
        metrics := ['recall', 'f1'])$$;
