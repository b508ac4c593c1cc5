models:
  - name: settled
    data_tests:
      - binmetrics_check:
          name: ranks_well_every_month
          arguments: {y_true: defaulted, y_pred: risk, require: "roc_auc>=0.7", by: [month]}
      # This one fails: from September, too many good online applicants are flagged.
      - binmetrics_check:
          name: flags_few_good_applicants
          arguments: {y_true: defaulted, y_pred: risk, threshold: 0.2, require: "fpr<=0.22", by: [month, channel]}
