-- Checks on a call's constant arguments.

-- Check a numeric option. `is_valid` is the condition that x must meet, and `wanted` says it in words. NULL passes, as
-- it stands for an option that was left out.
CREATE OR REPLACE MACRO _bm_check_option(x, argument, is_valid, wanted) AS
    _bm_check_number(x, argument) AND _bm_check_steady(x, argument)
    AND _bm_refuse(NOT is_valid, argument || ' must be ' || wanted || ', not ' || x::VARCHAR || '.');

CREATE OR REPLACE MACRO _bm_check_given(x, argument) AS _bm_refuse(x IS NULL, argument || ' must not be NULL.');

CREATE OR REPLACE MACRO _bm_check_share(x, argument) AS
    _bm_check_option(x, argument, (TRY_CAST(x AS DOUBLE) BETWEEN 0 AND 1), 'in [0, 1]');

CREATE OR REPLACE MACRO _bm_check_size(x, argument) AS
    _bm_check_option(x, argument, (TRY_CAST(x AS DOUBLE) >= 0 AND isfinite(TRY_CAST(x AS DOUBLE))), 'in [0, inf)');

-- The default maximum keeps the number, and the whole numbers next to it, exact as a DOUBLE.
CREATE OR REPLACE MACRO _bm_check_integer(x, argument, minimum, maximum := '1e15') AS
    _bm_check_option(
        x, argument,
        (
            TRY_CAST(x AS DOUBLE) BETWEEN minimum AND maximum::DOUBLE
            AND TRY_CAST(x AS DOUBLE) = floor(TRY_CAST(x AS DOUBLE))
        ),
        concat('a whole number from ', minimum, ' to ', maximum)
    );

CREATE OR REPLACE MACRO _bm_check_count(x, argument, minimum, maximum := '1e15') AS
    _bm_check_given(x, argument) AND _bm_check_integer(x, argument, minimum, maximum);

CREATE OR REPLACE MACRO _bm_check_boolean(x, argument) AS
    _bm_refuse(typeof([x]) <> 'BOOLEAN[]' OR x IS NULL, argument || ' must be true or false.');

CREATE OR REPLACE MACRO _bm_check_choice(x, argument, choices) AS
    _bm_refuse(
        x IS NULL OR NOT list_contains(choices, x::VARCHAR),
        concat(
            argument, ' must be one of ''', list_aggregate(choices, 'string_agg', ''', '''),
            ''', not ''', x::VARCHAR, '''.'
        )
    );

CREATE OR REPLACE MACRO _bm_check_kind(weight_kind) AS
    _bm_check_choice(coalesce(weight_kind::VARCHAR, 'amount'), 'weight_kind', ['frequency', 'sampling', 'amount']);

CREATE OR REPLACE MACRO _bm_check_kind_if(is_needed, weight_kind) AS
    _bm_refuse(
        is_needed AND weight_kind IS NULL,
        'A weight needs weight_kind: ''frequency'' if it counts rows, ''sampling'' for survey and importance weights, '
        || 'or ''amount'' if it is what a row is worth, such as its money.'
    );

CREATE OR REPLACE MACRO _bm_are_numbers(x) AS
    _bm_is_list(x) AND typeof([x]) NOT SIMILAR TO '(VARCHAR|BOOLEAN).*'
    AND list_bool_or(list_transform(TRY_CAST(x AS DOUBLE[]), lambda item: item IS NULL OR isnan(item))) IS NOT true;

CREATE OR REPLACE MACRO _bm_check_thresholds(thresholds) AS
    _bm_refuse(
        thresholds IS NOT NULL AND NOT _bm_are_numbers(thresholds),
        'thresholds must be a list of numbers, none of them NULL or NaN.'
    );

-- `bins` is a number of bins, or the edges between them. This gives the edges, or NULL.
CREATE OR REPLACE MACRO _bm_given_edges(bins) AS
    list_transform(_bm_pick(_bm_is_list(bins), bins, NULL::DOUBLE[]), lambda edge: _bm_double(edge));

CREATE OR REPLACE MACRO _bm_check_bins(bins, minimum, maximum := '1e15') AS
    CASE WHEN _bm_is_list(bins)
        THEN _bm_let(_bm_given_edges(bins), lambda edges: _bm_refuse(
            (
                _bm_are_numbers(bins) AND len(edges) < maximum::DOUBLE AND isfinite(edges[1]) AND isfinite(edges[-1])
                AND edges = list_sort(list_distinct(edges), 'ASC')
            ) IS NOT true,
            'bins, as a list, must be the finite, rising edges between 2 to ' || maximum || ' bins.'
        ))
        ELSE _bm_check_count(bins, 'bins', minimum, maximum)
    END;

-- Turn one name, a list of names or NULL into a list. Anything else gives an empty list, and a check refuses it.
CREATE OR REPLACE MACRO _bm_names(names) AS
    CASE WHEN _bm_is_text(names) THEN [names::VARCHAR] ELSE coalesce(TRY_CAST(names AS VARCHAR[]), []) END;

-- DuckDB ignores case in names, and would rename the second of two equal columns in silence.
CREATE OR REPLACE MACRO _bm_lower_names(names) AS list_transform(_bm_names(names), lambda name: lower(name));

CREATE OR REPLACE MACRO _bm_check_names(names, argument, outputs) AS
    _bm_refuse(
        names IS NOT NULL AND NOT _bm_is_text(names) AND NOT _bm_is_list(names),
        argument || ' must name columns, such as [''region''], and is ' || names::VARCHAR
        || '. Pass a number with the name of its argument, such as threshold := 0.5.'
    )
    AND _bm_let(_bm_lower_names(names), lambda given: _bm_let(list_intersect(given, outputs), lambda taken:
        _bm_refuse(
            len(taken) > 0,
            argument || ' names ''' || list_aggregate(taken, 'string_agg', ''' and ''')
            || ''', which is also an output column: rename it.'
        )
        AND _bm_refuse(
            list_unique(given) < len(given),
            argument || ' names the column ''' || _bm_names(names)[list_position(given, list_mode(given))]
            || ''' twice.'
        )
    ));

CREATE OR REPLACE MACRO _bm_check_apart(names, others, arguments) AS
    _bm_let(
        list_intersect(_bm_lower_names(names), _bm_lower_names(others))[1],
        lambda shared: _bm_refuse(shared IS NOT NULL, arguments || ' both name ''' || shared || '''.')
    );

CREATE OR REPLACE MACRO _bm_check_keys("by", "within", by_outputs, within_outputs) AS
    _bm_check_apart("by", "within", 'by and within')
    AND _bm_check_names("by", 'by', by_outputs) AND _bm_check_names("within", 'within', within_outputs);

CREATE OR REPLACE MACRO _bm_check_cohorts("by") AS
    _bm_refuse(len(_bm_names("by")) = 0, 'by must name at least one column: the cohorts to compare.');

CREATE OR REPLACE MACRO _bm_check_comparison("by", "within", outputs) AS
    CASE WHEN _bm_check_keys("by", "within", outputs, outputs) THEN _bm_check_cohorts("by") END;
