-- From each line's figure to its `verdict`, the `cause` of that, and whether it `passes`.
-- A gap counts as small, or as lacking rows, if either its cohort or the reference does.

CREATE OR REPLACE MACRO _bm_meets(x, sign, bound) AS
    if(sign ^@ '<', x < bound, x > bound) OR (ends_with(sign, '=') AND x = bound);

-- Add to each of `lines` its figure, the largest share of any group that is `left_out`, and the least that this
-- `surely` is.
CREATE OR REPLACE MACRO _bm_with_losses(lines, figures, confidence) AS TABLE
SELECT
    * EXCLUDE (all_losses, critical),
    list_max(list_transform(all_losses, lambda loss: loss['share'])) AS left_out,
    list_max(list_transform(
        all_losses, lambda loss: _bm_clopper_pearson(loss['share'], loss['size'], critical)['low']
    )) AS surely
FROM (
    SELECT
        *,
        list_filter(
            list_append(losses, {share: if(kind = 'drift' AND NOT has_scores, 1, unused), size: losses[1]['size']}),
            lambda loss: loss['share'] > 0 AND loss['size'] > 0
        ) AS all_losses
    FROM _bm_with_figures(lines, figures)
), (SELECT _bm_critical_value(confidence) AS critical);

-- At a stated prevalence, a few errors decide a predictive value, however many rows it has. It is vague if its interval
-- reaches past the limit by this factor in odds.
CREATE OR REPLACE MACRO _bm_vague_odds() AS 4;

CREATE OR REPLACE MACRO _bm_with_facts(lines, figures, min_size, max_missing, confidence) AS TABLE
WITH beside_reference AS (
    SELECT
        *,
        count(*) OVER family AS members,
        max(if(
            is_reference, struct_pack(n, left_out, surely, has_scores, has_unpredicted, with_errors), NULL
        )) OVER family AS theirs
    FROM _bm_with_losses(lines, figures, confidence)
    WINDOW family AS (PARTITION BY place, stratum_id)
)
SELECT
    *,
    (stated IS NOT NULL AND suffix = '' AND if(
        sign ^@ '<',
        high * (1 - bound) > _bm_vague_odds() * bound * (1 - high),
        bound * (1 - low) > _bm_vague_odds() * low * (1 - bound)
    )) IS true AS is_vague,
    needs_cohorts AND members < 2 AS is_alone,
    kind <> 'missing'
        AND NOT _bm_reaches(least(n, theirs['n']), coalesce(_bm_double(min_size), least_size)) AS is_small,
    (kind = 'drift' AND NOT (has_scores AND theirs['has_scores'])) IS true AS has_no_scores,
    greatest(left_out, theirs['left_out']) AS most_left_out,
    (kind <> 'missing' AND most_left_out > _bm_double(max_missing)) IS true AS lacks_rows,
    CASE suffix
        WHEN 'ratio' THEN _bm_ratio(with_errors, theirs['with_errors'])
        WHEN 'difference' THEN with_errors - theirs['with_errors']
        ELSE with_errors
    END AS at_worst,
    (
        (has_unpredicted OR theirs['has_unpredicted']) AND NOT is_reference AND _bm_meets(value, sign, bound)
        AND NOT _bm_meets(at_worst, sign, bound)
    ) IS true AS lacks_predictions,
    -- The figure's own interval tells how far chance could move it.
    greatest(value - low, high - value) AS reach,
    (
        greatest(surely, theirs['surely']) > _bm_double(max_missing)
        OR lacks_predictions AND NOT _bm_meets(at_worst + if(sign ^@ '<', -reach, reach), sign, bound)
    ) IS true AS surely_lacks,
    -- A ratio to a rate of 0 has no value, and is infinite if its lower limit is above 0.
    _bm_meets(coalesce(value, if(suffix = 'ratio' AND low > 0, 'inf'::DOUBLE, NULL)), sign, bound) IS false AS misses,
    (greatest(low - neutral, neutral - high) > _bm_rounding()) IS true AS differs,
    is_shown IS NOT NULL OR low IS NOT NULL AS is_tested,
    -- A ratio may have no upper limit, and a drift has a test in place of limits.
    _bm_meets(if(kind = 'drift', value, low), sign, bound) AS low_meets,
    _bm_meets(if(kind = 'drift', value, coalesce(high, low + 'inf'::DOUBLE)), sign, bound) AS high_meets
