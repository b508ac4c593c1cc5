-- Intervals and tests, as formulas over a few numbers per segment. An estimate is a struct of value, low and high.

-- erfc(x) for x >= 0, to 14 digits far into the tail. It is the midpoint rule on its integral, at the 13 nodes
-- 1/4, 3/4 and so on, plus a term for the integrand's poles while they are near.
CREATE OR REPLACE MACRO _bm_erfc(x) AS
    x / pi() * exp(-x * x) * list_sum(list_transform(
        list_transform(range(13), lambda k: (k + 0.5::DOUBLE) / 2),
        lambda node: exp(-node * node) / (node * node + x * x)
    ))
    + if(x < 2 * pi(), 2 / (1 + exp(4 * pi() * x)), 0);

CREATE OR REPLACE MACRO _bm_two_sided_p(z) AS
    _bm_let(abs(z::DOUBLE) / sqrt(2), lambda x: CASE WHEN x IS NOT NULL THEN least(_bm_erfc(x), 1) END);

-- The upper tail of the chi-squared distribution. It is the sum of one term for every two degrees of `freedom`, and of
-- a normal tail if `freedom` is odd.
CREATE OR REPLACE MACRO _bm_chi_squared_p(statistic, freedom) AS
    CASE WHEN freedom > 0 AND statistic IS NOT NULL THEN _bm_let(
        greatest(statistic / 2, 1e-300),
        lambda half: least(list_sum(list_append(
            list_transform(
                range(freedom % 2, freedom, 2),
                lambda k: exp(k::DOUBLE / 2 * ln(half) - half - lgamma(k::DOUBLE / 2 + 1))
            ),
            freedom % 2 * _bm_two_sided_p(sqrt(statistic))
        )), 1)
    ) END;

-- One step of Newton's method towards the z whose two-sided p-value is `alpha`, taken on the log of p.
CREATE OR REPLACE MACRO _bm_newton_step(z, alpha) AS
    _bm_let(_bm_two_sided_p(z), lambda p: z + ln(p / alpha) * p * sqrt(pi() / 2) * exp(z * z / 2));

-- Find the z whose two-sided p-value is `alpha`. From this start Newton's steps close in from one side, and eight are
-- enough. A risk out of range gives NULL, so that _bm_check_uncertainty can raise the error.
CREATE OR REPLACE MACRO _bm_normal_at(alpha) AS
    CASE WHEN alpha > 0 AND alpha <= 1
        THEN list_reduce(range(8)::DOUBLE[], lambda guess, unused: _bm_newton_step(guess, alpha), sqrt(-2 * ln(alpha)))
    END;

-- The confidence is read only once, as it may be a subquery, which DuckDB would plan for each use.
CREATE OR REPLACE MACRO _bm_risk(confidence) AS _bm_let(confidence, lambda level: 1 - _bm_double(level));

CREATE OR REPLACE MACRO _bm_critical_value(confidence) AS
    _bm_let(_bm_risk(confidence), lambda risk: _bm_normal_at(risk));

CREATE OR REPLACE MACRO _bm_check_uncertainty(weight_kind, confidence) AS
    _bm_check_given(confidence, 'confidence')
    AND _bm_check_option(
        confidence, 'confidence', (_bm_double(confidence) > 0 AND _bm_double(confidence) < 1), 'in (0, 1)'
    )
    AND _bm_check_kind(weight_kind);

CREATE OR REPLACE MACRO _bm_check_kind_given(w, weight_kind) AS _bm_check_kind_if(_bm_is_weighted(w), weight_kind);

CREATE OR REPLACE MACRO _bm_kish(total, squares) AS coalesce(_bm_ratio(_bm_product(total, total), squares), 0);

-- How many rows a sum of weights is worth: Kish's effective size for sampling weights.
CREATE OR REPLACE MACRO _bm_size(total, squares, weight_kind) AS
    cast_to_type(
        CASE
            WHEN NOT _bm_is_weighted(total) THEN total
            WHEN _bm_check_total(total) AND weight_kind = 'frequency' THEN total
            WHEN _bm_check_kind_given(total, weight_kind) THEN _bm_kish(total, squares)
        END,
        total
    );

