-- binmetrics: binary-classification metrics as DuckDB macros. Run the files in order.

CREATE OR REPLACE MACRO binmetrics_version() AS '0.4.0';
COMMENT ON MACRO binmetrics_version IS $$binmetrics: The release that these macros come from.
    Example: SELECT binmetrics_version()$$;
