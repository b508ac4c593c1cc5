-- The slices of the data in which a model does worse than in the rest.

CREATE OR REPLACE MACRO _bm_slice_metrics() AS
    list_filter(_bm_catalog(), lambda rate: rate['better'] IS NOT NULL AND rate['denominator'] IS NOT NULL);

CREATE OR REPLACE MACRO find_slices(
    data, y_true, y_pred, features := [], metric := 'accuracy',
    threshold := {omitted: true}, depth := 2, bins := 5, min_size := 30,
    top := 10, confidence := 0.95, weight := {omitted: true}, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data',
        {
            cell: _bm_cell(y_true, y_pred, threshold),
            unit: _bm_unit(cluster),
            own_columns: struct_pack(*COLUMNS(_bm_cohort_names(features)))
        },
        weight, [], _bm_check_predicted_row(y_true, y_pred, threshold, weight),
        _bm_check_uncertainty(weight_kind, confidence) AND _bm_check_features(features)
        AND _bm_check_choice(metric, 'metric', _bm_all_names_of(_bm_slice_metrics()))
        AND _bm_check_count(depth, 'depth', 1, '2') AND _bm_check_count(bins, 'bins', 2, '20')
        AND _bm_check_count(top, 'top', 1)
        AND _bm_check_given(min_size, 'min_size') AND _bm_check_size(min_size, 'min_size')
        AND _bm_refuse(
            _bm_is_omitted(weight) AND _bm_double(min_size) > 0 AND _bm_double(min_size) < 1,
            'min_size counts rows, and is no share: pass a number such as 30.'
        )
    )
),
-- For each of the four cells, in the order of _bm_cell, whether its rows count and whether they are errors.
chosen AS MATERIALIZED (
    SELECT
        better,
        list_transform(['tn', 'fp', 'fn', 'tp'], lambda name: name IN denominator) AS counted_cells,
        list_transform(['tn', 'fp', 'fn', 'tp'], lambda name: (name IN numerator) = (better = 'lower')) AS error_cells
    FROM (SELECT unnest(_bm_entry(metric::VARCHAR)))
),
in_denominator AS MATERIALIZED (
    SELECT
        unnest(own_columns), error_cells[cell + 1] AS "binmetrics: is_error",
        w AS "binmetrics: w", unit AS "binmetrics: unit"
    FROM checked, chosen
    WHERE CASE WHEN cell IS NOT NULL AND w > 0
        THEN coalesce(_bm_is_cluster(unit, w), true) AND counted_cells[cell + 1]
    END
),
uncut AS MATERIALIZED (FROM _bm_features('in_denominator', features, _bm_double(bins))),
searched AS MATERIALIZED (FROM uncut LEFT JOIN _bm_cuts('in_denominator', 'uncut', features, bins) USING (feature)),
rows_by_level AS MATERIALIZED (FROM _bm_levels('in_denominator', 'searched', features)),
own_cells AS MATERIALIZED (FROM _bm_own_cells('rows_by_level')),
conditions AS MATERIALIZED (FROM _bm_conditions('searched', 'own_cells')),
members AS MATERIALIZED (FROM _bm_members('conditions')),
everyone AS MATERIALIZED (
    SELECT *, _bm_is_sampled(w, weight_kind) AS is_sampled
    FROM (SELECT _bm_total_sums(sums) AS whole FROM own_cells WHERE feature = 1)
    LEFT JOIN (SELECT w, unit FROM _bm_types('checked')) ON true
),
candidates AS MATERIALIZED (
    FROM _bm_candidates(
        'rows_by_level', 'own_cells', 'conditions', 'members', 'everyone', depth, min_size, weight_kind, confidence
    )
),
ranked AS MATERIALIZED (
    FROM _bm_ranked('candidates', 'rows_by_level', 'conditions', 'members', 'everyone', confidence)
),
unbeaten AS (FROM _bm_unbeaten_singles('ranked', 'members') UNION ALL FROM _bm_unbeaten_pairs('ranked', 'members')),
-- Fifty beyond `top` are examined, as some will turn out to repeat others.
strongest AS MATERIALIZED (
    SELECT r.* REPLACE (of_a AS a, of_b AS b), everyone.*
    FROM ranked AS r SEMI JOIN unbeaten USING (rank)
    LEFT JOIN conditions AS of_a ON r.a = of_a.id LEFT JOIN conditions AS of_b ON r.b = of_b.id, everyone
    QUALIFY row_number() OVER (ORDER BY rank ASC) <= _bm_double(top) + 50
),
distinct_findings AS (
    SELECT *, _bm_without(whole, sums) AS rest FROM _bm_without_repeats('strongest', 'rows_by_level', confidence)
),
findings AS (
    SELECT
        *,
        a['id'] = b['id'] AS is_single,
        _bm_size_of(sums, w, weight_kind) AS n,
        _bm_wilson(_bm_slice_error_rate(sums), _bm_ratio(critical * critical, size)) AS estimate,
        _bm_slice_error_rate(rest) AS rest_rate
    FROM _bm_with_critical('distinct_findings', confidence), chosen
    QUALIFY row_number() OVER (ORDER BY rank ASC) <= _bm_double(top)
)
SELECT
    if(is_single, a['text'], a['text'] || ' and ' || b['text']) AS slice,
    if(is_single, [a['condition']], [a['condition'], b['condition']]) AS conditions,
    n,
    if(better = 'lower', estimate['value'], 1 - estimate['value']) AS value,
    if(better = 'lower', estimate['low'], 1 - estimate['high']) AS low,
    if(better = 'lower', estimate['high'], 1 - estimate['low']) AS high,
    if(better = 'lower', rest_rate, 1 - rest_rate) AS rest_value,
    n * (estimate['value'] - rest_rate) AS excess,
    p_value / 2 * n_tested AS p_adjusted,
    n_tested,
    n_clusters
FROM findings
ORDER BY rank ASC;
COMMENT ON MACRO TABLE find_slices IS
    $$binmetrics: The slices of one or two features in which a metric is worse than in the rest, beyond what chance
    explains.
    Example: FROM find_slices('scored', label, score, threshold := 0.5, features := ['region', 'age', 'amount'],
        metric := 'fpr')$$;
