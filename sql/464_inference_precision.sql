-- The interval of average precision, by the delta method.
-- A row at some score lowers the precision of every positive at or below it, and a positive also raises it.
-- `lift` and `drag` sum those effects of one unit of weight, from the lowest score up.

-- Each segment's average precision, `value`, from the steps of independent rows. It comes with the drag of a row above
-- all others, `top_drag`, and with the spread of each class's effects.
CREATE OR REPLACE MACRO _bm_precision_by_steps(steps, weight_kind) AS TABLE
WITH effects AS (
    SELECT
        segment,
        gain,
        ppv,
        if(_bm_is_sampled(gain, weight_kind), squared_gain, gain) AS counted_gain,
        if(_bm_is_sampled(gain, weight_kind), squared_fpr, fpr) AS counted_fpr,
        _bm_ratio(gain * ppv, tpr * positives) AS own_lift,
        own_lift * ppv AS own_drag,
        sum(own_drag) OVER rising AS drag,
        ppv + sum(own_lift - own_drag) OVER rising AS term
    FROM query_table(steps)
    WINDOW rising AS (PARTITION BY segment ORDER BY place DESC ROWS UNBOUNDED PRECEDING)
)
SELECT
    segment,
    _bm_step_mean(ppv, gain) AS value,
    _bm_step_mean(term * term, counted_gain) - value * (2 * _bm_step_mean(term, counted_gain) - value)
        AS precision_spread,
    -- The square of a negative's drag is what the steps below it add up to.
    sum(counted_fpr * own_drag * (2 * drag - own_drag)) AS drag_spread,
    sum(own_drag) AS top_drag
FROM effects
GROUP BY segment;

-- The rows of _bm_scored_rows, each with its `term` in the average precision, and its drag as `other`.
CREATE OR REPLACE MACRO _bm_precision_terms(scored) AS TABLE
WITH running AS (
    SELECT
        *,
        sum(label::DOUBLE * w) OVER falling AS found,
        sum((label IS NOT NULL)::DOUBLE * w) OVER falling AS reached
    FROM query_table(scored)
    WINDOW falling AS (PARTITION BY segment ORDER BY score DESC NULLS LAST)
),
lifted AS (
    SELECT *, _bm_ratio(found, reached) AS ppv, _bm_ratio(label::DOUBLE * w, reached) AS own_lift FROM running
)
SELECT
    *,
    label AS is_counted,
    sum(own_lift * ppv) OVER rising AS other,
    label::DOUBLE * (ppv + sum(own_lift) OVER rising) - other AS term
FROM lifted
WINDOW rising AS (PARTITION BY segment ORDER BY score ASC NULLS FIRST);

-- The limits of average precision, on the logit scale. `one_negative` is the weight of a typical negative, as a share
-- of all positives. A sample that lacks a negative near the top overstates the figure and understates its error. So the
-- lower limit allows for half of one more negative, above all other rows. Separated classes get a limit like the AUC's.
CREATE OR REPLACE MACRO _bm_precision_limits(value, margin, top_drag, one_negative, fewest_units, confidence) AS
    CASE
        WHEN margin IS NULL THEN NULL
        WHEN _bm_reaches(value, 1)
            THEN [(_bm_risk(confidence) / 2) ** greatest(_bm_ratio(1, fewest_units), one_negative), 1]
        ELSE list_transform(
            [margin / (value * (1 - value)) + one_negative * top_drag / value / 2, -margin / (value * (1 - value))],
            lambda step: 1 / (1 + exp(step - _bm_logit(value)))
        )
    END;

-- Each segment's interval, where the AUC has one. `areas` is _bm_one_area of the same rows.
CREATE OR REPLACE MACRO _bm_precision_intervals(scored, steps, areas, weight_kind, confidence) AS TABLE
WITH in_clusters AS NOT MATERIALIZED (FROM query_table(scored) WHERE _bm_is_clustered(unit)),
row_terms AS (SELECT *, 1 AS metric FROM _bm_precision_terms('in_clusters')),
either_way AS (
    SELECT *, 'inf'::DOUBLE AS freedom FROM _bm_precision_by_steps(steps, weight_kind)
    UNION ALL BY NAME
    SELECT segment, value, se, freedom, other_highest AS top_drag FROM _bm_row_means('row_terms', weight_kind)
),
beside_areas AS (
    SELECT
        a.* EXCLUDE (se, freedom, critical),
        _bm_clip(p.value, 0, 1) AS value,
        p.freedom,
        top_drag,
        _bm_ratio(negatives, positives) AS odds,
        if(a.se IS NULL, NULL, coalesce(p.se, _bm_root(
            _bm_ratio(precision_spread, positive_size - 1) + _bm_ratio(drag_spread * odds * odds, negative_size)
        ))) AS se
    FROM query_table(areas) AS a JOIN either_way AS p ON a.segment IS NOT DISTINCT FROM p.segment
)
SELECT *, _bm_precision_limits(
    value, critical * se, top_drag, _bm_ratio(odds, negative_size), fewest_units, confidence
) AS limits
FROM _bm_with_critical('beside_areas', confidence);
