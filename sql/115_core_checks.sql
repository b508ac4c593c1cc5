-- A check returns true or raises an error. Checks are kept apart from conversions, which never raise, because DuckDB
-- computes a repeated expression only once if it holds no error().

CREATE OR REPLACE MACRO _bm_refuse(is_bad, message) AS
    CASE WHEN is_bad THEN error('binmetrics: ' || message) ELSE true END;

-- Name the likely cause of a wrong type: a column's name in quotes, or several columns in a list.
CREATE OR REPLACE MACRO _bm_type_hint(x, otherwise) AS
    CASE
        WHEN _bm_is_text(x) THEN ' It is text: if that is a column''s name, write it without quotes.'
        WHEN _bm_is_list(x) THEN ' It is a list: pass one value for each row.'
        ELSE otherwise
    END;

CREATE OR REPLACE MACRO _bm_check_number(x, argument) AS
    _bm_refuse(NOT _bm_is_number(x), argument || ' must be numeric.' || _bm_type_hint(x, ' Cast it first.'));

CREATE OR REPLACE MACRO _bm_refuse_unsteady(varies, argument) AS
    _bm_refuse(varies, argument || ' gives other values each time, as random() does. Compute it in a subquery first.');

-- A macro that uses an argument more than once computes it anew each time, so this refuses one that differs from
-- itself, as random() does. A subquery's sum may differ in its last digits, which does no harm.
CREATE OR REPLACE MACRO _bm_check_steady(x, argument) AS
    _bm_refuse_unsteady(
        x IS DISTINCT FROM x AND (
            abs(TRY_CAST(x AS DOUBLE) - TRY_CAST(x AS DOUBLE)) <= _bm_rounding() * (1 + abs(TRY_CAST(x AS DOUBLE)))
        ) IS NOT true,
        argument
    );

-- Some formulas multiply up to three sums of weights. This keeps their product in the range of a float.
CREATE OR REPLACE MACRO _bm_check_total(total) AS
    _bm_refuse(
        total > 0 AND total::DOUBLE NOT BETWEEN 1e-100 AND 1e100,
        'This table needs sums of weights from 1e-100 to 1e100. Multiply weight by a constant.'
    );
