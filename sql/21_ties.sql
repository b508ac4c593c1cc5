-- Rows that share a score, as one. Running sums then have far less to do.

-- One row, with whether so many scores are tied that counting them first is faster than sorting the rows.
-- The estimate may cost time, but never changes a result.
CREATE OR REPLACE MACRO _bm_tally_pays(held) AS TABLE
SELECT count(*) >= 20000 AND count(*) > 8 * approx_count_distinct(hash(segment, score)) AS pays FROM query_table(held);

-- The weight of each class at each score. Unusable rows gather under a NULL score, which keeps every segment.
CREATE OR REPLACE MACRO _bm_by_score(scored) AS TABLE
SELECT
    segment,
    score,
    coalesce(sum(label::DOUBLE * w), 0) AS positive,
    coalesce(sum((NOT label)::DOUBLE * w), 0) AS negative,
    sum(label::DOUBLE * w * w) AS positive_squares,
    sum((NOT label)::DOUBLE * w * w) AS negative_squares,
    count(nullif(is_missing, false)) AS n_missing
FROM query_table(scored)
GROUP BY segment, score;
