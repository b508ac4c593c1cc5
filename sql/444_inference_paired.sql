-- Two models' rates on the same rows. For each rate the models have a confusion table against each other, in which
-- model a stands for the label: fn is where only a has the event, and fp where only b has it.

-- These rates have tables of their own, in this order. Their complements are read from them.
CREATE OR REPLACE MACRO _bm_paired_rates() AS ['tpr', 'fpr', 'accuracy', 'selection_rate'];

CREATE OR REPLACE MACRO _bm_complement(e) AS {value: 1 - e['value'], low: 1 - e['high'], high: 1 - e['low']};

-- The phi coefficient of the two models, with Newcombe's continuity correction where it is positive. `scale` turns
-- weights into the rows that they are worth.
CREATE OR REPLACE MACRO _bm_newcombes_correlation(tp, fp, fn, tn, n, scale) AS
    _bm_let(
        (tp * tn - fp * fn) * scale * scale,
        lambda determinant: coalesce(
            _bm_mcc(tp, fp, fn, tn) * if(determinant > 0, greatest(1 - _bm_ratio(n, 2 * determinant), 0), 1), 0
        )
    );

-- McNemar's statistic, from each cluster's net disagreement as a share of all rows.
CREATE OR REPLACE MACRO _bm_obuchowskis_z(difference, net_squares, n_clusters) AS
    _bm_ratio(difference, sqrt(_bm_without_rounding(net_squares) * _bm_ratio(n_clusters, n_clusters - 1)));

-- The factor by which the difference's variance would grow if the models were equally good. Where one model's flag
-- decided the sampling, the two kinds of disagreement weigh differently, and equal totals would swap their weights.
CREATE OR REPLACE MACRO _bm_variance_if_alike(counts, squares) AS
    _bm_let(
        _bm_typical_weights(counts, squares),
        lambda weights: greatest(_bm_ratio(counts[3] * weights[2] + counts[2] * weights[3], squares[2] + squares[3]), 1)
    );

-- Build each rate's table of model a against model b, with the rate's number as `stratum`. In `by_class`, the counts
-- that end in 1 are among the positives, those that end in 0 among the negatives, and those that end in 2 among the
-- rows without a label, which only the selection rate counts. `squares` lists the cells' squared weights, from tn0 up.
CREATE OR REPLACE MACRO _bm_paired_counts(by_class) AS TABLE
SELECT segment, unit, n_missing + if(counts['stratum'] = 4, 0, n_unlabelled) AS n_missing, copies, unnest(counts)
FROM (
    SELECT segment, unit, n_missing, n_unlabelled, copies, unnest([
        {
            stratum: 1, tp: tp1, fp: fp1, fn: fn1, tn: tn1, n_rows: rows1,
            squares: {tp: q[8], fp: q[6], fn: q[7], tn: q[5]}
        },
        {
            stratum: 2, tp: tp0, fp: fp0, fn: fn0, tn: tn0, n_rows: rows0,
            squares: {tp: q[4], fp: q[2], fn: q[3], tn: q[1]}
        },
        -- Among negatives, a model is right where it does not select.
        {
            stratum: 3, tp: tp1 + tn0, fp: fp1 + fn0, fn: fn1 + fp0, tn: tn1 + tp0, n_rows: rows1 + rows0,
            squares: {tp: q[8] + q[1], fp: q[6] + q[3], fn: q[7] + q[2], tn: q[5] + q[4]}
        },
        {
            stratum: 4, tp: tp1 + tp0 + tp2, fp: fp1 + fp0 + fp2, fn: fn1 + fn0 + fn2, tn: tn1 + tn0 + tn2,
            n_rows: rows1 + rows0 + rows2,
            squares: {
                tp: q[8] + q[4] + q[12], fp: q[6] + q[2] + q[10], fn: q[7] + q[3] + q[11], tn: q[5] + q[1] + q[9]
            }
        }
    ]) AS counts
    FROM (SELECT *, squares AS q FROM query_table(by_class))
);

