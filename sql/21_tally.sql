-- Rows reduced to the weight of each segment, score and label, which is all that a metric needs.

CREATE OR REPLACE MACRO _bm_grid_point(score, score_type, nearest, scale) AS
    (nearest - (score < _bm_in_precision_of(score_type, nearest / scale))::INTEGER) / scale;

-- The largest k / scale that the score reaches, in the type of `given`.
CREATE OR REPLACE MACRO _bm_floored(given, score, scale) AS
    CASE
        WHEN scale IS NULL OR abs(score * scale) >= 2 ** 52 THEN given
        WHEN typeof([given]) IN ('FLOAT[]', 'DOUBLE[]')
            THEN cast_to_type(_bm_grid_point(score, typeof(given), round(score * scale), scale), given)
        WHEN typeof([given]) LIKE 'DECIMAL%'
            THEN coalesce(try(cast_to_type(_bm_grid_point(score, 'DECIMAL', round(score * scale), scale)::VARCHAR, given)), given)
        ELSE given
    END;

-- COPY (FROM tally(scored, label, score, by := ['region'], decimals := 4)) TO 'tally.parquet';
CREATE OR REPLACE MACRO tally(data, y_true, y_score, "by" := [], weight := {omitted: true}, decimals := NULL) AS TABLE
WITH totals AS (
    SELECT
        segment,
        label,
        _bm_floored(given, _bm_double(given), 10 ** _bm_double(decimals)) AS floored,
        any_value(shape) AS shape,
        _bm_count(sum(w)) AS total
    FROM _bm_rows(
        data, {label: _bm_label(y_true), given: y_score}, weight, "by",
        _bm_check_scored_row(y_true, y_score, weight),
        _bm_check_integer(decimals, 'decimals', 0, is_optional := true)
        AND _bm_check_range(decimals, 'decimals', '[0, 15]', is_optional := true)
        AND _bm_check_names("by", 'by', ['y_true', 'y_score', 'weight'])
    )
    -- One condition, so that no part of it can drop a row before its weight has checked it.
    WHERE w * (label IS NOT NULL AND given IS NOT NULL)::INTEGER > 0
    GROUP BY segment, label, floored
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), label AS y_true, floored AS y_score, total AS weight
    FROM totals AS t
    ORDER BY t.segment ASC NULLS LAST, t.floored DESC, t.label ASC
);
COMMENT ON MACRO TABLE tally IS
    'binmetrics: the weight of each distinct segment, label and score, which gives the same results as the rows.';
