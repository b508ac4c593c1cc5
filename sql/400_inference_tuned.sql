-- The numbers that simulation chose. The benchmark prints each above the tables that support it.

-- Under sampling weights, a small cell is taken to have up to this many more rows of the usual weight. With fewer, rare
-- events under lognormal weights are covered too seldom.
CREATE OR REPLACE MACRO _bm_most_doubt() AS 20;

-- A sample with too few heavy rows counts this many more, about as many as Wilson's interval adds.
CREATE OR REPLACE MACRO _bm_more_heavy_rows() AS 4;

-- Events are rare if about this many clusters hold them. Less covers rare events too seldom, and more widens common
-- ones.
CREATE OR REPLACE MACRO _bm_few_clusters() AS 4.5::DOUBLE;

-- With fewer events, Wilson's limits are too narrow at a strict level, so verdicts take exact ones.
CREATE OR REPLACE MACRO _bm_few_events() AS 100;

-- With more events, Wilson's lower limit misses in under 7% of samples.
CREATE OR REPLACE MACRO _bm_handful() AS 5.5::DOUBLE;

-- Observed over expected is taken to have this many more events with a bare count's variance. Fewer make its interval
-- too narrow for rare events.
CREATE OR REPLACE MACRO _bm_ratio_doubt() AS 10;

-- A bin is taken to have this many more rows of the other side's weight. With fewer, small cohorts that missed their
-- heavy rows raise false alarms.
CREATE OR REPLACE MACRO _bm_drift_doubt() AS 50;

-- Fewer rows may tie by chance, and a bin around them would look like drift.
CREATE OR REPLACE MACRO _bm_fewest_tied() AS 5;

-- A slice may have missed this many heavy rows, by the rule of three.
CREATE OR REPLACE MACRO _bm_missed_rows() AS 3;

-- Fewer rows or clusters can all show the same gap between two models by chance.
CREATE OR REPLACE MACRO _bm_fewest_without_error() AS 10;

-- On scores that are noise, a limit gets this many chances to pass for each factor of e in size.
CREATE OR REPLACE MACRO _bm_chances_per_log() AS 1.5::DOUBLE;
