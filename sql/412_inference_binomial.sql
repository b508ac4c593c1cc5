-- The exact binomial tail, for counts that are too few for Wilson's interval and the z test.
-- Camp and Paulson's approximation is close, but too heavy far out with few events. There the bound
-- (e * expected / events) ^ events / sqrt(2π * events) is closer, so the lesser of the two is taken.
-- Neither needs whole numbers.

CREATE OR REPLACE MACRO _bm_camp_paulson_terms(events, n) AS
    {a: _bm_ratio(1, 9 * events), b: 1 / (9 * (n - events + 1::DOUBLE))};

CREATE OR REPLACE MACRO _bm_camp_paulson_low(c, critical) AS
    _bm_let((1 - c['a']) ** 2 - c['a'] * critical ** 2, lambda room: CASE WHEN c['a'] < 1 AND room > 0
        THEN 1 / (1 + c['a'] / c['b'] * ((
            (1 - c['a']) * (1 - c['b']) + critical * sqrt(c['a'] * (1 - c['b']) ** 2 + c['b'] * room)
        ) / room) ** 3)
    END);

-- The limits of a proportion `p` of `n` rows.
CREATE OR REPLACE MACRO _bm_clopper_pearson(p, n, critical) AS
    _bm_let(
        list_transform([p, 1 - p], lambda side: CASE WHEN side + n + critical IS NOT NULL THEN greatest(
            _bm_let(_bm_camp_paulson_terms(side * n, n), lambda terms: _bm_camp_paulson_low(terms, critical)),
            side / exp(1) * (_bm_two_sided_p(critical) / 2 * sqrt(2 * pi() * side * n)) ** _bm_ratio(1, side * n),
            0
        ) END),
        lambda lows: {value: p, low: _bm_clip(lows[1], 0, p), high: _bm_clip(1 - lows[2], p, 1)}
    );

-- Test each proportion's `value` against the `claimed` rate, given the rows that it is `worth` and its `freedom`. The
-- `p_value` is twice the lesser tail.
CREATE OR REPLACE MACRO _bm_with_binomial_test(proportions, claimed) AS TABLE
WITH excesses AS (
    -- A rate under the claimed one is tested as an excess of the other outcome.
    SELECT
        *,
        if(value > claimed, value, 1 - value) * worth AS seen,
        if(value > claimed, claimed, 1 - claimed) AS chance,
        _bm_camp_paulson_terms(seen, worth) AS c,
        cbrt(_bm_ratio((worth - seen + 1) * chance, seen * (1 - chance))) AS root,
        greatest((1 - c['a'] - root * (1 - c['b'])) / sqrt(c['a'] + c['b'] * root * root), 0) AS z
    FROM query_table(proportions)
)
SELECT *, CASE WHEN worth > 0 AND freedom IS NOT NULL THEN least(
    _bm_p_value(z, freedom),
    -- The bound does not allow for Student's t, so with clusters it is used only where the claimed chance is 0.
    if(
        isinf(freedom) OR chance = 0,
        _bm_ratio(2 * _bm_ratio(exp(1) * worth * chance, seen) ** seen, sqrt(2 * pi() * seen)), NULL
    )
) END AS p_value
FROM excesses;
