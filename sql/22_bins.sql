-- Rows counted into bins. Nothing is sorted or held, so the cost follows the number of bins.

-- How many of the rising `edges` the score reaches, by a binary search: each stride is taken if it fits.
CREATE OR REPLACE MACRO _bm_edges_reached(edges, score) AS
    list_reduce(
        list_filter(list_transform(range(30, -1, -1), lambda power: (1 << power)::INTEGER), lambda stride: stride <= len(edges)),
        lambda reached, stride: reached + stride * coalesce(edges[reached + stride] <= score, false)::INTEGER,
        0
    );

-- From rows with `bin`, `label`, `score` and `w`: the weight of each class in each bin, and the scores' sum and least.
CREATE OR REPLACE MACRO _bm_bin_totals(binned) AS TABLE
SELECT
    segment,
    bin,
    _bm_count_where(label, w) AS positive,
    _bm_count_where(NOT label, w) AS negative,
    sum(w * score) AS sum_of_scores,
    min(score) AS lowest_score
FROM query_table(binned)
GROUP BY segment, bin;
