-- Whether some rows have an error more often than others: the G-test, as a signed root.
-- Rows are given by their sums: the weight of those with an error and of the others, and the same for squared weights.

CREATE OR REPLACE MACRO _bm_added(errors, others, error_squares, other_squares) AS
    [sum(errors), sum(others), sum(error_squares), sum(other_squares)]::DOUBLE[];

-- Taking the same weights away in another order leaves less than this share of them.
CREATE OR REPLACE MACRO _bm_without(whole, part) AS
    list_transform(list_zip(whole, part), lambda pair: if(pair[1] - pair[2] > 1e-12 * pair[1], pair[1] - pair[2], 0));

CREATE OR REPLACE MACRO _bm_error_rate(sums) AS _bm_share(sums[1], sums[2]);

-- `w` lends its type.
CREATE OR REPLACE MACRO _bm_size_of(sums, w, weight_kind) AS _bm_size(cast_to_type(sums[1] + sums[2], w), sums[3] + sums[4], weight_kind);

-- Less than Kish's size where the errors happen to have the large sampling weights.
CREATE OR REPLACE MACRO _bm_worth(sums, weight_kind) AS
    if(
        weight_kind::VARCHAR = 'sampling',
        least(
            _bm_ratio((sums[1] + sums[2]) ** 2, sums[3] + sums[4]),
            _bm_ratio(sums[1] * sums[2], _bm_share(sums[2], sums[1]) ** 2 * sums[3] + _bm_error_rate(sums) ** 2 * sums[4])
        ),
        sums[1] + sums[2]
    );

CREATE OR REPLACE MACRO _bm_log_ratio_term(p, q) AS CASE WHEN p > 0 AND q > 0 THEN p * ln(p / q) ELSE 0 END;

CREATE OR REPLACE MACRO _bm_signed_root(a, b) AS
    CASE WHEN a['rate'] > b['rate'] AND a['n'] > 0 AND b['n'] > 0 THEN _bm_let(
        (a['rate'] * a['n'] + b['rate'] * b['n']) / (a['n'] + b['n']),
        lambda pooled: sqrt(greatest(2 * list_sum(list_transform(
            [a, b], lambda side: side['n'] * (_bm_log_ratio_term(side['rate'], pooled) + _bm_log_ratio_term(1 - side['rate'], 1 - pooled))
        )), 0))
    ) ELSE 0 END;

-- For each pair of a part and a whole, the z by which the part has more errors than the rest, or 0 if it has not.
CREATE OR REPLACE MACRO _bm_contrasts(pairs, weight_kind) AS
    list_transform(
        list_transform(pairs, lambda pair: list_transform(
            [pair[1], _bm_without(pair[2], pair[1])], lambda sums: {rate: _bm_error_rate(sums), n: _bm_worth(sums, weight_kind)}
        )),
        lambda sides: _bm_signed_root(sides[1], sides[2])
    );
