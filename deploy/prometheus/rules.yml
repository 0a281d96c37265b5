groups:
  - name: outvote-problems
    rules:
      # No `for`: the correlator has decided already. The title is no label here, as it changes while a problem is open.
      # The memory bridges a restart, or the correlator's move to another worker. Workers that send their pages to
      # Alertmanager themselves turn this rule off.
      - alert: OutvoteProblem
        expr: >-
          max by (job, problem) (max_over_time(outvote_problem_open{severity="page"}[3m]))
          unless on (job) max_over_time(outvote_notifies_alertmanager[3m]) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $open := printf "outvote_problem_open{problem=%q,severity='page'}" $labels.problem -}}
            {{ range printf "topk(1, %s or on () last_over_time(%s[3m]))" $open $open | query }}{{ .Labels.title }}{{ end }}
          description: "{{ $value }} series. `outvote watch --problems --since 1d` shows their values."

      - alert: OutvoteUnnamedProblems
        expr: >-
          sum by (job) (outvote_open_problems{severity="page"})
          - (count by (job) (outvote_problem_open{severity="page"}) or 0 * sum by (job) (outvote_open_problems)) > 0
          unless on (job) outvote_notifies_alertmanager == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} more pages are open than a worker may name"
          description: Read them from the problems topic, or raise max_exported_series.

  - name: outvote-health
    rules:
      - alert: OutvoteDown
        expr: absent(up{job="outvote"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Outvote worker answers, so nothing is being watched
          description: Start a worker. It catches up on the points that wait in Kafka.

      # Discovery drops a container that has stopped, so its `up` is absent rather than 0. Hence the second part: fewer
      # workers are known than ran together for 10 minutes of the last hour, which a rollout's extra ones do not.
      - alert: OutvoteWorkerDown
        expr: >-
          up{job="outvote"} == 0
          or max_over_time(min_over_time(count by (job) (up{job="outvote"})[10m:1m])[1h:1m])
          > (count by (job) (up{job="outvote"}) or 0 * absent(up{job="outvote"}))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.instance }}Worker {{ . }} does not answer{{ else }}A worker has gone{{ end }}"
          description: Any other workers have taken its shards. Its log says why it ended.

      - alert: OutvoteWorkerStalled
        expr: outvote_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} makes no progress
          description: Check Kafka and Redis, then restart the worker.

      - alert: OutvoteWorkerNotReady
        expr: outvote_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} has not joined its group or restored its shards
          description: Its log says whether it waits for Kafka or for Redis.

      - alert: OutvoteNoPoints
        expr: sum by (job) (rate(outvote_points_total[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No point has been scored for 15 minutes
          description: When every series stops, no `silent` incident opens. Check the producers and the rejects.

      - alert: OutvoteNotNotifying
        expr: max by (job, receiver) (outvote_notification_age_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A message has waited {{ $value | humanizeDuration }} for the receiver {{ $labels.receiver }}
          description: It is kept and retried. The worker's log and `outvote notify --test` say why it fails.

      - alert: OutvoteReceiverFailing
        expr: sum by (job, receiver) (increase(outvote_notifications_total{outcome="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The receiver {{ $labels.receiver }} keeps failing
          description: It may be one instance of an Alertmanager cluster. The worker's log says which, and why.

      - alert: OutvoteBehind
        expr: histogram_quantile(0.9, sum by (job, le) (rate(outvote_latency_seconds_bucket[5m]))) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Points wait over a minute to be scored
          description: Add workers, up to the number of shards.

      - alert: OutvoteRejecting
        expr: sum by (job, reason) (rate(outvote_rejected_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Points are being rejected: {{ $labels.reason }}"
          description: The rejects topic holds each message, with the details in its headers.

      - alert: OutvoteSkipping
        expr: >-
          sum by (job) (rate(outvote_skipped_total{reason=~"late|future"}[5m]))
          > 0.01 * sum by (job) (rate(outvote_points_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of points are late or dated in the future, and are not scored
          description: Check the producers' clocks, or raise `hold`.

      - alert: OutvoteFault
        expr: sum by (job, kind) (increase(outvote_faults_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker carried on from a fault: {{ $labels.kind }}"
          description: Its log says what happened, and whether any state was lost.

      - alert: OutvoteCheckpointOld
        expr: outvote_checkpoint_age_seconds > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} has saved no checkpoint for {{ $value | humanizeDuration }}
          description: A crash would replay all of that time. Check that Redis is up and has free memory.

      - alert: OutvoteModelsOld
        expr: max by (job) (outvote_model_age_seconds) > 14 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The oldest model was trained {{ $value | humanizeDuration }} ago
          description: Check the trainer, or remove the models of series that are gone with `outvote models delete`.