-- Compute the rows of compare_rates for the list `metrics`. A row's `cell` is 4 times its label, or 8 without one, plus
-- the _bm_cell of the two models' flags.
CREATE OR REPLACE MACRO _bm_rate_changes(flagged, metrics, weight_kind, confidence) AS TABLE
-- Without clusters, one sum for each cell is faster than twelve for each row.
WITH cells AS (
    SELECT
        segment, cast_to_type(NULL, any_value(unit)) AS unit,
        cell, _bm_count(sum(w)) AS w, sum(w::DOUBLE * w) AS squared,
        count(is_row) - if(cell IS NULL, 0, count(w)) AS missing, count(w) AS weighed, count(nullif(w, 0)) AS n_rows
    FROM query_table(flagged)
    WHERE NOT _bm_is_clustered(unit)
    GROUP BY segment, cell
    UNION ALL
    SELECT segment, unit, cell, w, w * w, (is_row AND cell + w IS NULL)::BIGINT, (w >= 0)::BIGINT, (w > 0)::BIGINT
    FROM query_table(flagged)
    WHERE _bm_is_clustered(unit)
),
units AS (
    SELECT
        segment,
        unit,
        _bm_count_where(true, missing) AS n_missing,
        _bm_count_where(cell >= 8, weighed) AS n_unlabelled,
        _bm_count_where(cell = 7, w) AS tp1, _bm_count_where(cell = 5, w) AS fp1,
        _bm_count_where(cell = 6, w) AS fn1, _bm_count_where(cell = 4, w) AS tn1,
        _bm_count_where(cell = 3, w) AS tp0, _bm_count_where(cell = 1, w) AS fp0,
        _bm_count_where(cell = 2, w) AS fn0, _bm_count_where(cell = 0, w) AS tn0,
        _bm_count_where(cell = 11, w) AS tp2, _bm_count_where(cell = 9, w) AS fp2,
        _bm_count_where(cell = 10, w) AS fn2, _bm_count_where(cell = 8, w) AS tn2,
        if(_bm_is_weighted(any_value(w)), [
            sum(if(cell = 0, squared, 0)), sum(if(cell = 1, squared, 0)), sum(if(cell = 2, squared, 0)),
            sum(if(cell = 3, squared, 0)), sum(if(cell = 4, squared, 0)), sum(if(cell = 5, squared, 0)),
            sum(if(cell = 6, squared, 0)), sum(if(cell = 7, squared, 0)), sum(if(cell = 8, squared, 0)),
            sum(if(cell = 9, squared, 0)), sum(if(cell = 10, squared, 0)), sum(if(cell = 11, squared, 0))
        ], NULL) AS squares,
        if(_bm_is_weighted(any_value(w)), sum(if(cell >= 8, n_rows, 0)), NULL) AS rows2,
        if(_bm_is_weighted(any_value(w)), sum(if(cell BETWEEN 4 AND 7, n_rows, 0)), NULL) AS rows1,
        if(_bm_is_weighted(any_value(w)), sum(if(cell < 4, n_rows, 0)), NULL) AS rows0
    FROM cells
    GROUP BY segment, unit
),
alike AS (
    SELECT * EXCLUDE (unit), unit IS NULL AS is_null, any_value(unit) AS unit, count(*) AS copies
    FROM units
    GROUP BY ALL
),
paired AS MATERIALIZED (
    FROM _bm_paired_counts('alike') WHERE stratum < 4 OR list_contains(metrics, 'selection_rate')
),
summed AS (FROM _bm_summed_counts('paired', sum(copies * (fn - fp)::DOUBLE ** 2))),
patterns AS (FROM _bm_distinct_clusters('paired', struct_pack(tp, fp, fn, tn))),
models AS NOT MATERIALIZED (
    SELECT
        *,
        among AS partner_among,
        counts AS partner_counts,
        _bm_mean(events, among, counts) AS value,
        _bm_mean_size(among, counts, squares, size, weight_kind) AS n,
        -- Without clusters, the rows on which the models disagree decide what the difference is worth.
        if(_bm_is_clustered(unit), events, [0, -1, 1, 0]) AS deciding,
        _bm_independent_size(deciding, among, counts, squares, n_rows, size, weight_kind) AS independent_size
    FROM summed, (
        SELECT
            1 AS place, [1, 0, 1, 0]::DOUBLE[] AS events,
            [1, 1, 0, 0]::DOUBLE[] AS partner_events, [1, 1, 1, 1]::DOUBLE[] AS among
        UNION ALL
        SELECT 2, [1, 1, 0, 0], NULL, [1, 1, 1, 1]
    )
),
evidence AS MATERIALIZED (FROM _bm_with_evidence('models', 'patterns', confidence)),
beside_b AS (
    SELECT own.*, own.estimate AS a, other.estimate AS b, other.variance AS variance_b
    FROM evidence AS own
    JOIN evidence AS other ON own.segment IS NOT DISTINCT FROM other.segment AND own.stratum = other.stratum
    WHERE own.place = 1 AND other.place = 2
),
compared AS (
    SELECT
        *,
        _bm_ratio(worth, size) AS scale,
        if(
            _bm_is_clustered(unit),
            _bm_correlation(covariance, variance, variance_b),
            _bm_newcombes_correlation(tp, fp, fn, tn, worth, scale)
        ) AS correlation,
        if(
            _bm_is_clustered(unit),
            _bm_obuchowskis_z(a['value'] - b['value'], _bm_ratio(extras, size ** 2), n_clusters),
            (fn - fp) * sqrt(_bm_ratio(scale, fn + fp))
        ) / if(_bm_is_sampled(size, weight_kind), sqrt(_bm_variance_if_alike(counts, squares)), 1) AS z
    FROM (SELECT *, counts[1] AS tp, counts[2] AS fp, counts[3] AS fn, counts[4] AS tn FROM beside_b)
),
sides AS (
    SELECT
        c.* EXCLUDE (place) REPLACE (
            if(name = paired_by, a, _bm_complement(a)) AS a, if(name = paired_by, b, _bm_complement(b)) AS b
        ),
        listed.place,
        metric
    FROM compared AS c JOIN (
        SELECT place, metric, entry['name'] AS name, entry['paired'] AS paired_by
        FROM (SELECT *, _bm_entry(metric) AS entry FROM unnest(metrics) WITH ORDINALITY AS given(metric, place))
    ) AS listed ON _bm_paired_rates()[stratum] = paired_by
)
SELECT
    segment,
    place,
    metric,
    n,
    a['value'] AS value_a,
    b['value'] AS value_b,
    a['value'] - b['value'] AS difference,
    _bm_difference_low(a, b, correlation) AS low,
    _bm_difference_high(a, b, correlation) AS high,
    _bm_two_sided_p(z) AS p_value,
    n_missing,
    n_clusters
