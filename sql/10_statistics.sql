-- Intervals and tests, as formulas over a few numbers per segment. An estimate is a struct of value, low and high.

-- Products of integer counts would overflow.
CREATE OR REPLACE MACRO _bm_product(a, b) AS a::DOUBLE * b::DOUBLE;

-- erfc(x) for x >= 0, by the midpoint rule on its integral, to 14 digits far into the tail.
CREATE OR REPLACE MACRO _bm_erfc(x) AS
    x / pi() * exp(-x * x) * list_sum(list_transform(range(1, 27, 2), lambda k: exp(-k * k / 16e0) / (k * k / 16e0 + x * x)))
    + if(x < 2 * pi(), 2 / (1 + exp(4 * pi() * x)), 0);

-- The chance that a standard normal variable exceeds z.
CREATE OR REPLACE MACRO _bm_normal_tail(z) AS
    _bm_let(z::DOUBLE / sqrt(2), lambda scaled: abs((scaled < 0)::INTEGER - _bm_erfc(abs(scaled)) / 2));

-- Newton's method on the log of the tail, which from this start closes in from one side.
CREATE OR REPLACE MACRO _bm_normal_quantile(p) AS
    sign(p - 0.5) * _bm_let(least(p, 1 - p)::DOUBLE, lambda tail: list_reduce(
        list_resize([sqrt(-2 * ln(2 * tail))], 9),
        lambda guess, unused: _bm_let(
            _bm_normal_tail(guess),
                lambda reached: guess + ln(reached / tail) * reached * sqrt(2 * pi()) * exp(guess * guess / 2)
        )
    ));

CREATE OR REPLACE MACRO _bm_two_sided_p(z) AS _bm_let(2 * _bm_normal_tail(abs(z)), lambda p: _bm_clip(p, 0, 1));

-- NULL out of range, which leaves the error to the check below.
CREATE OR REPLACE MACRO _bm_critical_value(confidence) AS
    _bm_let(_bm_double(confidence), lambda level: CASE WHEN level > 0 AND level < 1 THEN -_bm_normal_quantile((1 - level) / 2) END);

CREATE OR REPLACE MACRO _bm_check_uncertainty(weight_kind, confidence) AS
    _bm_check_range(confidence, 'confidence', '(0, 1)')
    AND _bm_check_choice(coalesce(weight_kind::VARCHAR, 'frequency'), 'weight_kind', ['frequency', 'sampling']);

-- For the formulas that multiply up to three sums of weights, which must stay in the range of a float.
CREATE OR REPLACE MACRO _bm_check_total(total) AS
    _bm_refuse(
        total > 0 AND total::DOUBLE NOT BETWEEN 1e-100 AND 1e100,
        'This table needs sums of weights from 1e-100 to 1e100. Multiply weight by a constant.'
    );

-- How many rows a sum of weights is worth: Kish's effective size for sampling weights.
CREATE OR REPLACE MACRO _bm_size(total, squares, weight_kind) AS
    cast_to_type(
        CASE
            WHEN NOT _bm_is_weighted(total) THEN total
            WHEN _bm_check_total(total) AND weight_kind = 'frequency' THEN total
            WHEN _bm_refuse(
                weight_kind IS NULL,
                'A weight needs weight_kind: ''frequency'' if a weight counts rows, or ''sampling'' for survey and importance weights.'
            ) THEN coalesce(_bm_ratio(_bm_product(total, total), squares), 0)
        END,
        total
    );

-- The usual form times its conjugate, which is exactly 0 at p = 0. k is z * z / n.
CREATE OR REPLACE MACRO _bm_wilson_low(p, k) AS least(p, p * p / (p + k / 2 + sqrt(k * p * (1 - p) + k * k / 4)));

CREATE OR REPLACE MACRO _bm_wilson(p, n, z) AS
    {value: p, low: _bm_wilson_low(p, _bm_ratio(z * z, n)), high: greatest(p, 1 - _bm_wilson_low(1 - p, _bm_ratio(z * z, n)))};

-- A square root that rounding below 0 cannot break.
CREATE OR REPLACE MACRO _bm_root(x) AS sqrt(if(x < 0, 0, x));

CREATE OR REPLACE MACRO _bm_margin(one, other, correlation) AS
    _bm_root(one ** 2 - 2 * correlation * one * other + other ** 2);

-- Newcombe's lower limit of a - b, from the two proportions' own limits. The upper is -low(b, a).
CREATE OR REPLACE MACRO _bm_difference_low(a, b, correlation := 0) AS
    _bm_let(
        a['value'] - b['value'] - _bm_margin(a['value'] - a['low'], b['high'] - b['value'], correlation),
        lambda low: _bm_clip(low, -1, 1)
    );

-- MOVER's lower limit of a / b. The upper is 1 / low(b, a).
-- It is the usual form times its conjugate, which has no pole at b.high = 2 * b.value.
CREATE OR REPLACE MACRO _bm_ratio_low(a, b) AS
    _bm_let(
        {product: a['value'] * b['value'], below: a['low'] * (2 * a['value'] - a['low']),
            above: b['high'] * (2 * b['value'] - b['high'])},
        lambda m: if(m['below'] = 0, 0, m['below'] / (m['product'] + _bm_root(m['product'] ** 2 - m['below'] * m['above'])))
    );

-- The z statistic of two independent proportions. NULL where an expected count is under 5.
CREATE OR REPLACE MACRO _bm_pooled_z(a, n_a, b, n_b) AS
    _bm_let(_bm_ratio(a * n_a + b * n_b, n_a + n_b), lambda pooled: CASE
        WHEN _bm_reaches(least(n_a, n_b) * least(pooled, 1 - pooled), 5)
        THEN (a - b) / sqrt(pooled * (1 - pooled) * (_bm_ratio(1, n_a) + _bm_ratio(1, n_b)))
    END);
