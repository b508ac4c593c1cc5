-- The bins of drift, and the cells: what each cohort, or each of its clusters, has in each bin.
-- Null values have bin 0, and the other bins higher numbers.

CREATE OR REPLACE MACRO _bm_is_category(x) AS typeof([x]) SIMILAR TO '(?s)(VARCHAR|BOOLEAN|ENUM\(.*\))\[\]';

CREATE OR REPLACE MACRO _bm_check_drifting(y_score, bins) AS
    CASE WHEN _bm_is_category(y_score)
        THEN _bm_refuse(_bm_is_quoted(y_score), 'y_score must be a column: write it without quotes.')
            AND _bm_refuse(_bm_is_list(bins), 'bins must be no list of edges where y_score holds categories.')
        ELSE _bm_check_score(y_score, 'y_score')
    END;

-- Check the rows. A usable one has a `score` or a `category`, whichever the type of `given_score` calls for.
CREATE OR REPLACE MACRO _bm_drifting_rows(
    data, y_score, weight, "by", argument_checks, "within", row_unit, bins
) AS TABLE
SELECT
    *,
    given_score IS NULL OR w IS NULL AS is_missing,
    CASE WHEN NOT _bm_is_category(given_score) AND w > 0 THEN _bm_double(given_score) END AS score,
    CASE WHEN _bm_is_category(given_score) AND w > 0 THEN given_score::VARCHAR END AS category
FROM _bm_rows(
    data, {given_score: y_score, unit: row_unit}, weight, "by",
    _bm_check_drifting(y_score, bins) AND _bm_check_weight(weight), argument_checks, "within"
);

-- Refuse a step that would hold far more items than it was given. With ten bins, no step holds over twenty items for
-- each that it was given.
CREATE OR REPLACE MACRO _bm_fits_in_memory(n_held, n_given, message) AS
    _bm_refuse(n_held > 5000000 + 20 * n_given, message);

-- Each segment's list of `edges`: its quantiles, and one on either side of each common value.
-- If it has ties and no more values than `bins`, its values take the place of the quantiles.
CREATE OR REPLACE MACRO _bm_drift_edges(usable, bins, weight_kind) AS TABLE
WITH each_value AS MATERIALIZED (
    -- A sampling weight says nothing of how many rows have the value.
    SELECT segment, score, sum(w) AS amount, if(_bm_is_sampled(amount, weight_kind), count(*), amount) AS copies
    FROM query_table(usable)
    GROUP BY segment, score
),
all_values AS MATERIALIZED (
    SELECT
        segment, sum(amount) AS total, min(score) AS lowest,
        count(*) <= bins AND _bm_reaches(max(copies), 2) AS has_few
    FROM each_value
    GROUP BY segment
),
set_apart AS MATERIALIZED (
    SELECT
        a.*, score,
        _bm_reaches(copies, _bm_fewest_tied()) AND (has_few OR _bm_reaches(amount * bins, total)) AS is_common
    FROM each_value AS v JOIN all_values AS a ON v.segment IS NOT DISTINCT FROM a.segment
    WHERE is_common OR has_few
),
allowed AS NOT MATERIALIZED (
    FROM query_table(usable)
    WHERE (
        SELECT _bm_fits_in_memory(
            count(*) * bins, (SELECT count(*) FROM query_table(usable)),
            'These are too many within values for so many bins. Use fewer.'
        )
        FROM all_values
    )
),
each_edge AS (
    SELECT q.segment, edge
    FROM _bm_quantile_edges('allowed', bins) AS q JOIN all_values AS a ON q.segment IS NOT DISTINCT FROM a.segment
    WHERE NOT has_few
    UNION
    SELECT segment, score FROM set_apart
    UNION
    SELECT segment, _bm_just_below(score) FROM set_apart WHERE is_common OR score = lowest
)
SELECT segment, list(edge ORDER BY edge ASC) AS edges FROM each_edge GROUP BY segment;

-- Sum the rows of each cell: their weight as `amount`, its `squares`, their weighted `scores`, and `n_missing`.
CREATE OR REPLACE MACRO _bm_drift_cells(drifting, reference, "by", bins, weight_kind) AS TABLE
WITH for_quantiles AS MATERIALIZED (
    SELECT stratum, segment, unit, score, w, is_missing
    FROM query_table(drifting)
    WHERE NOT (_bm_is_list(bins) OR _bm_is_category(given_score))
),
present AS (SELECT DISTINCT segment, 0 AS size FROM for_quantiles),
named AS (SELECT segment FROM _bm_with_reference('present', drifting, reference, "by") WHERE is_reference),
in_reference AS MATERIALIZED (
    SELECT r.stratum AS segment, types.stratum_shape AS shape, true AS label, r.score, r.w, r.is_missing
    FROM for_quantiles AS r
    SEMI JOIN named ON r.segment IS NOT DISTINCT FROM named.segment
    LEFT JOIN _bm_types(drifting) AS types ON true
    WHERE r.score IS NOT NULL
),
with_edges AS (
    SELECT r.*, NULL AS category, edges
    FROM for_quantiles AS r
    LEFT JOIN _bm_drift_edges('in_reference', _bm_double(bins), weight_kind) AS q
        ON r.stratum IS NOT DISTINCT FROM q.segment
    UNION ALL
    SELECT stratum, segment, unit, score, w, is_missing, category, _bm_as_edges(_bm_given_edges(bins), given_score)
    FROM query_table(drifting)
    WHERE _bm_is_list(bins) OR _bm_is_category(given_score)
),
summed AS MATERIALIZED (
    SELECT
        stratum,
        segment,
        unit,
        category,
        -- Each bin gives at most three edges: a quantile, and those of a common value.
        if(
            score IS NULL, 0, _bm_bin_between(edges, score, coalesce(len(_bm_given_edges(bins)), 3 * _bm_double(bins)))
        ) AS bin,
        _bm_count(sum(w)) AS amount,
        coalesce(sum(_bm_product(w, w)), 0) AS squares,
        sum(score * w) AS scores,
        count(nullif(is_missing, false)) AS n_missing
    FROM with_edges
    GROUP BY stratum, segment, unit, category, bin
),
numbered AS (
    SELECT * REPLACE (dense_rank() OVER (PARTITION BY stratum ORDER BY category ASC) AS bin)
    FROM summed
    WHERE category IS NOT NULL
)
FROM summed WHERE category IS NULL
UNION ALL
FROM numbered
WHERE _bm_refuse(bin > 1000, 'y_score has over 1,000 different values. Merge the rare ones, or cast it to a number.');
