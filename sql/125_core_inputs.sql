-- The rules for labels, scores, thresholds and weights. Each is a check and a conversion.

CREATE OR REPLACE MACRO _bm_check_label(x, argument, hint := '') AS
    _bm_refuse(
        CASE
            WHEN typeof([x]) = 'BOOLEAN[]' THEN false
            WHEN _bm_is_number(x) THEN x::DOUBLE <> 0 AND x::DOUBLE <> 1
            ELSE true
        END,
        argument || ' must be Boolean, or numbers that are all 0 or 1.' || _bm_type_hint(x, '')
        || ' Say what is positive with a comparison, such as label = ''fraud''.' || hint
    );

CREATE OR REPLACE MACRO _bm_label(x) AS TRY_CAST(x AS BOOLEAN);

CREATE OR REPLACE MACRO _bm_check_score(x, argument) AS
    _bm_check_number(x, argument) AND _bm_refuse(
        isnan(TRY_CAST(x AS DOUBLE)),
        argument || ' contains NaN. To leave those rows out, make them null with nullif(x, ''NaN'').'
    );

-- Return x, after checking that it lies from 0 to 1. _bm_check_score checks its type and refuses NaN.
CREATE OR REPLACE MACRO _bm_probability(x, argument := 'y_score') AS
    CASE WHEN _bm_refuse(
        _bm_is_number(x) AND nullif(TRY_CAST(x AS DOUBLE), 'NaN') NOT BETWEEN 0 AND 1,
        argument || ' must hold probabilities, from 0 to 1.'
    ) THEN x END;

-- Check a weight or a count. The upper limit keeps their sum finite.
CREATE OR REPLACE MACRO _bm_check_amount(x, argument) AS
    _bm_check_number(x, argument) AND _bm_refuse(
        TRY_CAST(x AS DOUBLE) < 0 OR TRY_CAST(x AS DOUBLE) > 1e290,
        argument || ' must not be negative, NaN or infinite, nor above 1e290.'
    );

CREATE OR REPLACE MACRO _bm_check_weight(weight) AS
    CASE WHEN _bm_is_omitted(weight) THEN true ELSE _bm_check_amount(weight, 'weight') END;

-- A row's weight is a DOUBLE, or the BIGINT 1 if none was given. Later steps read the type to tell which.
CREATE OR REPLACE MACRO _bm_weight(weight) AS
    cast_to_type(
        CASE WHEN _bm_is_omitted(weight) THEN 1 ELSE _bm_double(weight) END,
        _bm_pick(_bm_is_omitted(weight), 0::BIGINT, 0::DOUBLE)
    );

CREATE OR REPLACE MACRO _bm_is_weighted(w) AS typeof(w) = 'DOUBLE';

-- Whether an argument is text in quotes, or a list of such, and so no column. alias() shows how it was written.
CREATE OR REPLACE MACRO _bm_is_quoted(x) AS regexp_matches(alias([x]), '^(list_value\()+''');

-- A row's `unit` is its cluster. Without clusters it is a NULL of a one-byte type, by which later steps can tell. A
-- column's name in quotes is refused, as it would put all rows in one cluster. So is a list, which may mean a pair.
CREATE OR REPLACE MACRO _bm_unit(cluster) AS
    CASE WHEN _bm_refuse(
        _bm_is_quoted(cluster) OR (_bm_is_list(cluster) AND NOT _bm_is_omitted(cluster)),
        'cluster must be a column: write it without quotes. If several together name one cluster, write (a, b). If '
        || 'each is one of the two identities in a comparison, pass pair := [a, b] to rate_intervals or check_limits.'
    )
        THEN _bm_pick(_bm_is_omitted(cluster), NULL::ENUM('no cluster'), cluster)
    END;

CREATE OR REPLACE MACRO _bm_is_clustered(unit) AS typeof([unit]) <> 'ENUM(''no cluster'')[]';

CREATE OR REPLACE MACRO _bm_check_prediction(
    y_pred, threshold, argument := 'y_pred', threshold_argument := 'threshold'
) AS
    CASE
        WHEN _bm_is_omitted(threshold)
            THEN _bm_check_label(y_pred, argument, hint := ' If it holds scores, pass a ' || threshold_argument || '.')
        ELSE _bm_check_score(y_pred, argument) AND _bm_check_score(threshold, threshold_argument)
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

CREATE OR REPLACE MACRO _bm_check_steady_row(y_true, y_score) AS
    _bm_check_steady(y_true, 'y_true') AND _bm_check_steady(y_score, 'y_score');

-- A row's cell of the confusion table: 0 for tn, 1 for fp, 2 for fn, 3 for tp. One byte is the fastest to count.
CREATE OR REPLACE MACRO _bm_cell(y_true, y_pred, threshold) AS
    (2 * _bm_label(y_true)::TINYINT) | _bm_prediction(y_pred, threshold)::TINYINT;

-- As _bm_cell, but a row that has no label is in cell 4, or in 5 if it is flagged.
CREATE OR REPLACE MACRO _bm_decided_cell(y_true, y_pred, threshold) AS
    (2 * coalesce(_bm_label(y_true)::TINYINT, 2)) | _bm_prediction(y_pred, threshold)::TINYINT;
