-- Each rate as an aggregate of its own: one field of rates().

-- SELECT tpr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tpr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).tpr;
COMMENT ON MACRO tpr IS 'binmetrics: true positive rate, tp / (tp + fn).';

-- SELECT recall(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO recall(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).tpr;
COMMENT ON MACRO recall IS 'binmetrics: another name for tpr.';

-- SELECT sensitivity(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO sensitivity(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).tpr;
COMMENT ON MACRO sensitivity IS 'binmetrics: another name for tpr.';

-- SELECT fnr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fnr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fnr;
COMMENT ON MACRO fnr IS 'binmetrics: false negative rate, fn / (tp + fn).';

-- SELECT frr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO frr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fnr;
COMMENT ON MACRO frr IS 'binmetrics: another name for fnr.';

-- SELECT miss_rate(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO miss_rate(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fnr;
COMMENT ON MACRO miss_rate IS 'binmetrics: another name for fnr.';

-- SELECT fpr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fpr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fpr;
COMMENT ON MACRO fpr IS 'binmetrics: false positive rate, fp / (fp + tn).';

-- SELECT far(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO far(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fpr;
COMMENT ON MACRO far IS 'binmetrics: another name for fpr.';

-- SELECT fall_out(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fall_out(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fpr;
COMMENT ON MACRO fall_out IS 'binmetrics: another name for fpr.';

-- SELECT tnr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO tnr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).tnr;
COMMENT ON MACRO tnr IS 'binmetrics: true negative rate, tn / (fp + tn).';

-- SELECT specificity(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO specificity(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).tnr;
COMMENT ON MACRO specificity IS 'binmetrics: another name for tnr.';

-- SELECT ppv(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO ppv(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).ppv;
COMMENT ON MACRO ppv IS 'binmetrics: positive predictive value, tp / (tp + fp).';

-- SELECT "precision"(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO "precision"(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).ppv;
COMMENT ON MACRO "precision" IS 'binmetrics: another name for ppv.';

-- SELECT fdr(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO fdr(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).fdr;
COMMENT ON MACRO fdr IS 'binmetrics: false discovery rate, fp / (tp + fp).';

-- SELECT npv(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO npv(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).npv;
COMMENT ON MACRO npv IS 'binmetrics: negative predictive value, tn / (tn + fn).';

-- SELECT false_omission_rate(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO false_omission_rate(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).false_omission_rate;
COMMENT ON MACRO false_omission_rate IS 'binmetrics: positives among the predicted negatives, fn / (tn + fn).';

-- SELECT accuracy(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO accuracy(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).accuracy;
COMMENT ON MACRO accuracy IS 'binmetrics: the share of right predictions, (tp + tn) / n.';

-- SELECT balanced_accuracy(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO balanced_accuracy(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).balanced_accuracy;
COMMENT ON MACRO balanced_accuracy IS 'binmetrics: (tpr + tnr) / 2.';

-- SELECT prevalence(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO prevalence(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).prevalence;
COMMENT ON MACRO prevalence IS 'binmetrics: the base rate, (tp + fn) / n.';

-- SELECT selection_rate(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO selection_rate(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).selection_rate;
COMMENT ON MACRO selection_rate IS 'binmetrics: the share predicted positive, (tp + fp) / n.';

-- SELECT f1(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO f1(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).f1;
COMMENT ON MACRO f1 IS 'binmetrics: the harmonic mean of ppv and tpr, 2tp / (2tp + fp + fn).';

-- SELECT mcc(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO mcc(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).mcc;
COMMENT ON MACRO mcc IS 'binmetrics: Matthews correlation of labels and predictions.';

-- SELECT cohen_kappa(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO cohen_kappa(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).cohen_kappa;
COMMENT ON MACRO cohen_kappa IS 'binmetrics: agreement beyond chance.';

-- SELECT jaccard_index(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO jaccard_index(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).jaccard_index;
COMMENT ON MACRO jaccard_index IS 'binmetrics: intersection over union, tp / (tp + fp + fn).';

-- SELECT youden_j(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO youden_j(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).youden_j;
COMMENT ON MACRO youden_j IS 'binmetrics: informedness, tpr - fpr.';

-- SELECT markedness(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO markedness(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).markedness;
COMMENT ON MACRO markedness IS 'binmetrics: ppv + npv - 1.';

-- SELECT lr_positive(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO lr_positive(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).lr_positive;
COMMENT ON MACRO lr_positive IS 'binmetrics: positive likelihood ratio, tpr / fpr.';

-- SELECT lr_negative(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO lr_negative(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).lr_negative;
COMMENT ON MACRO lr_negative IS 'binmetrics: negative likelihood ratio, fnr / tnr.';

-- SELECT diagnostic_odds_ratio(label, score, threshold := 0.5) FROM scored;
CREATE OR REPLACE MACRO diagnostic_odds_ratio(y_true, y_pred, threshold := [], weight := []) AS
    rates(y_true, y_pred, threshold, weight).diagnostic_odds_ratio;
COMMENT ON MACRO diagnostic_odds_ratio IS 'binmetrics: (tp * tn) / (fp * fn).';