FROM beside_reference;

-- Add to each of `lines` its figure, `verdict`, `cause`, `passes` and `reason`.
CREATE OR REPLACE MACRO _bm_ruled(lines, figures, min_size, max_missing, confidence, strict) AS TABLE
WITH verdicts AS (
    SELECT
        *,
        NOT (is_small OR is_alone OR is_reference) AS is_judged,
        CASE
            WHEN is_alone OR is_small AND NOT is_reference THEN 'unsure'
            WHEN NOT (is_reference OR low_meets OR high_meets) AND (kind <> 'drift' OR is_shown) THEN 'breached'
            WHEN (is_reference OR low_meets AND high_meets) AND NOT lacks THEN 'holds'
            ELSE 'unsure'
        END AS verdict
    FROM (
        SELECT *, has_no_scores OR lacks_rows OR lacks_predictions AS lacks
        FROM _bm_with_facts(lines, figures, min_size, max_missing, confidence)
    )
),
causes AS (
    SELECT
        *,
        verdict = 'unsure' AS is_unsure,
        bool_or(is_judged AND (is_tested OR verdict = 'holds')) OVER (PARTITION BY place) AS compares_some,
        CASE
            WHEN verdict = 'holds' THEN if(is_reference, 'reference', NULL)
            WHEN verdict = 'breached' THEN NULL
            WHEN is_alone THEN 'alone'
            WHEN lacks THEN 'missing'
            WHEN value IS NULL AND low IS NULL THEN 'undefined'
            WHEN is_small OR NOT is_tested THEN 'few_rows'
            ELSE 'chance'
        END AS cause
    FROM verdicts
),
-- These are the ways in which an unsure line can fail to pass.
objections AS (
    SELECT
        *,
        is_unsure AND id = 0 AND (cause <> 'chance' OR misses OR is_vague OR NOT _bm_reaches(n, _bm_least_size()))
            AS doubts_all_rows,
        is_unsure AND cause = 'missing' AND surely_lacks AS lacks_too_much,
        is_unsure AND is_judged AND misses AND differs AS has_real_gap,
        is_unsure AND needs_cohorts AND NOT compares_some AS compares_none
    FROM causes
)
SELECT
    *,
    (verdict = 'holds' OR is_unsure AND NOT TRY_CAST(strict AS BOOLEAN))
        AND NOT (doubts_all_rows OR lacks_too_much OR has_real_gap OR compares_none) AS passes,
    nullif(concat_ws(
        ' ',
        if(is_reference AND NOT is_alone, 'It is the reference.', NULL),
        CASE
            WHEN cause = 'alone' THEN 'There is no other cohort to compare with.'
            WHEN has_no_scores THEN 'One side has no scores.'
            WHEN lacks_rows
                THEN ceil(round(100 * most_left_out, 9))::BIGINT || '% of the rows that it needs were left out.'
            WHEN lacks_predictions THEN 'It misses the limit once the rows without a prediction count as errors.'
            WHEN cause = 'undefined' THEN 'It is undefined on these rows.'
            WHEN cause = 'few_rows' AND is_small THEN 'It rests on too few rows.'
            WHEN cause = 'few_rows' THEN 'It has too few rows or clusters for an interval.'
            WHEN NOT _bm_reaches(n_highest, _bm_least_size()) THEN 'The highest rate is that of a small cohort.'
            WHEN cause = 'chance' AND kind = 'drift' THEN 'Chance could explain the drift.'
            WHEN cause = 'chance' THEN 'The interval spans the limit.'
        END,
        CASE
            WHEN has_real_gap THEN 'The value misses the limit, and the difference is beyond chance.'
            WHEN compares_none AND cause <> 'alone' THEN 'No cohort could be compared.'
            WHEN NOT doubts_all_rows OR cause <> 'chance' THEN NULL
            WHEN misses THEN 'The value misses it.'
            WHEN is_vague THEN 'It reaches far past it.'
            ELSE 'It rests on under ' || _bm_least_size() || ' rows.'
        END
    ), '') AS reason
FROM objections;
