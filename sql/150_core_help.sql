-- The list of public macros, read from their comments. A comment holds one sentence and then one example.

-- An argument's default as text, or NULL if the argument is required. duckdb_functions() does not show defaults, so
-- they are repeated here, and a test compares them with the CREATE statements. The exceptions come first.
CREATE OR REPLACE MACRO _bm_default(macro_name, argument) AS
    CASE
        WHEN macro_name = 'tpr_at_fpr' AND argument = 'max_fpr' THEN NULL
        WHEN macro_name = 'score_intervals' AND argument = 'metrics' THEN '[''roc_auc'', ''average_precision'']'
        WHEN macro_name = 'find_slices' AND argument = 'metric' THEN '''accuracy'''
        WHEN macro_name = 'find_slices' AND argument = 'bins' THEN '5'
        WHEN macro_name = 'find_slices' AND argument = 'min_size' THEN '30'
        WHEN macro_name = 'check_limits' AND argument = 'min_size' THEN 'NULL'
        WHEN macro_name = 'operating_point' AND argument = 'confidence' THEN 'NULL'
        WHEN argument SIMILAR TO 'data|y_.*|(pred|score)_[ab]|statistic|beta|k|tp|fp|fn|tn' THEN NULL
        WHEN argument SIMILAR TO 'weight|cluster|pair|threshold(_[ab])?|previous(_threshold)?' THEN '{omitted: true}'
        WHEN argument IN ('by', 'within', 'adjust_for', 'features', 'scores') THEN '[]'
        ELSE coalesce(MAP {
            'bins': '10', 'confidence': '0.95', 'count_missing': 'false', 'depth': '2', 'max_missing': '0.1',
            'metric': '''roc_auc''', 'min_share': '0', 'min_size': '0', 'replicates': '1000', 'seed': '0',
            'strategy': '''uniform''', 'strict': 'false', 'top': '10'
        }[argument], 'NULL')
    END;

CREATE OR REPLACE MACRO binmetrics_help() AS TABLE
WITH described AS (
    SELECT *, string_split(regexp_replace(comment, '\s+', ' ', 'g'), ' Example: ') AS parts
    FROM duckdb_functions()
    WHERE comment ^@ 'binmetrics: ' AND in_search_path(database_name, schema_name)
    -- A macro can be both temporary and stored. This keeps the one that a call would reach.
    QUALIFY row_number() OVER (
        PARTITION BY function_name ORDER BY database_name = 'temp' DESC, database_name = current_database() DESC
    ) = 1
)
SELECT
    function_name AS name,
    coalesce(list_aggregate(
        list_transform(parameters, lambda argument: concat_ws(' := ', argument, _bm_default(function_name, argument))),
        'string_agg', ', '
    ), '') AS arguments,
    replace(parts[1], 'binmetrics: ', '') AS description,
    parts[2] AS example
FROM described
ORDER BY name ASC;
COMMENT ON MACRO TABLE binmetrics_help IS
    $$binmetrics: One row per public macro with its arguments, their defaults, a description and an example.
    Example: FROM binmetrics_help() WHERE name LIKE '%auc%'$$;
