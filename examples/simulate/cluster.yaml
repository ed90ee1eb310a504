# Two pools on two fixed nodes and a group of burst nodes, for `berth simulate`. The prices are made up, and so are the
# jobs in generated-trace.csv. See docs/simulate.md.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux}
spec:
  github: {url: "https://github.com/acme", secretName: github}
  template:
    spec:
      containers:
        - name: runner
          resources: {requests: {cpu: 2, memory: 4Gi}}
  sizing: {measured: {}}
  placement:
    burst: {nodeLabelKey: example.com/burst, maxRunners: 24}
    scaleUpDelay: 5m
---
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux-large}
spec:
  github: {url: "https://github.com/acme", secretName: github}
  template:
    spec:
      containers:
        - name: runner
          resources: {requests: {cpu: 6, memory: 24Gi}}
  demand: {webhook: {secretName: webhook}}
  sizing: {measured: {}}
  placement:
    burst: {nodeLabelKey: example.com/burst, maxRunners: 8}
    scaleUpDelay: 5m
---
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata:
  name: burst
  annotations: {berth.dev/boot-time: 2m, berth.dev/hourly-price: "0.77"}
spec:
  scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: ci, name: burst}
  maxSize: 10
  node:
    labels: {example.com/burst: "true"}
    allocatable: {cpu: 15890m, memory: 62Gi}
---
# `kubectl get nodes -o yaml` gives your own.
apiVersion: v1
kind: Node
metadata:
  name: fixed-1
  annotations: {berth.dev/hourly-price: "0.25"}
status: {allocatable: {cpu: 7900m, memory: 30Gi}}
---
apiVersion: v1
kind: Node
metadata:
  name: fixed-2
  annotations: {berth.dev/hourly-price: "0.25"}
status: {allocatable: {cpu: 7900m, memory: 30Gi}}
