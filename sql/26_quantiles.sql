-- Bins between linearly interpolated quantiles, which span all rows but one.

-- Whole weights count rows. Of others, whose scale means nothing, the lightest score's stands for one.
CREATE OR REPLACE MACRO _bm_one_row(weight, segment) AS
    if(
        bool_and(abs(weight - round(weight)) <= _bm_rounding() * least(weight, 1) AND weight < _bm_whole_floats())
            OVER (PARTITION BY segment),
        1,
        min(nullif(weight, 0)) OVER (PARTITION BY segment)
    );

-- The sweep's points, each with its `score` and `bin`. The opening row has no score.
CREATE OR REPLACE MACRO _bm_in_quantile_bins(scored, bins) AS TABLE
SELECT
    *,
    if(place > 0, threshold, NULL) AS score,
    if(place > 0, least(greatest(ceil(_bm_ratio(fn + tn, positives + negatives - one_row) * bins - _bm_rounding()), 1), bins), bins)::BIGINT AS bin
FROM (SELECT *, _bm_one_row(positive + negative, segment) AS one_row FROM _bm_sweep(scored));

-- An edge that parts `score` from all lower ones.
CREATE OR REPLACE MACRO _bm_just_below(score) AS
    _bm_let(least(score, 1.7976931348623157e308), lambda finite: finite - greatest(abs(finite) * 2 ** -52, 2 ** -1022));

-- The edge of this `number`, which lies between two neighbouring scores. Rows up to the lower one weigh `through`, of
-- the `whole`. The way between them is rounded, so that the last digits of sums do not move an edge past a score.
CREATE OR REPLACE MACRO _bm_edge_between(bins, whole, number, through, below, above, one_row) AS
    CASE WHEN isfinite(above - below) THEN below + (above - below) * round(
        _bm_clip(_bm_ratio(_bm_ratio(number, bins) * (whole - one_row) - (through - one_row), one_row), 0, 1), 6
    ) END;

-- Each segment's `edge`s between those bins.
-- Where all are the highest score, so that one bin has every row, one more lies just below it.
CREATE OR REPLACE MACRO _bm_quantile_edges(scored, bins) AS TABLE
WITH highest_in_bin AS (
    SELECT *, lag(score) OVER falling AS next_score, lag(bin) OVER falling AS next_bin
    FROM _bm_in_quantile_bins(scored, bins)
    WINDOW falling AS (PARTITION BY segment ORDER BY place ASC)
    QUALIFY bin < next_bin
)
SELECT segment, if(number = 0, _bm_just_below(score), coalesce(
    _bm_edge_between(bins, positives + negatives, number, fn + tn + positive + negative, score, next_score, one_row), score
)) AS edge
FROM (SELECT *, unnest(range(bin - (next_score IS NULL AND bin = 1)::INTEGER, next_bin)) AS number FROM highest_in_bin);
