name: loans
profile: loans
flags:
  send_anonymous_usage_stats: false

on-run-start: "{{ binmetrics_install() }}"

vars:
  today: "2026-03-28"
