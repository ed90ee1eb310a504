apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth-placeholder
value: -10
preemptionPolicy: Never
description: >-
  Berth's placeholders, by default. Any ordinary pod may take their room.
  Cluster Autoscaler adds nodes for no lower priority.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth-protected-placeholder
value: 10
preemptionPolicy: Never
description: >-
  Opt-in, for reserve.priorityClassName and reserve.workflowPriorityClassName.
  Ordinary pods cannot take this room. Use it with berth-protected-job.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth-protected-job
value: 20
preemptionPolicy: Never
description: >-
  Opt-in, for the templates of a pool whose placeholders are protected.
  Such a pod is scheduled ahead of ordinary ones, and evicts none.
