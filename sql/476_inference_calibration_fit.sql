-- Whether scores are too high or too low, and too sure or not sure enough, with intervals.

-- Give each segment an `id`, and sum its rows. The columns `fit_...` cover only the rows whose score has a logit, `x`.
CREATE OR REPLACE MACRO _bm_fit_totals(with_logits, weight_kind) AS TABLE
SELECT
    row_number() OVER ()::INTEGER AS id,
    segment,
    cast_to_type(NULL, any_value(unit)) AS unit,
    count(nullif(is_missing, false)) AS n_missing,
    _bm_count_where(score IS NOT NULL, w) AS total,
    _bm_count_where(x IS NOT NULL, w) AS fit_total,
    count(score) AS n_rows,
    [sum(label::DOUBLE * w), sum((NOT label)::DOUBLE * w)] AS classes,
    [sum(label::DOUBLE * w * w), sum((NOT label)::DOUBLE * w * w)] AS class_squares,
    _bm_size(total, list_sum(class_squares), weight_kind) AS n,
    _bm_size(fit_total, sum((x IS NOT NULL)::DOUBLE * w * w), weight_kind) AS fit_n,
    _bm_ratio(classes[1], total) AS prevalence,
    _bm_ratio(sum(score * w), total) AS mean_score,
    _bm_ratio(prevalence, mean_score) AS observed_expected,
    _bm_ratio(sum((x IS NOT NULL AND label)::DOUBLE * w), fit_total) AS fit_prevalence,
    _bm_ratio(sum((x IS NOT NULL)::DOUBLE * score * w), fit_total) AS fit_mean_score,
    _bm_ratio(sum(x * w), fit_total) AS centre,
    (max(x) - min(x)) / 2 AS reach,
    min(if(label, x, NULL)) < max(if(label, NULL, x)) AND min(if(label, NULL, x)) < max(if(label, x, NULL))
        AS classes_overlap
FROM query_table(with_logits)
GROUP BY segment;

CREATE OR REPLACE MACRO _bm_inner_logit(p) AS CASE WHEN p > 0 AND p < 1 THEN _bm_logit(p) END;

-- Add the two logistic fits to each segment's `totals`. A fit needs both classes, and one with a free slope also needs
-- that no threshold separates them.
CREATE OR REPLACE MACRO _bm_with_fits(numbered, totals) AS TABLE
WITH inside AS NOT MATERIALIZED (FROM query_table(numbered) WHERE x IS NOT NULL),
first_guesses AS (
    SELECT
        id, false AS is_free, reach,
        centre + _bm_inner_logit(fit_prevalence) - _bm_inner_logit(fit_mean_score) AS level, 1 AS slope
    FROM query_table(totals)
    UNION ALL
    SELECT id, true, reach, _bm_inner_logit(fit_prevalence), 0 FROM query_table(totals) WHERE classes_overlap
),
-- A segment of over 50,000 rows is first fitted on pools of rows that have the same label and nearly the same x. That
-- comes so close that one pass over the rows often ends the fit.
pooled AS MATERIALIZED (
    SELECT id, label, sum(w * x) / sum(w) AS x, sum(w)::DOUBLE AS w
    FROM inside AS r
    WHERE id IN (SELECT id FROM query_table(totals) WHERE n_rows > 50000)
    GROUP BY id, label, floor(r.x * 256)::INTEGER
),
close_guesses AS (
    SELECT id, is_free, reach, coalesce(c.level, g.level) AS level, coalesce(c.slope, g.slope) AS slope
    FROM first_guesses AS g LEFT JOIN _bm_logistic_fits('pooled', 'first_guesses') AS c USING (id, is_free)
),
converged AS MATERIALIZED (FROM _bm_logistic_fits('inside', 'close_guesses'))
FROM query_table(totals)
LEFT JOIN (SELECT id, level AS offset_level FROM converged WHERE NOT is_free) USING (id)
LEFT JOIN (SELECT id, level, slope, "pivot" FROM converged WHERE is_free) USING (id);

-- An estimate's error is the sum of its rows' residuals, divided by the sum of their information.
CREATE OR REPLACE MACRO _bm_error_terms(residual, information, w, weight_kind) AS {
    residual: sum(w * residual),
    information: sum(w * information),
    plain_squares: sum(w * residual * residual),
    squares: sum(if(_bm_is_sampled(w, weight_kind), w * w, w) * residual * residual)
};

-- The `information` and sandwich `variance` of each segment's three metrics, by their `place`.
CREATE OR REPLACE MACRO _bm_fit_spreads(numbered, fitted, weight_kind) AS TABLE
WITH terms AS (
    SELECT
        r.*, observed_expected, offset_level + x AS offset_log_odds,
        level + slope * x AS log_odds, x - "pivot" AS lever,
        _bm_lesser_odds(offset_log_odds) AS offset_odds, _bm_lesser_odds(log_odds) AS odds
    FROM query_table(numbered) AS r JOIN query_table(fitted) USING (id)
),
units AS (
    SELECT id, unit, count(x) > 0 AS has_logits, [
        _bm_error_terms(label::DOUBLE - observed_expected * score, score, w, weight_kind),
        _bm_error_terms(
            _bm_residual(label, offset_log_odds, offset_odds), _bm_information(offset_odds), w, weight_kind
        ),
        _bm_error_terms(
            _bm_residual(label, log_odds, odds) * lever, _bm_information(odds) * lever * lever, w, weight_kind
        )
    ] AS metrics
    FROM terms
    GROUP BY id, unit
),
stacked AS MATERIALIZED (
    SELECT id, place, _bm_is_cluster(unit, 1) AND (place = 1 OR has_logits) AS is_cluster, unnest(metrics[place])
    FROM units, range(1, 4) AS places(place)
),
wholes AS (SELECT id, place, sum(information) AS whole FROM stacked GROUP BY id, place),
parts AS (
    SELECT *, _bm_ratio(residual, whole) AS contribution, _bm_ratio(information, whole) AS share
    FROM stacked JOIN wholes USING (id, place)
)
SELECT
    id,
    place,
    any_value(whole) AS information,
    _bm_ratio(sum(squares), sum(plain_squares)) AS typical_weight,
    sum(is_cluster::INTEGER) AS n_clusters,
    if(n_clusters IS NULL, NULL, _bm_equal_clusters(share, 1)) AS equal_clusters,
    if(
        n_clusters IS NULL, sum(_bm_ratio(squares, whole * whole)), _bm_cluster_variance(contribution, share, 1)
    ) AS variance
