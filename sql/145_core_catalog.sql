-- Every rate: its formula over the four counts, its aggregate and other names. The facts of every metric follow.
-- No formula multiplies counts, as products of very large or small weights leave the range of a float.

CREATE OR REPLACE MACRO _bm_f_score(tp, fp, fn, beta) AS
    _bm_share(tp, beta * beta / (1 + beta * beta) * fn + fp / (1 + beta * beta));

-- A constant stands for a column that is not needed and was written as NULL, so that no row lacks it.
CREATE OR REPLACE MACRO _bm_unless_null(x) AS _bm_pick(_bm_is_written_null(x), 1, x);

CREATE OR REPLACE MACRO _bm_tpr(tp, fp, fn, tn) AS _bm_share(tp, fn);
CREATE OR REPLACE MACRO tpr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_tpr(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO tpr IS $$binmetrics: The true positive rate, tp / (tp + fn).
    Example: SELECT region, tpr(label, score, threshold := 0.5) FROM scored GROUP BY region$$;
CREATE OR REPLACE MACRO recall(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    tpr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO recall IS $$binmetrics: Another name for tpr.
    Example: SELECT recall(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO sensitivity(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    tpr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO sensitivity IS $$binmetrics: Another name for tpr.
    Example: SELECT sensitivity(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_fnr(tp, fp, fn, tn) AS _bm_share(fn, tp);
CREATE OR REPLACE MACRO fnr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_fnr(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO fnr IS $$binmetrics: The false negative rate, fn / (tp + fn).
    Example: SELECT fnr(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO frr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fnr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO frr IS $$binmetrics: Another name for fnr.
    Example: SELECT frr(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO miss_rate(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fnr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO miss_rate IS $$binmetrics: Another name for fnr.
    Example: SELECT miss_rate(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO fnmr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fnr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO fnmr IS $$binmetrics: Another name for fnr.
    Example: SELECT fnmr(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_fpr(tp, fp, fn, tn) AS _bm_share(fp, tn);
CREATE OR REPLACE MACRO fpr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_fpr(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO fpr IS $$binmetrics: The false positive rate, fp / (fp + tn).
    Example: SELECT fpr(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO far(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fpr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO far IS $$binmetrics: Another name for fpr.
    Example: SELECT far(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO fall_out(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fpr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO fall_out IS $$binmetrics: Another name for fpr.
    Example: SELECT fall_out(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO fmr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    fpr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO fmr IS $$binmetrics: Another name for fpr.
    Example: SELECT fmr(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_tnr(tp, fp, fn, tn) AS _bm_share(tn, fp);
CREATE OR REPLACE MACRO tnr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_tnr(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO tnr IS $$binmetrics: The true negative rate, tn / (fp + tn).
    Example: SELECT tnr(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO specificity(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    tnr(y_true, y_pred, threshold, weight);
COMMENT ON MACRO specificity IS $$binmetrics: Another name for tnr.
    Example: SELECT specificity(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_ppv(tp, fp, fn, tn) AS _bm_share(tp, fp);
CREATE OR REPLACE MACRO ppv(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_ppv(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO ppv IS $$binmetrics: The positive predictive value, tp / (tp + fp).
    Example: SELECT ppv(label, score, threshold := 0.5) FROM scored$$;
CREATE OR REPLACE MACRO "precision"(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    ppv(y_true, y_pred, threshold, weight);
COMMENT ON MACRO "precision" IS $$binmetrics: Another name for ppv.
    Example: SELECT "precision"(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_fdr(tp, fp, fn, tn) AS _bm_share(fp, tp);
CREATE OR REPLACE MACRO fdr(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_fdr(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO fdr IS $$binmetrics: The false discovery rate, fp / (tp + fp).
    Example: SELECT fdr(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_npv(tp, fp, fn, tn) AS _bm_share(tn, fn);
CREATE OR REPLACE MACRO npv(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_npv(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO npv IS $$binmetrics: The negative predictive value, tn / (tn + fn).
    Example: SELECT npv(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_false_omission_rate(tp, fp, fn, tn) AS _bm_share(fn, tn);
CREATE OR REPLACE MACRO false_omission_rate(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_false_omission_rate(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO false_omission_rate IS
    $$binmetrics: The share of positives among the predicted negatives, fn / (tn + fn).
    Example: SELECT false_omission_rate(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_accuracy(tp, fp, fn, tn) AS _bm_share(tp + tn, fp + fn);
CREATE OR REPLACE MACRO accuracy(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_accuracy(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO accuracy IS $$binmetrics: The share of right predictions, (tp + tn) / n.
    Example: SELECT accuracy(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_balanced_accuracy(tp, fp, fn, tn) AS
    (_bm_tpr(tp, fp, fn, tn) + _bm_tnr(tp, fp, fn, tn)) / 2;
CREATE OR REPLACE MACRO balanced_accuracy(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_balanced_accuracy(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO balanced_accuracy IS $$binmetrics: The mean of the accuracy in each class, (tpr + tnr) / 2.
    Example: SELECT balanced_accuracy(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_prevalence(tp, fp, fn, tn) AS _bm_share(tp + fn, fp + tn);
CREATE OR REPLACE MACRO prevalence(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, _bm_unless_null(y_pred), threshold, weight),
        lambda c: _bm_prevalence(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO prevalence IS $$binmetrics: The base rate, (tp + fn) / n, for which y_pred may be NULL.
    Example: SELECT prevalence(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_selection_rate(tp, fp, fn, tn) AS _bm_share(tp + fp, fn + tn);
CREATE OR REPLACE MACRO selection_rate(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(_bm_unless_null(y_true), y_pred, threshold, weight),
        lambda c: _bm_selection_rate(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO selection_rate IS
    $$binmetrics: The share of rows that are predicted positive, (tp + fp) / n, for which y_true may be NULL.
    Example: SELECT selection_rate(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_f1(tp, fp, fn, tn) AS _bm_f_score(tp, fp, fn, 1::DOUBLE);
CREATE OR REPLACE MACRO f1(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_f1(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO f1 IS $$binmetrics: The harmonic mean of ppv and tpr, 2tp / (2tp + fp + fn).
    Example: SELECT f1(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_jaccard_index(tp, fp, fn, tn) AS _bm_share(tp, fp + fn);
CREATE OR REPLACE MACRO jaccard_index(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_jaccard_index(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO jaccard_index IS $$binmetrics: The intersection over the union, tp / (tp + fp + fn).
    Example: SELECT jaccard_index(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_youden_j(tp, fp, fn, tn) AS _bm_tpr(tp, fp, fn, tn) - _bm_fpr(tp, fp, fn, tn);
CREATE OR REPLACE MACRO youden_j(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_youden_j(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO youden_j IS $$binmetrics: Youden's J, or informedness, tpr - fpr.
    Example: SELECT youden_j(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_markedness(tp, fp, fn, tn) AS
    _bm_ppv(tp, fp, fn, tn) - _bm_false_omission_rate(tp, fp, fn, tn);
CREATE OR REPLACE MACRO markedness(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_markedness(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO markedness IS $$binmetrics: How much a prediction tells about the label, ppv + npv - 1.
    Example: SELECT markedness(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_mcc(tp, fp, fn, tn) AS
    sign(_bm_youden_j(tp, fp, fn, tn)) * sqrt(abs(_bm_youden_j(tp, fp, fn, tn) * _bm_markedness(tp, fp, fn, tn)));
CREATE OR REPLACE MACRO mcc(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(confusion_counts(y_true, y_pred, threshold, weight), lambda c: _bm_mcc(c['tp'], c['fp'], c['fn'], c['tn']));
COMMENT ON MACRO mcc IS $$binmetrics: The Matthews correlation of labels and predictions.
    Example: SELECT mcc(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_cohen_kappa(tp, fp, fn, tn) AS
    CASE WHEN (tp + fn = 0 OR fp + tn = 0) AND fp + fn > 0 THEN 0 ELSE _bm_clip(
        2 * _bm_youden_j(tp, fp, fn, tn) / (_bm_ratio(tp + fp, tp + fn) + _bm_ratio(fn + tn, fp + tn)), -1, 1
    ) END;
CREATE OR REPLACE MACRO cohen_kappa(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_cohen_kappa(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO cohen_kappa IS $$binmetrics: The agreement of labels and predictions beyond chance.
    Example: SELECT cohen_kappa(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_lr_positive(tp, fp, fn, tn) AS _bm_ratio(_bm_tpr(tp, fp, fn, tn), _bm_fpr(tp, fp, fn, tn));
CREATE OR REPLACE MACRO lr_positive(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_lr_positive(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO lr_positive IS $$binmetrics: The positive likelihood ratio, tpr / fpr.
    Example: SELECT lr_positive(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_lr_negative(tp, fp, fn, tn) AS _bm_ratio(_bm_fnr(tp, fp, fn, tn), _bm_tnr(tp, fp, fn, tn));
CREATE OR REPLACE MACRO lr_negative(y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_lr_negative(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO lr_negative IS $$binmetrics: The negative likelihood ratio, fnr / tnr.
    Example: SELECT lr_negative(label, score, threshold := 0.5) FROM scored$$;

CREATE OR REPLACE MACRO _bm_diagnostic_odds_ratio(tp, fp, fn, tn) AS _bm_ratio(tp, fp) * _bm_ratio(tn, fn);
CREATE OR REPLACE MACRO diagnostic_odds_ratio(
    y_true, y_pred, threshold := {omitted: true}, weight := {omitted: true}
) AS
    _bm_let(
        confusion_counts(y_true, y_pred, threshold, weight),
        lambda c: _bm_diagnostic_odds_ratio(c['tp'], c['fp'], c['fn'], c['tn'])
    );
COMMENT ON MACRO diagnostic_odds_ratio IS $$binmetrics: The odds ratio of labels and predictions, (tp * tn) / (fp * fn).
    Example: SELECT diagnostic_odds_ratio(label, score, threshold := 0.5) FROM scored$$;

-- The counts and all rates, in the order of their columns.
CREATE OR REPLACE MACRO _bm_rates(tp, fp, fn, tn) AS {
    tp: tp,
    fp: fp,
    fn: fn,
    tn: tn,
    tpr: _bm_tpr(tp, fp, fn, tn),
    fnr: _bm_fnr(tp, fp, fn, tn),
    fpr: _bm_fpr(tp, fp, fn, tn),
    tnr: _bm_tnr(tp, fp, fn, tn),
    ppv: _bm_ppv(tp, fp, fn, tn),
    fdr: _bm_fdr(tp, fp, fn, tn),
    npv: _bm_npv(tp, fp, fn, tn),
    false_omission_rate: _bm_false_omission_rate(tp, fp, fn, tn),
    accuracy: _bm_accuracy(tp, fp, fn, tn),
    balanced_accuracy: _bm_balanced_accuracy(tp, fp, fn, tn),
    prevalence: _bm_prevalence(tp, fp, fn, tn),
    selection_rate: _bm_selection_rate(tp, fp, fn, tn),
    f1: _bm_f1(tp, fp, fn, tn),
    mcc: _bm_mcc(tp, fp, fn, tn),
    cohen_kappa: _bm_cohen_kappa(tp, fp, fn, tn),
    jaccard_index: _bm_jaccard_index(tp, fp, fn, tn),
    youden_j: _bm_youden_j(tp, fp, fn, tn),
    markedness: _bm_markedness(tp, fp, fn, tn),
    lr_positive: _bm_lr_positive(tp, fp, fn, tn),
    lr_negative: _bm_lr_negative(tp, fp, fn, tn),
    diagnostic_odds_ratio: _bm_diagnostic_odds_ratio(tp, fp, fn, tn)
};

-- The facts of each metric, with the rates first. `method` says how its interval is found, for some rates from the
-- intervals of their `parts`. `paired` names the metric whose paired test also compares two models on this one. One
-- that is neither better high nor low has no `better`, and one from 0 to 1 has no `range`. A proportion has a
-- `numerator` and a `denominator`: the counts that it divides. A predictive value starts from its parts only at a
-- stated prevalence. The list is written as text, which DuckDB plans in a tenth of the time.
CREATE OR REPLACE MACRO _bm_catalog() AS '[
    {name: tpr, kind: rate, needs: [labels, flags], method: wilson, better: higher, numerator: [tp],
        denominator: [tp, fn], paired: tpr, aliases: [recall, sensitivity], ignores_prevalence: true},
    {name: fnr, kind: rate, needs: [labels, flags], method: wilson, better: lower, numerator: [fn],
        denominator: [tp, fn], paired: tpr, aliases: [frr, miss_rate, fnmr], ignores_prevalence: true},
    {name: fpr, kind: rate, needs: [labels, flags], method: wilson, better: lower, numerator: [fp],
        denominator: [fp, tn], paired: fpr, aliases: [far, fall_out, fmr], ignores_prevalence: true},
    {name: tnr, kind: rate, needs: [labels, flags], method: wilson, better: higher, numerator: [tn],
        denominator: [fp, tn], paired: fpr, aliases: [specificity], ignores_prevalence: true},
    {name: ppv, kind: rate, needs: [labels, flags], method: wilson, better: higher, numerator: [tp],
        denominator: [tp, fp], aliases: [precision], parts: [tpr, fpr]},
    {name: fdr, kind: rate, needs: [labels, flags], method: wilson, better: lower, numerator: [fp],
        denominator: [tp, fp], parts: [fpr, tpr]},
    {name: npv, kind: rate, needs: [labels, flags], method: wilson, better: higher, numerator: [tn],
        denominator: [fn, tn], parts: [tnr, fnr]},
    {name: false_omission_rate, kind: rate, needs: [labels, flags], method: wilson, better: lower, numerator: [fn],
        denominator: [fn, tn], parts: [fnr, tnr]},
    {name: accuracy, kind: rate, needs: [labels, flags], method: wilson, better: higher, numerator: [tp, tn],
        denominator: [tp, fp, fn, tn], paired: accuracy},
    {name: balanced_accuracy, kind: rate, needs: [labels, flags], method: half_difference,
        parts: [tpr, fpr], better: higher, ignores_prevalence: true},
    {name: prevalence, kind: rate, needs: [labels], method: wilson, numerator: [tp, fn],
        denominator: [tp, fp, fn, tn]},
    {name: selection_rate, kind: rate, needs: [flags], method: wilson, numerator: [tp, fp],
        denominator: [tp, fp, fn, tn], paired: selection_rate},
    {name: f1, kind: rate, needs: [labels, flags], method: f1, parts: [jaccard_index], better: higher},
    {name: mcc, kind: rate, needs: [labels, flags], method: agreement, parts: [mcc], better: higher, range: [-1, 1]},
    {name: cohen_kappa, kind: rate, needs: [labels, flags], method: agreement,
        parts: [cohen_kappa], better: higher, range: [-1, 1]},
    {name: jaccard_index, kind: rate, needs: [labels, flags], method: union, parts: [jaccard_index], better: higher},
    {name: youden_j, kind: rate, needs: [labels, flags], method: difference,
        parts: [tpr, fpr], better: higher, range: [-1, 1], ignores_prevalence: true},
    {name: markedness, kind: rate, needs: [labels, flags], method: difference,
        parts: [ppv, false_omission_rate], better: higher, range: [-1, 1]},
    {name: lr_positive, kind: rate, needs: [labels, flags], method: ratio,
        parts: [tpr, fpr], better: higher, range: [0, inf], ignores_prevalence: true},
    {name: lr_negative, kind: rate, needs: [labels, flags], method: ratio,
        parts: [fnr, tnr], better: lower, range: [0, inf], ignores_prevalence: true},
    {name: diagnostic_odds_ratio, kind: rate, needs: [labels, flags], method: odds_ratio,
        parts: [tpr, fpr], better: higher, range: [0, inf], ignores_prevalence: true},
    {name: roc_auc, kind: score, needs: [labels, scores], method: auc, better: higher, paired: roc_auc,
        ignores_prevalence: true},
    {name: gini, kind: score, needs: [labels, scores], method: auc, better: higher, paired: roc_auc, range: [-1, 1],
        ignores_prevalence: true},
    {name: average_precision, kind: score, needs: [labels, scores], method: precision, better: higher,
        paired: average_precision},
    {name: tpr_at_fpr, kind: score, needs: [labels, scores, max_fpr], method: budget, better: higher,
        ignores_prevalence: true},
    {name: brier_score, kind: score, needs: [labels, probabilities], method: loss, better: lower, paired: brier_score},
    {name: log_loss, kind: score, needs: [labels, probabilities], method: loss, better: lower, paired: log_loss,
        range: [0, inf]},
    {name: ks, kind: score, needs: [labels, scores], method: smirnov, better: higher, ignores_prevalence: true},
    {name: eer, kind: score, needs: [labels, scores], method: crossing, better: lower, ignores_prevalence: true},
    {name: observed_expected, kind: fit, needs: [labels, probabilities], method: fit, range: [0, inf]},
    {name: intercept, kind: fit, needs: [labels, probabilities], method: fit, range: [-inf, inf]},
    {name: slope, kind: fit, needs: [labels, probabilities], method: fit, range: [-inf, inf]},
    {name: impact_ratio, kind: impact, needs: [flags], method: highest},
    {name: psi, kind: drift, needs: [], method: chi_squared, range: [0, inf]},
    {name: missing_share, kind: missing, needs: [], method: exact, ignores_prevalence: true}
]'::STRUCT(
    name VARCHAR, kind VARCHAR, needs VARCHAR[], method VARCHAR, parts VARCHAR[], paired VARCHAR, better VARCHAR,
    range DOUBLE[], numerator VARCHAR[], denominator VARCHAR[], aliases VARCHAR[], ignores_prevalence BOOLEAN
)[];
