-- The confusion table: each count, and all rates together as a struct or a table.

CREATE OR REPLACE MACRO confusion_cell(y_true, y_pred, threshold := {omitted: true}) AS
    CASE WHEN _bm_check_predicted_row(y_true, y_pred, threshold, [])
        THEN ['tn', 'fp', 'fn', 'tp'][_bm_cell(y_true, y_pred, threshold) + 1]::ENUM('tp', 'fp', 'fn', 'tn')
    END;
COMMENT ON MACRO confusion_cell IS
    $$binmetrics: Each row's cell of the confusion table, as an enum of tp, fp, fn and tn, which is no aggregate.
    Example: SELECT confusion_cell(label, score, threshold := 0.5) AS cell, avg(amount) FROM scored GROUP BY cell$$;

-- Check a row, and give its weight if its _bm_cell lies from `first_cell` to `last_cell`, and otherwise 0.
CREATE OR REPLACE MACRO _bm_weight_in(first_cell, last_cell, y_true, y_pred, threshold, weight) AS
    CASE WHEN _bm_check_predicted_row(y_true, y_pred, threshold, weight)
        THEN (_bm_cell(y_true, y_pred, threshold) BETWEEN first_cell AND last_cell)::INTEGER * _bm_weight(weight)
    END;

-- Each count holds exactly one aggregate, which is what lets it take OVER (...).

CREATE OR REPLACE MACRO tp(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(3, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tp IS $$binmetrics: The number of positives that were predicted positive.
    Example: SELECT tp(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO fp(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(1, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fp IS $$binmetrics: The number of negatives that were predicted positive.
    Example: SELECT fp(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO fn(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(2, 2, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO fn IS $$binmetrics: The number of positives that were predicted negative.
    Example: SELECT fn(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO tn(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(0, 0, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO tn IS $$binmetrics: The number of negatives that were predicted negative.
    Example: SELECT tn(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO positives(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(2, 3, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO positives IS $$binmetrics: The number of usable rows with a positive label, tp + fn.
    Example: SELECT positives(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO negatives(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_count(sum(_bm_weight_in(0, 1, y_true, y_pred, threshold, weight)));
COMMENT ON MACRO negatives IS $$binmetrics: The number of usable rows with a negative label, fp + tn.
    Example: SELECT negatives(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO rates(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_rates(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO rates IS $$binmetrics: A struct of tp, fp, fn, tn and every rate, from one pass over the rows.
    Example: SELECT region, unnest(rates(label, score, threshold := 0.5)) FROM scored GROUP BY region$$;

CREATE OR REPLACE MACRO rates_from_counts(tp, fp, fn, tn) AS
    CASE WHEN _bm_check_amount(tp, 'tp') AND _bm_check_amount(fp, 'fp')
        AND _bm_check_amount(fn, 'fn') AND _bm_check_amount(tn, 'tn')
    THEN _bm_let(
        -- Putting the four counts in a list gives them a common type.
        list_transform([tp, fp, fn, tn], lambda given: CASE WHEN given IS NOT NULL THEN _bm_count(given) END),
        lambda c: _bm_rates(c[1], c[2], c[3], c[4])
    ) END;
COMMENT ON MACRO rates_from_counts IS $$binmetrics: A struct of every rate, from four counts that you already have.
    Example: SELECT rates_from_counts(70, 30, 30, 170).mcc$$;

CREATE OR REPLACE MACRO fbeta(y_true, y_pred, beta, threshold := {omitted: true}, weight := {omitted: true}) AS
    CASE WHEN _bm_check_given(beta, 'beta')
        AND _bm_check_option(beta, 'beta', (_bm_double(beta) BETWEEN 0 AND 1e100), 'in [0, 1e100]')
    THEN _bm_let(
        struct_insert(confusion_counts(y_true, y_pred, threshold, weight), b := _bm_double(beta)),
        lambda c: _bm_f_score(c['tp'], c['fp'], c['fn'], c['b'])
    ) END;
COMMENT ON MACRO fbeta IS $$binmetrics: The F score in which recall matters beta times as much as precision.
    Example: SELECT fbeta(label, score, beta := 2, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO rate_table(
    data, y_true, y_pred, "by" := [], threshold := {omitted: true}, weight := {omitted: true}, prevalence := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        '_bm_data', y_true, y_pred, threshold, weight, "by",
        _bm_check_names("by", 'by', ['n', 'n_missing'] || _bm_rate_columns()) AND _bm_check_prevalence(prevalence)
    )
),
counted AS (
    SELECT segment, 1 AS place, (tp + fn) + (fp + tn) AS n, n_missing, tp, fp, fn, tn FROM _bm_segment_counts('checked')
),
rescaled AS (SELECT * EXCLUDE (per_positive, per_negative) FROM _bm_at_prevalence('counted', prevalence)),
results AS (FROM _bm_with_rates('rescaled'))
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE rate_table IS
    $$binmetrics: One row per segment with n, n_missing, the four counts and every rate.
    Example: FROM rate_table('scored', label, score, threshold := 0.5, by := ['region'])$$;
