-- The four counts of each segment.

-- Count the rows of _bm_predicted_rows by segment and `unit`. With a weight, `squares` holds the same counts for
-- squared weights, and `n_rows` the number of usable rows. Without one, both are NULL.
CREATE OR REPLACE MACRO _bm_segment_counts(checked) AS TABLE
SELECT
    stratum,
    segment,
    unit,
    1 AS copies,
    count(is_row) - count(cell + w) AS n_missing,
    _bm_count_where(cell = 3, w) AS tp,
    _bm_count_where(cell = 1, w) AS fp,
    _bm_count_where(cell = 2, w) AS fn,
    _bm_count_where(cell = 0, w) AS tn,
    if(_bm_is_weighted(any_value(w)), {
        tp: sum((cell = 3)::DOUBLE * w * w), fp: sum((cell = 1)::DOUBLE * w * w),
        fn: sum((cell = 2)::DOUBLE * w * w), tn: sum((cell = 0)::DOUBLE * w * w)
    }, NULL) AS squares,
    if(_bm_is_weighted(any_value(w)), count(if(w > 0, cell, NULL)), NULL) AS n_rows
FROM query_table(checked)
GROUP BY stratum, segment, unit;
