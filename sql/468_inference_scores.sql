-- An interval for each aggregate over scores.

CREATE OR REPLACE MACRO _bm_score_metrics() AS _bm_names_of(_bm_entries('score'));

CREATE OR REPLACE MACRO _bm_check_max_fpr_if(is_needed, max_fpr) AS
    _bm_check_share(max_fpr, 'max_fpr')
    AND _bm_refuse(is_needed <> (max_fpr IS NOT NULL), 'tpr_at_fpr needs max_fpr, and no other metric takes it.');

CREATE OR REPLACE MACRO _bm_check_max_fpr(max_fpr, metrics) AS
    _bm_check_max_fpr_if((len(_bm_needing(metrics, 'max_fpr')) > 0), max_fpr);

-- A row for each of the `metrics`, with its `place` in the list and its facts from the catalog.
CREATE OR REPLACE MACRO _bm_listed_metrics(metrics) AS TABLE
SELECT metric, place, entry['method'] AS method, _bm_least_of(entry) AS lowest, _bm_width_of(entry) AS width
FROM (SELECT *, _bm_entry(metric) AS entry FROM unnest(metrics) WITH ORDINALITY AS listed(metric, place));

-- A list of one false positive rate or several. An empty list counts as none given.
CREATE OR REPLACE MACRO _bm_rates_listed(rates) AS
    _bm_let(_bm_pick(_bm_is_list(rates), rates, [rates]), lambda given: list_resize(given, greatest(len(given), 1)));

-- The loss of one row, where `p` is the probability that its score gave to its label.
CREATE OR REPLACE MACRO _bm_loss_of(metric, p) AS
    CASE metric WHEN 'brier_score' THEN _bm_squared_error(p) WHEN 'log_loss' THEN _bm_surprise(p)
        ELSE _bm_no_method(metric)
    END;

-- The scores, which must be probabilities if `metrics` names a loss.
CREATE OR REPLACE MACRO _bm_scores_for(metrics, y_score, argument := 'y_score') AS
    if(len(_bm_needing(metrics, 'probabilities')) > 0, _bm_probability(y_score, argument), y_score);

-- The interval of each loss. Its limits are on the log scale, as a few bad rows make up much of a loss.
CREATE OR REPLACE MACRO _bm_loss_intervals(scored, asked, weight_kind, confidence) AS TABLE
WITH row_losses AS NOT MATERIALIZED (
    SELECT
        segment,
        metric,
        unit,
        w,
        is_missing,
        true AS is_counted,
        _bm_loss_of(metric, _bm_given_to(label, score)) AS term,
        _bm_loss_of(metric, _bm_given_to(NOT label, score)) AS other
    FROM query_table(scored), (SELECT DISTINCT metric FROM query_table(asked) WHERE method = 'loss')
),
-- With clusters, a mean of losses is corrected as a share of rare events is.
mean_losses AS (
    SELECT
        *,
        if(isfinite(freedom), _bm_clustered_size(size, spread, se ** 2, freedom + 1), size) AS seen_size,
        _bm_for_rare_events(seen_size, value, se ** 2, freedom + 1) AS worth
    FROM _bm_row_means('row_losses', weight_kind)
),
widened AS (
    SELECT
        *,
        -- Capping the exponent at 600 keeps the factor finite.
        exp(_bm_clip(if(value > 0, critical * se * sqrt(_bm_ratio(seen_size, worth)) / value, se), 0, 600)) AS factor,
        -- A sample may have missed rows with the other label. The upper limit allows for as many as Wilson's interval
        -- does where it sees no event.
        _bm_ratio(other_total, whole) / (1 + _bm_ratio(worth, critical ** 2)) AS unseen
    FROM _bm_with_critical('mean_losses', confidence)
)
SELECT
    segment,
    metric,
    size AS n,
    value,
    value / factor AS low,
    _bm_clip(_bm_greater(value * factor, unseen), value, greatest(_bm_loss_of(metric, 0::DOUBLE), value)) AS high,
    n_missing,
    n_clusters
