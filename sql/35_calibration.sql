-- Whether scores can be read as probabilities. A loss takes the probability given to what happened.

CREATE OR REPLACE MACRO _bm_squared_error(p) AS (1 - p) ** 2;

-- Clipped at the epsilon of a DOUBLE, so that a sure mistake costs much, but not infinitely much.
CREATE OR REPLACE MACRO _bm_surprise(p) AS -ln(_bm_clip(p, 2 ** -52, 1 - 2 ** -52));

-- NULL unless the row is usable, which this checks.
CREATE OR REPLACE MACRO _bm_probability_of_label(y_true, y_score, weight) AS
    CASE WHEN _bm_check_scored_row(y_true, _bm_probability(y_score), weight)
        AND _bm_check_steady_row(y_true, y_score) AND _bm_check_steady(weight, 'weight')
    THEN
        CASE _bm_label(y_true) WHEN true THEN _bm_double(y_score) WHEN false THEN 1 - _bm_double(y_score) END
    END;

CREATE OR REPLACE MACRO _bm_mean_loss(loss, weight) AS
    _bm_ratio(sum(_bm_weight(weight) * loss), sum(if(loss IS NULL, 0, _bm_weight(weight))));

-- SELECT region, brier_score(label, score) FROM scored GROUP BY region;
CREATE OR REPLACE MACRO brier_score(y_true, y_score, weight := {omitted: true}) AS
    _bm_mean_loss(_bm_squared_error(_bm_probability_of_label(y_true, y_score, weight)), weight);
COMMENT ON MACRO brier_score IS 'binmetrics: the mean of (score - label) squared. Scores must lie in [0, 1].';

-- SELECT region, log_loss(label, score) FROM scored GROUP BY region;
CREATE OR REPLACE MACRO log_loss(y_true, y_score, weight := {omitted: true}) AS
    _bm_mean_loss(_bm_let(_bm_probability_of_label(y_true, y_score, weight), lambda p: _bm_surprise(p)), weight);
COMMENT ON MACRO log_loss IS
    'binmetrics: the mean of -ln(probability given to the true label), clipped at the epsilon of a DOUBLE.';

-- The nearest edge decides: a score above it is in the next bin.
CREATE OR REPLACE MACRO _bm_uniform_bin(score, score_type, bins) AS
    round(score * bins) + if(score > _bm_in_precision_of(score_type, round(score * bins) / bins), 1, 0);

CREATE OR REPLACE MACRO _bm_calibration_rows(data, y_true, y_score, weight, "by", bins, strategy, outputs) AS TABLE
FROM _bm_scored_rows(
    data, y_true, _bm_probability(y_score), weight, "by",
    _bm_check_bins(bins, 1) AND _bm_check_choice(strategy, 'strategy', ['uniform', 'quantile']) AND _bm_check_names("by", 'by', outputs)
    AND _bm_refuse(
        _bm_is_list(bins) AND (strategy::VARCHAR = 'quantile' OR list_min(_bm_given_edges(bins)) < 0 OR list_max(_bm_given_edges(bins)) > 1),
        'bins, as a list, must lie from 0 to 1, and takes no strategy.'
    )
);

-- Unusable rows weigh nothing but stay, which keeps every segment.
CREATE OR REPLACE MACRO _bm_calibration_bins(scored, bins, strategy) AS TABLE
WITH to_sweep AS NOT MATERIALIZED (FROM query_table(scored) WHERE strategy::VARCHAR = 'quantile'),
binned AS (
    SELECT
        segment,
        score,
        if(label, w, 0) AS positive,
        if(NOT label, w, 0) AS negative,
        is_missing::BIGINT AS missing,
        if(
            _bm_is_list(bins),
            _bm_bin_between(edges, score, len(_bm_given_edges(bins))),
            least(greatest(_bm_uniform_bin(score, typeof(given_score), _bm_double(bins)), 1), _bm_double(bins))
        )::BIGINT AS bin
    FROM (SELECT *, _bm_as_edges(_bm_given_edges(bins), given_score) AS edges FROM query_table(scored))
    WHERE strategy::VARCHAR IS DISTINCT FROM 'quantile'
    UNION ALL
    SELECT segment, score, positive, negative, if(place = 0, n_missing, 0), bin FROM _bm_in_quantile_bins('to_sweep', _bm_double(bins))
)
SELECT segment, bin, positive + negative AS n, positive AS positives, unnest(extras)
FROM _bm_bin_totals('binned', {
    scores: sum((positive + negative) * score),
    squared_errors: sum(positive * _bm_squared_error(score) + negative * _bm_squared_error(1 - score)),
    surprises: sum(positive * _bm_surprise(score) + negative * _bm_surprise(1 - score)),
    missing: sum(missing)
});

CREATE OR REPLACE MACRO _bm_mean_share(total, n) AS _bm_clip(_bm_ratio(total, n), 0, 1);

-- FROM calibration_curve(scored, label, score, by := ['region'], strategy := 'quantile');
CREATE OR REPLACE MACRO calibration_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10, strategy := 'uniform'
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_calibration_rows(
        data, y_true, y_score, weight, "by", bins, strategy, ['bin', 'n', 'positives', 'mean_score', 'positive_rate']
    )
),
results AS (
    SELECT segment, bin AS place, bin, n, positives, _bm_mean_share(scores, n) AS mean_score, _bm_ratio(positives, n) AS positive_rate
    FROM _bm_calibration_bins('checked', bins, strategy)
    WHERE n > 0
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE calibration_curve IS
    'binmetrics: one row per non-empty bin with its mean score and its rate of positives.';

-- FROM calibration_table(scored, label, score, by := ['region']);
CREATE OR REPLACE MACRO calibration_table(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10, strategy := 'uniform'
) AS TABLE
WITH checked AS NOT MATERIALIZED (
    FROM _bm_calibration_rows(
        data, y_true, y_score, weight, "by", bins, strategy,
        ['n', 'brier_score', 'log_loss', 'ece', 'mean_score', 'prevalence', 'n_missing']
    )
),
results AS (
    SELECT
        segment,
        1 AS place,
        _bm_count(sum(b.n)) AS n,
        _bm_mean_share(sum(squared_errors), sum(b.n)) AS brier_score,
        _bm_ratio(sum(surprises), sum(b.n)) AS log_loss,
        _bm_mean_share(sum(abs(positives - scores)), sum(b.n)) AS ece,
        _bm_mean_share(sum(scores), sum(b.n)) AS mean_score,
        _bm_mean_share(sum(positives), sum(b.n)) AS prevalence,
        _bm_count(sum(missing)) AS n_missing
    FROM _bm_calibration_bins('checked', bins, strategy) AS b
    GROUP BY segment
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE calibration_table IS
    'binmetrics: one row per segment with brier_score, log_loss, ece, mean_score and prevalence.';
