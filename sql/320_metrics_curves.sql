-- Tables with one row per threshold.

CREATE OR REPLACE MACRO _bm_curve_rows(
    data, y_true, y_score, weight, "by", thresholds, max_points, outputs, share := NULL
) AS TABLE
FROM _bm_scored_rows(
    data, y_true, y_score, weight, "by",
    _bm_check_names("by", 'by', list_prepend('threshold', outputs))
    AND _bm_check_thresholds(thresholds) AND _bm_check_prevalence(share)
    AND _bm_check_integer(max_points, 'max_points', 2, '1e19')
    AND _bm_refuse(thresholds IS NOT NULL AND max_points IS NOT NULL, 'Pass thresholds or max_points, not both.')
);

CREATE OR REPLACE MACRO _bm_rising(thresholds) AS
    list_sort(list_distinct(list_transform(thresholds, lambda given: _bm_double(given))), 'ASC')::DOUBLE[];

-- The counts at given thresholds. Bin k holds the scores that reach the k lowest of them.
CREATE OR REPLACE MACRO _bm_given_points(scored, thresholds) AS TABLE
WITH with_edges AS (
    SELECT *, _bm_as_edges(_bm_rising(thresholds), given_score) AS edges
    FROM query_table(scored)
    WHERE thresholds IS NOT NULL
),
binned AS (
    SELECT segment, _bm_edges_reached(edges, score) AS bin, if(label, w, 0) AS positive, if(NOT label, w, 0) AS negative
    FROM with_edges
),
filled AS MATERIALIZED (FROM _bm_bin_totals('binned')),
-- Every bin, empty or not, as a tally whose scores are the bins' numbers.
tallied AS (
    SELECT e.segment, e.bin AS score, coalesce(positive, 0) AS positive, coalesce(negative, 0) AS negative
    FROM (
        SELECT segment, unnest(range(len(_bm_rising(thresholds)) + 1)) AS bin FROM (SELECT DISTINCT segment FROM filled)
    ) AS e
    LEFT JOIN filled AS f ON e.segment IS NOT DISTINCT FROM f.segment AND e.bin = f.bin
)
SELECT
    segment,
    place,
    _bm_rising(thresholds)[score] AS threshold,
    _bm_count(p.tp) AS tp,
    _bm_count(p.fp) AS fp,
    _bm_count(max(p.tp) OVER (PARTITION BY segment) - p.tp) AS fn,
    _bm_count(max(p.fp) OVER (PARTITION BY segment) - p.fp) AS tn
FROM _bm_points_by_sum('tallied') AS p
QUALIFY score > 0;

-- A segment without usable rows has no points.
CREATE OR REPLACE MACRO _bm_curve_points(scored, thresholds) AS TABLE
WITH to_sweep AS NOT MATERIALIZED (FROM query_table(scored) WHERE thresholds IS NULL)
FROM (FROM _bm_sweep('to_sweep') UNION ALL BY NAME FROM _bm_given_points(scored, thresholds))
WHERE tp + fp + fn + tn > 0;

-- Thinning cuts a curve into stretches of equal length. This numbers the stretch at a `share` of the whole length.
-- Adding _bm_rounding() keeps a point that lies exactly on a border from depending on the last digits.
CREATE OR REPLACE MACRO _bm_stretch(share, max_points) AS
    least(floor(share * (max_points - 1) + _bm_rounding()), max_points - 2);

-- Thinning keeps both ends of a curve, and the first point in each stretch. Length is measured as abs(dx) + abs(dy).
CREATE OR REPLACE MACRO _bm_starts_stretch(share_before, share, max_points) AS
    _bm_stretch(share, max_points) > _bm_stretch(share_before, max_points);

-- The share of a curve's length up to a point. ROC and DET curves never turn back, so this needs no running sum. A
-- class that does not occur adds nothing to the length.
CREATE OR REPLACE MACRO _bm_roc_share(tp, fp, positives, negatives) AS
    CASE WHEN positives = 0 OR negatives = 0 THEN _bm_ratio(tp + fp, positives + negatives)
        ELSE (tp::DOUBLE / positives + fp::DOUBLE / negatives) / 2
    END;

-- Thin a ROC or DET curve to `max_points`, and keep a shorter one whole. WHERE leaves few points, so that QUALIFY finds
-- the last one cheaply.
CREATE OR REPLACE MACRO _bm_roc_points(scored, thresholds, max_points) AS TABLE
FROM (
    SELECT
        *,
        place = 0 OR _bm_starts_stretch(
            _bm_roc_share(tp - positive, fp - negative, positives, negatives),
            _bm_roc_share(tp, fp, positives, negatives), max_points
        ) AS is_kept
    FROM _bm_curve_points(scored, thresholds)
)
WHERE max_points IS NULL OR place < max_points OR is_kept OR fn + tn = 0
WINDOW curve AS (PARTITION BY segment)
QUALIFY if(max_points IS NULL, true, is_kept OR place = max(place) OVER curve OR max(place) OVER curve < max_points);

