FROM auc_interval({{ ref('settled') }}, defaulted, risk, by := ['month'], method := 'logit')
