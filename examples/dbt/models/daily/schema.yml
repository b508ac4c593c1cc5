models:
  - name: labelled
    data_tests:
      # Recent days have their fraud labelled first, so they would flatter both models.
      - binmetrics_check:
          name: no_worse_than_the_old_model
          config: {where: is_settled}
          arguments:
            y_true: label
            y_pred: score
            previous: old_score
            require: ["roc_auc_change>=-0.06", "missing_share<=0"]
            by: [region]
            cluster: customer
            strict: true
  - name: predictions
    data_tests:
      # Drift needs no labels, so it covers today too.
      - binmetrics_check:
          name: scores_have_not_drifted
          arguments: {y_pred: score, require: "psi<=0.1", by: week, reference: 2026-W10, cluster: customer}
