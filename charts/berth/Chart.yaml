apiVersion: v2
name: berth
description: Runs GitHub Actions runners, and takes a job only when there is room to run it
type: application
version: 0.2.0
appVersion: 0.2.0
# For webhooks' matchConditions and the sleep action.
kubeVersion: ">=1.30.0-0"
keywords: [github-actions, runners, autoscaling, multi-arch]
