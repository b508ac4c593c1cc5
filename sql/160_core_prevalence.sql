-- The counts that the same model would have where another `share` of the rows is positive.

-- The type tells whether a prevalence was given, so that a NULL from a subquery does not pass for none.
CREATE OR REPLACE MACRO _bm_is_stated(share) AS typeof([share]) SIMILAR TO '(FLOAT|DOUBLE|DECIMAL).*';

CREATE OR REPLACE MACRO _bm_check_prevalence(x) AS
    _bm_refuse(
        if(_bm_is_stated(x), (TRY_CAST(x AS DOUBLE) > 0 AND TRY_CAST(x AS DOUBLE) < 1) IS NOT true, x IS NOT NULL),
        concat('prevalence must be a number in (0, 1), not ', coalesce(x::VARCHAR, 'NULL'), '.')
    );

CREATE OR REPLACE MACRO _bm_if_stated(share, factor) AS
    cast_to_type(if(_bm_is_stated(share), factor, 1), _bm_pick(_bm_is_stated(share), 0::DOUBLE, 0::BIGINT));

-- Add the factors `per_positive` and `per_negative` that give the classes their shares, and multiply the four counts
-- by them. The factor of an absent class is NULL. Without a share both are a whole 1, so the counts keep their type.
CREATE OR REPLACE MACRO _bm_at_prevalence(counted, share) AS TABLE
SELECT * EXCLUDE (given_share, stated, whole_size) REPLACE (
    tp * per_positive AS tp, fp * per_negative AS fp, fn * per_positive AS fn, tn * per_negative AS tn
)
FROM (
    SELECT
        *,
        _bm_double(given_share) AS stated,
        (tp + fn) + (fp + tn) AS whole_size,
        _bm_if_stated(given_share, _bm_ratio(stated * whole_size, tp + fn)) AS per_positive,
        _bm_if_stated(given_share, _bm_ratio((1 - stated) * whole_size, fp + tn)) AS per_negative
    FROM (SELECT *, share AS given_share FROM query_table(counted))
);

-- Put the fields of _bm_rates last, in place of the four counts. If one class has no counts, the other's are dropped.
CREATE OR REPLACE MACRO _bm_with_rates(counted) AS TABLE
SELECT * REPLACE (
    if(fp IS NULL, NULL, tp) AS tp, if(tp IS NULL, NULL, fp) AS fp,
    if(fp IS NULL, NULL, fn) AS fn, if(tp IS NULL, NULL, tn) AS tn
)
FROM (
    SELECT * EXCLUDE (tp, fp, fn, tn, all_rates), unnest(all_rates)
    FROM (SELECT *, _bm_rates(tp, fp, fn, tn) AS all_rates FROM query_table(counted))
);
