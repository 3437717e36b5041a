# Example rules for Prometheus. Every API process reports the same pipeline, hence the max and min.
groups:
  - name: rankdeck
    rules:
      - alert: RankdeckUnreachable
        expr: absent(up{job="rankdeck"} == 1)
        for: 1m
        annotations: {summary: No API process answers.}
      - alert: RankdeckStoreDown
        expr: max by (store) (rankdeck_store_up) == 0
        for: 1m
        annotations: {summary: "{{ $labels.store }} is down."}
      - alert: RankdeckProblem
        expr: max by (code) (rankdeck_problem) == 1
        for: 1m
        annotations: {summary: "{{ $labels.code }}: `rankdeck status` has the cause, and the runbook the remedy."}
      - alert: RankdeckStale
        expr: min(rankdeck_stale) == 1
        for: 2m
        annotations: {summary: "Rankings are over a minute old. `rankdeck status` says why."}
      - alert: RankdeckProcessMissing
        expr: max by (role) (rankdeck_processes) == 0
        for: 1m
        annotations: {summary: "No {{ $labels.role }} is running."}
      - alert: RankdeckMessagesLost
        expr: max(increase(rankdeck_deleted_unread_total[15m])) > 0
        annotations: {summary: Kafka deleted messages before they were read.}
      - alert: RankdeckRejecting
        expr: >
          sum(rate(rankdeck_messages_total{outcome="rejected"}[10m])) / sum(rate(rankdeck_messages_total[10m])) > 0.01
        for: 10m
        annotations: {summary: "Over 1% of messages are rejected. See `rankdeck dead-letters list`."}
      - alert: RankdeckDrift
        expr: max(rankdeck_drifted_entries) > 0
        annotations: {summary: Something else is writing to Rankdeck's Redis keys.}
      - alert: RankdeckJobFailed
        expr: max by (kind) (rankdeck_last_job_failed) == 1
        annotations: {summary: "The last {{ $labels.kind }} job failed."}