CREATE OR REPLACE MACRO threshold_table(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, prevalence := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_curve_rows('_bm_data', y_true, y_score, weight, "by", thresholds, NULL, _bm_rate_columns(), prevalence)
),
counted AS (SELECT segment, place, threshold, tp, fp, fn, tn FROM _bm_curve_points('checked', thresholds)),
rescaled AS (SELECT * EXCLUDE (per_positive, per_negative) FROM _bm_at_prevalence('counted', prevalence)),
results AS (FROM _bm_with_rates('rescaled'))
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE threshold_table IS
    $$binmetrics: The four counts and every rate at each threshold of each segment.
    Example: FROM threshold_table('scored', label, score, thresholds := [0.3, 0.5, 0.7])$$;

CREATE OR REPLACE MACRO roc_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_curve_rows('_bm_data', y_true, y_score, weight, "by", thresholds, max_points, ['fpr', 'tpr'])
),
results AS (
    SELECT segment, place, threshold, _bm_fpr(tp, fp, fn, tn) AS fpr, _bm_tpr(tp, fp, fn, tn) AS tpr
    FROM _bm_roc_points('checked', thresholds, max_points)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE roc_curve IS $$binmetrics: The fpr and tpr at each distinct score, after an opening row at +inf.
    Example: FROM roc_curve('scored', label, score, by := ['region'], max_points := 200)$$;

CREATE OR REPLACE MACRO det_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_curve_rows('_bm_data', y_true, y_score, weight, "by", thresholds, max_points, ['far', 'frr'])
),
results AS (
    SELECT segment, place, threshold, _bm_fpr(tp, fp, fn, tn) AS far, _bm_fnr(tp, fp, fn, tn) AS frr
    FROM _bm_roc_points('checked', thresholds, max_points)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE det_curve IS $$binmetrics: The far and frr at each distinct score, after an opening row at +inf.
    Example: FROM det_curve('scored', label, score, by := ['region'])$$;

-- Thin a precision-recall curve. Precision rises only at the steps, and its total fall is its total rise less its net
-- change. So the length up to a point follows from its recall, its precision and a running sum over the steps alone.
CREATE OR REPLACE MACRO _bm_thinned_pr(points, max_points) AS TABLE
WITH climbs AS MATERIALIZED (
    SELECT segment, recall, sum(sum(greatest(ppv - ppv_before, 0))) OVER upwards AS climbed
    FROM query_table(points)
    WHERE gain > 0
    GROUP BY segment, recall
    WINDOW upwards AS (PARTITION BY segment ORDER BY recall ASC ROWS UNBOUNDED PRECEDING)
),
ends AS (
    SELECT
        segment,
        max(place) AS n_points,
        arg_min(recall - ppv, place) AS first_way,
        arg_max(recall - ppv, place) AS last_way
    FROM query_table(points)
    GROUP BY segment
),
lengths AS (
    SELECT e.*, last_way - first_way + 2 * highest AS length
    FROM ends AS e LEFT JOIN (SELECT segment, max(climbed) AS highest FROM climbs GROUP BY segment) AS c
        ON e.segment IS NOT DISTINCT FROM c.segment
),
measured AS (
    SELECT
        p.*,
        n_points,
        length,
        p.recall - ppv - first_way + 2 * coalesce(climbed, 0) AS distance,
        gain + abs(ppv - ppv_before) AS stride
    FROM query_table(points) AS p
    JOIN lengths AS l ON p.segment IS NOT DISTINCT FROM l.segment
    LEFT JOIN climbs AS c ON p.segment IS NOT DISTINCT FROM c.segment AND p.recall = c.recall
)
SELECT segment, place, threshold, recall, ppv
FROM measured
WHERE n_points <= max_points OR place IN (1, n_points)
    OR _bm_starts_stretch(_bm_ratio(distance - stride, length), _bm_ratio(distance, length), max_points);

CREATE OR REPLACE MACRO pr_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL,
    prevalence := NULL
) AS TABLE
WITH _bm_data AS NOT MATERIALIZED (FROM query_table(_bm_sources(data))),
checked AS NOT MATERIALIZED (
    FROM _bm_curve_rows(
        '_bm_data', y_true, y_score, weight, "by", thresholds, max_points, ['recall', 'precision'], prevalence
    )
),
counted AS (
    SELECT *, tp - positive AS tp_before, fp - negative AS fp_before
    FROM _bm_curve_points('checked', thresholds)
    WHERE place <> 0
),
points AS MATERIALIZED (
    SELECT
        segment, place, threshold, _bm_tpr(tp, fp, fn, tn) AS recall, _bm_ppv(tp, fp, fn, tn) AS ppv,
        -- Only thinning needs these: the precision of the point before, and the rise in recall since then.
        if(max_points IS NULL, NULL, coalesce(_bm_share(tp_before * per_positive, fp_before * per_negative), ppv))
            AS ppv_before,
        if(max_points IS NULL, NULL, _bm_ratio(positive, positives)) AS gain
    FROM _bm_at_prevalence('counted', prevalence)
),
to_thin AS NOT MATERIALIZED (FROM points WHERE max_points IS NOT NULL),
results AS (
    SELECT segment, place, threshold, recall, ppv AS "precision" FROM points WHERE max_points IS NULL
    UNION ALL
    FROM _bm_thinned_pr('to_thin', max_points)
)
FROM _bm_result('results', 'checked');
COMMENT ON MACRO TABLE pr_curve IS $$binmetrics: The recall and precision at each distinct score.
    Example: FROM pr_curve('scored', label, score, by := ['region'])$$;
