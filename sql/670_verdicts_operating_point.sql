-- The best threshold of each segment.

CREATE OR REPLACE MACRO _bm_objectives() AS list_filter(_bm_entries('rate'), lambda rate: rate['better'] = 'higher');

-- Whether an objective ties with the best. Neighbouring thresholds share most of their rounding error, so the tolerance
-- is finer than _bm_rounding().
CREATE OR REPLACE MACRO _bm_is_best(objective, best) AS objective >= best - 1e-12 * greatest(abs(best), 1);

CREATE OR REPLACE MACRO _bm_is_within(x, bound) AS bound IS NULL OR _bm_reaches(bound, x);

-- A score that only negatives have is no better than the one above it, unless a rate is undefined until then.
-- So the points that can win are the steps, and the first error: the highest score of a negative.
CREATE OR REPLACE MACRO _bm_possible_winners(scored) AS TABLE
WITH step_points AS MATERIALIZED (FROM _bm_step_points(scored)),
extremes AS (
    SELECT segment, max(score) AS highest, min(score) AS lowest
    FROM query_table(scored)
    WHERE NOT label
    GROUP BY segment
),
first_errors AS (
    SELECT e.*, sum(w) AS errors, sum(w::DOUBLE * w) AS squared_errors
    FROM query_table(scored) AS r JOIN extremes AS e ON r.segment IS NOT DISTINCT FROM e.segment AND score = highest
    WHERE NOT label
    GROUP BY e.segment, highest, lowest
)
FROM step_points
UNION ALL BY NAME
-- The first error follows the last step above it, unless it has the score of a step.
SELECT p.* REPLACE (
    p.place + 0.5::DOUBLE AS place,
    highest AS threshold,
    0 AS positive,
    0 AS squared_positive,
    squared_errors AS squared_fp,
    cast_to_type(if(highest = lowest, negatives, errors), fp) AS fp,
    cast_to_type(if(highest = lowest, 0, greatest(negatives - errors, 0)), tn) AS tn
)
FROM step_points AS p JOIN first_errors AS e ON p.segment IS NOT DISTINCT FROM e.segment AND p.threshold >= highest
QUALIFY p.place = max(p.place) OVER (PARTITION BY p.segment) AND (p.place = 0 OR p.threshold > highest);

-- The confidence level of each limit's interval. The limits that can fail share the risk. Each uses only one end of its
-- interval, so the interval may take twice that limit's risk. The level is kept just above 0, where Wilson's formula
-- would divide 0 by 0.
CREATE OR REPLACE MACRO _bm_level_of_each(limits, confidence) AS
    greatest(2 * _bm_shared_confidence(
        confidence, len(list_filter(limits, lambda one: if(one['is_upper'], one['bound'] < 1, one['bound'] > 0)))
    ) - 1, 1e-9);

-- The squared weights of a cell that weighs `total`, given as a `difference` of two sums. Rounding can lose light rows
-- there, so the result is clipped to the range that `n_rows` rows of that total can have.
CREATE OR REPLACE MACRO _bm_rest_of_squares(difference, total, n_rows) AS
    _bm_clip(difference, _bm_ratio(_bm_product(total, total), n_rows), _bm_product(total, total));

CREATE OR REPLACE MACRO _bm_allows(own_limit, x) AS
    if(own_limit['is_upper'], _bm_is_within(x, own_limit['bound']), _bm_is_within(1 - x, 1 - own_limit['bound']));

-- Whether a rate passes its limit by more than a search would find. Precision and NPV can stay just short of a limit
-- over many steps, each of which is another chance to pass. Neighbours share most rows, so the chances grow with the
-- log of the range of sizes: from the fewest rows that could show the limit, to the `most` that seem to meet it.
CREATE OR REPLACE MACRO _bm_is_no_fluke(name, bound, p_value, most, n_steps, level) AS
    CASE WHEN name IN ('ppv', 'npv') AND bound > 0 AND bound < 1 THEN _bm_let(
        least(1 + _bm_chances_per_log() * ln(most * ln(bound) / ln((1 - level) / 2)), n_steps),
        lambda chances: chances <= 1 OR p_value * chances <= 1 - level
    ) ELSE true END;

