-- What the errors at a threshold cost. A cost that is a column becomes a further weight of its class, of which each
-- unit costs 1.

-- SQL cannot ask whether an argument is a constant, so anything but a written number or NULL counts as a column.
CREATE OR REPLACE MACRO _bm_is_cost_column(cost) AS
    NOT _bm_is_written_null(cost) AND NOT regexp_matches(alias([cost]), '^list_value\((NULL|-?[\d.][-+.\de]*)\)$');

CREATE OR REPLACE MACRO _bm_cost_column(cost) AS
    if(_bm_is_cost_column(cost) AND _bm_is_number(cost), _bm_double(cost), 0);

CREATE OR REPLACE MACRO _bm_price(cost, argument, weight, weight_kind) AS
    CASE
        WHEN NOT _bm_is_cost_column(cost) THEN if(_bm_check_size(cost, argument), _bm_double(cost), NULL)
        WHEN _bm_check_number(cost, argument) AND _bm_refuse(
            alias([cost]) = alias([weight]) AND coalesce(weight_kind::VARCHAR, 'amount') = 'amount',
            argument || ' is also the weight, so it would count twice. Leave out weight.'
        ) THEN 1
    END;

-- Check the costs, and give one row with the price of a unit of each error. The join lends the names of the columns.
CREATE OR REPLACE MACRO _bm_prices(data, fp_cost, fn_cost, weight, weight_kind) AS TABLE
SELECT
    _bm_price(fp_cost, 'fp_cost', weight, weight_kind) AS fp_price,
    _bm_price(fn_cost, 'fn_cost', weight, weight_kind) AS fn_price,
    _bm_is_cost_column(fp_cost) AS has_fp_column,
    _bm_is_cost_column(fn_cost) AS has_fn_column
FROM _bm_types(data) RIGHT JOIN (SELECT true AS "binmetrics: all rows") ON true;

CREATE OR REPLACE MACRO _bm_check_cost(cost, argument) AS
    _bm_refuse(cost IS NULL, argument || ' contains null. Fill it in.') AND _bm_check_amount(cost, argument);

-- A usable row's weight times the cost of its error, from a struct of each _bm_cost_column.
CREATE OR REPLACE MACRO _bm_row_cost(costs, label, w) AS
    CASE WHEN label IS NULL THEN NULL
        WHEN _bm_check_cost(costs['fp'], 'fp_cost') AND _bm_check_cost(costs['fn'], 'fn_cost')
        THEN w * if(label, costs['fn'], costs['fp'])
    END;

-- Add to each of the `points` its prices, what its errors weigh in costs, and the places that its flags take. Without
-- cost columns, and unless the budget `counts_rows`, those are its own counts.
CREATE OR REPLACE MACRO _bm_with_priced_errors(points, priced_rows, prices, counts_rows) AS TABLE
WITH needs_sums AS (SELECT has_fp_column OR has_fn_column OR counts_rows IS true FROM query_table(prices)),
-- Each point needs a row at its threshold, which is the score of a positive or the highest of a negative.
marks AS (
    SELECT segment, if(counts_rows, row_score, score) AS score, if(counts_rows, row_label, label) AS label, row_cost
    FROM query_table(priced_rows) AS r
    WHERE (FROM needs_sums) AND (r.label OR row_cost > 0 OR counts_rows AND row_score IS NOT NULL)
    UNION ALL
    SELECT segment, max(score), NULL, 0 FROM query_table(priced_rows) WHERE (FROM needs_sums) AND NOT label GROUP BY ALL
),
sums AS (
    SELECT
        segment,
        score,
        sum(sum(if(label, 0, row_cost))) OVER flagged AS fp_costs,
        sum(sum(if(label, row_cost, 0))) OVER flagged AS tp_costs,
        if(counts_rows, sum(count(nullif(label, false))) OVER flagged, NULL) AS tp_rows,
        if(counts_rows, sum(count(nullif(label, true))) OVER flagged, NULL) AS fp_rows
    FROM marks
    GROUP BY segment, score
    WINDOW flagged AS (PARTITION BY segment ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
),
all_missed AS (
    SELECT segment, sum(row_cost) AS positive_costs
    FROM query_table(priced_rows)
    WHERE (FROM needs_sums) AND label
    GROUP BY segment
)
SELECT
    p.*,
    fp_price,
    fn_price,
    if(has_fp_column, coalesce(fp_costs, 0), fp) AS priced_fp,
    if(has_fn_column AND fn > 0, greatest(positive_costs - coalesce(tp_costs, 0), 0), fn) AS priced_fn,
    if(has_fn_column, coalesce(positive_costs, 0), positives) AS priced_positives,
    coalesce(tp_rows, tp) AS tp_places,
    coalesce(fp_rows, fp) AS fp_places
FROM query_table(points) AS p
LEFT JOIN sums AS s ON p.segment IS NOT DISTINCT FROM s.segment AND if(place > 0, threshold, NULL) = s.score
LEFT JOIN all_missed AS m ON p.segment IS NOT DISTINCT FROM m.segment
CROSS JOIN query_table(prices);

-- The cost as a share of that of flagging nobody, so that it does not depend on the scale of weights and costs.
CREATE OR REPLACE MACRO _bm_relative_cost(fp, fn, positives, fp_price, fn_price) AS
    if(fn_price = 0 OR positives = 0, 0 * (fp + fn), (_bm_ratio(fp_price, fn_price) * fp + fn) / positives::DOUBLE);
