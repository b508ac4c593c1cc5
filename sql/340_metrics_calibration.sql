-- Whether scores can be read as probabilities. Each loss takes p, the probability that a row's score gave to its label.

CREATE OR REPLACE MACRO _bm_squared_error(p) AS (1 - p) ** 2;

-- The log loss of one row. p is clipped at the epsilon of a DOUBLE, so that a sure mistake has a finite cost.
CREATE OR REPLACE MACRO _bm_surprise(p) AS -ln(_bm_clip(p, 2 ** -52, 1 - 2 ** -52));

CREATE OR REPLACE MACRO _bm_given_to(label, score) AS CASE label WHEN true THEN score WHEN false THEN 1 - score END;

-- Check a row, and give the probability that its score gave to its label, or NULL if either is missing.
CREATE OR REPLACE MACRO _bm_probability_of_label(y_true, y_score, weight) AS
    CASE WHEN _bm_check_scored_row(y_true, _bm_probability(y_score), weight)
        AND _bm_check_steady_row(y_true, y_score) AND _bm_check_steady(weight, 'weight')
    THEN
        _bm_given_to(_bm_label(y_true), _bm_double(y_score))
    END;

CREATE OR REPLACE MACRO _bm_mean_loss(loss, weight) AS
    _bm_ratio(sum(_bm_weight(weight) * loss), sum(if(loss IS NULL, 0, _bm_weight(weight))));

CREATE OR REPLACE MACRO brier_score(y_true, y_score, weight := {omitted: true}) AS
    _bm_mean_loss(_bm_squared_error(_bm_probability_of_label(y_true, y_score, weight)), weight);
COMMENT ON MACRO brier_score IS $$binmetrics: The mean of (score - label) squared, for scores from 0 to 1.
    Example: SELECT region, brier_score(label, score) FROM scored GROUP BY region$$;

CREATE OR REPLACE MACRO log_loss(y_true, y_score, weight := {omitted: true}) AS
    _bm_mean_loss(_bm_let(_bm_probability_of_label(y_true, y_score, weight), lambda p: _bm_surprise(p)), weight);
COMMENT ON MACRO log_loss IS
    $$binmetrics: The mean of -ln(p), where p is the probability given to the true label, clipped at the epsilon of a
    DOUBLE.
    Example: SELECT region, log_loss(label, score) FROM scored GROUP BY region$$;

-- Number a score's bin among bins of equal width. A score above its nearest edge is in the bin after that edge.
CREATE OR REPLACE MACRO _bm_uniform_bin(score, score_type, bins) AS
    round(score * bins) + if(score > _bm_in_precision_of(score_type, round(score * bins) / bins), 1, 0);

CREATE OR REPLACE MACRO _bm_calibration_rows(
    data, y_true, y_score, weight, "by", bins, strategy, argument_checks, row_unit := NULL::BOOLEAN
) AS TABLE
FROM _bm_scored_rows(
    data, y_true, _bm_probability(y_score), weight, "by",
    _bm_check_bins(bins, 1) AND _bm_check_choice(strategy, 'strategy', ['uniform', 'quantile']) AND argument_checks
    AND _bm_refuse(
        _bm_is_list(bins) AND (
            strategy::VARCHAR = 'quantile' OR list_min(_bm_given_edges(bins)) < 0 OR list_max(_bm_given_edges(bins)) > 1
        ),
        'bins, as a list, must lie from 0 to 1, and takes no strategy.'
    ),
    row_unit := row_unit
);

-- Give each row its `bin` if the edges are uniform or given. For quantile bins this has no rows.
CREATE OR REPLACE MACRO _bm_in_fixed_bins(scored, bins, strategy) AS TABLE
SELECT *, if(
    _bm_is_list(bins),
    _bm_bin_between(edges, score, len(_bm_given_edges(bins))),
    least(greatest(_bm_uniform_bin(score, typeof(given_score), _bm_double(bins)), 1), _bm_double(bins))
)::BIGINT AS bin
FROM (SELECT *, _bm_as_edges(_bm_given_edges(bins), given_score) AS edges FROM query_table(scored))
WHERE strategy::VARCHAR IS DISTINCT FROM 'quantile';

