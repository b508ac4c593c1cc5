-- Rows that share a score, as one. Running sums then have far less to do.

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
