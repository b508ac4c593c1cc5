-- Synthetic loans, of the months whose outcomes are all known.
FROM '../loans.csv' QUALIFY bool_and(defaulted IS NOT NULL) OVER (PARTITION BY month)
