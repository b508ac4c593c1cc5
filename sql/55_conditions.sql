-- A feature as a number for each row, its level, and the conditions that select levels.
-- NULL and NaN have the level 0, bins count from 1, and any other value has its hash.
-- `held` has the columns `names`, and others whose names no column has.

CREATE OR REPLACE MACRO _bm_check_features(features) AS
    _bm_refuse(
        len(_bm_names(features)) NOT BETWEEN 1 AND 50, 'features must name from 1 to 50 columns, not ' || len(_bm_names(features)) || '.'
    )
    AND _bm_check_names(features, 'features', []);

CREATE OR REPLACE MACRO _bm_is_float(x) AS typeof([x]) IN ('FLOAT[]', 'DOUBLE[]');

-- NULL for other types, and for NaN.
CREATE OR REPLACE MACRO _bm_as_number(x) AS CASE WHEN _bm_is_number(x) THEN nullif(_bm_double(x), 'NaN') END;

CREATE OR REPLACE MACRO _bm_is_absent(x) AS x IS NULL OR (_bm_is_float(x) AND isnan(TRY_CAST(x AS DOUBLE)));

-- The bit keeps it above those of NULL and of the bins.
CREATE OR REPLACE MACRO _bm_category_level(x) AS hash(x) | 32::UBIGINT;

-- A FLOAT keeps its short digits, and -0.0 is 0.0.
CREATE OR REPLACE MACRO _bm_value_text(x) AS
    CASE WHEN _bm_is_float(x) THEN if(TRY_CAST(x AS DOUBLE) = 0, 0, x::VARCHAR::DOUBLE)::VARCHAR ELSE x::VARCHAR END;

-- An aggregate. It gives all `categories` of a feature that has few enough, and too many of any other.
CREATE OR REPLACE MACRO _bm_profile(x, column_name) AS {
    name: any_value(column_name),
    type: typeof(any_value(x)),
    is_number: _bm_is_number(any_value(x)),
    has_nan: bool_or(_bm_is_absent(x) AND x IS NOT NULL),
    categories: list_transform(
        approx_top_k(if(_bm_is_absent(x), NULL, x), if(_bm_is_number(x), 21, 1001)),
        lambda category: {level: _bm_category_level(category), text: _bm_value_text(category)}
    )
};