-- Make each point's `objective` NULL unless its intervals meet all `limits`. `points` is a sweep over `scored`.
CREATE OR REPLACE MACRO _bm_sure_points(points, scored, limits, weight_kind, confidence) AS TABLE
WITH row_counts AS (SELECT segment, count(label) AS n_rows FROM query_table(scored) GROUP BY segment),
all_points AS MATERIALIZED (
    SELECT
        *,
        sum(squared_positive) OVER (PARTITION BY segment ORDER BY place ASC ROWS UNBOUNDED PRECEDING) AS squared_tp,
        row_number() OVER (PARTITION BY segment ORDER BY place ASC) AS step,
        count_if(positive > 0) OVER (PARTITION BY segment) AS n_steps
    FROM query_table(points)
),
-- _bm_with_evidence gives one interval for each segment, so here each point is a segment, and its own segment a
-- stratum.
point_sums AS NOT MATERIALIZED (
    SELECT
        p.segment AS stratum,
        step AS segment,
        _bm_unit({omitted: true}) AS unit,
        [tp, fp, fn, tn]::DOUBLE[] AS counts,
        [
            coalesce(squared_tp, 0),
            coalesce(squared_fp, 0),
            _bm_rest_of_squares(positive_squares - coalesce(squared_tp, 0), fn, n_rows),
            _bm_rest_of_squares(negative_squares - coalesce(squared_fp, 0), tn, n_rows)
        ]::DOUBLE[] AS squares,
        positives + negatives AS size,
        n_rows,
        n_steps
    FROM all_points AS p JOIN row_counts AS r ON p.segment IS NOT DISTINCT FROM r.segment
),
-- A rate that misses its limit on these rows needs no interval.
point_means AS NOT MATERIALIZED (
    SELECT *, limits[place] AS own_limit
    FROM _bm_lone_proportions('point_sums', list_transform(limits, lambda one: one['rate']), weight_kind)
    WHERE _bm_allows(own_limit, value)
),
no_clusters AS (SELECT stratum, segment, 1 AS copies, counts, counts AS partner_counts FROM point_sums WHERE false),
with_limits AS (
    SELECT *, max(worth) OVER (PARTITION BY stratum, place) AS most, _bm_level_of_each(limits, confidence) AS level
    FROM _bm_with_evidence('point_means', 'no_clusters', _bm_level_of_each(limits, confidence), is_exact := true)
),
sure_runs AS (
    SELECT *, segment - row_number() OVER (PARTITION BY stratum, place ORDER BY segment ASC) AS run
    FROM _bm_with_binomial_test('with_limits', own_limit['bound'])
    WHERE _bm_allows(own_limit, if(own_limit['is_upper'], estimate['high'], estimate['low']))
),
-- A run of neighbouring points that meet a limit counts only if one of them is no fluke.
passed AS (
    FROM sure_runs
    QUALIFY bool_or(_bm_is_no_fluke(name, own_limit['bound'], p_value, most, n_steps, level))
        OVER (PARTITION BY stratum, place, run)
),
assurances AS (SELECT stratum, segment, count(*) = len(limits) AS is_sure FROM passed GROUP BY stratum, segment)
SELECT p.* REPLACE (if(is_sure, objective, NULL) AS objective)
FROM all_points AS p LEFT JOIN assurances AS a ON p.segment IS NOT DISTINCT FROM a.stratum AND p.step = a.segment;

