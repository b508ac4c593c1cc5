-- Gaps between the highest and the lowest cohort: the fairness criteria, and impact ratios.

CREATE OR REPLACE MACRO fairness_summary(
    data, y_true, y_pred, "by" := [], "within" := [],
    threshold := {omitted: true}, weight := {omitted: true}, min_size := 0,
    confidence := 0.95, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_rows(
        '_bm_data', {cell: _bm_decided_cell(y_true, y_pred, threshold), unit: _bm_unit(cluster)}, weight, "by",
        _bm_check_predicted_row(y_true, y_pred, threshold, weight),
        _bm_check_given(min_size, 'min_size') AND _bm_check_size(min_size, 'min_size')
        AND CASE WHEN _bm_check_keys("by", "within", [], [
            'criterion', 'difference', 'ratio', 'metric', 'lowest', 'highest',
            'n_lowest', 'n_highest', 'n_cohorts', 'n_cohorts_left_out',
            'difference_low', 'difference_high', 'ratio_low', 'ratio_high'
        ]) THEN _bm_check_cohorts("by") END AND _bm_check_uncertainty(weight_kind, confidence),
        "within"
    )
),
units AS MATERIALIZED (FROM _bm_compared_counts('checked', ['selection_rate'])),
summed AS MATERIALIZED (FROM _bm_summed_counts('units')),
-- Without `within` each criterion has a row even if there are no cohorts.
named AS (
    FROM _bm_with_cohort('summed', 'checked', "by")
    UNION ALL BY NAME
    SELECT true AS is_filler WHERE len(_bm_names("within")) = 0 AND NOT EXISTS (FROM summed)
),
-- tpr and fpr are listed again at places 5 and 6, for equalized odds.
rates AS MATERIALIZED (
    SELECT
        * REPLACE (if(_bm_reaches(_bm_dot(among, counts), _bm_double(min_size)), value, NULL) AS value),
        if(place < 5, 1, 2) AS sides
    FROM _bm_lone_proportions('named', ['selection_rate', 'tpr', 'fpr', 'ppv', 'tpr', 'fpr'], weight_kind)
    WHERE _bm_is_counted_for(stratum, name)
),
means AS NOT MATERIALIZED (SELECT *, value IS NOT NULL AS is_rival FROM rates WHERE is_filler IS NULL),
limits AS (
    SELECT
        stratum['given'] AS stratum,
        least(place, 5) AS place,
        bool_or(has_limits) AS has_limits,
        max(COLUMNS(['difference_low', 'difference_high'])),
        min(COLUMNS(['ratio_low', 'ratio_high']))
    FROM _bm_against_the_highest('means', 'units', confidence, only_the_lowest := true)
    GROUP BY ALL
),
compared AS (
    SELECT
        stratum['given'] AS stratum, segment, cohort, is_filler, name AS metric,
        cast_to_type(_bm_dot(among, counts), size) AS n, value AS rate
    FROM rates
    WHERE place < 5
),
placed AS (
    SELECT
        *, _bm_reaches(min(rate) OVER family, rate) AS is_lowest, _bm_reaches(rate, max(rate) OVER family) AS is_highest
    FROM compared
    WINDOW family AS (PARTITION BY stratum, metric)
),
gaps AS (
    SELECT
        stratum,
        metric,
        count(rate) AS n_cohorts,
        count(*) - count(is_filler) - n_cohorts AS n_cohorts_left_out,
        if(
            n_cohorts >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_lowest), NULL
        ) AS low,
        if(
            n_cohorts >= 2, first({cohort: cohort, n: n} ORDER BY segment ASC NULLS LAST) FILTER (is_highest), NULL
        ) AS high,
        if(n_cohorts >= 2, max(rate) - min(rate), NULL) AS difference,
        if(n_cohorts >= 2, _bm_ratio(min(rate), max(rate)), NULL) AS own_ratio
    FROM placed
    GROUP BY stratum, metric
),
-- Equalized odds has a gap in tpr and one in fpr. It shows the wider gap, and the smaller of the two ratios. An
-- undefined gap counts as the wider, and a tie goes to tpr.
criteria AS (
    SELECT *, if(bool_and(own_ratio IS NOT NULL) OVER sides, min(own_ratio) OVER sides, NULL) AS ratio
    FROM gaps JOIN (VALUES
        (1, 'demographic_parity', 'selection_rate'),
        (2, 'equal_opportunity', 'tpr'),
        (3, 'predictive_equality', 'fpr'),
        (4, 'predictive_parity', 'ppv'),
        (5, 'equalized_odds', 'tpr'),
        (5, 'equalized_odds', 'fpr')
    ) AS known(place, criterion, metric) USING (metric)
    WINDOW sides AS (PARTITION BY stratum, place)
    QUALIFY row_number() OVER (
        sides ORDER BY difference + if(metric = 'tpr', _bm_rounding(), 0) DESC NULLS FIRST, metric = 'tpr' DESC
    ) = 1
),
-- Here the strata are the segments of the result.
results AS (
    SELECT
        c.stratum AS segment,
        c.place,
        criterion,
        difference,
        ratio,
        metric,
        low['cohort'] AS lowest,
        high['cohort'] AS highest,
        low['n'] AS n_lowest,
        high['n'] AS n_highest,
        n_cohorts,
        n_cohorts_left_out,
        if(has_limits AND difference IS NOT NULL, greatest(l.difference_low, 0), NULL) AS difference_low,
        if(has_limits AND difference IS NOT NULL, greatest(l.difference_high, difference), NULL) AS difference_high,
        if(has_limits AND ratio IS NOT NULL, least(l.ratio_low, ratio), NULL) AS ratio_low,
        if(has_limits AND ratio IS NOT NULL, least(l.ratio_high, 1), NULL) AS ratio_high
    FROM criteria AS c LEFT JOIN limits AS l ON c.stratum IS NOT DISTINCT FROM l.stratum AND c.place = l.place
),
strata AS NOT MATERIALIZED (SELECT stratum_shape AS shape FROM _bm_types('checked'))
FROM _bm_result('results', 'strata');
COMMENT ON MACRO TABLE fairness_summary IS
    $$binmetrics: One row per fairness criterion with the gap between the lowest and the highest cohort, and its limits.
    Example: FROM fairness_summary('scored', label, score, threshold := 0.5, by := ['age', 'region'], min_size := 30)$$;

