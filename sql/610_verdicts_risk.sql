-- Sharing the risk of a false statement among many tests, by Bonferroni's inequality.

-- The level at which all `tests` together keep the `confidence`.
CREATE OR REPLACE MACRO _bm_shared_confidence(confidence, tests) AS
    1 - _bm_risk(confidence) * _bm_ratio(1, greatest(tests, 1));

-- Count the tests among the `lines`. Each stratum has one cohort that the others are compared with, which is no test.
CREATE OR REPLACE MACRO _bm_count_tests(lines) AS TABLE
SELECT count_if(kind <> 'missing' AND NOT (needs_cohorts AND id = stratum_id)) AS tests FROM query_table(lines);
