-- Rows reduced to the weight of each segment, score and label, which is all that a metric needs.

-- Round the score down to a multiple of 1 / scale. floor(score * scale) would turn 0.29 into 0.28, as 0.29 * 100 is
-- just under 29. So this takes the `nearest` whole number, and steps down by one if that lies above the score.
CREATE OR REPLACE MACRO _bm_grid_point(score, score_type, nearest, scale) AS
    (nearest - if(score < _bm_in_precision_of(score_type, nearest / scale), 1, 0)) / scale;

-- Round the score down to a multiple of 1 / scale, in the type of `given`.
CREATE OR REPLACE MACRO _bm_floored(given, score, scale) AS
    CASE
        WHEN scale IS NULL OR abs(score * scale) >= _bm_whole_floats() THEN given
        WHEN typeof([given]) IN ('FLOAT[]', 'DOUBLE[]')
            THEN cast_to_type(_bm_grid_point(score, typeof(given), round(score * scale), scale), given)
        WHEN typeof([given]) LIKE 'DECIMAL%'
            THEN coalesce(
                try(cast_to_type(_bm_grid_point(score, 'DECIMAL', round(score * scale), scale)::VARCHAR, given)), given
            )
        ELSE given
    END;

CREATE OR REPLACE MACRO tally(data, y_true, y_score, "by" := [], weight := {omitted: true}, decimals := NULL) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_integer(decimals, 'decimals', 0, 15) AND _bm_check_names("by", 'by', ['y_true', 'y_score', 'weight'])
    )
),
totals AS (
    SELECT
        segment, label, _bm_floored(given_score, score, 10 ** _bm_double(decimals)) AS floored,
        _bm_count(sum(w)) AS total
    FROM checked
    WHERE label IS NOT NULL
    GROUP BY segment, label, floored
),
results AS (
    SELECT
        segment, (-_bm_double(floored), floored, label) AS place, label AS y_true, floored AS y_score, total AS weight
    FROM totals
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE tally IS
    $$binmetrics: The weight of each distinct segment, label and score, which gives the same results as the rows.
    Example: FROM tally('scored', label, score, by := ['region'], decimals := 4)$$;
