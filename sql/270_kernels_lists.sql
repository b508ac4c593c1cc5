-- What the aggregates that rank share. Each holds its group as lists, and works on them in lambdas.
-- Inside a lambda, reading one item of an outer list is cheap, but slicing that list takes as long as copying it.

-- DuckDB 2 accepts OVER on a macro whose own body shows one aggregate, and would list the rows anew for each row. So
-- the public macros leave all their aggregates to helpers.

CREATE OR REPLACE MACRO _bm_is_unweighted_group(weight) AS _bm_is_omitted(any_value(weight));

CREATE OR REPLACE MACRO _bm_check_group(y_true, y_score, weight) AS
    bool_and(
        _bm_check_scored_row(y_true, y_score, weight)
        AND _bm_check_steady_row(y_true, y_score) AND _bm_check_steady(weight, 'weight')
    ) IS NOT false;

-- Add the list to itself, shifted by 1, 2, 4 and so on. That takes n log n steps, but DuckDB does them in bulk. Each
-- shift is in a list of its own, as list_reduce wants items of the type of its result.
CREATE OR REPLACE MACRO _bm_running_sums(amounts) AS
    list_reduce(
        list_transform(range(length(bin(len(amounts)))), lambda bit: [2 ** bit]),
        lambda sums, shift: sums[:shift[1]::BIGINT] || list_transform(
            sums[shift[1]::BIGINT + 1:], lambda own, nth: own + sums[nth]
        ),
        amounts
    );

-- The weight of the first `n_rows` rows, from their running sums. Without weights, those sums are NULL.
CREATE OR REPLACE MACRO _bm_weight_of_first(n_rows, running) AS coalesce(running[n_rows], n_rows);

-- List the usable rows from the highest score down, with the negatives first in a tie. Without a weight, `w` is NULL.
-- `option` travels with them, because inside a lambda a user's column could be mistaken for a parameter of its name.
CREATE OR REPLACE MACRO _bm_falling(y_true, y_score, weight, option) AS {
    items: list(
        {score: _bm_double(y_score), label: _bm_label(y_true), w: _bm_double(weight)}
        ORDER BY _bm_double(y_score) DESC, _bm_label(y_true) ASC
    ) FILTER (y_true IS NOT NULL AND y_score IS NOT NULL AND (_bm_is_omitted(weight) OR _bm_double(weight) > 0)),
    option: option
};

-- Split _bm_falling into lists that are quick to read, and sum the `running` weights of each class.
CREATE OR REPLACE MACRO _bm_split(falling) AS {
    scores: list_transform(falling['items'], lambda item: item['score']),
    labels: list_transform(falling['items'], lambda item: item['label']),
    running: CASE WHEN falling['items'][1]['w'] > 0 THEN list_transform(
        list_transform([true, false], lambda side: list_transform(
            list_filter(falling['items'], lambda item: item['label'] = side), lambda item: item['w']
        )),
        lambda weights: _bm_running_sums(weights)
    ) END,
    option: falling['option']
};

-- For each step, count the positives that reach its score. `places` has their positions among the falling `scores`.
CREATE OR REPLACE MACRO _bm_step_tps(scores, places) AS
    list_filter(range(1, len(places) + 1), lambda tp: scores[places[tp]] IS DISTINCT FROM scores[places[tp] + 1]);

-- For each step, count the rows above its score. A tie is a step if its last row is a positive.
CREATE OR REPLACE MACRO _bm_above_steps(scores, labels) AS
    _bm_let(
        list_filter(range(len(scores) + 1), lambda place: scores[place] IS DISTINCT FROM scores[place + 1]),
        lambda tie_ends: list_filter(tie_ends, lambda tie_end, nth: labels[tie_ends[nth + 1]])
    );

-- List the weight of each class above each step's score, and down to it, from the lists of _bm_split.
CREATE OR REPLACE MACRO _bm_step_weights(g) AS
    _bm_let(list_where(range(1, len(g['labels']) + 1), g['labels']), lambda places: _bm_let(
        [[0] || _bm_step_tps(g['scores'], places), _bm_above_steps(g['scores'], g['labels'])],
        lambda counts: list_transform(counts[1][2:], lambda tp, nth: {
            tp_before: _bm_weight_of_first(counts[1][nth], g['running'][1]),
            tp: _bm_weight_of_first(tp, g['running'][1]),
            fp_before: _bm_weight_of_first(counts[2][nth] - counts[1][nth], g['running'][2]),
            fp: _bm_weight_of_first(places[tp] - tp, g['running'][2]),
            positives: _bm_weight_of_first(len(places), g['running'][1]),
            negatives: _bm_weight_of_first(len(g['labels']) - len(places), g['running'][2]),
            option: g['option']
        })
    ));

-- A group's steps as a list, with the columns of _bm_steps as fields.
CREATE OR REPLACE MACRO _bm_listed_steps(y_true, y_score, weight, option := NULL) AS
    list_transform(
        _bm_let(
            _bm_let(_bm_falling(y_true, y_score, weight, option), lambda falling: _bm_split(falling)),
            lambda split: _bm_step_weights(split)
        ),
        lambda c: {
            gain: c['tp'] - c['tp_before'],
            fpr_before: _bm_ratio(c['fp_before'], c['negatives']),
            fpr: _bm_ratio(c['fp'], c['negatives']),
            tpr_before: c['tp_before'] / c['positives'],
            tpr: c['tp'] / c['positives'],
            ppv: _bm_ppv(c['tp'], c['fp'], NULL, NULL),
            option: c['option']
        }
    );

-- As _bm_step_mean, where `terms` lists each step's value times its gain.
CREATE OR REPLACE MACRO _bm_listed_mean(steps, terms) AS
    _bm_ratio(list_sum(terms), list_sum(list_transform(steps, lambda step: step['gain'])));

-- Keep a share from 0 to 1. _bm_clip alone would bind and compute it three times.
CREATE OR REPLACE MACRO _bm_clip_share(share) AS _bm_let(share, lambda unclipped: _bm_clip(unclipped, 0, 1));
