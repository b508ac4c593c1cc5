-- These macros depend on a value's type. typeof([x]) is known when the query is planned, so testing it costs nothing.

-- Give a value a name, so that it is bound and computed once however often the body uses it.
CREATE OR REPLACE MACRO _bm_let(x, body) AS list_transform([x], body)[1];

-- Choose between two values that may differ in type, where CASE would merge the types. The condition must be a
-- constant. It stands in a list because DuckDB 1 then checks that when the macro is called, not when it is created.
CREATE OR REPLACE MACRO _bm_pick(condition, a, b) AS
    struct_extract({a: a, b: b}, CASE WHEN [condition][1] THEN 'a' ELSE 'b' END);

-- An optional column defaults to {omitted: true}, as NULL is a value that a row can hold. Callers skip one
-- by position with [], which cannot be the default: DuckDB 1.5 would make it an INTEGER[].
CREATE OR REPLACE MACRO _bm_is_omitted(x) AS typeof([x]) IN ('STRUCT(omitted BOOLEAN)[]', '"NULL"[][]');

CREATE OR REPLACE MACRO _bm_is_written_null(x) AS typeof([x]) = '"NULL"[]';

CREATE OR REPLACE MACRO _bm_is_number(x) AS
    typeof([x]) SIMILAR TO '(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|BIGNUM|"NULL")\[\]';

CREATE OR REPLACE MACRO _bm_is_text(x) AS typeof([x]) = 'VARCHAR[]';

CREATE OR REPLACE MACRO _bm_is_list(x) AS typeof([x]) LIKE '%][]';

CREATE OR REPLACE MACRO _bm_is_struct(x) AS typeof([x]) LIKE 'STRUCT(%)[]';

-- Cast x to a DOUBLE. A long decimal, such as the literal 0.9550000000000001, goes by way of text, as the direct cast
-- can miss the nearest float.
CREATE OR REPLACE MACRO _bm_double(x) AS
    CASE
        WHEN typeof([x]) SIMILAR TO 'DECIMAL\((1[6-9]|[23]\d),\d+\)\[\]' THEN x::VARCHAR::DOUBLE
        ELSE TRY_CAST(x AS DOUBLE)
    END;

-- Round a threshold to a FLOAT if the scores are FLOATs, so that a score of 0.7 reaches a threshold of 0.7.
CREATE OR REPLACE MACRO _bm_in_precision_of(score_type, threshold) AS
    CASE
        WHEN score_type = 'FLOAT' THEN coalesce(TRY_CAST(threshold AS FLOAT), threshold * 'inf'::DOUBLE)
        ELSE threshold
    END;

-- Turn a sum into a count: 0 for no rows, a BIGINT if it is a sum of integers, and otherwise a DOUBLE.
CREATE OR REPLACE MACRO _bm_count(total) AS
    _bm_let(total, lambda t: cast_to_type(coalesce(t, 0), _bm_pick(typeof([t]) LIKE '%INT%', 0::BIGINT, 0::DOUBLE)));
