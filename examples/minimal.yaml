# The official runner with 1 CPU and 2Gi, and one slot kept warm. Jobs ask for it with `runs-on: linux`.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux}
spec:
  github:
    url: https://github.com/acme
    secretName: github
