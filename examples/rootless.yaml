# Builds images with BuildKit, as an ordinary user and with no privileged container. A job uses it by
#   docker buildx create --use --driver remote "$BUILDKIT_HOST"
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: rootless}
spec:
  github: {url: "https://github.com/acme", secretName: github, secretNamespace: berth-system}
  template:
    spec:
      initContainers:
        - name: buildkit
          image: &buildkit moby/buildkit:v0.25.1-rootless
          restartPolicy: Always
          # On loopback, only this pod reaches it.
          args: [--addr, &address "tcp://127.0.0.1:1234", --oci-worker-no-process-sandbox]
          env: [&host {name: BUILDKIT_HOST, value: *address}]
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            # It makes user namespaces, which the default profiles forbid.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          startupProbe: {exec: {command: [buildctl, debug, workers]}, periodSeconds: 1, failureThreshold: 60}
          resources: {requests: {cpu: 3, memory: 6Gi}}
          volumeMounts: [{name: layers, mountPath: /home/user/.local/share/buildkit}]
      containers:
        - name: runner
          env: [*host]
          resources: {requests: {cpu: 1, memory: 2Gi}}
      volumes: [{name: layers, emptyDir: {}}]
  reserve: {prepull: [*buildkit]}
