# As many runners as the fixed nodes hold, then up to 12 more on burst nodes, after five minutes of waiting.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: build}
spec:
  github: {url: "https://github.com/acme", secretName: github, secretNamespace: berth-system}
  template:
    spec:
      containers:
        - name: runner
          resources: {requests: {cpu: 2, memory: 4Gi}}
  reserve: {spare: 2}
  sizing:
    # `measured: {}` would read the real nodes instead.
    uniform:
      nodes: 3
      allocatable: {cpu: 16, memory: 64Gi}
      baselinePercent: {cpu: 10, memory: 25}
    usablePercent: 90
  placement:
    eligibility: {example.com/ci: "true"}
    burst:
      nodeLabelKey: example.com/burst
      tolerations: [{key: example.com/burst, operator: Exists}]
      maxRunners: 12
    scaleUpDelay: 5m