-- A row for each feature, with its number in the table, `feature`, and its `position` among `names`. None without rows.
CREATE OR REPLACE MACRO _bm_features(held, names, bins) AS TABLE
WITH profiled AS (
    SELECT list_value(UNPACK(_bm_profile(COLUMNS(_bm_cohort_names(names)), alias(COLUMNS(_bm_cohort_names(names)))))) AS profiles
    FROM query_table(held)
)
SELECT *, list_position(_bm_lower_names(names), lower(name)) AS position, is_number AND coalesce(len(categories), 0) > bins AS is_binned
FROM (SELECT unnest(profiles, max_depth := 2), generate_subscripts(profiles, 1) AS feature FROM profiled)
WHERE name IS NOT NULL AND _bm_refuse(
    type SIMILAR TO '(STRUCT|MAP|UNION|BLOB|INTERVAL).*|.*\]',
    'features must hold text, Booleans, dates or numbers, and ''' || name || ''' is ' || type || '.'
) AND _bm_refuse(len(categories) > 1000, 'The feature ''' || name || ''' has more than 1,000 categories. Group them, or leave it out.');

-- Just below and just above each quantile. A cut may miss it by so much of a bin's rows, to be short.
CREATE OR REPLACE MACRO _bm_cut_shares(bins) AS
    _bm_let(least(greatest(coalesce(TRY_CAST(bins AS INTEGER), 2), 2), 20), lambda parts: flatten(
        list_transform(range(1, parts), lambda edge: list_transform([-0.05, 0.05], lambda slack: (edge + slack::DOUBLE) / parts - _bm_rounding()))
    ));

-- The numbers of few digits near x, the shortest first, and last x itself.
CREATE OR REPLACE MACRO _bm_short_numbers(x) AS
    list_append(flatten(list_transform(
        list_transform(range(16), lambda digits: floor(log10(greatest(abs(x), 1e-280)))::INTEGER + 1 - digits),
        lambda e: list_transform([0, 1], lambda k: TRY_CAST(concat(floor(x / 10 ** least(e, 308))::BIGINT + k, 'e', e) AS DOUBLE))
    )), x);

-- The `cuts` of each binned feature, as structs of `value` and `text`. A value that is the highest, or two of the
-- quantiles, gets a cut below it.
CREATE OR REPLACE MACRO _bm_cuts(held, profiles, names, bins) AS TABLE
WITH numbers AS NOT MATERIALIZED (
    SELECT feature, x, w
    FROM (
        SELECT unnest(listed) AS x, generate_subscripts(listed, 1) AS feature, w
        FROM (SELECT list_value(UNPACK(_bm_as_number(COLUMNS(_bm_cohort_names(names))))) AS listed, "binmetrics: w" AS w FROM query_table(held))
    )
    WHERE x > '-inf'::DOUBLE AND feature IN (SELECT feature FROM query_table(profiles) WHERE is_binned)
),
running AS (
    SELECT feature, x, sum(w) OVER (PARTITION BY feature ORDER BY x ASC ROWS UNBOUNDED PRECEDING) / sum(w) OVER (PARTITION BY feature) AS reached
    FROM numbers
    WHERE _bm_is_weighted(w)
),
quantiles AS (
    SELECT feature, quantile_disc(x, _bm_cut_shares(bins) ORDER BY x ASC) AS at_shares FROM numbers WHERE NOT _bm_is_weighted(w) GROUP BY feature
    UNION ALL
    SELECT feature, list(x ORDER BY share ASC)
    FROM (SELECT feature, share, min(x) AS x FROM running, unnest(_bm_cut_shares(bins)) AS listed(share) WHERE reached >= share GROUP BY ALL)
    GROUP BY feature
),
windows AS (
    SELECT feature, lowest, highest, any_value(copies) AS copies, min(if(x > highest, x, NULL)) AS next_value, max(if(x < highest, x, NULL)) AS last_value
    FROM numbers JOIN (
        SELECT *, count(*) AS copies
        FROM (SELECT feature, unnest(at_shares[1:-1:2]) AS lowest, unnest(at_shares[2:-1:2]) AS highest FROM quantiles)
        GROUP BY ALL
    ) USING (feature)
    GROUP BY feature, lowest, highest
),
gaps AS (
    SELECT feature, type, if(next_value IS NULL, least(lowest, last_value), lowest) AS start, coalesce(next_value, highest) AS stop
    FROM windows JOIN query_table(profiles) USING (feature)
    UNION ALL
    SELECT feature, type, last_value, highest FROM windows JOIN query_table(profiles) USING (feature) WHERE copies > 1 AND last_value IS NOT NULL
),
shortest AS (
    SELECT feature, list_filter(
        list_transform(_bm_short_numbers(start), lambda number: {value: _bm_in_precision_of(type, number), text: number}),
        lambda cut: cut['value'] >= start AND cut['value'] < stop
    )[1] AS cut
    FROM gaps
)
SELECT feature, list_sort(list(DISTINCT {value: cut['value'], text: regexp_replace(_bm_value_text(cut['text']), '\.0$', '')}), 'ASC') AS cuts
FROM shortest
GROUP BY feature;

CREATE OR REPLACE MACRO _bm_level(x, edges) AS
    CASE
        WHEN _bm_is_absent(x) THEN 0
        WHEN NOT _bm_is_number(x) THEN _bm_category_level(x)
        WHEN edges IS NULL OR _bm_double(x) = '-inf'::DOUBLE THEN _bm_category_level(x)
        ELSE (1 + len(list_filter(edges, lambda edge: _bm_double(x) > edge)))::UBIGINT
    END;

-- The rows of `held` with the list of their `levels`, in the order of `feature`.
CREATE OR REPLACE MACRO _bm_levels(held, profiles, names) AS TABLE
SELECT
    list_value(UNPACK(_bm_level(COLUMNS(_bm_cohort_names(names)), map_extract_value("binmetrics: edges", alias(COLUMNS(_bm_cohort_names(names))))))) AS levels,
    "binmetrics: is_error" AS is_error,
    "binmetrics: w" AS w,
    "binmetrics: unit" AS unit
FROM query_table(held), (
    SELECT map(list(name), list(list_transform(cuts, lambda cut: cut['value']))) AS "binmetrics: edges" FROM query_table(profiles)
);

CREATE OR REPLACE MACRO _bm_run_text(name, low, high, has_minus_infinity) AS
    CASE
        WHEN isinf(high['value']) THEN concat(name, ' > ', low['text'])
        WHEN isinf(low['value']) AND NOT has_minus_infinity THEN concat(name, ' <= ', high['text'])
        ELSE concat(low['text'], ' < ', name, ' <= ', high['text'])
    END;

-- The conditions that select some rows but not all. Each selects the levels from `first` to `last`.
-- `present` has each `feature` and `level` that occurs. Their `id` follows the order of `position` and `text`.
CREATE OR REPLACE MACRO _bm_conditions(profiles, present) AS TABLE
WITH features AS (
    SELECT *, [{value: '-inf'::DOUBLE, text: '-inf'}] || cuts || [{value: 'inf'::DOUBLE, text: 'inf'}] AS edges
    FROM query_table(profiles) JOIN (SELECT feature, list(level) AS levels FROM query_table(present) GROUP BY feature) USING (feature)
),
runs AS (
    SELECT *, edges[first::BIGINT] AS low, edges[last::BIGINT + 1] AS high, list_max(levels) > len(edges) AS has_minus_infinity
    FROM features, unnest(levels) AS starts(first), unnest(levels) AS ends(last)
    WHERE is_binned AND first BETWEEN 1 AND last AND last < len(edges)
),
listed AS (
    SELECT *, 0::UBIGINT AS first, 0::UBIGINT AS last, name || if(has_nan, ' is null or NaN', ' is null') AS text FROM features WHERE 0 IN levels
    UNION ALL BY NAME
    SELECT *, category['level'] AS first, first AS last, category['text'] AS value, concat(name, ' = ', value) AS text
    FROM (SELECT *, unnest(if(is_binned, [{level: list_max(levels), text: '-inf'}], categories)) AS category FROM features)
    WHERE NOT is_binned OR list_max(levels) > len(edges)
    UNION ALL BY NAME
    SELECT * REPLACE (low['value'] AS low, high['value'] AS high), _bm_run_text(name, low, high, has_minus_infinity) AS text FROM runs
)
SELECT
    row_number() OVER (ORDER BY position ASC, text COLLATE "binary" ASC)::INTEGER AS id,
    feature, position, first, last, text, low IS NOT NULL AS is_run,
    {"column": name, value: value, low: low, high: high} AS condition
FROM (
    FROM listed
    WHERE first > list_min(levels) OR last < list_max(levels)
    -- Under a collation, several spellings can have one level.
    QUALIFY row_number() OVER (PARTITION BY feature, first, last ORDER BY text COLLATE "binary" ASC) = 1
);
