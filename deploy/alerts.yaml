# Prometheus rules for what is particular to Rollcall. Rules written for CoreDNS keep working beside them.
groups:
  - name: rollcall
    rules:
      - alert: RollcallAnswersAreStale
        expr: rollcall_watch_age_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: This replica has lost the API server, and serves what it last knew. Its log names the cause.
      - alert: RollcallRepliesAreCut
        expr: increase(rollcall_oversized_replies_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A Service has more endpoints than fit in a DNS message, so clients see only some of them.
