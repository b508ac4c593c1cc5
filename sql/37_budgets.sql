-- The positives that a budget of alerts or of false alarms finds. These aggregates hold each group as lists, and take
-- no weight.

-- List the scores of each class's usable rows. `budget` travels in the same struct, because inside a lambda a user's
-- column could be mistaken for the lambda's parameter of the same name.
CREATE OR REPLACE MACRO _bm_class_scores(y_true, y_score, budget) AS {
    checked: count(_bm_check_scored_row(y_true, y_score, []) AND _bm_check_steady_row(y_true, y_score)),
    positives: coalesce(list(_bm_double(y_score)) FILTER (_bm_label(y_true) AND y_score IS NOT NULL), []),
    negatives: coalesce(list(_bm_double(y_score)) FILTER (NOT _bm_label(y_true) AND y_score IS NOT NULL), []),
    budget: _bm_double(budget)
};

-- How many of `scores` lie above `cut`, and how many on it.
CREATE OR REPLACE MACRO _bm_above_and_tied(scores, cut) AS
    {
        above: len(list_filter(scores, lambda score: score > cut)),
        tied: len(list_filter(scores, lambda score: score = cut))
    };

-- Take the highest scores that the budget allows. The result has the rows `taken`, all `positives`, and those `found`
-- among the taken rows. Rows that tie at the cut share the places left.
CREATE OR REPLACE MACRO _bm_top(classes) AS
    _bm_let(
        _bm_let(
            list_sort(classes['positives'] || classes['negatives'], 'DESC')[:classes['budget']::BIGINT],
            lambda top: {taken: len(top), cut: top[-1], places_left: len(top) - list_position(top, top[-1]) + 1}
        ),
        lambda top: _bm_let(
            list_transform(
                [classes['positives'], classes['negatives']], lambda scores: _bm_above_and_tied(scores, top['cut'])
            ),
            lambda sides: {
                taken: top['taken'],
                positives: len(classes['positives']),
                found: sides[1]['above'] + top['places_left'] * _bm_share(sides[1]['tied'], sides[2]['tied'])
            }
        )
    );

CREATE OR REPLACE MACRO _bm_share_found(y_true, y_score, k, whole) AS
    CASE WHEN _bm_check_count(k, 'k', 1) THEN _bm_let(
        _bm_let(_bm_class_scores(y_true, y_score, k), lambda classes: _bm_top(classes)),
        lambda top: _bm_ratio(top['found'], struct_extract(top, whole))
    ) END;

CREATE OR REPLACE MACRO precision_at_k(y_true, y_score, k) AS _bm_share_found(y_true, y_score, k, 'taken');
COMMENT ON MACRO precision_at_k IS
    $$binmetrics: The share of positives among the k highest scores, where ties share the places left, computed in
    memory.
    Example: SELECT day, precision_at_k(label, score, k := 20) FROM scored GROUP BY day$$;

CREATE OR REPLACE MACRO recall_at_k(y_true, y_score, k) AS _bm_share_found(y_true, y_score, k, 'positives');
COMMENT ON MACRO recall_at_k IS
    $$binmetrics: The share of all positives that are among the k highest scores, where ties share the places left,
    computed in memory.
    Example: SELECT day, recall_at_k(label, score, k := 20) FROM scored GROUP BY day$$;

-- The highest score of a negative that cannot be flagged within `max_fpr`, or NULL if all can be.
CREATE OR REPLACE MACRO _bm_first_spared(negatives, max_fpr) AS
    list_sort(negatives, 'DESC')[floor(max_fpr * len(negatives) / (1 - _bm_rounding()))::BIGINT + 1];

CREATE OR REPLACE MACRO tpr_at_fpr(y_true, y_score, max_fpr) AS
    CASE WHEN _bm_check_given(max_fpr, 'max_fpr') AND _bm_check_share(max_fpr, 'max_fpr') THEN _bm_let(
        _bm_class_scores(y_true, y_score, max_fpr),
        lambda classes: CASE WHEN len(classes['negatives']) > 0 THEN _bm_let(
            _bm_first_spared(classes['negatives'], classes['budget']),
            lambda spared: _bm_ratio(
                len(list_filter(classes['positives'], lambda score: spared IS NULL OR score > spared)),
                len(classes['positives'])
            )
        ) END
    ) END;
COMMENT ON MACRO tpr_at_fpr IS
    $$binmetrics: The best recall of any threshold whose fpr is at most max_fpr, computed in memory (for weights or
    larger data, use operating_point).
    Example: SELECT region, tpr_at_fpr(label, score, max_fpr := 0.01) FROM scored GROUP BY region$$;
