-- The interval of an AUC, and the paired test of two.

CREATE OR REPLACE MACRO _bm_logit(share) AS ln(share / (1 - share));

-- The interval of an AUC on the logit scale. Perfectly separated classes show no variance. Their limit is the AUC at
-- which every row of the smaller class is ranked right with a chance of (1 - confidence) / 2.
CREATE OR REPLACE MACRO _bm_logit_interval(auc, se, critical, fewest_units, confidence) AS
    _bm_let(
        _bm_let(
            (_bm_risk(confidence) / 2) ** _bm_ratio(1, fewest_units),
            lambda reach: list_transform([auc, 1 - auc], lambda area: CASE
                WHEN se IS NULL THEN NULL
                WHEN _bm_reaches(greatest(area, 1 - area), 1) THEN round(area) * reach
                ELSE 1 / (1 + exp(critical * se / (area * (1 - area)) - _bm_logit(area)))
            END)
        ),
        lambda lows: {value: auc, low: _bm_lesser(lows[1], auc), high: _bm_greater(1 - lows[2], auc)}
    );

-- The logit interval, widened towards one half. Near 1, a few badly ranked rows decide the area, and DeLong's variance
-- cannot see those that were not drawn. So the smaller class gets one more row, which is ranked at random.
CREATE OR REPLACE MACRO _bm_guarded_interval(auc, se, critical, fewest_units, confidence) AS
    _bm_let(
        {
            plain: _bm_logit_interval(auc, se, critical, fewest_units, confidence),
            centre: (fewest_units * auc + 0.5) / (fewest_units + 1),
            reach: critical * sqrt((fewest_units * se) ** 2 + 1::DOUBLE / 12 + (auc - 0.5) ** 2) / (fewest_units + 1)
        },
        lambda g: {
            value: auc,
            low: least(g['plain']['low'], if(_bm_reaches(auc, 0.5), _bm_clip(g['centre'] - g['reach'], 0, 1), NULL)),
            high: greatest(
                g['plain']['high'], if(_bm_reaches(0.5, auc), _bm_clip(g['centre'] + g['reach'], 0, 1), NULL)
            )
        }
    );

CREATE OR REPLACE MACRO _bm_wald(value, margin, lowest) AS
    {value: value, low: _bm_clip(value - margin, lowest, 1), high: _bm_clip(value + margin, lowest, 1)};

CREATE OR REPLACE MACRO auc_interval(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95,
    cluster := {omitted: true}, method := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_uncertainty(weight_kind, confidence)
        AND _bm_check_choice(coalesce(method::VARCHAR, 'guarded'), 'method', ['guarded', 'logit', 'wald'])
        AND _bm_check_names("by", 'by', ['roc_auc', 'se', 'low', 'high', 'n_missing', 'n_clusters']),
        row_unit := _bm_unit(cluster)
    )
),
rises AS (FROM _bm_independent_steps('checked')),
clusters AS MATERIALIZED (FROM _bm_cluster_placements('checked')),
estimates AS (
    SELECT *, CASE method::VARCHAR
        WHEN 'wald' THEN _bm_wald(auc_a, critical * se, 0)
        WHEN 'logit' THEN _bm_logit_interval(auc_a, se, critical, fewest_units, confidence)
        ELSE _bm_guarded_interval(auc_a, se, critical, fewest_units, confidence)
    END AS estimate
    FROM _bm_one_area('rises', 'clusters', weight_kind, confidence)
),
results AS (
    SELECT
        segment, 1 AS place, auc_a AS roc_auc, se, estimate['low'] AS low,
        estimate['high'] AS high, n_missing, n_clusters
    FROM estimates
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE auc_interval IS
    $$binmetrics: One row per segment with roc_auc, its standard error and its interval.
    Example: FROM auc_interval('scored', label, score, by := ['region'], cluster := customer)$$;

-- Compute the rows of compare_auc, from rows with a `label` and the two models' placements `in_a` and `in_b`.
CREATE OR REPLACE MACRO _bm_compared_areas(in_both, weight_kind, confidence) AS TABLE
WITH placed AS (
    SELECT
        *,
        -- The gap is a share of the other class, which keeps a product of four weights from overflowing.
        CASE WHEN _bm_is_sampled(w, weight_kind) THEN _bm_ratio(in_a - in_b, if(
            label, sum(if(NOT label, w, 0)) OVER (PARTITION BY segment),
            sum(if(label, w, 0)) OVER (PARTITION BY segment)
        )) END AS gap
    FROM query_table(in_both)
),
sums AS MATERIALIZED (FROM _bm_placement_sums('placed')),
errors AS (SELECT *, auc_a - auc_b AS difference FROM _bm_error_by_placements('sums', weight_kind)),
estimates AS (
    SELECT *, _bm_wald(difference, critical * se, -1) AS estimate, _bm_ratio(difference, se) AS z
    FROM _bm_with_critical('errors', confidence)
)
SELECT
    segment, 1 AS place, auc_a, auc_b, difference, se, estimate['low'] AS low, estimate['high'] AS high,
    z, _bm_p_value(z, freedom) AS p_value, n_missing, n_clusters
FROM estimates;

CREATE OR REPLACE MACRO compare_auc(
    data, y_true, score_a, score_b, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95,
    cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data',
        {
            given_label: _bm_label(y_true), given_a: _bm_double(score_a),
            given_b: _bm_double(score_b), unit: _bm_unit(cluster)
        },
        weight, "by",
        _bm_check_label(y_true, 'y_true') AND _bm_check_score(score_a, 'score_a')
        AND _bm_check_score(score_b, 'score_b')
        AND _bm_check_weight(weight),
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', [
            'auc_a', 'auc_b', 'difference', 'se', 'low', 'high', 'z', 'p_value', 'n_missing', 'n_clusters'
        ])
    )
),
paired AS (
    SELECT
        segment,
        unit,
        w,
        is_row AND (given_label IS NULL OR given_a IS NULL OR given_b IS NULL OR w IS NULL) AS is_missing,
        if(NOT is_missing AND w > 0, given_label, NULL) AS label,
        if(label IS NULL, NULL, given_a) AS a,
        if(label IS NULL, NULL, given_b) AS b
    FROM checked
),
in_both AS (
    SELECT *, _bm_placement(label, w, segment, a) AS in_a, _bm_placement(label, w, segment, b) AS in_b FROM paired
),
results AS (FROM _bm_compared_areas('in_both', weight_kind, confidence))
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE compare_auc IS
    $$binmetrics: DeLong's paired test of two scores' AUCs, on the rows that have both.
    Example: FROM compare_auc('scored', label, score, old_score, by := ['region'])$$;
