-- Rows counted into bins. Nothing is sorted or held, so the cost follows the number of bins.

-- In the precision of the scores.
CREATE OR REPLACE MACRO _bm_as_edges(edges, given_score) AS
    if(typeof([given_score]) = 'FLOAT[]', list_transform(edges, lambda edge: _bm_in_precision_of('FLOAT', edge)), edges);

-- How many of the rising `edges` the score passes, by a binary search: each stride is taken if it fits.
-- It is multiplied by the comparison, as a CASE would branch at random.
CREATE OR REPLACE MACRO _bm_edges_passed(edges, score, if_equal, most_edges) AS
    list_reduce(
        list_filter(list_transform(range(30, -1, -1), lambda power: (1 << power)::INTEGER), lambda stride: stride <= most_edges),
        lambda passed, stride: passed + stride * coalesce(
            if(if_equal, edges[passed + stride] <= score, edges[passed + stride] < score), false
        )::INTEGER,
        0
    );

CREATE OR REPLACE MACRO _bm_edges_reached(edges, score) AS _bm_edges_passed(edges, score, true, len(edges));

-- A score's bin, from 1. One on an edge goes to the lower. With a constant `most_edges`, the strides are found once.
CREATE OR REPLACE MACRO _bm_bin_between(edges, score, most_edges) AS _bm_edges_passed(edges, score, false, most_edges) + 1;

-- From rows with a `bin` and the weight of each class: the same for each bin, and the struct of aggregates `more`.
CREATE OR REPLACE MACRO _bm_bin_totals(binned, more := NULL) AS TABLE
SELECT segment, bin, _bm_count(sum(positive)) AS positive, _bm_count(sum(negative)) AS negative, more AS extras
FROM query_table(binned)
GROUP BY segment, bin;

-- A score's bin among those of equal weight, highest first. Tied scores stay in the bin where they start.
-- The allowance keeps a start exactly on an edge from depending on rounding.
CREATE OR REPLACE MACRO _bm_equal_bin(share_above, bins) AS least(floor(share_above * bins + _bm_rounding()) + 1, bins)::BIGINT;

-- Unweighted rows as a tally with one score for each such bin, its lowest. One rank is all that this sorts for.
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
