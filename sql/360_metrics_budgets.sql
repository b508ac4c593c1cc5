-- The positives that a budget of alerts or of false alarms finds. These need one cut and no steps, so they sort bare
-- scores, which is faster.

CREATE OR REPLACE MACRO _bm_is_listed(y_score, weight) AS
    y_score IS NOT NULL AND (_bm_is_omitted(weight) OR weight IS NOT NULL);

-- List the scores of each class, and their weights if there are any. The `budget`, and whether it `counts_rows` in
-- place of their weight, travel with them like the `option` of _bm_falling.
CREATE OR REPLACE MACRO _bm_class_scores(y_true, y_score, weight, budget, counts_rows := false) AS {
    checked: _bm_check_group(y_true, y_score, weight),
    positives: list(_bm_double(y_score)) FILTER (_bm_label(y_true) AND _bm_is_listed(y_score, weight)),
    negatives: list(_bm_double(y_score)) FILTER (NOT _bm_label(y_true) AND _bm_is_listed(y_score, weight)),
    positive_weights: list(_bm_double(weight))
        FILTER (NOT _bm_is_omitted(weight) AND _bm_label(y_true) AND _bm_is_listed(y_score, weight)),
    negative_weights: list(_bm_double(weight))
        FILTER (NOT _bm_is_omitted(weight) AND NOT _bm_label(y_true) AND _bm_is_listed(y_score, weight)),
    budget: _bm_double(budget),
    counts_rows: counts_rows
};

CREATE OR REPLACE MACRO _bm_class_weight(scores, weights) AS coalesce(list_sum(weights), len(scores), 0);

-- The weight of the rows that are true in the list `chosen`.
CREATE OR REPLACE MACRO _bm_weight_where(weights, chosen) AS
    _bm_let(chosen, lambda holds: coalesce(list_sum(list_where(weights, holds)), list_sum(holds), 0));

-- Going down from the highest score, find the first at which the rows' weight exceeds `allowed`, or NULL if none does.
CREATE OR REPLACE MACRO _bm_first_beyond(scores, weights, allowed) AS
    list_sort(scores, 'DESC')[1 + CASE
        WHEN len(weights) > 0 THEN len(list_filter(
            _bm_let(list_select(weights, list_grade_up(scores, 'DESC')), lambda sorted: _bm_running_sums(sorted)),
            lambda so_far: so_far <= allowed
        ))
        ELSE floor(allowed)::BIGINT
    END];

-- Sum the weight `w` and the `places` of the `chosen` rows of a class.
CREATE OR REPLACE MACRO _bm_taken(weights, chosen, counts_rows) AS
    _bm_let(chosen, lambda taken: _bm_let(
        _bm_weight_where(weights, taken), lambda w: {w: w, places: if(counts_rows, coalesce(list_sum(taken), 0), w)}
    ));

-- Take the highest scores that the budget allows. The result has the weight `taken`, that of all `positives`, and that
-- of those `found` among the taken rows. Rows that tie at the cut share the places left.
CREATE OR REPLACE MACRO _bm_top(classes) AS
    _bm_let(
        _bm_let(
            coalesce(_bm_first_beyond(
                list_concat(classes['positives'], classes['negatives']),
                if(classes['counts_rows'], NULL, list_concat(classes['positive_weights'], classes['negative_weights'])),
                classes['budget']
            ), '-inf'::DOUBLE),
            lambda cut: list_transform(
                [
                    {scores: classes['positives'], w: classes['positive_weights'], by_row: classes['counts_rows']},
                    {scores: classes['negatives'], w: classes['negative_weights'], by_row: classes['counts_rows']}
                ],
                lambda side: {
                    above: _bm_taken(side['w'], list_transform(side['scores'], lambda s: s > cut), side['by_row']),
                    tied: _bm_taken(side['w'], list_transform(side['scores'], lambda s: s = cut), side['by_row'])
                }
            )
        ),
        lambda sides: _bm_let(
            least(1, _bm_ratio(
                classes['budget'] - sides[1]['above']['places'] - sides[2]['above']['places'],
                sides[1]['tied']['places'] + sides[2]['tied']['places']
            )),
            lambda tied_share: {
                found: sides[1]['above']['w'] + tied_share * sides[1]['tied']['w'],
                taken: list_sum(list_transform(sides, lambda s: s['above']['w'] + tied_share * s['tied']['w'])),
                positives: _bm_class_weight(classes['positives'], classes['positive_weights'])
            }
        )
    );

CREATE OR REPLACE MACRO _bm_share_found(y_true, y_score, k, weight, weight_kind, whole) AS
    CASE WHEN _bm_check_count(k, 'k', 1)
        AND _bm_check_kind(weight_kind) AND _bm_check_kind_if(NOT _bm_is_unweighted_group(weight), weight_kind)
    THEN _bm_let(
        _bm_let(
            _bm_class_scores(y_true, y_score, weight, k, weight_kind::VARCHAR = 'amount'),
            lambda classes: _bm_top(classes)
        ),
        lambda top: _bm_clip(_bm_ratio(top['found'], struct_extract(top, whole)), 0, 1)
    ) END;

CREATE OR REPLACE MACRO precision_at_k(y_true, y_score, k, weight := {omitted: true}, weight_kind := NULL) AS
    _bm_share_found(y_true, y_score, k, weight, weight_kind, 'taken');
COMMENT ON MACRO precision_at_k IS
    $$binmetrics: The share of positives among the k highest scores, where ties share the places left, computed in
    memory.
    Example: SELECT day, precision_at_k(label, score, k := 20) FROM scored GROUP BY day$$;

CREATE OR REPLACE MACRO recall_at_k(y_true, y_score, k, weight := {omitted: true}, weight_kind := NULL) AS
    _bm_share_found(y_true, y_score, k, weight, weight_kind, 'positives');
COMMENT ON MACRO recall_at_k IS
    $$binmetrics: The share of all positives that are among the k highest scores, where ties share the places left,
    computed in memory.
    Example: SELECT day, recall_at_k(label, score, k := 20, weight := amount, weight_kind := 'amount')
        FROM scored GROUP BY day$$;

-- `spared` is the highest score of a negative that cannot be flagged within `max_fpr`, or NULL if all can be.
CREATE OR REPLACE MACRO tpr_at_fpr(y_true, y_score, max_fpr, weight := {omitted: true}) AS
    CASE WHEN _bm_check_given(max_fpr, 'max_fpr') AND _bm_check_share(max_fpr, 'max_fpr') THEN _bm_let(
        _bm_class_scores(y_true, y_score, weight, max_fpr),
        lambda classes: _bm_let(
            _bm_class_weight(classes['negatives'], classes['negative_weights']),
            lambda total: CASE WHEN total > 0 THEN _bm_let(
                _bm_first_beyond(
                    classes['negatives'], classes['negative_weights'], classes['budget'] * total / (1 - _bm_rounding())
                ),
                lambda spared: _bm_ratio(
                    _bm_weight_where(
                        classes['positive_weights'],
                        list_transform(classes['positives'], lambda score: spared IS NULL OR score > spared)
                    ),
                    _bm_class_weight(classes['positives'], classes['positive_weights'])
                )
            ) END
        )
    ) END;
COMMENT ON MACRO tpr_at_fpr IS
    $$binmetrics: The best recall of any threshold whose fpr is at most max_fpr, computed in memory (for larger data,
    use operating_point).
    Example: SELECT region, tpr_at_fpr(label, score, max_fpr := 0.01) FROM scored GROUP BY region$$;
