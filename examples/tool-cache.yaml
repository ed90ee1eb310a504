# Each job starts with its own copy of a tool cache, so setup-node and its kin download nothing, and no job can spoil another's.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: tool-cache}
spec:
  github: {url: "https://github.com/acme", secretName: github, secretNamespace: berth-system}
  template:
    spec:
      initContainers:
        # Your image, with the folder that those actions leave behind at /cache.
        - name: copy-tools
          image: &tools registry.example/ci/tool-cache:2026-03
          command: [cp, -a, /cache/., /opt/hostedtoolcache]
          # The runner's user.
          securityContext: {runAsUser: 1001}
          volumeMounts: [{name: tools, mountPath: /opt/hostedtoolcache}]
      containers:
        - name: runner
          env: [{name: RUNNER_TOOL_CACHE, value: /opt/hostedtoolcache}]
          resources: {requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 10Gi}}
          volumeMounts: [{name: tools, mountPath: /opt/hostedtoolcache}]
      volumes: [{name: tools, emptyDir: {}}]
  # No job is taken for a node until it has that image.
  reserve: {prepull: [*tools]}
