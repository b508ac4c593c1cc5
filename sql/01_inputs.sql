-- The rules for labels, scores, thresholds and weights. Each rule is a check, which is true
-- or raises, and a conversion, which never raises. They are apart because DuckDB shares a repeated
-- expression only if it holds no error(). Conditions on typeof() are constants, and cost nothing.

CREATE OR REPLACE MACRO _bm_refuse(is_bad, message) AS
    CASE WHEN is_bad THEN error('binmetrics: ' || message) ELSE true END;

-- An optional column defaults to {omitted: true}, as NULL is a value that a row can hold. Callers skip one
-- by position with [], which cannot be the default: DuckDB 1.5 would make it an INTEGER[].
CREATE OR REPLACE MACRO _bm_is_omitted(x) AS typeof([x]) IN ('STRUCT(omitted BOOLEAN)[]', '"NULL"[][]');

-- Names a value, so that it is bound and computed once however often the body uses it.
CREATE OR REPLACE MACRO _bm_let(x, body) AS list_transform([x], body)[1];

-- An if whose branches may differ in type, where CASE would merge them. The condition must be a constant.
-- Inside a list, DuckDB 1 waits for the call before it asks whether it is one.
CREATE OR REPLACE MACRO _bm_pick(condition, a, b) AS
    struct_extract({a: a, b: b}, CASE WHEN [condition][1] THEN 'a' ELSE 'b' END);

-- The last digits of a sum of weights depend on the order of its rows. Over tens of millions of rows they
-- stay within this share of the sum, so sums and their quotients that lie closer count as equal.
CREATE OR REPLACE MACRO _bm_rounding() AS 1e-9;

-- At least `bound`, but for rounding.
CREATE OR REPLACE MACRO _bm_reaches(x, bound) AS x >= bound - _bm_rounding() * abs(bound);

CREATE OR REPLACE MACRO _bm_is_number(x) AS
    typeof([x]) SIMILAR TO '(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|BIGNUM|"NULL")\[\]';

-- The direct cast of a long decimal, such as the literal 0.9550000000000001, can miss the nearest float.
CREATE OR REPLACE MACRO _bm_double(x) AS
    CASE
        WHEN typeof([x]) SIMILAR TO 'DECIMAL\((1[6-9]|[23]\d),\d+\)\[\]' THEN x::VARCHAR::DOUBLE
        ELSE TRY_CAST(x AS DOUBLE)
    END;

-- The mistakes that give a wrong type: a name in quotes, and several columns in one.
CREATE OR REPLACE MACRO _bm_type_hint(x) AS
    CASE
        WHEN typeof([x]) = 'VARCHAR[]' THEN ' It is text: if that is a column''s name, write it without quotes.'
        WHEN typeof([x]) LIKE '%][]' THEN ' It is a list: pass one value for each row.'
        ELSE ''
    END;

CREATE OR REPLACE MACRO _bm_check_label(x, argument, hint := '') AS
    _bm_refuse(
        CASE
            WHEN typeof([x]) = 'BOOLEAN[]' THEN false
            WHEN _bm_is_number(x) THEN x::DOUBLE <> 0 AND x::DOUBLE <> 1
            ELSE true
        END,
        argument || ' must be Boolean, or numbers that are all 0 or 1.' || _bm_type_hint(x)
        || ' Say what is positive with a comparison, such as label = ''fraud''.' || hint
    );

CREATE OR REPLACE MACRO _bm_label(x) AS TRY_CAST(x AS BOOLEAN);

CREATE OR REPLACE MACRO _bm_check_number(x, argument) AS
    _bm_refuse(NOT _bm_is_number(x), argument || ' must be numeric.' || coalesce(nullif(_bm_type_hint(x), ''), ' Cast it first.'));

CREATE OR REPLACE MACRO _bm_check_score(x, argument) AS
    _bm_check_number(x, argument) AND _bm_refuse(
        isnan(TRY_CAST(x AS DOUBLE)),
        argument || ' contains NaN. To leave those rows out, make them null with nullif(x, ''NaN'').'
    );

-- x itself, once checked. Its type and NaN are left to _bm_check_score.
CREATE OR REPLACE MACRO _bm_probability(x) AS
    CASE WHEN _bm_refuse(
        _bm_is_number(x) AND nullif(TRY_CAST(x AS DOUBLE), 'NaN') NOT BETWEEN 0 AND 1,
        'y_score must hold probabilities, from 0 to 1.'
    ) THEN x END;

-- A weight or a count. The upper limit leaves room for their sum.
CREATE OR REPLACE MACRO _bm_check_amount(x, argument) AS
    _bm_check_number(x, argument) AND _bm_refuse(
        TRY_CAST(x AS DOUBLE) < 0 OR TRY_CAST(x AS DOUBLE) > 1e290,
        argument || ' must not be negative, NaN or infinite, nor above 1e290.'
    );

