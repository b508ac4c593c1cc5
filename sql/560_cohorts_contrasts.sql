-- The G-test of whether some rows have an error more often than others, as a signed root. A set of rows is given by
-- four `sums`: the weight of those with an error, that of the others, and the same two for squared weights.

CREATE OR REPLACE MACRO _bm_added(errors, others, error_squares, other_squares) AS
    [sum(errors), sum(others), sum(error_squares), sum(other_squares)]::DOUBLE[];

-- Subtract a part from its total. A remainder under 1e-12 of the total is only rounding, and counts as 0.
CREATE OR REPLACE MACRO _bm_left_over(total, part) AS if(total - part > 1e-12 * total, total - part, 0);

CREATE OR REPLACE MACRO _bm_without(whole, part) AS
    list_transform(list_zip(whole, part), lambda pair: _bm_left_over(pair[1], pair[2]));

CREATE OR REPLACE MACRO _bm_slice_error_rate(sums) AS _bm_share(sums[1], sums[2]);

-- The number of rows that these sums are worth. Only the type of `w` is read.
CREATE OR REPLACE MACRO _bm_size_of(sums, w, weight_kind) AS
    _bm_size(cast_to_type(sums[1] + sums[2], w), sums[3] + sums[4], weight_kind);

-- Add a few heavy rows without an error, which these rows may have missed.
CREATE OR REPLACE MACRO _bm_with_missed_rows(sums, whole) AS
    _bm_let(
        greatest(_bm_ratio(whole[4], whole[2]) - greatest(
            _bm_ratio(whole[3], whole[1]), _bm_ratio(sums[3] + sums[4], sums[1] + sums[2])
        ), 0),
        lambda missed: [
            sums[1], sums[2] + _bm_missed_rows() * missed, sums[3], sums[4] + _bm_missed_rows() * missed * missed
        ]
    );

-- Describe the worse side of a test by its `rate` of errors, and the `n` independent rows that this is worth. Under
-- sampling weights, rows can look bad just by missing a few heavy rows without an error. So if such rows weigh more in
-- the `whole` than its errors do, and more than this side's rows do, a few are added with that excess weight. Heavy
-- errors make the rate less sure, too.
CREATE OR REPLACE MACRO _bm_with_missed_others(sums, whole, is_sampled) AS
    if(
        is_sampled,
        _bm_let(_bm_with_missed_rows(sums, whole), lambda s: {
            rate: _bm_slice_error_rate(s),
            n: least(
                _bm_kish(sums[1] + sums[2], sums[3] + sums[4]),
                _bm_ratio(s[1] * s[2], _bm_share(s[2], s[1]) ** 2 * s[3] + _bm_slice_error_rate(s) ** 2 * s[4])
            )
        }),
        {rate: _bm_slice_error_rate(sums), n: sums[1] + sums[2]}
    );

CREATE OR REPLACE MACRO _bm_swapped(sums) AS [sums[2], sums[1], sums[4], sums[3]];

-- Describe the better side of a test in the same way. This side may have missed heavy errors.
CREATE OR REPLACE MACRO _bm_with_missed_errors(sums, whole, is_sampled) AS
    if(
        is_sampled,
        _bm_let(
            _bm_let({own: _bm_swapped(sums), parent: _bm_swapped(whole)}, lambda swapped:
                _bm_with_missed_others(swapped['own'], swapped['parent'], true)),
            lambda of_others: {rate: 1 - of_others['rate'], n: of_others['n']}
        ),
        {rate: _bm_slice_error_rate(sums), n: sums[1] + sums[2]}
    );

CREATE OR REPLACE MACRO _bm_log_ratio_term(p, q) AS CASE WHEN p > 0 AND q > 0 THEN p * ln(p / q) ELSE 0 END;

CREATE OR REPLACE MACRO _bm_signed_root(a, b) AS
    CASE WHEN a['rate'] > b['rate'] AND a['n'] > 0 AND b['n'] > 0 THEN _bm_let(
        (a['rate'] * a['n'] + b['rate'] * b['n']) / (a['n'] + b['n']),
        lambda pooled: sqrt(greatest(2 * list_sum(list_transform(
            [a, b],
            lambda side: side['n'] * (
                _bm_log_ratio_term(side['rate'], pooled) + _bm_log_ratio_term(1 - side['rate'], 1 - pooled)
            )
        )), 0))
    ) ELSE 0 END;

-- For each pair of a part and a whole, the z by which the part has more errors than the rest, or 0 if it has not.
CREATE OR REPLACE MACRO _bm_contrasts(pairs, is_sampled) AS
    list_transform(
        list_transform(pairs, lambda pair: _bm_let(_bm_without(pair[2], pair[1]), lambda rest: [
            _bm_with_missed_others(pair[1], pair[2], is_sampled), _bm_with_missed_errors(rest, pair[2], is_sampled)
        ])),
        lambda sides: _bm_signed_root(sides[1], sides[2])
    );

-- A cheap filter, which is false only if _bm_contrasts would give a part of size `n` less than `z`. It is the bound G
-- <= 2 n (rate - rest)² / (rest (1 - rest)), multiplied out. The part must have some weight.
CREATE OR REPLACE MACRO _bm_may_reach(z, n, errors, others, all_errors, all_others) AS
    (errors * all_others - others * all_errors) / (errors + others)
        >= z * sqrt(abs((all_errors - errors) * (all_others - others)) / (2 * n));
