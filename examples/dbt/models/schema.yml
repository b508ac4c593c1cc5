models:
  - name: settled
    data_tests:
      - binmetrics_limit:
          name: ranks_well_every_month
          arguments: {metric: roc_auc, y_true: defaulted, y_score: risk, by: [month], at_least: 0.7}
      # This one fails: from September, too many good online applicants are flagged.
      - binmetrics_limit:
          name: flags_few_good_applicants
          arguments:
            {metric: fpr, y_true: defaulted, y_pred: risk, threshold: 0.2, by: [month, channel], at_most: 0.22}
