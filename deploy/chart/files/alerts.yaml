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
      - alert: RollcallNoActiveController
        # The second half catches every controller pod being gone. Silence it for an hour after a hand-back.
        expr: |
          max(rollcall_controller_state{state="active"}) == 0 unless max(rollcall_controller_state{state="observing"}) == 1
          or (max(max_over_time(rollcall_controller_state{state="active"}[1h])) == 1 unless max(rollcall_controller_state))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Rollcall is running StatefulSets. If the stock controller is off, lost pods are not replaced.
      - alert: RollcallAssistIsNotRunning
        # Looking back catches every pod being gone. Silence it for a day after removing assist.
        expr: |
          max by (namespace) (max_over_time(rollcall_assist_state{state!="observing"}[1d])) == 1
          unless max by (namespace) (rollcall_assist_state{state="active"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Assisted StatefulSets do not roll, and their disruption budgets stay as they were, which can block drains.
            Start assist, or delete the budgets labelled rollcall.dev/drain-guard=true.
      - alert: RollcallRolloutIsStalled
        expr: max by (set) (rollcall_rollout_state{state=~"stalled|invalid"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An assisted StatefulSet is getting nowhere. `rollcall rollout status` and its Events say why.

      - alert: RollcallNodeIsNotSubscribed
        expr: sum without (state) (rollcall_subscription_state{state=~"subscribed|anonymous|stale"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node's cache is not told of changes, or its key is refused. `rollcall status` in its pod says which.

      - alert: RollcallIsolationDiffers
        # A Rollcall that no pod asks does no harm. The second part finds a CoreDNS that serves the cluster's names, and
        # the last part finds servers with different labels or lists.
        expr: |
          ((rollcall_isolation_state{state=~"off|observing"} == 1 and on (job, instance) rollcall_takes_pod_queries == 1)
            or (coredns_plugin_enabled{name="kubernetes"} unless on (job, instance) coredns_build_info{version=~"rollcall-.*"}))
          and on () max(rollcall_isolation_state{state=~"on|partial"}) == 1
          or count(count by (rules) (
            rollcall_isolation_info{rules!="off"} and on (job, instance) rollcall_takes_pod_queries == 1)) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Some pods use a server that isolates tenants differently, or not at all. `rollcall status --all` names it.
      - alert: RollcallIsolationEnded
        # Any value of the option ends this alert, also `off` and `LABEL observe`.
        expr: |
          max(max_over_time(rollcall_isolation_state{state=~"on|partial"}[1d])) == 1 unless max(rollcall_isolation_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No server has the option `isolate` any more, so every pod sees every tenant's names. An upgrade by kubeadm
            erases ROLLCALL_ISOLATE. Restore it, or set it to `off`.

      # These hold for each replica and node on its own, so that a sick one is not lost in the sum. coredns_build_info
      # leaves out a CoreDNS that the same Prometheus scrapes.
      - alert: RollcallQueriesFail
        expr: |
          sum without (server, zone, view, plugin, rcode) (rate(coredns_dns_responses_total{rcode="SERVFAIL"}[5m])) > 0.1
          > 0.05 * sum without (server, zone, view, plugin, rcode) (rate(coredns_dns_responses_total[5m]))
          and on (job, instance) coredns_build_info{version=~"rollcall-.*"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of replies are SERVFAIL. `rollcall status` shows the upstreams and watches, and `errors` logs the cause.
      - alert: RollcallQueriesAreRefused
        expr: |
          sum without (server, zone, view, plugin, rcode) (rate(coredns_dns_responses_total{rcode="REFUSED"}[5m])) > 0.1
          > 0.05 * sum without (server, zone, view, plugin, rcode) (rate(coredns_dns_responses_total[5m]))
          and on (job, instance) coredns_build_info{version=~"rollcall-.*"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of queries are refused, by `max_concurrent`, `acl` or for want of a zone. `rollcall top` names who asks.
      - alert: RollcallUpstreamTimesOut
        # One in 20 of all is one for each 19 answered. An upstream that has never answered has no such series.
        expr: |
          rate(rollcall_forward_timeouts_total[5m]) > 0.02
          unless 19 * rate(rollcall_forward_timeouts_total[5m]) <= rate(coredns_forward_requests_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the queries to the upstream in `to` get no reply in time.
      - alert: RollcallReloadFailed
        # `reload` tries again until the file is mended, so this lasts as long as the fault.
        expr: |
          increase(coredns_reload_failed_total[10m]) > 0
          and on (job, instance) coredns_build_info{version=~"rollcall-.*"}
        labels: {severity: warning}
        annotations:
          summary: The old configuration still runs, and a restart may fail. The log and `rollcall status` name the line.