FROM widened;

-- Compute the rows of score_intervals from those of _bm_scored_rows. `metrics` is a list.
CREATE OR REPLACE MACRO _bm_score_intervals(scored, metrics, rates, weight_kind, confidence) AS TABLE
WITH asked_metrics AS MATERIALIZED (FROM _bm_listed_metrics(metrics)),
rises AS MATERIALIZED (FROM _bm_independent_steps(scored)),
placed_clusters AS MATERIALIZED (FROM _bm_cluster_placements(scored)),
one_area AS MATERIALIZED (
    SELECT * REPLACE (least(positive_size, negative_size) AS n)
    FROM _bm_one_area('rises', 'placed_clusters', weight_kind, confidence)
),
of_auc AS (
    SELECT
        segment, metric, n, lowest + width * auc['value'] AS value, lowest + width * auc['low'] AS low,
        lowest + width * auc['high'] AS high, n_missing, n_clusters
    FROM (SELECT *, _bm_guarded_interval(auc_a, se, critical, fewest_units, confidence) AS auc FROM one_area),
        (SELECT DISTINCT metric, lowest, width FROM asked_metrics WHERE method = 'auc')
),
of_precision AS (
    SELECT segment, 'average_precision' AS metric, n, value, limits[1] AS low, limits[2] AS high, n_missing, n_clusters
    FROM _bm_precision_intervals(scored, 'rises', 'one_area', weight_kind, confidence)
),
of_cuts AS (FROM _bm_cut_intervals(scored, 'asked_metrics', rates, weight_kind, confidence)),
of_losses AS (FROM _bm_loss_intervals(scored, 'asked_metrics', weight_kind, confidence)),
-- This lends the columns that the others may lack.
of_nothing AS (SELECT NULL::DOUBLE AS budget WHERE false)
SELECT segment, {place: place, budget: budget} AS place, budget, metric, n, value, low, high, n_missing, n_clusters
-- DuckDB plans only the CTEs that query_table names, so a metric that is not asked for costs nothing.
FROM query_table(
    list_distinct(list_transform(metrics, lambda name: MAP {
        'auc': 'of_auc', 'precision': 'of_precision', 'loss': 'of_losses',
        'budget': 'of_cuts', 'smirnov': 'of_cuts', 'crossing': 'of_cuts'
    }[_bm_entry(name)['method']])) || ['of_nothing'],
    true
)
JOIN (SELECT metric, place FROM asked_metrics) USING (metric);

CREATE OR REPLACE MACRO score_intervals(
    data, y_true, y_score, metrics := ['roc_auc', 'average_precision'], max_fpr := NULL, "by" := [],
    weight := {omitted: true}, confidence := 0.95, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, _bm_scores_for(metrics, y_score), weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_given(metrics, 'metrics')
        AND list_bool_and(list_transform(_bm_rates_listed(max_fpr), lambda rate: _bm_check_max_fpr(rate, metrics)))
        AND _bm_check_names(
            "by", 'by',
            ['metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters']
            || if(_bm_is_list(max_fpr), ['max_fpr'], [])
        ),
        row_unit := _bm_unit(cluster)
    )
),
at_rates AS (
    FROM _bm_score_intervals(
        'checked', _bm_chosen(metrics, _bm_entries('score')),
        list_transform(_bm_rates_listed(max_fpr), lambda rate: _bm_double(rate)), weight_kind, confidence
    )
),
at_one_rate AS (SELECT * EXCLUDE (budget) FROM at_rates),
at_a_list AS (SELECT * RENAME (budget AS max_fpr) FROM at_rates)
FROM _bm_result(if(_bm_is_list(max_fpr), 'at_a_list', 'at_one_rate'), 'checked');
COMMENT ON MACRO TABLE score_intervals IS
    $$binmetrics: One row per segment and metric of scores, such as roc_auc, with its size and interval.
    Example: FROM score_intervals('scored', label, score, metrics := ['average_precision', 'brier_score'],
        cluster := customer)$$;