-- Compute the rows of impact_ratios. `cohorts` are the sums of the `units`, each with `has_null_key`.
CREATE OR REPLACE MACRO _bm_impact_ratios(cohorts, units, min_share, weight_kind, confidence) AS TABLE
WITH shares AS (
    SELECT *, _bm_ratio(size, sum(size) OVER (PARTITION BY stratum)) AS share_of_rows FROM query_table(cohorts)
),
means AS MATERIALIZED (
    SELECT
        *,
        has_null_key OR NOT _bm_reaches(coalesce(share_of_rows, 0), _bm_double(min_share)) AS excluded,
        NOT excluded AND value IS NOT NULL AS is_rival,
        1 AS sides
    FROM _bm_lone_proportions('shares', ['tpr'], weight_kind)
),
impacts AS (
    SELECT *, _bm_ratio(value, max(if(excluded, NULL, value)) OVER (PARTITION BY stratum)) AS impact_ratio
    FROM _bm_against_the_highest('means', units, confidence)
)
SELECT
    stratum,
    segment,
    place,
    size AS n,
    share_of_rows AS share,
    cast_to_type(counts[1], size) AS selected,
    value AS selection_rate,
    impact_ratio,
    NOT _bm_reaches(impact_ratio, 0.8) AS below_four_fifths,
    excluded,
    n_missing,
    if(has_limits, _bm_lesser(ratio_low, impact_ratio), NULL) AS low,
    -- A cohort that could itself be the highest cannot have a ratio above 1.
    if(low IS NULL, NULL, least(ratio_high, if(excluded, NULL, 1))) AS high,
    n_clusters
FROM impacts;

CREATE OR REPLACE MACRO impact_ratios(
    data, y_pred, "by" := [], "within" := [], threshold := {omitted: true}, weight := {omitted: true}, min_share := 0,
    confidence := 0.95, weight_kind := NULL, cluster := {omitted: true}
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
-- Every label is passed as true, so tp counts the selected rows and fn the rest.
checked AS NOT MATERIALIZED (
    FROM _bm_predicted_rows(
        '_bm_data', true, y_pred, threshold, weight, "by",
        _bm_check_given(min_share, 'min_share') AND _bm_check_share(min_share, 'min_share')
        AND _bm_check_comparison("by", "within", [
            'n', 'share', 'selected', 'selection_rate', 'impact_ratio', 'below_four_fifths', 'excluded', 'n_missing',
            'low', 'high', 'n_clusters'
        ]) AND _bm_check_uncertainty(weight_kind, confidence),
        "within", _bm_unit(cluster)
    )
),
units AS MATERIALIZED (FROM _bm_segment_counts('checked')),
summed AS (FROM _bm_summed_counts('units')),
named AS (FROM _bm_with_cohort('summed', 'checked', "by")),
results AS (FROM _bm_impact_ratios('named', 'units', min_share, weight_kind, confidence))
FROM _bm_cohort_result('results', 'checked');
COMMENT ON MACRO TABLE impact_ratios IS
    $$binmetrics: Each cohort's selection rate divided by the highest, with limits, for decisions whose outcomes are
    unknown.
    Example: FROM impact_ratios('scored', score, threshold := 0.5, by := ['age'], min_share := 0.02)$$;
