-- The bootstrap of any aggregate. A unit is a row or a cluster. Each replicate draws as many units as its segment has,
-- and a hash of the draw's number, the replicate and the seed picks each. Units are numbered by their content, so
-- neither the order of the rows nor the threads change a draw. Working columns that stand beside the user's start with
-- "binmetrics: ", so that no names clash.

-- Cast x to a DOUBLE, and make it NULL if it is NaN or infinite.
CREATE OR REPLACE MACRO _bm_finite(x) AS if(isfinite(_bm_double(x)), _bm_double(x), NULL);

-- The two quantiles that bound the interval. They are kept from 0 to 1, so that a bad `confidence` gets our error and
-- not DuckDB's.
CREATE OR REPLACE MACRO _bm_tails(confidence) AS
    list_transform([-1, 1], lambda side: (1 + side * least(abs(_bm_double(confidence)), 1)) / 2);

-- Number the units. Each row, whose columns are in `content`, gets its unit's `place`, and its segment's `size` and
-- `first` place.
CREATE OR REPLACE MACRO _bm_numbered_units(unit_rows) AS TABLE
WITH ranked AS (
    SELECT *, CASE
        WHEN is_row IS NULL THEN NULL
        -- The text tells apart values that have the same hash, such as an empty list and NULL.
        WHEN NOT _bm_is_clustered(unit) THEN row_number() OVER (
            ORDER BY is_row ASC NULLS LAST, segment ASC, hash(content) ASC, hash(content::VARCHAR) ASC
        )
        WHEN _bm_is_cluster(unit, 1) THEN dense_rank() OVER (ORDER BY is_row ASC NULLS LAST, segment ASC, unit ASC)
    END AS place
    FROM query_table(unit_rows)
)
SELECT *, min(place) OVER whole AS first, max(place) OVER whole - first + 1 AS size
FROM ranked
WINDOW whole AS (PARTITION BY segment);

CREATE OR REPLACE MACRO bootstrap(
    data, statistic, "by" := [], cluster := {omitted: true}, replicates := 1000, seed := 0, confidence := 0.95
) AS TABLE
WITH RECURSIVE _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data', {content: struct_pack(*COLUMNS(*)), unit: _bm_unit(cluster)}, [], "by", true,
        _bm_check_uncertainty(NULL, confidence)
        AND _bm_check_count(replicates, 'replicates', 2, '100000') AND _bm_check_count(seed, 'seed', 0)
        AND _bm_check_names("by", 'by', ['value', 'se', 'low', 'high', 'n_undefined', 'n_clusters'])
    )
),
numbered AS MATERIALIZED (FROM _bm_numbered_units('checked')),
places AS MATERIALIZED (SELECT DISTINCT place, first, size FROM numbered WHERE is_row),
own_columns AS MATERIALIZED (SELECT place AS "binmetrics: place", unnest(content) FROM numbered WHERE is_row),
-- An aggregate gives a row even for no rows.
of_no_rows AS (SELECT statistic AS value FROM (FROM own_columns WHERE false)),
batch AS MATERIALIZED (
    SELECT
        CASE WHEN _bm_refuse(count(*) <> 1, 'statistic must be an aggregate, such as f1(label, flag) or avg(amount).')
            AND _bm_refuse(
                NOT _bm_is_number(any_value(value)),
                'statistic must give one number, not ' || typeof(any_value(value)) || '.'
            )
            AND _bm_refuse(typeof(any_value(of_no_rows)) LIKE '%, %', 'statistic must give one number, not several.')
        THEN ceil(_bm_ratio(2000000, (SELECT count(*) + 1 FROM numbered)))::BIGINT END AS at_once,
        _bm_finite(any_value(value)) AS empty_value
    FROM of_no_rows
),
-- A batch of replicates at a time bounds the memory. Replicate 0 is the data itself.
replicated(first, replicate, value) AS (
    SELECT NULL::BIGINT, -1::BIGINT, NULL::DOUBLE
    UNION ALL
    SELECT "binmetrics: first", "binmetrics: replicate", _bm_finite("binmetrics: value")
    FROM (
        SELECT "binmetrics: first", "binmetrics: replicate", statistic AS "binmetrics: value"
        FROM (
            SELECT
                p.first AS "binmetrics: first",
                number AS "binmetrics: replicate",
                if(
                    number = 0, place,
                    p.first + (
                        hash(xor(hash(seed::BIGINT), hash((number << 32) + place - p.first))) % size::UBIGINT
                    )::BIGINT
                )
                    AS "binmetrics: place"
            FROM places AS p, (
                SELECT unnest(range(done + 1, least(done + at_once, replicates::BIGINT) + 1)) AS number
                FROM (SELECT max(replicate) AS done FROM replicated HAVING count(*) > 0), batch
            )
        ) JOIN own_columns USING ("binmetrics: place")
        GROUP BY ALL
    )
),
spreads AS (
    SELECT
        first,
        any_value(value) FILTER (replicate = 0) AS on_data,
        stddev_samp(value ORDER BY replicate) FILTER (replicate > 0) AS se,
        quantile_cont(value, _bm_tails(confidence)) FILTER (replicate > 0) AS limits,
        min(value) FILTER (replicate > 0) AS lowest,
        max(value) FILTER (replicate > 0) AS highest,
        count(value) FILTER (replicate > 0) AS n_defined
    FROM replicated
    GROUP BY first
),
segments AS (SELECT segment, first, size, any_value(unit) AS unit FROM numbered GROUP BY segment, first, size),
counted AS (
    SELECT
        *,
        if(size IS NULL, empty_value, on_data) AS value,
        replicates::BIGINT - coalesce(n_defined, 0) AS n_undefined,
        -- Replicates that all agree, or all lie on one side of the value, do not show how sure it is.
        NOT _bm_reaches(lowest, highest) AND _bm_reaches(value, lowest) AND _bm_reaches(highest, value)
            AND 10 * n_undefined <= replicates::BIGINT AS is_sound
    FROM segments LEFT JOIN spreads USING (first), batch
),
results AS (
    SELECT
        segment, 1 AS place, value, if(is_sound, se, NULL) AS se,
        if(is_sound, limits[1], NULL) AS low, if(is_sound, limits[2], NULL) AS high,
        n_undefined, _bm_n_clusters(unit, size) AS n_clusters
    FROM counted
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE bootstrap IS
    $$binmetrics: One row per segment with the value of any aggregate and its percentile interval.
    Example: FROM bootstrap('scored', average_precision(label, score), by := ['region'], cluster := customer)$$;