CREATE OR REPLACE MACRO _bm_check_weight(weight) AS
    CASE WHEN _bm_is_omitted(weight) THEN true ELSE _bm_check_amount(weight, 'weight') END;

-- A DOUBLE, or the BIGINT 1 without a weight: from here on, the type tells the two apart.
CREATE OR REPLACE MACRO _bm_weight(weight) AS
    cast_to_type(
        CASE WHEN _bm_is_omitted(weight) THEN 1 ELSE _bm_double(weight) END,
        _bm_pick(_bm_is_omitted(weight), 0::BIGINT, 0::DOUBLE)
    );

CREATE OR REPLACE MACRO _bm_is_weighted(w) AS typeof(w) = 'DOUBLE';

-- A threshold rounded as FLOAT scores were, so that a score of 0.7 reaches 0.7.
CREATE OR REPLACE MACRO _bm_in_precision_of(score_type, threshold) AS
    CASE
        WHEN score_type = 'FLOAT' THEN coalesce(TRY_CAST(threshold AS FLOAT), threshold * 'inf'::DOUBLE)
        ELSE threshold
    END;

CREATE OR REPLACE MACRO _bm_check_prediction(y_pred, threshold) AS
    CASE
        WHEN _bm_is_omitted(threshold)
            THEN _bm_check_label(y_pred, 'y_pred', hint := ' If it holds scores, pass a threshold.')
        ELSE _bm_check_score(y_pred, 'y_pred') AND _bm_check_score(threshold, 'threshold')
    END;

CREATE OR REPLACE MACRO _bm_prediction(y_pred, threshold) AS
    CASE
        WHEN _bm_is_omitted(threshold) THEN _bm_label(y_pred)
        ELSE _bm_double(y_pred) >= _bm_in_precision_of(typeof(y_pred), _bm_double(threshold))
    END;

CREATE OR REPLACE MACRO _bm_check_predicted_row(y_true, y_pred, threshold, weight) AS
    _bm_check_label(y_true, 'y_true') AND _bm_check_prediction(y_pred, threshold) AND _bm_check_weight(weight);

CREATE OR REPLACE MACRO _bm_check_scored_row(y_true, y_score, weight) AS
    _bm_check_label(y_true, 'y_true') AND _bm_check_score(y_score, 'y_score') AND _bm_check_weight(weight);

CREATE OR REPLACE MACRO _bm_refuse_unsteady(varies, argument) AS
    _bm_refuse(varies, argument || ' gives other values each time, as random() does. Compute it in a subquery first.');

-- For the macros that use an argument more than once. Each use computes it anew, so random() differs from
-- itself on some rows. A subquery's sum may differ in its last digits, which does no harm.
CREATE OR REPLACE MACRO _bm_check_steady(x, argument) AS
    _bm_refuse_unsteady(
        x IS DISTINCT FROM x AND (
            abs(TRY_CAST(x AS DOUBLE) - TRY_CAST(x AS DOUBLE)) <= _bm_rounding() * (1 + abs(TRY_CAST(x AS DOUBLE)))
        ) IS NOT true,
        argument
    );

CREATE OR REPLACE MACRO _bm_check_constant(x, argument, is_optional) AS
    _bm_check_number(x, argument) AND _bm_check_steady(x, argument)
    AND _bm_refuse(x IS NULL AND NOT is_optional, argument || ' must not be NULL.');

-- A constant in an interval written as '(0, 1]' or '[0, inf)'.
CREATE OR REPLACE MACRO _bm_check_range(x, argument, bounds, is_optional := false) AS
    _bm_check_constant(x, argument, is_optional) AND _bm_refuse(
        _bm_let(
            {number: _bm_double(x), ends: string_split(bounds[2:-2], ', ')::DOUBLE[]},
            lambda r: r['number'] NOT BETWEEN r['ends'][1] AND r['ends'][2]
                OR (r['number'] = r['ends'][1] AND bounds[1] = '(')
                OR (r['number'] = r['ends'][2] AND bounds[-1] = ')')
        ),
        argument || ' must be in ' || bounds || ', not ' || x::VARCHAR || '.'
    );

CREATE OR REPLACE MACRO _bm_check_choice(x, argument, choices) AS
    _bm_refuse(
        x IS NULL OR NOT list_contains(choices, x::VARCHAR),
        concat(argument, ' must be one of ''', list_aggregate(choices, 'string_agg', ''', '''), ''', not ''', x::VARCHAR, '''.')
    );

-- The upper limit keeps it, and its neighbours, exact as a DOUBLE.
CREATE OR REPLACE MACRO _bm_check_integer(x, argument, minimum, is_optional := false) AS
    _bm_check_constant(x, argument, is_optional) AND _bm_refuse(
        _bm_double(x) NOT BETWEEN minimum AND 1e15 OR _bm_double(x) % 1 <> 0,
        argument || ' must be a whole number from ' || minimum || ' to 1e15, not ' || x::VARCHAR || '.'
    );
