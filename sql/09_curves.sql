-- Tables with one row per threshold.

CREATE OR REPLACE MACRO _bm_curve_points(data, y_true, y_score, weight, "by", thresholds, max_points, outputs) AS TABLE
WITH scored AS NOT MATERIALIZED (
    FROM _bm_scored_rows(
        data, y_true, y_score, weight, "by",
        _bm_check_names("by", 'by', list_prepend('threshold', outputs))
        AND _bm_check_thresholds(thresholds)
        AND _bm_check_integer(max_points, 'max_points', 2, is_optional := true)
        AND _bm_refuse(thresholds IS NOT NULL AND max_points IS NOT NULL, 'Pass thresholds or max_points, not both.')
    )
)
FROM _bm_sweep('scored', thresholds) WHERE tp + fp + fn + tn > 0;

-- The allowance keeps a point that lies exactly on a mark from depending on rounding.
CREATE OR REPLACE MACRO _bm_stretch(share, max_points) AS least(floor(share * (max_points - 1) + _bm_rounding()), max_points - 2);

-- Thinning keeps both ends, and the first point past each of equal stretches of abs(dx) + abs(dy).
CREATE OR REPLACE MACRO _bm_starts_stretch(share_before, share, max_points) AS
    _bm_stretch(share, max_points) > _bm_stretch(share_before, max_points);

-- ROC and DET curves never turn back, so the share of their length needs no running sum.
CREATE OR REPLACE MACRO _bm_roc_share(tp, fp, positives, negatives) AS
    coalesce((_bm_ratio(tp, positives) + _bm_ratio(fp, negatives)) / 2, _bm_ratio(tp, positives), _bm_ratio(fp, negatives));

-- A short curve is kept whole. The first filter leaves few points, among which its length is cheap to find.
CREATE OR REPLACE MACRO _bm_roc_points(data, y_true, y_score, weight, "by", thresholds, max_points, outputs) AS TABLE
FROM (
    SELECT
        *,
        place = 1 OR fn + tn = 0 OR _bm_starts_stretch(
            _bm_roc_share(tp - positive, fp - negative, tp + fn, fp + tn), _bm_roc_share(tp, fp, tp + fn, fp + tn), max_points
        ) AS is_kept
    FROM _bm_curve_points(data, y_true, y_score, weight, "by", thresholds, max_points, outputs)
)
WHERE max_points IS NULL OR place <= max_points OR is_kept
QUALIFY if(max_points IS NULL, true, is_kept OR max(place) OVER (PARTITION BY segment) <= max_points);

-- FROM threshold_table(scored, label, score, thresholds := [0.3, 0.5, 0.7]);
CREATE OR REPLACE MACRO threshold_table(data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL) AS TABLE
WITH points AS (
    SELECT *, _bm_rates(tp, fp, fn, tn) AS all_rates
    FROM _bm_curve_points(data, y_true, y_score, weight, "by", thresholds, NULL, _bm_rate_columns())
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), threshold, unnest(all_rates)
    FROM points AS p
    ORDER BY p.segment ASC NULLS LAST, p.threshold DESC, p.place ASC
);
COMMENT ON MACRO TABLE threshold_table IS 'binmetrics: the four counts and every rate at each threshold of each segment.';

-- FROM roc_curve(scored, label, score, by := ['region'], max_points := 200);
CREATE OR REPLACE MACRO roc_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL
) AS TABLE
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), threshold, _bm_share(p.fp, p.tn) AS fpr, _bm_share(p.tp, p.fn) AS tpr
    FROM _bm_roc_points(data, y_true, y_score, weight, "by", thresholds, max_points, ['fpr', 'tpr']) AS p
    ORDER BY p.segment ASC NULLS LAST, p.threshold DESC, p.place ASC
);
COMMENT ON MACRO TABLE roc_curve IS
    'binmetrics: threshold, fpr and tpr at each distinct score, after an opening row at +inf.';

-- FROM det_curve(scored, label, score, by := ['region']);
CREATE OR REPLACE MACRO det_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL
) AS TABLE
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), threshold, _bm_share(p.fp, p.tn) AS far, _bm_share(p.fn, p.tp) AS frr
    FROM _bm_roc_points(data, y_true, y_score, weight, "by", thresholds, max_points, ['far', 'frr']) AS p
    ORDER BY p.segment ASC NULLS LAST, p.threshold DESC, p.place ASC
);
COMMENT ON MACRO TABLE det_curve IS
    'binmetrics: threshold, far and frr at each distinct score, after an opening row at +inf.';

-- FROM pr_curve(scored, label, score, by := ['region']);
CREATE OR REPLACE MACRO pr_curve(
    data, y_true, y_score, "by" := [], weight := {omitted: true}, thresholds := NULL, max_points := NULL
) AS TABLE
WITH points AS (
    SELECT *, _bm_share(tp, fn) AS recall, _bm_share(tp, fp) AS ppv
    FROM _bm_curve_points(data, y_true, y_score, weight, "by", thresholds, max_points, ['recall', 'precision'])
    WHERE thresholds IS NOT NULL OR place > 1
),
steps AS (
    SELECT
        *,
        if(place = 2, 0, coalesce(_bm_ratio(positive, tp + fn) + abs(ppv - _bm_share(tp - positive, fp - negative)), 0)) AS step
    FROM points
),
measured AS (
    SELECT
        *,
        if(max_points IS NULL, NULL, sum(step) OVER falling) AS distance,
        if(max_points IS NULL, NULL, sum(step) OVER whole) AS total,
        if(max_points IS NULL, NULL, count(*) OVER whole) AS n_points
    FROM steps
    WINDOW
        falling AS (PARTITION BY segment ORDER BY place ASC),
        whole AS (falling ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT * EXCLUDE ("binmetrics: all rows") FROM (
    SELECT unnest(_bm_columns(segment, shape)), threshold, recall, ppv AS "precision"
    FROM measured AS p
    WHERE max_points IS NULL OR n_points <= max_points OR place - 1 IN (1, n_points)
        OR _bm_starts_stretch(_bm_ratio(distance - step, total), _bm_ratio(distance, total), max_points)
    ORDER BY p.segment ASC NULLS LAST, p.threshold DESC
);
COMMENT ON MACRO TABLE pr_curve IS 'binmetrics: threshold, recall and precision at each distinct score.';