-- Give each row its `bin`, under either strategy.
CREATE OR REPLACE MACRO _bm_with_bin(scored, bins, strategy) AS TABLE
WITH to_sweep AS NOT MATERIALIZED (FROM query_table(scored) WHERE strategy::VARCHAR = 'quantile')
FROM _bm_in_fixed_bins(scored, bins, strategy)
UNION ALL BY NAME
SELECT r.*, bin
FROM to_sweep AS r JOIN _bm_in_quantile_bins('to_sweep', _bm_double(bins)) AS p
    ON r.segment IS NOT DISTINCT FROM p.segment AND r.score = p.score;

-- The sums of each bin. Unusable rows weigh nothing but stay, which keeps every segment.
CREATE OR REPLACE MACRO _bm_calibration_bins(scored, bins, strategy) AS TABLE
WITH to_sweep AS NOT MATERIALIZED (FROM query_table(scored) WHERE strategy::VARCHAR = 'quantile'),
binned AS (
    SELECT
        segment, score, if(label, w, 0) AS positive, if(NOT label, w, 0) AS negative, is_missing::BIGINT AS missing,
        bin, NULL::DOUBLE AS one_row
    FROM _bm_in_fixed_bins(scored, bins, strategy)
    UNION ALL
    SELECT segment, score, positive, negative, if(place = 0, n_missing, 0), bin, one_row
    FROM _bm_in_quantile_bins('to_sweep', _bm_double(bins))
)
SELECT
    segment,
    bin,
    _bm_count(sum(positive + negative)) AS n,
    _bm_count(sum(positive)) AS positives,
    sum((positive + negative) * score) AS scores,
    sum((positive + negative) * score * (1 - score)) AS variances,
    sum(positive * _bm_squared_error(score) + negative * _bm_squared_error(1 - score)) AS squared_errors,
    sum(positive * _bm_surprise(score) + negative * _bm_surprise(1 - score)) AS surprises,
    sum(missing) AS missing,
    min(score) AS lowest,
    max(score) AS highest,
    max(one_row) AS one_row
FROM binned
GROUP BY segment, bin;

-- Add its edges to each bin that has rows. The outer edges are 0 and 1.
CREATE OR REPLACE MACRO _bm_with_edges(filled, bins, strategy) AS TABLE
WITH neighbours AS (
    SELECT
        segment, bin, n, positives, scores, lowest, highest, one_row,
        _bm_double(bins) AS n_bins,
        sum(n) OVER (PARTITION BY segment) AS whole,
        sum(n) OVER rising AS through,
        lag(highest) OVER rising AS below,
        lead(lowest) OVER rising AS above
    FROM query_table(filled)
    WINDOW rising AS (PARTITION BY segment ORDER BY bin ASC)
),
bounded AS (
    SELECT *, CASE
        WHEN _bm_is_list(bins) THEN ([0::DOUBLE] || _bm_given_edges(bins) || [1::DOUBLE])[bin:bin + 1]
        WHEN strategy::VARCHAR = 'uniform' THEN [_bm_ratio(bin - 1, n_bins), _bm_ratio(bin, n_bins)]
        ELSE [
            coalesce(_bm_edge_between(n_bins, whole, bin - 1, through - n, below, lowest, one_row), 0),
            coalesce(_bm_edge_between(n_bins, whole, bin, through, highest, above, one_row), 1)
        ]
    END AS edges
    FROM neighbours
)
SELECT segment, bin, n, positives, scores, edges[1] AS lower_edge, edges[2] AS upper_edge FROM bounded;

CREATE OR REPLACE MACRO _bm_mean_share(total, n) AS _bm_clip(_bm_ratio(total, n), 0, 1);

CREATE OR REPLACE MACRO calibration_table(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, bins := 10, strategy := 'uniform'
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_calibration_rows(
        '_bm_data', y_true, y_score, weight, "by", bins, strategy,
        _bm_check_names("by", 'by', [
            'n', 'brier_score', 'log_loss', 'ece', 'mean_score', 'prevalence', 'n_missing', 'ece_by_chance'
        ])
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
        _bm_count(sum(missing)) AS n_missing,
        -- A normally distributed count lies sqrt(2 / π * variance) from its mean on average, and no count of events
        -- lies further than twice its variance on average.
        _bm_mean_share(sum(least(sqrt(2 / pi() * variances), 2 * variances)), sum(b.n)) AS ece_by_chance
    FROM _bm_calibration_bins('checked', bins, strategy) AS b
    GROUP BY segment
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE calibration_table IS
    $$binmetrics: One row per segment with brier_score, log_loss, ece, mean_score and prevalence.
    Example: FROM calibration_table('scored', label, score, by := ['region'])$$;
