-- The four counts of a confusion table, as an aggregate.

-- Sum the weight of the rows in which `condition` holds, and return it in the type of `w`. The sum is of DOUBLEs, as
-- DuckDB would sum integers in twice the bytes.
CREATE OR REPLACE MACRO _bm_count_where(condition, w) AS
    cast_to_type(coalesce(sum(condition::DOUBLE * w), 0), any_value(w));

-- Without a weight this sums Booleans, which is twice as fast as summing weights of 1.
CREATE OR REPLACE MACRO _bm_total(condition, weight) AS
    coalesce(sum(_bm_pick(_bm_is_omitted(weight), condition, condition::DOUBLE * _bm_double(weight))), 0);

CREATE OR REPLACE MACRO confusion_counts(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        {
            checked: count(
                _bm_check_predicted_row(y_true, y_pred, threshold, weight) AND _bm_check_steady(weight, 'weight')
            ),
            -- This is cheaper than _bm_check_steady on each of the three, as the cell is computed anyway.
            steady: _bm_refuse_unsteady(
                count_if(_bm_cell(y_true, y_pred, threshold) IS DISTINCT FROM _bm_cell(y_true, y_pred, threshold)) > 0,
                'y_true, y_pred or threshold'
            ),
            counts: {
                tp: _bm_total(_bm_cell(y_true, y_pred, threshold) = 3, weight),
                fp: _bm_total(_bm_cell(y_true, y_pred, threshold) = 1, weight),
                fn: _bm_total(_bm_cell(y_true, y_pred, threshold) = 2, weight),
                tn: _bm_total(_bm_cell(y_true, y_pred, threshold) = 0, weight)
            }
        },
        lambda c: cast_to_type(c['counts'], _bm_pick(
            _bm_is_weighted(c['counts']['tp']), c['counts'], NULL::STRUCT(tp BIGINT, fp BIGINT, fn BIGINT, tn BIGINT)
        ))
    );
COMMENT ON MACRO confusion_counts IS $$binmetrics: The four counts tp, fp, fn and tn, as a struct.
    Example: SELECT unnest(confusion_counts(label, score, threshold := 0.5)) FROM scored$$;
