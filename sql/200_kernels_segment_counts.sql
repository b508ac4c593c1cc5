-- The four counts of each segment.

-- Count the rows of _bm_predicted_rows by segment and `unit`. With a weight, `squares` holds the same counts for
-- squared weights, and `n_rows` the number of usable rows. Without one, both are NULL. `more` holds further
-- aggregates, and comes back as `extras`.
CREATE OR REPLACE MACRO _bm_segment_counts(checked, more := NULL) AS TABLE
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
    if(_bm_is_weighted(any_value(w)), count(if(w > 0, cell, NULL)), NULL) AS n_rows,
    more AS extras
FROM query_table(checked)
GROUP BY stratum, segment, unit;

-- Count rows that have a _bm_decided_cell, for a comparison on `metrics`. A selection rate needs no label, so if some
-- rows have none, it gets a stratum of its own in which they count as negatives. `stratum` becomes a struct of the
-- `given` one and `is_decided`, which is NULL if all rates can share their counts.
CREATE OR REPLACE MACRO _bm_compared_counts(checked, metrics) AS TABLE
WITH with_unlabelled AS MATERIALIZED (
    FROM _bm_segment_counts(checked, {
        fp: _bm_count_where(cell = 5, w),
        tn: _bm_count_where(cell = 4, w),
        n_missing: count(if(cell > 3, w, NULL)),
        n_rows: if(_bm_is_weighted(any_value(w)), count(if(cell > 3 AND w > 0, w, NULL)), NULL),
        squares: if(
            _bm_is_weighted(any_value(w)), [sum((cell = 5)::DOUBLE * w * w), sum((cell = 4)::DOUBLE * w * w)], NULL
        )
    })
),
sides AS (
    SELECT unnest(if('selection_rate' IN metrics AND sum(extras['n_missing']) > 0, [false, true], [NULL])) AS is_decided
    FROM with_unlabelled
)
SELECT * EXCLUDE (is_decided, extras) REPLACE (
    {given: stratum, is_decided: is_decided} AS stratum,
    fp + if(is_decided, extras['fp'], 0) AS fp,
    tn + if(is_decided, extras['tn'], 0) AS tn,
    n_missing + if(is_decided, 0, extras['n_missing']) AS n_missing,
    n_rows - if(is_decided, 0, extras['n_rows']) AS n_rows,
    if(is_decided, {
        tp: squares['tp'], fp: squares['fp'] + extras['squares'][1],
        fn: squares['fn'], tn: squares['tn'] + extras['squares'][2]
    }, squares) AS squares
)
FROM with_unlabelled, sides;

-- Whether a stratum of _bm_compared_counts has the counts for this metric.
CREATE OR REPLACE MACRO _bm_is_counted_for(stratum, metric) AS
    coalesce(stratum['is_decided'] = (metric = 'selection_rate'), true);
