-- Each row's value of a feature becomes a number, its level, and a condition selects a range of levels. NULL and NaN
-- have the level 0, bins count from 1, and any other value has its hash. `held` has the features, which `names` lists,
-- and working columns that start with "binmetrics: ".

CREATE OR REPLACE MACRO _bm_check_features(features) AS
    CASE WHEN _bm_check_names(features, 'features', []) THEN _bm_refuse(
        len(_bm_names(features)) NOT BETWEEN 1 AND 50,
        'features must name from 1 to 50 columns, not ' || len(_bm_names(features)) || '.'
    ) END;

CREATE OR REPLACE MACRO _bm_is_float(x) AS typeof([x]) IN ('FLOAT[]', 'DOUBLE[]');

-- Cast a number to a DOUBLE. NaN and values of other types give NULL.
CREATE OR REPLACE MACRO _bm_as_number(x) AS CASE WHEN _bm_is_number(x) THEN nullif(_bm_double(x), 'NaN') END;

CREATE OR REPLACE MACRO _bm_is_absent(x) AS x IS NULL OR (_bm_is_float(x) AND isnan(TRY_CAST(x AS DOUBLE)));

-- A category's level is its hash. Setting the bit of 32 keeps it above the levels of NULL and of the 20 possible bins.
CREATE OR REPLACE MACRO _bm_category_level(x) AS hash(x) | 32::UBIGINT;

-- Write a value as text. A FLOAT keeps its few digits, and -0.0 is written as 0.0.
CREATE OR REPLACE MACRO _bm_value_text(x) AS
    CASE WHEN _bm_is_float(x) THEN if(TRY_CAST(x AS DOUBLE) = 0, 0, x::VARCHAR::DOUBLE)::VARCHAR ELSE x::VARCHAR END;

-- An aggregate that describes a feature. `categories` lists its values, but stops at one more than are allowed: 21 for
-- numbers, which are then binned, and 1,001 for other types, which are then refused.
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

-- A row for each feature, with its number in the table, `feature`, and its `position` among `names`. If `held` has no
-- rows, neither has this.
CREATE OR REPLACE MACRO _bm_features(held, names, bins) AS TABLE
WITH profiled AS (
    SELECT list_value(UNPACK(_bm_profile(
        COLUMNS(_bm_cohort_names(names)), alias(COLUMNS(_bm_cohort_names(names)))
    ))) AS profiles
    FROM query_table(held)
)
SELECT
    *, list_position(_bm_lower_names(names), lower(name)) AS position,
    is_number AND coalesce(len(categories), 0) > bins AS is_binned
