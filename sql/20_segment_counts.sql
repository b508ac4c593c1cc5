-- The four counts of each segment, and from them its proportions.

-- From _bm_predicted_rows. `squares` holds the same counts for squared weights.
CREATE OR REPLACE MACRO _bm_segment_counts(checked) AS TABLE
SELECT
    stratum,
    segment,
    count(is_row) - count(cell + w) AS n_missing,
    _bm_count_where(cell = 3, w) AS tp,
    _bm_count_where(cell = 1, w) AS fp,
    _bm_count_where(cell = 2, w) AS fn,
    _bm_count_where(cell = 0, w) AS tn,
    if(_bm_is_weighted(any_value(w)), {
        tp: sum((cell = 3)::INTEGER * w * w), fp: sum((cell = 1)::INTEGER * w * w),
        fn: sum((cell = 2)::INTEGER * w * w), tn: sum((cell = 0)::INTEGER * w * w)
    }, NULL) AS squares
FROM query_table(checked)
GROUP BY stratum, segment;

-- The sum of those of the four counts that `cells` names.
CREATE OR REPLACE MACRO _bm_sum_of(cells, tp, fp, fn, tn) AS
    (if('tp' IN cells, tp, 0) + if('fn' IN cells, fn, 0)) + (if('fp' IN cells, fp, 0) + if('tn' IN cells, tn, 0));

-- From those counts, a row per proportion: `metric`, its `place` in the catalog, its `value`, and its
-- denominator as the `total` of weights and the `total_of_squares`.
CREATE OR REPLACE MACRO _bm_proportions(counts) AS TABLE
WITH rates AS (
    SELECT * EXCLUDE (tp, fp, fn, tn, all_rates), unnest(all_rates)
    FROM (SELECT *, _bm_rates(tp, fp, fn, tn) AS all_rates FROM query_table(counts))
),
catalog AS (
    SELECT unnest(rate), place FROM unnest(_bm_catalog()) WITH ORDINALITY AS listed(rate, place)
)
SELECT
    *,
    _bm_sum_of(denominator, tp, fp, fn, tn) AS total,
    _bm_sum_of(denominator, squares['tp'], squares['fp'], squares['fn'], squares['tn']) AS total_of_squares
FROM rates UNPIVOT INCLUDE NULLS (value FOR metric IN (COLUMNS(_bm_names_of(_bm_catalog()))))
JOIN catalog ON metric = name AND denominator IS NOT NULL;
