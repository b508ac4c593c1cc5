-- Rows counted into bins. Nothing is sorted or held, so the cost follows the number of bins.

-- Round the edges to the precision of the scores.
CREATE OR REPLACE MACRO _bm_as_edges(edges, given_score) AS
    if(
        typeof([given_score]) = 'FLOAT[]', list_transform(edges, lambda edge: _bm_in_precision_of('FLOAT', edge)), edges
    );

-- Count the rising `edges` that the score passes, by a binary search: each stride is taken if the score passes the edge
-- at its end. The stride is multiplied by that comparison, as a CASE would branch unpredictably and be slower.
CREATE OR REPLACE MACRO _bm_edges_passed(edges, score, if_equal, most_edges) AS
    list_reduce(
        list_filter(
            list_transform(range(30, -1, -1), lambda power: (1 << power)::INTEGER), lambda stride: stride <= most_edges
        ),
        lambda passed, stride: passed + stride * coalesce(
            if(if_equal, edges[passed + stride] <= score, edges[passed + stride] < score), false
        )::INTEGER,
        0
    );

CREATE OR REPLACE MACRO _bm_edges_reached(edges, score) AS _bm_edges_passed(edges, score, true, len(edges));

-- Number a score's bin, from 1. A score on an edge goes to the lower bin. If `most_edges` is a constant, the strides of
-- the search are computed only once.
CREATE OR REPLACE MACRO _bm_bin_between(edges, score, most_edges) AS
    _bm_edges_passed(edges, score, false, most_edges) + 1;

-- Sum the weight of each class in each `bin`. `more` is a struct of further aggregates, and comes back as `extras`.
CREATE OR REPLACE MACRO _bm_bin_totals(binned, more := NULL) AS TABLE
SELECT segment, bin, _bm_count(sum(positive)) AS positive, _bm_count(sum(negative)) AS negative, more AS extras
FROM query_table(binned)
GROUP BY segment, bin;

-- Number a score's bin among bins of equal weight, highest scores first. Tied scores stay in the bin where they start.
-- Adding _bm_rounding() keeps a start that is exactly on an edge from depending on the last digits.
CREATE OR REPLACE MACRO _bm_equal_bin(share_above, bins) AS
    least(floor(share_above * bins + _bm_rounding()) + 1, bins)::BIGINT;

-- Tally unweighted rows into bins of equal size, each under its lowest score. This needs only one rank for each row.
CREATE OR REPLACE MACRO _bm_by_equal_bin(unit_rows, bins) AS TABLE
WITH ranked AS (
    SELECT
        *,
        label::INTEGER AS positive,
        (NOT label)::INTEGER AS negative,
        _bm_ratio(rank() OVER falling - 1, count(label) OVER whole) AS share_above
    FROM query_table(unit_rows)
    WINDOW
        falling AS (PARTITION BY segment ORDER BY score DESC NULLS LAST),
        whole AS (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),
in_bins AS (SELECT *, _bm_equal_bin(share_above, bins) AS bin FROM ranked)
SELECT segment, positive, negative, unnest(extras)
FROM _bm_bin_totals('in_bins', {score: min(score)});
