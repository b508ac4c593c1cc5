-- Bins between linearly interpolated quantiles. The quantile q of n rows lies q * (n - 1) rows above the lowest.

-- The weight that stands for one row. It is 1 if all weights are whole, as they then count rows. The scale of other
-- weights means nothing, so the lightest score's weight is taken.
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
    if(
        place > 0,
        least(greatest(ceil(_bm_ratio(fn + tn, positives + negatives - one_row) * bins - _bm_rounding()), 1), bins),
        bins
    )::BIGINT AS bin
FROM (SELECT *, _bm_one_row(positive + negative, segment) AS one_row FROM _bm_sweep(scored));

-- An edge that parts `score` from all lower ones.
CREATE OR REPLACE MACRO _bm_just_below(score) AS
    _bm_let(least(score, 1.7976931348623157e308), lambda finite: finite - greatest(abs(finite) * 2 ** -52, 2 ** -1022));

-- Interpolate the edge of this `number` between the neighbouring scores `below` and `above`. The rows up to `below`
-- weigh `through`, and all rows weigh `whole`. The fraction of the way is rounded, so that the last digits of sums do
-- not move an edge past a score.
CREATE OR REPLACE MACRO _bm_edge_between(bins, whole, number, through, below, above, one_row) AS
    CASE WHEN isfinite(above - below) THEN below + (above - below) * round(
        _bm_clip(_bm_ratio(_bm_ratio(number, bins) * (whole - one_row) - (through - one_row), one_row), 0, 1), 6
    ) END;

-- List the edges between each segment's quantile bins. If every edge is the highest score, one bin would have all rows,
-- so one more edge is put just below that score.
CREATE OR REPLACE MACRO _bm_quantile_edges(scored, bins) AS TABLE
WITH highest_in_bin AS (
    SELECT *, lag(score) OVER falling AS next_score, lag(bin) OVER falling AS next_bin
    FROM _bm_in_quantile_bins(scored, bins)
    WINDOW falling AS (PARTITION BY segment ORDER BY place ASC)
    QUALIFY bin < next_bin
)
SELECT segment, if(number = 0, _bm_just_below(score), coalesce(
    _bm_edge_between(bins, positives + negatives, number, fn + tn + positive + negative, score, next_score, one_row),
    score
)) AS edge
FROM (SELECT *, unnest(range(bin - (next_score IS NULL AND bin = 1)::INTEGER, next_bin)) AS number FROM highest_in_bin);
