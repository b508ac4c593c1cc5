-- Rows that share a score can be tallied into one row, which leaves running sums far less to do.

-- Decide whether so many scores are tied that tallying them first is faster than sorting the rows. The decision rests
-- on an estimate, which may cost time, but never changes a result.
CREATE OR REPLACE MACRO _bm_tally_pays(held) AS TABLE
SELECT count(*) >= 20000 AND count(*) > 8 * approx_count_distinct(hash(segment, score)) AS pays FROM query_table(held);

-- Keep the rows of _bm_scored_rows only if they have no weights. They are held until _bm_tally_pays has decided.
CREATE OR REPLACE MACRO _bm_unweighted(scored) AS TABLE
SELECT segment, label, score, is_missing FROM query_table(scored) WHERE NOT _bm_is_weighted(w);

-- Keep the `held` rows only if the `choice` is not to tally them. Without `by`, the key is made a constant again, so
-- that a sort needs no partitions.
CREATE OR REPLACE MACRO _bm_to_rank(held, choice, scored) AS TABLE
SELECT h.* REPLACE (_bm_pick(_bm_has_keys(shape), h.segment, true) AS segment)
FROM query_table(held) AS h LEFT JOIN _bm_types(scored) ON true
WHERE NOT (FROM query_table(choice));

-- The weight of each class at each score. Unusable rows gather under a NULL score, which keeps every segment.
CREATE OR REPLACE MACRO _bm_by_score(weighted) AS TABLE
SELECT
    segment,
    score,
    coalesce(sum(label::DOUBLE * w), 0) AS positive,
    coalesce(sum((NOT label)::DOUBLE * w), 0) AS negative,
    sum(label::DOUBLE * w * w) AS positive_squares,
    sum((NOT label)::DOUBLE * w * w) AS negative_squares,
    count(nullif(is_missing, false)) AS n_missing
FROM query_table(weighted)
GROUP BY segment, score;

-- Tally the rows if they have weights, or the `held` ones if that is the `choice`. A constant condition empties one of
-- the two branches, so `scored` is read once.
CREATE OR REPLACE MACRO _bm_to_sum(held, choice, scored) AS TABLE
WITH to_tally AS NOT MATERIALIZED (
    SELECT segment, label, score, is_missing, w FROM query_table(scored) WHERE _bm_is_weighted(w)
    UNION ALL
    SELECT *, 1 FROM query_table(held) WHERE (FROM query_table(choice))
)
FROM _bm_by_score('to_tally');