FROM sides;

CREATE OR REPLACE MACRO compare_rates(
    data, y_true, pred_a, pred_b, "by" := [], weight := {omitted: true}, weight_kind := NULL, confidence := 0.95,
    cluster := {omitted: true}, threshold_a := {omitted: true}, threshold_b := {omitted: true}, metrics := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data',
        {
            cell: (4 * coalesce(_bm_label(y_true)::TINYINT, 2))
                | _bm_cell(_bm_prediction(pred_a, threshold_a), pred_b, threshold_b),
            unit: _bm_unit(cluster)
        },
        weight, "by",
        _bm_check_label(y_true, 'y_true') AND _bm_check_prediction(pred_a, threshold_a, 'pred_a', 'threshold_a')
        AND _bm_check_prediction(pred_b, threshold_b, 'pred_b', 'threshold_b') AND _bm_check_weight(weight),
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_names("by", 'by', [
            'metric', 'n', 'value_a', 'value_b', 'difference', 'low', 'high', 'p_value', 'n_missing', 'n_clusters'
        ])
    )
),
results AS (
    FROM _bm_rate_changes(
        'checked',
        _bm_chosen(
            if(metrics IS NULL, _bm_paired_rates(), _bm_names(metrics)),
            list_filter(_bm_entries('rate'), lambda rate: rate['paired'] IS NOT NULL)
        ),
        weight_kind, confidence
    )
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE compare_rates IS
    $$binmetrics: Two models' tpr, fpr, accuracy and selection_rate on the same rows, with Newcombe's paired interval
    and McNemar's test.
    Example: FROM compare_rates('scored', label, score, old_score, threshold_a := 0.5, threshold_b := 0.4,
        by := ['region'])$$;
