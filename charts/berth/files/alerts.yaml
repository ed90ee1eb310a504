groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(up{job="berth-metrics"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Berth answers, so no job is taken and no pod is placed by architecture.
      - alert: BerthClusterViewStale
        expr: max(berth_cluster_view_fresh{job="berth-metrics"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Berth cannot see the cluster and offers nothing. Its /readyz names the watch that fails.
      - alert: BerthPoolNotPolling
        expr: max by (namespace, name) (gha_controller_running_listeners{job="berth-metrics"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} does not poll GitHub. Its Ready condition says why."
      - alert: BerthJobsWithoutRoom
        expr: max by (namespace, name) (berth_jobs_without_room{job="berth-metrics"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has taken {{ $value }} jobs that hold no room."
      - alert: BerthPoolOffersNothing
        expr: >-
          max by (namespace, name) (gha_capacity_advertised_max_runners{job="berth-metrics"}) == 0
          and max by (namespace, name) (gha_capacity_desired_pairs{job="berth-metrics"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} wants slots and has none. Its Reserved condition says why."
      - alert: BerthLosingRunners
        expr: sum by (namespace, name, reason) (increase(berth_losses_total{job="berth-metrics"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} keeps losing runners or room: {{ $labels.reason }}."
      - alert: BerthDeliveriesRefused
        expr: sum(increase(berth_webhook_deliveries_total{job="berth-metrics", result="bad_signature"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deliveries of workflow_job events keep failing the signature check. Compare the webhook's secrets.
      - alert: BerthCertificateExpiring
        expr: min(berth_arch_certificate_expiry_timestamp_seconds{job="berth-metrics"}) - time() < 7 * 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The admission webhook's certificate expires within a week and has not been renewed.
      - alert: BerthRunnerAging
        expr: >-
          min by (namespace, name) (berth_runner_version_expiry_timestamp_seconds{job="berth-metrics"}) - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "GitHub stops accepting the runner of {{ $labels.namespace }}/{{ $labels.name }} within two weeks. Update its image."
      - alert: BerthJobsWaitLong
        expr: >-
          histogram_quantile(0.95, sum by (namespace, name, le)
          (rate(berth_job_queue_duration_seconds_bucket{job="berth-metrics"}[30m]))) > 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty jobs of {{ $labels.namespace }}/{{ $labels.name }} waits over 10 minutes. `berth explain` says why."
      - alert: BerthQueueStuck
        expr: >-
          max by (namespace, name) (gha_capacity_queued_jobs{job="berth-metrics"}
          + gha_assigned_jobs{job="berth-metrics"} - gha_running_jobs{job="berth-metrics"}) > 0
          unless sum by (namespace, name) (increase(gha_started_jobs_total{job="berth-metrics"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait for {{ $labels.namespace }}/{{ $labels.name }}, and none has started in 20 minutes."
      - alert: BerthRecordsNotStored
        expr: max(berth_history_up{job="berth-metrics"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Job records are not stored. Jobs run, and each pool's Recorded condition names the cause.
