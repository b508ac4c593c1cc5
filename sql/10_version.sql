-- binmetrics: binary-classification metrics as DuckDB macros. Run the files in order.

-- SELECT binmetrics_version();
CREATE OR REPLACE MACRO binmetrics_version() AS '0.3.0';
COMMENT ON MACRO binmetrics_version IS 'binmetrics: the release that these macros come from.';
