-- Logistic fits of the label on one number, for all segments at once, by Newton's method. Rows have a segment's number
-- `id`, `label`, `w`, and `x`, centred on the segment's mean. A fit's log odds are level + slope * x.

-- Each row's residual, information and loss are computed from the odds of its less likely class, as those odds neither
-- overflow nor round to 1.
CREATE OR REPLACE MACRO _bm_lesser_odds(log_odds) AS exp(-abs(log_odds));

CREATE OR REPLACE MACRO _bm_residual(label, log_odds, odds) AS
    (label::DOUBLE - (log_odds > 0)::DOUBLE) + (2 * (log_odds > 0)::DOUBLE - 1) * odds / (1 + odds);

CREATE OR REPLACE MACRO _bm_information(odds) AS odds / ((1 + odds) * (1 + odds));

CREATE OR REPLACE MACRO _bm_loss(label, log_odds, odds) AS
    ln(1 + odds) + ((log_odds > 0) <> label)::DOUBLE * abs(log_odds);

-- About the most that this level and slope add to any row's log odds.
CREATE OR REPLACE MACRO _bm_length(level, slope, reach) AS abs(level) + abs(slope) * reach;

-- The `level` and `slope` of each fit that converges, and its `pivot`: the x at which their errors are uncorrelated.
-- `starts` has a row for each fit to make, with its first guess, and with half the range of x as `reach`. A fit changes
-- its slope only if it `is_free`.
CREATE OR REPLACE MACRO _bm_logistic_fits(centred, starts) AS TABLE
WITH RECURSIVE trials AS (
    SELECT
        id, is_free, reach, level::DOUBLE AS level, slope::DOUBLE AS slope,
        0::DOUBLE AS level_step, 0::DOUBLE AS slope_step,
        0::DOUBLE AS "pivot", 'inf'::DOUBLE AS least_loss, false AS has_converged, 0 AS steps
    FROM query_table(starts)
    UNION ALL (
        WITH open_fits AS (FROM trials WHERE NOT has_converged AND isfinite(level + slope) AND steps < 100),
        terms AS (
            SELECT
                id, is_free, x, level + slope * x AS log_odds,
                _bm_lesser_odds(log_odds) AS odds, w * _bm_loss(label, log_odds, odds) AS loss,
                w * _bm_residual(label, log_odds, odds) AS residual, w * _bm_information(odds) AS information
            FROM query_table(centred) JOIN open_fits USING (id)
        ),
        sums AS (
            SELECT
                id, is_free, sum(loss) AS loss, sum(residual) AS g0, sum(residual * x) AS g1,
                sum(information) AS h0, sum(information * x) AS h1, sum(information * x * x) AS h2
            FROM terms
            GROUP BY id, is_free
        ),
        newton AS (
            SELECT
                *,
                _bm_ratio(h1, h0) AS new_pivot,
                if(is_free, _bm_ratio(g1 - new_pivot * g0, h2 - new_pivot * h1), 0) AS turn,
                _bm_ratio(g0, h0) - new_pivot * turn AS shift,
                _bm_length(shift, turn, reach) AS length,
                -- The first step moves the log odds by up to 10, and each further one may double them.
                least(_bm_ratio(10 + _bm_length(level, slope, reach), length), 1) AS shortening,
                _bm_reaches(least_loss, loss) AS is_better
            FROM open_fits JOIN sums USING (id, is_free)
        ),
        -- Take Newton's step, or go back half of the last step if that made the fit worse.
        stepped AS (
            SELECT
                * REPLACE (
                    if(is_better, shift * shortening, level_step / 2) AS level_step,
                    if(is_better, turn * shortening, slope_step / 2) AS slope_step
                ),
                if(is_better, 1, -1) AS direction
            FROM newton
        )
        -- A step that moves the log odds by little leaves an error of about its square.
        SELECT
            id, is_free, reach, level + direction * level_step, slope + direction * slope_step, level_step, slope_step,
            new_pivot, least(least_loss, loss), is_better AND length < 1e-5, steps + 1
        FROM stepped
    )
)
SELECT id, is_free, level, slope, "pivot" FROM trials WHERE has_converged;