-- Wilson's lower limit, where k is z * z / n. The usual formula is multiplied by its conjugate, which makes the limit
-- exactly 0 at p = 0.
CREATE OR REPLACE MACRO _bm_wilson_low(p, k) AS
    CASE WHEN k IS NOT NULL THEN least(p, p * p / (p + k / 2 + sqrt(k * p * (1 - p) + k * k / 4))) END;

CREATE OR REPLACE MACRO _bm_wilson(p, k) AS
    {
        value: p,
        low: _bm_wilson_low(p, k),
        high: CASE WHEN k IS NOT NULL THEN greatest(p, 1 - _bm_wilson_low(1 - p, k)) END
    };

-- Unlike least() and greatest(), these are NULL if either is.
CREATE OR REPLACE MACRO _bm_lesser(a, b) AS CASE WHEN a <= b THEN a WHEN b < a THEN b END;

CREATE OR REPLACE MACRO _bm_greater(a, b) AS CASE WHEN a >= b THEN a WHEN b > a THEN b END;

-- The margin of a difference, from the margins of its two terms.
CREATE OR REPLACE MACRO _bm_margin(one, other, correlation) AS
    _bm_root(one ** 2 - 2 * correlation * one * other + other ** 2);

-- MOVER's lower limit of a - b, from the two figures' own limits. The upper is -low(b, a).
CREATE OR REPLACE MACRO _bm_mover_low(a, b, correlation) AS
    a['value'] - b['value'] - _bm_margin(a['value'] - a['low'], b['high'] - b['value'], correlation);

-- The same for two proportions is Newcombe's.
CREATE OR REPLACE MACRO _bm_difference_low(a, b, correlation) AS
    _bm_let(_bm_mover_low(a, b, correlation), lambda low: _bm_clip(low, -1, 1));

CREATE OR REPLACE MACRO _bm_difference_high(a, b, correlation) AS 0 - _bm_difference_low(b, a, correlation);

-- MOVER's lower limit of a / b. The upper is 1 / low(b, a).
-- It is the usual form times its conjugate, which has no pole at b.high = 2 * b.value.
CREATE OR REPLACE MACRO _bm_ratio_low(a, b, correlation) AS
    _bm_let(
        {product: a['value'] * b['value'] - correlation * (a['value'] - a['low']) * (b['high'] - b['value']),
            below: a['low'] * (2 * a['value'] - a['low']), above: b['high'] * (2 * b['value'] - b['high'])},
        lambda m: if(
            m['below'] = 0, 0 * m['above'],
            m['below'] / (m['product'] + _bm_root(m['product'] ** 2 - m['below'] * m['above']))
        )
    );

-- Both limits of a / b. Where b alone is 0, there is still a lower one.
CREATE OR REPLACE MACRO _bm_ratio_limits(a, b, correlation) AS
    CASE WHEN a['value'] + b['value'] > 0
        THEN [_bm_ratio_low(a, b, correlation), _bm_ratio(1, _bm_ratio_low(b, a, correlation))]
    END;

-- The z statistic of two proportions, or NULL where an expected count is under 5. The counts are expected among
-- `n_rows` if that is given, and otherwise among the lesser of the two sizes.
CREATE OR REPLACE MACRO _bm_pooled_z(a, n_a, b, n_b, correlation, n_rows := NULL) AS
    _bm_let(_bm_ratio(a * n_a + b * n_b, n_a + n_b), lambda pooled: CASE
        WHEN _bm_reaches(coalesce(n_rows, least(n_a, n_b)) * least(pooled, 1 - pooled), 5)
        THEN _bm_ratio(a - b, sqrt(pooled * (1 - pooled)) * _bm_margin(n_a ** -0.5, n_b ** -0.5, correlation))
    END);

-- Add Holm's `p_adjusted` to each row. The rows of one `stratum` and `place` are a family, in which a NULL `p_value`
-- does not count. Each p-value is multiplied by the number of those that are no smaller, and then raised to the largest
-- result of any smaller p-value.
CREATE OR REPLACE MACRO _bm_holm(tests) AS TABLE
SELECT
    * EXCLUDE (scaled),
    if(
        p_value IS NULL, NULL, least(max(scaled) OVER (PARTITION BY stratum, place ORDER BY p_value ASC NULLS LAST), 1)
    ) AS p_adjusted
FROM (
    SELECT *, p_value * count(p_value) OVER (PARTITION BY stratum, place ORDER BY p_value DESC NULLS LAST) AS scaled
    FROM query_table(tests)
);
