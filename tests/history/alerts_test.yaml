rule_files: [../../charts/berth/files/alerts.yaml]
evaluation_interval: 1m
tests:
  # Each pool starts ten jobs a minute. One of slow's ten has waited over ten minutes.
  - interval: 1m
    input_series:
      - {series: 'berth_job_queue_duration_seconds_bucket{job="berth-metrics", namespace="ci", name="slow", le="600"}', values: 0+9x60}
      - {series: 'berth_job_queue_duration_seconds_bucket{job="berth-metrics", namespace="ci", name="slow", le="1200"}', values: 0+10x60}
      - {series: 'berth_job_queue_duration_seconds_bucket{job="berth-metrics", namespace="ci", name="slow", le="+Inf"}', values: 0+10x60}
      - {series: 'berth_job_queue_duration_seconds_bucket{job="berth-metrics", namespace="ci", name="quick", le="600"}', values: 0+10x60}
      - {series: 'berth_job_queue_duration_seconds_bucket{job="berth-metrics", namespace="ci", name="quick", le="+Inf"}', values: 0+10x60}
      - {series: 'berth_history_up{job="berth-metrics"}', values: 1+0x20 0+0x40}
      - {series: 'gha_capacity_queued_jobs{job="berth-metrics", namespace="ci", name="slow"}', values: 5+0x60}
      - {series: 'gha_assigned_jobs{job="berth-metrics", namespace="ci", name="slow"}', values: 2+0x60}
      - {series: 'gha_running_jobs{job="berth-metrics", namespace="ci", name="slow"}', values: 2+0x60}
      - {series: 'gha_started_jobs_total{job="berth-metrics", namespace="ci", name="slow"}', values: 0+10x20 200+0x40}
    alert_rule_test:
      - {eval_time: 30m, alertname: BerthQueueStuck, exp_alerts: []}
      - eval_time: 55m
        alertname: BerthQueueStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, name: slow}
            exp_annotations: {summary: "Jobs wait for ci/slow, and none has started in 20 minutes."}
      - {eval_time: 10m, alertname: BerthJobsWaitLong, exp_alerts: []}
      - eval_time: 20m
        alertname: BerthJobsWaitLong
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, name: slow}
            exp_annotations: {summary: "One in twenty jobs of ci/slow waits over 10 minutes. `berth explain` says why."}
      - {eval_time: 30m, alertname: BerthRecordsNotStored, exp_alerts: []}
      - eval_time: 40m
        alertname: BerthRecordsNotStored
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Job records are not stored. Jobs run, and each pool's Recorded condition names the cause."}
  - interval: 1d
    input_series:
      - {series: 'berth_runner_version_expiry_timestamp_seconds{job="berth-metrics", namespace="ci", name="old"}', values: 1296000+0x3}
    alert_rule_test:
      - {eval_time: 1d, alertname: BerthRunnerAging, exp_alerts: []}
      - eval_time: 2d
        alertname: BerthRunnerAging
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, name: old}
            exp_annotations: {summary: "GitHub stops accepting the runner of ci/old within two weeks. Update its image."}