FROM (SELECT unnest(profiles, max_depth := 2), generate_subscripts(profiles, 1) AS feature FROM profiled)
WHERE name IS NOT NULL AND _bm_refuse(
    type SIMILAR TO '(STRUCT|MAP|UNION|BLOB|INTERVAL).*|.*\]',
    'features must hold text, Booleans, dates or numbers, and ''' || name || ''' is ' || type || '.'
) AND _bm_refuse(
    len(categories) > 1000,
    'The feature ''' || name || ''' has more than 1,000 categories. Group them, or leave it out.'
);

-- List two shares for each edge between bins, one 5% of a bin below its quantile and one 5% above. A cut may lie
-- anywhere between the two, which lets it be a number with few digits.
CREATE OR REPLACE MACRO _bm_cut_shares(bins) AS
    _bm_let(least(greatest(coalesce(TRY_CAST(bins AS INTEGER), 2), 2), 20), lambda parts: flatten(
        list_transform(
            range(1, parts),
            lambda edge: list_transform([-0.05, 0.05], lambda slack: (edge + slack::DOUBLE) / parts - _bm_rounding())
        )
    ));

-- List x rounded down and up to ever more digits, and last x itself. The 1e-280 keeps the logarithm of 0, and the
-- powers of ten below it, in the range of a float.
CREATE OR REPLACE MACRO _bm_short_numbers(x) AS
    list_append(flatten(list_transform(
        list_transform(range(16), lambda digits: floor(log10(greatest(abs(x), 1e-280)))::INTEGER + 1 - digits),
        lambda e: list_transform(
            [0, 1], lambda k: TRY_CAST(concat(floor(x / 10 ** least(e, 308))::BIGINT + k, 'e', e) AS DOUBLE)
        )
    )), x);

-- Choose the `cuts` between the bins of each binned feature, as structs of `value` and `text`. Each cut is the number
-- with the fewest digits near its quantile. A row that equals a cut goes to the lower bin.
CREATE OR REPLACE MACRO _bm_cuts(held, profiles, names, bins) AS TABLE
WITH numbers AS NOT MATERIALIZED (
    SELECT feature, x, w
    FROM (
        SELECT unnest(listed) AS x, generate_subscripts(listed, 1) AS feature, w
        FROM (
            SELECT list_value(UNPACK(_bm_as_number(COLUMNS(_bm_cohort_names(names))))) AS listed, "binmetrics: w" AS w
            FROM query_table(held)
        )
    )
    WHERE x > '-inf'::DOUBLE AND feature IN (SELECT feature FROM query_table(profiles) WHERE is_binned)
),
running AS (
    SELECT
        feature, x,
        sum(w) OVER (PARTITION BY feature ORDER BY x ASC ROWS UNBOUNDED PRECEDING)
            / sum(w) OVER (PARTITION BY feature) AS reached
    FROM numbers
    WHERE _bm_is_weighted(w)
),
quantiles AS (
    SELECT feature, quantile_disc(x, _bm_cut_shares(bins) ORDER BY x ASC) AS at_shares
    FROM numbers
    WHERE NOT _bm_is_weighted(w)
    GROUP BY feature
    UNION ALL
    SELECT feature, list(x ORDER BY share ASC)
    FROM (
        SELECT feature, share, min(x) AS x
        FROM running, unnest(_bm_cut_shares(bins)) AS listed(share)
        WHERE reached >= share
        GROUP BY ALL
    )
    GROUP BY feature
),
-- A cut may fall anywhere in the window from `lowest` to `highest` around its quantile. Where many rows tie, several
-- quantiles have the same window. `value_below` and `value_above` are the values of the data next to `highest`.
windows AS (
    SELECT
        feature, lowest, highest, any_value(n_quantiles) AS n_quantiles,
        min(if(x > highest, x, NULL)) AS value_above, max(if(x < highest, x, NULL)) AS value_below
    FROM numbers JOIN (
        SELECT *, count(*) AS n_quantiles
        FROM (SELECT feature, unnest(at_shares[1:-1:2]) AS lowest, unnest(at_shares[2:-1:2]) AS highest FROM quantiles)
        GROUP BY ALL
    ) USING (feature)
    GROUP BY feature, lowest, highest
),
-- Each cut must be at least `start` and under `stop`.
cut_ranges AS (
    -- A window that ends at the feature's highest value is cut below that value, so that some rows lie above the cut.
    SELECT
        feature, type,
        if(value_above IS NULL, least(lowest, value_below), lowest) AS start, coalesce(value_above, highest) AS stop
    FROM windows JOIN query_table(profiles) USING (feature)
    UNION ALL
    -- A value that is common enough to be several quantiles is cut below too, which gives it a bin of its own.
    SELECT feature, type, value_below, highest
    FROM windows JOIN query_table(profiles) USING (feature)
    WHERE n_quantiles > 1 AND value_below IS NOT NULL
),
shortest_cuts AS (
    SELECT feature, list_filter(
        list_transform(
            _bm_short_numbers(start), lambda number: {value: _bm_in_precision_of(type, number), text: number}
        ),
        lambda cut: cut['value'] >= start AND cut['value'] < stop
    )[1] AS cut
    FROM cut_ranges
)
SELECT feature, list_sort(
    list(DISTINCT {value: cut['value'], text: regexp_replace(_bm_value_text(cut['text']), '\.0$', '')}), 'ASC'
) AS cuts
FROM shortest_cuts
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
    list_value(UNPACK(_bm_level(
        COLUMNS(_bm_cohort_names(names)),
        map_extract_value("binmetrics: edges", alias(COLUMNS(_bm_cohort_names(names))))
    ))) AS levels,
    "binmetrics: is_error" AS is_error,
    "binmetrics: w" AS w,
    "binmetrics: unit" AS unit
FROM query_table(held), (
    SELECT map(list(name), list(list_transform(cuts, lambda cut: cut['value']))) AS "binmetrics: edges"
    FROM query_table(profiles)
);

CREATE OR REPLACE MACRO _bm_run_text(name, low, high, has_minus_infinity) AS
    CASE
        WHEN isinf(high['value']) THEN concat(name, ' > ', low['text'])
        WHEN isinf(low['value']) AND NOT has_minus_infinity THEN concat(name, ' <= ', high['text'])
        ELSE concat(low['text'], ' < ', name, ' <= ', high['text'])
    END;

-- List the conditions that select some rows but not all. Each selects the levels from `first` to `last`, and its `id`
-- follows the order of `position` and `text`. `present` has each `feature` and `level` that occurs.
CREATE OR REPLACE MACRO _bm_conditions(profiles, present) AS TABLE
WITH features AS (
    SELECT *, [{value: '-inf'::DOUBLE, text: '-inf'}] || cuts || [{value: 'inf'::DOUBLE, text: 'inf'}] AS edges
    FROM query_table(profiles)
    JOIN (SELECT feature, list(level) AS levels FROM query_table(present) GROUP BY feature) USING (feature)
),
runs AS (
    SELECT
        *, edges[first::BIGINT] AS low, edges[last::BIGINT + 1] AS high,
        list_max(levels) > len(edges) AS has_minus_infinity
    FROM features, unnest(levels) AS starts(first), unnest(levels) AS ends(last)
    WHERE is_binned AND first BETWEEN 1 AND last AND last < len(edges)
),
listed AS (
    SELECT *, 0::UBIGINT AS first, 0::UBIGINT AS last, name || if(has_nan, ' is null or NaN', ' is null') AS text
    FROM features
    WHERE 0 IN levels
    UNION ALL BY NAME
    SELECT *, category['level'] AS first, first AS last, category['text'] AS value, concat(name, ' = ', value) AS text
    FROM (
        SELECT *, unnest(if(is_binned, [{level: list_max(levels), text: '-inf'}], categories)) AS category FROM features
    )
    WHERE NOT is_binned OR list_max(levels) > len(edges)
    UNION ALL BY NAME
    SELECT
        * REPLACE (low['value'] AS low, high['value'] AS high),
        _bm_run_text(name, low, high, has_minus_infinity) AS text
    FROM runs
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
