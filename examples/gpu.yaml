# Small runners on cheap nodes, and jobs in their own pods on GPU nodes. A webhook scales it from zero.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: gpu}
spec:
  github:
    url: https://github.com/acme
    labels: [cuda]
    # Container hooks let a job read every Secret of the pool's namespace, so both of this pool's are in another:
    #   kubectl -n berth-system create secret generic github --from-literal=github_token=…
    #   kubectl -n berth-system create secret generic github-webhook --from-literal=secret=…
    #   kubectl -n berth-system annotate secret github github-webhook \
    #     berth.dev/for-namespaces=default berth.dev/for-url=https://github.com/acme
    secretName: github
    secretNamespace: berth-system
  containerMode: kubernetes-novolume
  template:
    spec:
      nodeSelector: {example.com/fleet: runners}
      containers:
        - name: runner
          resources: {requests: {cpu: 750m, memory: 1Gi}}
  workflowTemplate:
    spec:
      nodeSelector: {example.com/fleet: gpu}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: job
          resources:
            requests: {cpu: 14, memory: 56Gi}
            limits: {nvidia.com/gpu: 1}
  reserve:
    spare: 0
    max: 16
    pendingTimeout: 20m
    prepull: [example.com/ci/cuda:12]
  demand:
    webhook: {secretName: github-webhook}