FROM parts
GROUP BY id, place;

-- The rows that observed over expected is worth, or NULL if all have one label. Scores that explain the labels make its
-- `spread` less than that of a bare count, and clusters make it more. Few events can understate the spread, so a low
-- one is raised as if a few more events had shown that of a bare count.
CREATE OR REPLACE MACRO _bm_ratio_size(prevalence, independent_size, spread, squares) AS
    CASE WHEN prevalence * (1 - prevalence) > 1e-14 THEN independent_size / _bm_cautious(
        _bm_ratio(spread, (1 - prevalence) ** 2 * squares[1] + prevalence ** 2 * squares[2]),
        1,
        independent_size * least(prevalence, 1 - prevalence),
        _bm_ratio_doubt()
    ) END;

-- Observed over expected with its limits: the prevalence and its exact limits on `size` rows, each divided by the mean
-- score.
CREATE OR REPLACE MACRO _bm_ratio_interval(prevalence, mean_score, critical, size) AS
    _bm_let(
        _bm_let(size, lambda n_rows: _bm_clopper_pearson(least(prevalence, 1), n_rows, critical)),
        lambda exact: list_transform(
            [prevalence, exact['low'], exact['high']], lambda part: _bm_ratio(part, mean_score)
        )
    );

CREATE OR REPLACE MACRO _bm_around(value, margin) AS [value, value - margin, value + margin];

-- Compute the rows of calibration_fit from those of _bm_scored_rows.
CREATE OR REPLACE MACRO _bm_calibration_fits(scored, weight_kind, confidence) AS TABLE
WITH logits AS MATERIALIZED (
    SELECT segment, unit, is_missing, label, score, w, _bm_inner_logit(score) AS x FROM query_table(scored)
),
sums AS MATERIALIZED (FROM _bm_fit_totals('logits', weight_kind)),
centred_rows AS MATERIALIZED (
    SELECT id, r.unit, label, score, w, x - centre AS x
    FROM logits AS r JOIN sums ON r.segment IS NOT DISTINCT FROM sums.segment
    WHERE score IS NOT NULL
),
fits AS MATERIALIZED (FROM _bm_with_fits('centred_rows', 'sums')),
errors AS (
    SELECT
        *,
        _bm_freedom(unit, n_clusters, equal_clusters) AS freedom,
        _bm_share_size(classes, class_squares, n_rows, total, weight_kind) AS independent_size,
        if(_bm_is_sampled(total, weight_kind), class_squares, classes) AS counted_squares
    FROM fits CROSS JOIN range(1, 4) AS places(place)
    LEFT JOIN _bm_fit_spreads('centred_rows', 'fits', weight_kind) USING (id, place)
),
estimates AS (
    SELECT *, CASE place
        WHEN 1 THEN _bm_ratio_interval(prevalence, mean_score, critical, _bm_let(
            coalesce(
                _bm_ratio_size(prevalence, independent_size, variance * (mean_score * total) ** 2, counted_squares),
                equal_clusters,
                nullif(independent_size, 0)
            ),
            lambda seen: _bm_for_rare_events(seen, _bm_rarer(prevalence), variance * mean_score ** 2, equal_clusters)
        ))
        WHEN 2 THEN _bm_around(offset_level - centre, critical * sqrt(variance))
        -- With few events the sandwich variance is too small, so the slope gets at least the model's own variance.
        ELSE _bm_around(slope, critical * sqrt(_bm_greater(variance, _bm_ratio(typical_weight, information))))
    END AS estimate
    FROM _bm_with_critical('errors', confidence)
)
SELECT
    segment, place, ['observed_expected', 'intercept', 'slope'][place] AS metric, if(place = 1, n, fit_n) AS n,
    estimate[1] AS value, estimate[2] AS low, estimate[3] AS high,
    n_missing, _bm_n_clusters(unit, n_clusters) AS n_clusters
FROM estimates;

CREATE OR REPLACE MACRO calibration_fit(
    data, y_true, y_score, "by" := [], confidence := 0.95,
    weight := {omitted: true}, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, _bm_probability(y_score), weight, "by",
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_names("by", 'by', ['metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters']),
        row_unit := _bm_unit(cluster)
    )
),
results AS (FROM _bm_calibration_fits('checked', weight_kind, confidence))
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE calibration_fit IS
    $$binmetrics: Three rows per segment: observed over expected positives, and the calibration intercept and slope,
    with intervals.
    Example: FROM calibration_fit('scored', label, score, by := ['region'], cluster := customer)$$;
