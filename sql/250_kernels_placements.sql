-- Each row's own part in the AUC, for the tables that regroup rows after ranking them. A row's placement is the weight
-- of the other class that outscores it, ties counting half. The negatives' placements add up to the pairs that are
-- ranked right, and the positives' to those ranked wrong. The label and the score must be NULL in unusable rows.

-- The weight of one class above this row, and half of that tied with it, among the rows that share two keys.
CREATE OR REPLACE MACRO _bm_weight_above(in_class, w, part, subpart, score) AS
    sum(if(in_class, w, 0)) OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST)
    - 0.5::DOUBLE * sum(if(in_class, w, 0))
        OVER (PARTITION BY part, subpart ORDER BY score DESC NULLS LAST RANGE BETWEEN CURRENT ROW AND CURRENT ROW);

CREATE OR REPLACE MACRO _bm_placement_by_sum(label, w, part, score) AS
    if(label, _bm_weight_above(NOT label, w, part, true, score), _bm_weight_above(label, w, part, true, score));

-- Count the rows above this row, and half of those tied with it, whatever their class or weight.
CREATE OR REPLACE MACRO _bm_rows_above(part, score) AS
    0.5::DOUBLE * (
        rank() OVER (PARTITION BY part, true ORDER BY score DESC NULLS LAST) - 1
        + count(*) OVER (PARTITION BY part, true ORDER BY score DESC NULLS LAST)
    );

-- Without weights, the negatives above a row are the rest of those above it, which spares two running sums.
CREATE OR REPLACE MACRO _bm_placement(label, w, part, score) AS
    CASE
        WHEN _bm_is_weighted(w) THEN _bm_placement_by_sum(label, w, part, score)
        WHEN label THEN _bm_rows_above(part, score) - _bm_weight_above(label, 1::DOUBLE, part, true, score)
        ELSE _bm_weight_above(label, 1::DOUBLE, part, true, score)
    END;

CREATE OR REPLACE MACRO _bm_share_of_pairs(pairs, positives, negatives) AS
    CASE WHEN _bm_check_total(positives) AND _bm_check_total(negatives)
        THEN _bm_clip(_bm_ratio(pairs, _bm_product(positives, negatives)), 0, 1)
    END;

-- The two macros below give a row for each cohort and class. It has the `size`, the sums of the placements among
-- `everyone` and `inside` the cohort, and the number of `missing` rows.

-- Without weights, a row's rank counts the rows above it, and its cume_dist() times their number counts those tied with
-- it too. A placement is the mean of the two, less the row's own class. Each is summed over a cohort before it is
-- multiplied, which spares the running sums.
CREATE OR REPLACE MACRO _bm_cohort_placements_by_rank(scored) AS TABLE
WITH among_all AS (
    SELECT *, rank() OVER falling AS place, cume_dist() OVER falling AS share
    FROM query_table(scored)
    WINDOW falling AS (PARTITION BY stratum ORDER BY score DESC NULLS LAST)
),
among_kin AS (
    SELECT
        *,
        place - rank() OVER in_class AS others_above,
        cume_dist() OVER in_class AS class_share,
        rank() OVER in_cohort - 1 AS cohort_above,
        cume_dist() OVER in_cohort AS cohort_share
    FROM among_all
    WINDOW
        in_class AS (PARTITION BY stratum, label ORDER BY place ASC),
        in_cohort AS (PARTITION BY stratum, segment ORDER BY place ASC)
)
SELECT
    stratum,
    segment,
    label,
    cast_to_type(count(*), any_value(w)) AS size,
    round(
        sum(others_above) + sum(share) * sum(count(*)) OVER (PARTITION BY stratum)
        - sum(class_share) * sum(count(*)) OVER (PARTITION BY stratum, label)
    ) / 2 AS everyone,
    round(sum(cohort_above) + sum(cohort_share) * sum(count(*)) OVER (PARTITION BY stratum, segment)
        - count(*) ** 2) / 2 AS inside,
    sum(missing) AS missing
FROM among_kin
GROUP BY stratum, segment, label;

CREATE OR REPLACE MACRO _bm_cohort_placements_by_sum(scored) AS TABLE
SELECT stratum, segment, label, _bm_count(sum(w)), sum(w * everyone), sum(w * inside), sum(missing)
FROM (
    SELECT
        *,
        _bm_placement_by_sum(label, w, stratum, score) AS everyone,
        _bm_weight_above(label, w, stratum, segment, score) AS inside
    FROM query_table(scored)
)
GROUP BY stratum, segment, label;
