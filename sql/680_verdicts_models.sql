-- A leaderboard of models, and which of them the paired data rule out as the best.

CREATE OR REPLACE MACRO _bm_check_models(names) AS
    CASE WHEN _bm_check_names(names, 'scores', []) THEN _bm_refuse(
        len(_bm_names(names)) NOT BETWEEN 2 AND 20,
        'scores must name from 2 to 20 columns, not ' || len(_bm_names(names)) || '.'
    ) END;

-- Check the metric, and put it in a list, as score_intervals takes one.
CREATE OR REPLACE MACRO _bm_model_metric(metric) AS
    CASE WHEN _bm_check_choice(metric, 'metric', _bm_score_metrics()) THEN [metric] END;

CREATE OR REPLACE MACRO _bm_model_score(x, argument, metrics) AS
    CASE WHEN _bm_check_score(x, argument) THEN _bm_double(_bm_scores_for(metrics, x, argument)) END;

-- The checked rows, each with `all_scores` in the order of `names`. COLUMNS gives them in the table's order.
CREATE OR REPLACE MACRO _bm_model_rows(data, y_true, names, metrics, weight, "by", argument_checks, cluster) AS TABLE
FROM _bm_rows(
    data,
    {
        given_label: _bm_label(y_true),
        given_weight: weight,
        unit: _bm_unit(cluster),
        all_scores: list_select(
            [UNPACK(_bm_model_score(COLUMNS(names), 'The model ''' || alias(COLUMNS(names)) || '''', metrics))],
            list_grade_up([UNPACK(list_position(_bm_lower_names(names), lower(alias(COLUMNS(names)))))], 'ASC')
        )
    },
    weight, "by", _bm_check_label(y_true, 'y_true') AND _bm_check_weight(weight), argument_checks
);

-- Raise an error if there are rows and some model can use none of them. Otherwise this gives one row.
CREATE OR REPLACE MACRO _bm_check_usable(model_rows, names) AS TABLE
SELECT _bm_refuse(
    count(*) > 0,
    'The model ''' || _bm_names(names)[min(position)]
    || ''' has no usable row: one with a score, a label and any weight.'
) AS is_checked
FROM (
    SELECT position
    FROM query_table(model_rows)
    WHERE is_row
    GROUP BY position
    HAVING count(CASE WHEN given_label IS NOT NULL AND w > 0 THEN given END) = 0
);

CREATE OR REPLACE MACRO _bm_model_estimates(model_rows, metric, max_fpr, weight_kind, confidence) AS TABLE
FROM score_intervals(
    model_rows, label, given, metrics := _bm_model_metric(metric), max_fpr := max_fpr, "by" := ['id'],
    weight := given_weight, confidence := confidence, weight_kind := weight_kind, cluster := unit
);

-- Subtract the best model's `strict` estimate from each other's, as if they were independent.
CREATE OR REPLACE MACRO _bm_unpaired_limits(ranked, strict) AS TABLE
SELECT id, own['value'] - best['value'] AS gap, _bm_mover_low(own, best, 0) AS gap_low,
    0 - _bm_mover_low(best, own, 0) AS gap_high
FROM (
    SELECT
        id, place, struct_pack(s.value, s.low, s.high) AS own,
        max(if(place = 1, own, NULL)) OVER (PARTITION BY segment_id) AS best
    FROM query_table(ranked) JOIN query_table(strict) AS s USING (id)
)
WHERE place > 1;

-- Add each model's `place` in its segment, best first. Those that tie share a `tier`, counted from 0.
CREATE OR REPLACE MACRO _bm_ranked_models(estimates) AS TABLE
WITH merits AS (
    -- Adding 2 lets areas near 0 tie too, as rounding is judged relative to the size.
    SELECT *, if(_bm_entry(metric)['better'] = 'lower', -value, 2 + value) AS merit FROM query_table(estimates)
),
neighbours AS (
    SELECT *, lag(merit) OVER (PARTITION BY segment_id ORDER BY merit DESC, position ASC) AS merit_above FROM merits
),
tiers AS (
    SELECT *, count(CASE WHEN NOT _bm_reaches(merit, merit_above) THEN 1 END)
        OVER (PARTITION BY segment_id ORDER BY merit DESC) AS tier
    FROM neighbours
)
SELECT *, row_number() OVER (PARTITION BY segment_id ORDER BY tier ASC, position ASC) AS place FROM tiers;

-- Count each segment's `units`: the number of rows that its rarer class is worth. Average precision weighs positives
-- against negatives, so where negatives were down-sampled, it takes several positives to match one of them.
CREATE OR REPLACE MACRO _bm_rare_units(labelled, metrics, weight_kind) AS TABLE
WITH class_totals AS (
    SELECT
        segment,
        _bm_count_where(label, w) AS positives,
        _bm_count_where(NOT label, w) AS negatives,
        _bm_count_where(label, w * w) AS positive_squares,
        _bm_count_where(NOT label, w * w) AS negative_squares
    FROM query_table(labelled)
    GROUP BY segment
)
SELECT segment, least(
    positive_size,
    negative_size,
    if(_bm_entry(metrics[1])['method'] = 'precision', _bm_ratio(positives, negatives) * negative_size, NULL)
) AS units
FROM _bm_with_sizes('class_totals', weight_kind);

-- Widen each gap's limits to those of Student's t on the `rare_units`, except for two models' AUCs, whose limits stay
-- those of compare_auc. A gap gets no limits with under two units, nor with only a few if its standard error is 0.
CREATE OR REPLACE MACRO _bm_gap_limits(gaps, rare_units, is_pair_of_aucs, confidence) AS TABLE
WITH beside_units AS (
    SELECT *, units - 1 AS freedom FROM query_table(gaps) JOIN query_table(rare_units) USING (segment)
)
SELECT
    segment AS id,
    value AS gap,
    low IS NOT NULL AND (is_pair_of_aucs OR _bm_reaches(units, 2))
        AND (se > 0 OR _bm_reaches(least(units, n_clusters), _bm_fewest_without_error())) AS has_limits,
    if(is_pair_of_aucs, 0, critical * se) AS margin,
    _bm_width_of(_bm_entry(metric)) AS widest,
    CASE WHEN has_limits THEN greatest(least(low, value - margin), -widest) END AS gap_low,
    CASE WHEN has_limits THEN least(greatest(high, value + margin), widest) END AS gap_high
FROM _bm_with_critical('beside_units', confidence);

-- Add each model's difference from the best, its limits, and whether they include 0.
CREATE OR REPLACE MACRO _bm_judged_models(ranked, gap_limits) AS TABLE
SELECT
    *,
    CASE WHEN value IS NOT NULL THEN if(tier = 0, 0, gap) END AS difference,
    -- Rounding must not rule out a model that ties with the best.
    if(tier = 0 AND gap_low > 0, 0, gap_low) AS difference_low,
    if(tier = 0 AND gap_high < 0, 0, gap_high) AS difference_high,
    CASE WHEN value IS NOT NULL THEN (difference_low > 0 OR difference_high < 0) IS NOT true END AS could_be_best
FROM query_table(ranked) LEFT JOIN query_table(gap_limits) USING (id);

CREATE OR REPLACE MACRO compare_models(
    data, y_true, scores := [], metric := 'roc_auc', "by" := [], weight := {omitted: true}, confidence := 0.95,
    weight_kind := NULL, cluster := {omitted: true}, max_fpr := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
board_rows AS MATERIALIZED (
    FROM _bm_model_rows(
        '_bm_data', y_true, _bm_cohort_names(scores), _bm_model_metric(metric), weight, "by",
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_models(scores)
        AND _bm_check_max_fpr(max_fpr, _bm_model_metric(metric))
        AND _bm_check_names("by", 'by', [
            'model', 'metric', 'n', 'value', 'low', 'high', 'n_missing', 'n_clusters',
            'difference', 'difference_low', 'difference_high', 'could_be_best'
        ]),
        cluster
    )
),
board_labelled AS NOT MATERIALIZED (
    SELECT
        *,
        is_row AND (given_label IS NULL OR w IS NULL OR list_count(all_scores) < len(all_scores)) AS is_missing,
        if(NOT is_missing AND w > 0, given_label, NULL) AS label
    FROM board_rows
),
board_segments AS MATERIALIZED (
    SELECT segment, count(nullif(is_missing, false)) AS n_missing, row_number() OVER () AS segment_id
    FROM board_labelled
    GROUP BY segment
),
-- Each pair of a segment and a model gets an `id`, which the kernels take for a segment.
board_entries AS MATERIALIZED (
    SELECT *, row_number() OVER () AS id
    FROM board_segments, generate_series(1, len(_bm_names(scores))) AS positions(position)
),
board_model_rows AS NOT MATERIALIZED (
    SELECT r.* EXCLUDE (segment), id, segment_id, position, all_scores[position] AS given
    FROM board_labelled AS r JOIN board_entries AS e ON r.segment IS NOT DISTINCT FROM e.segment
),
board_estimates AS (
    SELECT e.*, s.* EXCLUDE (id, n_missing)
    FROM _bm_model_estimates('board_model_rows', metric, max_fpr, weight_kind, confidence) AS s
    JOIN board_entries AS e USING (id)
),
board_ranked AS MATERIALIZED (FROM _bm_ranked_models('board_estimates')),
-- The best model's rows are placed once, and not again for each rival.
board_best AS NOT MATERIALIZED (
    SELECT *, _bm_placement(label, w, segment_id, second_score) AS best_placement
    FROM (
        SELECT
            r.* EXCLUDE (segment), segment_id, position AS best,
            if(label IS NULL, NULL, all_scores[position]) AS second_score
        FROM board_labelled AS r JOIN board_ranked AS m ON r.segment IS NOT DISTINCT FROM m.segment AND place = 1
    )
),
board_pairs AS NOT MATERIALIZED (
    SELECT
        id AS segment, unit, w, is_missing, label, if(label IS NULL, NULL, all_scores[position]) AS first_score,
        second_score, best_placement
    FROM board_best JOIN board_entries USING (segment_id)
    WHERE position <> best
),
-- Each rival could beat the truly best model by chance. That takes one side of an interval, so two rivals use up the
-- risk of one interval.
board_level AS MATERIALIZED (SELECT _bm_shared_confidence(confidence, _bm_ratio(len(_bm_names(scores)) - 1, 2))),
board_gaps AS (
    FROM _bm_score_changes(
        'board_pairs', best_placement, [if(_bm_is_paired(metric), metric::VARCHAR, 'roc_auc')], weight_kind,
        (FROM board_level)
    )
),
board_units AS (
    SELECT id AS segment, units
    FROM _bm_rare_units('board_labelled', [metric], weight_kind) AS u
    JOIN board_entries AS e ON u.segment IS NOT DISTINCT FROM e.segment
),
board_limits AS (
    FROM _bm_gap_limits(
        'board_gaps', 'board_units',
        _bm_entry(metric::VARCHAR)['method'] = 'auc' AND len(_bm_names(scores)) = 2,
        (FROM board_level)
    )
),
board_strict AS (FROM _bm_model_estimates('board_model_rows', metric, max_fpr, weight_kind, (FROM board_level))),
board_unpaired AS (FROM _bm_unpaired_limits('board_ranked', 'board_strict')),
results AS (
    SELECT
        segment, place, _bm_names(scores)[position] AS model, j.metric, n, value, low, high, n_missing, n_clusters,
        difference, difference_low, difference_high, could_be_best
    FROM _bm_judged_models('board_ranked', if(_bm_is_paired(metric), 'board_limits', 'board_unpaired')) AS j,
        _bm_check_usable('board_model_rows', scores)
    WHERE is_checked
)
FROM _bm_result('results', 'board_rows');
COMMENT ON MACRO TABLE compare_models IS
    $$binmetrics: One row per segment and model, best first, with its gap to the best and whether it could be the best.
    Example: FROM compare_models('scored', label, scores := ['score', 'old_score'], metric := 'log_loss',
        by := ['region'])$$;
