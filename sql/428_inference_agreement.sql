-- Intervals for mcc and cohen_kappa, by the delta method.
-- To first order, the error of either is the mean over rows of its slope in each row's cell.

CREATE OR REPLACE MACRO _bm_is_agreement(name) AS name IN ('mcc', 'cohen_kappa');

-- For the rows whose `base` is mcc or cohen_kappa, add each cell's part of the whole as `shares`, the rate at those
-- shares as `agreement`, and the rate's `slopes` in each share.
CREATE OR REPLACE MACRO _bm_with_slopes(figures, cells) AS TABLE
WITH unpacked AS (
    SELECT *, shares[1] AS p11, shares[2] AS p01, shares[3] AS p10, shares[4] AS p00
    FROM (
        SELECT *, CASE WHEN _bm_is_agreement(base)
            THEN list_transform(listed, lambda cell: _bm_ratio(cell, list_sum(listed)))
        END AS shares
        FROM (SELECT *, cells AS listed FROM query_table(figures))
    )
),
valued AS (
    SELECT *, if(base = 'mcc', _bm_mcc(p11, p01, p10, p00), _bm_cohen_kappa(p11, p01, p10, p00)) AS agreement
    FROM unpacked
)
SELECT
    * EXCLUDE (listed, p11, p01, p10, p00),
    CASE WHEN agreement IS NOT NULL THEN list_transform(
        [
            {sign: 1, opposite: p00, actual: p11 + p10, predicted: p11 + p01},
            {sign: -1, opposite: p10, actual: p01 + p00, predicted: p11 + p01},
            {sign: -1, opposite: p01, actual: p11 + p10, predicted: p10 + p00},
            {sign: 1, opposite: p11, actual: p01 + p00, predicted: p10 + p00}
        ],
        lambda c: if(
            base = 'mcc',
            c['sign'] * c['opposite'] / sqrt((p11 + p10) * (p01 + p00) * (p11 + p01) * (p10 + p00))
                - agreement * (1 / c['actual'] + 1 / c['predicted']) / 2,
            (2 * c['sign'] * c['opposite'] - agreement * (1 + c['sign'] * (1 - c['actual'] - c['predicted'])))
                / ((p11 + p01) * (p01 + p00) + (p10 + p00) * (p11 + p10))
        )
    ) END AS slopes
FROM valued;

-- Weigh each cell's rows by how much they move the rate, scaled so that the mean over all rows is 1. The 1e-12 makes
-- all cells count alike in a perfect table, whose slopes are 0.
CREATE OR REPLACE MACRO _bm_agreement_among(slopes, shares) AS
    _bm_let(
        list_transform(slopes, lambda slope: slope * slope + 1e-12),
        lambda matters: list_transform(matters, lambda cell: cell / _bm_dot(matters, shares))
    );

-- Scale the counts to add up to `worth` rows, and add a quarter of a row to each.
CREATE OR REPLACE MACRO _bm_smoothed(counts, worth) AS
    list_transform(counts, lambda cell: _bm_ratio(cell, list_sum(counts)) * worth + 0.25);

-- Compute the limits on the scale of atanh, from the rate, slopes and shares of the smoothed counts.
CREATE OR REPLACE MACRO _bm_agreement_limits(agreement, slopes, shares, worth, critical) AS
    _bm_let(
        critical * _bm_ratio(sqrt(_bm_squares_dot(slopes, shares) / (worth + 1)), 1 - agreement * agreement),
        lambda margin: [tanh(atanh(agreement) - margin), tanh(atanh(agreement) + margin)]
    );