CREATE OR REPLACE MACRO operating_point(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, maximize := NULL, fp_cost := NULL, fn_cost := NULL,
    min_tpr := NULL, max_fpr := NULL, min_ppv := NULL, max_selection_rate := NULL, max_selected := NULL,
    min_npv := NULL, confidence := NULL, weight_kind := NULL, prevalence := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        '_bm_data', y_true, y_score, weight, "by",
        _bm_check_names("by", 'by', ['threshold', 'n_missing'] || _bm_rate_columns())
        AND _bm_check_choice(coalesce(maximize::VARCHAR, 'youden_j'), 'maximize', _bm_all_names_of(_bm_objectives()))
        AND _bm_check_prevalence(prevalence)
        AND _bm_refuse(prevalence IS NOT NULL AND confidence IS NOT NULL, 'Pass prevalence or confidence, not both.')
        AND _bm_check_share(min_tpr, 'min_tpr')
        AND _bm_check_share(max_fpr, 'max_fpr')
        AND _bm_check_share(min_ppv, 'min_ppv')
        AND _bm_check_share(max_selection_rate, 'max_selection_rate')
        AND _bm_check_size(max_selected, 'max_selected')
        AND _bm_check_share(min_npv, 'min_npv')
        -- The 0.5 stands in for a confidence that was left out.
        AND _bm_check_uncertainty(weight_kind, coalesce(confidence, 0.5))
        AND _bm_refuse(
            confidence IS NOT NULL AND concat(min_tpr, max_fpr, min_ppv, max_selection_rate, min_npv) = '',
            'confidence needs a limit on a rate, such as min_ppv or max_fpr.'
        ),
        row_unit := {fp: _bm_cost_column(fp_cost), fn: _bm_cost_column(fn_cost), label: _bm_label(y_true)}
    )
),
prices AS MATERIALIZED (
    FROM _bm_prices('_bm_data', fp_cost, fn_cost, weight, weight_kind)
    WHERE _bm_refuse(
        (fp_price IS NULL) <> (fn_price IS NULL) OR (maximize IS NOT NULL AND fp_price IS NOT NULL),
        'Pass either maximize, or both fp_cost and fn_cost.'
    )
    AND _bm_refuse(
        maximize IS NULL AND fp_price IS NULL
        AND concat(min_tpr, max_fpr, min_ppv, max_selection_rate, max_selected, min_npv) <> '',
        'A limit needs an objective: pass maximize, or fp_cost and fn_cost.'
    )
),
kept_rows AS MATERIALIZED (
    SELECT
        segment, shape, label, score, w, is_missing,
        _bm_row_cost(unit, label, w) AS row_cost,
        -- A row that is worth nothing is not usable, but it takes a place.
        if(w IS NULL, NULL, unit['label']) AS row_label,
        _bm_double(given_score) AS row_score
    FROM checked
    WHERE (confidence IS NULL AND max_selected IS NULL) OR _bm_check_kind_given(w, weight_kind)
),
possible AS (FROM _bm_possible_winners('kept_rows')),
priced AS (
    FROM _bm_with_priced_errors(
        'possible', 'kept_rows', 'prices', (max_selected IS NOT NULL AND weight_kind::VARCHAR = 'amount')
    )
),
candidates AS NOT MATERIALIZED (
    SELECT
        *,
        fp_price * priced_fp * per_negative + fn_price * priced_fn * per_positive AS cost,
        CASE WHEN positives + negatives > 0
            -- A lower limit is checked on 1 - rate, so that a limit of 1 allows no error at all, not even by rounding.
            AND _bm_is_within(1 - _bm_tpr(tp, fp, fn, tn), 1 - _bm_double(min_tpr))
            AND _bm_is_within(_bm_fpr(tp, fp, fn, tn), _bm_double(max_fpr))
            AND _bm_is_within(1 - _bm_ppv(tp, fp, fn, tn), 1 - _bm_double(min_ppv))
            AND _bm_is_within(1 - _bm_npv(tp, fp, fn, tn), 1 - _bm_double(min_npv))
            AND _bm_is_within(_bm_selection_rate(tp, fp, fn, tn), _bm_double(max_selection_rate))
            AND _bm_is_within(tp_places * per_positive + fp_places * per_negative, _bm_double(max_selected))
        THEN if(
            fp_price IS NULL,
            struct_extract(_bm_rates(tp, fp, fn, tn), coalesce(_bm_first_name(maximize::VARCHAR), 'youden_j')),
            -_bm_relative_cost(
                priced_fp * per_negative, priced_fn * per_positive, priced_positives * per_positive, fp_price, fn_price
            )
        ) END AS objective
    FROM _bm_at_prevalence('priced', prevalence)
),
sure_candidates AS NOT MATERIALIZED (
    FROM _bm_sure_points(
        'candidates',
        'kept_rows',
        list_filter([
            {rate: 'tpr', bound: _bm_double(min_tpr), is_upper: false},
            {rate: 'fpr', bound: _bm_double(max_fpr), is_upper: true},
            {rate: 'ppv', bound: _bm_double(min_ppv), is_upper: false},
            {rate: 'npv', bound: _bm_double(min_npv), is_upper: false},
            {rate: 'selection_rate', bound: _bm_double(max_selection_rate), is_upper: true}
        ], lambda given_limit: given_limit['bound'] IS NOT NULL),
        weight_kind,
        confidence
    )
),
-- The opening row stays, to keep a segment that has no best.
contenders AS (
    SELECT segment, place, threshold, tp, fp, fn, tn, cost, n_missing,
        _bm_is_best(objective, max(objective) OVER (PARTITION BY segment)) AS is_best
    FROM query_table(if(confidence IS NULL, 'candidates', 'sure_candidates'))
    WHERE objective IS NOT NULL OR place = 0
    QUALIFY is_best OR place = 0
),
-- Of equals, that with the fewest false positives wins, and then that with the fewest misses.
winners AS (
    SELECT
        segment,
        1 AS place,
        unnest(arg_min(struct_pack(threshold, tp, fp, fn, tn, cost), (-tp, c.place)) FILTER (is_best AND has_fewest)),
        any_value(n_missing) AS n_missing
    FROM (
        SELECT *, _bm_reaches(min(fp) FILTER (is_best) OVER (PARTITION BY segment), fp) IS NOT false AS has_fewest
        FROM contenders
    ) AS c
    GROUP BY segment
),
results AS (SELECT * EXCLUDE (n_missing, cost), n_missing, cost FROM _bm_with_rates('winners'))
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE operating_point IS
    $$binmetrics: Each segment's best threshold with its rates, chosen by a rate or by costs, within limits.
    Example: FROM operating_point('scored', label, score, maximize := 'recall', max_fpr := 0.01)$$;
