-- Each row's own part in the AUC, for the tables that regroup rows after ranking them.
-- A row's rivals are the weight of the other class that outscores it, ties counting half. Those of
-- the negatives add up to the pairs in the right order, and those of the positives to the wrong.
-- The label and the score must be NULL in unusable rows.

-- The rows above this one, and half of those tied with it, among the rows that share two keys.
CREATE OR REPLACE MACRO _bm_rows_above(part, subpart, score) AS
    (rank() OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST) - 1
    + count(*) OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST)) * 0.5::DOUBLE;

-- The same for the weight of one class. Running sums cost more than ranks.
CREATE OR REPLACE MACRO _bm_weight_above(in_class, w, part, subpart, score) AS
    sum(if(in_class, w, 0)) OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST)
    - sum(if(in_class, w, 0))
        OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST RANGE BETWEEN CURRENT ROW AND CURRENT ROW) * 0.5::DOUBLE;

CREATE OR REPLACE MACRO _bm_rivals(label, w, part, score) AS
    CASE
        WHEN NOT _bm_is_weighted(w) THEN _bm_rows_above(part, true, score) - _bm_rows_above(part, label, score)
        WHEN label THEN _bm_weight_above(NOT label, w, part, true, score)
        ELSE _bm_weight_above(label, w, part, true, score)
    END;

CREATE OR REPLACE MACRO _bm_share_of_pairs(pairs, positives, negatives) AS
    CASE WHEN _bm_check_total(positives) AND _bm_check_total(negatives)
        THEN _bm_clip(_bm_ratio(pairs, _bm_product(positives, negatives)), 0, 1)
    END;
