"""The numbers that simulation chose. The benchmark prints each above the tables that support it."""

# Under sampling weights, a small cell is taken to have up to this many more rows of the usual
# weight. With fewer, rare events under lognormal weights are covered too seldom.
MOST_DOUBT = 20

# A sample with too few heavy rows counts this many more, about as many as Wilson's interval adds.
MORE_HEAVY_ROWS = 4

# Events are rare if about this many clusters hold them. Less covers rare events too seldom, and
# more widens common ones.
FEW_CLUSTERS = 4.5

# With fewer events, Wilson's limits are too narrow at a strict level, so verdicts take exact ones.
FEW_EVENTS = 100

# With more events, Wilson's lower limit misses in under 7% of samples.
HANDFUL = 5.5

# Observed over expected is taken to have this many more events with a bare count's variance. Fewer
# make its interval too narrow for rare events.
RATIO_DOUBT = 10

# A bin is taken to have this many more rows of the other side's weight. With fewer, small cohorts
# that missed their heavy rows raise false alarms.
DRIFT_DOUBT = 50

# Fewer rows may tie by chance, and a bin around them would look like drift.
FEWEST_TIED = 5

# A slice may have missed this many heavy rows, by the rule of three.
MISSED_ROWS = 3

# Fewer rows or clusters can all show the same gap between two models by chance.
FEWEST_WITHOUT_ERROR = 10

# On scores that are noise, a limit gets this many chances to pass for each factor of e in size.
CHANCES_PER_LOG = 1.5
